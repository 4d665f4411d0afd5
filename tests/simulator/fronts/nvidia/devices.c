/* Errors, devices and contexts. */
#include "front.h"

const sim_traits_t sim_traits = {.needs_init = true,
                                 .exact_args_size = true,
                                 .captures_per_device = true,
                                 .module_calls_wait = true,
                                 .unpinning_waits = true,
                                 .alignment = 256};

#define CUDA_ERROR_OK CUDA_SUCCESS
#define SAME_NUMBER(name, value) _Static_assert(CUDA_ERROR_##name == (value), #name);
SIM_STATUSES(SAME_NUMBER)

CUresult cuGetErrorName(CUresult error, const char **pStr) {
#define ERROR_NAME(name, value)                                                                    \
    case value:                                                                                    \
        *pStr = (value) ? "CUDA_ERROR_" #name : "CUDA_SUCCESS";                                    \
        return CUDA_SUCCESS;
    switch ((int)error) { SIM_STATUSES(ERROR_NAME) }
    *pStr = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    *pStr = sim_status_name((sim_status_t)error) ? "an error of the simulated driver" : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static sim_status_t attribute_of(int *value, CUdevice_attribute attribute) {
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = SIM_MAX_THREADS,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = SIM_DEFAULT_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = SIM_MAX_SHARED_BYTES,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = INT32_MAX,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = SIM_PROCESSORS,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
        [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
        [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
        [CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED] = 1,
        [CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED] = 1,
    };
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX) {
        return SIM_INVALID_VALUE;
    }
    return SIM_PUT(value, attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
                              ? !sim_quirk(SIM_QUIRK_NO_VIRTUAL_MEMORY)
                              : values[attribute]);
}

/* Each device has its primary context, and one green one. */
static long contexts[SIM_DEVICE_COUNT][2];
static _Thread_local CUcontext stack[16];
static _Thread_local size_t depth;

static CUcontext either_context(int device, bool green) {
    return device < 0 ? NULL : (CUcontext)&contexts[device][green];
}

CUcontext context_of(int device) { return either_context(device, false); }

static CUcontext current_context(void) { return either_context(sim_current(), sim_in_partition()); }

int device_of(CUcontext context) {
    uintptr_t index = ((uintptr_t)context - (uintptr_t)contexts) / sizeof *contexts;
    return index < SIM_DEVICE_COUNT ? (int)index : -1;
}

static void switch_to(CUcontext context) {
    sim_set_current(device_of(context));
    sim_set_partition(context != context_of(sim_current()));
}

static sim_status_t pop(CUcontext *context) {
    if (sim_current() < 0) {
        return SIM_INVALID_CONTEXT;
    }
    (void)SIM_PUT(context, current_context());
    switch_to(depth ? stack[--depth] : NULL);
    return SIM_OK;
}

static sim_status_t set_current(CUcontext context) {
    if (!context) {
        (void)pop(NULL);
        return SIM_OK;
    }
    if (device_of(context) < 0) {
        return SIM_INVALID_CONTEXT;
    }
    switch_to(context);
    return SIM_OK;
}

static sim_status_t push(CUcontext context) {
    if (device_of(context) < 0 || depth == sizeof stack / sizeof *stack) {
        return SIM_INVALID_CONTEXT;
    }
    stack[depth++] = current_context();
    return set_current(context);
}

#define OF_DEVICE(action) (sim_check_device(dev) ? SIM_INVALID_DEVICE : (action))

/* clang-format off */
CALL(cuInit, (unsigned Flags), SIM_ANY_TIME, Flags ? SIM_INVALID_VALUE : sim_init())
CALL(cuDriverGetVersion, (int *driverVersion), SIM_ANY_TIME, SIM_PUT(driverVersion, CUDA_VERSION))
CALL(cuDeviceGetCount, (int *count), 0, sim_device_count(count))
CALL(cuDeviceGet, (CUdevice *device, int dev), 0, OF_DEVICE(SIM_PUT(device, dev)))
CALL(cuDeviceGetName, (char *name, int len, CUdevice dev), 0,
     sim_device_name(name, len, "NVIDIA GPU", dev))
CALL(cuDeviceGetAttribute, (int *pi, CUdevice_attribute attrib, CUdevice dev), 0,
     OF_DEVICE(attribute_of(pi, attrib)))
CALL(cuDeviceTotalMem, (size_t *bytes, CUdevice dev), 0,
     OF_DEVICE(SIM_PUT(bytes, sim_total_bytes())))
CALL(cuDeviceGetPCIBusId, (char *pciBusId, int len, CUdevice dev), 0,
     sim_pci_address(pciBusId, len, dev))
CALL(cuDeviceCanAccessPeer, (int *canAccessPeer, CUdevice dev, CUdevice peerDev), 0,
     sim_can_access_peer(canAccessPeer, dev, peerDev))

CALL(cuDevicePrimaryCtxRetain, (CUcontext *pctx, CUdevice dev), 0,
     sim_context_retain(dev) ? SIM_INVALID_DEVICE : SIM_PUT(pctx, context_of(dev)))
CALL(cuDevicePrimaryCtxRelease, (CUdevice dev), SIM_RELEASES, sim_context_release(dev))
CALL(cuDevicePrimaryCtxGetState, (CUdevice dev, unsigned *flags, int *active), 0,
     sim_context_state(dev, flags, active))
CALL(cuGreenCtxCreate, (CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev, unsigned flags), 0,
     ((void)desc, IF_VALID(flags == CU_GREEN_CTX_DEFAULT_STREAM && !sim_context_retain(dev),
                           SIM_PUT(phCtx, (CUgreenCtx)either_context(dev, true)))))
CALL(cuCtxFromGreenCtx, (CUcontext *pContext, CUgreenCtx hCtx), 0,
     SIM_PUT(pContext, (CUcontext)hCtx))
CALL(cuCtxGetCurrent, (CUcontext *pctx), SIM_RELIABLE, SIM_PUT(pctx, current_context()))
CALL(cuCtxSetCurrent, (CUcontext ctx), SIM_RELIABLE, set_current(ctx))
CALL(cuCtxPushCurrent, (CUcontext ctx), SIM_RELIABLE, push(ctx))
CALL(cuCtxPopCurrent, (CUcontext *pctx), SIM_RELIABLE, pop(pctx))
CALL(cuCtxGetDevice, (CUdevice *device), SIM_RELIABLE,
     sim_current() < 0 ? SIM_INVALID_CONTEXT : SIM_PUT(device, sim_current()))
CALL(cuCtxSynchronize, (void), SIM_CONTEXT, sim_synchronize())
CALL(cuCtxGetStreamPriorityRange, (int *leastPriority, int *greatestPriority), SIM_CONTEXT,
     sim_priority_range(leastPriority, greatestPriority))
CALL(cuCtxEnablePeerAccess, (CUcontext peerContext, unsigned Flags), SIM_CONTEXT | SIM_UNSAFE,
     Flags ? SIM_INVALID_VALUE : sim_enable_peer(device_of(peerContext)))
/* clang-format on */
