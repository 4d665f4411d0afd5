/* Allocating and freeing in stream order. */
#include "base/settings.h"
#include "memory/direct.h"
#include "memory/last_use.h"
#include "memory/pool/device_pool.h"
#include "runtime/entry.h"
#include "runtime/wait.h"
#include "trace/trace.h"

static const size_t LARGEST_REQUEST = (size_t)1 << (RT_LARGEST_SIZE_BITS - 1);

/* NULL before the first use. */
static inline rt_stream_cache *cache_if_any(rt_stream *stream) {
    return stream->kind == RT_STREAM_INLINE
               ? rt_thread.pool_cache
               : atomic_load_explicit(&stream->cache, memory_order_acquire);
}

/* The cache of a CPU stream for which a call has nothing else to do; or NULL. It lets the warm path
 * make no call at all. */
RT_ALWAYS_INLINE rt_stream_cache *cache_for_shortcut(infinirtStream_t handle) {
    const rt_thread_state *thread = rt_thread_if_near();
    if (RT_UNLIKELY(!atomic_load_explicit(&rt_entry_is_plain, memory_order_acquire) || !thread ||
                    thread->in_callback || thread->frame)) {
        return NULL;
    }
    if (!handle) {
        bool is_plain = (!thread->device || rt_is_cpu(thread->device)) && !thread->null_stream &&
                        !rt_stream_sink(rt_cpu.default_stream);
        return is_plain ? thread->pool_cache : NULL;
    }
    rt_stream *stream = rt_handle_peek(handle, RT_HANDLE_STREAM);
    return !stream || stream->kind == RT_STREAM_VENDOR || rt_stream_sink(stream) ? NULL
           : stream->kind == RT_STREAM_INLINE
               ? thread->pool_cache
               : atomic_load_explicit(&stream->cache, memory_order_acquire);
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
    rt_cache_activate(pool, cache);
    rt_cache_count(pool, cache);
    rt_pool_count_live(pool, -(ptrdiff_t)rt_allocation_extent(block));
    rt_cache_put(pool, cache, block, ticket);
    rt_pool_unlock(pool);
}

static infiniStatus_t take_block(rt_pool *pool, rt_stream *stream, rt_stream_cache *cache,
                                 size_t extent, rt_mode mode, rt_allocation **block) {
    RT_TRY(rt_pool_take(pool, cache, extent, mode, block));
    infiniStatus_t status =
        stream->foreign && mode == RT_RUNNING ? rt_stream_follow_marks(stream) : RT_OK;
    if (status != RT_OK) {
        put_back(pool, cache, *block, rt_timeline_latest(cache->timeline).number);
    }
    return status;
}

__attribute__((noinline)) static infiniStatus_t
allocate_from_heap(void **ptr, size_t size, rt_stream *stream, rt_mode mode, bool temporary) {
    rt_device *device = stream->device;
    rt_pool *pool = NULL;
    rt_stream_cache *cache = NULL;
    RT_TRY(rt_check_possible_size(device, size, LARGEST_REQUEST));
    RT_TRY(rt_pool_of(device, &pool));
    RT_TRY(rt_cache_of(pool, stream, &cache));
    size_t extent = 0;
    unsigned bin = rt_size_class(size + cache->padding, &extent);
    uint64_t capture = mode >= RT_CAPTURED ? rt_capture_of_stream(stream, mode) : 0;
    rt_allocation *block =
        temporary && capture ? rt_pool_reuse_graph_temp(pool, cache, capture, &extent) : NULL;
    infiniStatus_t status = block ? RT_OK : take_block(pool, stream, cache, extent, mode, &block);
    if (status != RT_OK) {
        return status == INFINI_STATUS_OUT_OF_MEMORY ? rt_pool_fail_no_room(device, size) : status;
    }
    block->bin = (uint16_t)bin;
    block->made_during = capture;
    block->is_temp = temporary;
    atomic_store_explicit(&block->watched, false, memory_order_relaxed);
    /* A trace shows every change, and check mode looks at every free. */
    bool may_park = !stream->foreign && !capture && !rt_tracing && !rt_settings.check;
    rt_spin_lock(&cache->locked);
    atomic_store_explicit(&block->cache, may_park ? cache : NULL, memory_order_relaxed);
    rt_allocation_begin(block, size, RT_ALLOCATION_DEVICE, RT_FROM_POOL);
    rt_spin_unlock(&cache->locked);
    *ptr = (void *)rt_allocation_base(block);
    atomic_store_explicit(rt_cache_guess(cache, (uintptr_t)*ptr), block, memory_order_release);
    return RT_OK;
}

