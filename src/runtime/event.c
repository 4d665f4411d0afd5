#include "runtime/event.h"

#include <stdlib.h>

#include "base/fork.h"
#include "base/settings.h"
#include "devices/cpu/cpu.h"
#include "memory/pool/pool.h"
#include "runtime/cleanup.h"
#include "runtime/entry.h"

RT_GLOBAL_MUTEX(capture_points_mutex);

void rt_event_set_capture_point(rt_event *event, rt_capture_point *point) {
    pthread_mutex_lock(&capture_points_mutex);
    rt_capture_point *previous = atomic_exchange(&event->captured, point);
    pthread_mutex_unlock(&capture_points_mutex);
    rt_release(previous);
}

static bool is_captured(rt_event *event) {
    return atomic_load_explicit(&event->captured, memory_order_relaxed) != NULL;
}

rt_capture_point *rt_event_capture_point(rt_event *event) {
    if (RT_LIKELY(!is_captured(event))) {
        return NULL;
    }
    pthread_mutex_lock(&capture_points_mutex);
    rt_capture_point *point = rt_retain(atomic_load(&event->captured));
    pthread_mutex_unlock(&capture_points_mutex);
    return point;
}

static void destroy_event(rt_object *object) {
    rt_event *event = (rt_event *)object;
    RT_CALL(event->device, event_destroy, event->native);
    rt_release(atomic_load(&event->captured));
    free(event);
}

static infiniStatus_t make_event(rt_device *device, uint32_t flags, rt_event **made) {
    rt_event *event = calloc(1, sizeof *event);
    if (!event) {
        return rt_fail_no_memory();
    }
    infiniStatus_t status = RT_CALL(device, event_create, flags, &event->native);
    if (status != RT_OK) {
        free(event);
        return status;
    }
    rt_object_init(&event->object, destroy_event);
    event->device = device;
    event->flags = flags;
    *made = event;
    return RT_OK;
}

infiniStatus_t rt_fence_create(rt_device *device, rt_event **fence) {
    uint32_t order_only = rt_is_cpu(device) ? RT_CPU_EVENT_ORDER_ONLY : 0;
    return make_event(device, INFINIRT_EVENT_DISABLE_TIMING | order_only, fence);
}

static bool is_recorded(rt_event *event) {
    return atomic_load_explicit(&event->recorded, memory_order_acquire);
}

infiniStatus_t rt_event_record(rt_event *event, rt_stream *stream) {
    RT_TRY(RT_CALL(event->device, event_record, event->native, stream->native));
    atomic_store_explicit(&event->recorded, true, memory_order_release);
    /* Check mode would take a pending fence of ours for work that was enqueued behind our back. */
    rt_sink *sink = RT_UNLIKELY(rt_settings.check) ? rt_stream_sink(stream) : NULL;
    if (sink && sink->ops->begin_temp && !rt_is_cpu(stream->device)) {
        return rt_stream_drain(stream);
    }
    return RT_OK;
}

infiniStatus_t rt_event_synchronize(rt_event *event) {
    return is_recorded(event) ? RT_CALL(event->device, event_synchronize, event->native) : RT_OK;
}

infiniStatus_t rt_event_query(rt_event *event, bool *done) {
    *done = true;
    if (is_recorded(event) && event->device->ops.event_query) {
        return RT_CALL(event->device, event_query, event->native, done);
    }
    return rt_event_synchronize(event);
}

infiniStatus_t rt_event_wait(rt_event *event, rt_stream *stream) {
    rt_device *device = stream->device;
    if (!is_recorded(event)) {
        return RT_OK;
    }
    if (device->type != event->device->type || !device->ops.stream_wait_event ||
        rt_stream_is_plain(stream)) {
        return rt_event_synchronize(event);
    }
    return RT_CALL(device, stream_wait_event, stream->native, event->native);
}

static infiniStatus_t create(infinirtEvent_t *event, uint32_t flags) {
    RT_REQUIRE_POINTER(event);
    RT_REQUIRE_FLAGS(flags, INFINIRT_EVENT_DISABLE_TIMING | INFINIRT_EVENT_BLOCKING_SYNC);
    rt_event *made = NULL;
    RT_TRY(make_event(rt_current_device(), flags, &made));
    return rt_handle_publish(made, RT_HANDLE_EVENT, event);
}

infiniStatus_t infinirtEventCreate(infinirtEvent_t *event) { RT_ENTRY(create(event, 0)); }

infiniStatus_t infinirtEventCreateWithFlags(infinirtEvent_t *event, uint32_t flags) {
    RT_ENTRY(create(event, flags));
}

infiniStatus_t infinirtEventDestroy(infinirtEvent_t event) {
    RT_ENTRY(rt_handle_destroy(event, RT_HANDLE_EVENT));
}

/* Recording does not wait, so the event can be borrowed. */
static infiniStatus_t record(infinirtEvent_t event_handle, infinirtStream_t stream_handle) {
    rt_event *event = rt_handle_peek(event_handle, RT_HANDLE_EVENT);
    if (RT_UNLIKELY(!event)) {
        return rt_handle_fail(event_handle, RT_HANDLE_EVENT);
    }
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(stream_handle, &stream));
    RT_REQUIRE(event->device == stream->device, INFINI_STATUS_BAD_PARAM,
               "the event belongs to %s and the stream to %s", event->device->name,
               stream->device->name);
    rt_sink *sink = rt_stream_sink(stream);
    if (RT_UNLIKELY(sink)) {
        return sink->ops->record_event(sink, stream, event);
    }
    if (RT_UNLIKELY(is_captured(event))) {
        rt_event_set_capture_point(event, NULL);
    }
    rt_pool_mark mark = rt_pool_mark_frees(event->device, stream);
    if (mark && rt_stream_may_be_captured(stream)) {
        mark = 0; /* a record in another library's capture orders no real work */
    }
    atomic_store_explicit(&event->pool_mark, 0, memory_order_release);
    RT_TRY(rt_event_record(event, stream));
    atomic_store_explicit(&event->pool_mark, mark, memory_order_release);
    return RT_OK;
}

