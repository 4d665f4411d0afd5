/* Submitting a replay on a vendor's device: which executable, with which temporaries, and behind
 * which earlier replays. */
#include "base/log.h"
#include "base/settings.h"
#include "graph/replay/recording.h"
#include "graph/replay/run.h"
#include "memory/pool/pool.h"
#include "runtime/wait.h"
#include "work/check.h"

typedef struct {
    const rt_request *request;
    rt_stream *stream;
    rt_arena *arena; /* NULL unless this replay has its turn */
    rt_executable *executable;
    char *temp_base;
    void *own_temps;
} submission;

static infiniStatus_t wait_for_turn(rt_turn *turn, rt_stream *stream) {
    if (!turn->fence || (turn->stream == stream && !stream->foreign)) {
        return RT_OK;
    }
    RT_TRY(rt_event_require_usable(turn->fence));
    return rt_event_wait(turn->fence, stream);
}

static void take_turn(rt_turn *turn, rt_event *fence, const rt_stream *stream) {
    if (turn->fence != fence) {
        rt_release(turn->fence);
        turn->fence = rt_retain(fence);
    }
    turn->stream = stream;
}

static infiniStatus_t need_fence(rt_executable *executable) {
    return executable->fence ? RT_OK
                             : rt_event_create(executable->device, INFINIRT_EVENT_DISABLE_TIMING,
                                               &executable->fence);
}

/* Whatever was enqueued, even by a replay that failed part-way, has ended or is behind the fence.
 */
static infiniStatus_t end_turn(rt_recording *recording, rt_arena *arena, rt_executable *executable,
                               rt_stream *stream) {
    if (RT_UNLIKELY(rt_event_record(executable->fence, stream) != RT_OK)) {
        return rt_stream_drain(stream);
    }
    rt_release(executable->earlier);
    executable->earlier = NULL;
    take_turn(&recording->turn, executable->fence, stream);
    if (arena) {
        take_turn(&arena->turn, executable->fence, stream);
    }
    return RT_OK;
}

static rt_executable *find_native(const rt_request *request, bool *may_patch) {
    const rt_instance *instance = request->instance;
    rt_spin_lock(&request->recording->lock);
    rt_executable *native = request->set->native, *plain = instance->plain->native;
    if ((*may_patch = instance->may_patch) && !native) {
        native = instance->general ? instance->general : plain;
    }
    rt_retain(native);
    rt_spin_unlock(&request->recording->lock);
    return native;
}

/* The host's executable keeps the block that its replays have used, so a new block needs a new one.
 */
static infiniStatus_t use_host(submission *job) {
    rt_instance *instance = job->request->instance;
    rt_program *program = instance->program;
    rt_arena_block *block = NULL;
    RT_TRY(job->arena ? rt_arena_provide(job->arena, program->temp_bytes, &block) : RT_OK);
    if (!instance->host || (block && instance->host->block != block)) {
        rt_release(instance->host);
        if ((instance->host = rt_executable_create(program->device, program, block))) {
            rt_executable_add(instance->host, (rt_segment){.end = (uint32_t)program->ops.count});
        }
    }
    job->temp_base = block ? block->base : job->request->temp_base;
    rt_release(block);
    if (!(job->executable = rt_retain(instance->host))) {
        return rt_fail_no_memory();
    }
    if (!job->temp_base && program->temp_bytes) {
        RT_TRY(rt_pool_allocate(&job->own_temps, program->temp_bytes, job->stream, false));
        job->temp_base = job->own_temps;
    }
    return RT_OK;
}

static infiniStatus_t set_operands(const submission *job) {
    rt_instance *instance = job->request->instance;
    RT_TRY(
        rt_operands_set(&instance->operands, instance->program, job->request->set, job->temp_base));
    rt_read_values(instance->operands.values, instance->program, job->request->set,
                   job->request->values);
    return RT_OK;
}

