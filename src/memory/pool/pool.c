/* A device's pool as a whole: its figures, trimming, and fork. */
#include <stdlib.h>

#include "memory/pool/device_pool.h"
#include "runtime/entry.h"
#include "runtime/guard.h"
#include "runtime/wait.h"
#include "trace/trace.h"

#define NEW_POOL(owner)                                                                            \
    {                                                                                              \
        .release_threshold = SIZE_MAX, .lock = PTHREAD_MUTEX_INITIALIZER,                          \
        .commit_lock = PTHREAD_MUTEX_INITIALIZER, .heap.device = (owner)                           \
    }

rt_pool rt_cpu_pool = NEW_POOL(&rt_cpu);

static void lock_for_fork(void) {
    pthread_mutex_lock(&rt_cpu_pool.commit_lock);
    pthread_mutex_lock(&rt_cpu_pool.lock);
    for (rt_stream_cache *cache = rt_cpu_pool.caches; cache; cache = cache->next) {
        rt_spin_lock(&cache->locked);
    }
    rt_registry_lock();
}

static void unlock_after_fork(void) {
    rt_registry_unlock();
    for (rt_stream_cache *cache = rt_cpu_pool.caches; cache; cache = cache->next) {
        rt_spin_unlock(&cache->locked);
    }
    pthread_mutex_unlock(&rt_cpu_pool.lock);
    pthread_mutex_unlock(&rt_cpu_pool.commit_lock);
}

__attribute__((constructor)) static void guard_fork(void) {
    pthread_atfork(lock_for_fork, unlock_after_fork, unlock_after_fork);
}

infiniStatus_t rt_pool_check_process(rt_device *device) {
    return device->is_inherited ? RT_ON_DEVICE(device, RT_OK) : RT_OK;
}

infiniStatus_t rt_pool_of(rt_device *device, rt_pool **pool) {
    RT_TRY(rt_pool_check_process(device));
    *pool = rt_pool_if_any(device);
    if (*pool) {
        return RT_OK;
    }
    rt_pool *made = aligned_alloc(_Alignof(rt_pool), sizeof *made);
    if (!made) {
        return rt_fail_no_memory();
    }
    *made = (rt_pool)NEW_POOL(device);
    if (atomic_compare_exchange_strong(&device->pool, pool, made)) {
        *pool = made;
    } else {
        free(made);
    }
    return RT_OK;
}

static size_t reserved_bytes(rt_pool *pool) {
    return pool->heap.reserved_bytes + pool->arena_bytes;
}

static size_t live_bytes(const rt_pool *pool) { return (size_t)RT_MAX(pool->live_bytes, 0); }

static size_t cached_bytes(rt_pool *pool) {
    size_t used = live_bytes(pool) + pool->held_bytes;
    size_t reserved = pool->heap.reserved_bytes;
    return reserved > used ? reserved - used : 0;
}

void rt_pool_count_live(rt_pool *pool, ptrdiff_t bytes) {
    pool->live_bytes += bytes;
    /* Frees that other caches have yet to report could make it seem more than there is. */
    ptrdiff_t live = RT_MIN(pool->live_bytes, (ptrdiff_t)pool->heap.reserved_bytes);
    pool->peak_live_bytes = RT_MAX(pool->peak_live_bytes, live);
}

void rt_pool_count_reserved(rt_pool *pool) {
    size_t reserved = reserved_bytes(pool);
    pool->peak_reserved_bytes = RT_MAX(pool->peak_reserved_bytes, reserved);
}

void rt_pool_unlock(rt_pool *pool) {
    size_t live = live_bytes(pool);
    pthread_mutex_unlock(&pool->lock);
    if (RT_UNLIKELY(rt_tracing)) {
        rt_trace_pool(pool->heap.device->name, live, reserved_bytes(pool));
    }
}

size_t rt_pool_cached_bytes(rt_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    rt_cache_deactivate_empty(pool);
    size_t cached = cached_bytes(pool);
    pthread_mutex_unlock(&pool->lock);
    return cached;
}

void rt_pool_gather(rt_pool *pool) {
    RT_FOR_ACTIVE_CACHES(cache, pool) {
        rt_cache_flush(pool, cache);
        rt_cache_settle(pool, cache);
    }
    rt_cache_deactivate_empty(pool);
}

void rt_pool_probe(rt_pool *pool, bool wait) {
    RT_FOR_ACTIVE_CACHES(cache, pool) {
        /* A task that waited for other queues could be waiting for itself. */
        if (wait && !(rt_is_cpu(pool->heap.device) && rt_inside_queued_work())) {
            rt_point_wait(rt_timeline_latest(cache->timeline));
        } else {
            rt_point_poll(rt_timeline_latest(cache->timeline));
        }
    }
}

/* During a capture it keeps everything: a vendor's free may wait for the whole device. */
static void trim(rt_pool *pool, size_t keep_bytes) {
    rt_device *device = pool->heap.device;
    if (!rt_guard_enter(device)) {
        return;
    }
    pthread_mutex_lock(&pool->lock);
    rt_cache_deactivate_empty(pool);
    if (keep_bytes == 0 || cached_bytes(pool) > keep_bytes) {
        rt_pool_gather(pool);
        size_t cached = cached_bytes(pool);
        rt_heap_release(&pool->heap, cached - RT_MIN(cached, keep_bytes), 0, 0);
    }
    rt_pool_unlock(pool);
    rt_guard_leave(device);
}

