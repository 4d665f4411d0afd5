#include "graph/replay/lowering.h"

void rt_lowering_begin(rt_lowering *lowering, rt_capture *capture, rt_executable *native,
                       void *const *pointers) {
    rt_stream *stream = capture->origin;
    *lowering = (rt_lowering){
        .capture = capture, .run = {native->program, pointers, NULL}, .native = native};
    for (unsigned lane = 0; lane < RT_GPU_LANES; lane++) {
        if (!lane || lane >= native->program->plan->lane_count ||
            !stream->device->ops.stream_wait_event ||
            rt_stream_create(stream->device, INFINIRT_STREAM_NON_BLOCKING, stream->priority,
                             &lowering->streams[lane]) != RT_OK) {
            lowering->streams[lane] = stream;
        }
    }
}

void rt_lowering_end(rt_lowering *lowering) {
    for (unsigned lane = 1; lane < RT_GPU_LANES; lane++) {
        if (lowering->streams[lane] != lowering->streams[0]) {
            rt_stream_destroy(lowering->streams[lane]);
        }
    }
    for (size_t i = 0; i < lowering->events.count; i++) {
        rt_release(lowering->events.items[i]);
    }
    free(lowering->events.items);
}

typedef struct {
    rt_event *event;
    bool is_awaited; /* by an operation on another stream */
} signal;

typedef struct {
    rt_lowering *lowering;
    const rt_plan *plan;
    uint32_t first, end;
    signal *signals;              /* for each operation of the range */
    bool is_forked[RT_GPU_LANES]; /* the lane is used here, and has a stream of its own */
} segment;

static rt_stream *stream_of(const segment *at, uint32_t op) {
    return at->lowering->streams[at->plan->nodes[op].lane];
}

/* The `index`th predecessor's signal, if `op` has to wait for one. */
static signal *signal_for(const segment *at, uint32_t op, unsigned index) {
    uint32_t before = at->plan->edges.items[at->plan->nodes[op].first_edge + index];
    return before >= at->first && stream_of(at, before) != stream_of(at, op)
               ? &at->signals[before - at->first]
               : NULL;
}

static infiniStatus_t record_event(rt_lowering *lowering, rt_stream *stream, rt_event **event) {
    if (lowering->events_used == lowering->events.count) {
        if (!RT_RESERVE(lowering->events, 1)) {
            return rt_fail_no_memory();
        }
        RT_TRY(rt_event_create(stream->device, INFINIRT_EVENT_DISABLE_TIMING, event));
        RT_APPEND(lowering->events) = *event;
    }
    *event = lowering->events.items[lowering->events_used++];
    return rt_event_record(*event, stream);
}

static infiniStatus_t fork_lanes(segment *at) {
    rt_stream **streams = at->lowering->streams;
    rt_event *start = NULL;
    for (uint32_t op = at->first; op < at->end; op++) {
        const rt_node *recorded = &at->plan->nodes[op];
        for (unsigned i = 0; i < recorded->edge_count; i++) {
            signal *awaited = signal_for(at, op, i);
            if (awaited) {
                awaited->is_awaited = true;
            }
        }
        if (streams[recorded->lane] != streams[0] && !at->is_forked[recorded->lane]) {
            if (!start) {
                RT_TRY(record_event(at->lowering, streams[0], &start));
            }
            RT_TRY(rt_capture_add_stream(at->lowering->capture, streams[recorded->lane]));
            RT_TRY(rt_event_wait(start, streams[recorded->lane]));
            at->is_forked[recorded->lane] = true;
        }
    }
    return RT_OK;
}

static infiniStatus_t join_lanes(const segment *at) {
    for (unsigned lane = 1; lane < RT_GPU_LANES; lane++) {
        rt_event *done = NULL;
        if (at->is_forked[lane]) {
            RT_TRY(record_event(at->lowering, at->lowering->streams[lane], &done));
            RT_TRY(rt_event_wait(done, at->lowering->streams[0]));
        }
    }
    return RT_OK;
}

