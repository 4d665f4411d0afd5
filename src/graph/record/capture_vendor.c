/* Captures that pass their work on to the vendor's: a user's, and the library's internal ones. */
#include "graph/record/capture.h"
#include "runtime/guard.h"

static bool vendor_says(rt_stream *stream, infinirtCaptureStatus_t *status) {
    return stream->device->ops.capture_status &&
           RT_CALL(stream->device, capture_status, stream->native, status) == RT_OK;
}

infiniStatus_t rt_capture_require_whole(rt_capture *capture, rt_stream *stream, const char *op) {
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_ACTIVE;
    if (!vendor_says(stream, &status) || status == INFINIRT_CAPTURE_ACTIVE) {
        return RT_OK;
    }
    return rt_capture_break(
        capture, op,
        rt_fail(INFINI_STATUS_INVALID_STATE,
                "a vendor's call that capture does not allow was made in or before \"%s\"", op));
}

static infiniStatus_t watch_buffers(rt_resources *resources, const rt_work *work) {
    const char *name = rt_resources_name(resources, work->op->name);
    if (!name) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; i < work->buffer_count; i++) {
        RT_TRY(rt_watch_buffer(resources, name, work, i));
    }
    return RT_OK;
}

/* An operation may pass its own values on to another, since it is captured again when they change.
 */
static infiniStatus_t require_capturable(const rt_capture *capture, rt_work work) {
    work.has_values = false;
    for (size_t i = 0; i < work.buffer_count; i++) {
        work.has_values |=
            work.buffers[i].access == INFINIRT_ACCESS_VALUE &&
            (uintptr_t)work.buffers[i].ptr - (uintptr_t)capture->values >= capture->value_bytes;
    }
    return rt_require_capturable(&work);
}

static infiniStatus_t pass_on(rt_capture *capture, rt_stream *stream, const rt_work *work) {
    RT_TRY(require_capturable(capture, *work));
    RT_TRY(capture->internal ? rt_require_pinned(work)
                             : RT_WHILE_OPEN(capture, watch_buffers(capture->resources, work)));
    RT_TRY(rt_work_run(stream, work));
    /* The launch has succeeded, and owes its `release`; the end reports what it did to the capture.
     */
    if (!capture->internal) {
        rt_capture_require_whole(capture, stream, work->op->name);
    }
    return RT_OK;
}

static infiniStatus_t submit(rt_stream *stream, const rt_work *work) {
    return RT_WITH_CAPTURE(stream, work->op->name, pass_on(capture, stream, work));
}

static infiniStatus_t record_in(rt_capture *capture, rt_stream *stream, rt_event *event) {
    rt_event *recorded = event;
    rt_recorded_event *noted = NULL;
    RT_TRY(capture->internal
               ? rt_event_create(stream->device, INFINIRT_EVENT_DISABLE_TIMING, &recorded)
               : RT_OK);
    infiniStatus_t status = rt_event_record(recorded, stream);
    status = status == RT_OK ? rt_capture_note_event(capture, stream, event, &noted) : status;
    if (capture->internal && status == RT_OK) {
        noted->event = rt_retain(event);
        noted->stand_in = recorded;
        noted->next = capture->op_events;
        capture->op_events = rt_retain(noted);
    } else if (capture->internal) {
        rt_release(recorded);
    }
    return status;
}

static infiniStatus_t record_event(rt_stream *stream, rt_event *event) {
    return RT_WITH_CAPTURE(stream, "infinirtEventRecord", record_in(capture, stream, event));
}

static infiniStatus_t fail_outside_event(const char *verb) {
    return rt_fail(INFINI_STATUS_INVALID_STATE,
                   "it %s an event that is used outside it, which a native graph would not do",
                   verb);
}

