/* Each granule is a mapping of its own, since a vendor unmaps only whole ones. */
#include "memory/reserved.h"

#include <stdlib.h>

#include "base/settings.h"
#include "memory/direct.h"
#include "memory/mapping.h"
#include "memory/pool/device_pool.h"
#include "runtime/entry.h"
#include "runtime/wait.h"

/* A granule's state. From FIRST_TICKET on it is mapped, but waits for the decommit of that number.
 */
enum { ABSENT, COMMITTED, JUST_MAPPED, FIRST_TICKET };

static const size_t LARGEST_RESERVATION = (size_t)1 << 47;

/* Changed under the pool's `commit_lock`. Readers hold the registry's lock, which keeps it alive.
 */
typedef struct rt_reservation {
    rt_object object; /* its record, and each decommit that is waiting */
    rt_pool *pool;
    char *base;
    size_t size, granule;
    size_t used_granules; /* none past these has ever been mapped */
    uint32_t decommits;
    _Atomic uint32_t granules[];
} rt_reservation;

/* Granules `first` to `end` of a reservation, which it retains. */
typedef struct {
    rt_deferred deferred;
    rt_reservation *reservation;
    size_t first, end;
    uint32_t ticket;
} span;

static void unmap_granule(rt_reservation *reservation, size_t index) {
    rt_device *device = reservation->pool->heap.device;
    RT_CALL(device, unmap, reservation->base + index * reservation->granule, reservation->granule);
    RT_POKE(reservation->granules[index], ABSENT);
    rt_pool_count_unpooled(device, -(ptrdiff_t)reservation->granule);
}

static void unmap_those_in(uint32_t state, const span *range) {
    for (size_t i = range->first; i < range->end; i++) {
        if (RT_PEEK(range->reservation->granules[i]) == state) {
            unmap_granule(range->reservation, i);
        }
    }
}

static void destroy(rt_object *object) {
    rt_reservation *reservation = (rt_reservation *)object;
    for (size_t i = 0; i < reservation->used_granules; i++) {
        if (RT_PEEK(reservation->granules[i]) != ABSENT) {
            unmap_granule(reservation, i);
        }
    }
    RT_CALL(reservation->pool->heap.device, address_free, reservation->base, reservation->size);
    free(reservation);
}

void rt_reserved_release(rt_allocation *record) {
    rt_registry_lock();
    rt_reservation *reservation = record->reservation;
    record->reservation = NULL;
    rt_registry_unlock();
    rt_allocation_remove(record);
    rt_release(reservation);
}

static void *first_gap(const rt_reservation *reservation, uintptr_t address, size_t size) {
    size_t offset = address - (uintptr_t)reservation->base;
    size_t end = offset + RT_MIN(size, reservation->size - RT_MIN(offset, reservation->size));
    for (size_t i = offset / reservation->granule; offset < end;
         offset = ++i * reservation->granule) {
        if (RT_PEEK(reservation->granules[i]) != COMMITTED) {
            return reservation->base + offset;
        }
    }
    return NULL;
}

void *rt_first_uncommitted(const rt_allocation *record, rt_rows rows) {
    rt_registry_lock();
    const rt_reservation *reservation = record->reservation;
    void *gap = reservation ? first_gap(reservation, rows.address, rows.size) : NULL;
    if (gap && rows.pitch > rows.width) {
        gap = NULL;
        for (size_t row = 0; row < rows.size && !gap; row += rows.pitch) {
            gap = first_gap(reservation, rows.address + row, rows.width);
        }
    }
    rt_registry_unlock();
    return gap;
}

static infiniStatus_t require_virtual_memory(rt_device *device) {
    return device->ops.map
               ? RT_OK
               : rt_fail_on(device, INFINI_STATUS_NOT_IMPLEMENTED,
                            rt_settings.no_virtual_memory
                                ? "INFINI_RT_VIRTUAL_MEMORY has turned virtual memory off"
                                : "the device has no virtual memory");
}

static infiniStatus_t reserve(void **ptr, size_t size) {
    RT_REQUIRE_POINTER(ptr);
    *ptr = NULL;
    rt_device *device = rt_current_device();
    RT_TRY(require_virtual_memory(device));
    if (size == 0) {
        return RT_OK;
    }
    RT_REQUIRE(size <= LARGEST_RESERVATION, INFINI_STATUS_OUT_OF_MEMORY,
               "no process has addresses for %zu bytes", size);
    rt_pool *pool = NULL;
    RT_TRY(rt_pool_of(device, &pool));
    const size_t granule = device->properties.map_granularity;
    size = rt_round_up(size, granule);
    void *base = NULL;
    RT_TRY(RT_CALL(device, address_reserve, size, &base));
    rt_allocation *record = NULL;
    rt_reservation *made = calloc(1, sizeof *made + size / granule * sizeof *made->granules);
    infiniStatus_t status =
        made ? rt_allocation_add(device, base, size, &record) : rt_fail_no_memory();
    if (status != RT_OK) {
        RT_CALL(device, address_free, base, size);
        free(made);
        return status;
    }
    *made = (rt_reservation){.pool = pool, .base = base, .size = size, .granule = granule};
    rt_object_init(&made->object, destroy);
    rt_registry_lock();
    record->reservation = made;
    rt_registry_unlock();
    record->made_during = 0;
    rt_allocation_begin(record, size, RT_ALLOCATION_DEVICE, RT_FROM_RESERVE);
    *ptr = base;
    return RT_OK;
}