void rt_pool_trim(rt_pool *pool, size_t keep_bytes) {
    rt_deferred_sweep(pool->heap.device, RT_VENDOR_FREE);
    rt_pool_probe(pool, false);
    trim(pool, keep_bytes);
    if (rt_guard_enter(pool->heap.device)) {
        rt_staging_trim(pool, keep_bytes);
        size_t staging_bytes = pool->staging.bytes;
        rt_pinned_trim(pool, keep_bytes - RT_MIN(keep_bytes, staging_bytes));
        rt_guard_leave(pool->heap.device);
    }
}

void rt_pool_reclaim(rt_pool *pool, bool drain) {
    bool waited = false;
    if (drain) {
        rt_device_drain(pool->heap.device, false, &waited);
    }
    rt_pool_probe(pool, true);
    rt_pool_trim(pool, 0);
}

void rt_pool_make_room(rt_device *device) {
    rt_pool *pool = NULL;
    if (rt_pool_of(device, &pool) == RT_OK) {
        rt_pool_reclaim(pool, true);
    }
}

void rt_pool_release_idle(rt_device *device) {
    rt_pool *pool = rt_pool_if_any(device);
    if (pool) {
        rt_pool_trim(pool, 0);
    }
}

void rt_pool_apply_threshold(rt_device *device) {
    rt_pool *pool = rt_pool_if_any(device);
    if (pool && pool->release_threshold != SIZE_MAX) {
        trim(pool, pool->release_threshold);
    }
}

void rt_pool_stream_retired(rt_stream *stream) {
    rt_pool *pool = NULL;
    if (stream->cache && rt_pool_of(stream->device, &pool) == RT_OK) {
        pthread_mutex_lock(&pool->lock);
        rt_cache_flush(pool, stream->cache);
        pthread_mutex_unlock(&pool->lock);
    }
}

void rt_pool_count_arena(rt_device *device, ptrdiff_t bytes) {
    rt_pool *pool = NULL;
    if (rt_pool_of(device, &pool) == RT_OK) {
        pthread_mutex_lock(&pool->lock);
        /* Growth goes uncounted if there was no memory for the pool itself. */
        pool->arena_bytes = (size_t)RT_MAX((ptrdiff_t)pool->arena_bytes + bytes, 0);
        rt_pool_count_reserved(pool);
        rt_pool_unlock(pool);
    }
}

size_t rt_pool_reserved_bytes(rt_device *device) {
    rt_pool *pool = rt_pool_if_any(device);
    return pool ? reserved_bytes(pool) : 0;
}

static infinirtMemPoolStats_t read_stats(rt_pool *pool) {
    infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
    stats.cached_host_bytes = pool->pinned.bytes + pool->staging.bytes;
    pthread_mutex_lock(&pool->lock);
    rt_pool_gather(pool);
    stats.live_bytes = live_bytes(pool);
    stats.cached_bytes = cached_bytes(pool);
    stats.graph_held_bytes = pool->held_bytes + pool->arena_bytes;
    stats.reserved_bytes = reserved_bytes(pool);
    stats.peak_live_bytes = (size_t)pool->peak_live_bytes;
    stats.peak_reserved_bytes = RT_MAX(pool->peak_reserved_bytes, stats.reserved_bytes);
    stats.largest_free_bytes = rt_heap_longest_run(&pool->heap, &pool->heap.idle);
    RT_FOR_ACTIVE_CACHES(cache, pool) {
        size_t longest = rt_heap_longest_run(&pool->heap, &cache->pending);
        stats.largest_free_bytes = RT_MAX(stats.largest_free_bytes, longest);
    }
    pthread_mutex_unlock(&pool->lock);
    return stats;
}

infiniStatus_t rt_pool_fail_no_room(rt_device *device, size_t size) {
    rt_pool *pool = rt_pool_if_any(device);
    infinirtMemPoolStats_t stats = pool ? read_stats(pool) : (infinirtMemPoolStats_t){0};
    return rt_fail_on(device, INFINI_STATUS_OUT_OF_MEMORY,
                      "out of memory for %zu bytes, with %zu live, %zu cached, %zu graph-held and "
                      "%zu largest-free bytes in the pool: %s",
                      size, stats.live_bytes, stats.cached_bytes, stats.graph_held_bytes,
                      stats.largest_free_bytes, rt_error_text());
}

static infiniStatus_t get_stats(infinirtMemPoolStats_t *stats) {
    RT_REQUIRE_POINTER(stats);
    rt_pool *pool = NULL;
    RT_TRY(rt_pool_of(rt_current_device(), &pool));
    rt_deferred_sweep(pool->heap.device, RT_BOOKKEEPING);
    infinirtMemPoolStats_t value = read_stats(pool);
    return rt_fill_sized(stats, &value, sizeof value);
}

static infiniStatus_t trim_current(size_t keep_bytes) {
    rt_pool *pool = NULL;
    RT_TRY(rt_pool_of(rt_current_device(), &pool));
    rt_pool_trim(pool, keep_bytes);
    return RT_OK;
}

static infiniStatus_t set_release_threshold(size_t keep_bytes) {
    rt_pool *pool = NULL;
    RT_TRY(rt_pool_of(rt_current_device(), &pool));
    pool->release_threshold = keep_bytes;
    return RT_OK;
}

infiniStatus_t infinirtMemPoolGetStats(infinirtMemPoolStats_t *stats) {
    RT_ENTRY(get_stats(stats));
}

infiniStatus_t infinirtMemPoolTrim(size_t keep_bytes) { RT_ENTRY(trim_current(keep_bytes)); }

infiniStatus_t infinirtMemPoolSetReleaseThreshold(size_t keep_bytes) {
    RT_ENTRY(set_release_threshold(keep_bytes));
}
