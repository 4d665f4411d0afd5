/* Allocating and freeing in stream order. */
#include "memory/direct.h"
#include "memory/pool/device_pool.h"
#include "runtime/entry.h"
#include "trace/trace.h"

static const size_t LARGEST_REQUEST = (size_t)1 << (RT_LARGEST_SIZE_BITS - 1);

static rt_pool *pool_of_block(rt_allocation *block) { return rt_pool_if_any(block->device); }

/* NULL before the first use. */
static inline rt_stream_cache *cache_if_any(rt_stream *stream) {
    return rt_stream_is_plain(stream) ? rt_thread.pool_cache
                                      : atomic_load_explicit(&stream->cache, memory_order_acquire);
}

/* The cache of a CPU stream for which a call has nothing else to do; or NULL. It lets the warm path
 * make no call at all. */
RT_ALWAYS_INLINE rt_stream_cache *cache_for_shortcut(infinirtStream_t handle) {
    if (RT_UNLIKELY(!atomic_load_explicit(&rt_entry_is_plain, memory_order_acquire) ||
                    rt_thread.in_callback || rt_thread.running)) {
        return NULL;
    }
    rt_stream *stream =
        handle ? rt_handle_peek(handle, RT_HANDLE_STREAM) : rt_current_device()->default_stream;
    return stream && rt_is_cpu(stream->device) && !rt_stream_sink(stream) ? cache_if_any(stream)
                                                                          : NULL;
}

RT_ALWAYS_INLINE bool unpark(rt_stream_cache *cache, size_t size, void **ptr) {
    return RT_LIKELY(cache && size - 1 < LARGEST_REQUEST) && rt_cache_unpark(cache, size, ptr);
}

RT_ALWAYS_INLINE bool park_guessed(rt_stream_cache *cache, const void *ptr) {
    rt_allocation *guess =
        cache ? atomic_load_explicit(rt_cache_guess(cache, (uintptr_t)ptr), memory_order_acquire)
              : NULL;
    return RT_LIKELY(guess) && rt_cache_park(cache, guess, ptr);
}

static void put_back(rt_pool *pool, rt_stream_cache *cache, rt_allocation *block, uint64_t ticket) {
    pthread_mutex_lock(&pool->lock);
    rt_cache_count(pool, cache);
    rt_pool_count_live(pool, -(ptrdiff_t)rt_record_extent(block));
    rt_cache_put(pool, cache, block, ticket);
    rt_pool_unlock(pool);
}

__attribute__((noinline)) static infiniStatus_t
allocate_from_heap(void **ptr, size_t size, rt_stream *stream, infinirtCaptureStatus_t capture) {
    rt_device *device = stream->device;
    rt_pool *pool = NULL;
    rt_stream_cache *cache = NULL;
    RT_TRY(rt_check_possible_size(device, size, LARGEST_REQUEST));
    RT_TRY(rt_pool_of(device, &pool));
    RT_TRY(rt_cache_of(pool, stream, &cache));
    size_t extent = 0;
    unsigned bin = rt_size_class(size, &extent);
    rt_allocation *block = NULL;
    infiniStatus_t status = rt_pool_take(pool, cache, extent, capture, &block);
    if (status != RT_OK) {
        return status == INFINI_STATUS_OUT_OF_MEMORY ? rt_pool_fail_no_room(device, size) : status;
    }
    if (stream->foreign && !capture && (status = rt_cache_order_reuse(pool, cache)) != RT_OK) {
        put_back(pool, cache, block, cache->latest);
        return status;
    }
    block->bin = (uint16_t)bin;
    atomic_store_explicit(&block->watched, false, memory_order_relaxed);
    /* A trace shows every change, so nothing is parked then. */
    bool may_park = !stream->foreign && !rt_tracing;
    rt_cache_lock(cache);
    atomic_store_explicit(&block->cache, may_park ? cache : NULL, memory_order_relaxed);
    rt_record_begin(block, size, RT_ALLOCATION_DEVICE, RT_FROM_POOL);
    rt_cache_unlock(cache);
    *ptr = (void *)rt_record_base(block);
    atomic_store_explicit(rt_cache_guess(cache, (uintptr_t)*ptr), block, memory_order_release);
    return RT_OK;
}

