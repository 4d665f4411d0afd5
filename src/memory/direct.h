/* Device memory that is not pooled. */
#ifndef RT_DIRECT_H
#define RT_DIRECT_H

#include "memory/allocation.h"

/* Refuses at once a size above `limit`, or one that the device could never hold. */
infiniStatus_t rt_check_possible_size(rt_device *device, size_t size, size_t limit);

/* The plugin's `allocate`, for which the caches give way. */
infiniStatus_t rt_direct_allocate(rt_device *device, size_t size, void **base);

/* infinirtFreeAsync of memory that is not the pool's, which the caller has claimed in `state`. */
infiniStatus_t rt_direct_free_on_stream(rt_allocation *record, uint64_t state, rt_stream *stream,
                                        rt_mode mode);

#endif
