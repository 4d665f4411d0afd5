#include "graph/plan/schedule.h"

typedef struct {
    uint32_t stage, length;
    uint32_t slot; /* in the program's branch_bounds */
} branch;

/* Returns how many there are. */
static size_t find_branches(rt_program *program, const uint8_t *successors, uint32_t *branch_of,
                            branch *branches) {
    size_t count = 0;
    for (size_t i = 0; i < program->ops.count; i++) {
        const rt_op *op = &program->ops.items[i];
        const uint32_t *edges = &program->edges.items[op->first_edge];
        if (op->edge_count == 1 && successors[edges[0]] == 1) {
            branch_of[i] = branch_of[edges[0]];
        } else {
            uint32_t stage = 0;
            for (unsigned edge = 0; edge < op->edge_count; edge++) {
                stage = RT_MAX(stage, branches[branch_of[edges[edge]]].stage + 1);
            }
            branches[count].stage = stage;
            branch_of[i] = (uint32_t)count++;
            program->stage_count = RT_MAX(program->stage_count, (size_t)stage + 1);
        }
        branches[branch_of[i]].length++;
    }
    return count;
}

/* Two counting sorts: branches by stage, then operations by branch. */
static bool lay_out(rt_program *program, const uint32_t *branch_of, branch *branches,
                    size_t count) {
    uint32_t *bounds = program->branch_bounds = RT_NEW_ITEMS(uint32_t, count);
    rt_stage *stages = program->stages = RT_NEW_ITEMS(rt_stage, program->stage_count);
    program->steps = RT_NEW_ITEMS(rt_step, program->ops.count);
    if (!bounds || !stages || !program->steps) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        branches[i].slot = (uint32_t)stages[branches[i].stage].branch_count++;
    }
    for (size_t i = 0, first = 0; i < program->stage_count; first += stages[i++].branch_count) {
        stages[i].bounds = &bounds[first];
    }
    for (size_t i = 0; i < count; i++) {
        branches[i].slot += (uint32_t)(stages[branches[i].stage].bounds - bounds);
        bounds[branches[i].slot] = branches[i].length;
    }
    for (size_t i = 0; i < count; i++) {
        bounds[i + 1] += bounds[i];
    }
    for (uint32_t i = (uint32_t)program->ops.count; i--;) {
        const rt_op *op = &program->ops.items[i];
        program->steps[--bounds[branches[branch_of[i]].slot]] =
            (rt_step){op->run, op->args, op->first_use, i};
    }
    return true;
}

bool rt_schedule(rt_program *program) {
    size_t count = program->ops.count;
    uint8_t *successors = RT_NEW_ITEMS(uint8_t, count); /* at most one for each lane */
    uint32_t *branch_of = RT_NEW_ITEMS(uint32_t, count);
    branch *branches = RT_NEW_ITEMS(branch, count);
    bool scheduled = successors && branch_of && branches;
    if (scheduled) {
        for (size_t i = 0; i < program->edges.count; i++) {
            successors[program->edges.items[i]]++;
        }
        scheduled = lay_out(program, branch_of, branches,
                            find_branches(program, successors, branch_of, branches));
    }
    free(successors);
    free(branch_of);
    free(branches);
    return scheduled;
}