__attribute__((noinline)) static infiniStatus_t allocate(void **ptr, size_t size,
                                                         infinirtStream_t handle, bool temporary) {
    RT_REQUIRE_POINTER(ptr);
    *ptr = NULL;
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    rt_sink *sink = temporary && size ? rt_stream_sink(stream) : NULL;
    if (RT_UNLIKELY(sink && sink->ops->begin_temp)) {
        return sink->ops->begin_temp(sink, size, ptr);
    }
    infinirtCaptureStatus_t capture = INFINIRT_CAPTURE_NONE;
    RT_TRY(rt_stream_capture_status(stream, &capture));
    if (size == 0 || (!capture && unpark(cache_if_any(stream), size, ptr))) {
        return RT_OK;
    }
    return allocate_from_heap(ptr, size, stream, capture);
}

static infiniStatus_t claim(rt_allocation *block, uint64_t state) {
    rt_cache_recall(block, state);
    return rt_record_claim(block, state);
}

static void return_idle(rt_cleanup *cleanup) {
    rt_allocation *block = RT_CONTAINER(cleanup, rt_allocation, cleanup);
    rt_pool *pool = pool_of_block(block);
    pthread_mutex_lock(&pool->lock);
    rt_pool_count_caches(pool);
    rt_pool_count_live(pool, -(ptrdiff_t)rt_record_extent(block));
    rt_heap_put(block, &pool->heap.idle, 0);
    rt_pool_unlock(pool);
}

infiniStatus_t rt_pool_free_when_idle(rt_allocation *block, uint64_t state) {
    RT_TRY(claim(block, state));
    rt_record_end(block, state);
    block->cleanup.run = return_idle;
    return rt_cleanup_when_idle(block->device, &block->cleanup);
}

static void end_sweep(rt_cleanup *cleanup) {
    rt_pool *pool = RT_CONTAINER(cleanup, rt_pool, sweep);
    pthread_mutex_lock(&pool->lock);
    rt_pool_reached(pool->heap.device, pool->sweep_mark);
    pool->sweep_mark = 0;
    pthread_mutex_unlock(&pool->lock);
}

/* Only a wait for the whole device frees orphans, and the user may never make one. */
static void count_orphan(rt_pool *pool, const rt_allocation *block) {
    enum { MOST_ORPHANED_BYTES = 32 << 20 };
    pool->orphaned_bytes += rt_record_extent(block);
    if (pool->orphaned_bytes >= MOST_ORPHANED_BYTES && !pool->sweep_mark) {
        pool->orphaned_bytes = 0;
        pool->sweep_mark = rt_pool_mark_frees(pool->heap.device, NULL);
        pool->sweep.run = end_sweep;
        rt_cleanup_later(pool->heap.device, &pool->sweep);
    }
}

/* Work from before the capture may still use it, so it counts as freed on its stream back then. */
static void return_from_graph(rt_cleanup *cleanup) {
    rt_allocation *block = RT_CONTAINER(cleanup, rt_allocation, cleanup);
    rt_pool *pool = pool_of_block(block);
    rt_record_end(block, rt_record_state(block) & ~(uint64_t)RT_STATE_CLAIMED);
    pthread_mutex_lock(&pool->lock);
    pool->held_bytes -= rt_record_extent(block);
    if (block->freed_on == pool->orphans && block->ticket > pool->done) {
        count_orphan(pool, block);
    }
    rt_cache_put(pool, block->freed_on, block, block->ticket);
    rt_pool_unlock(pool);
}

static void count_held(rt_pool *pool, rt_stream_cache *cache, ptrdiff_t bytes) {
    pthread_mutex_lock(&pool->lock);
    rt_cache_count(pool, cache);
    rt_pool_count_live(pool, -bytes);
    pool->held_bytes += (size_t)bytes;
    rt_pool_unlock(pool);
}