/* Whether a wait that began when the event had this mark was a wait for that very record. */
static bool still_has_mark(rt_event *event, rt_pool_mark mark) {
    return mark && mark == atomic_load(&event->pool_mark);
}

infiniStatus_t infinirtEventRecord(infinirtEvent_t event, infinirtStream_t stream) {
    RT_ENTRY(record(event, stream));
}

static infiniStatus_t wait(rt_event *event, infinirtStream_t stream_handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(stream_handle, &stream));
    rt_capture_point *point = rt_event_capture_point(event);
    rt_sink *sink = rt_stream_sink(stream);
    if (!sink && point) {
        sink = point->sink;
    }
    rt_pool_mark mark = atomic_load(&event->pool_mark);
    infiniStatus_t status =
        sink ? sink->ops->wait_event(sink, stream, event) : rt_event_wait(event, stream);
    if (!sink && status == RT_OK && stream->device == event->device &&
        still_has_mark(event, mark)) {
        rt_pool_ordered_after(stream, mark);
    }
    rt_release(point);
    return status;
}

infiniStatus_t infinirtStreamWaitEvent(infinirtStream_t stream, infinirtEvent_t event) {
    RT_ENTRY(RT_WITH_HANDLE(rt_event, found, event, RT_HANDLE_EVENT, wait(found, stream)));
}

static infiniStatus_t require_real(rt_event *event) {
    if (RT_UNLIKELY(is_captured(event))) {
        return rt_fail_on(event->device, INFINI_STATUS_INVALID_STATE,
                          "the event was last recorded in a stream capture, which runs nothing");
    }
    return RT_OK;
}

/* With `done`, it only asks. */
static infiniStatus_t wait_or_query(rt_event *event, bool *done) {
    RT_TRY(require_real(event));
    rt_pool_mark mark = atomic_load(&event->pool_mark);
    infiniStatus_t status = done ? rt_event_query(event, done) : rt_event_synchronize(event);
    if (!done || *done) {
        if (status == RT_OK && still_has_mark(event, mark)) {
            rt_pool_reached(event->device, mark);
        }
        rt_cleanup_poll(event->device, !done);
    }
    return status;
}

infiniStatus_t infinirtEventSynchronize(infinirtEvent_t event) {
    RT_ENTRY(RT_WITH_HANDLE(rt_event, found, event, RT_HANDLE_EVENT, wait_or_query(found, NULL)));
}

static infiniStatus_t query(rt_event *event, infinirtEventStatus_t *status) {
    RT_REQUIRE_POINTER(status);
    bool done = true;
    RT_TRY(wait_or_query(event, &done));
    *status = done ? INFINIRT_EVENT_COMPLETE : INFINIRT_EVENT_NOT_READY;
    return RT_OK;
}

infiniStatus_t infinirtEventQuery(infinirtEvent_t event, infinirtEventStatus_t *status) {
    RT_ENTRY(RT_WITH_HANDLE(rt_event, found, event, RT_HANDLE_EVENT, query(found, status)));
}

static infiniStatus_t require_time(rt_event *event, const char *which) {
    RT_TRY(require_real(event));
    RT_REQUIRE(!(event->flags & INFINIRT_EVENT_DISABLE_TIMING), INFINI_STATUS_BAD_PARAM,
               "`%s` was made with INFINIRT_EVENT_DISABLE_TIMING", which);
    RT_REQUIRE(is_recorded(event), INFINI_STATUS_INVALID_STATE, "`%s` was never recorded", which);
    bool done = true;
    RT_TRY(rt_event_query(event, &done));
    RT_REQUIRE(done, INFINI_STATUS_INVALID_STATE, "`%s` has not completed", which);
    return RT_OK;
}

static infiniStatus_t elapsed(float *ms, rt_event *start, rt_event *end) {
    RT_REQUIRE_POINTER(ms);
    rt_device *device = start->device;
    RT_REQUIRE(device == end->device, INFINI_STATUS_BAD_PARAM, "the events belong to %s and %s",
               device->name, end->device->name);
    if (!device->ops.event_elapsed) {
        return rt_fail_on(device, INFINI_STATUS_NOT_IMPLEMENTED, "this device cannot time events");
    }
    RT_TRY(require_time(start, "start"));
    RT_TRY(require_time(end, "end"));
    return RT_CALL(device, event_elapsed, start->native, end->native, ms);
}

static infiniStatus_t elapsed_until(float *ms, rt_event *start, infinirtEvent_t end) {
    return RT_WITH_HANDLE(rt_event, found, end, RT_HANDLE_EVENT, elapsed(ms, start, found));
}

infiniStatus_t infinirtEventElapsedTime(float *ms, infinirtEvent_t start, infinirtEvent_t end) {
    RT_ENTRY(
        RT_WITH_HANDLE(rt_event, found, start, RT_HANDLE_EVENT, elapsed_until(ms, found, end)));
}
