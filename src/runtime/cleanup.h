/* Work that must wait: for a stream, for a graph to end, or for captures to finish. Cleanups run on
 * users' threads, inside later calls, with no lock held. */
#ifndef RT_CLEANUP_H
#define RT_CLEANUP_H

#include "runtime/event.h"

/* Embedded in what it cleans up, so that deferring needs no memory. The caller sets `run`. */
typedef struct rt_cleanup {
    void (*run)(struct rt_cleanup *cleanup);
    struct rt_cleanup *next;
    rt_device *device;
    rt_event *fence;
    uint64_t idle_stamp; /* when it came to need an idle device; 0 if it does not */
} rt_cleanup;

/* Runs it once the fence's latest record has completed, and no capture could be disturbed: now, if
 * that is so. `fence` is retained, and may be NULL. */
void rt_cleanup_after_fence(rt_device *device, rt_event *fence, rt_cleanup *cleanup);

/* The same, after the work that is on `stream` now. The stream is not capturing. */
void rt_cleanup_after_stream(rt_stream *stream, rt_cleanup *cleanup);

/* Waits for all the device's work and runs it. During a capture, or inside a CPU operation, it
 * returns at once and a later call does both. Returns the wait's failure; it still runs, now or
 * later. */
infiniStatus_t rt_cleanup_when_idle(rt_device *device, rt_cleanup *cleanup);

/* The same, but it always leaves both to a later call. */
void rt_cleanup_later(rt_device *device, rt_cleanup *cleanup);

/* Runs it once the graph that `stream` is capturing or recording, ours or another library's, has
 * ended with all its launches. See rt_sink_ops.hold for `freed`. A failure changes nothing. */
infiniStatus_t rt_cleanup_with_graph(rt_stream *stream, rt_cleanup *cleanup,
                                     struct rt_allocation *freed);

void rt_cleanup_run_due(rt_device *device, bool may_wait);

/* Runs the device's cleanups that are due. One atomic load when none is waiting. Only a call that
 * waits anyway lets them wait for a GPU, which may take long or break a capture that we cannot see.
 * No call runs another device's, whose work may be waiting for this thread's next launch. */
static inline void rt_cleanup_poll(rt_device *device, bool may_wait) {
    if (RT_UNLIKELY(atomic_load_explicit(&device->cleanups.count, memory_order_relaxed))) {
        rt_cleanup_run_due(device, may_wait);
    }
}

#endif
