/* Running one loop on the caller and the workers that have a slot together. */
#ifndef RT_LOOP_SHARE_H
#define RT_LOOP_SHARE_H

#include <stdbool.h>

#include "threads/parallel_for.h"

/* How many loops can be shared at one time; any more run on their callers. */
enum { RT_MAX_SHARED_LOOPS = 16 };

typedef struct {
    rt_loop_body body;
    const void *context;
    size_t first, end;
    infiniStatus_t status; /* set by a failure, which leaves some items out */
} rt_loop;

/* Runs the loop, cut up to suit the `work_ns` that it is expected to hold. Returns the time that
 * all threads together spent in its body. */
uint64_t rt_loop_share(rt_loop *loop, float work_ns);

/* For a thread that spins inside a shared loop: helps with the loops that the others have begun
 * inside it, and returns how long it has had nothing to do. `*since` starts as 0. */
uint64_t rt_loop_idle(uint64_t *since);
enum { RT_LOOP_SLEEP_AFTER_NS = 1000000 };

/* The loops that one worker has already been through. Starts zeroed. */
typedef struct {
    uint64_t epochs[RT_MAX_SHARED_LOOPS];
} rt_loops_seen;

/* Watches for a moment, and joins the loops that it finds. True if there was a new one. */
bool rt_loop_help(unsigned slot, rt_loops_seen *seen);
/* Whether a loop has been posted since. */
bool rt_loop_is_new(const rt_loops_seen *seen);

#endif
