/* One device's pool, for the files that make it up. Locks are taken in this order: the capture
 * gate, the pool's, a cache's, the registry's. */
#ifndef RT_DEVICE_POOL_H
#define RT_DEVICE_POOL_H

#include "memory/pinned.h"
#include "memory/pool/cache.h"
#include "memory/pool/pool.h"
#include "memory/staging.h"

typedef struct rt_pool {
    /* Every free reads the epoch, so it keeps clear of what the lock guards. */
    _Alignas(64) _Atomic uint64_t epoch;
    _Atomic uint64_t done; /* tickets up to this are idle, on every stream */
    _Atomic(rt_stream_cache *) caches;
    _Atomic size_t release_threshold;
    _Atomic(rt_stream *) private_streams[2]; /* blocking, and not */

    _Alignas(64) pthread_mutex_t lock;
    rt_heap heap;
    /* Blocks that a graph has let go, and whose stream may be gone. */
    rt_stream_cache *orphans;
    size_t orphaned_bytes;   /* since the last sweep was asked for */
    rt_pool_mark sweep_mark; /* 0 unless `sweep` is waiting */
    rt_cleanup sweep;
    /* Caches report their changes late, so `live_bytes` may dip below 0. */
    ptrdiff_t live_bytes, peak_live_bytes;
    size_t held_bytes, peak_reserved_bytes;
    _Atomic size_t arena_bytes;
    size_t slack; /* how far past its budget it may grow; see pool_grow.c */

    rt_pinned_cache pinned;
    rt_staging_cache staging;
} rt_pool;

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
/* These also move parked blocks to the heap. */
void rt_cache_flush(rt_pool *pool, rt_stream_cache *cache);
void rt_cache_flush_large(rt_pool *pool, rt_stream_cache *cache);
/* Makes its finished frees idle. */
void rt_cache_settle(rt_pool *pool, rt_stream_cache *cache);
/* Gives the heap a block that was freed on the cache's stream. */
void rt_cache_put(rt_pool *pool, rt_stream_cache *cache, rt_allocation *block, uint64_t ticket);

/* order.c: learning which frees have finished. The pool is not locked. */

uint64_t rt_cache_done(rt_pool *pool, rt_stream_cache *cache);
/* Finds out what it can with calls that disturb no capture. */
void rt_cache_probe(rt_pool *pool, rt_stream_cache *cache, bool wait);
/* A ticket for a free that is not parked, on a stream that is not capturing. */
infiniStatus_t rt_cache_order_free(rt_pool *pool, rt_stream_cache *cache, uint64_t *ticket);
/* Before a stream made elsewhere reuses what was freed under its handle. */
infiniStatus_t rt_cache_order_reuse(rt_pool *pool, rt_stream_cache *cache);

/* pool.c */

/* The pool is locked for these four. */
void rt_pool_count_caches(rt_pool *pool);
void rt_pool_count_live(rt_pool *pool, ptrdiff_t bytes);
void rt_pool_count_reserved(rt_pool *pool);
/* Flushes and settles every cache. */
void rt_pool_gather(rt_pool *pool);
/* Unlocks it, and traces its figures. */
void rt_pool_unlock(rt_pool *pool);
void rt_pool_probe(rt_pool *pool, bool wait);
/* rt_pool_make_room in steps: it waits for pending frees or, if `drain`, for the whole device. */
void rt_pool_reclaim(rt_pool *pool, bool drain);
/* Adds the pool's figures to the message of a failed allocation. */
infiniStatus_t rt_pool_fail_no_room(rt_device *device, size_t size);

/* pool_grow.c */

/* Takes a block out of the heap and counts it as live. Under any capture it has no pending work. */
infiniStatus_t rt_pool_take(rt_pool *pool, rt_stream_cache *cache, size_t extent,
                            infinirtCaptureStatus_t capture, rt_allocation **block);

/* pool_async.c */

/* Frees a live block once the device is idle. */
infiniStatus_t rt_pool_free_when_idle(rt_allocation *block, uint64_t state);

#endif
