#include "hip_rules.h"

#include "fronts/notes.h"

enum { RELAXED = 2, LAUNCH_BOUND = 512, LAUNCH_FAILURE = 719 };

/* hipStreamSynchronize_common: a stream that HIP does not know is a "destroyed context". */
sim_status_t hip_stream_synchronize(void *stream) {
    sim_status_t status = sim_stream_synchronize(stream);
    return status == SIM_INVALID_HANDLE ? SIM_CONTEXT_IS_DESTROYED : status;
}

/* ihipLaunchKernel_validate: a block above the kernel's own bound is a "launch failure". */
sim_status_t hip_launch(void *function, sim_launch_t launch, void **extra, uintptr_t end,
                        void *stream) {
    uint64_t threads = (uint64_t)launch.block[0] * launch.block[1] * launch.block[2];
    return threads > LAUNCH_BOUND && threads <= SIM_MAX_THREADS
               ? (sim_status_t)LAUNCH_FAILURE
               : sim_launch(function, launch, extra, end, stream);
}

/* hip_event.cpp and hipStreamWaitEvent_common: what counts is whether the event's stream is
 * capturing now, not whether it was at the record. */
typedef struct {
    uintptr_t event;
    void *stream; /* NULL if it was recorded in a capture */
} record_t;

static list_t records;

static capture_t *capture_that_locks(void *event) {
    const record_t *record = note_find(&records, (uintptr_t)event);
    const stream_t *stream = record ? handle_object(STREAM, record->stream) : NULL;
    return stream && stream->capture && !stream->capture->invalid ? stream->capture : NULL;
}

sim_status_t hip_event_record(void *event, void *stream) {
    SIM_TRY(sim_event_record(event, stream));
    const stream_t *owner = handle_object(STREAM, stream);
    record_t *record = note_take(&records, (uintptr_t)event, sizeof *record);
    record->stream = owner && !owner->capture ? stream : NULL;
    return SIM_OK;
}

sim_status_t hip_event_destroy(void *event) {
    note_drop(&records, (uintptr_t)event);
    return sim_event_destroy(event);
}

sim_status_t hip_event_synchronize(void *event) {
    capture_t *capture = capture_that_locks(event);
    return capture ? capture_break(capture, SIM_CAPTURED_EVENT) : sim_event_synchronize(event);
}

sim_status_t hip_event_query(void *event) {
    capture_t *capture = capture_that_locks(event);
    return capture ? capture_break(capture, SIM_CAPTURED_EVENT) : sim_event_query(event);
}

sim_status_t hip_stream_wait(void *stream, void *event, unsigned flags) {
    return capture_that_locks(event) ? SIM_STREAM_CAPTURE_ISOLATION
                                     : sim_stream_wait(stream, event, flags);
}

/* CHECK_STREAM_CAPTURING in hipMemcpy_common: a blocking copy breaks every capture there is. */
sim_status_t hip_copy(sim_copy_t copy, sim_kind_t kind) {
    return capture_break_for_wait(sim_current()) ? SIM_STREAM_CAPTURE_IMPLICIT
                                                 : sim_copy(copy, kind);
}

/* hipMemcpyPeerAsync takes no notice of a capture. */
sim_status_t hip_copy_peer_async(sim_copy_t copy, int dst_device, int src_device, void *handle) {
    stream_t *stream = NULL;
    SIM_TRY(stream_find(handle, &stream));
    capture_t *capture = stream->capture;
    stream->capture = NULL;
    sim_status_t status = sim_copy_peer_async(copy, dst_device, src_device, handle);
    stream->capture = capture;
    return status;
}

/* hipStreamEndCapture_common: a capture that cannot end keeps its streams, and cannot be ended
 * again. hipStreamBeginCapture_common takes a stream that has been invalidated. */
typedef struct {
    uintptr_t capture_id;
    bool has_graph; /* only the end of an invalidated capture destroys it */
} failed_end_t;

static list_t failed_ends;

sim_status_t hip_capture_end(void *handle, void **graph) {
    stream_t *stream = NULL;
    SIM_TRY(stream_find(handle, &stream));
    capture_t *capture = stream->capture;
    if (capture && note_find(&failed_ends, capture->id)) {
        return SIM_STREAM_CAPTURE_WRONG_THREAD;
    }
    bool may_end = capture && capture->streams.items[0] == stream &&
                   (capture->mode == RELAXED || pthread_equal(capture->thread, pthread_self()));
    if (!may_end || sim_call_is_failing() || (!capture->invalid && capture_is_joined(capture))) {
        return sim_capture_end(handle, graph);
    }
    failed_end_t *failed = note_take(&failed_ends, capture->id, sizeof *failed);
    failed->has_graph = !capture->invalid;
    capture->mode = RELAXED; /* it prohibits nothing any more */
    return capture->invalid ? SIM_STREAM_CAPTURE_INVALIDATED : SIM_STREAM_CAPTURE_UNJOINED;
}

sim_status_t hip_capture_begin(void *handle, int mode) {
    const stream_t *stream = handle_object(STREAM, handle);
    capture_t *old = stream ? stream->capture : NULL;
    const failed_end_t *failed = old && old->invalid ? note_find(&failed_ends, old->id) : NULL;
    if (failed) {
        old->graph = failed->has_graph ? graph_create() : old->graph;
        note_drop(&failed_ends, old->id);
        (void)sim_capture_end(handle, NULL);
    }
    return sim_capture_begin(handle, mode);
}

/* hipGraphExecUpdate compares how many edges lead to each node, and keeps the executable's own. */
typedef struct {
    uintptr_t exec;
    body_t *body;
} origin_t;

static list_t origins;

sim_status_t hip_instantiate(void **exec, void *graph) {
    SIM_TRY(sim_instantiate(exec, graph));
    origin_t *origin = note_take(&origins, (uintptr_t)*exec, sizeof *origin);
    origin->body = handle_object(GRAPH, graph);
    origin->body->references++;
    return SIM_OK;
}

sim_status_t hip_exec_destroy(void *exec) {
    const origin_t *origin = note_find(&origins, (uintptr_t)exec);
    if (origin) {
        body_release(origin->body);
        note_drop(&origins, (uintptr_t)exec);
    }
    return sim_exec_destroy(exec);
}

sim_status_t hip_exec_update(void *exec, void *graph, int *result) {
    const origin_t *origin = note_find(&origins, (uintptr_t)exec);
    const body_t *body = handle_object(GRAPH, graph);
    bool pairs = origin && body && origin->body->nodes.count == body->nodes.count;
    for (size_t i = 0; pairs && i < body->nodes.count; i++) {
        const node_t *was = origin->body->nodes.items[i], *is = body->nodes.items[i];
        for (size_t k = 0; was->after.count == is->after.count && k < is->after.count; k++) {
            is->after.items[k] = body->nodes.items[((const node_t *)was->after.items[k])->index];
        }
    }
    return sim_exec_update(exec, graph, result);
}
