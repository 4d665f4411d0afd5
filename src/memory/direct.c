/* infinirtMalloc, the frees that wait for the device, and what is known of a pointer. */
#include "memory/direct.h"

#include "devices/cpu/cpu.h"
#include "memory/pool/device_pool.h"
#include "runtime/entry.h"

infiniStatus_t rt_check_possible_size(rt_device *device, size_t size, size_t limit) {
    /* No process runs in a cgroup smaller than this, and start-up need not read the limit. */
    const size_t surely_possible = 1 << 20;
    size_t total = size > surely_possible && rt_is_cpu(device) ? rt_cpu_memory_limit()
                                                               : device->properties.total_bytes;
    limit = total ? RT_MIN(total, limit) : limit;
    if (RT_LIKELY(size <= limit)) {
        return RT_OK;
    }
    rt_error_set("the device holds at most %zu bytes", limit);
    return rt_pool_fail_no_room(device, size);
}

static infiniStatus_t allocate(void **ptr, size_t size) {
    RT_REQUIRE_POINTER(ptr);
    *ptr = NULL;
    if (size == 0) {
        return RT_OK;
    }
    rt_device *device = rt_current_device();
    RT_TRY(rt_pool_check_process(device));
    RT_TRY(rt_check_possible_size(device, size, SIZE_MAX / 2));
    rt_cleanup_poll(device, false);
    void *base = NULL;
    infiniStatus_t status = RT_CALL(device, allocate, size, &base);
    if (status == INFINI_STATUS_OUT_OF_MEMORY) {
        rt_pool_make_room(device);
        status = RT_CALL(device, allocate, size, &base);
    }
    if (status != RT_OK) {
        return status == INFINI_STATUS_OUT_OF_MEMORY ? rt_pool_fail_no_room(device, size) : status;
    }
    rt_allocation *record = NULL;
    if ((status = rt_record_add(device, base, size, &record)) != RT_OK) {
        RT_CALL(device, free, base);
        return status;
    }
    rt_record_begin(record, size, RT_ALLOCATION_DEVICE, RT_FROM_MALLOC);
    *ptr = base;
    return RT_OK;
}

static void release(rt_cleanup *cleanup) {
    rt_allocation *record = RT_CONTAINER(cleanup, rt_allocation, cleanup);
    rt_device *device = record->device;
    void *base = (void *)rt_record_base(record);
    /* First, because the device may give the address to another thread at once. */
    rt_record_remove(record);
    RT_CALL(device, free, base);
}

/* Work from before the capture may still use it. */
static void release_after_graph(rt_cleanup *cleanup) {
    rt_allocation *record = RT_CONTAINER(cleanup, rt_allocation, cleanup);
    rt_event *earlier_work = record->earlier_work;
    rt_record_end(record, rt_record_state(record) & ~(uint64_t)RT_STATE_CLAIMED);
    cleanup->run = release;
    if (rt_is_cpu(record->device)) {
        rt_cleanup_after_fence(record->device, earlier_work, cleanup);
        rt_release(earlier_work);
    } else {
        rt_cleanup_later(record->device, cleanup);
    }
}

infiniStatus_t rt_direct_free_on_stream(rt_allocation *record, uint64_t state, rt_stream *stream,
                                        bool capturing) {
    if (!capturing) {
        rt_record_end(record, state);
        record->cleanup.run = release;
        rt_cleanup_after_stream(stream, &record->cleanup);
        return RT_OK;
    }
    rt_event *fence = NULL;
    infiniStatus_t status = RT_OK;
    if (rt_is_cpu(stream->device) && stream->native) {
        RT_TRY(rt_fence_create(stream->device, &fence));
        status = rt_event_record(fence, stream);
    }
    record->earlier_work = fence;
    record->cleanup.run = release_after_graph;
    status = status == RT_OK ? rt_cleanup_with_graph(stream, &record->cleanup, record) : status;
    if (status == RT_OK) {
        rt_record_end(record, state);
    } else {
        rt_release(fence);
    }
    return status;
}

static infiniStatus_t free_waiting(void *ptr, rt_allocation_kind expected) {
    if (!ptr) {
        return RT_OK;
    }
    rt_allocation *record = NULL;
    uint64_t state = 0;
    RT_TRY(rt_record_find_start(ptr, &record, &state));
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
    if (origin == RT_FROM_POOL) {
        return rt_pool_free_when_idle(record, state);
    }
    RT_TRY(rt_record_claim(record, state));
    rt_record_end(record, state);
    record->cleanup.run = origin == RT_FROM_MALLOC ? release : rt_pinned_keep;
    infiniStatus_t status = rt_cleanup_when_idle(device, &record->cleanup);
    rt_cleanup_poll(device, true);
    return status;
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