/* The status of `expression`, evaluated with the stream's `mode`. Allocating and freeing put no
 * work on a stream of ours, so another thread's prepare is no reason to refuse them. */
#define WITH_MODE(stream, expression)                                                              \
    __extension__({                                                                                \
        rt_mode mode = RT_RUNNING;                                                                 \
        infiniStatus_t outcome_ = (stream)->native ? rt_stream_enter(stream) : RT_OK;              \
        if (RT_UNLIKELY(outcome_ != RT_OK)) {                                                      \
            outcome_ = (stream)->foreign ? outcome_ : (expression);                                \
        } else {                                                                                   \
            outcome_ = rt_stream_mode(stream, &mode);                                              \
            outcome_ = outcome_ == RT_OK ? (expression) : outcome_;                                \
            if ((stream)->native) {                                                                \
                rt_stream_leave(stream);                                                           \
            }                                                                                      \
        }                                                                                          \
        outcome_;                                                                                  \
    })

static inline infiniStatus_t allocate_in(rt_mode mode, void **ptr, size_t size, rt_stream *stream,
                                         bool temporary) {
    if (size == 0 || (mode == RT_RUNNING && unpark(cache_if_any(stream), size, ptr))) {
        return RT_OK;
    }
    const rt_sink *sink = mode == RT_RECORDING && temporary ? rt_stream_sink(stream) : NULL;
    return sink && sink->begin_temp ? sink->begin_temp(stream, size, ptr)
                                    : allocate_from_heap(ptr, size, stream, mode, temporary);
}

infiniStatus_t rt_pool_allocate(void **ptr, size_t size, rt_stream *stream, bool temporary) {
    return WITH_MODE(stream, allocate_in(mode, ptr, size, stream, temporary));
}

static infiniStatus_t allocate(void **ptr, size_t size, infinirtStream_t handle, bool temporary) {
    RT_REQUIRE_POINTER(ptr);
    *ptr = NULL;
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return rt_pool_allocate(ptr, size, stream, temporary);
}

static infiniStatus_t claim(rt_allocation *block, uint64_t state) {
    rt_cache_recall(block, state);
    return rt_allocation_claim(block, state);
}

static void return_idle(rt_deferred *deferred) {
    rt_allocation *block = RT_CONTAINER(deferred, rt_allocation, deferred);
    rt_pool *pool = rt_pool_if_any(block->device);
    pthread_mutex_lock(&pool->lock);
    rt_pool_count_live(pool, -(ptrdiff_t)rt_allocation_extent(block));
    rt_cache_put(pool, pool->caches, block, 0);
    rt_pool_unlock(pool);
}

infiniStatus_t rt_pool_free_when_idle(rt_allocation *block, uint64_t state) {
    rt_stream_cache *lender = block->cache;
    RT_TRY(claim(block, state));
    if (lender) { /* which may not have reported it as live yet */
        rt_pool *pool = rt_pool_if_any(block->device);
        pthread_mutex_lock(&pool->lock);
        rt_cache_count(pool, lender);
        pthread_mutex_unlock(&pool->lock);
    }
    rt_allocation_end(block, state);
    block->deferred = (rt_deferred){.run = return_idle, .kind = RT_BOOKKEEPING};
    return rt_run_after_device(block->device, 0, &block->deferred);
}

static infiniStatus_t free_into_heap(rt_pool *pool, rt_allocation *block, uint64_t state,
                                     rt_stream *stream) {
    rt_stream_cache *cache = NULL;
    rt_point point;
    RT_TRY(rt_cache_of(pool, stream, &cache));
    RT_TRY(rt_stream_mark(stream, &point));
    rt_allocation_end(block, state);
    put_back(pool, cache, block, point.number);
    return RT_OK;
}

