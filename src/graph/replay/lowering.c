#include "graph/replay/lowering.h"

#include "work/launch.h"

void rt_lowering_begin(rt_lowering *lowering, rt_stream *stream, const rt_program *program) {
    *lowering = (rt_lowering){0};
    for (unsigned lane = 0; lane < RT_GPU_LANES; lane++) {
        if (!lane || lane >= program->lane_count || !stream->device->ops.stream_wait_event ||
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
    const rt_variant *variant;
    rt_capture *capture;
    uint32_t first, end;
    signal *signals;              /* for each operation of the range */
    bool is_forked[RT_GPU_LANES]; /* the lane is used here, and has a stream of its own */
} segment;

static rt_stream *stream_of(const segment *at, uint32_t op) {
    return at->lowering->streams[at->variant->program->ops.items[op].lane];
}

/* The `index`th predecessor's signal, if `op` has to wait for one. */
static signal *signal_for(const segment *at, uint32_t op, unsigned index) {
    const rt_program *program = at->variant->program;
    uint32_t before = program->edges.items[program->ops.items[op].first_edge + index];
    return before >= at->first && stream_of(at, before) != stream_of(at, op)
               ? &at->signals[before - at->first]
               : NULL;
}

static infiniStatus_t record_event(rt_lowering *lowering, rt_stream *stream, rt_event **event) {
    if (lowering->events_used == lowering->events.count) {
        if (!RT_RESERVE(lowering->events, 1)) {
            return rt_fail_no_memory();
        }
        RT_TRY(rt_fence_create(stream->device, event));
        RT_APPEND(lowering->events) = *event;
    }
    *event = lowering->events.items[lowering->events_used++];
    return rt_event_record(*event, stream);
}

static infiniStatus_t fork_lanes(segment *at) {
    rt_stream **streams = at->lowering->streams;
    rt_event *start = NULL;
    for (uint32_t op = at->first; op < at->end; op++) {
        const rt_op *recorded = &at->variant->program->ops.items[op];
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
            rt_member *member = NULL;
            pthread_mutex_lock(&at->capture->mutex);
            infiniStatus_t status = rt_capture_join(at->capture, streams[recorded->lane], &member);
            pthread_mutex_unlock(&at->capture->mutex);
            RT_TRY(status);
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

static infiniStatus_t call_op(const segment *at, uint32_t op) {
    rt_stream *stream = stream_of(at, op);
    rt_running on = rt_running_on(stream);
    RT_TRY(RT_ON_DEVICE(stream->device, rt_variant_call(at->variant, op, &on)));
    RT_TRY(rt_capture_require_whole(at->capture, stream, at->variant->program->ops.items[op].name));
    return at->capture->broken; /* by a call of ours whose failure the operation ignored */
}

static infiniStatus_t capture_ops(segment *at, long *blame) {
    RT_TRY(fork_lanes(at));
    for (uint32_t op = at->first; op < at->end; op++) {
        for (unsigned i = 0; i < at->variant->program->ops.items[op].edge_count; i++) {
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
    return join_lanes(at);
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

infiniStatus_t rt_lower(rt_lowering *lowering, const rt_variant *variant, uint32_t first,
                        uint32_t end, rt_captured *result, long *blame) {
    rt_device *device = variant->program->device;
    segment at = {lowering, variant, NULL, first, end, RT_NEW_ITEMS(signal, end - first), {false}};
    *blame = RT_BLAME_VENDOR;
    lowering->events_used = 0;
    infiniStatus_t status =
        at.signals ? rt_capture_begin(lowering->streams[0],
                                      INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL, true, &at.capture)
                   : rt_fail_no_memory();
    if (status == RT_OK) {
        *blame = RT_BLAME_UNKNOWN;
        status = capture_ops(&at, blame);
        rt_capture_break(at.capture,
                         *blame >= 0 ? variant->program->ops.items[*blame].name : "a branch",
                         status);
        status = rt_capture_end(at.capture, result);
        rt_release(at.capture);
    }
    if (status == RT_OK && (status = require_no_pageable_copy(device, result->graph)) != RT_OK) {
        rt_captured_drop(device, result);
    }
    free(at.signals);
    return status;
}
