/* The public calls of events. An event also carries a point of its stream's timeline, so that
 * users' own waits show which deferred work is due, and which freed blocks a stream may reuse. */
#include "runtime/deferred.h"
#include "runtime/entry.h"

static inline bool is_captured(rt_event *event) {
    rt_capture_point *point = rt_event_capture_point(event);
    rt_release(point);
    return point != NULL;
}

static inline rt_point point_of(rt_event *event) {
    rt_point point = {0};
    if (RT_UNLIKELY(event->number)) {
        rt_spin_lock(&event->lock);
        point = (rt_point){event->timeline, event->number};
        rt_spin_unlock(&event->lock);
    }
    return point;
}

static void set_point(rt_event *event, rt_point point) {
    if (RT_UNLIKELY(point.number || RT_PEEK(event->number))) {
        rt_spin_lock(&event->lock);
        event->timeline = point.timeline;
        event->number = point.number;
        rt_spin_unlock(&event->lock);
    }
}

/* Whether a wait that began when the event had this point was a wait for that very record. */
static bool still_has_point(rt_event *event, rt_point point) {
    rt_point now = point.number ? point_of(event) : point;
    return point.number && now.number == point.number && now.timeline == point.timeline;
}

static infiniStatus_t create(infinirtEvent_t *event, uint32_t flags) {
    RT_REQUIRE_POINTER(event);
    RT_REQUIRE_FLAGS(flags, INFINIRT_EVENT_DISABLE_TIMING | INFINIRT_EVENT_BLOCKING_SYNC);
    rt_event *made = NULL;
    RT_TRY(rt_event_create(rt_current_device(), flags, &made));
    return rt_handle_publish(made, RT_HANDLE_EVENT, event);
}

infiniStatus_t infinirtEventCreate(infinirtEvent_t *event) { RT_ENTRY(create(event, 0)); }

infiniStatus_t infinirtEventCreateWithFlags(infinirtEvent_t *event, uint32_t flags) {
    RT_ENTRY(create(event, flags));
}

infiniStatus_t infinirtEventDestroy(infinirtEvent_t event) {
    RT_ENTRY(rt_handle_destroy(event, RT_HANDLE_EVENT));
}

static infiniStatus_t record_for_real(rt_event *event, rt_stream *stream) {
    if (is_captured(event)) {
        rt_event_set_capture_point(event, NULL);
    }
    rt_point point = rt_timeline_close(&stream->timeline);
    rt_mode mode = RT_RUNNING;
    if (point.number) { /* a record in another library's capture orders no real work */
        rt_stream_mode(stream, &mode);
    }
    set_point(event, (rt_point){0});
    RT_TRY(rt_event_record(event, stream));
    set_point(event, mode == RT_RUNNING ? point : (rt_point){0});
    return RT_OK;
}

static infiniStatus_t record_on(rt_event *event, rt_stream *stream) {
    RT_REQUIRE(event->device == stream->device, INFINI_STATUS_BAD_PARAM,
               "the event belongs to %s and the stream to %s", event->device->name,
               stream->device->name);
    const rt_sink *sink = rt_stream_sink(stream);
    return RT_UNLIKELY(sink) ? sink->record_event(stream, event)
                             : RT_ON_DEVICE(stream->device, record_for_real(event, stream));
}

/* Recording does not wait, so the event can be borrowed. */
static infiniStatus_t record(infinirtEvent_t event_handle, infinirtStream_t stream_handle) {
    rt_event *event = rt_handle_peek(event_handle, RT_HANDLE_EVENT);
    if (RT_UNLIKELY(!event)) {
        return rt_handle_fail(event_handle, RT_HANDLE_EVENT);
    }
    return RT_WITH_STREAM(stream_handle, record_on(event, stream));
}

infiniStatus_t infinirtEventRecord(infinirtEvent_t event, infinirtStream_t stream) {
    RT_ENTRY(record(event, stream));
}

static infiniStatus_t wait_on(rt_event *event, rt_stream *stream) {
    const rt_sink *sink = rt_stream_sink(stream);
    rt_capture_point *captured = sink ? NULL : rt_event_capture_point(event);
    if (sink || captured) {
        sink = sink ? sink : captured->sink;
        rt_release(captured);
        return sink->wait_event(stream, event);
    }
    rt_point point = point_of(event);
    RT_TRY(rt_event_require_usable(event));
    RT_TRY(rt_event_wait(event, stream));
    if (still_has_point(event, point) && stream->device == event->device && !stream->foreign &&
        stream->kind != RT_STREAM_INLINE && point.timeline != &stream->timeline) {
        rt_timeline_follow(&stream->timeline, point);
    }
    return RT_OK;
}

static infiniStatus_t wait(rt_event *event, infinirtStream_t handle) {
    return RT_WITH_STREAM(handle, wait_on(event, stream));
}

infiniStatus_t infinirtStreamWaitEvent(infinirtStream_t stream, infinirtEvent_t event) {
    RT_ENTRY(RT_WITH_HANDLE(rt_event, found, event, RT_HANDLE_EVENT, wait(found, stream)));
}

static inline infiniStatus_t require_real(rt_event *event) {
    if (RT_UNLIKELY(is_captured(event))) {
        return rt_fail_on(event->device, INFINI_STATUS_INVALID_STATE,
                          "the event was last recorded in a stream capture, which runs nothing");
    }
    return RT_OK;
}

/* With `done`, it only asks. */
RT_ALWAYS_INLINE infiniStatus_t wait_or_query(rt_event *event, bool *done) {
    RT_TRY(require_real(event));
    RT_TRY(rt_event_require_usable(event));
    rt_point point = point_of(event);
    infiniStatus_t status = done ? rt_event_query(event, done) : rt_event_synchronize(event);
    if ((!done || *done) && still_has_point(event, point)) {
        rt_point_learn(point, event->device, status);
    }
    if (!done) {
        rt_deferred_sweep(event->device, RT_USER_RELEASE);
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
    RT_REQUIRE(event->stream, INFINI_STATUS_INVALID_STATE, "`%s` was never recorded", which);
    bool done = true;
    RT_TRY(rt_event_require_usable(event));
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