static infiniStatus_t call_in_part(const rt_lowering *lowering, rt_stream *stream, uint32_t op) {
    rt_device *device = stream->device;
    void *part = NULL;
    rt_patchable *parts = lowering->native->parts;
    parts = parts && !parts[op].has_failed ? parts : NULL;
    RT_TRY(parts ? RT_CALL(device, part_begin, stream->native, &part) : RT_OK);
    infiniStatus_t status =
        rt_internal_capture_end_op(lowering->capture, rt_run_op(&lowering->run, op));
    rt_capture_break(lowering->capture, lowering->run.program->ops.items[op].name, status);
    if (parts) {
        infiniStatus_t ended = RT_CALL(device, part_end, stream->native, &part);
        parts[op].part = ended == RT_OK ? part : NULL;
        status = status != RT_OK ? status : ended;
    }
    return status;
}

static infiniStatus_t call_op(const segment *at, uint32_t op) {
    const rt_lowering *lowering = at->lowering;
    rt_stream *stream = stream_of(at, op);
    rt_frame frame = rt_frame_on(stream);
    rt_frame_push(&frame);
    infiniStatus_t status = RT_ON_DEVICE(stream->device, call_in_part(lowering, stream, op));
    rt_frame_pop(&frame);
    RT_TRY(status);
    RT_TRY(rt_capture_require_whole(lowering->capture, stream,
                                    lowering->run.program->ops.items[op].name));
    return rt_capture_verdict(lowering->capture, RT_OK); /* it may have ignored a failure of ours */
}

static infiniStatus_t capture_ops(segment *at, long *blame) {
    RT_TRY(fork_lanes(at));
    for (uint32_t op = at->first; op < at->end; op++) {
        for (unsigned i = 0; i < at->plan->nodes[op].edge_count; i++) {
            const signal *awaited = signal_for(at, op, i);
            RT_TRY(awaited ? rt_event_wait(awaited->event, stream_of(at, op)) : RT_OK);
        }
        infiniStatus_t status = call_op(at, op);
        if (status != RT_OK) {
            *blame = op;
            return status;
        }
        if (at->signals[op - at->first].is_awaited) {
            RT_TRY(
                record_event(at->lowering, stream_of(at, op), &at->signals[op - at->first].event));
        }
    }
    return RT_OK;
}

static infiniStatus_t require_no_pageable_copy(rt_device *device, void *graph) {
    bool found = false;
    if (device->ops.graph_copies_pageable) {
        RT_TRY(RT_CALL(device, graph_copies_pageable, graph, &found));
    }
    RT_REQUIRE(!found, INFINI_STATUS_INVALID_STATE,
               "it copies pageable host memory, which may be gone or changed by the replay");
    return RT_OK;
}

void rt_lowering_drop(rt_lowering *lowering, uint32_t first, uint32_t end, void *graph) {
    rt_saved_error saved;
    rt_error_save(&saved);
    rt_executable_drop_parts(lowering->native, first, end);
    if (graph) {
        RT_CALL(lowering->native->device, graph_destroy, graph);
    }
    rt_error_restore(&saved);
}

/* The lanes are joined after a failure too: a vendor may leave them capturing otherwise. */
static infiniStatus_t capture_segment(segment *at, void **graph, long *blame) {
    rt_capture *capture = at->lowering->capture;
    rt_stream *stream = capture->origin;
    RT_TRY(RT_CALL(stream->device, capture_begin, stream->native,
                   INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    *blame = RT_BLAME_UNKNOWN;
    infiniStatus_t status = capture_ops(at, blame);
    rt_capture_break(capture,
                     *blame >= 0 ? at->lowering->run.program->ops.items[*blame].name : "a branch",
                     status);
    rt_capture_break(capture, "a branch", join_lanes(at));
    status = rt_capture_verdict(capture, rt_vendor_capture_stop(stream, graph));
    rt_capture_dismiss(capture, 1);
    return status == RT_OK ? require_no_pageable_copy(stream->device, *graph) : status;
}

infiniStatus_t rt_lower(rt_lowering *lowering, uint32_t first, uint32_t end, void **graph,
                        long *blame) {
    segment at = {lowering, lowering->run.program->plan,       first,
                  end,      RT_NEW_ITEMS(signal, end - first), {false}};
    *blame = RT_BLAME_VENDOR;
    *graph = NULL;
    lowering->events_used = 0;
    rt_capture_mend(lowering->capture);
    infiniStatus_t status = at.signals ? capture_segment(&at, graph, blame) : rt_fail_no_memory();
    if (status != RT_OK) {
        rt_lowering_drop(lowering, first, end, *graph);
    }
    free(at.signals);
    return status;
}
