/* Finding a block when none is parked: from the heap, from other caches, then from the device.
 *
 * The pool's budget is a little over the peak of live bytes. Before it grows past that, it gives
 * back as much idle memory, which is in pieces too small to serve the request. */
#include "memory/pool/device_pool.h"
#include "runtime/guard.h"

enum {
    /* Below this, memory is not worth the time that it takes to give back. */
    LEAST_SLACK = 16 << 20,
    /* Up to here small blocks get new memory sooner than undo the parking of others. */
    SMALL_PARKING_BYTES = 8 << 20,
    /* More than a model has layers, each of which asks for the same sizes. */
    LEAST_REPEATS = 256,
    /* What a pool with no virtual memory must be able to win by waiting for its stream. */
    LEAST_WORTH_WAITING = 32 << 20
};

typedef struct {
    rt_pool *pool;
    rt_stream_cache *cache;
    rt_request request;
    bool needs_idle;
    bool may_release;     /* a vendor's free would break the capture of the stream */
    bool may_cut;         /* a long mapping that cannot be divided, since the device is full */
    bool waits;           /* for its stream, before it grows */
    size_t new_bytes;     /* that it has yet to take from the device */
    rt_allocation *block; /* once it is found */
} search;

static void add_grants(search *s) {
    rt_request *request = &s->request;
    request->grants[request->grant_count++] = (rt_grant){&s->cache->pending, UINT64_MAX};
    rt_point followed[RT_MOST_FOLLOWED];
    for (size_t i = rt_timeline_followed(s->cache->timeline, followed); i--;) {
        rt_stream_cache *other = followed[i].timeline->stream->cache;
        if (other) {
            request->grants[request->grant_count++] =
                (rt_grant){&other->pending, followed[i].number};
        }
    }
}

static infiniStatus_t take(search *s, rt_allocation *first) {
    RT_TRY(rt_heap_take(first, s->request.extent));
    rt_pool_count_live(s->pool, (ptrdiff_t)s->request.extent);
    s->block = first;
    return RT_OK;
}

static bool small_blocks_may_spread(const search *s) {
    return s->request.extent <= RT_LARGEST_SMALL_BLOCK &&
           s->pool->heap.small_reserved_bytes < SMALL_PARKING_BYTES;
}

/* Parked blocks don't merge, so a large block that is placed around them scatters the heap. But
 * sizes that take turns would then undo each other's parking for ever. */
static bool sizes_repeat(const search *s) {
    rt_stream_cache *cache = s->cache;
    size_t *missed = &cache->missed[rt_hash(s->request.extent, RT_MISSED_BITS)];
    cache->repeats = *missed == s->request.extent ? RT_MIN(cache->repeats + 1, 2 * LEAST_REPEATS)
                                                  : cache->repeats / 2;
    *missed = s->request.extent;
    return cache->repeats >= LEAST_REPEATS;
}

/* With no call to the device. It succeeds without a block if there is no room. */
static infiniStatus_t take_nearby(search *s) {
    rt_heap *heap = &s->pool->heap;
    rt_cache_activate(s->pool, s->cache);
    if (s->request.extent > RT_LARGEST_SMALL_BLOCK && !sizes_repeat(s)) {
        rt_cache_flush_large(s->pool, s->cache);
    } else {
        rt_cache_count(s->pool, s->cache);
    }
    rt_cache_settle(s->pool, s->cache);
    rt_allocation *first = rt_heap_best_fit(heap, &s->request);
    if (!first && small_blocks_may_spread(s)) {
        return RT_OK;
    }
    if (!first) {
        rt_cache_flush(s->pool, s->cache);
        first = rt_heap_best_fit(heap, &s->request);
    }
    if (!first) {
        rt_placement placement = rt_heap_place(heap, &s->request);
        first = placement.new_bytes ? NULL : placement.first;
    }
    return first && !rt_heap_cuts_mapping(heap, first, s->request.extent) ? take(s, first) : RT_OK;
}

static size_t coming_peak(const search *s) {
    return (size_t)RT_MAX(s->pool->peak_live_bytes,
                          RT_MAX(s->pool->live_bytes, 0) + (ptrdiff_t)s->request.extent);
}

/* How far the placement would take the heap past `allowed` bytes more than the peak. */
static size_t excess(const search *s, rt_placement placement, size_t allowed) {
    size_t wanted = s->pool->heap.reserved_bytes + placement.new_bytes;
    size_t budget = coming_peak(s) + s->pool->held_bytes + allowed;
    return wanted > budget ? wanted - budget : 0;
}

/* A workload that has stopped growing must not map and unmap for ever, so what is given back
 * without a new peak widens the budget. */
static void keep_budget(search *s, rt_placement placement) {
    rt_pool *pool = s->pool;
    size_t peak = coming_peak(s);
    size_t rise = peak - (size_t)pool->peak_live_bytes;
    pool->slack -= RT_MIN(pool->slack, rise);
    size_t over = excess(s, placement, RT_MAX(peak / 32, LEAST_SLACK) + pool->slack);
    if (over) {
        uintptr_t kept = placement.first ? rt_allocation_base(placement.first) : 0;
        size_t released = rt_heap_release(&pool->heap, over, kept, kept ? s->request.extent : 0);
        pool->slack = RT_MIN(pool->slack + (rise ? 0 : released / 32), peak / 4);
    }
}

