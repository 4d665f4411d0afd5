/* Work that must wait for a point, an event or a graph's end. It waits in order on a timeline, so a
 * poll looks only at the head. Once due it runs inside a later call on the same device, with no
 * lock held, and never while a capture of ours is under way there. */
#ifndef RT_DEFERRED_H
#define RT_DEFERRED_H

#include "runtime/event.h"

/* What the work does decides which calls may run it. A poll takes an or of these. */
typedef enum {
    RT_BOOKKEEPING = 1,  /* any call */
    RT_USER_RELEASE = 2, /* a user's code: no allocation, free or query */
    RT_VENDOR_FREE = 4   /* may wait for the whole device: only calls whose header says so */
} rt_deferred_kind;

/* Embedded in what it cleans up, so that deferring needs no memory. The caller sets the first two.
 */
typedef struct rt_deferred {
    void (*run)(struct rt_deferred *deferred);
    rt_deferred_kind kind;
    struct rt_deferred *next;
    rt_device *device;
    uint64_t number;
    rt_event *fence;
} rt_deferred;

/* It is due. Bookkeeping runs within this call, if it can. */
void rt_defer_due(rt_device *device, rt_deferred *deferred);
/* It is due once the point is reached. */
void rt_defer(rt_device *device, rt_point point, rt_deferred *deferred);
/* It is due after the work that is on `stream` now. The stream is not being captured. */
void rt_defer_after_stream(rt_stream *stream, rt_deferred *deferred);
/* It is due after the latest record of a fence that is not recorded again. `fence` may be NULL. */
void rt_defer_after_fence(rt_device *device, rt_event *fence, rt_deferred *deferred);
/* It is due after somebody has waited for the whole device. */
void rt_defer_until_idle(rt_device *device, rt_deferred *deferred);

/* It is due once the graph that `stream` is capturing or recording, ours or another library's, has
 * ended with all its launches. See rt_sink.hold for `freed`. A failure changes nothing. */
infiniStatus_t rt_defer_with_graph(rt_stream *stream, rt_deferred *deferred,
                                   struct rt_allocation *freed);

void rt_deferred_run_due(rt_device *device, unsigned kinds, bool everywhere);

/* Runs the device's due work of these kinds. It asks about a few streams in turn, so its cost does
 * not grow with what is pending, and it is one load when nothing is. */
static inline void rt_deferred_poll(rt_device *device, unsigned kinds) {
    if (RT_UNLIKELY(RT_PEEK(device->deferred.count))) {
        rt_deferred_run_due(device, kinds, false);
    }
}

/* The same after a wait: it also finds everything that the wait has made due, on any stream. */
static inline void rt_deferred_sweep(rt_device *device, unsigned kinds) {
    if (RT_UNLIKELY(RT_PEEK(device->deferred.count))) {
        rt_deferred_run_due(device, kinds, true);
    }
}

/* For calls that keep deferring work on a stream: every so many of them poll. */
void rt_deferred_keep_up(rt_stream *stream, unsigned kinds);

#endif
