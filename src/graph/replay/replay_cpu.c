/* Submitting a replay on the CPU.
 *
 * Replays take turns in the order submitted, each waiting for the point of the one before. A nested
 * replay, which is one made inside another replay or a queued task, cannot: later replays may
 * already be queued behind the work that makes it. It counts as submitted when that work was, waits
 * only for what came before that, and has temporaries of its own. `running` keeps it from
 * overlapping any other replay of its recording, and it gives up its place in the order where
 * keeping that could hang. */
#include "graph/replay/recording.h"
#include "graph/replay/run.h"
#include "memory/pool/pool.h"
#include "runtime/host.h"

/* On a queue the copies of the values follow it. */
typedef struct {
    _Alignas(16) rt_request request;
    rt_frame frame;
    rt_arena_block *block; /* NULL if it does not use the arena */
} job;

static infiniStatus_t run_passes(const rt_request *request, const char *values, char *temp_base) {
    rt_instance *instance = request->instance;
    const rt_program *program = instance->program;
    RT_TRY(rt_operands_set(&instance->operands, program, request->set, temp_base));
    if (program->value_bytes && values) {
        memcpy(instance->operands.values, values, program->value_bytes);
    } else if (program->value_bytes) {
        rt_read_values(instance->operands.values, program, request->set, request->values);
    }
    const rt_run run = {program, instance->operands.pointers, NULL};
    if (RT_LIKELY(!request->flag)) {
        return RT_UNLIKELY(request->is_timed) ? rt_run_timed(&run, instance->times)
                                              : rt_run_on_cpu(&run);
    }
    for (uint32_t pass = 0;
         pass < request->max_passes && __atomic_load_n(request->flag, __ATOMIC_ACQUIRE); pass++) {
        RT_TRY(rt_run_on_cpu(&run));
    }
    return RT_OK;
}

static inline infiniStatus_t run_job(const rt_request *request, rt_frame *frame,
                                     const rt_arena_block *block, const char *values) {
    const size_t temp_bytes = request->instance->program->temp_bytes;
    void *own_temps = NULL;
    if (RT_UNLIKELY(temp_bytes && !block && !request->temp_base)) {
        RT_TRY(rt_pool_allocate(&own_temps, temp_bytes, &rt_inner_stream, false));
    }
    rt_token_take(&request->recording->running);
    rt_frame_push(frame);
    infiniStatus_t status = run_passes(request, values,
                                       block       ? block->base
                                       : own_temps ? own_temps
                                                   : request->temp_base);
    rt_frame_pop(frame);
    rt_token_give(&request->recording->running);
    if (RT_UNLIKELY(own_temps)) {
        rt_pool_free(own_temps, &rt_inner_stream);
    }
    return status;
}

static infiniStatus_t run_queued(void *payload, bool skipped) {
    job *queued = payload;
    infiniStatus_t status = RT_OK;
    if (!skipped && (status = rt_recording_require_outside(queued->request.recording)) == RT_OK) {
        status =
            run_job(&queued->request, &queued->frame, queued->block, (const char *)(queued + 1));
    }
    rt_release(queued->block);
    rt_request_end(&queued->request);
    rt_release(queued->request.recording);
    return status;
}

static rt_point latest_of(rt_turn *turn) {
    rt_point point = {0};
    if (turn && turn->is_queued) {
        rt_spin_lock(&turn->lock);
        turn->is_queued = !rt_point_is_reached(turn->point);
        if (turn->is_queued) {
            point = turn->point;
        }
        rt_spin_unlock(&turn->lock);
    }
    return point;
}

/* The turn is locked. */
static void set_latest(rt_turn *turn, rt_point point) {
    turn->point = point;
    turn->is_queued = true;
}

static rt_point latest_submitted_by(rt_recording *recording, uint64_t submitted_at) {
    rt_spin_lock(&recording->turn.lock);
    size_t count = recording->queued.count;
    while (count && recording->queued.items[count - 1].submitted_at > submitted_at) {
        count--;
    }
    rt_point point = count ? recording->queued.items[count - 1].point : (rt_point){0};
    rt_spin_unlock(&recording->turn.lock);
    return point;
}

/* If there is no memory to list it, nested replays only lose their order with it. */
static void list_queued(rt_recording *recording, rt_queued_replay replay) {
    rt_spin_lock(&recording->turn.lock);
    set_latest(&recording->turn, replay.point);
    rt_queued_replay *items = recording->queued.items;
    const size_t count = recording->queued.count, half = (count + 1) / 2;
    if (count && count == recording->queued.capacity &&
        rt_point_is_reached(items[half - 1].point)) {
        memmove(items, items + half, (recording->queued.count -= half) * sizeof *items);
    }
    if (RT_RESERVE(recording->queued, 1)) {
        RT_APPEND(recording->queued) = replay;
    }
    rt_spin_unlock(&recording->turn.lock);
}

