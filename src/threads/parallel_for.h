/* The thread pool's parallel loop. */
#ifndef RT_PARALLEL_FOR_H
#define RT_PARALLEL_FOR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* What one loop has been measured to cost. Starts zeroed; threads may share it, since an update
 * that is lost only delays a decision. The fields are loop_cost.c's. */
typedef struct {
    _Atomic size_t quick_count; /* loops up to this long stay serial, and are mostly not timed */
    _Atomic float item_ns;      /* the work of one item */
    _Atomic float balance_ns;   /* what is left of the present choice's credit */
    _Atomic float
        probing_gain_ns; /* what probing runs before sharing them would lately have saved */
    _Atomic uint16_t phase, age, lost_trials;
} rt_loop_cost;

static inline bool rt_loop_is_unmeasured(rt_loop_cost *cost) {
    return !atomic_load_explicit(&cost->phase, memory_order_relaxed);
}

/* Starts from what a loop that is probably alike has learnt, unless that one is too light to share.
 */
void rt_loop_cost_inherit(rt_loop_cost *cost, rt_loop_cost *like, size_t count);

typedef void (*rt_loop_body)(const void *context, size_t first, size_t end);

/* Calls `body`, which may be a user's kernel. It fails if that throws or ends its thread. */
infiniStatus_t rt_loop_call(const void *context, size_t first, size_t end, rt_loop_body body);

infiniStatus_t rt_parallel_for_timed(rt_loop_cost *cost, size_t count, rt_loop_body body,
                                     const void *context);

/* Calls `body` for disjoint ranges that cover [0, count), and returns when all have ended. It stays
 * on the calling thread unless `cost` says that sharing pays. May be nested, and called from any
 * number of threads. It fails only as rt_loop_call does: without workers the caller does it all. */
static inline infiniStatus_t rt_parallel_for(rt_loop_cost *cost, size_t count, rt_loop_body body,
                                             const void *context) {
    if (count == 1 ||
        RT_LIKELY(count - 1 < atomic_load_explicit(&cost->quick_count, memory_order_relaxed) &&
                  --rt_thread.untimed_loops >= 0)) {
        return rt_loop_call(context, 0, count, body);
    }
    return count ? rt_parallel_for_timed(cost, count, body, context) : RT_OK;
}

/* The most threads that run one loop, the caller included. Starts none. */
unsigned rt_thread_count(void);

#endif
