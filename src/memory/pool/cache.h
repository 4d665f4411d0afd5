/* A stream's share of the pool. Plain CPU streams have nothing pending, and use the thread's.
 *
 * A block that is freed on the stream that allocated it is parked here, and handed out again under
 * this cache's own lock. Parked blocks go back to the heap when it has no room.
 *
 * A free records no event. Its ticket is the number of a point on the stream's timeline, and the
 * block is idle once that point is reached. */
#ifndef RT_CACHE_H
#define RT_CACHE_H

#include "memory/pool/heap.h"

/* Eight size classes for each doubling, up to the largest request. */
enum { RT_LARGEST_SIZE_BITS = 46, RT_BIN_COUNT = (RT_LARGEST_SIZE_BITS - 10) * 8 };
enum { RT_RECENT_BITS = 9, RT_MISSED_BITS = 8, RT_BIN_SEARCH_DEPTH = 8 };

typedef struct rt_stream_cache {
    /* Under `locked`. */
    rt_spinlock locked;
    bool is_active; /* on the pool's list of those that hold anything; needs the pool's lock too */
    ptrdiff_t live_change, peak_change; /* since the pool last counted them */
    rt_timeline *timeline;
    size_t padding;                    /* that the device needs after each block */
    bool has_parked[RT_BIN_COUNT / 8]; /* for each doubling */
    rt_allocation *parked[RT_BIN_COUNT];
    _Atomic(rt_allocation *) recent[1 << RT_RECENT_BITS]; /* guesses, by address */

    /* Under the pool's lock. */
    rt_free_set pending;
    size_t missed[1 << RT_MISSED_BITS]; /* large sizes that were not parked, by hash */
    unsigned repeats;                   /* how long those have kept coming back */
    rt_allocation *graph_temps;         /* freed on the stream during this capture: */
    uint64_t graph_temps_capture;

    atomic_bool unowned; /* its thread has ended */
    struct rt_stream_cache *next, *next_of_threads;
    _Atomic(struct rt_stream_cache *) next_active;
} rt_stream_cache;

/* The size's class, and the bytes that a block for it has. Small blocks are rounded up to their
 * class so that more requests share them. `size` is from 1 to 2^RT_LARGEST_SIZE_BITS. */
static inline unsigned rt_size_class(size_t size, size_t *extent) {
    size_t last = size - 1;
    unsigned shift = 60 - (unsigned)__builtin_clzl(last | 2048);
    size_t unit = size <= RT_LARGEST_SMALL_BLOCK ? (size_t)1 << shift : RT_BLOCK_ALIGNMENT;
    *extent = (last | (unit - 1)) + 1;
    return (shift - 8) * 8 + (unsigned)(last >> shift);
}

static inline _Atomic(rt_allocation *) *rt_cache_guess(rt_stream_cache *cache, uintptr_t base) {
    return &cache->recent[rt_hash(base, RT_RECENT_BITS)];
}

/* Hands out a parked block of this size. It gives up if another thread has the lock. */
RT_ALWAYS_INLINE bool rt_cache_unpark(rt_stream_cache *cache, size_t size, void **ptr) {
    size_t extent = 0;
    rt_allocation **link = &cache->parked[rt_size_class(size + cache->padding, &extent)];
    if (RT_UNLIKELY(!rt_spin_try_lock(&cache->locked))) {
        return false;
    }
    rt_allocation *block = *link;
    for (int depth = 1; RT_UNLIKELY(!block || rt_allocation_extent(block) != extent); depth++) {
        if (!block || depth == RT_BIN_SEARCH_DEPTH) {
            rt_spin_unlock(&cache->locked);
            return false;
        }
        link = &block->next;
        block = *link;
    }
    *link = block->next;
    rt_allocation_begin(block, size, RT_ALLOCATION_DEVICE, RT_FROM_POOL);
    cache->live_change += (ptrdiff_t)extent;
    cache->peak_change = RT_MAX(cache->peak_change, cache->live_change);
    uintptr_t base = rt_allocation_base(block);
    atomic_store_explicit(rt_cache_guess(cache, base), block, memory_order_release);
    rt_spin_unlock(&cache->locked);
    *ptr = (void *)base;
    return true;
}

/* Frees `block` if it is this cache's live block at `ptr`. It gives up likewise. */
RT_ALWAYS_INLINE bool rt_cache_park(rt_stream_cache *cache, rt_allocation *block, const void *ptr) {
    if (RT_UNLIKELY(!rt_spin_try_lock(&cache->locked))) {
        return false;
    }
    bool own = atomic_load_explicit(&block->cache, memory_order_relaxed) == cache;
    uint64_t state = rt_allocation_state(block);
    bool parks = own && cache->is_active && rt_allocation_base(block) == (uintptr_t)ptr &&
                 (uint8_t)state == (RT_ALLOCATION_DEVICE | RT_FROM_POOL);
    if (RT_LIKELY(parks)) {
        atomic_store_explicit(&block->state,
                              rt_state_next(state, RT_ALLOCATION_FREED | RT_FROM_POOL),
                              memory_order_release);
        rt_allocation_tell_watchers(block);
        block->ticket = rt_timeline_mark(cache->timeline).number;
        block->next = cache->parked[block->bin];
        cache->parked[block->bin] = block;
        cache->has_parked[block->bin / 8] = true;
        cache->live_change -= (ptrdiff_t)rt_allocation_extent(block);
    }
    rt_spin_unlock(&cache->locked);
    return parks;
}

#endif
