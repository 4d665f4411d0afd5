/* A device's event: a user's, or one that the library records for itself, which is called a fence.
 * These calls go straight to the device, past any sink. */
#ifndef RT_EVENT_H
#define RT_EVENT_H

#include "runtime/stream.h"

/* Where in a capture a user's event was last recorded. */
typedef struct rt_capture_point {
    rt_object object;
    const rt_sink *sink;
    _Atomic(const void *) only_for; /* if not NULL, the one thread that is to see this point */
} rt_capture_point;

typedef struct rt_event {
    rt_object object;
    rt_device *device;
    void *native;
    uint32_t flags;
    _Atomic(rt_stream *) stream; /* of the latest record; NULL before the first */

    /* For users' events. They change under `lock`, and the atomics say whether to look. */
    rt_spinlock lock;
    rt_timeline *timeline;
    _Atomic uint64_t number;              /* with `timeline`, the point that it will reach */
    _Atomic(rt_capture_point *) captured; /* owned; NULL if the last record was a real one */
} rt_event;

/* End it with rt_release. */
infiniStatus_t rt_event_create(rt_device *device, uint32_t flags, rt_event **event);
/* We cannot see another library capture its own stream, and under
 * INFINIRT_RULE_CAPTURE_LOCKS_EVENTS a later query would break that capture. There an untimed event
 * ends up on the stream's shadow: a stream of ours that does nothing but follow it. */
infiniStatus_t rt_event_record(rt_event *event, rt_stream *stream);

/* Orders the stream's later work after the event. Where the device cannot, the call waits. */
infiniStatus_t rt_event_wait(rt_event *event, rt_stream *stream);
infiniStatus_t rt_event_synchronize(rt_event *event);
/* It waits on a device with no `event_query`. */
infiniStatus_t rt_event_query(rt_event *event, bool *done);

/* False while the three calls above would break a capture of the stream that it was recorded on.
 * See INFINIRT_RULE_CAPTURE_LOCKS_EVENTS. */
bool rt_event_is_usable(rt_event *event);
/* Waits out another thread's internal capture of that stream, and refuses any other. */
infiniStatus_t rt_event_await_usable(rt_event *event);

static inline infiniStatus_t rt_event_require_usable(rt_event *event) {
    return event->device->ops.rules & INFINIRT_RULE_CAPTURE_LOCKS_EVENTS
               ? rt_event_await_usable(event)
               : RT_OK;
}

/* Takes over the caller's reference to `point`, which may be NULL. */
void rt_event_set_capture_point(rt_event *event, rt_capture_point *point);
rt_capture_point *rt_event_retain_capture_point(rt_event *event);

/* A new reference, or NULL. */
static inline rt_capture_point *rt_event_capture_point(rt_event *event) {
    return RT_UNLIKELY(RT_PEEK(event->captured)) ? rt_event_retain_capture_point(event) : NULL;
}

#endif
