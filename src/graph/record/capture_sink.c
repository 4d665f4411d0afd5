/* What a capturing stream does with its work. */
#include "graph/record/capture.h"

#include "work/launch.h"
#include "work/wait.h"

typedef struct {
    rt_capture_point point;
    rt_capture *capture;
    uint32_t link;
} capture_point;

static rt_port *port_of(rt_sink *sink) { return RT_CONTAINER(sink, rt_port, capture_sink); }

static infiniStatus_t fail_ended(void) {
    return rt_fail(INFINI_STATUS_INVALID_STATE, "the capture has ended");
}

/* The status of `expression`, evaluated with the capture locked, unless it has ended. */
#define WHILE_OPEN(capture, expression)                                                            \
    __extension__({                                                                                \
        pthread_mutex_lock(&(capture)->mutex);                                                     \
        infiniStatus_t open_ = (capture)->ended ? fail_ended() : (expression);                     \
        pthread_mutex_unlock(&(capture)->mutex);                                                   \
        open_;                                                                                     \
    })

/* Another thread's work must not end up in a recording's native graph, or spoil it. */
static infiniStatus_t require_welcome(const rt_capture *capture) {
    RT_REQUIRE(!capture->brief || pthread_equal(capture->thread, pthread_self()),
               INFINI_STATUS_INVALID_STATE,
               "another thread is preparing a recording on the stream");
    return RT_OK;
}

/* The status of `expression`, evaluated with the sink's `capture`, which a failure breaks. */
#define WITH_CAPTURE(sink, call, expression)                                                       \
    __extension__({                                                                                \
        rt_capture *capture = rt_capture_of(port_of(sink));                                        \
        infiniStatus_t found_ = capture ? require_welcome(capture) : fail_ended();                 \
        if (capture && found_ == RT_OK) {                                                          \
            found_ = rt_capture_break(capture, call, expression);                                  \
        }                                                                                          \
        rt_release(capture);                                                                       \
        found_;                                                                                    \
    })

static infiniStatus_t add_link(rt_capture *capture, rt_stream *stream, uint32_t other,
                               bool is_work) {
    rt_member *member = NULL;
    RT_TRY(rt_capture_join(capture, stream, &member));
    if (!RT_RESERVE(capture->links, 1)) {
        return rt_fail_no_memory();
    }
    RT_APPEND(capture->links) = (rt_link){{member->newest, other}, is_work, false};
    member->newest = (uint32_t)capture->links.count;
    return RT_OK;
}

/* The order of the calls is one that the streams and events allow, so the program needs no more. */
static infiniStatus_t add_to_program(rt_capture *capture, rt_stream *stream, const rt_work *work) {
    RT_TRY(add_link(capture, stream, 0, true));
    return rt_builder_add(&capture->builder, work);
}

static infiniStatus_t watch_buffers(rt_holdings *holdings, const rt_work *work) {
    const char *name = rt_holdings_name(holdings, work->op->name);
    if (!name) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; i < work->buffer_count; i++) {
        rt_use use = {.address = (uintptr_t)work->buffers[i].ptr, .size = work->buffers[i].size};
        RT_TRY(rt_use_watch(holdings, name, i, &use));
    }
    return RT_OK;
}

static infiniStatus_t pass_to_vendor(rt_capture *capture, rt_stream *stream, const rt_work *work) {
    if (!(work->op->flags & INFINIRT_OP_CAPTURABLE)) {
        return rt_fail_uncapturable(work);
    }
    RT_TRY(capture->brief ? rt_require_pinned(work)
                          : WHILE_OPEN(capture, watch_buffers(capture->holdings, work)));
    RT_TRY(rt_work_run(stream, work));
    /* The launch has succeeded, and owes its `release`; the end reports what it did to the capture.
     */
    rt_capture_require_whole(capture, stream, work->op->name);
    return RT_OK;
}

static infiniStatus_t submit(rt_sink *sink, rt_stream *stream, const rt_work *work) {
    return WITH_CAPTURE(sink, work->op->name,
                        rt_is_cpu(stream->device)
                            ? WHILE_OPEN(capture, add_to_program(capture, stream, work))
                            : pass_to_vendor(capture, stream, work));
}

static void hold(rt_sink *sink, rt_cleanup *cleanup, rt_allocation *freed) {
    rt_capture *capture = rt_capture_of(port_of(sink));
    if (!capture || WHILE_OPEN(capture, (rt_holdings_hold(capture->holdings, cleanup, freed),
                                         RT_OK)) != RT_OK) {
        rt_cleanup_later(port_of(sink)->stream->device, cleanup);
    }
    rt_release(capture);
}

