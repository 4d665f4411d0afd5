#include "graph/record/capture.h"

#include <stdio.h>

#include "runtime/guard.h"
#include "runtime/wait.h"

static void destroy(rt_object *object) {
    rt_capture *capture = (rt_capture *)object;
    pthread_mutex_destroy(&capture->mutex);
    free(capture->members.items);
    free(capture->links.items);
    free(capture);
}

rt_capture *rt_capture_of(rt_stream *stream) {
    rt_spin_lock(&stream->sink_lock);
    const rt_sink *sink = stream->sink;
    rt_capture *capture = sink && sink->mode == RT_CAPTURED ? rt_retain(stream->sink_state) : NULL;
    rt_spin_unlock(&stream->sink_lock);
    return capture;
}

static void leave(rt_capture *capture, rt_stream *stream) {
    rt_spin_lock(&stream->sink_lock);
    bool is_member = stream->sink == capture->sink && stream->sink_state == capture;
    rt_spin_unlock(&stream->sink_lock);
    if (is_member) {
        /* While the sink is still there, so that no new capture has paused the timeline. */
        if (stream->kind == RT_STREAM_VENDOR) {
            rt_timeline_resume(stream);
        }
        rt_spin_lock(&stream->sink_lock);
        is_member = stream->sink == capture->sink && stream->sink_state == capture;
        stream->sink = is_member ? NULL : stream->sink;
        rt_spin_unlock(&stream->sink_lock);
    }
    rt_release(is_member ? capture : NULL);
}

infiniStatus_t rt_capture_join(rt_capture *capture, rt_stream *stream, rt_member **member) {
    if (!RT_RESERVE(capture->members, 1)) {
        return rt_fail_no_memory();
    }
    rt_spin_lock(&stream->sink_lock);
    bool is_new = !stream->sink;
    if (is_new) {
        stream->sink_state = rt_retain(capture);
        stream->capture_id = capture->id;
        stream->sink = capture->sink;
        RT_APPEND(capture->members) = (rt_member){stream, 0};
    }
    bool is_member = stream->sink == capture->sink && stream->sink_state == capture;
    rt_spin_unlock(&stream->sink_lock);
    RT_REQUIRE(is_member, INFINI_STATUS_INVALID_STATE,
               "the stream is in another capture or recording");
    for (*member = &capture->members.items[capture->members.count - 1];
         (*member)->stream != stream;) {
        --*member;
    }
    return is_new && stream->kind == RT_STREAM_VENDOR ? rt_timeline_pause(stream) : RT_OK;
}

infiniStatus_t rt_capture_add_stream(rt_capture *capture, rt_stream *stream) {
    rt_member *member = NULL;
    return RT_WHILE_OPEN(capture, rt_capture_join(capture, stream, &member));
}

void rt_capture_dismiss(rt_capture *capture, size_t kept) {
    for (size_t i = kept; i < capture->members.count; i++) {
        leave(capture, capture->members.items[i].stream);
    }
    capture->members.count = RT_MIN(kept, capture->members.count);
}

void rt_capture_renumber(rt_capture *capture) {
    static _Atomic uint64_t last_id;
    capture->id = ++last_id;
    if (capture->members.count) {
        capture->origin->capture_id = capture->id;
    }
}

infiniStatus_t rt_capture_open(rt_stream *stream, const rt_sink *sink, rt_capture **capture) {
    if (!(*capture = calloc(1, sizeof **capture))) {
        return rt_fail_no_memory();
    }
    rt_object_init(&(*capture)->object, destroy);
    pthread_mutex_init(&(*capture)->mutex, NULL);
    (*capture)->sink = sink;
    (*capture)->origin = stream;
    (*capture)->thread = pthread_self();
    rt_capture_renumber(*capture);
    return RT_OK;
}