static void count(const rt_request *request, const rt_executable *native, bool patched,
                  const char *reason) {
    rt_recording *recording = request->recording;
    rt_instance *instance = request->instance;
    size_t segment = 0;
    while (native && segment < native->segments.count && !native->segments.items[segment].exec) {
        segment++;
    }
    /* The body of a loop has graphs, and a warning, of its own. */
    if (segment && segment == native->segments.count && !native->program->looped_ops) {
        reason = native->host_reasons[0];
        native = NULL;
    }
    rt_spin_lock(&recording->lock);
    ++*(!native   ? &recording->host_replays
        : patched ? &recording->patched_replays
                  : &recording->native_replays);
    bool warns = !native && instance->was_prepared && !instance->has_warned && !request->is_timed &&
                 recording->device->ops.capture_begin;
    instance->has_warned |= warns;
    rt_spin_unlock(&recording->lock);
    if (warns) {
        rt_log(INFINIRT_LOG_WARNING, "a prepared recording is replayed from the host: %s", reason);
    }
}

static infiniStatus_t choose_executable(submission *job) {
    const rt_request *request = job->request;
    bool may_patch = false, patched = false;
    rt_executable *native = request->is_timed ? NULL : find_native(request, &may_patch);
    const char *reason =
        "its bindings have not been prepared, and INFINIRT_PREPARE_PATCH was not given";
    if (native && native->program->temp_bytes && !job->arena &&
        native->temp_base != request->temp_base) {
        reason = "it is nested in a replay, and its temporaries are in use";
        rt_release(native);
        native = NULL;
    }
    if (native && native->block && RT_UNLIKELY(rt_arena_block_is_gone(native->block))) {
        reason = "infinirtMemReleaseIdle has freed its temporaries; prepare it again";
        rt_release(native);
        native = NULL;
    }
    if (native) {
        job->executable = native;
        RT_TRY(native->block ? rt_arena_wake(native->block) : RT_OK);
        job->temp_base = native->temp_base;
        RT_TRY(set_operands(job));
        if (may_patch || native->parts) {
            rt_patch(request, job->stream, &job->executable, &patched);
            reason = rt_error_text();
        }
    }
    count(request, job->executable, patched, reason);
    if (job->executable) {
        return RT_OK;
    }
    RT_TRY(use_host(job));
    return set_operands(job);
}

/* A patch changes the executable and not the graph, which would then bring old values back. */
static bool can_loop_natively(rt_executable *executable) {
    void *graph = rt_executable_loop_body(executable);
    if (!graph || executable->was_patched || executable->cannot_loop || rt_settings.check) {
        return false;
    }
    if (!executable->loop &&
        RT_CALL(executable->device, loop_create, graph, &executable->loop) != RT_OK) {
        rt_log(INFINIRT_LOG_WARNING, "the host reads a loop's flag: %s", rt_error_text());
        executable->loop = NULL;
        executable->cannot_loop = true;
    }
    return executable->loop != NULL;
}

/* Building again costs as much as many waits for the flag, so it is left until there have been that
 * many with no further patch. */
static infiniStatus_t return_to_native_loop(submission *job) {
    enum { FLAG_READS_TO_REBUILD = 64 };
    rt_executable *old = job->executable;
    if (!old->was_patched || old->cannot_loop || !rt_executable_loop_body(old) ||
        rt_settings.check || old->flag_reads++ != FLAG_READS_TO_REBUILD) {
        return RT_OK;
    }
    RT_TRY(end_turn(job->request->recording, job->arena, old, job->stream));
    rt_executable *rebuilt = rt_rebuild_for_loop(job->request, job->stream, old);
    infiniStatus_t status = rebuilt ? need_fence(rebuilt) : RT_OK;
    job->executable = rebuilt && status == RT_OK ? rebuilt : old;
    rt_release(job->executable == old ? rebuilt : old);
    return status;
}

static infiniStatus_t run_loop(submission *job, rt_run *run) {
    const rt_request *request = job->request;
    rt_stream *stream = job->stream;
    for (uint32_t left = request->max_passes, flag = 0; left; left--) {
        RT_TRY(return_to_native_loop(job));
        if (can_loop_natively(job->executable)) {
            return RT_CALL(stream->device, loop_launch, job->executable->loop, stream->native,
                           request->flag, left);
        }
        RT_TRY(rt_check_read(stream, &flag, request->flag, sizeof flag));
        if (!flag) {
            break;
        }
        run->executable = job->executable;
        RT_TRY(rt_run_on_vendor(run));
    }
    return RT_OK;
}

