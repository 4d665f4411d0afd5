/* Running a program's operations, on the stream of this thread's innermost frame. */
#ifndef RT_RUN_H
#define RT_RUN_H

#include "graph/plan/plan.h"
#include "graph/replay/executable.h"

typedef struct {
    const rt_program *program;
    void *const *pointers;           /* for each use */
    const rt_executable *executable; /* NULL on the CPU */
} rt_run;

static inline infiniStatus_t rt_run_op(const rt_run *run, size_t index) {
    const rt_op *op = &run->program->ops.items[index];
    return rt_op_call(op->name, op->run, run->pointers + op->first_use, op->args);
}

/* Returns when it is done. Branches may run on the thread pool. */
infiniStatus_t rt_run_on_cpu(const rt_run *run);
/* Enqueues it. The device has been entered. */
infiniStatus_t rt_run_on_vendor(const rt_run *run);
/* Calls the operations one at a time, waits, and gives each one's time on the device. */
infiniStatus_t rt_run_timed(const rt_run *run, _Atomic float *ms);

/* Runs steps `first` to `end` of one branch, or of neighbouring branches. */
typedef infiniStatus_t (*rt_steps_fn)(const void *context, uint32_t first, uint32_t end);

/* Runs a stage's branches through `steps`, on the thread pool if that pays, and returns the first
 * failure with its message. */
infiniStatus_t rt_run_branches(rt_stage *stage, rt_steps_fn steps, const void *context);

/* Check mode's replay, on any device. */
infiniStatus_t rt_run_checked(const rt_run *run);

#endif
