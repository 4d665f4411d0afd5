/* Users' pinned host memory, which is slow to get and so is kept between uses. */
#ifndef RT_PINNED_H
#define RT_PINNED_H

#include "memory/allocation.h"

struct rt_pool;

typedef struct {
    rt_tree by_size;
    _Atomic size_t bytes;
} rt_pinned_cache;

/* Takes back a record from infinirtMallocHost, once the device has finished with it. */
void rt_pinned_keep(rt_deferred *deferred);
/* The caller is inside rt_guard_enter. */
void rt_pinned_trim(struct rt_pool *pool, size_t keep_bytes);

#endif
