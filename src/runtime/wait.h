/* Waiting for a stream, for the blocking streams, and for a whole device. Each of these leaves a
 * failed operation for its stream to report. */
#ifndef RT_WAIT_H
#define RT_WAIT_H

#include "runtime/deferred.h"

/* For a stream that the caller has entered, or that no user has. It is not being captured. */
infiniStatus_t rt_stream_drain(rt_stream *stream);

/* For the default stream and our blocking streams. It disturbs no capture. If another library is
 * capturing one of them, it waits for the whole device where that is harmless, and otherwise fails.
 */
infiniStatus_t rt_wait_for_blocking_streams(rt_device *device);

/* Enters the capture guard for a blocking copy or fill on the default stream. False if that would
 * break a capture: the caller then uses rt_wait_for_blocking_streams and a private stream. */
bool rt_may_block_on_default_stream(rt_device *device);

/* Only for calls that are documented as device-wide. `*waited` is false, with no failure, where the
 * wait would break a capture that we know of or would be for this very thread. With `report` it is
 * the plugin's own synchronisation, which also reports failed operations. */
infiniStatus_t rt_device_drain(rt_device *device, bool report, bool *waited);

/* Waits for the device's pending work and runs `deferred`. During a capture, or inside a CPU
 * operation, it returns at once and a later call runs it. It returns the wait's failure.
 * `activity` is 0, or rt_cpu_activity() from when the memory that it frees was allocated. */
infiniStatus_t rt_run_after_device(rt_device *device, uint64_t activity, rt_deferred *deferred);

/* The same for `bytes` of pinned memory, which a garbage collector may free at any time. Where a
 * wait for the device would break another library's capture, it waits only for our own streams, and
 * leaves `deferred` for the next such wait, until too much memory is waiting. */
infiniStatus_t rt_run_after_streams(rt_device *device, uint64_t activity, size_t bytes,
                                    rt_deferred *deferred);

/* 0 outside a queued task. Inside, a number that stays the same until that task ends or work is put
 * on another queue. Memory that lived only that long cannot be in use anywhere else. */
uint64_t rt_cpu_activity(void);

#endif
