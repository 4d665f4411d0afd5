/* Events: users' ones, and fences that the library records for itself. */
#ifndef RT_EVENT_H
#define RT_EVENT_H

#include "runtime/handle.h"
#include "runtime/stream.h"

/* Where in a capture an event was last recorded. */
typedef struct rt_capture_point {
    rt_object object;
    rt_sink *sink;
} rt_capture_point;

typedef struct rt_event {
    rt_object object;
    rt_device *device;
    void *native;
    uint32_t flags;
    atomic_bool recorded;
    _Atomic uint64_t pool_mark;           /* the frees that came before the latest record */
    _Atomic(rt_capture_point *) captured; /* owned; NULL if the last record was a real one */
} rt_event;

/* An untimed event that carries order but no operation's failure. End it with rt_release. */
infiniStatus_t rt_fence_create(rt_device *device, rt_event **fence);

/* These go straight to the device, past any sink. */
infiniStatus_t rt_event_record(rt_event *event, rt_stream *stream);
infiniStatus_t rt_event_wait(rt_event *event, rt_stream *stream);
infiniStatus_t rt_event_synchronize(rt_event *event);
/* It waits on a device with no `event_query`. */
infiniStatus_t rt_event_query(rt_event *event, bool *done);

/* Takes over the caller's reference to `point`, which may be NULL. */
void rt_event_set_capture_point(rt_event *event, rt_capture_point *point);
/* A new reference, or NULL. */
rt_capture_point *rt_event_capture_point(rt_event *event);

#endif
