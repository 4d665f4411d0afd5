/* One device's pool, for the files that make it up. */
#ifndef RT_DEVICE_POOL_H
#define RT_DEVICE_POOL_H

#include "memory/pinned.h"
#include "memory/pool/cache.h"
#include "memory/pool/pool.h"
#include "memory/staging.h"

typedef struct rt_pool {
    /* The caches that may hold freed blocks. It is walked without the lock too. */
    _Atomic(rt_stream_cache *) active;
    _Atomic size_t release_threshold;
    pthread_mutex_t commit_lock; /* for reserved memory; it is never held with `lock` */

    _Alignas(64) pthread_mutex_t lock;
    rt_heap heap;
    rt_stream_cache *caches, *thread_caches;
    /* For blocks that only a wait for the whole device can show to be idle. */
    rt_stream_cache *orphans;
    /* Caches report their changes late, so `live_bytes` may dip below 0. */
    ptrdiff_t live_bytes, peak_live_bytes;
    size_t held_bytes, peak_reserved_bytes;
    _Atomic size_t arena_bytes;
    size_t slack; /* how far past its budget it may grow; see pool_grow.c */

    rt_pinned_cache pinned;
    rt_staging_cache staging;
} rt_pool;

#define RT_FOR_ACTIVE_CACHES(cache, pool)                                                          \
    for (rt_stream_cache * (cache) = (pool)->active; (cache); (cache) = (cache)->next_active)

extern rt_pool rt_cpu_pool RT_HIDDEN;

/* NULL before the device's first use of it. */
static inline rt_pool *rt_pool_if_any(rt_device *device) {
    return rt_is_cpu(device) ? &rt_cpu_pool
                             : atomic_load_explicit(&device->pool, memory_order_acquire);
}

infiniStatus_t rt_pool_of(rt_device *device, rt_pool **pool);
/* Fails for a GPU in a forked child, where its pool's locks may be held for ever. */
infiniStatus_t rt_pool_check_process(rt_device *device);

/* cache.c */

infiniStatus_t rt_cache_of(rt_pool *pool, rt_stream *stream, rt_stream_cache **cache);
infiniStatus_t rt_cache_of_orphans(rt_pool *pool, rt_stream_cache **cache);
/* Stops the cache that lent a live block from taking it back, unless it has left `state`. */
void rt_cache_recall(rt_allocation *block, uint64_t state);
/* The pool is locked for the rest. This one counts the cache's changes to the live bytes. */
void rt_cache_count(rt_pool *pool, rt_stream_cache *cache);
/* Lets blocks be parked in it. */
void rt_cache_activate(rt_pool *pool, rt_stream_cache *cache);
/* Counts every cache, and takes those that hold nothing off the list, so that idle streams cost
 * nothing. */
void rt_cache_deactivate_empty(rt_pool *pool);
/* These also move parked blocks to the heap. */
void rt_cache_flush(rt_pool *pool, rt_stream_cache *cache);
void rt_cache_flush_large(rt_pool *pool, rt_stream_cache *cache);
/* Makes its finished frees idle. */
void rt_cache_settle(rt_pool *pool, rt_stream_cache *cache);
/* Gives the heap a block that was freed on the cache's stream. */
void rt_cache_put(rt_pool *pool, rt_stream_cache *cache, rt_allocation *block, uint64_t ticket);

/* pool.c */

/* The pool is locked for these four. */
void rt_pool_count_live(rt_pool *pool, ptrdiff_t bytes);
void rt_pool_count_reserved(rt_pool *pool);
/* Flushes and settles every cache. */
void rt_pool_gather(rt_pool *pool);
/* Unlocks it, and traces its figures. */
void rt_pool_unlock(rt_pool *pool);
/* Finds out which frees have finished, with calls that disturb no capture. */
void rt_pool_probe(rt_pool *pool, bool wait);
/* Freed bytes that it keeps, idle or not. */
size_t rt_pool_cached_bytes(rt_pool *pool);
/* infinirtMemPoolTrim. */
void rt_pool_trim(rt_pool *pool, size_t keep_bytes);
/* rt_pool_make_room in steps: it waits for pending frees or, if `drain`, for the whole device. */
void rt_pool_reclaim(rt_pool *pool, bool drain);
/* Adds the pool's figures to the message of a failed allocation. */
infiniStatus_t rt_pool_fail_no_room(rt_device *device, size_t size);

/* pool_grow.c */

/* Takes a block out of the heap and counts it as live. Under any capture it has no pending work. */
infiniStatus_t rt_pool_take(rt_pool *pool, rt_stream_cache *cache, size_t extent, rt_mode mode,
                            rt_allocation **block);

/* pool_async.c */

/* Frees a live block once the device is idle. */
infiniStatus_t rt_pool_free_when_idle(rt_allocation *block, uint64_t state);

/* pool_graph.c */

/* The capture that the stream is in; 0 if there is none, or if the vendor does not tell them apart.
 */
uint64_t rt_capture_of_stream(rt_stream *stream, rt_mode mode);
/* Frees a claimed block on a stream that is recording or being captured. */
infiniStatus_t rt_pool_free_into_graph(rt_pool *pool, rt_allocation *block, uint64_t state,
                                       rt_stream *stream, rt_mode mode);
/* A temporary that this capture has freed on the cache's stream, counted as live. Or else NULL,
 * and then `*extent` may be raised, so that temporaries which keep growing need few blocks. */
rt_allocation *rt_pool_reuse_graph_temp(rt_pool *pool, rt_stream_cache *cache, uint64_t capture,
                                        size_t *extent);

#endif
