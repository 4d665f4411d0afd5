/* Starting the library's threads, and choosing their CPUs. */
#ifndef RT_SPAWN_H
#define RT_SPAWN_H

#include <sched.h>
#include <stdbool.h>

/* Starts a detached thread that takes no asynchronous signal. Returns 0 or an errno value. */
int rt_thread_start(void *(*run)(void *), void *argument);
/* The first call of such a thread. */
void rt_thread_settle(const char *name);

/* How many CPUs such threads may run on. */
unsigned rt_allowed_cpu_count(void);

/* Takes `cpu` out of a thread's affinity mask (0: the caller's), unless no other would be left. If
 * it returns true, the thread must soon go back to `previous` with rt_thread_readmit. */
bool rt_thread_ban(pid_t thread, int cpu, cpu_set_t *previous);
void rt_thread_readmit(const cpu_set_t *previous);

#endif
