/* The built-in CPU device: a plugin table, and what only a device that is the host can offer.
 *
 * In the table, the NULL stream does its work in place, and `stream_create` makes an asynchronous
 * queue; the core asks for one only for a non-blocking stream. `copy_async` never stages. */
#ifndef RT_CPU_H
#define RT_CPU_H

#include <infini/rt/plugin.h>

extern const infinirtPlugin_t rt_cpu_plugin;

/* A flag for `event_create`: waiters are ordered after the record, but don't inherit a failure. */
enum { RT_CPU_EVENT_ORDER_ONLY = 1 << 16 };

/* Called exactly once, in queue order, on any thread. `skipped` says that earlier work has failed,
 * so it should only clean up. A failure comes with its message set (base/error.h), and the queue
 * keeps both for the next synchronisation. */
typedef infiniStatus_t (*rt_cpu_task_fn)(void *payload, bool skipped);

/* Reserves `size` bytes, aligned to 16, for a task; it waits while the queue is full. The caller
 * fills them and commits, and calls nothing that can block in between. */
infiniStatus_t rt_cpu_task_reserve(void *queue, rt_cpu_task_fn fn, size_t size, void **payload);
void rt_cpu_task_commit(void *queue);

/* Wait for what has been submitted so far, and leave failures for a synchronisation to report. */
void rt_cpu_queue_drain(void *queue);
void rt_cpu_drain_all(void);
/* Whether the queue has no pending work. Never waits. */
bool rt_cpu_queue_is_idle(void *queue);
/* Whether it is skipping its work, after a failure that has not been reported yet. */
bool rt_cpu_queue_has_failed(void *queue);

/* The queue's stream was destroyed: its work still runs, but no synchronisation reports a failure.
 */
void rt_cpu_queue_retire(void *queue);
/* Makes a retired queue as good as new, if it is idle. */
bool rt_cpu_queue_revive(void *queue);

/* The host's memory, or its cgroup's limit. The first call reads several files. */
size_t rt_cpu_memory_limit(void);

/* A kernel for `launch_kernel`. It is immortal, and shared by callers with the same `fn`. */
infiniStatus_t rt_cpu_kernel_find(infinirtCpuKernelFn_t fn, void **kernel);
/* What `launch_kernel` does, for a grid of `blocks`, which is not 0. `queue` may be NULL. */
infiniStatus_t rt_cpu_launch(void *queue, void *kernel, size_t blocks, const void *args,
                             size_t args_size);

#endif
