/* Virtual memory.
 *
 * Enabling peer access does nothing for mapped memory: each mapping names the devices that may use
 * it. So that it works wherever cuMemAlloc's does, it names every open device that can reach it,
 * and a device that opens later is added to the mappings that exist. */
#include <search.h>
#include <stdlib.h>

#include "nvidia.h"

typedef struct {
    CUdeviceptr address;
    size_t size;
} mapping;

static int by_address(const void *a, const void *b) {
    CUdeviceptr left = ((const mapping *)a)->address, right = ((const mapping *)b)->address;
    return (left > right) - (left < right);
}

static CUmemAllocationProp plain_memory(CUdevice id) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, id}};
}

/* NCCL and GPU-aware MPI hand buffers to other processes and to network cards. */
CUmemAllocationProp nvidia_mapped_memory(CUdevice id) {
    CUmemAllocationProp memory = plain_memory(id);
    if (nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)) {
        memory.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    }
    memory.allocFlags.gpuDirectRDMACapable =
        nvidia_attribute(id, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0;
    return memory;
}

size_t nvidia_map_granularity(CUdevice id) {
    if (!api.cuMemGetAllocationGranularity || !api.cuMemAddressReserve || !api.cuMemAddressFree ||
        !api.cuMemCreate || !api.cuMemRelease || !api.cuMemMap || !api.cuMemUnmap ||
        !api.cuMemSetAccess) {
        return 0;
    }
    CUmemAllocationProp memory = nvidia_mapped_memory(id);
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

/* The driver offers something in general, and will not do it here. */
static bool is_refusal(CUresult code) {
    return code != 0 && code != CUDA_ERROR_OUT_OF_MEMORY && code != CUDA_ERROR_UNKNOWN &&
           cuda_family_status(code) != INFINI_STATUS_DEVICE_LOST;
}

static CUresult create_memory(const nvidia_device *device, CUmemGenericAllocationHandle *handle,
                              size_t size) {
    CUresult code = api.cuMemCreate(handle, size, &device->mapped_memory, 0);
    CUmemAllocationProp plain = plain_memory(device->id);
    return is_refusal(code) ? api.cuMemCreate(handle, size, &plain, 0) : code;
}

static CUmemAccessDesc access_for(CUdevice id) {
    return (CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, id}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
}

/* A system may allow fewer peers at once than it has, and the owner needs its memory regardless. */
static CUresult grant_access(const nvidia_device *device, const mapping *range) {
    CUmemAccessDesc access[1 + MOST_PEERS];
    size_t count = 0;
    access[count++] = access_for(device->id);
    for (uint64_t peers = device->mapping_peers; peers; peers &= peers - 1) {
        access[count++] = access_for(__builtin_ctzll(peers));
    }
    CUresult code = api.cuMemSetAccess(range->address, range->size, access, count);
    return count > 1 && is_refusal(code)
               ? api.cuMemSetAccess(range->address, range->size, access, 1)
               : code;
}

static infiniStatus_t map_new_memory(const nvidia_device *device, CUdeviceptr address,
                                     size_t size) {
    CUmemGenericAllocationHandle handle;
    TRY(vendor_check("cuMemCreate", create_memory(device, &handle, size)));
    infiniStatus_t status = CALL(cuMemMap, address, size, 0, handle, 0);
    api.cuMemRelease(handle); /* the mapping keeps the memory until it is unmapped */
    return status;
}

/* The lock is held. */
static infiniStatus_t remember(nvidia_device *device, mapping piece) {
    mapping *range = malloc(sizeof *range);
    if (range) {
        *range = piece;
    }
    if (!range || !tsearch(range, &device->mappings, by_address)) {
        free(range);
        return plugin_out_of_memory();
    }
    return PLUGIN_OK; /* NOLINT(clang-analyzer-unix.Malloc): the tree keeps the range */
}

static infiniStatus_t unmap(void *self, void *ptr, size_t size) {
    nvidia_device *device = self;
    mapping key = {address_of(ptr), size};
    pthread_mutex_lock(&device->mappings_lock);
    mapping *const *found = tfind(&key, &device->mappings, by_address);
    mapping *range = found ? *found : NULL;
    tdelete(&key, &device->mappings, by_address);
    pthread_mutex_unlock(&device->mappings_lock);
    free(range);
    return CALL_RELAXED(cuMemUnmap, key.address, size);
}

/* Granting access is the slowest step, and is done once for all the pieces. */
static infiniStatus_t map_all(nvidia_device *device, mapping whole, size_t piece) {
    infiniStatus_t status = PLUGIN_OK;
    size_t done = 0;
    while (done < whole.size &&
           (status = map_new_memory(device, whole.address + done, piece)) == PLUGIN_OK) {
        done += piece;
    }
    pthread_mutex_lock(&device->mappings_lock);
    if (status == PLUGIN_OK) {
        status = vendor_check("cuMemSetAccess", grant_access(device, &whole));
    }
    for (size_t at = 0; status == PLUGIN_OK && at < done; at += piece) {
        status = remember(device, (mapping){whole.address + at, piece});
    }
    pthread_mutex_unlock(&device->mappings_lock);
    while (status != PLUGIN_OK && done) {
        unmap(device, (void *)(whole.address + (done -= piece)), piece);
    }
    return status;
}

static infiniStatus_t map_pieces(void *device, void *ptr, size_t size, size_t piece) {
    return RELAXED(map_all(device, (mapping){address_of(ptr), size}, piece));
}

static infiniStatus_t map(void *device, void *ptr, size_t size) {
    return map_pieces(device, ptr, size, size);
}

static _Thread_local const nvidia_device *walked; /* twalk passes nothing on */

static void grant_again(const void *node, VISIT visit, int depth UNUSED) {
    if (visit == postorder || visit == leaf) {
        grant_access(walked, *(const mapping *const *)node);
    }
}

static void admit(nvidia_device *owner, CUdevice peer) {
    int can = 0;
    if (peer == owner->id || peer >= MOST_PEERS ||
        api.cuDeviceCanAccessPeer(&can, peer, owner->id) != 0 || !can) {
        return;
    }
    pthread_mutex_lock(&owner->mappings_lock);
    owner->mapping_peers |= UINT64_C(1) << peer;
    walked = owner;
    twalk(owner->mappings, grant_again);
    pthread_mutex_unlock(&owner->mappings_lock);
}

void nvidia_meet_peers(nvidia_device *device) {
    for (nvidia_device *other = nvidia_open_devices; other; other = other->next) {
        admit(other, device->id);
        admit(device, other->id);
    }
}

void nvidia_add_mappings(infinirtPlugin_t *plugin) {
    plugin->address_reserve = address_reserve;
    plugin->address_free = address_free;
    plugin->map = map;
    plugin->map_pieces = map_pieces;
    plugin->unmap = unmap;
}
