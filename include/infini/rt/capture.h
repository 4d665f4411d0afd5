/* Stream capture, with CUDA's meaning: the vendor's own where there is one. */
#ifndef INFINI_RT_CAPTURE_H
#define INFINI_RT_CAPTURE_H

#include "types.h"

typedef enum {
    INFINIRT_CAPTURE_NONE = 0,
    INFINIRT_CAPTURE_ACTIVE = 1,
    INFINIRT_CAPTURE_INVALIDATED = 2,
    INFINIRT_CAPTURE_RECORDING = 3 /* between infinirtRecordBegin and its end */
} infinirtCaptureStatus_t;

/* Other streams join by waiting for an event recorded in the capture, and must be joined back.
 * Refused on default streams, and on plain CPU streams, whose operators would be missed.
 *
 * It first waits for other threads' device-wide waits, frees and blocking copies on the device (or,
 * except on NVIDIA, on any of the vendor's) to return. Until the end, such calls leave the capture
 * whole: they take another way, are put off, or are refused. As in CUDA, work on the NULL stream
 * breaks the capture of a blocking stream. */
INFINIRT_API infiniStatus_t infinirtStreamBeginCapture(infinirtStream_t stream,
                                                       infinirtStreamCaptureMode_t mode);
/* A capture that was broken ends too, with the first offending call in the message. */
INFINIRT_API infiniStatus_t infinirtStreamEndCapture(infinirtStream_t stream,
                                                     infinirtGraph_t *graph);
/* Also sees a capture that another library began, where the vendor can tell. */
INFINIRT_API infiniStatus_t infinirtStreamGetCaptureStatus(infinirtStream_t stream,
                                                           infinirtCaptureStatus_t *status);

/* `node` and `log` may be NULL. `*node` is set to NULL, and `log` receives a failure's message. */
INFINIRT_API infiniStatus_t infinirtGraphInstantiate(infinirtGraphExec_t *exec,
                                                     infinirtGraph_t graph,
                                                     infinirtGraphNode_t *node, char *log,
                                                     size_t log_size);
/* Refused with INFINI_STATUS_STALE_MEMORY if a copy, memset or operation captured through this
 * library uses an allocation that has been freed through it since. */
INFINIRT_API infiniStatus_t infinirtGraphLaunch(infinirtGraphExec_t exec, infinirtStream_t stream);
/* InfiniCore's spelling of infinirtGraphLaunch. */
INFINIRT_API infiniStatus_t infinirtGraphLuanch(infinirtGraphExec_t exec, infinirtStream_t stream);

/* In either order, and while launches are pending. Neither waits. On NVIDIA the vendor's executable
 * is gone on return, so a communicator that it captured can be destroyed next. */
INFINIRT_API infiniStatus_t infinirtGraphDestroy(infinirtGraph_t graph);
INFINIRT_API infiniStatus_t infinirtGraphExecDestroy(infinirtGraphExec_t exec);

/* InfiniCore's calls for Ascend's task groups; INFINI_STATUS_NOT_IMPLEMENTED on other devices.
 *
 * Kernels that are launched on a capturing stream between the first two calls form a group, which
 * is valid until the graph and its executables have been destroyed. The same number of kernels,
 * launched on an ordinary stream between the other two, do not run but replace them in all those
 * executables, in that stream's order. Between either pair, the stream takes nothing but kernels.
 * The caller keeps alive what the new kernels use, and orders launches on other streams. */
typedef void *infinirtGraphTaskGroup_t;

INFINIRT_API infiniStatus_t infinirtGraphTaskGroupBegin(infinirtStream_t stream);
INFINIRT_API infiniStatus_t infinirtGraphTaskGroupEnd(infinirtStream_t stream,
                                                      infinirtGraphTaskGroup_t *group);
INFINIRT_API infiniStatus_t infinirtGraphTaskUpdateBegin(infinirtStream_t stream,
                                                         infinirtGraphTaskGroup_t group);
INFINIRT_API infiniStatus_t infinirtGraphTaskUpdateEnd(infinirtStream_t stream);

#endif
