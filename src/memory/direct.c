/* infinirtMalloc, the frees that wait for the device, and what is known of a pointer. */
#include "memory/direct.h"

#include "base/settings.h"
#include "memory/last_use.h"
#include "memory/pool/device_pool.h"
#include "memory/reserved.h"
#include "memory/shared.h"
#include "runtime/entry.h"
#include "runtime/host.h"
#include "runtime/wait.h"

infiniStatus_t rt_check_possible_size(rt_device *device, size_t size, size_t limit) {
    /* No process runs in a cgroup smaller than this, and start-up need not read the limit. */
    const size_t surely_possible = 1 << 20;
    size_t total = size > surely_possible && rt_is_cpu(device) ? rt_host.memory_limit()
                                                               : device->properties.total_bytes;
    limit = total ? RT_MIN(total, limit) : limit;
    if (RT_LIKELY(size <= limit)) {
        return RT_OK;
    }
    rt_error_set("the device holds at most %zu bytes", limit);
    return rt_pool_fail_no_room(device, size);
}

infiniStatus_t rt_direct_allocate(rt_device *device, size_t size, void **base) {
    RT_TRY(rt_pool_check_process(device));
    RT_TRY(rt_check_possible_size(device, size, SIZE_MAX / 2));
    rt_deferred_poll(device, RT_VENDOR_FREE);
    rt_pool_give_way(device, size);
    infiniStatus_t status = RT_CALL(device, allocate, size, base);
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        rt_pool_make_room(device);
        status = RT_CALL(device, allocate, size, base);
    }
    return status == INFINI_STATUS_OUT_OF_MEMORY ? rt_pool_fail_no_room(device, size) : status;
}

static infiniStatus_t allocate(void **ptr, size_t size) {
    RT_REQUIRE_POINTER(ptr);
    *ptr = NULL;
    if (size == 0) {
        return RT_OK;
    }
    rt_device *device = rt_current_device();
    void *base = NULL;
    RT_TRY(rt_direct_allocate(device, size, &base));
    rt_allocation *record = NULL;
    infiniStatus_t status = rt_allocation_add(device, base, size, &record);
    if (status != RT_OK) {
        RT_CALL(device, free, base);
        return status;
    }
    rt_pool_count_unpooled(device, (ptrdiff_t)size);
    record->made_during = rt_is_cpu(device) ? rt_cpu_activity() : 0;
    rt_allocation_begin(record, size, RT_ALLOCATION_DEVICE, RT_FROM_MALLOC);
    *ptr = base;
    return RT_OK;
}

static void release(rt_deferred *deferred) {
    rt_allocation *record = RT_CONTAINER(deferred, rt_allocation, deferred);
    if ((rt_allocation_state(record) & RT_STATE_ORIGIN) == RT_FROM_SHARED) {
        rt_shared_release(record);
        return;
    }
    if (rt_allocation_is_reserved(record)) {
        rt_reserved_release(record);
        return;
    }
    rt_device *device = record->device;
    void *base = (void *)rt_allocation_base(record);
    rt_pool_count_unpooled(device, -(ptrdiff_t)rt_allocation_extent(record));
    /* First, because the device may give the address to another thread at once. */
    rt_allocation_remove(record);
    RT_CALL(device, free, base);
}

static const rt_deferred releasing = {.run = release, .kind = RT_VENDOR_FREE};

static void release_after_graph(rt_deferred *deferred) {
    rt_allocation *record = RT_CONTAINER(deferred, rt_allocation, deferred);
    rt_allocation_end(record, rt_allocation_state(record) & ~(uint64_t)RT_STATE_CLAIMED);
    *deferred = releasing;
    rt_defer(record->device, (rt_point){record->earlier_work, record->ticket}, deferred);
}