static infiniStatus_t follow(rt_stream *stream, rt_point point) {
    return rt_point_is_reached(point) || point.timeline == &stream->timeline
               ? RT_OK
               : rt_host.follow(stream->native, point.timeline->stream->native, point.number);
}

static infiniStatus_t enqueue(const rt_request *request, rt_stream *stream, rt_frame frame,
                              rt_turn *arena_turn, rt_arena_block *block) {
    const rt_program *program = request->instance->program;
    const rt_point before = latest_of(&request->recording->turn);
    /* Only a replay that waits for nothing can be dated back to the task that submits it. */
    const bool dates_back = rt_inside_queued_work() && rt_point_is_reached(before) &&
                            *stream->timeline.now == *stream->timeline.reached;
    RT_TRY(follow(stream, before));
    RT_TRY(follow(stream, latest_of(arena_turn)));
    void *payload = NULL;
    RT_TRY(
        rt_host.reserve(stream->native, run_queued, sizeof(job) + program->value_bytes, &payload));
    frame.submitted_at = dates_back ? rt_thread.frame->submitted_at : ++rt_queued_replays;
    *(job *)payload = (job){*request, frame, rt_retain(block)};
    rt_retain(request->recording);
    rt_retain(request->instance);
    rt_retain(request->set == request->instance->plain ? NULL : request->set);
    rt_read_values((char *)payload + sizeof(job), program, request->set, request->values);
    const rt_point point = {&stream->timeline, rt_host.commit(stream->native)};
    list_queued(request->recording, (rt_queued_replay){frame.submitted_at, point});
    if (arena_turn) {
        rt_spin_lock(&arena_turn->lock);
        set_latest(arena_turn, point);
        rt_spin_unlock(&arena_turn->lock);
    }
    return RT_OK;
}

static bool is_inside_a_replay(void) {
    const rt_frame *frame = rt_thread.frame;
    while (frame && !frame->recording) {
        frame = frame->outer;
    }
    return frame != NULL;
}

/* Whether a replay that this thread is inside, or a task that it has put aside to run another
 * queue's, may be what other work is waiting for. */
static bool may_hold_others_up(void) {
    for (const rt_frame *frame = rt_thread.frame; frame; frame = frame->outer) {
        const rt_recording *recording = frame->recording;
        if ((recording && rt_token_is_wanted(&recording->running)) ||
            (frame->queue && frame->queue != rt_thread.frame->queue)) {
            return true;
        }
    }
    return false;
}

/* Inside a replay it must not run the tasks before the point, which may need that recording. */
RT_COLD static void wait_for_earlier_replay(rt_recording *recording) {
    const rt_point point = rt_inside_queued_work()
                               ? latest_submitted_by(recording, rt_thread.frame->submitted_at)
                               : latest_of(&recording->turn);
    if (!is_inside_a_replay()) {
        rt_point_wait(point);
        return;
    }
    for (unsigned round = 0; !rt_point_is_reached(point) && !may_hold_others_up() &&
                             point.timeline->stream->native != rt_thread.frame->queue;
         round++) {
        rt_back_off(round);
    }
}

static inline infiniStatus_t submit(const rt_request *request, rt_stream *stream,
                                    rt_turn *arena_turn, rt_arena_block *block) {
    rt_recording *recording = request->recording;
    rt_frame frame = rt_frame_on(stream);
    frame.recording = recording;
    if (stream->kind == RT_STREAM_QUEUE) {
        return enqueue(request, stream, frame, arena_turn, block);
    }
    if (RT_UNLIKELY(recording->turn.is_queued)) {
        wait_for_earlier_replay(recording);
    }
    if (RT_UNLIKELY(arena_turn && arena_turn->is_queued)) {
        rt_point_wait(latest_of(arena_turn));
    }
    return run_job(request, &frame, block, NULL);
}

infiniStatus_t rt_replay_on_cpu(const rt_request *request, rt_stream *stream) {
    const rt_frame *around = rt_thread.frame;
    if (around && (around->in_replay || around->queue)) {
        return submit(request, stream, NULL, NULL);
    }
    rt_arena *arena = request->instance->arena;
    rt_arena_block *block = NULL;
    if (arena) {
        rt_token_take(&arena->turn.submitting);
        infiniStatus_t got =
            rt_arena_provide(arena, request->instance->program->temp_bytes, &block);
        if (RT_UNLIKELY(got != RT_OK)) {
            rt_token_give(&arena->turn.submitting);
            return got;
        }
    }
    rt_token_take(&request->recording->turn.submitting);
    infiniStatus_t status = submit(request, stream, arena ? &arena->turn : NULL, block);
    rt_token_give(&request->recording->turn.submitting);
    if (arena) {
        rt_token_give(&arena->turn.submitting);
        rt_release(block);
    }
    return status;
}
