/* The worker threads. There is one slot for each CPU but the caller's. A worker with a slot spins,
 * helping with shared loops and calling the poll function; after a short idle time it gives up its
 * slot and sleeps. Threads start on demand, and are never joined. */
#ifndef RT_WORKERS_H
#define RT_WORKERS_H

#include "base/spin.h"

/* The longest that a worker stays up after a loop. */
enum { RT_WORKERS_MAX_SPIN_NS = 4000000 };

typedef struct {
    void (*run)(void *argument);
    void *argument;
} rt_worker_task;

/* Must not block. It may hand back a task, which the worker leaves its slot to run. */
typedef rt_worker_task (*rt_worker_poll)(uint64_t rough_now);

/* While there is a poll function, workers with a slot stay awake and call it over and over. */
void rt_workers_set_poll(rt_worker_poll poll);

/* How many workers are computing in tasks. Each one after the first takes the place of a slot. */
void rt_workers_set_computing(unsigned count);

/* Has workers woken until `wanted` have a slot. True if this call woke one, which will poll
 * before anything else. */
bool rt_workers_summon(unsigned wanted);

/* Whether a worker with a slot is up and running, and so would join a loop at once. */
bool rt_workers_are_alert(void);

/* Runs the task on a worker that has no slot. False if no thread could be started. */
bool rt_workers_send(rt_worker_task task);

#endif
