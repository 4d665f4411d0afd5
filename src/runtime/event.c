#include "runtime/event.h"

#include <stdlib.h>

static void destroy(rt_object *object) {
    rt_event *event = (rt_event *)object;
    RT_CALL(event->device, event_destroy, event->native);
    rt_release(atomic_load(&event->captured));
    free(event);
}

infiniStatus_t rt_event_create(rt_device *device, uint32_t flags, rt_event **event) {
    rt_event *made = calloc(1, sizeof *made);
    if (!made) {
        return rt_fail_no_memory();
    }
    infiniStatus_t status = RT_CALL(device, event_create, flags, &made->native);
    if (status != RT_OK) {
        free(made);
        return status;
    }
    rt_object_init(&made->object, destroy);
    made->device = device;
    made->flags = flags;
    *event = made;
    return RT_OK;
}

static rt_stream *stream_of(rt_event *event) {
    return atomic_load_explicit(&event->stream, memory_order_acquire);
}

static infiniStatus_t record(rt_event *event, rt_stream *stream) {
    RT_TRY(RT_CALL(event->device, event_record, event->native, stream->native));
    atomic_store_explicit(&event->stream, stream, memory_order_release);
    return RT_OK;
}

static infiniStatus_t move_to_shadow(rt_event *event, rt_stream *stream) {
    rt_mode mode = RT_RUNNING;
    rt_stream *shadow = NULL;
    RT_TRY(rt_stream_mode(stream, &mode));
    if (mode >= RT_CAPTURED) {
        return RT_OK;
    }
    RT_TRY(rt_stream_create_once(&stream->shadow, stream->device, INFINIRT_STREAM_NON_BLOCKING,
                                 &shadow));
    RT_TRY(rt_event_wait(event, shadow));
    return record(event, shadow);
}

infiniStatus_t rt_event_record(rt_event *event, rt_stream *stream) {
    RT_TRY(record(event, stream));
    return RT_UNLIKELY(stream->foreign) && event->flags & INFINIRT_EVENT_DISABLE_TIMING &&
                   stream->device->ops.rules & INFINIRT_RULE_CAPTURE_LOCKS_EVENTS
               ? move_to_shadow(event, stream)
               : RT_OK;
}

infiniStatus_t rt_event_synchronize(rt_event *event) {
    return stream_of(event) ? RT_CALL(event->device, event_synchronize, event->native) : RT_OK;
}

infiniStatus_t rt_event_query(rt_event *event, bool *done) {
    *done = true;
    if (stream_of(event) && event->device->ops.event_query) {
        return RT_CALL(event->device, event_query, event->native, done);
    }
    return rt_event_synchronize(event);
}

infiniStatus_t rt_event_wait(rt_event *event, rt_stream *stream) {
    rt_device *device = stream->device;
    if (device->type != event->device->type || !device->ops.stream_wait_event ||
        stream->kind == RT_STREAM_INLINE || !stream_of(event)) {
        return rt_event_synchronize(event);
    }
    return RT_CALL(device, stream_wait_event, stream->native, event->native);
}

bool rt_event_is_usable(rt_event *event) {
    rt_stream *stream = stream_of(event);
    if (RT_LIKELY(!(event->device->ops.rules & INFINIRT_RULE_CAPTURE_LOCKS_EVENTS)) || !stream) {
        return true;
    }
    /* Another library's stream may be gone, so the vendor cannot be asked about it. */
    const rt_sink *sink = rt_stream_sink(stream);
    rt_mode mode = sink ? sink->mode : RT_RUNNING;
    if (!sink && !stream->foreign) {
        rt_stream_mode(stream, &mode);
    }
    return mode < RT_CAPTURED;
}

infiniStatus_t rt_event_await_usable(rt_event *event) {
    while (RT_UNLIKELY(!rt_event_is_usable(event))) {
        if (!rt_stream_await_reopening(stream_of(event)) && !rt_event_is_usable(event)) {
            return rt_fail_on(event->device, INFINI_STATUS_INVALID_STATE,
                              "this vendor cannot wait for earlier work of a stream while that "
                              "stream is being captured");
        }
    }
    return RT_OK;
}

void rt_event_set_capture_point(rt_event *event, rt_capture_point *point) {
    rt_spin_lock(&event->lock);
    rt_capture_point *previous = atomic_exchange(&event->captured, point);
    rt_spin_unlock(&event->lock);
    rt_release(previous);
}

rt_capture_point *rt_event_retain_capture_point(rt_event *event) {
    rt_spin_lock(&event->lock);
    rt_capture_point *point = event->captured;
    const void *only_for = point ? point->only_for : NULL;
    point = !only_for || only_for == &rt_thread ? rt_retain(point) : NULL;
    rt_spin_unlock(&event->lock);
    return point;
}
