#include "base/fork.h"
#include "memory/pool/device_pool.h"
#include "runtime/entry.h"
#include "runtime/wait.h"

/* Pinned memory cannot be paged out, so what lies unused is bounded. */
enum { MOST_CACHED_BYTES = 1 << 30 };

RT_GLOBAL_MUTEX(pinned_mutex);

/* The smallest kept block with `least` to `most` bytes or, if `most` is 0, the largest of all. */
static rt_allocation *take(rt_pinned_cache *cache, size_t least, size_t most) {
    pthread_mutex_lock(&pinned_mutex);
    rt_tree_node *node = most ? rt_tree_ceiling(&cache->by_size, least, 0)
                              : rt_tree_floor(&cache->by_size, UINTPTR_MAX);
    bool fits = node && (!most || rt_tree_key(node) <= most);
    if (fits) {
        rt_tree_remove(&cache->by_size, node);
        cache->bytes -= rt_tree_key(node);
    }
    pthread_mutex_unlock(&pinned_mutex);
    return fits ? RT_CONTAINER(node, rt_allocation, by_size) : NULL;
}

void rt_pinned_trim(rt_pool *pool, size_t keep_bytes) {
    for (rt_allocation *record = NULL;
         pool->pinned.bytes > keep_bytes && (record = take(&pool->pinned, 0, 0));) {
        void *base = (void *)rt_allocation_base(record);
        rt_pool_count_unpooled(pool->heap.device, -(ptrdiff_t)rt_allocation_extent(record));
        rt_allocation_remove(record);
        RT_CALL(pool->heap.device, host_free, base);
    }
}

void rt_pinned_keep(rt_deferred *deferred) {
    rt_allocation *record = RT_CONTAINER(deferred, rt_allocation, deferred);
    rt_pool *pool = rt_pool_if_any(record->device);
    size_t extent = rt_allocation_extent(record);
    pthread_mutex_lock(&pinned_mutex);
    rt_tree_insert(&pool->pinned.by_size, &record->by_size, extent, rt_allocation_base(record));
    pool->pinned.bytes += extent;
    pthread_mutex_unlock(&pinned_mutex);
    rt_pinned_trim(pool, MOST_CACHED_BYTES);
}

static infiniStatus_t pin_new(rt_pool *pool, size_t extent, rt_allocation **record) {
    rt_device *device = pool->heap.device;
    rt_pool_give_way(device, extent);
    void *base = NULL;
    infiniStatus_t status = RT_CALL(device, host_allocate, extent, &base);
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        rt_pool_make_room(device);
        status = RT_CALL(device, host_allocate, extent, &base);
    }
    RT_TRY(status);
    if ((status = rt_allocation_add(device, base, extent, record)) != RT_OK) {
        RT_CALL(device, host_free, base);
        return status;
    }
    rt_pool_count_unpooled(device, (ptrdiff_t)extent);
    return RT_OK;
}

static infiniStatus_t allocate(void **ptr, size_t size) {
    RT_REQUIRE_POINTER(ptr);
    *ptr = NULL;
    if (size == 0) {
        return RT_OK;
    }
    RT_REQUIRE(size >> RT_LARGEST_SIZE_BITS == 0, INFINI_STATUS_OUT_OF_MEMORY,
               "out of memory for %zu bytes, which is more than any host holds", size);
    rt_pool *pool = NULL;
    RT_TRY(rt_pool_of(rt_current_device(), &pool));
    rt_deferred_poll(pool->heap.device, RT_BOOKKEEPING);
    size_t extent = 0;
    rt_size_class(size, &extent);
    rt_allocation *record = take(&pool->pinned, extent, extent + extent / 4);
    if (!record) {
        RT_TRY(pin_new(pool, extent, &record));
    }
    atomic_store_explicit(&record->watched, false, memory_order_relaxed);
    record->made_during = rt_is_cpu(pool->heap.device) ? rt_cpu_activity() : 0;
    rt_allocation_begin(record, size, RT_ALLOCATION_HOST, RT_FROM_MALLOC_HOST);
    *ptr = (void *)rt_allocation_base(record);
    return RT_OK;
}

static infiniStatus_t register_range(void *ptr, size_t size) {
    RT_REQUIRE_POINTER(ptr);
    RT_REQUIRE(size && size <= UINTPTR_MAX - (uintptr_t)ptr, INFINI_STATUS_BAD_PARAM,
               "cannot register %zu bytes at %p", size, ptr);
    rt_device *device = rt_current_device();
    rt_allocation *record = NULL;
    RT_TRY(rt_allocation_add(device, ptr, size, &record));
    infiniStatus_t status =
        device->ops.host_register ? RT_CALL(device, host_register, ptr, size) : RT_OK;
    if (status == RT_OK) {
        rt_allocation_begin(record, size, RT_ALLOCATION_HOST, RT_FROM_REGISTER);
    } else {
        rt_allocation_remove(record);
    }
    return status;
}

/* The vendor knows a range by its address, which the caller may unmap on return, so unpinning
 * cannot be put off. A CPU operation cannot wait for its device, but there nothing is pinned. */
static infiniStatus_t wait_to_unpin(rt_device *device) {
    bool waited = rt_is_cpu(device) && rt_thread.frame;
    infiniStatus_t status = waited ? RT_OK : rt_device_drain(device, false, &waited);
    if (status == RT_OK && !waited && device->ops.drain) {
        status = RT_ON_DEVICE(device, device->ops.drain(device->self));
        waited = status != INFINI_STATUS_NOT_IMPLEMENTED;
    }
    if (!waited && (status == RT_OK || status == INFINI_STATUS_NOT_IMPLEMENTED)) {
        return rt_fail_on(device, INFINI_STATUS_INVALID_STATE,
                          "it would break a stream capture that is under way");
    }
    return status;
}

static infiniStatus_t unregister_range(void *ptr) {
    RT_REQUIRE_POINTER(ptr);
    rt_allocation *record = NULL;
    uint64_t state = 0;
    RT_REQUIRE(rt_allocation_find_start(ptr, &record, &state) == RT_OK &&
                   (state & RT_STATE_ORIGIN) == RT_FROM_REGISTER,
               INFINI_STATUS_BAD_PARAM, "%p is not the start of a registered range", ptr);
    rt_device *device = record->device;
    RT_TRY(rt_pool_check_process(device));
    RT_TRY(rt_allocation_claim(record, state));
    infiniStatus_t status = wait_to_unpin(device);
    if (!rt_shows_work_ended(device, status)) {
        rt_allocation_unclaim(record);
        return status;
    }
    rt_allocation_end(record, state);
    if (device->ops.host_unregister) {
        RT_CALL(device, host_unregister, ptr);
    }
    rt_allocation_remove(record);
    return status;
}

infiniStatus_t infinirtMallocHost(void **ptr, size_t size) { RT_ENTRY(allocate(ptr, size)); }

infiniStatus_t infinirtHostRegister(void *ptr, size_t size) { RT_ENTRY(register_range(ptr, size)); }

infiniStatus_t infinirtHostUnregister(void *ptr) { RT_ENTRY(unregister_range(ptr)); }
