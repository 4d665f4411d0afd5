/* A kernel is a function, and what its launches have been measured to cost. */
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "base/error.h"
#include "devices/cpu/queue.h"
#include "threads/parallel_for.h"

enum { GRID_CLASSES = 32, BUCKETS = 256 };

typedef struct cpu_kernel {
    infinirtCpuKernelFn_t fn;
    struct cpu_kernel *next_in_bucket;
    rt_loop_cost costs[GRID_CLASSES]; /* one for each power of two of blocks */
} cpu_kernel;

typedef struct {
    cpu_kernel *kernel;
    size_t blocks;
    _Alignas(16) char args[];
} kernel_task;

static _Atomic(cpu_kernel *) buckets[BUCKETS];

infiniStatus_t rt_cpu_kernel_find(infinirtCpuKernelFn_t fn, void **kernel) {
    _Atomic(cpu_kernel *) *bucket = &buckets[(uintptr_t)fn / 16 % BUCKETS];
    for (;;) {
        cpu_kernel *first = *bucket;
        for (cpu_kernel *known = first; known; known = known->next_in_bucket) {
            if (known->fn == fn) {
                *kernel = known;
                return RT_OK;
            }
        }
        cpu_kernel *made = malloc(sizeof *made);
        if (!made) {
            return rt_fail_no_memory();
        }
        *made = (cpu_kernel){.fn = fn, .next_in_bucket = first};
        if (!atomic_compare_exchange_strong(bucket, &first, made)) {
            free(made);
        }
    }
}

static inline infiniStatus_t run_blocks(cpu_kernel *kernel, size_t blocks, const void *args) {
    size_t grid_class = (size_t)(63 - __builtin_clzll(blocks)) % GRID_CLASSES;
    return rt_parallel_for(&kernel->costs[grid_class], blocks, kernel->fn, args);
}

static infiniStatus_t run_kernel(void *payload, bool skipped) {
    kernel_task *task = payload;
    return skipped ? RT_OK : run_blocks(task->kernel, task->blocks, task->args);
}

__attribute__((noinline)) static infiniStatus_t
run_with_aligned_args(cpu_kernel *kernel, size_t blocks, const void *args, size_t args_size) {
    _Alignas(16) char aligned[args_size];
    return run_blocks(kernel, blocks, memcpy(aligned, args, args_size));
}

__attribute__((noinline)) static infiniStatus_t
enqueue(rt_queue *queue, cpu_kernel *kernel, size_t blocks, const void *args, size_t args_size) {
    rt_task *header;
    RT_TRY(rt_queue_reserve(queue, run_kernel, sizeof(kernel_task) + args_size, &header));
    header->fp_mode = rt_fp_mode_get();
    kernel_task *task = (kernel_task *)(header + 1);
    task->kernel = kernel;
    task->blocks = blocks;
    rt_copy_small(task->args, args, args_size);
    rt_queue_commit(queue);
    return RT_OK;
}

infiniStatus_t rt_cpu_launch(void *queue, void *kernel, size_t blocks, const void *args,
                             size_t args_size) {
    if (queue) {
        return enqueue(queue, kernel, blocks, args, args_size);
    }
    return RT_UNLIKELY((uintptr_t)args % 16 && args_size)
               ? run_with_aligned_args(kernel, blocks, args, args_size)
               : run_blocks(kernel, blocks, args);
}

infiniStatus_t rt_cpu_launch_kernel(void *device, void *stream, void *kernel,
                                    const infinirtLaunchConfig_t *config, const void *args,
                                    size_t args_size) {
    (void)device;
    size_t blocks = (size_t)config->grid[0] * config->grid[1] * config->grid[2];
    return rt_cpu_launch(stream, kernel, blocks, args, args_size);
}