/* Without virtual memory, sizes that keep growing reuse nothing, and pile up behind the stream. */
static bool should_wait(const search *s, rt_placement placement) {
    rt_heap *heap = &s->pool->heap;
    return !rt_heap_is_virtual(heap) && excess(s, placement, coming_peak(s) / 2) &&
           excess(s, placement, LEAST_WORTH_WAITING) &&
           !rt_point_is_reached(rt_timeline_latest(s->cache->timeline));
}

static rt_placement place(search *s, bool guarded) {
    rt_heap *heap = &s->pool->heap;
    const size_t extent = s->request.extent;
    for (;;) {
        rt_allocation *fit = rt_heap_best_fit(heap, &s->request);
        rt_placement placement = fit ? (rt_placement){fit, 0} : rt_heap_place(heap, &s->request);
        if (!placement.first || !rt_heap_cuts_mapping(heap, placement.first, extent)) {
            return placement;
        }
        if (!guarded || !rt_heap_divide_mapping(heap, placement.first, extent)) {
            return s->may_cut ? placement
                              : rt_heap_place(heap, &(rt_request){extent, .only_holes = true});
        }
    }
}

/* With `may_pause` it succeeds without a block where the caller should first make room. */
static infiniStatus_t take_anywhere(search *s, bool guarded, bool may_pause) {
    rt_heap *heap = &s->pool->heap;
    if (small_blocks_may_spread(s)) {
        RT_FOR_ACTIVE_CACHES(cache, s->pool) {
            if (cache != s->cache || s->needs_idle) {
                rt_cache_flush(s->pool, cache);
            }
            rt_cache_settle(s->pool, cache);
        }
        rt_cache_deactivate_empty(s->pool);
    } else {
        rt_pool_gather(s->pool);
    }
    rt_cache_activate(s->pool, s->cache);
    rt_placement placement = place(s, guarded);
    if (placement.new_bytes && guarded) {
        keep_budget(s, placement);
        placement = place(s, guarded);
    }
    if ((s->new_bytes = placement.new_bytes) && guarded && may_pause &&
        (rt_is_cpu(heap->device) || should_wait(s, placement))) {
        s->waits = should_wait(s, placement);
        return RT_OK;
    }
    if (placement.new_bytes) {
        RT_TRY(rt_heap_grow(heap, &s->request, &placement));
    }
    rt_pool_count_reserved(s->pool);
    return take(s, placement.first);
}

static infiniStatus_t try_anywhere(search *s, bool may_pause) {
    rt_device *device = s->pool->heap.device;
    bool guarded = s->may_release && rt_guard_try_enter(device);
    pthread_mutex_lock(&s->pool->lock);
    infiniStatus_t status = take_anywhere(s, guarded, may_pause);
    rt_pool_unlock(s->pool);
    if (guarded) {
        rt_guard_leave(device);
    }
    return status;
}

static infiniStatus_t retry_after_waiting(search *s) {
    rt_pool *pool = s->pool;
    infiniStatus_t status = INFINI_STATUS_OUT_OF_MEMORY;
    s->may_cut = true;
    rt_pool_probe(pool, true);
    pthread_mutex_lock(&pool->lock);
    rt_pool_gather(pool);
    pthread_mutex_unlock(&pool->lock);
    if (!s->may_release) {
        return try_anywhere(s, false);
    }
    for (int step = 0; step < 3 && status == INFINI_STATUS_OUT_OF_MEMORY; step++) {
        if (step > 0) {
            rt_pool_reclaim(pool, step == 2);
        }
        status = try_anywhere(s, false);
    }
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        /* What was mapped on the way is of more use to the rest of the process. */
        rt_saved_error cause;
        rt_error_save(&cause);
        rt_pool_reclaim(pool, false);
        rt_error_restore(&cause);
    }
    return status;
}

infiniStatus_t rt_pool_take(rt_pool *pool, rt_stream_cache *cache, size_t extent, rt_mode mode,
                            rt_allocation **block) {
    search s = {.pool = pool,
                .cache = cache,
                .request.extent = extent,
                .needs_idle = mode != RT_RUNNING,
                .may_release = mode < RT_CAPTURED || rt_is_cpu(pool->heap.device)};
    if (!s.needs_idle && cache->timeline->stream->kind != RT_STREAM_INLINE) {
        add_grants(&s);
    }
    pthread_mutex_lock(&pool->lock);
    infiniStatus_t status = take_nearby(&s);
    rt_pool_unlock(pool);
    if (status == RT_OK && !s.block) {
        rt_deferred_poll(pool->heap.device, RT_BOOKKEEPING);
        rt_pool_probe(pool, false);
        status = try_anywhere(&s, true);
    }
    if (status == RT_OK && !s.block) {
        if (s.waits) {
            rt_point_wait(rt_timeline_latest(cache->timeline));
        }
        rt_pool_give_way(pool->heap.device, s.new_bytes);
        status = try_anywhere(&s, false);
    }
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        status = retry_after_waiting(&s);
    }
    *block = s.block;
    return status;
}
