/* Stands in for InfiniCore's header of this name. A compiler that sees it before ours checks our 35
 * signatures against the ones that InfiniCore's callers were built with. */
#ifndef __INFINIRT_API_H__
#define __INFINIRT_API_H__ /* NOLINT(bugprone-reserved-identifier) */

#include <stddef.h>
#include <stdint.h>

#include "infinicore.h"

typedef void *infinirtStream_t, *infinirtEvent_t;
typedef void *infinirtGraph_t, *infinirtGraphNode_t, *infinirtGraphExec_t;

/* clang-format off */
typedef enum {
    INFINIRT_MEMCPY_H2H, INFINIRT_MEMCPY_H2D, INFINIRT_MEMCPY_D2H, INFINIRT_MEMCPY_D2D
} infinirtMemcpyKind_t;
/* clang-format on */
typedef enum { INFINIRT_EVENT_COMPLETE } infinirtEventStatus_t;
typedef enum { INFINIRT_EVENT_DEFAULT } infinirtEventFlags_t;
typedef enum { INFINIRT_STREAM_CAPTURE_MODE_RELAXED = 2 } infinirtStreamCaptureMode_t;
typedef enum { INFINIRT_RESOURCE_FIELD_NONE } infinirtResourceField_t;
typedef struct {
    uint64_t words[10];
} infinirtDeviceResourceSnapshot_t;

#define THEIRS(name, ...) __INFINI_C infiniStatus_t infinirt##name(__VA_ARGS__)
THEIRS(Init, void);
THEIRS(GetAllDeviceCount, int *);
THEIRS(GetDeviceCount, infiniDevice_t, int *);
THEIRS(SetDevice, infiniDevice_t, int);
THEIRS(GetDevice, infiniDevice_t *, int *);
THEIRS(GetMemInfo, infiniDevice_t, int, size_t *, size_t *);
THEIRS(GetDeviceResourceSnapshot, infiniDevice_t, int, infinirtDeviceResourceSnapshot_t *);
THEIRS(DeviceSynchronize, void);
THEIRS(StreamCreate, void **);
THEIRS(StreamDestroy, void *);
THEIRS(StreamSynchronize, void *);
THEIRS(StreamWaitEvent, void *, void *);
THEIRS(EventCreate, void **);
THEIRS(EventCreateWithFlags, void **, uint32_t);
THEIRS(EventRecord, void *, void *);
THEIRS(EventQuery, void *, infinirtEventStatus_t *);
THEIRS(EventSynchronize, void *);
THEIRS(EventDestroy, void *);
THEIRS(EventElapsedTime, float *, void *, void *);
THEIRS(Malloc, void **, size_t);
THEIRS(MallocHost, void **, size_t);
THEIRS(Free, void *);
THEIRS(FreeHost, void *);
THEIRS(MallocAsync, void **, size_t, void *);
THEIRS(FreeAsync, void *, void *);
THEIRS(Memcpy, void *, const void *, size_t, infinirtMemcpyKind_t);
THEIRS(MemcpyAsync, void *, const void *, size_t, infinirtMemcpyKind_t, void *);
THEIRS(Memset, void *, int, size_t);
THEIRS(MemsetAsync, void *, int, size_t, void *);
THEIRS(StreamBeginCapture, void *, infinirtStreamCaptureMode_t);
THEIRS(StreamEndCapture, void *, void **);
THEIRS(GraphDestroy, void *);
THEIRS(GraphInstantiate, void **, void *, void **, char *, size_t);
THEIRS(GraphExecDestroy, void *);
THEIRS(GraphLuanch, void *, void *);

#endif
