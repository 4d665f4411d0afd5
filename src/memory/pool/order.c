/* Learning which of a stream's frees have finished, and which other streams may count on them. */
#include "devices/cpu/cpu.h"
#include "memory/pool/device_pool.h"
#include "work/wait.h"

/* A mark is a cache's index, or 0 for the whole device, above a ticket. */
enum { TICKET_BITS = 46, MOST_MARKED_CACHES = 1 << (64 - TICKET_BITS) };

static uint64_t ticket_of(rt_pool_mark mark) { return mark & ((UINT64_C(1) << TICKET_BITS) - 1); }

static void raise_to(_Atomic uint64_t *value, uint64_t least) {
    uint64_t seen = atomic_load(value);
    while (seen < least && !atomic_compare_exchange_weak(value, &seen, least)) {
    }
}

uint64_t rt_cache_done(rt_pool *pool, rt_stream_cache *cache) {
    uint64_t own = cache->done;
    uint64_t all = pool->done;
    /* Without a device-wide wait, only the streams that we made are synchronised. */
    bool missed = cache->stream && cache->stream->foreign && !pool->heap.device->ops.synchronize;
    return missed ? own : RT_MAX(own, all);
}

/* A ticket that covers the cache's frees so far and no later ones; 0 if all have finished. */
static uint64_t close_epoch(rt_pool *pool, rt_stream_cache *cache) {
    uint64_t latest = cache->latest;
    if (latest <= rt_cache_done(pool, cache)) {
        return 0;
    }
    raise_to(&pool->epoch, latest + 1);
    return latest;
}

rt_pool_mark rt_pool_mark_frees(rt_device *device, rt_stream *stream) {
    rt_pool *pool = rt_pool_if_any(device);
    if (!stream) {
        return pool && pool->caches ? atomic_fetch_add(&pool->epoch, 1) : 0;
    }
    rt_stream_cache *cache = stream->cache;
    /* A foreign handle may have stood for another stream at the time of the free. */
    if (!cache || stream->foreign || cache->index >= MOST_MARKED_CACHES) {
        return 0;
    }
    uint64_t ticket = close_epoch(pool, cache);
    return ticket ? (uint64_t)cache->index << TICKET_BITS | ticket : 0;
}

static rt_stream_cache *marked_cache(rt_pool *pool, rt_pool_mark mark) {
    rt_stream_cache *cache = pool->caches;
    while (cache->index != mark >> TICKET_BITS) {
        cache = cache->next;
    }
    return cache;
}

void rt_pool_reached(rt_device *device, rt_pool_mark mark) {
    if (mark) {
        rt_pool *pool = rt_pool_if_any(device);
        raise_to(mark >> TICKET_BITS ? &marked_cache(pool, mark)->done : &pool->done,
                 ticket_of(mark));
    }
}

void rt_pool_ordered_after(rt_stream *stream, rt_pool_mark mark) {
    if (rt_stream_is_plain(stream)) {
        rt_pool_reached(stream->device, mark); /* the call itself has waited */
        return;
    }
    rt_pool *pool = rt_pool_if_any(stream->device);
    rt_stream_cache *cache = NULL;
    if (!mark || stream->foreign || rt_cache_of(pool, stream, &cache) != RT_OK) {
        return;
    }
    rt_free_set *set = &marked_cache(pool, mark)->pending;
    if (set == &cache->pending) {
        return;
    }
    rt_cache_lock(cache);
    size_t slot = 0;
    while (slot < RT_COUNT(cache->followed) && cache->followed[slot].set != set) {
        slot++;
    }
    if (slot == RT_COUNT(cache->followed)) {
        slot = cache->next_followed++ % RT_COUNT(cache->followed);
        cache->followed[slot] = (rt_grant){set, 0};
    }
    cache->followed[slot].up_to = RT_MAX(cache->followed[slot].up_to, ticket_of(mark));
    rt_cache_unlock(cache);
}

/* The rest run under the fence's lock. */

static infiniStatus_t need_fence(rt_pool *pool, rt_stream_cache *cache) {
    return cache->fence ? RT_OK : rt_fence_create(pool->heap.device, &cache->fence);
}

