#include "graph/replay/arena.h"

#include "memory/pool/pool.h"

static void free_block(rt_deferred *deferred) {
    rt_arena_block *block = RT_CONTAINER(deferred, rt_arena_block, freeing);
    rt_device *device = block->device;
    char *mapped = block->base;
    for (size_t i = 0; i < block->mappings.count; mapped += block->mappings.items[i++]) {
        RT_CALL(device, unmap, mapped, block->mappings.items[i]);
    }
    if (block->reserved) {
        RT_CALL(device, address_free, block->base, block->reserved);
    } else if (block->base) {
        RT_CALL(device, free, block->base);
    }
    rt_pool_count_arena(device, -(ptrdiff_t)block->size);
    free(block->mappings.items);
    free(block);
}

static void destroy_block(rt_object *object) {
    rt_arena_block *block = (rt_arena_block *)object;
    block->freeing = (rt_deferred){.run = free_block, .kind = RT_VENDOR_FREE};
    rt_defer_due(block->device, &block->freeing);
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
        arena->block = NULL;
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

static infiniStatus_t grow(rt_arena_block *block, size_t size) {
    rt_device *device = block->device;
    size_t extra = size - block->size;
    if (block->reserved) {
        if (!RT_RESERVE(block->mappings, 1)) {
            return rt_fail_no_memory();
        }
        extra = rt_align_up(extra, device->properties.map_granularity);
        RT_TRY(RT_CALL(device, map, block->base + block->size, extra));
        RT_APPEND(block->mappings) = extra;
    } else {
        void *base = NULL;
        RT_TRY(RT_CALL(device, allocate, size, &base));
        block->base = base;
    }
    block->size += extra;
    rt_pool_count_arena(device, (ptrdiff_t)extra);
    return RT_OK;
}

static rt_arena_block *new_block(rt_device *device, size_t size) {
    rt_arena_block *block = calloc(1, sizeof *block);
    if (!block) {
        return NULL;
    }
    rt_object_init(&block->object, destroy_block);
    block->device = device;
    if (device->ops.map) {
        size_t reserved = rt_align_up(RT_MAX(size, device->properties.total_bytes),
                                      device->properties.map_granularity);
        void *base = NULL;
        if (RT_CALL(device, address_reserve, reserved, &base) == RT_OK) {
            block->base = base;
            block->reserved = reserved;
        }
    }
    return block;
}

/* The arena is locked. `*dropped` is a block for the caller to release. */
static infiniStatus_t enlarge(rt_arena *arena, size_t size, bool for_all,
                              rt_arena_block **dropped) {
    rt_arena_block *old = arena->block;
    if (old && old->reserved >= size) {
        return grow(old, size);
    }
    rt_arena_block *block = *dropped = new_block(arena->device, size);
    if (!block) {
        return rt_fail_no_memory();
    }
    RT_TRY(grow(block, for_all && !block->reserved ? RT_MAX(size, arena->wanted) : size));
    arena->block = block;
    *dropped = old;
    return RT_OK;
}

/* With `attempt` 0 it gets no new memory, and `*block` may stay NULL. */
static infiniStatus_t provide(rt_arena *arena, size_t size, int attempt, rt_arena_block **block) {
    rt_arena_block *dropped = NULL;
    pthread_mutex_lock(&arena->mutex);
    bool fits = arena->block && arena->block->size >= size;
    infiniStatus_t status = fits || !attempt ? RT_OK : enlarge(arena, size, attempt == 1, &dropped);
    *block = fits || (attempt && status == RT_OK) ? rt_retain(arena->block) : NULL;
    pthread_mutex_unlock(&arena->mutex);
    rt_release(dropped);
    return status;
}

infiniStatus_t rt_arena_provide(rt_arena *arena, size_t size, rt_arena_block **block) {
    if (RT_LIKELY(provide(arena, size, 0, block) == RT_OK && *block)) {
        return RT_OK;
    }
    rt_deferred_poll(arena->device, RT_VENDOR_FREE);
    infiniStatus_t status = provide(arena, size, 1, block);
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        rt_pool_make_room(arena->device);
        status = provide(arena, size, 2, block);
    }
    if (status != RT_OK) {
        return rt_fail_on(arena->device, status, "cannot get %zu bytes for temporaries: %s", size,
                          rt_error_text());
    }
    return RT_OK;
}