/* The turn comes before a patch, which may then count on this stream to follow earlier launches. */
static infiniStatus_t enqueue(submission *job) {
    const rt_request *request = job->request;
    rt_instance *instance = request->instance;
    RT_TRY(wait_for_turn(&request->recording->turn, job->stream));
    RT_TRY(job->arena ? wait_for_turn(&job->arena->turn, job->stream) : RT_OK);
    RT_TRY(choose_executable(job));
    RT_TRY(need_fence(job->executable));
    rt_run run = {instance->program, instance->operands.pointers, job->executable};
    infiniStatus_t status = request->flag       ? run_loop(job, &run)
                            : request->is_timed ? rt_run_timed(&run, instance->times)
                                                : rt_run_on_vendor(&run);
    infiniStatus_t fenced = end_turn(request->recording, job->arena, job->executable, job->stream);
    return status != RT_OK ? status : fenced;
}

static infiniStatus_t submit(submission *job) {
    rt_mode mode = RT_RUNNING;
    RT_TRY(rt_stream_mode(job->stream, &mode));
    if (RT_UNLIKELY(mode != RT_RUNNING)) {
        return rt_nest(job->request, job->stream);
    }
    rt_frame frame = rt_frame_on(job->stream);
    frame.recording = job->request->recording;
    rt_frame_push(&frame);
    infiniStatus_t status = enqueue(job);
    if (job->own_temps) {
        rt_pool_free(job->own_temps, job->stream);
    }
    rt_frame_pop(&frame);
    rt_release(job->executable);
    return status;
}

/* A replay inside another does not wait for the arena, which the outer one may have. */
infiniStatus_t rt_replay_on_vendor(const rt_request *request, rt_stream *stream) {
    submission job = {.request = request, .stream = stream, .arena = request->instance->arena};
    if (job.arena && rt_thread.frame && rt_thread.frame->in_replay) {
        job.arena = rt_token_try_take(&job.arena->turn.submitting) ? job.arena : NULL;
    } else if (job.arena) {
        rt_token_take(&job.arena->turn.submitting);
    }
    rt_token_take(&request->recording->turn.submitting);
    infiniStatus_t status = RT_IN_STREAM(stream, RT_ON_DEVICE(stream->device, submit(&job)));
    rt_token_give(&request->recording->turn.submitting);
    if (job.arena) {
        rt_token_give(&job.arena->turn.submitting);
    }
    return status;
}

static infiniStatus_t launch_with_fence(rt_recording *recording, rt_stream *stream) {
    rt_executable *executable = recording->captured;
    rt_mode mode = RT_RUNNING;
    RT_TRY(rt_stream_mode(stream, &mode));
    RT_REQUIRE(mode == RT_RUNNING, INFINI_STATUS_INVALID_STATE, "the stream is being captured");
    RT_TRY(need_fence(executable));
    RT_TRY(wait_for_turn(&recording->turn, stream));
    RT_TRY(
        RT_CALL(stream->device, exec_launch, executable->segments.items[0].exec, stream->native));
    return end_turn(recording, NULL, executable, stream);
}

/* The vendor orders the launches of one executable itself. So on one stream of ours, whose timeline
 * can be asked later, a launch costs no more than the vendor's call. */
infiniStatus_t rt_launch_captured(rt_recording *recording, rt_stream *stream) {
    rt_executable *executable = recording->captured;
    rt_stream *home = RT_PEEK(executable->home);
    if (home == stream || (!home && !stream->foreign &&
                           atomic_compare_exchange_strong(&executable->home, &home, stream))) {
        return RT_IN_STREAM(stream, RT_CALL(stream->device, exec_launch,
                                            executable->segments.items[0].exec, stream->native));
    }
    rt_token_take(&recording->turn.submitting);
    infiniStatus_t status =
        RT_IN_STREAM(stream, RT_ON_DEVICE(stream->device, launch_with_fence(recording, stream)));
    rt_token_give(&recording->turn.submitting);
    return status;
}