infiniStatus_t rt_direct_free_on_stream(rt_allocation *record, uint64_t state, rt_stream *stream,
                                        rt_mode mode) {
    if ((state & RT_STATE_ORIGIN) == RT_FROM_SHARED) {
        rt_shared_end_handle(record);
    }
    if (mode == RT_RUNNING) {
        rt_allocation_end(record, state);
        record->deferred = releasing;
        rt_defer_after_stream(stream, &record->deferred);
        return RT_OK;
    }
    record->earlier_work = stream->foreign ? &stream->device->timeline : &stream->timeline;
    record->ticket = rt_timeline_mark(record->earlier_work).number;
    record->deferred = (rt_deferred){.run = release_after_graph, .kind = RT_BOOKKEEPING};
    RT_TRY(rt_defer_with_graph(stream, &record->deferred, record));
    rt_allocation_end(record, state);
    return RT_OK;
}

static infiniStatus_t free_waiting(void *ptr, rt_allocation_kind expected) {
    if (!ptr) {
        return RT_OK;
    }
    rt_allocation *record = NULL;
    uint64_t state = 0;
    RT_TRY(rt_allocation_find_start(ptr, &record, &state));
    rt_device *device = record->device;
    rt_origin origin = (rt_origin)(state & RT_STATE_ORIGIN);
    RT_REQUIRE(origin != RT_FROM_REGISTER, INFINI_STATUS_BAD_PARAM,
               "%p was registered, not allocated: use infinirtHostUnregister", ptr);
    if ((state & RT_STATE_KIND) != expected && !rt_is_cpu(device)) {
        return rt_fail_on(device, INFINI_STATUS_BAD_PARAM, "%p is %s", ptr,
                          expected == RT_ALLOCATION_HOST
                              ? "device memory: use infinirtFree"
                              : "pinned host memory: use infinirtFreeHost");
    }
    RT_TRY(rt_pool_check_process(device));
    if (RT_UNLIKELY(rt_settings.check)) {
        rt_forget_last_uses(record);
    }
    if (origin == RT_FROM_POOL) {
        return rt_pool_free_when_idle(record, state);
    }
    RT_TRY(rt_allocation_claim(record, state));
    rt_allocation_end(record, state);
    if (origin == RT_FROM_SHARED) {
        rt_shared_end_handle(record);
    }
    record->deferred = releasing;
    record->deferred.run = origin == RT_FROM_MALLOC_HOST ? rt_pinned_keep : release;
    return origin == RT_FROM_MALLOC_HOST
               ? rt_run_after_streams(device, record->made_during, rt_allocation_extent(record),
                                      &record->deferred)
               : rt_run_after_device(device, record->made_during, &record->deferred);
}

static infiniStatus_t get_attributes(const void *ptr, infinirtPointerAttributes_t *attributes) {
    RT_REQUIRE_POINTER(attributes);
    infinirtPointerAttributes_t found = {.struct_size = sizeof found};
    rt_allocation_view view = rt_allocation_find(ptr);
    rt_device *device = rt_current_device();
    if (view.kind == RT_ALLOCATION_DEVICE || view.kind == RT_ALLOCATION_HOST) {
        found.space =
            view.kind == RT_ALLOCATION_HOST ? INFINIRT_MEMORY_PINNED : INFINIRT_MEMORY_DEVICE;
        found.device_type = view.device->type;
        found.device_id = view.device->id;
        found.base = (void *)view.base;
        found.size = view.size;
    } else if (ptr && view.kind == RT_ALLOCATION_NONE && device->ops.pointer_attributes) {
        RT_TRY(RT_CALL(device, pointer_attributes, ptr, &found));
        found.device_type = found.space ? device->type : INFINI_DEVICE_CPU;
    }
    return rt_fill_sized(attributes, &found, sizeof found);
}

infiniStatus_t infinirtMalloc(void **ptr, size_t size) { RT_ENTRY(allocate(ptr, size)); }

infiniStatus_t infinirtFree(void *ptr) { RT_ENTRY(free_waiting(ptr, RT_ALLOCATION_DEVICE)); }

infiniStatus_t infinirtFreeHost(void *ptr) { RT_ENTRY(free_waiting(ptr, RT_ALLOCATION_HOST)); }

infiniStatus_t infinirtPointerGetAttributes(const void *ptr,
                                            infinirtPointerAttributes_t *attributes) {
    RT_ENTRY(get_attributes(ptr, attributes));
}