/* `size` is not 0. */
static infiniStatus_t find_span(const void *ptr, size_t size, span *range) {
    RT_REQUIRE_POINTER(ptr);
    rt_allocation_view view = rt_allocation_find(ptr);
    if (!view.is_reserved) {
        RT_TRY(require_virtual_memory(rt_current_device()));
        return rt_fail(INFINI_STATUS_BAD_PARAM,
                       "%p is not in memory from infinirtMemReserve, or that has been freed", ptr);
    }
    RT_TRY(rt_pool_check_process(view.device));
    const size_t granule = view.device->properties.map_granularity;
    const size_t offset = (uintptr_t)ptr - view.base;
    RT_REQUIRE(offset % granule == 0 && size % granule == 0, INFINI_STATUS_BAD_PARAM,
               "the offset, %zu, and the size, %zu, must be multiples of `map_granularity`, %zu",
               offset, size, granule);
    RT_REQUIRE(size <= view.size - offset, INFINI_STATUS_BAD_PARAM,
               "%zu bytes at %p run past the reservation of %zu bytes at %p", size, ptr, view.size,
               (void *)view.base);
    *range = (span){.first = offset / granule, .end = (offset + size) / granule};
    rt_registry_lock();
    if (rt_allocation_is_live(view.allocation, view.serial)) {
        range->reservation = rt_retain(view.allocation->reservation);
    }
    rt_registry_unlock();
    RT_REQUIRE(range->reservation, INFINI_STATUS_BAD_PARAM, "%p has been freed", ptr);
    return RT_OK;
}

static size_t absent_bytes(const span *range) {
    size_t count = 0;
    for (size_t i = range->first; i < range->end; i++) {
        count += RT_PEEK(range->reservation->granules[i]) == ABSENT;
    }
    return count * range->reservation->granule;
}

static infiniStatus_t map_absent(const span *range) {
    rt_reservation *reservation = range->reservation;
    rt_device *device = reservation->pool->heap.device;
    const size_t granule = reservation->granule;
    for (size_t first = range->first, end = 0; first < range->end; first = end + 1) {
        for (end = first; end < range->end && RT_PEEK(reservation->granules[end]) == ABSENT;) {
            end++;
        }
        if (end > first) {
            const size_t size = (end - first) * granule;
            RT_TRY(rt_map_pieces(device, reservation->base + first * granule, size, granule));
            rt_pool_count_unpooled(device, (ptrdiff_t)size);
        }
        while (first < end) {
            RT_POKE(reservation->granules[first++], JUST_MAPPED);
        }
    }
    return RT_OK;
}

/* A granule that is still waiting for its decommit simply stays. */
static infiniStatus_t try_commit(const span *range) {
    rt_reservation *reservation = range->reservation;
    pthread_mutex_lock(&reservation->pool->commit_lock);
    infiniStatus_t status = map_absent(range);
    if (status == RT_OK) {
        for (size_t i = range->first; i < range->end; i++) {
            RT_POKE(reservation->granules[i], COMMITTED);
        }
        reservation->used_granules = RT_MAX(reservation->used_granules, range->end);
    } else {
        unmap_those_in(JUST_MAPPED, range);
    }
    pthread_mutex_unlock(&reservation->pool->commit_lock);
    return status;
}

static infiniStatus_t commit_span(const span *range) {
    rt_device *device = range->reservation->pool->heap.device;
    const size_t size = absent_bytes(range);
    RT_TRY(rt_check_possible_size(device, size, SIZE_MAX));
    rt_pool_give_way(device, size);
    infiniStatus_t status = try_commit(range);
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        rt_pool_make_room(device);
        status = try_commit(range);
    }
    return status == INFINI_STATUS_OUT_OF_MEMORY ? rt_pool_fail_no_room(device, size) : status;
}

static infiniStatus_t commit(void *ptr, size_t size) {
    if (size == 0) {
        return RT_OK;
    }
    span range;
    RT_TRY(find_span(ptr, size, &range));
    infiniStatus_t status = commit_span(&range);
    rt_release(range.reservation);
    return status;
}

static void finish_decommit(rt_deferred *deferred) {
    span *range = (span *)deferred;
    pthread_mutex_lock(&range->reservation->pool->commit_lock);
    unmap_those_in(range->ticket, range);
    pthread_mutex_unlock(&range->reservation->pool->commit_lock);
    rt_release(range->reservation);
    free(range);
}

static infiniStatus_t decommit(void *ptr, size_t size) {
    if (size == 0) {
        return RT_OK;
    }
    span *range = malloc(sizeof *range);
    infiniStatus_t status = range ? find_span(ptr, size, range) : rt_fail_no_memory();
    if (status != RT_OK) {
        free(range);
        return status;
    }
    rt_reservation *reservation = range->reservation;
    pthread_mutex_lock(&reservation->pool->commit_lock);
    range->ticket = FIRST_TICKET + reservation->decommits++ % (UINT32_MAX / 2);
    for (size_t i = range->first; i < range->end; i++) {
        if (RT_PEEK(reservation->granules[i]) != ABSENT) {
            RT_POKE(reservation->granules[i], range->ticket);
        }
    }
    pthread_mutex_unlock(&reservation->pool->commit_lock);
    atomic_fetch_add(&rt_free_epoch, 1);
    range->deferred = (rt_deferred){.run = finish_decommit, .kind = RT_VENDOR_FREE};
    return rt_run_after_device(reservation->pool->heap.device, 0, &range->deferred);
}

infiniStatus_t infinirtMemReserve(void **ptr, size_t size) { RT_ENTRY(reserve(ptr, size)); }

infiniStatus_t infinirtMemCommit(void *ptr, size_t size) { RT_ENTRY(commit(ptr, size)); }

infiniStatus_t infinirtMemDecommit(void *ptr, size_t size) { RT_ENTRY(decommit(ptr, size)); }
