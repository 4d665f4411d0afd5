/* A program: the operations of one recording, with their dependencies, temporaries and schedule.
 * It is constant once sealed, but for its measured costs, `extents` and `flow`. */
#ifndef RT_PROGRAM_H
#define RT_PROGRAM_H

#include "graph/plan/extents.h"
#include "graph/record/holdings.h"
#include "threads/parallel_for.h"

typedef struct {
    infinirtOpFn_t run;
    void (*release)(void *args);
    const char *name;
    void *args;
    uint32_t first_use, first_edge;
    uint16_t use_count;
    uint8_t edge_count;
    /* Operations of one lane form a chain of dependencies. Lane 0 has all that aren't concurrent.
     */
    uint8_t lane;
    uint8_t flags;
} rt_op;

enum { RT_USE_FOREIGN, RT_USE_WATCHED, RT_USE_TEMP };

/* One declared buffer. */
typedef struct {
    uintptr_t address;
    size_t size;
    uint32_t owner; /* the index of its watch or its temporary */
    uint8_t access, kind;
    bool host_side; /* of a copy to or from the device */
} rt_use;

typedef struct {
    uintptr_t placeholder;
    size_t size, offset;
    bool ended;
} rt_temp;

/* Reserved addresses, handed out in rising order as the placeholders of consecutive temporaries. */
typedef struct {
    uintptr_t base;
    size_t size, used;
    uint32_t first_temp;
} rt_placeholder_range;

/* What the CPU's replay loop reads of an operation. */
typedef struct {
    infinirtOpFn_t run;
    const void *args;
    uint32_t first_use, op;
} rt_step;

/* Branches that may run side by side, once all earlier stages have ended. */
typedef struct {
    const uint32_t *bounds; /* branch i is steps bounds[i] to bounds[i + 1] */
    size_t branch_count;
    rt_loop_cost cost;
} rt_stage;

/* flow_choice.c's. Starts zeroed. */
typedef struct {
    atomic_bool in_use; /* guards the rest, and the program's flow */
    bool flowing, on_trial;
    unsigned replays, stint, untimed_left;
    float usual_ns[2]; /* by stages, and by the flow */
} rt_flow_choice;

typedef struct {
    rt_object object;
    rt_device *device;
    rt_holdings *holdings;
    RT_ARRAY(rt_op) ops;
    RT_ARRAY(rt_use) uses;
    RT_ARRAY(uint32_t) edges; /* direct predecessors, none implied by another */
    unsigned lane_count;

    RT_ARRAY(rt_temp) temps;
    RT_ARRAY(rt_placeholder_range) placeholders;
    size_t temp_bytes;
    struct rt_arena *arena; /* NULL if `temp_bytes` is 0 */

    /* The declared memory, but for temporaries. Found at the first replay with bindings. */
    rt_extent *extents;
    size_t extent_count;

    rt_step *steps;
    uint32_t *branch_bounds;
    rt_stage *stages;
    size_t stage_count;
    struct rt_flow *flow; /* NULL until it is first tried */
    rt_flow_choice flow_choice;
} rt_program;

/* NULL if memory ran out. The last rt_release calls the operations' `release`. */
rt_program *rt_program_create(rt_device *device);

static inline infinirtOp_t rt_op_descriptor(const rt_op *op) {
    return (infinirtOp_t){op->name, op->run, op->release, op->flags};
}

/* It has a stage. */
static inline size_t rt_program_branch_count(const rt_program *program) {
    const rt_stage *last = &program->stages[program->stage_count - 1];
    return (size_t)(last->bounds - program->branch_bounds) + last->branch_count;
}

/* The operation that declared a buffer. */
const rt_op *rt_program_user(const rt_program *program, size_t use);

#endif
