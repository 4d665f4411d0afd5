#include "graph/replay/run.h"

#include "base/settings.h"
#include "base/unwind.h"
#include "graph/plan/dataflow.h"
#include "runtime/wait.h"
#include "trace/trace.h"

typedef struct {
    const uint32_t *bounds;
    rt_steps_fn steps;
    const void *context;
    _Atomic infiniStatus_t status;
    rt_saved_error error;
} shared_stage;

static void run_share(const void *context, size_t first, size_t end) {
    shared_stage *stage = (shared_stage *)context;
    if (RT_UNLIKELY(RT_PEEK(stage->status) != RT_OK)) {
        return;
    }
    infiniStatus_t status = stage->steps(stage->context, stage->bounds[first], stage->bounds[end]);
    infiniStatus_t none = RT_OK;
    if (RT_UNLIKELY(status != RT_OK) &&
        atomic_compare_exchange_strong(&stage->status, &none, status)) {
        rt_error_save(&stage->error);
    }
}

/* Not zeroed: the message is large, and set only by a failure. */
static void begin_sharing(shared_stage *shared, const uint32_t *bounds, rt_steps_fn steps,
                          const void *context) {
    shared->bounds = bounds;
    shared->steps = steps;
    shared->context = context;
    atomic_init(&shared->status, RT_OK);
}

static infiniStatus_t end_sharing(shared_stage *shared) {
    infiniStatus_t status = atomic_load_explicit(&shared->status, memory_order_relaxed);
    if (RT_UNLIKELY(status != RT_OK)) {
        rt_error_restore(&shared->error);
    }
    return status;
}

infiniStatus_t rt_run_branches(rt_stage *stage, rt_steps_fn steps, const void *context) {
    shared_stage shared;
    begin_sharing(&shared, stage->bounds, steps, context);
    rt_parallel_for(&stage->cost, stage->branch_count, run_share, &shared);
    return end_sharing(&shared);
}

__attribute__((noinline)) static infiniStatus_t run_steps(const void *context, uint32_t first,
                                                          uint32_t end) {
    const rt_run *run = context;
    const rt_thread_state *thread = &rt_thread;
    void *const *pointers = run->pointers;
    infinirtStream_t stream = thread->frame->handle;
    unsigned serial = thread->error_serial;
    const rt_step *last = run->program->steps + end;
    for (const rt_step *step = run->program->steps + first; step < last; step++) {
        infiniStatus_t status = step->run(pointers + step->first_use, step->args, stream);
        RT_STOP_UNWINDING();
        if (RT_UNLIKELY(status | (serial ^ thread->error_serial))) {
            if (thread->caught || status != RT_OK) {
                return rt_op_failed(run->program->ops.items[step->op].name, status, serial);
            }
            serial = thread->error_serial;
        }
    }
    return RT_OK;
}

static infiniStatus_t run_traced_steps(const void *context, uint32_t first, uint32_t end) {
    const rt_run *run = context;
    for (uint32_t i = first; i < end; i++) {
        RT_TRY(rt_run_op(run, run->program->steps[i].op));
    }
    return RT_OK;
}

/* Programs repeat their layers, so a first replay need not learn each stage's cost from nothing. */
RT_COLD static void learn_from_earlier_stage(const rt_program *program, rt_stage *stage) {
    enum { STAGES_SEARCHED = 16 };
    for (rt_stage *like = stage; like > program->plan->stages && stage - like < STAGES_SEARCHED;) {
        like--;
        if (like->branch_count == stage->branch_count &&
            program->steps[like->bounds[0]].run == program->steps[stage->bounds[0]].run) {
            rt_loop_cost_inherit(&stage->cost, &like->cost, stage->branch_count);
            return;
        }
    }
}

static infiniStatus_t run_stages(const rt_run *run, rt_steps_fn steps, size_t first, size_t end) {
    rt_stage *stages = run->program->plan->stages;
    for (rt_stage *stage = stages + first; stage < stages + end; stage++) {
        if (stage->branch_count == 1) {
            RT_TRY(steps(run, stage->bounds[0], stage->bounds[1]));
            continue;
        }
        if (RT_UNLIKELY(rt_loop_is_unmeasured(&stage->cost))) {
            learn_from_earlier_stage(run->program, stage);
        }
        RT_TRY(rt_run_branches(stage, steps, run));
    }
    return RT_OK;
}

