/* Starting the library's threads, and choosing their CPUs. */
#ifndef RT_SPAWN_H
#define RT_SPAWN_H

#include <sched.h>
#include <stdbool.h>

#include "base/thread.h"

/* Starts a detached thread that has at least 8 MiB of stack and takes no asynchronous signal.
 * Returns 0 or an errno value. */
int rt_thread_start(void *(*run)(void *), void *argument);
/* The first call of such a thread. */
void rt_thread_settle(const char *name);

RT_COLD void rt_thread_introduce(void);

/* Whether this thread has about as much stack left as a worker would. A fiber's never counts. */
static inline bool rt_may_run_others_work(void) {
    if (RT_UNLIKELY(!rt_thread.id)) {
        rt_thread_introduce();
    }
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return !rt_thread.is_exiting &&
           (here - rt_thread.deep_stack_begin < rt_thread.deep_stack_size ||
            rt_inside_queued_work());
}

/* Whether a thread is waiting for anything but a CPU. True if the kernel does not say. */
bool rt_thread_is_blocked(pid_t thread);

/* An OpenMP runtime that binds threads leaves the main one a single place. This finds the CPUs that
 * it had before. Call it before the rest, and on a user's thread. */
void rt_find_openmp_cpus(void);

/* How many CPUs such threads may run on. */
unsigned rt_allowed_cpu_count(void);

/* Takes `cpu` out of a thread's affinity mask (0: the caller's), unless no other would be left. If
 * it returns true, the thread must soon go back to `previous` with rt_thread_readmit. */
bool rt_thread_ban(pid_t thread, int cpu, cpu_set_t *previous);
void rt_thread_readmit(const cpu_set_t *previous);

#endif