static void check_fence(rt_pool *pool, rt_stream_cache *cache, bool wait) {
    bool done = cache->fence_ticket <= rt_cache_done(pool, cache);
    if (!done && wait) {
        done = rt_event_synchronize(cache->fence) == RT_OK;
    } else if (!done && pool->heap.device->ops.event_query &&
               rt_event_query(cache->fence, &done) != RT_OK) {
        done = false;
    }
    if (done) {
        raise_to(&cache->done, cache->fence_ticket);
        cache->fence_ticket = 0;
    }
}

static void record_fence(rt_pool *pool, rt_stream_cache *cache) {
    uint64_t ticket = close_epoch(pool, cache);
    if (ticket && need_fence(pool, cache) == RT_OK) {
        cache->fence_ticket = rt_fence_unless_capturing(cache->fence, cache->stream) ? ticket : 0;
    }
}

/* A CPU queue that is full would block a record, so other threads only ask whether it is idle. */
static void probe_cpu_queue(rt_pool *pool, rt_stream_cache *cache, bool wait) {
    uint64_t ticket = close_epoch(pool, cache);
    if (ticket && (wait ? rt_stream_drain(cache->stream) == RT_OK
                        : rt_cpu_queue_is_idle(cache->stream->native))) {
        raise_to(&cache->done, ticket);
    }
}

void rt_cache_probe(rt_pool *pool, rt_stream_cache *cache, bool wait) {
    rt_stream *stream = cache->stream;
    if (!stream || cache->latest <= rt_cache_done(pool, cache)) {
        return;
    }
    if (rt_is_cpu(stream->device)) {
        /* An operation that waited for its own stream would wait for ever. */
        probe_cpu_queue(pool, cache, wait && !rt_inside_queued_work());
        wait = false;
    }
    if ((wait ? pthread_mutex_lock : pthread_mutex_trylock)(&cache->fence_lock) != 0) {
        return;
    }
    if (stream->foreign) {
        cache->fence_ticket = close_epoch(pool, cache);
    }
    check_fence(pool, cache, wait);
    if (!stream->foreign && !rt_is_cpu(stream->device) && !cache->fence_ticket) {
        record_fence(pool, cache);
        check_fence(pool, cache, wait);
    }
    pthread_mutex_unlock(&cache->fence_lock);
}

/* The handle may be a new stream by now, so it waits for the earlier frees before it adds its own.
 */
static infiniStatus_t follow_fence(rt_pool *pool, rt_stream_cache *cache) {
    bool pending = cache->latest > rt_cache_done(pool, cache);
    return pending ? rt_event_wait(cache->fence, cache->stream) : RT_OK;
}

static uint64_t take_ticket(rt_stream_cache *cache) {
    rt_cache_lock(cache);
    uint64_t ticket = rt_cache_ticket(cache);
    rt_cache_unlock(cache);
    return ticket;
}

static infiniStatus_t fence_foreign_free(rt_pool *pool, rt_stream_cache *cache, uint64_t *ticket) {
    RT_TRY(need_fence(pool, cache));
    RT_TRY(follow_fence(pool, cache));
    RT_TRY(rt_event_record(cache->fence, cache->stream));
    *ticket = take_ticket(cache);
    return RT_OK;
}

infiniStatus_t rt_cache_order_free(rt_pool *pool, rt_stream_cache *cache, uint64_t *ticket) {
    rt_stream *stream = cache->stream;
    if (stream && stream->foreign) {
        pthread_mutex_lock(&cache->fence_lock);
        infiniStatus_t status = fence_foreign_free(pool, cache, ticket);
        pthread_mutex_unlock(&cache->fence_lock);
        return status;
    }
    *ticket = take_ticket(cache);
    /* A queue that frees what others allocate may never be idle, so it keeps a fence under way. */
    if (stream && rt_is_cpu(stream->device) && pthread_mutex_trylock(&cache->fence_lock) == 0) {
        check_fence(pool, cache, false);
        if (!cache->fence_ticket) {
            record_fence(pool, cache);
        }
        pthread_mutex_unlock(&cache->fence_lock);
    }
    return RT_OK;
}

infiniStatus_t rt_cache_order_reuse(rt_pool *pool, rt_stream_cache *cache) {
    pthread_mutex_lock(&cache->fence_lock);
    infiniStatus_t status = follow_fence(pool, cache);
    pthread_mutex_unlock(&cache->fence_lock);
    return status;
}