infiniStatus_t rt_capture_break(rt_capture *capture, const char *call, infiniStatus_t status) {
    if (status != RT_OK) {
        pthread_mutex_lock(&capture->mutex);
        if (capture->broken == RT_OK) {
            capture->broken = status;
            snprintf(capture->cause, sizeof capture->cause, "%s: %s", call, rt_error_text());
        }
        pthread_mutex_unlock(&capture->mutex);
    }
    return status;
}

bool rt_capture_is_broken(rt_capture *capture) {
    pthread_mutex_lock(&capture->mutex);
    bool is_broken = capture->broken != RT_OK;
    pthread_mutex_unlock(&capture->mutex);
    return is_broken;
}

infiniStatus_t rt_capture_verdict(rt_capture *capture, infiniStatus_t status) {
    pthread_mutex_lock(&capture->mutex);
    if (capture->broken != RT_OK) {
        status = rt_fail_on(capture->origin->device, capture->broken,
                            "the capture was broken by %s", capture->cause);
    }
    pthread_mutex_unlock(&capture->mutex);
    return status;
}

/* Another thread's work must not end up in a recording's native graph, or spoil it. */
infiniStatus_t rt_capture_require_welcome(const rt_capture *capture) {
    RT_REQUIRE(capture, INFINI_STATUS_INVALID_STATE, "the capture has ended");
    RT_REQUIRE(!capture->internal || pthread_equal(capture->thread, pthread_self()),
               INFINI_STATUS_INVALID_STATE,
               "another thread is preparing a recording on the stream");
    return RT_OK;
}

infiniStatus_t rt_capture_hold(rt_stream *stream, rt_deferred *deferred, rt_allocation *freed) {
    return RT_WITH_CAPTURE(
        stream, "a free",
        RT_WHILE_OPEN(capture, (rt_resources_hold(capture->resources, deferred, freed), RT_OK)));
}

infiniStatus_t rt_capture_refuse(rt_stream *stream, const char *call) {
    return RT_WITH_CAPTURE(stream, call,
                           rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                                      "the stream is being captured, so its work has not run"));
}

void rt_capture_abandon(rt_stream *stream) {
    rt_capture *capture = rt_capture_of(stream);
    if (capture && capture->origin == stream && !capture->internal) {
        rt_capture_end(capture, NULL, NULL);
    } else if (capture) {
        leave(capture, stream);
    }
    rt_release(capture);
}

static void destroy_recorded_event(rt_object *object) {
    rt_release(((rt_recorded_event *)object)->capture);
    free(object);
}

static infiniStatus_t make_recorded_event(rt_capture *capture, rt_stream *stream,
                                          rt_recorded_event **made) {
    rt_member *member = NULL;
    RT_TRY(rt_capture_join(capture, stream, &member));
    if (!(*made = malloc(sizeof **made))) {
        return rt_fail_no_memory();
    }
    **made = (rt_recorded_event){
        .point = {.sink = capture->sink, .only_for = capture->internal ? &rt_thread : NULL},
        .capture = rt_retain(capture),
        .link = member->newest};
    rt_object_init(&(*made)->point.object, destroy_recorded_event);
    return RT_OK;
}

infiniStatus_t rt_capture_note_event(rt_capture *capture, rt_stream *stream, rt_event *event,
                                     rt_recorded_event **noted) {
    RT_TRY(RT_WHILE_OPEN(capture, make_recorded_event(capture, stream, noted)));
    rt_event_set_capture_point(event, &(*noted)->point);
    return RT_OK;
}

infiniStatus_t rt_capture_wait(rt_stream *stream, rt_event *event,
                               infiniStatus_t (*inside)(rt_recorded_event *, rt_stream *,
                                                        rt_event *),
                               infiniStatus_t (*outside)(rt_capture *, rt_stream *, rt_event *)) {
    static const char call[] = "infinirtStreamWaitEvent";
    rt_recorded_event *recorded = (rt_recorded_event *)rt_event_capture_point(event);
    if (!recorded) {
        return RT_WITH_CAPTURE(stream, call, outside(capture, stream, event));
    }
    infiniStatus_t status =
        stream->device->type == recorded->capture->origin->device->type && stream->native
            ? inside(recorded, stream, event)
            : rt_fail(INFINI_STATUS_INVALID_STATE, "a default stream, a plain CPU stream or "
                                                   "another vendor's cannot join the capture");
    if (status != RT_OK) {
        rt_capture_break(recorded->capture, call, status);
        if (rt_stream_sink(stream)) {
            RT_WITH_CAPTURE(stream, call, status);
        }
    }
    rt_release(recorded);
    return status;
}

