/* The dataflow schedule, the CPU's second way to replay: each branch starts as soon as its own
 * predecessors have ended. That costs more for each branch than stages do, but no thread idles at
 * the end of an uneven stage. Each program is timed both ways. */
#ifndef RT_DATAFLOW_H
#define RT_DATAFLOW_H

#include "graph/plan/plan.h"

/* Consecutive stages. Branches are numbered as in the plan's `branch_bounds`. */
typedef struct {
    uint32_t first_stage, end_stage;
    uint32_t first_branch, end_branch;
    uint32_t sink_count; /* branches that no other in the span waits for */
    bool flows;          /* false if it runs by stages even so */
} rt_dataflow_span;

typedef struct rt_dataflow {
    RT_ARRAY(rt_dataflow_span) spans; /* together they hold every stage */
    struct rt_dataflow_node *nodes;
    uint32_t *successors;
    _Atomic uint32_t *ready;
} rt_dataflow;

/* For tests: unless it is RT_SCHEDULES, replays follow this schedule whatever their times. */
extern rt_schedule_kind rt_forced_schedule RT_HIDDEN;

/* Returns the schedule that this replay should follow; for dataflow, the plan then has one. If it
 * sets `*started` to anything but 0, rt_dataflow_end must follow the replay. */
rt_schedule_kind rt_dataflow_begin(const rt_program *program, uint64_t *started);
void rt_dataflow_end(const rt_program *program, uint64_t started);

/* Calls `body` for each branch of the span, after those that it depends on. */
void rt_dataflow_run(rt_dataflow *flow, const rt_program *program, const rt_dataflow_span *span,
                     rt_loop_body body, const void *context);

/* NULL if memory ran out. */
rt_dataflow *rt_dataflow_create(const rt_program *program);
void rt_dataflow_destroy(rt_dataflow *flow);

#endif
