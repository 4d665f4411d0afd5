/* Streams, events and host functions.
 *
 * On a vendor's device a stream handle is the native stream. One made elsewhere is accepted while a
 * device of its vendor is current, and its work goes to the device that owns it; where the vendor
 * cannot tell, to the current one. On the CPU the NULL stream and plain streams do their work
 * before the call returns; non-blocking streams are asynchronous, and their work runs on any
 * thread.
 *
 * When an operation fails on an asynchronous stream, the work after it there, and on streams that
 * wait for it, is skipped. Each such stream reports the failure once, at its next synchronisation,
 * and then works again. infinirtDeviceSynchronize takes only the failures of streams that its own
 * thread launched on last, and of destroyed streams. It reports another thread's stream without
 * clearing it, so that thread still learns of the failure.
 *
 * Work on the CPU runs in the floating-point mode that its launching thread had at the launch, and
 * queued work has about 8 MiB of stack. Nothing else of that thread travels with it: not its signal
 * mask, priority, thread-local variables or OpenMP settings. An exception that leaves a kernel,
 * operation or host function is its failure, INFINI_STATUS_INTERNAL_ERROR. So is pthread_exit,
 * which still ends the thread, unless that is a vendor's. */
#ifndef INFINI_RT_STREAM_H
#define INFINI_RT_STREAM_H

#include "types.h"

enum { INFINIRT_STREAM_NON_BLOCKING = 1 };

INFINIRT_API infiniStatus_t infinirtStreamCreate(infinirtStream_t *stream);
INFINIRT_API infiniStatus_t infinirtStreamCreateWithFlags(infinirtStream_t *stream, uint32_t flags);
/* The priority is clamped to the range in the device's properties. */
INFINIRT_API infiniStatus_t infinirtStreamCreateWithPriority(infinirtStream_t *stream,
                                                             uint32_t flags, int priority);
INFINIRT_API infiniStatus_t infinirtStreamGetPriority(infinirtStream_t stream, int *priority);
/* One of the two may be NULL. */
INFINIRT_API infiniStatus_t infinirtStreamGetDevice(infinirtStream_t stream, infiniDevice_t *type,
                                                    int *id);
/* Returns at once; pending work still runs. A recording or capture on the stream is abandoned. */
INFINIRT_API infiniStatus_t infinirtStreamDestroy(infinirtStream_t stream);

/* Both are refused while the stream records or captures. */
INFINIRT_API infiniStatus_t infinirtStreamSynchronize(infinirtStream_t stream);
INFINIRT_API infiniStatus_t infinirtStreamQuery(infinirtStream_t stream,
                                                infinirtEventStatus_t *status);

/* Orders later work on `stream` after the event's latest record; an event that was never recorded
 * is complete. If the event is another vendor's, or the stream is a plain CPU stream, the call
 * itself waits. */
INFINIRT_API infiniStatus_t infinirtStreamWaitEvent(infinirtStream_t stream, infinirtEvent_t event);

/* Calls `fn` in stream order, on any thread. It may not call this library or a vendor's. */
INFINIRT_API infiniStatus_t infinirtLaunchHostFunc(void (*fn)(void *user), void *user,
                                                   infinirtStream_t stream);

INFINIRT_API infiniStatus_t infinirtEventCreate(infinirtEvent_t *event);
/* `flags` is an or of infinirtEventFlags_t. */
INFINIRT_API infiniStatus_t infinirtEventCreateWithFlags(infinirtEvent_t *event, uint32_t flags);
/* The event and the stream must belong to one device. */
INFINIRT_API infiniStatus_t infinirtEventRecord(infinirtEvent_t event, infinirtStream_t stream);
/* Both return the failure of work before the record, and leave it for its stream to report too. */
INFINIRT_API infiniStatus_t infinirtEventQuery(infinirtEvent_t event,
                                               infinirtEventStatus_t *status);
INFINIRT_API infiniStatus_t infinirtEventSynchronize(infinirtEvent_t event);
/* Both events must be complete, of one device, and made with timing. */
INFINIRT_API infiniStatus_t infinirtEventElapsedTime(float *ms, infinirtEvent_t start,
                                                     infinirtEvent_t end);
/* Returns at once; waits that were already queued still hold. */
INFINIRT_API infiniStatus_t infinirtEventDestroy(infinirtEvent_t event);

#endif
