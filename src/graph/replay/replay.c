/* Submitting a replay: which variant, in what order with other replays, and by which path. */
#include "devices/cpu/cpu.h"
#include "graph/replay/recording.h"
#include "graph/replay/run.h"
#include "runtime/entry.h"
#include "work/launch.h"

enum { MAX_BINDINGS = 1 << 20 };

infiniStatus_t rt_require_replayable(rt_stream *stream, const rt_device *device, const char *call) {
    RT_REQUIRE(stream->device == device, INFINI_STATUS_BAD_PARAM,
               "the graph belongs to %s and the stream to %s", device->name, stream->device->name);
    rt_sink *sink = rt_stream_sink(stream);
    if (RT_UNLIKELY(sink)) {
        return sink->ops->interrupt(sink, call);
    }
    return RT_OK;
}

infiniStatus_t rt_require_uncaptured(rt_stream *stream) {
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_NONE;
    RT_TRY(rt_stream_capture_status(stream, &status));
    return status == INFINIRT_CAPTURE_NONE ? RT_OK
                                           : rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                                                        "the stream is being captured");
}

static infiniStatus_t make_bound_variant(rt_recording *recording, const infinirtBinding_t *bindings,
                                         size_t count, rt_variant **made) {
    rt_variant *variant = rt_variant_create(rt_recording_program(recording));
    if (!variant) {
        return rt_fail_no_memory();
    }
    infiniStatus_t status = rt_bindings_make(&variant->bindings, variant->program, bindings, count);
    if (status != RT_OK) {
        variant->cleanup.run(&variant->cleanup);
        return status;
    }
    *made = variant;
    return RT_OK;
}

/* Moves the variant for these bindings to the front of the bound ones. One that is refused is
 * forgotten, because the same addresses may come back as another allocator's memory. */
static infiniStatus_t find_bound_variant(rt_recording *recording, const infinirtBinding_t *bindings,
                                         size_t count) {
    RT_REQUIRE_POINTER(bindings);
    RT_REQUIRE(count <= MAX_BINDINGS, INFINI_STATUS_BAD_PARAM, "%zu bindings; the limit is %d",
               count, MAX_BINDINGS);
    rt_variant **bound = &recording->variants[1];
    rt_variant *variant = NULL;
    size_t place = 0;
    for (; place < RT_BOUND_VARIANTS && bound[place] && !variant; place += !variant) {
        if (bound[place]->bindings.given_count == count &&
            memcmp(bound[place]->bindings.given, bindings, count * sizeof *bindings) == 0) {
            variant = bound[place];
        }
    }
    if (!variant) {
        RT_TRY(make_bound_variant(recording, bindings, count, &variant));
        if (place == RT_BOUND_VARIANTS) {
            rt_recording_retire(recording, &bound[--place]->cleanup);
        }
    }
    infiniStatus_t status = rt_variant_require_live(variant);
    if (RT_UNLIKELY(status != RT_OK)) {
        rt_recording_retire(recording, &variant->cleanup);
        memmove(&bound[place], &bound[place + 1], (RT_BOUND_VARIANTS - 1 - place) * sizeof *bound);
        bound[RT_BOUND_VARIANTS - 1] = NULL;
        return status;
    }
    for (; place; place--) {
        bound[place] = bound[place - 1];
    }
    bound[0] = variant;
    return RT_OK;
}

infiniStatus_t rt_recording_resolve(rt_recording *recording, rt_variant *variant, char *temp_base) {
    if (RT_LIKELY(variant->pointers && variant->temp_base == temp_base)) {
        return RT_OK;
    }
    /* The CPU's queued replays read the pointers as they run. */
    if (variant->pointers && rt_is_cpu(recording->device) && recording->turn.fence) {
        RT_TRY(rt_event_synchronize(recording->turn.fence));
    }
    return rt_variant_resolve(variant, temp_base);
}

static infiniStatus_t make_runnable(rt_recording *recording, rt_variant *variant) {
    const rt_program *program = variant->program;
    char *temp_base = NULL;
    if (program->arena && variant->native) {
        temp_base = variant->native->block->base;
    } else if (program->arena) {
        RT_TRY(rt_arena_provide(program->arena, program->device, program->temp_bytes));
        temp_base = program->arena->block->base;
    }
    return rt_recording_resolve(recording, variant, temp_base);
}

