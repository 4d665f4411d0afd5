/* Device and pinned memory. */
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

/* A read-only mapping, such as a checkpoint's, needs a flag of its own. Drivers differ in how they
 * refuse it without, and the first refusal is the one that explains a bad range. */
static CUresult register_range(void *ptr, size_t size) {
    unsigned flags = CU_MEMHOSTREGISTER_PORTABLE;
    CUresult code = api.cuMemHostRegister_v2(ptr, size, flags);
    bool may_be_read_only = code == CUDA_ERROR_INVALID_VALUE ||
                            code == CUDA_ERROR_OPERATING_SYSTEM || code == CUDA_ERROR_NOT_PERMITTED;
    return may_be_read_only &&
                   api.cuMemHostRegister_v2(ptr, size, flags | CU_MEMHOSTREGISTER_READ_ONLY) == 0
               ? 0
               : code;
}

static infiniStatus_t host_register(void *device UNUSED, void *ptr, size_t size) {
    return vendor_check("cuMemHostRegister", RELAXED(register_range(ptr, size)));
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

/* On some systems a kernel sees registered or write-combined memory at another address. */
static bool reaches_pinned(void *device UNUSED, const void *ptr) {
    CUdeviceptr address = 0;
    CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
    return api.cuPointerGetAttributes(1, &wanted, (void *[]){&address}, address_of(ptr)) == 0 &&
           address == address_of(ptr);
}

static infiniStatus_t shared_export(void *device UNUSED, void *ptr, size_t size UNUSED, void *key) {
    return CALL_RELAXED(cuIpcGetMemHandle, key, address_of(ptr));
}

static infiniStatus_t shared_open(void *device UNUSED, const void *key, void **ptr) {
    CUdeviceptr address;
    TRY(CALL_RELAXED(cuIpcOpenMemHandle_v2, &address, *(const CUipcMemHandle *)key,
                     CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    *ptr = (void *)address;
    return PLUGIN_OK;
}

static infiniStatus_t shared_close(void *device UNUSED, const void *key UNUSED, void *ptr) {
    return ptr ? CALL_RELAXED(cuIpcCloseMemHandle, address_of(ptr)) : PLUGIN_OK;
}

static infiniStatus_t device_identity(int index, char *text, size_t size) {
    CUdevice id;
    TRY(CALL(cuDeviceGet, &id, index));
    return CALL(cuDeviceGetPCIBusId, text, (int)size, id);
}

void nvidia_add_memory(infinirtPlugin_t *plugin) {
    if (api.cuIpcGetMemHandle && api.cuIpcOpenMemHandle_v2 && api.cuIpcCloseMemHandle) {
        plugin->shared_export = shared_export;
        plugin->shared_open = shared_open;
        plugin->shared_close = shared_close;
    }
    plugin->device_identity = api.cuDeviceGetPCIBusId ? device_identity : NULL;
    plugin->reaches_pinned = reaches_pinned;
    plugin->memory_info = memory_info;
    plugin->allocate = allocate;
    plugin->free = free_memory;
    plugin->host_allocate = host_allocate;
    plugin->host_free = host_free;
    plugin->host_register = host_register;
    plugin->host_unregister = host_unregister;
    plugin->pointer_attributes = nvidia_pointer_attributes;
}
