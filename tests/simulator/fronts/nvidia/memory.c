/* Memory, copies and fills. */
#include "front.h"

enum { ALLOCATES = SIM_CONTEXT | SIM_UNSAFE, FREES = ALLOCATES | SIM_RELEASES };

static CUmemorytype type_of(sim_space_t space) {
    return space == SIM_DEVICE ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

/* An address that the driver does not know has attributes of zero, and no device. */
static sim_status_t pointer_attribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
    sim_pointer_t pointer = sim_pointer(ptr);
    bool known = pointer.space != SIM_PAGEABLE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return SIM_PUT((CUcontext *)data, context_of(pointer.device));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return SIM_PUT((unsigned *)data, known ? type_of(pointer.space) : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return SIM_PUT((int *)data, known ? pointer.device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return SIM_PUT((CUdeviceptr *)data, known ? ptr : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return SIM_PUT((CUdeviceptr *)data, pointer.range_base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return SIM_PUT((size_t *)data, pointer.range_size);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return SIM_PUT((unsigned *)data, 0);
    default:
        return SIM_INVALID_VALUE;
    }
}

static sim_status_t pointer_attributes(unsigned count, const CUpointer_attribute *attributes,
                                       void **data, CUdeviceptr ptr) {
    for (unsigned i = 0; i < count; i++) {
        SIM_TRY(pointer_attribute(data[i], attributes[i], ptr));
    }
    return SIM_OK;
}

static sim_status_t address_range(CUdeviceptr *base, size_t *size, CUdeviceptr ptr) {
    sim_pointer_t pointer = sim_pointer(ptr);
    (void)SIM_PUT(base, pointer.base);
    (void)SIM_PUT(size, pointer.size);
    return pointer.space == SIM_PAGEABLE ? SIM_NOT_FOUND : SIM_OK;
}

static bool on_a_device(const CUmemAllocationProp *prop) {
    return prop && prop->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
           prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
}

enum { RDMA_BIT = 1 << 16 }; /* beside the handle types */

static sim_status_t create_memory(CUmemGenericAllocationHandle *handle, size_t size,
                                  const CUmemAllocationProp *prop) {
    SIM_TRY(sim_physical_create((void **)handle, size, prop->location.id));
    *sim_physical_sharing((void *)*handle) =
        prop->requestedHandleTypes | (prop->allocFlags.gpuDirectRDMACapable ? RDMA_BIT : 0);
    return SIM_OK;
}

static sim_status_t read_sharing(CUmemAllocationProp *prop, CUmemGenericAllocationHandle handle) {
    const unsigned *sharing = sim_physical_sharing((void *)handle);
    return IF_VALID(
        sharing, SIM_PUT(prop, ((CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                      .requestedHandleTypes = *sharing & ~RDMA_BIT,
                                                      .allocFlags.gpuDirectRDMACapable =
                                                          (*sharing & RDMA_BIT) != 0})));
}

static bool is_read_only(const void *ptr) {
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL, *rest = NULL;
    size_t room = 0;
    bool found = false;
    while (maps && !found && getline(&line, &room, maps) > 0) {
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        found = start <= (uintptr_t)ptr && (uintptr_t)ptr < end && rest[2] != 'w';
    }
    free(line);
    if (maps) {
        fclose(maps);
    }
    return found;
}

static sim_status_t set_access(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *access,
                               size_t count) {
    for (size_t i = 0; i < count; i++) {
        SIM_TRY(access[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE
                    ? sim_set_access(ptr, size, access[i].location.id,
                                     access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
                    : SIM_INVALID_VALUE);
    }
    return count ? SIM_OK : SIM_INVALID_VALUE;
}

/* The first byte of one side of a 2D copy, or 0 if it is not of the stated type. */
static uintptr_t side(CUmemorytype type, const void *host, CUdeviceptr device, size_t offset) {
    uintptr_t address = (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset;
    bool fits = type == CU_MEMORYTYPE_UNIFIED || type == type_of(sim_pointer(address).space);
    return fits ? address : 0;
}

static sim_status_t copy_2d(const CUDA_MEMCPY2D *p, CUstream stream) {
    if (!p || p->dstPitch > INT32_MAX || p->srcPitch > INT32_MAX) {
        return SIM_INVALID_VALUE;
    }
    sim_copy_t copy = {
        side(p->dstMemoryType, p->dstHost, p->dstDevice, p->dstY * p->dstPitch + p->dstXInBytes),
        side(p->srcMemoryType, p->srcHost, p->srcDevice, p->srcY * p->srcPitch + p->srcXInBytes),
        p->dstPitch,
        p->srcPitch,
        p->WidthInBytes,
        .height = p->Height};
    if (sim_quirk(SIM_QUIRK_STRICT_PITCHES) && (p->dstPitch | p->srcPitch) % 512 &&
        sim_pointer(copy.dst).space == SIM_DEVICE && sim_pointer(copy.src).space == SIM_DEVICE) {
        return SIM_INVALID_VALUE;
    }
    return sim_copy_async(copy, SIM_INFERRED, stream);
}

static sim_status_t copy_peer(sim_copy_t copy, CUcontext dst, CUcontext src, CUstream stream) {
    SIM_TRY(sim_stream_refuse_capture(stream));
    return sim_copy_peer_async(copy, device_of(dst), device_of(src), stream);
}

/* Unlike a peer copy, it needs access to both sides if they are mapped memory. */
static sim_status_t copy_unified(sim_copy_t copy, CUstream stream) {
    unsigned access = sim_pointer(copy.dst).access & sim_pointer(copy.src).access;
    return IF_VALID(access >> sim_current() & 1, sim_copy_async(copy, SIM_INFERRED, stream));
}

#define BYTES(dst, src, size) sim_linear((const void *)(dst), (const void *)(src), size)

#if CUDA_VERSION >= 13000
static sim_status_t copy_batch(const CUdeviceptr *dsts, const CUdeviceptr *srcs,
                               const size_t *sizes, size_t count, CUstream stream) {
    for (size_t i = 0; i < count; i++) {
        SIM_TRY(sim_copy_async(BYTES(dsts[i], srcs[i], sizes[i]), SIM_INFERRED, stream));
    }
    return SIM_OK;
}

CALL(cuMemcpyBatchAsync,
     (CUdeviceptr * dsts, CUdeviceptr *srcs, size_t *sizes, size_t count, CUmemcpyAttributes *attrs,
      size_t *attrsIdxs, size_t numAttrs, CUstream hStream),
     SIM_CONTEXT,
     hStream &&numAttrs && attrs->srcAccessOrder && !attrsIdxs[0]
         ? copy_batch(dsts, srcs, sizes, count, hStream)
         : SIM_INVALID_VALUE)
#endif

/* clang-format off */
CALL(cuMemGetInfo, (size_t *free, size_t *total), SIM_CONTEXT, sim_memory_info(free, total))
CALL(cuMemAlloc, (CUdeviceptr *dptr, size_t bytesize), ALLOCATES,
     sim_allocate((void **)dptr, bytesize))
CALL(cuMemFree, (CUdeviceptr dptr), FREES, sim_free((void *)dptr))
CALL(cuMemAllocAsync, (CUdeviceptr *dptr, size_t bytesize, CUstream hStream), SIM_CONTEXT,
     sim_allocate_async((void **)dptr, bytesize, hStream))
CALL(cuMemFreeAsync, (CUdeviceptr dptr, CUstream hStream), SIM_CONTEXT | SIM_RELEASES,
     sim_free_async((void *)dptr, hStream))
CALL(cuDeviceGetDefaultMemPool, (CUmemoryPool *pool_out, CUdevice dev), 0,
     sim_check_device(dev) ? SIM_INVALID_DEVICE : SIM_PUT(pool_out, (CUmemoryPool)context_of(dev)))
CALL(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attr, void *value), 0,
     IF_VALID(device_of((CUcontext)pool) >= 0 && attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value,
              SIM_OK))
CALL(cuMemHostAlloc, (void **pp, size_t bytesize, unsigned Flags), ALLOCATES,
     IF_VALID(Flags < 8, sim_host_allocate(pp, bytesize)))
CALL(cuMemAllocHost, (void **pp, size_t bytesize), ALLOCATES, sim_host_allocate(pp, bytesize))
CALL(cuMemFreeHost, (void *p), FREES, sim_host_free(p))
CALL(cuMemHostRegister, (void *p, size_t bytesize, unsigned Flags), ALLOCATES,
     IF_VALID(Flags < 16 && (Flags & CU_MEMHOSTREGISTER_READ_ONLY || !is_read_only(p)),
              sim_host_register(p, bytesize)))
CALL(cuMemHostUnregister, (void *p), FREES, sim_host_unregister(p))

CALL(cuIpcGetMemHandle, (CUipcMemHandle *pHandle, CUdeviceptr dptr), SIM_CONTEXT,
     sim_share_export(pHandle, (void *)dptr))
CALL(cuIpcOpenMemHandle, (CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags), ALLOCATES,
     IF_VALID(Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, sim_share_open((void **)pdptr, &handle)))
CALL(cuIpcCloseMemHandle, (CUdeviceptr dptr), FREES, sim_share_close((void *)dptr))

CALL(cuPointerGetAttribute, (void *data, CUpointer_attribute attribute, CUdeviceptr ptr), 0,
     IF_VALID(sim_pointer(ptr).space != SIM_PAGEABLE, pointer_attribute(data, attribute, ptr)))
CALL(cuPointerGetAttributes,
     (unsigned numAttributes, CUpointer_attribute *attributes, void **data, CUdeviceptr ptr), 0,
     pointer_attributes(numAttributes, attributes, data, ptr))
CALL(cuMemGetAddressRange, (CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr), SIM_CONTEXT,
     address_range(pbase, psize, dptr))

CALL(cuMemGetAllocationGranularity,
     (size_t *granularity, const CUmemAllocationProp *prop,
      CUmemAllocationGranularity_flags option), 0,
     IF_VALID(on_a_device(prop) && option < 2, SIM_PUT(granularity, SIM_GRANULARITY)))
CALL(cuMemAddressReserve,
     (CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr, unsigned long long flags),
     SIM_UNSAFE,
     IF_VALID(!flags && addr % SIM_GRANULARITY == 0,
              sim_address_reserve((void **)ptr, size, alignment)))
CALL(cuMemAddressFree, (CUdeviceptr ptr, size_t size), SIM_UNSAFE | SIM_RELEASES,
     sim_address_free(ptr, size))
CALL(cuMemCreate,
     (CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *prop,
      unsigned long long flags), SIM_UNSAFE,
     IF_VALID(!flags && on_a_device(prop), create_memory(handle, size, prop)))
CALL(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle *handle, void *addr), 0,
     sim_physical_retain((void **)handle, (uintptr_t)addr))
CALL(cuMemGetAllocationPropertiesFromHandle,
     (CUmemAllocationProp *prop, CUmemGenericAllocationHandle handle), 0,
     read_sharing(prop, handle))
CALL(cuMemRelease, (CUmemGenericAllocationHandle handle), SIM_UNSAFE | SIM_RELEASES,
     sim_physical_release((void *)handle))
CALL(cuMemMap,
     (CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
      unsigned long long flags), SIM_UNSAFE,
     IF_VALID(!offset && !flags, sim_map(ptr, size, (void *)handle)))
CALL(cuMemUnmap, (CUdeviceptr ptr, size_t size), SIM_UNSAFE | SIM_RELEASES, sim_unmap(ptr, size))
CALL(cuMemSetAccess, (CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count),
     SIM_UNSAFE, set_access(ptr, size, desc, count))

#define COPY(name, Dst, Src, kind) \
    CALL(name, (Dst dst, Src src, size_t size), SIM_CONTEXT, sim_copy(BYTES(dst, src, size), kind))
#define COPY_ASYNC(name, Dst, Src, kind) \
    CALL(name, (Dst dst, Src src, size_t size, CUstream stream), SIM_CONTEXT, \
         sim_copy_async(BYTES(dst, src, size), kind, stream))
COPY(cuMemcpy, CUdeviceptr, CUdeviceptr, SIM_INFERRED)
COPY(cuMemcpyHtoD, CUdeviceptr, const void *, SIM_H2D)
COPY(cuMemcpyDtoH, void *, CUdeviceptr, SIM_D2H)
COPY(cuMemcpyDtoD, CUdeviceptr, CUdeviceptr, SIM_D2D)
CALL(cuMemcpyAsync, (CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream), SIM_CONTEXT,
     copy_unified(BYTES(dst, src, size), stream))
COPY_ASYNC(cuMemcpyHtoDAsync, CUdeviceptr, const void *, SIM_H2D)
COPY_ASYNC(cuMemcpyDtoHAsync, void *, CUdeviceptr, SIM_D2H)
COPY_ASYNC(cuMemcpyDtoDAsync, CUdeviceptr, CUdeviceptr, SIM_D2D)
CALL(cuMemcpy2DAsync, (const CUDA_MEMCPY2D *pCopy, CUstream hStream), SIM_CONTEXT,
     copy_2d(pCopy, hStream))
CALL(cuMemcpyPeerAsync,
     (CUdeviceptr dst, CUcontext dstContext, CUdeviceptr src, CUcontext srcContext, size_t size,
      CUstream hStream), SIM_CONTEXT,
     copy_peer(BYTES(dst, src, size), dstContext, srcContext, hStream))
CALL(cuMemsetD8, (CUdeviceptr dstDevice, unsigned char uc, size_t N), SIM_CONTEXT,
     sim_fill((void *)dstDevice, uc, N))
CALL(cuMemsetD8Async, (CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream),
     SIM_CONTEXT, sim_fill_async((void *)dstDevice, uc, N, hStream))
/* clang-format on */
