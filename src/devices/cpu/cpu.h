/* The built-in CPU device. These functions fill its plugin table (<infini/rt/plugin.h>) and the
 * host's table (runtime/host.h), which is all that the core knows of it.
 *
 * The NULL stream does its work in place, and `stream_create` makes an asynchronous queue; the core
 * asks for one only for a non-blocking stream. `copy_async` never stages. */
#ifndef RT_CPU_H
#define RT_CPU_H

#include "runtime/host.h"

extern const infinirtPlugin_t rt_cpu_plugin;

/* event.c */
infiniStatus_t rt_cpu_event_create(void *device, uint32_t flags, void **event);
infiniStatus_t rt_cpu_event_destroy(void *device, void *event);
infiniStatus_t rt_cpu_event_record(void *device, void *event, void *stream);
infiniStatus_t rt_cpu_event_synchronize(void *device, void *event);
infiniStatus_t rt_cpu_event_query(void *device, void *event, bool *done);
infiniStatus_t rt_cpu_event_elapsed(void *device, void *start, void *end, float *ms);
infiniStatus_t rt_cpu_stream_wait_event(void *device, void *stream, void *event);

/* memory.c */
enum { RT_CPU_HUGE_PAGE = 2 << 20 };
size_t rt_cpu_host_memory(void);
size_t rt_cpu_memory_limit(void);
infiniStatus_t rt_cpu_memory_info(void *device, size_t *free_bytes, size_t *total_bytes);
infiniStatus_t rt_cpu_allocate(void *device, size_t size, void **ptr);
infiniStatus_t rt_cpu_free(void *device, void *ptr);
infiniStatus_t rt_cpu_address_reserve(void *device, size_t size, void **ptr);
infiniStatus_t rt_cpu_address_free(void *device, void *ptr, size_t size);
infiniStatus_t rt_cpu_map(void *device, void *ptr, size_t size);
infiniStatus_t rt_cpu_map_pieces(void *device, void *ptr, size_t size, size_t piece);
infiniStatus_t rt_cpu_unmap(void *device, void *ptr, size_t size);

/* copy.c */
infiniStatus_t rt_cpu_copy(void *device, void *dst, const void *src, size_t size,
                           infinirtMemcpyKind_t kind);
infiniStatus_t rt_cpu_copy_async(void *device, void *stream, void *dst, const void *src,
                                 size_t size, infinirtMemcpyKind_t kind);
infiniStatus_t rt_cpu_copy_2d_async(void *device, void *stream, void *dst, size_t dst_pitch,
                                    const void *src, size_t src_pitch, size_t width, size_t height,
                                    infinirtMemcpyKind_t kind);
infiniStatus_t rt_cpu_fill_async(void *device, void *stream, void *ptr, uint8_t value, size_t size);

/* kernel.c */
infiniStatus_t rt_cpu_launch_kernel(void *device, void *stream, void *kernel,
                                    const infinirtLaunchConfig_t *config, const void *args,
                                    size_t args_size);

infiniStatus_t rt_cpu_kernel_find(infinirtCpuKernelFn_t fn, void **kernel);
infiniStatus_t rt_cpu_launch(void *queue, void *kernel, size_t blocks, const void *args,
                             size_t args_size);

/* queue.c */
infiniStatus_t rt_cpu_task_reserve(void *queue, rt_task_fn fn, size_t size, void **payload);
uint64_t rt_cpu_task_commit(void *queue);
void rt_cpu_queue_retire(void *queue);
bool rt_cpu_queue_revive(void *queue);

#endif
