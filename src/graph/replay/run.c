#include "graph/replay/run.h"

#include "base/settings.h"
#include "graph/replay/flow.h"
#include "trace/trace.h"
#include "work/launch.h"

typedef struct {
    const uint32_t *bounds;
    rt_steps_fn steps;
    const void *context;
    const rt_running *running;
    const struct rt_replay_frame *replay;
    _Atomic infiniStatus_t status;
    rt_saved_error error;
} shared_stage;

static void run_share(const void *context, size_t first, size_t end) {
    shared_stage *stage = (shared_stage *)context;
    const rt_running *running = rt_thread.running;
    const struct rt_replay_frame *replay = rt_thread.replay;
    rt_thread.running = stage->running;
    rt_thread.replay = stage->replay;
    infiniStatus_t status = stage->steps(stage->context, stage->bounds[first], stage->bounds[end]);
    infiniStatus_t none = RT_OK;
    if (RT_UNLIKELY(status != RT_OK) &&
        atomic_compare_exchange_strong(&stage->status, &none, status)) {
        rt_error_save(&stage->error);
    }
    rt_thread.running = running;
    rt_thread.replay = replay;
}

/* Not zeroed: the message is large, and set only by a failure. */
static void begin_sharing(shared_stage *shared, const uint32_t *bounds, rt_steps_fn steps,
                          const void *context) {
    shared->bounds = bounds;
    shared->steps = steps;
    shared->context = context;
    shared->running = rt_thread.running;
    shared->replay = rt_thread.replay;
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

static infiniStatus_t run_steps(const void *context, uint32_t first, uint32_t end) {
    const rt_variant *variant = context;
    void *const *pointers = variant->pointers;
    infinirtStream_t stream = rt_thread.running->handle;
    const rt_step *last = variant->program->steps + end;
    for (const rt_step *step = variant->program->steps + first; step < last; step++) {
        unsigned serial = rt_error_serial();
        infiniStatus_t status = step->run(pointers + step->first_use, step->args, stream);
        if (RT_UNLIKELY(status != RT_OK)) {
            return rt_op_failed(variant->program->ops.items[step->op].name, status, serial);
        }
    }
    return RT_OK;
}

static infiniStatus_t run_traced_steps(const void *context, uint32_t first, uint32_t end) {
    const rt_variant *variant = context;
    for (uint32_t i = first; i < end; i++) {
        RT_TRY(rt_variant_call(variant, variant->program->steps[i].op, rt_thread.running));
    }
    return RT_OK;
}

/* Programs repeat their layers, so a first replay need not learn each stage's cost from nothing. */
RT_COLD static void learn_from_earlier_stage(const rt_program *program, rt_stage *stage) {
    enum { STAGES_SEARCHED = 16 };
    for (rt_stage *like = stage; like > program->stages && stage - like < STAGES_SEARCHED;) {
        like--;
        if (like->branch_count == stage->branch_count &&
            program->steps[like->bounds[0]].run == program->steps[stage->bounds[0]].run) {
            rt_loop_cost_inherit(&stage->cost, &like->cost, stage->branch_count);
            return;
        }
    }
}

static infiniStatus_t run_stages(const rt_variant *variant, rt_steps_fn steps, size_t first,
                                 size_t end) {
    rt_stage *stages = variant->program->stages;
    for (rt_stage *stage = stages + first; stage < stages + end; stage++) {
        if (stage->branch_count == 1) {
            RT_TRY(steps(variant, stage->bounds[0], stage->bounds[1]));
            continue;
        }
        if (RT_UNLIKELY(rt_loop_is_unmeasured(&stage->cost))) {
            learn_from_earlier_stage(variant->program, stage);
        }
        RT_TRY(rt_run_branches(stage, steps, variant));
    }
    return RT_OK;
}

static void run_unless_failed(const void *context, size_t first, size_t end) {
    if (((const shared_stage *)context)->status == RT_OK) {
        run_share(context, first, end);
    }
}

static infiniStatus_t run_flow(const rt_variant *variant, rt_steps_fn steps, rt_flow *flow) {
    for (const rt_flow_span *span = flow->spans.items; span < flow->spans.items + flow->spans.count;
         span++) {
        if (span->flows) {
            shared_stage shared;
            begin_sharing(&shared, variant->program->branch_bounds, steps, variant);
            rt_flow_run(flow, variant->program, span, run_unless_failed, &shared);
            RT_TRY(end_sharing(&shared));
        } else {
            RT_TRY(run_stages(variant, steps, span->first_stage, span->end_stage));
        }
    }
    return RT_OK;
}

static infiniStatus_t run_the_faster_way(const rt_variant *variant) {
    rt_program *program = variant->program;
    rt_steps_fn steps = RT_UNLIKELY(rt_tracing) ? run_traced_steps : run_steps;
    uint64_t started = 0;
    bool has_choice =
        program->stage_count > 1 && rt_program_branch_count(program) > program->stage_count;
    rt_flow *flow = has_choice ? rt_flow_begin(program, &started) : NULL;
    infiniStatus_t status =
        flow ? run_flow(variant, steps, flow) : run_stages(variant, steps, 0, program->stage_count);
    if (started) {
        rt_flow_end(program, started);
    }
    return status;
}

infiniStatus_t rt_run_on_cpu(const rt_variant *variant, const rt_running *on) {
    const rt_running *outer = rt_thread.running;
    rt_thread.running = on;
    infiniStatus_t status =
        RT_UNLIKELY(rt_settings.check) ? rt_run_checked(variant, on) : run_the_faster_way(variant);
    rt_thread.running = outer;
    return status;
}

static infiniStatus_t run_segment(const rt_variant *variant, const rt_segment *segment,
                                  const rt_running *on) {
    rt_device *device = on->stream->device;
    if (segment->exec) {
        return device->ops.exec_launch(device->self, segment->exec, on->stream->native);
    }
    for (uint32_t op = segment->first; op < segment->end; op++) {
        RT_TRY(rt_variant_call(variant, op, on));
    }
    return RT_OK;
}

infiniStatus_t rt_run_on_gpu(const rt_variant *variant, const rt_running *on) {
    if (RT_UNLIKELY(rt_settings.check)) {
        return rt_run_checked(variant, on);
    }
    if (!variant->native) {
        return run_segment(variant, &(rt_segment){.end = (uint32_t)variant->program->ops.count},
                           on);
    }
    for (size_t i = 0; i < variant->native->segments.count; i++) {
        RT_TRY(run_segment(variant, &variant->native->segments.items[i], on));
    }
    return RT_OK;
}