static infiniStatus_t free_into_graph(rt_pool *pool, rt_allocation *block, uint64_t state,
                                      rt_stream *stream) {
    rt_stream_cache *cache = NULL;
    RT_TRY(stream->foreign ? rt_cache_of_orphans(pool, &cache) : rt_cache_of(pool, stream, &cache));
    rt_cache_lock(cache);
    block->ticket = rt_cache_ticket(cache);
    rt_cache_unlock(cache);
    block->freed_on = cache;
    block->cleanup.run = return_from_graph;
    ptrdiff_t bytes = (ptrdiff_t)rt_record_extent(block);
    count_held(pool, cache, bytes);
    infiniStatus_t status = rt_cleanup_with_graph(stream, &block->cleanup, block);
    if (status == RT_OK) {
        rt_record_end(block, state);
    } else {
        count_held(pool, cache, -bytes);
    }
    return status;
}

static infiniStatus_t free_into_heap(rt_pool *pool, rt_allocation *block, uint64_t state,
                                     rt_stream *stream) {
    rt_stream_cache *cache = NULL;
    uint64_t ticket = 0;
    RT_TRY(rt_cache_of(pool, stream, &cache));
    RT_TRY(rt_cache_order_free(pool, cache, &ticket));
    rt_record_end(block, state);
    put_back(pool, cache, block, ticket);
    return RT_OK;
}

__attribute__((noinline)) static infiniStatus_t free_unparked(void *ptr, rt_stream *stream,
                                                              bool capturing) {
    rt_sink *sink = rt_stream_sink(stream);
    if (sink && sink->ops->end_temp && rt_allocation_find(ptr).kind == RT_ALLOCATION_PLACEHOLDER) {
        return sink->ops->end_temp(sink, ptr);
    }
    rt_allocation *block = NULL;
    uint64_t state = 0;
    RT_TRY(rt_record_find_start(ptr, &block, &state));
    rt_stream_cache *cache = cache_if_any(stream);
    if (cache && !capturing && rt_cache_park(cache, block, ptr)) {
        return RT_OK;
    }
    rt_device *owner = block->device;
    RT_REQUIRE((state & RT_STATE_KIND) == RT_ALLOCATION_DEVICE, INFINI_STATUS_BAD_PARAM,
               "%p is host memory, which is not freed in stream order", ptr);
    RT_REQUIRE(owner == stream->device, INFINI_STATUS_BAD_PARAM,
               "%p is memory of %s, but the stream belongs to %s", ptr, owner->name,
               stream->device->name);
    RT_TRY(claim(block, state));
    rt_pool *pool = rt_pool_if_any(owner);
    infiniStatus_t status = (state & RT_STATE_ORIGIN) != RT_FROM_POOL
                                ? rt_direct_free_on_stream(block, state, stream, capturing)
                            : capturing ? free_into_graph(pool, block, state, stream)
                                        : free_into_heap(pool, block, state, stream);
    if (status != RT_OK) {
        rt_record_unclaim(block);
    }
    return status;
}

__attribute__((noinline)) static infiniStatus_t free_async(void *ptr, infinirtStream_t handle) {
    rt_stream *stream = NULL;
    infinirtCaptureStatus_t capture = INFINIRT_CAPTURE_NONE;
    RT_TRY(rt_stream_find(handle, &stream));
    RT_TRY(rt_stream_capture_status(stream, &capture));
    bool capturing = capture != INFINIRT_CAPTURE_NONE;
    if (!capturing && park_guessed(cache_if_any(stream), ptr)) {
        return RT_OK;
    }
    return ptr ? free_unparked(ptr, stream, capturing) : RT_OK;
}

infiniStatus_t infinirtMallocAsync(void **ptr, size_t size, infinirtStream_t stream) {
    if (RT_LIKELY(ptr && unpark(cache_for_shortcut(stream), size, ptr))) {
        return RT_OK;
    }
    RT_ENTRY(allocate(ptr, size, stream, false));
}

infiniStatus_t infinirtMallocTemp(void **ptr, size_t size, infinirtStream_t stream) {
    if (RT_LIKELY(ptr && unpark(cache_for_shortcut(stream), size, ptr))) {
        return RT_OK;
    }
    RT_ENTRY(allocate(ptr, size, stream, true));
}

infiniStatus_t infinirtFreeAsync(void *ptr, infinirtStream_t stream) {
    if (RT_LIKELY(park_guessed(cache_for_shortcut(stream), ptr))) {
        return RT_OK;
    }
    RT_ENTRY(free_async(ptr, stream));
}
