/* Running a resolved variant. */
#ifndef RT_RUN_H
#define RT_RUN_H

#include "graph/replay/variant.h"

/* Returns when it is done. Branches may run on the thread pool. */
infiniStatus_t rt_run_on_cpu(const rt_variant *variant, const rt_running *on);
/* Enqueues it. The device has been entered. */
infiniStatus_t rt_run_on_gpu(const rt_variant *variant, const rt_running *on);

/* Runs steps `first` to `end` of one branch, or of neighbouring branches. */
typedef infiniStatus_t (*rt_steps_fn)(const void *context, uint32_t first, uint32_t end);

/* Runs a stage's branches through `steps`, on the thread pool if that pays, and returns the first
 * failure with its message. */
infiniStatus_t rt_run_branches(rt_stage *stage, rt_steps_fn steps, const void *context);

/* Check mode's replay, on any device. */
infiniStatus_t rt_run_checked(const rt_variant *variant, const rt_running *on);

#endif
