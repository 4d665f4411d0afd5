/* Pinned buffers that the library fills for a vendor's device to read. Never used under capture,
 * since a graph would keep their addresses. */
#ifndef RT_STAGING_H
#define RT_STAGING_H

#include "runtime/event.h"

struct rt_pool;

enum {
    RT_LEAST_STAGING_BYTES = 64 << 10,
    RT_STAGING_SIZES = 8, /* each twice the last */
    RT_MOST_STAGING_BYTES = RT_LEAST_STAGING_BYTES << (RT_STAGING_SIZES - 1)
};

typedef struct rt_staging {
    char *memory;
    unsigned size_index;
    rt_event *fence;
    bool in_flight; /* until the fence's record completes */
    struct rt_staging *next;
} rt_staging;

typedef struct {
    struct {
        rt_staging *oldest, *newest;
        size_t made;
    } queues[RT_STAGING_SIZES];
    _Atomic size_t bytes;
} rt_staging_cache;

/* An idle buffer of at least `size` bytes. It never waits: NULL means that all are busy and there
 * may be no more, and the caller does without. */
rt_staging *rt_staging_take(rt_device *device, size_t size);
/* Keeps the buffer from reuse until the work that is on `stream` now has ended. */
infiniStatus_t rt_staging_hold(rt_staging *buffer, rt_stream *stream);
infiniStatus_t rt_staging_wait(rt_staging *buffer);
void rt_staging_return(rt_device *device, rt_staging *buffer);
/* The caller is inside rt_guard_enter. */
void rt_staging_trim(struct rt_pool *pool, size_t keep_bytes);

#endif
