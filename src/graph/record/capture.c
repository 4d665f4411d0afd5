#include "graph/record/capture.h"

#include <stdio.h>

#include "runtime/gate.h"
#include "work/wait.h"

static void destroy(rt_object *object) {
    rt_capture *capture = (rt_capture *)object;
    pthread_mutex_destroy(&capture->mutex);
    free(capture);
}

void rt_captured_drop(rt_device *device, const rt_captured *captured) {
    rt_saved_error saved;
    rt_error_save(&saved);
    if (captured->graph) {
        RT_CALL(device, graph_destroy, captured->graph);
    }
    rt_release(captured->program);
    rt_release(captured->holdings);
    rt_error_restore(&saved);
}

rt_capture *rt_capture_of(rt_port *port) {
    pthread_mutex_lock(&port->mutex);
    rt_capture *capture = rt_retain(port->capture);
    pthread_mutex_unlock(&port->mutex);
    return capture;
}

infiniStatus_t rt_capture_join(rt_capture *capture, rt_stream *stream, rt_member **member) {
    rt_port *port = NULL;
    RT_TRY(rt_port_of(stream, &port));
    if (!RT_RESERVE(capture->members, 1)) {
        return rt_fail_no_memory();
    }
    pthread_mutex_lock(&port->mutex);
    bool is_new = !rt_stream_sink(stream);
    if (is_new) {
        port->capture = rt_retain(capture);
        atomic_store(&stream->sink, &port->capture_sink);
        RT_APPEND(capture->members) = (rt_member){port, 0};
    }
    bool is_member = port->capture == capture;
    pthread_mutex_unlock(&port->mutex);
    RT_REQUIRE(is_member, INFINI_STATUS_INVALID_STATE,
               "the stream is in another capture or recording");
    for (*member = &capture->members.items[capture->members.count - 1]; (*member)->port != port;) {
        --*member;
    }
    return RT_OK;
}