__attribute__((noinline)) static infiniStatus_t free_unparked(void *ptr, rt_stream *stream,
                                                              rt_mode mode) {
    const rt_sink *sink = mode == RT_RECORDING ? rt_stream_sink(stream) : NULL;
    if (sink && sink->end_temp && rt_is_placeholder((uintptr_t)ptr)) {
        return sink->end_temp(stream, ptr);
    }
    rt_allocation *block = NULL;
    uint64_t state = 0;
    RT_TRY(rt_allocation_find_start(ptr, &block, &state));
    rt_stream_cache *cache = cache_if_any(stream);
    if (cache && mode == RT_RUNNING && rt_cache_park(cache, block, ptr)) {
        return RT_OK;
    }
    rt_device *owner = block->device;
    RT_REQUIRE((state & RT_STATE_KIND) == RT_ALLOCATION_DEVICE, INFINI_STATUS_BAD_PARAM,
               "%p is host memory, which is not freed in stream order", ptr);
    RT_REQUIRE(owner == stream->device, INFINI_STATUS_BAD_PARAM,
               "%p is memory of %s, but the stream belongs to %s", ptr, owner->name,
               stream->device->name);
    if (RT_UNLIKELY(rt_settings.check)) {
        RT_TRY(mode == RT_RUNNING ? rt_check_free_order(block, stream) : RT_OK);
        rt_forget_last_uses(block);
    }
    RT_TRY(claim(block, state));
    rt_pool *pool = rt_pool_if_any(owner);
    infiniStatus_t status = (state & RT_STATE_ORIGIN) != RT_FROM_POOL
                                ? rt_direct_free_on_stream(block, state, stream, mode)
                            : mode == RT_RUNNING
                                ? free_into_heap(pool, block, state, stream)
                                : rt_pool_free_into_graph(pool, block, state, stream, mode);
    if (status != RT_OK) {
        rt_allocation_unclaim(block);
    }
    return status;
}

static inline infiniStatus_t free_in(rt_mode mode, void *ptr, rt_stream *stream) {
    return !ptr || (mode == RT_RUNNING && park_guessed(cache_if_any(stream), ptr))
               ? RT_OK
               : free_unparked(ptr, stream, mode);
}

infiniStatus_t rt_pool_free(void *ptr, rt_stream *stream) {
    return WITH_MODE(stream, free_in(mode, ptr, stream));
}

static infiniStatus_t free_async(void *ptr, infinirtStream_t handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return rt_pool_free(ptr, stream);
}

/* These two are apart so that the warm path saves no registers, which its lock would wait for. */
__attribute__((noinline)) static infiniStatus_t enter_to_allocate(void **ptr, size_t size,
                                                                  infinirtStream_t stream,
                                                                  bool temporary,
                                                                  const char *call) {
    RT_ENTRY_AS(call, allocate(ptr, size, stream, temporary));
}

__attribute__((noinline)) static infiniStatus_t enter_to_free(void *ptr, infinirtStream_t stream,
                                                              const char *call) {
    RT_ENTRY_AS(call, free_async(ptr, stream));
}

infiniStatus_t infinirtMallocAsync(void **ptr, size_t size, infinirtStream_t stream) {
    if (RT_LIKELY(ptr && unpark(cache_for_shortcut(stream), size, ptr))) {
        return RT_OK;
    }
    return enter_to_allocate(ptr, size, stream, false, __func__);
}

infiniStatus_t infinirtMallocTemp(void **ptr, size_t size, infinirtStream_t stream) {
    if (RT_LIKELY(ptr && unpark(cache_for_shortcut(stream), size, ptr))) {
        return RT_OK;
    }
    return enter_to_allocate(ptr, size, stream, true, __func__);
}

infiniStatus_t infinirtFreeAsync(void *ptr, infinirtStream_t stream) {
    if (RT_LIKELY(park_guessed(cache_for_shortcut(stream), ptr))) {
        return RT_OK;
    }
    return enter_to_free(ptr, stream, __func__);
}
