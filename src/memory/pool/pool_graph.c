/* Blocks that are freed while their stream records or captures, and so belong to the graph. */
#include <stdlib.h>

#include "memory/pool/device_pool.h"

enum { MOST_TEMPS_COMPARED = 64 };

uint64_t rt_capture_of_stream(rt_stream *stream, rt_mode mode) {
    rt_device *device = stream->device;
    uint64_t id = 0;
    if (mode == RT_CAPTURED_BY_ANOTHER && device->ops.capture_id &&
        RT_CALL(device, capture_id, stream->native, &id) == RT_OK) {
        return ~id; /* ours count up from 1 */
    }
    return mode == RT_CAPTURED ? stream->capture_id : 0;
}

static void count_held(rt_pool *pool, rt_stream_cache *cache, ptrdiff_t bytes) {
    rt_cache_count(pool, cache);
    rt_pool_count_live(pool, -bytes);
    pool->held_bytes += (size_t)bytes;
}

/* Work from before the capture may still use it, so it counts as freed on its stream back then. */
static void return_from_graph(rt_deferred *deferred) {
    rt_allocation *block = RT_CONTAINER(deferred, rt_allocation, deferred);
    rt_pool *pool = rt_pool_if_any(block->device);
    rt_allocation_end(block, rt_allocation_state(block) & ~(uint64_t)RT_STATE_CLAIMED);
    pthread_mutex_lock(&pool->lock);
    pool->held_bytes -= rt_allocation_extent(block);
    rt_stream_cache *cache = block->freed_on;
    block->freed_on = NULL;
    rt_cache_put(pool, cache, block, block->ticket);
    rt_pool_unlock(pool);
}

static infiniStatus_t give_to_graph(rt_pool *pool, rt_allocation *block, uint64_t state,
                                    rt_stream *stream, bool has_earlier_work) {
    rt_stream_cache *cache = NULL;
    RT_TRY(stream->foreign ? rt_cache_of_orphans(pool, &cache) : rt_cache_of(pool, stream, &cache));
    ptrdiff_t bytes = (ptrdiff_t)rt_allocation_extent(block);
    pthread_mutex_lock(&pool->lock);
    bool is_lent = block->lent_to_graph;
    if (!is_lent) {
        block->ticket = has_earlier_work ? rt_timeline_mark(cache->timeline).number : 0;
        block->freed_on = cache;
        count_held(pool, cache, bytes);
    }
    rt_pool_unlock(pool);
    RT_REQUIRE(!is_lent, INFINI_STATUS_INVALID_STATE,
               "%p is a temporary of another graph; free it outside any capture",
               (void *)rt_allocation_base(block));
    block->deferred = (rt_deferred){.run = return_from_graph, .kind = RT_BOOKKEEPING};
    infiniStatus_t status = rt_defer_with_graph(stream, &block->deferred, block);
    if (status == RT_OK) {
        rt_allocation_end(block, state);
        return RT_OK;
    }
    pthread_mutex_lock(&pool->lock);
    count_held(pool, cache, -bytes);
    rt_pool_unlock(pool);
    return status;
}

/* A temporary's block may be handed out again within its capture, and be freed again in any way. So
 * the graph has a loan of its own, and `freed_on` is set only while no user has the block. */
typedef struct {
    rt_deferred deferred;
    rt_allocation *block;
} loan;

static void end_loan(rt_deferred *deferred) {
    rt_allocation *block = ((loan *)deferred)->block;
    rt_pool *pool = rt_pool_if_any(block->device);
    pthread_mutex_lock(&pool->lock);
    block->lent_to_graph = false;
    if (block->freed_on) {
        pool->held_bytes -= rt_allocation_extent(block);
        rt_cache_put(pool, block->freed_on, block, block->ticket);
    }
    rt_pool_unlock(pool);
    free(deferred);
}

static infiniStatus_t lend(rt_pool *pool, rt_allocation *block, rt_stream *stream) {
    loan *made = malloc(sizeof *made);
    if (!made) {
        return rt_fail_no_memory();
    }
    *made = (loan){{.run = end_loan, .kind = RT_BOOKKEEPING}, block};
    pthread_mutex_lock(&pool->lock);
    block->lent_to_graph = true;
    block->freed_on = NULL;
    pthread_mutex_unlock(&pool->lock);
    infiniStatus_t status = rt_defer_with_graph(stream, &made->deferred, block);
    if (status != RT_OK) {
        end_loan(&made->deferred);
    }
    return status;
}

static infiniStatus_t free_temp(rt_pool *pool, rt_allocation *block, uint64_t state,
                                rt_stream *stream, uint64_t capture) {
    rt_stream_cache *cache = NULL;
    RT_TRY(rt_cache_of(pool, stream, &cache));
    const rt_sink *sink = rt_stream_sink(stream);
    RT_TRY(!block->lent_to_graph ? lend(pool, block, stream)
           : sink                ? sink->hold(stream, NULL, block)
                                 : RT_OK);
    rt_allocation_end(block, state);
    pthread_mutex_lock(&pool->lock);
    rt_pool_count_live(pool, -(ptrdiff_t)rt_allocation_extent(block));
    if (block->lent_to_graph) { /* unless another thread has just ended the graph */
        block->next = cache->graph_temps_capture == capture ? cache->graph_temps : NULL;
        cache->graph_temps = block;
        cache->graph_temps_capture = capture;
    }
    rt_cache_put(pool, cache, block, 0);
    rt_pool_unlock(pool);
    return RT_OK;
}

infiniStatus_t rt_pool_free_into_graph(rt_pool *pool, rt_allocation *block, uint64_t state,
                                       rt_stream *stream, rt_mode mode) {
    uint64_t capture = block->made_during ? rt_capture_of_stream(stream, mode) : 0;
    bool made_here = capture && capture == block->made_during;
    return made_here && block->is_temp ? free_temp(pool, block, state, stream, capture)
                                       : give_to_graph(pool, block, state, stream, !made_here);
}

rt_allocation *rt_pool_reuse_graph_temp(rt_pool *pool, rt_stream_cache *cache, uint64_t capture,
                                        size_t *extent) {
    pthread_mutex_lock(&pool->lock);
    size_t outgrown = 0;
    rt_allocation **best = NULL;
    rt_allocation **link = &cache->graph_temps;
    for (int left = MOST_TEMPS_COMPARED; cache->graph_temps_capture == capture && *link && left--;
         link = &(*link)->next) {
        size_t size = rt_allocation_extent(*link);
        outgrown += size;
        if (size >= *extent && (!best || size < rt_allocation_extent(*best))) {
            best = link;
        }
    }
    rt_allocation *block = best ? *best : NULL;
    if (block) {
        *best = block->next;
        block->freed_on = NULL;
        count_held(pool, cache, -(ptrdiff_t)rt_allocation_extent(block));
    } else if (outgrown > *extent) {
        rt_size_class(RT_MIN(outgrown, 2 * *extent), extent);
    }
    rt_pool_unlock(pool);
    return block;
}