static inline infiniStatus_t wait_for_turn(rt_turn *turn, rt_stream *stream, const rt_running *on) {
    if (!turn->fence || (turn->stream == on->stream && !stream->foreign)) {
        return RT_OK;
    }
    RT_TRY(rt_event_wait(turn->fence, stream));
    if (rt_stream_is_plain(stream)) {
        rt_release(turn->fence);
        turn->fence = NULL;
    }
    return RT_OK;
}

static void take_turn(rt_turn *turn, rt_event *fence, const rt_stream *stream) {
    if (turn->fence != fence) {
        rt_release(turn->fence);
        turn->fence = rt_retain(fence);
    }
    turn->stream = stream;
}

typedef struct {
    const rt_variant *variant;
    rt_running on;
    rt_replay_frame frame;
} queued_replay;

static infiniStatus_t run_queued(void *payload, bool skipped) {
    queued_replay *replay = payload;
    if (skipped) {
        return RT_OK;
    }
    replay->frame.outer = rt_thread.replay;
    rt_thread.replay = &replay->frame;
    infiniStatus_t status = RT_AS_WORKER(rt_run_on_cpu(replay->variant, &replay->on));
    rt_thread.replay = replay->frame.outer;
    return status;
}

static infiniStatus_t enqueue(const rt_variant *variant, const rt_running *on) {
    rt_stream *stream = on->stream;
    if (!rt_is_cpu(stream->device)) {
        return RT_ON_DEVICE(stream->device, rt_run_on_gpu(variant, on));
    }
    void *payload = NULL;
    RT_TRY(rt_cpu_task_reserve(stream->native, run_queued, sizeof(queued_replay), &payload));
    *(queued_replay *)payload = (queued_replay){variant, *on, *rt_thread.replay};
    rt_cpu_task_commit(stream->native);
    return RT_OK;
}

/* Whatever was enqueued, even by a replay that failed part-way, is behind the fence on return. */
static infiniStatus_t enqueue_with_fence(rt_recording *recording, const rt_variant *variant,
                                         const rt_running *on) {
    rt_event *fence = recording->fence_is_awaited ? NULL : rt_retain(recording->turn.fence);
    if (!fence) {
        RT_TRY(rt_fence_create(recording->device, &fence));
    }
    infiniStatus_t status = enqueue(variant, on);
    infiniStatus_t fenced = rt_event_record(fence, on->stream);
    if (RT_LIKELY(fenced == RT_OK)) {
        recording->fence_is_awaited = false;
        take_turn(&recording->turn, fence, on->stream);
        if (variant->program->arena) {
            take_turn(&variant->program->arena->turn, fence, on->stream);
        }
    } else {
        fenced = rt_stream_drain(on->stream);
    }
    rt_release(fence);
    return status != RT_OK ? status : fenced;
}

infiniStatus_t rt_replay(rt_recording *recording, const infinirtBinding_t *bindings, size_t count,
                         infinirtStream_t handle, const char *call) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    RT_TRY(rt_require_replayable(stream, recording->device, call));
    if (!rt_is_cpu(stream->device)) {
        RT_TRY(rt_require_uncaptured(stream));
    }
    RT_TRY(count ? find_bound_variant(recording, bindings, count)
                 : rt_variant_require_live(recording->variants[0]));
    rt_variant *variant = recording->variants[count ? 1 : 0];
    RT_TRY(make_runnable(recording, variant));
    rt_running on = rt_running_on(stream);
    RT_TRY(wait_for_turn(&recording->turn, stream, &on));
    if (variant->program->arena) {
        RT_TRY(wait_for_turn(&variant->program->arena->turn, stream, &on));
    }
    return rt_stream_is_plain(stream) ? rt_run_on_cpu(variant, &on)
                                      : enqueue_with_fence(recording, variant, &on);
}

infiniStatus_t infinirtReplay(infinirtRecording_t recording, infinirtStream_t stream) {
    RT_ENTRY(RT_WITH_RECORDING(recording, true, rt_replay(found, NULL, 0, stream, __func__)));
}

infiniStatus_t infinirtReplayWith(infinirtRecording_t recording, const infinirtBinding_t *bindings,
                                  size_t binding_count, infinirtStream_t stream) {
    RT_ENTRY(RT_WITH_RECORDING(recording, true,
                               rt_replay(found, bindings, binding_count, stream, __func__)));
}
