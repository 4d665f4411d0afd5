#include "graph/plan/plan.h"

typedef struct {
    uint32_t stage, length;
    uint32_t slot; /* in the plan's branch_bounds */
} branch;

/* Returns how many there are. */
static size_t find_branches(rt_plan *plan, size_t op_count, const uint8_t *successors,
                            uint32_t *branch_of, branch *branches) {
    size_t count = 0;
    for (size_t i = 0; i < op_count; i++) {
        const rt_node *op = &plan->nodes[i];
        const uint32_t *edges = &plan->edges.items[op->first_edge];
        if (op->edge_count == 1 && successors[edges[0]] == 1) {
            branch_of[i] = branch_of[edges[0]];
        } else {
            uint32_t stage = 0;
            for (unsigned edge = 0; edge < op->edge_count; edge++) {
                stage = RT_MAX(stage, branches[branch_of[edges[edge]]].stage + 1);
            }
            branches[count].stage = stage;
            branch_of[i] = (uint32_t)count++;
            plan->stage_count = RT_MAX(plan->stage_count, (size_t)stage + 1);
        }
        branches[branch_of[i]].length++;
    }
    return count;
}

/* Two counting sorts: branches by stage, then operations by branch. */
static bool lay_out(rt_plan *plan, size_t op_count, const uint32_t *branch_of, branch *branches,
                    size_t count) {
    uint32_t *bounds = plan->branch_bounds = RT_NEW_ITEMS(uint32_t, count);
    rt_stage *stages = plan->stages = RT_NEW_ITEMS(rt_stage, plan->stage_count);
    plan->order = RT_NEW_ITEMS(uint32_t, op_count);
    if (!bounds || !stages || !plan->order) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        branches[i].slot = (uint32_t)stages[branches[i].stage].branch_count++;
    }
    for (size_t i = 0, first = 0; i < plan->stage_count; first += stages[i++].branch_count) {
        stages[i].bounds = &bounds[first];
    }
    for (size_t i = 0; i < count; i++) {
        branches[i].slot += (uint32_t)(stages[branches[i].stage].bounds - bounds);
        bounds[branches[i].slot] = branches[i].length;
    }
    for (size_t i = 0; i < count; i++) {
        bounds[i + 1] += bounds[i];
    }
    for (uint32_t i = (uint32_t)op_count; i--;) {
        plan->order[--bounds[branches[branch_of[i]].slot]] = i;
    }
    return true;
}

bool rt_schedule(rt_plan *plan, size_t count) {
    uint8_t *successors = RT_NEW_ITEMS(uint8_t, count); /* at most one for each lane */
    uint32_t *branch_of = RT_NEW_ITEMS(uint32_t, count);
    branch *branches = RT_NEW_ITEMS(branch, count);
    bool scheduled = successors && branch_of && branches;
    if (scheduled) {
        for (size_t i = 0; i < plan->edges.count; i++) {
            successors[plan->edges.items[i]]++;
        }
        scheduled = lay_out(plan, count, branch_of, branches,
                            find_branches(plan, count, successors, branch_of, branches));
    }
    free(successors);
    free(branch_of);
    free(branches);
    return scheduled;
}