static infiniStatus_t wait_inside(rt_recorded_event *recorded, rt_stream *stream, rt_event *event) {
    rt_capture *capture = recorded->capture;
    rt_member *member = NULL;
    RT_TRY(rt_capture_require_welcome(capture));
    if (capture->internal && !recorded->stand_in) {
        return fail_outside_event("waits for");
    }
    RT_TRY(RT_WHILE_OPEN(capture,
                         (recorded->awaited = true, rt_capture_join(capture, stream, &member))));
    return rt_event_wait(capture->internal ? recorded->stand_in : event, stream);
}

static infiniStatus_t wait_outside(rt_capture *capture, rt_stream *stream, rt_event *event) {
    if (capture->internal) {
        return fail_outside_event("waits for");
    }
    RT_REQUIRE(event->device->type == stream->device->type || !event->stream,
               INFINI_STATUS_INVALID_STATE,
               "a capturing stream cannot wait for an event that was recorded outside the capture");
    return rt_event_wait(event, stream);
}

static infiniStatus_t wait_event(rt_stream *stream, rt_event *event) {
    return rt_capture_wait(stream, event, wait_inside, wait_outside);
}

const rt_sink rt_vendor_capture_sink = {.mode = RT_CAPTURED,
                                        .submit = submit,
                                        .hold = rt_capture_hold,
                                        .record_event = record_event,
                                        .wait_event = wait_event,
                                        .refuse = rt_capture_refuse,
                                        .abandon = rt_capture_abandon};

infiniStatus_t rt_vendor_capture_stop(rt_stream *stream, void **graph) {
    rt_device *device = stream->device;
    infiniStatus_t status = RT_CALL(device, capture_end, stream->native, graph);
    if (status != RT_OK) {
        /* A stream that is left capturing would be of no more use, so the vendor is asked again. */
        rt_saved_error saved;
        rt_error_save(&saved);
        infinirtCaptureStatus_t left = INFINIRT_CAPTURE_NONE;
        if (vendor_says(stream, &left) && left == INFINIRT_CAPTURE_ACTIVE &&
            RT_CALL(device, capture_end, stream->native, graph) == RT_OK) {
            RT_CALL(device, graph_destroy, *graph);
        }
        *graph = NULL;
        rt_error_restore(&saved);
    }
    return status;
}

infiniStatus_t rt_internal_capture_begin(rt_stream *stream, const atomic_uint *give_up,
                                         rt_capture **capture) {
    RT_TRY(rt_stream_close(stream, give_up));
    infiniStatus_t status = rt_capture_open(stream, &rt_vendor_capture_sink, capture);
    if (status != RT_OK) {
        rt_stream_reopen(stream);
        return status;
    }
    (*capture)->internal = true;
    rt_guard_begin_capture(stream->device, true);
    if ((status = rt_capture_add_stream(*capture, stream)) != RT_OK) {
        rt_internal_capture_end(*capture);
    }
    return status;
}

void rt_internal_capture_end(rt_capture *capture) {
    RT_WHILE_OPEN(capture, (capture->ended = true, RT_OK));
    rt_capture_dismiss(capture, 0);
    rt_guard_end_capture(capture->origin->device, true);
    rt_stream_reopen(capture->origin);
    rt_release(capture);
}

void rt_capture_mend(rt_capture *capture) { RT_WHILE_OPEN(capture, capture->broken = RT_OK); }

/* An event that the operation itself waited for only forks or joins its streams. Its real record is
 * then out of date, so from now on others are told that it was last recorded in a capture. */
infiniStatus_t rt_internal_capture_end_op(rt_capture *capture, infiniStatus_t status) {
    bool is_for_others = false;
    for (const rt_recorded_event *at = capture->op_events; at; at = at->next) {
        is_for_others |= !at->awaited && at->event->object.references > 1;
    }
    status = status == RT_OK && is_for_others ? fail_outside_event("records") : status;
    for (rt_recorded_event *at; (at = capture->op_events); rt_release(at)) {
        capture->op_events = at->next;
        if (status == RT_OK) {
            at->point.only_for = NULL;
        } else {
            rt_event_set_capture_point(at->event, NULL);
        }
        rt_release(at->stand_in);
        rt_release(at->event);
        at->stand_in = at->event = NULL;
    }
    return status;
}