/* The sink comes first, so that no call finds the vendor capturing and takes it for another's. */
static infiniStatus_t start(rt_capture *capture) {
    rt_stream *stream = capture->origin;
    if (stream->kind != RT_STREAM_VENDOR) {
        return rt_capture_add_stream(capture, stream);
    }
    rt_guard_begin_capture(stream->device, false);
    infiniStatus_t status = rt_capture_add_stream(capture, stream);
    status = status == RT_OK ? RT_CALL(stream->device, capture_begin, stream->native, capture->mode)
                             : status;
    if (status != RT_OK) {
        rt_guard_end_capture(stream->device, false);
    }
    return status;
}

infiniStatus_t rt_capture_begin(rt_stream *stream, infinirtStreamCaptureMode_t mode) {
    rt_capture *capture = NULL;
    RT_TRY(rt_capture_open(
        stream, stream->kind == RT_STREAM_VENDOR ? &rt_vendor_capture_sink : &rt_cpu_capture_sink,
        &capture));
    capture->mode = mode;
    infiniStatus_t status = rt_builder_begin(&capture->builder, stream);
    if (status == RT_OK) {
        capture->resources = capture->builder.program->resources;
        if ((status = start(capture)) != RT_OK &&
            RT_WHILE_OPEN(capture, (capture->ended = true, RT_OK)) == RT_OK) {
            rt_capture_dismiss(capture, 0);
            rt_release(rt_builder_end(&capture->builder));
        }
    }
    rt_release(capture);
    return status;
}

typedef struct {
    rt_deferred deferred;
    rt_program *program;
} stream_hold;

static void end_stream_hold(rt_deferred *deferred) {
    rt_release(((stream_hold *)deferred)->program);
    free(deferred);
}

/* The pool orders a block after the earlier work of the stream that freed it. The earlier work of
 * the capture's other streams may use it too, and only a launch would order that. */
static void outlast_earlier_work(rt_program *program, rt_stream *stream) {
    stream_hold *hold = malloc(sizeof *hold);
    if (hold) {
        *hold = (stream_hold){{.run = end_stream_hold, .kind = RT_BOOKKEEPING}, rt_retain(program)};
        rt_defer_after_stream(stream, &hold->deferred);
    } else {
        rt_stream_drain(stream);
    }
}

infiniStatus_t rt_capture_end(rt_capture *capture, rt_program **program, void **graph) {
    RT_TRY(RT_WHILE_OPEN(capture, (capture->ended = true, RT_OK)));
    rt_device *device = capture->origin->device;
    rt_program *made = rt_builder_end(&capture->builder);
    void *native = NULL;
    infiniStatus_t status = RT_OK;
    if (capture->origin->kind == RT_STREAM_VENDOR) {
        status = rt_vendor_capture_stop(capture->origin, &native);
        rt_guard_end_capture(device, false);
    } else if (program && !rt_capture_is_broken(capture)) {
        status = rt_cpu_capture_seal(capture);
    }
    const size_t member_count = capture->members.count;
    rt_capture_dismiss(capture, 0);
    for (size_t i = 0; made->resources->held && member_count > 1 && i < member_count; i++) {
        outlast_earlier_work(made, capture->members.items[i].stream);
    }
    if (native && (!program || rt_capture_is_broken(capture))) {
        RT_CALL(device, graph_destroy, native);
    }
    status = rt_capture_verdict(capture, status);
    if (program && status == RT_OK) {
        *program = made;
        *graph = native;
    } else {
        rt_release(made);
    }
    return status;
}
