/* What the core needs of the CPU beyond a plugin's table, and which only a device that is the host
 * can offer. A queue is what the table's `stream_create` makes; its NULL stream works in place.
 * A task's position is how many tasks of its queue have completed once it has. */
#ifndef RT_HOST_H
#define RT_HOST_H

#include <stdatomic.h>

#include <infini/rt/plugin.h>

#include "base/compiler.h"

/* Called exactly once, in queue order, on any thread. `skipped` says that earlier work has failed,
 * so it should only clean up. A failure comes with its message set (base/error.h), and the queue
 * keeps both for the next synchronisation. */
typedef infiniStatus_t (*rt_task_fn)(void *payload, bool skipped);

typedef struct {
    const infinirtPlugin_t *plugin;

    /* Reserves `size` bytes, aligned to 16, for a task; it waits while the queue is full. The
     * caller fills them and commits, and calls nothing that can block in between. `commit` returns
     * the task's position. */
    infiniStatus_t (*reserve)(void *queue, rt_task_fn fn, size_t size, void **payload);
    uint64_t (*commit)(void *queue);

    /* The positions of the last task submitted and the last one completed, to read at any time. */
    void (*positions)(void *queue, const _Atomic uint64_t **submitted,
                      const _Atomic uint64_t **completed);
    /* Waits for a position, and leaves a failure for a synchronisation to report. False, at once,
     * if that would mean waiting for the task that this thread is inside. */
    bool (*wait)(void *queue, uint64_t position);
    /* Holds the queue's later tasks back until `other` has reached the position. */
    infiniStatus_t (*follow)(void *queue, void *other, uint64_t position);
    /* Whether it is skipping its work, after a failure that has not been reported yet. */
    bool (*has_failed)(void *queue);

    /* The queue's stream was destroyed. Its work still runs, and the device reports a failure. */
    void (*retire)(void *queue);
    /* Makes a retired queue as good as new, if it is idle. */
    bool (*revive)(void *queue);

    /* The host's memory, or its cgroup's limit. The first call reads several files. */
    size_t (*memory_limit)(void);
    /* A kernel for `launch`. It is immortal, and shared by callers with the same `fn`. */
    infiniStatus_t (*find_kernel)(infinirtCpuKernelFn_t fn, void **kernel);
    /* The table's `launch_kernel` for a grid of `blocks`, which is not 0. `queue` may be NULL. */
    infiniStatus_t (*launch)(void *queue, void *kernel, size_t blocks, const void *args,
                             size_t args_size);
} rt_host_table;

extern const rt_host_table rt_host RT_HIDDEN;

#endif
