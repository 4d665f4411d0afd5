/* How much of a device is in use. */
#include "memory/pool/pool.h"
#include "runtime/entry.h"

static infiniStatus_t read_memory(rt_device *device, size_t *free_bytes, size_t *total_bytes) {
    if (!device->ops.memory_info) {
        return rt_fail_on(device, INFINI_STATUS_NOT_IMPLEMENTED,
                          "the vendor's library cannot tell how much memory is free");
    }
    RT_TRY(RT_CALL(device, memory_info, free_bytes, total_bytes));
    *free_bytes = RT_MIN(*free_bytes, *total_bytes); /* some drivers report more */
    return RT_OK;
}

static infiniStatus_t get_memory(infiniDevice_t type, int id, size_t *free_bytes,
                                 size_t *total_bytes) {
    RT_REQUIRE_POINTER(free_bytes);
    RT_REQUIRE_POINTER(total_bytes);
    rt_device *device = NULL;
    RT_TRY(rt_device_find(type, id, &device));
    return read_memory(device, free_bytes, total_bytes);
}

infiniStatus_t infinirtGetMemInfo(infiniDevice_t type, int id, size_t *free_bytes,
                                  size_t *total_bytes) {
    RT_ENTRY(get_memory(type, id, free_bytes, total_bytes));
}

static infiniStatus_t get_snapshot(infiniDevice_t type, int id,
                                   infinirtDeviceResourceSnapshot_t *snapshot) {
    RT_REQUIRE_POINTER(snapshot);
    rt_device *device = NULL;
    RT_TRY(rt_device_find(type, id, &device));
    *snapshot = (infinirtDeviceResourceSnapshot_t){.device_type = type, .device_id = id};
    if (device->ops.memory_info) {
        RT_TRY(read_memory(device, &snapshot->free_bytes, &snapshot->total_bytes));
        snapshot->used_bytes = snapshot->total_bytes - snapshot->free_bytes;
        snapshot->reserved_bytes = rt_pool_reserved_bytes(device);
        snapshot->valid_fields = INFINIRT_RESOURCE_FIELD_MEMORY_CAPACITY;
    }
    if (device->ops.utilization) {
        return RT_ON_DEVICE(device, (device->ops.utilization(device->self, snapshot), RT_OK));
    }
    return RT_OK;
}

infiniStatus_t infinirtGetDeviceResourceSnapshot(infiniDevice_t type, int id,
                                                 infinirtDeviceResourceSnapshot_t *snapshot) {
    RT_ENTRY(get_snapshot(type, id, snapshot));
}
