#include <stdlib.h>
#include <string.h>

#include "memory/pool/device_pool.h"

enum { CACHE_LINE = 64 };

/* The pool is locked. */
static rt_stream_cache *create(rt_pool *pool, rt_timeline *timeline) {
    rt_stream_cache *cache = aligned_alloc(CACHE_LINE, rt_align_up(sizeof *cache, CACHE_LINE));
    if (cache) {
        memset(cache, 0, sizeof *cache);
        cache->timeline = timeline;
        cache->padding = pool->heap.device->ops.block_padding;
        cache->next = pool->caches;
        pool->caches = cache;
    }
    return cache;
}

static pthread_key_t thread_key;
static bool has_thread_key;

/* Its parked blocks wait for the next thread, or for the heap to want them. */
static void leave_thread_cache(void *cache) {
    rt_thread.pool_cache = NULL;
    ((rt_stream_cache *)cache)->unowned = true;
}

static rt_stream_cache *adopt_thread_cache(rt_pool *pool) {
    has_thread_key = has_thread_key || pthread_key_create(&thread_key, leave_thread_cache) == 0;
    rt_stream_cache *cache = pool->thread_caches;
    while (cache && !cache->unowned) {
        cache = cache->next_of_threads;
    }
    if (!cache && (cache = create(pool, &rt_inner_stream.timeline))) {
        cache->next_of_threads = pool->thread_caches;
        pool->thread_caches = cache;
    }
    if (cache) {
        /* If its thread's end would go unseen it stays on offer, and is safely shared. */
        cache->unowned = !has_thread_key || pthread_setspecific(thread_key, cache) != 0;
    }
    return cache;
}

infiniStatus_t rt_cache_of(rt_pool *pool, rt_stream *stream, rt_stream_cache **cache) {
    bool plain = stream->kind == RT_STREAM_INLINE;
    *cache = plain ? rt_thread.pool_cache : stream->cache;
    if (*cache) {
        return RT_OK;
    }
    pthread_mutex_lock(&pool->lock);
    if (plain) {
        *cache = adopt_thread_cache(pool);
        rt_thread.pool_cache = *cache;
    } else if (!(*cache = stream->cache)) {
        stream->cache = *cache = create(pool, &stream->timeline);
    }
    pthread_mutex_unlock(&pool->lock);
    return *cache ? RT_OK : rt_fail_no_memory();
}

infiniStatus_t rt_cache_of_orphans(rt_pool *pool, rt_stream_cache **cache) {
    pthread_mutex_lock(&pool->lock);
    *cache = pool->orphans =
        pool->orphans ? pool->orphans : create(pool, &pool->heap.device->timeline);
    pthread_mutex_unlock(&pool->lock);
    return *cache ? RT_OK : rt_fail_no_memory();
}

void rt_cache_recall(rt_allocation *block, uint64_t state) {
    rt_stream_cache *cache = block->cache;
    if (cache) {
        rt_spin_lock(&cache->locked);
        if (rt_allocation_state(block) == state) {
            atomic_store_explicit(&block->cache, NULL, memory_order_relaxed);
        }
        rt_spin_unlock(&cache->locked);
    }
}

static void count_locked(rt_pool *pool, rt_stream_cache *cache) {
    rt_pool_count_live(pool, cache->peak_change);
    rt_pool_count_live(pool, cache->live_change - cache->peak_change);
    cache->live_change = cache->peak_change = 0;
}

void rt_cache_count(rt_pool *pool, rt_stream_cache *cache) {
    rt_spin_lock(&cache->locked);
    count_locked(pool, cache);
    rt_spin_unlock(&cache->locked);
}

void rt_cache_activate(rt_pool *pool, rt_stream_cache *cache) {
    if (!cache->is_active) {
        rt_spin_lock(&cache->locked);
        cache->is_active = true;
        rt_spin_unlock(&cache->locked);
        cache->next_active = (rt_stream_cache *)pool->active;
        pool->active = cache;
    }
}

/* A cache that leaves keeps its link, so a walk that has come to it still finds the rest. */
void rt_cache_deactivate_empty(rt_pool *pool) {
    for (_Atomic(rt_stream_cache *) *link = &pool->active; *link;) {
        rt_stream_cache *cache = *link;
        rt_spin_lock(&cache->locked);
        count_locked(pool, cache);
        cache->is_active = cache->pending.by_ticket.root ||
                           memchr(cache->has_parked, true, sizeof cache->has_parked);
        rt_spin_unlock(&cache->locked);
        if (cache->is_active) {
            link = &cache->next_active;
        } else {
            *link = (rt_stream_cache *)cache->next_active;
        }
    }
}

void rt_cache_put(rt_pool *pool, rt_stream_cache *cache, rt_allocation *block, uint64_t ticket) {
    if (RT_UNLIKELY(block->lent_to_graph)) {
        block->freed_on = cache;
        block->ticket = ticket;
        pool->held_bytes += rt_allocation_extent(block);
    } else if (ticket <= rt_timeline_reached(cache->timeline)) {
        rt_heap_put(block, &pool->heap.idle, 0);
    } else {
        rt_heap_put(block, &cache->pending, ticket);
        rt_cache_activate(pool, cache);
    }
}

static rt_allocation *take_parked(rt_stream_cache *cache, size_t doubling, rt_allocation *blocks) {
    cache->has_parked[doubling] = false;
    for (size_t bin = doubling * 8; bin < doubling * 8 + 8; bin++) {
        while (cache->parked[bin]) {
            rt_allocation *block = cache->parked[bin];
            cache->parked[bin] = block->next;
            atomic_store_explicit(&block->cache, NULL, memory_order_relaxed);
            block->next = blocks;
            blocks = block;
        }
    }
    return blocks;
}

static void flush_from(rt_pool *pool, rt_stream_cache *cache, size_t least_size) {
    size_t extent = 0;
    rt_allocation *blocks = NULL;
    rt_spin_lock(&cache->locked);
    count_locked(pool, cache);
    for (size_t doubling = rt_size_class(least_size, &extent) / 8;
         doubling < RT_COUNT(cache->has_parked); doubling++) {
        if (cache->has_parked[doubling]) {
            blocks = take_parked(cache, doubling, blocks);
        }
    }
    rt_spin_unlock(&cache->locked);
    while (blocks) {
        rt_allocation *block = blocks;
        blocks = block->next;
        rt_cache_put(pool, cache, block, block->ticket);
    }
}

void rt_cache_flush(rt_pool *pool, rt_stream_cache *cache) { flush_from(pool, cache, 1); }

void rt_cache_flush_large(rt_pool *pool, rt_stream_cache *cache) {
    flush_from(pool, cache, RT_LARGEST_SMALL_BLOCK + 1);
}

void rt_cache_settle(rt_pool *pool, rt_stream_cache *cache) {
    rt_heap_settle(&pool->heap, &cache->pending, rt_timeline_reached(cache->timeline));
}