static infiniStatus_t run_flow(const rt_run *run, rt_steps_fn steps, rt_dataflow *flow) {
    for (const rt_dataflow_span *span = flow->spans.items;
         span < flow->spans.items + flow->spans.count; span++) {
        if (span->flows) {
            shared_stage shared;
            begin_sharing(&shared, run->program->plan->branch_bounds, steps, run);
            rt_dataflow_run(flow, run->program, span, run_share, &shared);
            RT_TRY(end_sharing(&shared));
        } else {
            RT_TRY(run_stages(run, steps, span->first_stage, span->end_stage));
        }
    }
    return RT_OK;
}

static infiniStatus_t run_the_faster_way(const rt_run *run) {
    const rt_program *program = run->program;
    rt_steps_fn steps = RT_UNLIKELY(rt_tracing) ? run_traced_steps : run_steps;
    uint64_t started = 0;
    const rt_plan *plan = program->plan;
    const bool has_choice = plan->stage_count && rt_plan_branch_count(plan) > plan->stage_count;
    const rt_schedule_kind kind = has_choice ? rt_dataflow_begin(program, &started) : RT_IN_ORDER;
    infiniStatus_t status = kind == RT_IN_ORDER    ? steps(run, 0, (uint32_t)program->ops.count)
                            : kind == RT_BY_STAGES ? run_stages(run, steps, 0, plan->stage_count)
                                                   : run_flow(run, steps, plan->dataflow);
    if (started) {
        rt_dataflow_end(program, started);
    }
    return status;
}

infiniStatus_t rt_run_on_cpu(const rt_run *run) {
    return RT_UNLIKELY(rt_settings.check) ? rt_run_checked(run) : run_the_faster_way(run);
}

infiniStatus_t rt_run_on_vendor(const rt_run *run) {
    if (RT_UNLIKELY(rt_settings.check)) {
        return rt_run_checked(run);
    }
    rt_stream *stream = rt_thread.frame->stream;
    for (size_t i = 0; i < run->executable->segments.count; i++) {
        const rt_segment *segment = &run->executable->segments.items[i];
        RT_TRY(segment->exec ? RT_CALL(stream->device, exec_launch, segment->exec, stream->native)
                             : RT_OK);
        for (uint32_t op = segment->first; !segment->exec && op < segment->end; op++) {
            RT_TRY(rt_run_op(run, op));
        }
    }
    return RT_OK;
}

static infiniStatus_t time_by_the_clock(const rt_run *run, rt_stream *stream, _Atomic float *ms) {
    const bool waits = stream->kind == RT_STREAM_VENDOR;
    RT_TRY(waits ? rt_stream_drain(stream) : RT_OK);
    uint64_t started = rt_now_ns();
    for (size_t op = 0; op < run->program->ops.count; op++) {
        RT_TRY(rt_run_op(run, op));
        RT_TRY(waits ? rt_stream_drain(stream) : RT_OK);
        const uint64_t ended = rt_now_ns();
        RT_POKE(ms[op], (float)(ended - started) / 1e6F);
        started = ended;
    }
    return RT_OK;
}

static infiniStatus_t time_by_events(const rt_run *run, rt_stream *stream, rt_event **events,
                                     _Atomic float *ms) {
    const size_t count = run->program->ops.count;
    for (size_t i = 0; i <= count; i++) {
        RT_TRY(rt_event_create(stream->device, INFINIRT_EVENT_DEFAULT, &events[i]));
    }
    for (size_t i = 0; i <= count; i++) {
        RT_TRY(rt_event_record(events[i], stream));
        RT_TRY(i < count ? rt_run_op(run, i) : rt_event_synchronize(events[count]));
    }
    for (size_t op = 0; op < count; op++) {
        float elapsed = 0;
        RT_TRY(RT_CALL(stream->device, event_elapsed, events[op]->native, events[op + 1]->native,
                       &elapsed));
        RT_POKE(ms[op], elapsed);
    }
    return RT_OK;
}

infiniStatus_t rt_run_timed(const rt_run *run, _Atomic float *ms) {
    rt_stream *stream = rt_thread.frame->stream;
    if (stream->kind != RT_STREAM_VENDOR || !stream->device->ops.event_elapsed) {
        return time_by_the_clock(run, stream, ms);
    }
    rt_event **events = RT_NEW_ITEMS(rt_event *, run->program->ops.count);
    infiniStatus_t status = events ? time_by_events(run, stream, events, ms) : rt_fail_no_memory();
    for (size_t i = 0; events && i <= run->program->ops.count; i++) {
        rt_release(events[i]);
    }
    free((void *)events);
    return status;
}