static void destroy_point(rt_object *object) {
    rt_release(((capture_point *)object)->capture);
    free(object);
}

static infiniStatus_t make_point(rt_capture *capture, rt_stream *stream, capture_point **point) {
    rt_member *member = NULL;
    RT_TRY(rt_capture_join(capture, stream, &member));
    if (!(*point = malloc(sizeof **point))) {
        return rt_fail_no_memory();
    }
    **point =
        (capture_point){{.sink = &member->port->capture_sink}, rt_retain(capture), member->newest};
    rt_object_init(&(*point)->point.object, destroy_point);
    return RT_OK;
}

static infiniStatus_t record_in(rt_capture *capture, rt_stream *stream, rt_event *event) {
    if (!rt_is_cpu(stream->device)) {
        RT_TRY(rt_event_record(event, stream));
    }
    capture_point *point = NULL;
    RT_TRY(WHILE_OPEN(capture, make_point(capture, stream, &point)));
    rt_event_set_capture_point(event, &point->point);
    return RT_OK;
}

static infiniStatus_t record_event(rt_sink *sink, rt_stream *stream, rt_event *event) {
    return WITH_CAPTURE(sink, "infinirtEventRecord", record_in(capture, stream, event));
}

static infiniStatus_t wait_for_point(const capture_point *point, rt_stream *stream,
                                     rt_event *event) {
    rt_capture *capture = point->capture;
    RT_REQUIRE(stream->device->type == capture->device->type && stream->native,
               INFINI_STATUS_INVALID_STATE,
               "a default stream, a plain CPU stream or another vendor's cannot join the capture");
    if (!rt_is_cpu(stream->device) && !rt_stream_sink(stream)) {
        RT_TRY(rt_fence_before_capture(stream));
    }
    RT_TRY(WHILE_OPEN(capture, add_link(capture, stream, point->link, false)));
    return rt_is_cpu(stream->device) ? RT_OK : rt_event_wait(event, stream);
}

static infiniStatus_t wait_for_outsider(rt_stream *stream, rt_event *event) {
    bool vendor_decides = !rt_is_cpu(stream->device) && event->device->type == stream->device->type;
    RT_REQUIRE(vendor_decides || !atomic_load(&event->recorded), INFINI_STATUS_INVALID_STATE,
               "a capturing stream cannot wait for an event that was recorded outside the capture");
    return rt_event_wait(event, stream);
}

static infiniStatus_t wait_event(rt_sink *sink, rt_stream *stream, rt_event *event) {
    static const char call[] = "infinirtStreamWaitEvent";
    capture_point *point = (capture_point *)rt_event_capture_point(event);
    if (!point) {
        return WITH_CAPTURE(sink, call, wait_for_outsider(stream, event));
    }
    infiniStatus_t status = wait_for_point(point, stream, event);
    if (status != RT_OK) {
        rt_capture_break(point->capture, call, status);
        if (rt_stream_sink(stream) == sink) {
            WITH_CAPTURE(sink, call, status);
        }
    }
    rt_release(point);
    return status;
}

static infiniStatus_t interrupt(rt_sink *sink, const char *call) {
    return WITH_CAPTURE(sink, call,
                        rt_fail_on(capture->device, INFINI_STATUS_INVALID_STATE,
                                   "the stream is being captured, so its work has not run"));
}

static infinirtCaptureStatus_t status_of(rt_sink *sink) {
    rt_capture *capture = rt_capture_of(port_of(sink));
    if (!capture) {
        return INFINIRT_CAPTURE_NONE;
    }
    pthread_mutex_lock(&capture->mutex);
    bool broken = capture->broken != RT_OK;
    pthread_mutex_unlock(&capture->mutex);
    rt_release(capture);
    return broken ? INFINIRT_CAPTURE_INVALIDATED : INFINIRT_CAPTURE_ACTIVE;
}

static void abandon(rt_sink *sink) {
    rt_port *port = port_of(sink);
    rt_capture *capture = rt_capture_of(port);
    if (capture && capture->origin == port->stream && !capture->brief) {
        rt_capture_end(capture, NULL);
    } else if (capture) {
        rt_capture_leave(capture, port);
    }
    rt_release(capture);
}

const rt_sink_ops rt_capture_sink_ops = {.submit = submit,
                                         .hold = hold,
                                         .record_event = record_event,
                                         .wait_event = wait_event,
                                         .interrupt = interrupt,
                                         .status = status_of,
                                         .abandon = abandon};
