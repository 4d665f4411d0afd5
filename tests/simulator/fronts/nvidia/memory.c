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
    return sim_copy_async(copy, SIM_INFERRED, stream);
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
     IF_VALID(Flags < 16, sim_host_register(p, bytesize)))
CALL(cuMemHostUnregister, (void *p), FREES, sim_host_unregister(p))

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
     IF_VALID(!flags && on_a_device(prop),
              sim_physical_create((void **)handle, size, prop->location.id)))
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
COPY_ASYNC(cuMemcpyAsync, CUdeviceptr, CUdeviceptr, SIM_INFERRED)
COPY_ASYNC(cuMemcpyHtoDAsync, CUdeviceptr, const void *, SIM_H2D)
COPY_ASYNC(cuMemcpyDtoHAsync, void *, CUdeviceptr, SIM_D2H)
COPY_ASYNC(cuMemcpyDtoDAsync, CUdeviceptr, CUdeviceptr, SIM_D2D)
CALL(cuMemcpy2DAsync, (const CUDA_MEMCPY2D *pCopy, CUstream hStream), SIM_CONTEXT,
     copy_2d(pCopy, hStream))
CALL(cuMemcpyPeerAsync,
     (CUdeviceptr dst, CUcontext dstContext, CUdeviceptr src, CUcontext srcContext, size_t size,
      CUstream hStream), SIM_CONTEXT,
     sim_copy_peer_async(BYTES(dst, src, size), device_of(dstContext), device_of(srcContext),
                         hStream))
CALL(cuMemsetD8, (CUdeviceptr dstDevice, unsigned char uc, size_t N), SIM_CONTEXT,
     sim_fill((void *)dstDevice, uc, N))
CALL(cuMemsetD8Async, (CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream),
     SIM_CONTEXT, sim_fill_async((void *)dstDevice, uc, N, hStream))
/* clang-format on */
