#include "graph/plan/dataflow.h"

#include <float.h>

#include "base/spin.h"
#include "threads/loop_share.h"

typedef struct rt_dataflow_node {
    uint32_t first_successor, input_count;
    _Atomic uint32_t inputs_left;
} flow_node;

#define NO_BRANCH UINT32_MAX

static uint32_t first_branch_of(const rt_program *program, const rt_stage *stage) {
    return (uint32_t)(stage->bounds - program->plan->branch_bounds);
}

/* An operation that is not concurrent must stay on the replaying thread. It has a stage to itself.
 */
static bool is_pinned(const rt_program *program, const rt_stage *stage) {
    for (uint32_t step = stage->bounds[0]; step < stage->bounds[1]; step++) {
        if (!(program->ops.items[program->steps[step].op].flags & INFINIRT_OP_CONCURRENT)) {
            return true;
        }
    }
    return false;
}

static bool find_spans(rt_dataflow *flow, const rt_program *program) {
    for (uint32_t next = 0; next < program->plan->stage_count;) {
        const rt_stage *stages = program->plan->stages;
        const bool pinned = is_pinned(program, &stages[next]);
        rt_dataflow_span span = {.first_stage = next,
                                 .first_branch = first_branch_of(program, &stages[next])};
        span.end_branch = span.first_branch;
        for (; next < program->plan->stage_count && is_pinned(program, &stages[next]) == pinned;
             next++) {
            span.end_branch += (uint32_t)stages[next].branch_count;
        }
        span.end_stage = next;
        const uint32_t stage_count = next - span.first_stage;
        span.flows = stage_count > 1 && span.end_branch - span.first_branch > stage_count;
        if (!RT_RESERVE(flow->spans, 1)) {
            return false;
        }
        RT_APPEND(flow->spans) = span;
    }
    return true;
}

/* Visits each edge inside the span: first to count it, and then to file it under its source. */
static void visit_edges(rt_dataflow *flow, const rt_program *program, const rt_dataflow_span *span,
                        const uint32_t *branch_of, bool file) {
    for (uint32_t branch = span->end_branch; branch-- > span->first_branch;) {
        const rt_node *head =
            &program->plan->nodes[program->steps[program->plan->branch_bounds[branch]].op];
        for (unsigned edge = 0; edge < head->edge_count; edge++) {
            uint32_t source = branch_of[program->plan->edges.items[head->first_edge + edge]];
            if (source >= span->first_branch && file) {
                flow->successors[--flow->nodes[source].first_successor] = branch;
            } else if (source >= span->first_branch) {
                flow->nodes[source].first_successor++;
                flow->nodes[branch].input_count++;
            }
        }
    }
}

static void link_branches(rt_dataflow *flow, const rt_program *program, uint32_t *branch_of) {
    uint32_t edge_count = 0;
    for (rt_dataflow_span *span = flow->spans.items; span < flow->spans.items + flow->spans.count;
         span++) {
        const uint32_t *bounds = program->plan->branch_bounds;
        for (uint32_t branch = span->first_branch; branch < span->end_branch; branch++) {
            branch_of[program->steps[bounds[branch + 1] - 1].op] = branch; /* edges leave its end */
        }
        visit_edges(flow, program, span, branch_of, false);
        for (uint32_t branch = span->first_branch; branch < span->end_branch; branch++) {
            span->sink_count += !flow->nodes[branch].first_successor;
            edge_count += flow->nodes[branch].first_successor;
            flow->nodes[branch].first_successor = edge_count;
        }
        visit_edges(flow, program, span, branch_of, true);
    }
    flow->nodes[rt_plan_branch_count(program->plan)].first_successor = edge_count;
}

