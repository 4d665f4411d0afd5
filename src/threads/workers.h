/* The worker threads. There is one seat for each CPU but the caller's. A seated worker spins,
 * helping with shared loops and doing the chore; after a short idle time it gives up its seat and
 * sleeps. Threads start on demand, and are never joined. */
#ifndef RT_WORKERS_H
#define RT_WORKERS_H

#include "base/spin.h"

/* The longest that a worker stays up after a loop. */
enum { RT_WORKERS_MAX_SPIN_NS = 4000000 };

typedef struct {
    void (*run)(void *argument);
    void *argument;
} rt_worker_task;

/* Must not block. It may hand back an errand, which the worker leaves its seat to run. */
typedef rt_worker_task (*rt_worker_poll)(uint64_t rough_now);

/* While there is a chore, seated workers stay awake and call it over and over. */
void rt_workers_set_poll(rt_worker_poll chore);

/* Has workers woken until `wanted` are seated. True if this call woke one, which will do the chore
 * before anything else. */
bool rt_workers_summon(unsigned wanted);

/* Whether a seated worker is up and running, and so would join a loop at once. */
bool rt_workers_is_alert(void);

/* Runs the errand on a worker that has no seat. False if no thread could be started. */
bool rt_workers_send(rt_worker_task errand);

#endif