void rt_capture_leave(rt_capture *capture, rt_port *port) {
    pthread_mutex_lock(&port->mutex);
    bool is_member = port->capture == capture;
    if (is_member) {
        port->capture = NULL;
        atomic_store(&port->stream->sink, NULL);
    }
    pthread_mutex_unlock(&port->mutex);
    if (is_member) {
        rt_release(capture);
    }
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

static infiniStatus_t start(rt_capture *capture) {
    rt_device *device = capture->device;
    if (rt_is_cpu(device)) {
        RT_TRY(rt_builder_begin(&capture->builder, device));
        capture->holdings = rt_retain(capture->builder.program->holdings);
        return RT_OK;
    }
    RT_TRY(rt_fence_before_capture(capture->origin));
    if (!(capture->holdings = rt_holdings_create(device))) {
        return rt_fail_no_memory();
    }
    rt_gate_capture_begin(&capture->pass, device, capture->brief);
    capture->origin->is_beginning_capture = true;
    infiniStatus_t status = RT_CALL(device, capture_begin, capture->origin->native, capture->mode);
    if (status != RT_OK) {
        rt_gate_capture_end(&capture->pass);
        rt_release(capture->holdings);
    }
    return status;
}

infiniStatus_t rt_capture_begin(rt_stream *stream, infinirtStreamCaptureMode_t mode, bool brief,
                                rt_capture **capture) {
    rt_capture *made = calloc(1, sizeof *made);
    if (!made) {
        return rt_fail_no_memory();
    }
    rt_object_init(&made->object, destroy);
    pthread_mutex_init(&made->mutex, NULL);
    made->device = stream->device;
    made->origin = stream;
    made->mode = mode;
    made->thread = pthread_self();
    made->brief = brief;
    infiniStatus_t status = start(made);
    if (status == RT_OK) {
        rt_member *member = NULL;
        pthread_mutex_lock(&made->mutex);
        status = rt_capture_join(made, stream, &member);
        pthread_mutex_unlock(&made->mutex);
        if (status != RT_OK) {
            rt_capture_end(made, NULL);
        }
    }
    stream->is_beginning_capture = false;
    if (status != RT_OK) {
        rt_release(made);
        return status;
    }
    *capture = made;
    return RT_OK;
}

/* Links point backwards, so one pass from the newest finds all that the origin has waited for. */
static infiniStatus_t require_joined(rt_capture *capture) {
    rt_link *links = capture->links.items;
    if (capture->members.items[0].newest) {
        links[capture->members.items[0].newest - 1].is_joined = true;
    }
    for (size_t i = capture->links.count; i--;) {
        RT_REQUIRE(
            links[i].is_joined || !links[i].is_work, INFINI_STATUS_INVALID_STATE,
            "a stream that joined the capture has work that the first stream never waited for");
        for (int j = 0; j < 2 && links[i].is_joined; j++) {
            if (links[i].follows[j]) {
                links[links[i].follows[j] - 1].is_joined = true;
            }
        }
    }
    return RT_OK;
}

static infiniStatus_t end_on_cpu(rt_capture *capture, bool wanted, rt_captured *result) {
    result->program = capture->builder.program;
    infiniStatus_t status = wanted ? require_joined(capture) : RT_OK;
    if (wanted && status == RT_OK) {
        return rt_builder_seal(&capture->builder);
    }
    rt_builder_abandon(&capture->builder);
    return status;
}

static infiniStatus_t end_on_gpu(rt_capture *capture, rt_captured *result) {
    rt_device *device = capture->device;
    void *stream = capture->origin->native;
    infiniStatus_t status = RT_CALL(device, capture_end, stream, &result->graph);
    if (status != RT_OK) {
        /* A stream that is left capturing would be of no more use, so the vendor is asked again. */
        rt_saved_error saved;
        rt_error_save(&saved);
        infinirtCaptureStatus_t left = INFINIRT_CAPTURE_ACTIVE;
        if ((vendor_says(capture->origin, &left) && left == INFINIRT_CAPTURE_NONE) ||
            RT_CALL(device, capture_end, stream, &result->graph) != RT_OK) {
            result->graph = NULL;
        }
        rt_error_restore(&saved);
    }
    rt_gate_capture_end(&capture->pass);
    return status;
}

typedef struct {
    rt_cleanup cleanup;
    rt_holdings *holdings;
} stream_hold;

static void end_stream_hold(rt_cleanup *cleanup) {
    rt_release(((stream_hold *)cleanup)->holdings);
    free(cleanup);
}

/* The pool orders a block after the earlier work of the stream that freed it. The earlier work of
 * the capture's other streams may use it too, and only a launch would order that. */
static void outlast_earlier_work(rt_holdings *holdings, rt_stream *stream) {
    stream_hold *hold = malloc(sizeof *hold);
    if (hold) {
        *hold = (stream_hold){{.run = end_stream_hold}, rt_retain(holdings)};
        rt_cleanup_after_stream(stream, &hold->cleanup);
    } else {
        rt_stream_drain(stream);
    }
}

infiniStatus_t rt_capture_end(rt_capture *capture, rt_captured *result) {
    pthread_mutex_lock(&capture->mutex);
    bool ended = capture->ended;
    infiniStatus_t broken = capture->broken;
    capture->ended = true;
    pthread_mutex_unlock(&capture->mutex);
    RT_REQUIRE(!ended, INFINI_STATUS_INVALID_STATE, "another thread ended the capture");

    for (size_t i = 0; i < capture->members.count; i++) {
        capture->members.items[i].port->stream->captures_ended++;
    }
    rt_captured made = {.holdings = capture->holdings};
    infiniStatus_t status = rt_is_cpu(capture->device)
                                ? end_on_cpu(capture, result && !broken, &made)
                                : end_on_gpu(capture, &made);
    for (size_t i = 0; i < capture->members.count; i++) {
        rt_capture_leave(capture, capture->members.items[i].port);
        if (made.holdings->held && capture->members.count > 1 && !capture->brief) {
            outlast_earlier_work(made.holdings, capture->members.items[i].port->stream);
        }
    }
    free(capture->members.items);
    free(capture->links.items);
    if (result && status == RT_OK && !broken) {
        *result = made;
    } else {
        rt_captured_drop(capture->device, &made);
    }
    if (!capture->brief) {
        rt_cleanup_poll(capture->device, true);
    }
    return broken
               ? rt_fail_on(capture->device, broken, "the capture was broken by %s", capture->cause)
               : status;
}
