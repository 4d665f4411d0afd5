/* The CPU's second way to replay: each branch starts as soon as its own predecessors have ended.
 * That costs more for each branch than stages do, but no thread idles at the end of an uneven
 * stage. Each program is timed both ways. */
#ifndef RT_FLOW_H
#define RT_FLOW_H

#include "graph/plan/program.h"

/* Consecutive stages. Branches are numbered as in the program's `branch_bounds`. */
typedef struct {
    uint32_t first_stage, end_stage;
    uint32_t first_branch, end_branch;
    uint32_t sink_count; /* branches that no other in the span waits for */
    bool flows;          /* false if it runs by stages even so */
} rt_flow_span;

typedef struct rt_flow {
    RT_ARRAY(rt_flow_span) spans; /* together they hold every stage */
    struct rt_flow_node *nodes;
    uint32_t *successors;
    _Atomic uint32_t *ready;
} rt_flow;

/* Returns the flow that this replay should follow, or NULL for stages. If it sets `*started` to
 * anything but 0, rt_flow_end must follow the replay. */
rt_flow *rt_flow_begin(rt_program *program, uint64_t *started);
void rt_flow_end(rt_program *program, uint64_t started);

/* Calls `body` for each branch of the span, after those that it depends on. */
void rt_flow_run(rt_flow *flow, const rt_program *program, const rt_flow_span *span,
                 rt_loop_body body, const void *context);

/* NULL if memory ran out. */
rt_flow *rt_flow_create(const rt_program *program);
void rt_flow_destroy(rt_flow *flow);

#endif
