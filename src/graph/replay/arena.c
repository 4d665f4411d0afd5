#include "graph/replay/arena.h"

#include "memory/pool/pool.h"
#include "runtime/gate.h"

static void free_block(rt_cleanup *cleanup) {
    rt_arena_block *block = RT_CONTAINER(cleanup, rt_arena_block, cleanup);
    rt_device *device = block->device;
    if (!rt_quiet_try(device)) {
        rt_cleanup_after_fence(device, NULL, cleanup);
        return;
    }
    char *mapped = block->base;
    for (size_t i = 0; i < block->mappings.count; mapped += block->mappings.items[i++]) {
        RT_CALL(device, unmap, mapped, block->mappings.items[i]);
    }
    if (block->reserved) {
        RT_CALL(device, address_free, block->base, block->reserved);
    } else if (block->base) {
        RT_CALL(device, free, block->base);
    }
    rt_quiet_end(device);
    rt_pool_count_arena(device, -(ptrdiff_t)block->size);
    free(block->mappings.items);
    free(block);
}

static void destroy_block(rt_object *object) {
    rt_arena_block *block = (rt_arena_block *)object;
    block->cleanup.run = free_block;
    rt_cleanup_after_fence(block->device, NULL, &block->cleanup);
}

static void release_block(rt_cleanup *cleanup) {
    rt_release(RT_CONTAINER(cleanup, rt_arena_block, cleanup));
}

void rt_arena_join(rt_arena *arena, size_t size) {
    atomic_fetch_add(&arena->users, 1);
    size_t wanted = atomic_load(&arena->wanted);
    while (wanted < size && !atomic_compare_exchange_weak(&arena->wanted, &wanted, size)) {
    }
}

/* The mutex is only tried: a cleanup may get here inside a replay that holds it. Whoever holds it
 * is a user, and will leave later. */
void rt_arena_leave(rt_arena *arena) {
    if (atomic_fetch_sub(&arena->users, 1) > 1 || pthread_mutex_trylock(&arena->mutex) != 0) {
        return;
    }
    rt_arena_block *block = NULL;
    rt_event *fence = NULL;
    if (!atomic_load(&arena->users)) {
        block = arena->block;
        fence = arena->turn.fence;
        arena->block = NULL;
        arena->turn.fence = NULL;
        atomic_store(&arena->wanted, 0);
    }
    pthread_mutex_unlock(&arena->mutex);
    rt_release(block);
    rt_release(fence);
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

static infiniStatus_t grow_with_retry(rt_arena_block *block, size_t preferred, size_t needed) {
    infiniStatus_t status = grow(block, preferred);
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        rt_pool_make_room(block->device);
        status = grow(block, needed);
    }
    if (status != RT_OK) {
        return rt_fail_on(block->device, status, "cannot get %zu bytes for temporaries: %s", needed,
                          rt_error_text());
    }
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

infiniStatus_t rt_arena_provide(rt_arena *arena, rt_device *device, size_t size) {
    rt_arena_block *old = arena->block;
    if (RT_LIKELY(old && old->size >= size)) {
        return RT_OK;
    }
    if (old && old->reserved >= size) {
        return grow_with_retry(old, size, size);
    }
    rt_arena_block *block = new_block(device, size);
    if (!block) {
        return rt_fail_no_memory();
    }
    size_t wanted = block->reserved ? size : RT_MAX(size, atomic_load(&arena->wanted));
    infiniStatus_t status = grow_with_retry(block, wanted, size);
    if (status != RT_OK) {
        rt_release(block);
        return status;
    }
    arena->block = block;
    if (old) {
        old->cleanup.run = release_block;
        rt_cleanup_after_fence(device, arena->turn.fence, &old->cleanup);
    }
    return RT_OK;
}
