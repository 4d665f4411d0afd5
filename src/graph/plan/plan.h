/* A plan is the order among a program's operations, the CPU's schedule for it, and what replays
 * have measured. Only the measurements change. A program that is recorded again with the same
 * buffers shares the plan of the one that it replaces. */
#ifndef RT_PLAN_H
#define RT_PLAN_H

#include "graph/plan/program.h"
#include "threads/parallel_for.h"

enum { RT_GPU_LANES = 8, RT_MAX_LANES = 64 };

/* An operation's place in the order. */
typedef struct {
    uint32_t first_edge;
    uint8_t edge_count;
    /* Operations of one lane form a chain of dependencies. Lane 0 has all that aren't concurrent.
     */
    uint8_t lane;
} rt_node;

/* A branch is an unbranched run of operations. A stage is branches that may run side by side, once
 * all earlier stages have ended. */
typedef struct {
    const uint32_t *bounds; /* branch i is steps bounds[i] to bounds[i + 1] */
    size_t branch_count;
    rt_loop_cost cost;
} rt_stage;

/* How the CPU runs a plan's branches. */
typedef enum { RT_BY_STAGES, RT_BY_DATAFLOW, RT_IN_ORDER, RT_SCHEDULES } rt_schedule_kind;

/* dataflow_choice.c's. Starts zeroed. */
typedef struct {
    atomic_bool in_use; /* guards the rest, and the plan's dataflow schedule */
    rt_schedule_kind best, challenger;
    bool on_trial;
    unsigned replays, stint, untimed_left;
    long preemptions; /* of the process, when this stint began */
    float usual_ns[RT_SCHEDULES];
} rt_schedule_choice;

typedef struct rt_plan {
    rt_object object;
    rt_node *nodes;
    RT_ARRAY(uint32_t) edges; /* direct predecessors, none implied by another */
    unsigned lane_count;
    bool orders_temps; /* some edges are there only so that temporaries can share memory */
    /* For each use, the largest size for which the edges hold. Found when a size first changes. */
    _Atomic(size_t *) room;

    uint32_t *order; /* the operation of each step; NULL if there is no schedule */
    uint32_t *branch_bounds;
    rt_stage *stages;
    size_t stage_count;
    struct rt_dataflow *dataflow; /* NULL until it is first tried */
    rt_schedule_choice choice;
} rt_plan;

/* Plans the program and places its temporaries. `earlier` is the program that it replaces, or NULL.
 * `*same_buffers` says that the two declare exactly the same ranges. */
infiniStatus_t rt_program_seal(rt_program *program, const rt_program *earlier, bool *same_buffers);

/* schedule.c: puts each branch in the first stage after all that it depends on. False if memory ran
 * out. */
bool rt_schedule(rt_plan *plan, size_t op_count);

/* It has a stage. */
static inline size_t rt_plan_branch_count(const rt_plan *plan) {
    const rt_stage *last = &plan->stages[plan->stage_count - 1];
    return (size_t)(last->bounds - plan->branch_bounds) + last->branch_count;
}

#endif
