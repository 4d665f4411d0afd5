#include "graph/replay/arena.h"

#include "memory/mapping.h"
#include "memory/pool/pool.h"

/* Native graphs keep the block that they were made with, so a block that is outgrown is wasted.
 * Engines prepare batch sizes from 1 to a few hundred, often in rising order. */
enum { GROWTH_UNDER_GRAPHS = 128 };

static _Atomic(rt_arena *) newest_arena;

static void give_memory_back(rt_arena_block *block) {
    rt_device *device = block->arena->device;
    if (atomic_exchange(&block->asleep, true)) {
        return;
    }
    char *mapped = block->base;
    for (size_t i = 0; i < block->mappings.count; mapped += block->mappings.items[i++]) {
        RT_CALL(device, unmap, mapped, block->mappings.items[i]);
    }
    block->mappings.count = 0;
    if (!block->reserved && block->base) {
        RT_CALL(device, free, block->base);
    }
    rt_pool_count_arena(device, -(ptrdiff_t)block->size);
}

static void free_block(rt_deferred *deferred) {
    rt_arena_block *block = RT_CONTAINER(deferred, rt_arena_block, freeing);
    give_memory_back(block);
    if (block->reserved) {
        RT_CALL(block->arena->device, address_free, block->base, block->reserved);
    }
    free(block->mappings.items);
    free(block);
}

static void destroy_block(rt_object *object) {
    rt_arena_block *block = (rt_arena_block *)object;
    rt_arena *arena = block->arena;
    pthread_mutex_lock(&arena->mutex);
    for (rt_arena_block **link = &arena->newest; *link; link = &(*link)->older) {
        if (*link == block) {
            *link = block->older;
            break;
        }
    }
    pthread_mutex_unlock(&arena->mutex);
    block->freeing = (rt_deferred){.run = free_block, .kind = RT_VENDOR_FREE};
    rt_defer_due(arena->device, &block->freeing);
}

/* Recordings may outlive their stream, and keep their arena when the stream is reused. */
rt_arena *rt_arena_join(rt_stream *stream, unsigned stream_life, size_t size) {
    rt_spin_lock(&stream->sink_lock);
    rt_arena *found = NULL;
    for (rt_arena *arena = stream->arenas; arena; arena = arena->next) {
        if (arena->stream_life == stream_life || (!found && !arena->users)) {
            found = arena;
        }
    }
    if (!found && (found = calloc(1, sizeof *found))) {
        pthread_mutex_init(&found->mutex, NULL);
        found->device = stream->device;
        found->next = stream->arenas;
        stream->arenas = found;
        while (!atomic_compare_exchange_weak(&newest_arena, &found->next_made, found)) {
        }
    }
    if (found) {
        found->stream_life = stream_life;
        found->users++;
    }
    rt_spin_unlock(&stream->sink_lock);
    if (found) {
        pthread_mutex_lock(&found->mutex);
        found->wanted = RT_MAX(found->wanted, size);
        pthread_mutex_unlock(&found->mutex);
    }
    return found;
}

/* A recording that has joined meanwhile takes the memory over. */
static void empty_if_unused(rt_deferred *deferred) {
    rt_arena *arena = RT_CONTAINER(deferred, rt_arena, emptying);
    rt_arena_block *block = NULL;
    rt_event *fence = NULL;
    pthread_mutex_lock(&arena->mutex);
    arena->is_emptying = false;
    if (!arena->users) {
        block = arena->block;
        fence = arena->turn.fence;
        arena->block = arena->newest = NULL;
        arena->turn.fence = NULL;
    }
    pthread_mutex_unlock(&arena->mutex);
    rt_release(block);
    rt_release(fence);
}

void rt_arena_leave(rt_arena *arena) {
    pthread_mutex_lock(&arena->mutex);
    bool is_last = --arena->users == 0;
    bool empties = is_last && !arena->is_emptying;
    arena->is_emptying |= empties;
    arena->wanted = is_last ? 0 : arena->wanted;
    pthread_mutex_unlock(&arena->mutex);
    if (empties) {
        arena->emptying = (rt_deferred){.run = empty_if_unused, .kind = RT_VENDOR_FREE};
        rt_defer_due(arena->device, &arena->emptying);
    }
}

/* The arena is locked for this and the next three. A block that is asleep gets all of it anew. */
static infiniStatus_t grow(rt_arena_block *block, size_t size) {
    rt_device *device = block->arena->device;
    const size_t present = block->asleep ? 0 : block->size;
    size_t extra = RT_MAX(size, block->size) - present;
    if (block->reserved) {
        if (!RT_RESERVE(block->mappings, 1)) {
            return rt_fail_no_memory();
        }
        extra = rt_align_up(extra, device->properties.map_granularity);
        RT_TRY(RT_CALL(device, map, block->base + present, extra));
        RT_APPEND(block->mappings) = extra;
    } else {
        void *base = NULL;
        RT_TRY(RT_CALL(device, allocate, size, &base));
        block->base = base;
    }
    block->size = present + extra;
    block->asleep = false;
    rt_pool_count_arena(device, (ptrdiff_t)extra);
    return RT_OK;
}

