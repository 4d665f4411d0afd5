/* Stream capture, and the calls that it prohibits. */
#include "state.h"

enum { GLOBAL, THREAD_LOCAL, RELAXED };
enum { NONE, ACTIVE, INVALIDATED };

static list_t captures;
static _Thread_local int thread_mode = GLOBAL;

capture_t *capture_by_id(uint64_t id) {
    for (size_t i = 0; i < captures.count; i++) {
        capture_t *capture = captures.items[i];
        if (capture->id == id) {
            return capture;
        }
    }
    return NULL;
}

sim_status_t capture_break(capture_t *capture, sim_status_t status) {
    capture->invalid = true;
    return status;
}

static bool has_stream_on(const capture_t *capture, int device) {
    for (size_t i = 0; i < capture->streams.count; i++) {
        if (((const stream_t *)capture->streams.items[i])->info.device == device) {
            return true;
        }
    }
    return false;
}

sim_status_t capture_break_for_wait(int device) {
    sim_status_t status = SIM_OK;
    for (size_t i = 0; i < captures.count; i++) {
        if (!sim_traits.captures_per_device || has_stream_on(captures.items[i], device)) {
            status = capture_break(captures.items[i], SIM_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
    return status;
}

sim_status_t capture_check_unsafe(void) {
    sim_status_t status = SIM_OK;
    for (size_t i = 0; i < captures.count && thread_mode != RELAXED; i++) {
        capture_t *capture = captures.items[i];
        bool prohibits = pthread_equal(capture->thread, pthread_self())
                             ? capture->mode != RELAXED
                             : capture->mode == GLOBAL && thread_mode == GLOBAL;
        if (prohibits) {
            status = capture_break(capture, SIM_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
    return status;
}

sim_status_t capture_check_legacy(int device, bool breaks) {
    const list_t *blocking = &sim.devices[device].blocking_streams;
    sim_status_t status = SIM_OK;
    for (size_t i = 0; captures.count && !sim_traits.unordered_default && i < blocking->count;
         i++) {
        const stream_t *stream = blocking->items[i];
        if (stream->capture) {
            stream->capture->invalid |= breaks;
            status = SIM_STREAM_CAPTURE_IMPLICIT;
        }
    }
    return status;
}

static void enlist(capture_t *capture, stream_t *stream) {
    stream->capture = capture;
    list_push(&capture->streams, stream);
}

sim_status_t capture_join(stream_t *stream, capture_t *capture, const list_t *frontier) {
    if (capture->invalid) {
        return SIM_STREAM_CAPTURE_INVALIDATED;
    }
    if (stream->legacy) {
        return capture_break(capture, SIM_STREAM_CAPTURE_IMPLICIT);
    }
    if (stream->capture && stream->capture != capture) {
        return capture_break(stream->capture, capture_break(capture, SIM_STREAM_CAPTURE_MERGE));
    }
    if (!stream->capture) {
        enlist(capture, stream);
    }
    list_merge(&stream->frontier, frontier);
    return SIM_OK;
}

void capture_add(stream_t *stream, const work_t *work) {
    body_t *body = handle_object(GRAPH, stream->capture->graph);
    node_t *node = node_add(body, work, stream->info.device, stream->frontier);
    stream->frontier = (list_t){0};
    list_push(&stream->frontier, node);
}

sim_status_t sim_capture_begin(void *handle, int mode) {
    static uint64_t last_id;
    stream_t *stream = NULL;
    SIM_TRY(sim_quirk(SIM_QUIRK_NO_CAPTURE) ? SIM_NOT_SUPPORTED : stream_find(handle, &stream));
    if (mode < GLOBAL || mode > RELAXED) {
        return SIM_INVALID_VALUE;
    }
    if (stream->legacy || stream->capture) {
        return stream->legacy ? SIM_STREAM_CAPTURE_UNSUPPORTED : SIM_ILLEGAL_STATE;
    }
    capture_t *capture = sim_new(sizeof *capture);
    *capture = (capture_t){++last_id, mode, pthread_self(), .graph = graph_create()};
    enlist(capture, stream);
    list_push(&captures, capture);
    sim.live.captures++;
    return SIM_OK;
}

bool capture_is_joined(const capture_t *capture) {
    const body_t *body = handle_object(GRAPH, capture->graph);
    const stream_t *origin = capture->streams.items[0];
    bool *followed = sim_new(body->nodes.count);
    for (size_t i = 0; i <= body->nodes.count; i++) {
        const list_t *after =
            i < body->nodes.count ? &((node_t *)body->nodes.items[i])->after : &origin->frontier;
        for (size_t k = 0; k < after->count; k++) {
            followed[((node_t *)after->items[k])->index] = true;
        }
    }
    bool joined = !memchr(followed, false, body->nodes.count);
    free(followed);
    return joined;
}

static void dismiss(stream_t *stream) {
    stream->capture = NULL;
    list_free(&stream->frontier);
}

/* Ends the capture, and hands its graph to `graph` or destroys it. */
static void close_capture(capture_t *capture, void **graph) {
    for (size_t i = 0; i < capture->streams.count; i++) {
        dismiss(capture->streams.items[i]);
    }
    list_remove(&captures, capture);
    if (graph) {
        *graph = capture->graph;
    } else {
        sim_graph_destroy(capture->graph);
    }
    list_free(&capture->streams);
    free(capture);
    sim.live.captures--;
}

void capture_forget(stream_t *stream) {
    if (stream->capture && stream->capture->streams.items[0] == stream) {
        close_capture(stream->capture, NULL);
    } else if (stream->capture) {
        list_remove(&stream->capture->streams, stream);
        dismiss(stream);
    }
}

sim_status_t sim_capture_end(void *handle, void **graph) {
    stream_t *stream = NULL;
    SIM_TRY(stream_find(handle, &stream));
    if (graph) {
        *graph = NULL;
    }
    capture_t *capture = stream->capture;
    if (!capture) {
        return SIM_ILLEGAL_STATE;
    }
    if (capture->streams.items[0] != stream) {
        return capture_break(capture, SIM_STREAM_CAPTURE_UNMATCHED);
    }
    if (capture->mode != RELAXED && !pthread_equal(capture->thread, pthread_self())) {
        return capture_break(capture, SIM_STREAM_CAPTURE_WRONG_THREAD);
    }
    sim_status_t status = capture->invalid              ? SIM_STREAM_CAPTURE_INVALIDATED
                          : !capture_is_joined(capture) ? SIM_STREAM_CAPTURE_UNJOINED
                                                        : SIM_OK;
    close_capture(capture, status || sim_call_is_failing() ? NULL : graph);
    return status;
}

sim_status_t sim_capture_info(void *handle, int *state, uint64_t *id, void **graph) {
    stream_t *stream = NULL;
    SIM_TRY(stream_find(handle, &stream));
    if (stream->legacy) {
        SIM_TRY(capture_check_legacy(stream->info.device, false));
    }
    const capture_t *capture = stream->capture;
    if (capture && !capture->invalid) {
        (void)SIM_PUT(id, capture->id);
        (void)SIM_PUT(graph, capture->graph);
    }
    return SIM_PUT(state, !capture ? NONE : capture->invalid ? INVALIDATED : ACTIVE);
}

sim_status_t sim_capture_frontier(void *handle, void *const **nodes, size_t *count) {
    stream_t *stream = NULL;
    SIM_TRY(stream_find(handle, &stream));
    (void)SIM_PUT(nodes, stream->frontier.items);
    (void)SIM_PUT(count, stream->frontier.count);
    return SIM_OK;
}

sim_status_t sim_exchange_capture_mode(int *mode) {
    if (!mode || *mode < GLOBAL || *mode > RELAXED) {
        return SIM_INVALID_VALUE;
    }
    int previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return SIM_OK;
}