rt_dataflow *rt_dataflow_create(const rt_program *program) {
    rt_dataflow *flow = calloc(1, sizeof *flow);
    uint32_t *branch_of = RT_NEW_ITEMS(uint32_t, program->ops.count);
    if (flow && branch_of && find_spans(flow, program) &&
        (flow->nodes = RT_NEW_ITEMS(flow_node, rt_plan_branch_count(program->plan))) &&
        (flow->ready = RT_NEW_ITEMS(_Atomic uint32_t, rt_plan_branch_count(program->plan))) &&
        (flow->successors = RT_NEW_ITEMS(uint32_t, program->plan->edges.count))) {
        link_branches(flow, program, branch_of);
    } else {
        rt_dataflow_destroy(flow);
        flow = NULL;
    }
    free(branch_of);
    return flow;
}

void rt_dataflow_destroy(rt_dataflow *flow) {
    if (flow) {
        free(flow->spans.items);
        free(flow->nodes);
        free(flow->ready);
        free(flow->successors);
        free(flow);
    }
}

/* A branch enters the flow's `ready` list at most once, so the list never wraps. */
typedef struct {
    _Alignas(RT_CACHE_SPAN) _Atomic uint32_t taken, listed, sinks_left;
    _Alignas(RT_CACHE_SPAN) rt_dataflow *flow;
    rt_loop_body body;
    const void *context;
} flow_run;

/* Waits for a branch to be ready; NO_BRANCH once the span has ended. */
static uint32_t take_branch(flow_run *run) {
    uint64_t idle_since = 0;
    for (unsigned round = 1; run->sinks_left; round++) {
        uint32_t slot = run->taken;
        uint32_t branch = slot < run->listed ? run->flow->ready[slot] : NO_BRANCH;
        if (branch != NO_BRANCH && atomic_compare_exchange_weak(&run->taken, &slot, slot + 1)) {
            return branch;
        }
        rt_relax();
        uint64_t idle_ns = round % 8 ? 0 : rt_loop_idle(&idle_since);
        if (idle_ns > RT_LOOP_SLEEP_AFTER_NS) {
            rt_nap(RT_MIN(idle_ns / 32, 5 * RT_LOOP_SLEEP_AFTER_NS));
        }
    }
    return NO_BRANCH;
}

/* Returns a successor that has become ready, for this thread, and lists any others. */
static uint32_t finish_branch(flow_run *run, uint32_t branch) {
    const rt_dataflow *flow = run->flow;
    const uint32_t first = flow->nodes[branch].first_successor;
    const uint32_t end = flow->nodes[branch + 1].first_successor;
    uint32_t kept = NO_BRANCH;
    for (uint32_t edge = first; edge < end; edge++) {
        const uint32_t next = flow->successors[edge];
        if (flow->nodes[next].input_count > 1 && --flow->nodes[next].inputs_left) {
            continue;
        }
        if (kept == NO_BRANCH) {
            kept = next;
        } else {
            atomic_store_explicit(&flow->ready[run->listed++], next, memory_order_release);
        }
    }
    if (first == end) {
        run->sinks_left--;
    }
    return kept;
}

/* Each item of the loop is one more thread at work; any one of them could do it all. */
static void follow(const void *context, size_t first, size_t end) {
    (void)first, (void)end;
    flow_run *run = (flow_run *)context;
    for (uint32_t branch; (branch = take_branch(run)) != NO_BRANCH;) {
        for (; branch != NO_BRANCH; branch = finish_branch(run, branch)) {
            run->body(run->context, branch, branch + 1);
        }
    }
}

void rt_dataflow_run(rt_dataflow *flow, const rt_program *program, const rt_dataflow_span *span,
                     rt_loop_body body, const void *context) {
    const uint32_t roots_end =
        span->first_branch + (uint32_t)program->plan->stages[span->first_stage].branch_count;
    for (uint32_t branch = span->first_branch; branch < span->end_branch; branch++) {
        RT_POKE(flow->nodes[branch].inputs_left, flow->nodes[branch].input_count);
        RT_POKE(flow->ready[branch], branch < roots_end ? branch : NO_BRANCH);
    }
    flow_run run = {span->first_branch, roots_end, span->sink_count, flow, body, context};
    /* Every thread, however narrow the span: those with no branch help with the others' kernels. */
    rt_loop_share(&(rt_loop){follow, &run, 0, rt_thread_count(), RT_OK}, FLT_MAX);
}