static rt_arena_block *new_block(rt_arena *arena, size_t size) {
    rt_device *device = arena->device;
    rt_arena_block *block = calloc(1, sizeof *block);
    if (!block) {
        return NULL;
    }
    rt_object_init(&block->object, destroy_block);
    block->arena = arena;
    if (device->ops.map) {
        size_t reserved = RT_MAX(size, arena->wanted);
        if (device->ops.capture_begin && !rt_is_cpu(device)) {
            reserved = rt_addresses_for(device, 2 * reserved, GROWTH_UNDER_GRAPHS);
        }
        reserved = rt_align_up(reserved, device->properties.map_granularity);
        void *base = NULL;
        if (RT_CALL(device, address_reserve, reserved, &base) == RT_OK) {
            block->base = base;
            block->reserved = reserved;
        }
    }
    return block;
}

static bool is_enough(const rt_arena_block *block, size_t size) {
    return block && !block->asleep && block->size >= size;
}

/* `*dropped` is a block for the caller to release. */
static infiniStatus_t enlarge(rt_arena *arena, size_t size, bool for_all,
                              rt_arena_block **dropped) {
    rt_arena_block *old = arena->block;
    if (old && old->reserved >= size) {
        return grow(old, size);
    }
    rt_arena_block *block = *dropped = new_block(arena, size);
    if (!block) {
        return rt_fail_no_memory();
    }
    RT_TRY(grow(block, for_all && !block->reserved ? RT_MAX(size, arena->wanted) : size));
    block->older = arena->newest;
    arena->block = arena->newest = block;
    *dropped = old;
    return RT_OK;
}

/* Makes `*block` large enough and awake. If it is NULL, it becomes a reference to the arena's. */
static infiniStatus_t try_to_provide(rt_arena *arena, size_t size, bool for_all,
                                     rt_arena_block **block) {
    rt_arena_block *dropped = NULL;
    pthread_mutex_lock(&arena->mutex);
    infiniStatus_t status = is_enough(*block ? *block : arena->block, size) ? RT_OK
                            : *block ? grow(*block, size)
                                     : enlarge(arena, size, for_all, &dropped);
    if (status == RT_OK && !*block) {
        *block = rt_retain(arena->block);
    }
    pthread_mutex_unlock(&arena->mutex);
    rt_release(dropped);
    return status;
}

static infiniStatus_t provide_new_memory(rt_arena *arena, size_t size, rt_arena_block **block) {
    rt_deferred_poll(arena->device, RT_VENDOR_FREE);
    rt_pool_give_way(arena->device, size);
    infiniStatus_t status = try_to_provide(arena, size, true, block);
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        rt_pool_make_room(arena->device);
        status = try_to_provide(arena, size, false, block);
    }
    if (status != RT_OK) {
        return rt_fail_on(arena->device, status, "cannot get %zu bytes for temporaries: %s", size,
                          rt_error_text());
    }
    return RT_OK;
}

infiniStatus_t rt_arena_provide(rt_arena *arena, size_t size, rt_arena_block **block) {
    pthread_mutex_lock(&arena->mutex);
    *block = is_enough(arena->block, size) ? rt_retain(arena->block) : NULL;
    pthread_mutex_unlock(&arena->mutex);
    return RT_LIKELY(*block) ? RT_OK : provide_new_memory(arena, size, block);
}

infiniStatus_t rt_arena_map_again(rt_arena_block *block) {
    pthread_mutex_lock(&block->arena->mutex);
    const size_t size = block->size;
    pthread_mutex_unlock(&block->arena->mutex);
    return provide_new_memory(block->arena, size, &block);
}

/* The caller has the turn's token, and the arena is locked. */
static bool has_ended(rt_turn *turn) {
    bool done = true;
    if (turn->fence) {
        return rt_event_is_usable(turn->fence) && rt_event_query(turn->fence, &done) == RT_OK &&
               done;
    }
    return rt_point_is_reached(turn->point);
}

void rt_arenas_sleep(rt_device *device) {
    for (rt_arena *arena = newest_arena; arena; arena = arena->next_made) {
        if (arena->device != device || !rt_token_try_take(&arena->turn.submitting)) {
            continue;
        }
        pthread_mutex_lock(&arena->mutex);
        if (arena->newest && has_ended(&arena->turn)) {
            for (rt_arena_block *block = arena->newest; block; block = block->older) {
                give_memory_back(block);
            }
        }
        pthread_mutex_unlock(&arena->mutex);
        rt_token_give(&arena->turn.submitting);
    }
}
