/* The slots of rt_cpu_plugin that are defined beside their subject; see <infini/rt/plugin.h>. */
#ifndef RT_CPU_SLOTS_H
#define RT_CPU_SLOTS_H

#include "devices/cpu/cpu.h"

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
infiniStatus_t rt_cpu_memory_info(void *device, size_t *free_bytes, size_t *total_bytes);
infiniStatus_t rt_cpu_allocate(void *device, size_t size, void **ptr);
infiniStatus_t rt_cpu_free(void *device, void *ptr);
infiniStatus_t rt_cpu_address_reserve(void *device, size_t size, void **ptr);
infiniStatus_t rt_cpu_address_free(void *device, void *ptr, size_t size);
infiniStatus_t rt_cpu_map(void *device, void *ptr, size_t size);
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

#endif
