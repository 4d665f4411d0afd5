/* Device, pinned and virtual memory. */
#include "nvidia.h"

static infiniStatus_t memory_info(void *device UNUSED, size_t *free_bytes, size_t *total_bytes) {
    return CALL_RELAXED(cuMemGetInfo_v2, free_bytes, total_bytes);
}

static infiniStatus_t allocate(void *device UNUSED, size_t size, void **ptr) {
    CUdeviceptr address;
    TRY(CALL_RELAXED(cuMemAlloc_v2, &address, size));
    *ptr = (void *)address;
    return PLUGIN_OK;
}

static infiniStatus_t free_memory(void *device UNUSED, void *ptr) {
    return CALL_RELAXED(cuMemFree_v2, address_of(ptr));
}

static infiniStatus_t host_allocate(void *device UNUSED, size_t size, void **ptr) {
    return CALL_RELAXED(cuMemHostAlloc, ptr, size,
                        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
}

static infiniStatus_t host_free(void *device UNUSED, void *ptr) {
    return CALL_RELAXED(cuMemFreeHost, ptr);
}

static infiniStatus_t host_register(void *device UNUSED, void *ptr, size_t size) {
    return CALL_RELAXED(cuMemHostRegister_v2, ptr, size, CU_MEMHOSTREGISTER_PORTABLE);
}

static infiniStatus_t host_unregister(void *device UNUSED, void *ptr) {
    return CALL_RELAXED(cuMemHostUnregister, ptr);
}

/* Unlike the singular call, this one succeeds for pageable memory and gives it type 0. */
infiniStatus_t nvidia_pointer_attributes(void *device UNUSED, const void *ptr,
                                         infinirtPointerAttributes_t *attributes) {
    CUmemorytype type = 0;
    int ordinal = 0;
    CUdeviceptr base = 0;
    size_t size = 0;
    CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&type, &ordinal, &base, &size};
    TRY(CALL(cuPointerGetAttributes, COUNT_OF(wanted), wanted, answers, address_of(ptr)));
    if (type != 0) {
        attributes->space =
            type == CU_MEMORYTYPE_HOST ? INFINIRT_MEMORY_PINNED : INFINIRT_MEMORY_DEVICE;
        attributes->device_id = ordinal;
        attributes->base = (void *)base;
        attributes->size = size;
    }
    return PLUGIN_OK;
}

static CUmemAllocationProp memory_of(CUdevice id) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, id}};
}

size_t nvidia_map_granularity(CUdevice id) {
    if (!api.cuMemGetAllocationGranularity || !api.cuMemAddressReserve || !api.cuMemAddressFree ||
        !api.cuMemCreate || !api.cuMemRelease || !api.cuMemMap || !api.cuMemUnmap ||
        !api.cuMemSetAccess) {
        return 0;
    }
    CUmemAllocationProp memory = memory_of(id);
    size_t granularity;
    CUresult code = api.cuMemGetAllocationGranularity(&granularity, &memory,
                                                      CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    return code == 0 ? granularity : 0;
}

static infiniStatus_t address_reserve(void *device UNUSED, size_t size, void **ptr) {
    CUdeviceptr address;
    TRY(CALL_RELAXED(cuMemAddressReserve, &address, size, 0, 0, 0));
    *ptr = (void *)address;
    return PLUGIN_OK;
}

static infiniStatus_t address_free(void *device UNUSED, void *ptr, size_t size) {
    return CALL_RELAXED(cuMemAddressFree, address_of(ptr), size);
}

static infiniStatus_t map_new_memory(CUdevice id, CUdeviceptr address, size_t size) {
    CUmemAllocationProp memory = memory_of(id);
    CUmemGenericAllocationHandle handle;
    TRY(CALL(cuMemCreate, &handle, size, &memory, 0));
    infiniStatus_t status = CALL(cuMemMap, address, size, 0, handle, 0);
    api.cuMemRelease(handle); /* the mapping keeps the memory until it is unmapped */
    TRY(status);
    CUmemAccessDesc access = {memory.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    status = CALL(cuMemSetAccess, address, size, &access, 1);
    if (status != PLUGIN_OK) {
        api.cuMemUnmap(address, size);
    }
    return status;
}

static infiniStatus_t map(void *device, void *ptr, size_t size) {
    return RELAXED(map_new_memory(((nvidia_device *)device)->id, address_of(ptr), size));
}

static infiniStatus_t unmap(void *device UNUSED, void *ptr, size_t size) {
    return CALL_RELAXED(cuMemUnmap, address_of(ptr), size);
}

void nvidia_add_memory(infinirtPlugin_t *plugin) {
    plugin->memory_info = memory_info;
    plugin->allocate = allocate;
    plugin->free = free_memory;
    plugin->host_allocate = host_allocate;
    plugin->host_free = host_free;
    plugin->host_register = host_register;
    plugin->host_unregister = host_unregister;
    plugin->pointer_attributes = nvidia_pointer_attributes;
    plugin->address_reserve = address_reserve;
    plugin->address_free = address_free;
    plugin->map = map;
    plugin->unmap = unmap;
}
