/* The thread pool's parallel loop. */
#ifndef RT_WORKERS_H
#define RT_WORKERS_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* What one loop has been measured to cost. Starts zeroed; threads may share it. */
typedef struct {
    _Atomic uint64_t state[4];
} rt_loop_cost;

typedef void (*rt_loop_body)(const void *context, size_t first, size_t end);

/* Calls `body` for disjoint ranges that cover [0, count), and returns when all have ended. It stays
 * on the calling thread unless `cost` says that sharing pays. May be nested, and called from any
 * number of threads. It cannot fail: without workers the caller does it all. */
void rt_parallel_for(rt_loop_cost *cost, size_t count, rt_loop_body body, const void *context);

/* The most threads that run one loop, the caller included. Starts none. */
unsigned rt_thread_count(void);

#endif
