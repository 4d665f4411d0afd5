/* Makes a device's primary context current for the length of a call.
 *
 * The caller may be in another context of the same device, such as a green one, whose NULL stream
 * is not the primary context's. Its work on NULL and ours must still keep their order, so each of
 * the two streams is made to follow the other at every change of context. */
#include "nvidia.h"

enum { SAME_DEVICE = 1 }; /* a spare bit in the address of the context that was current */

const nvidia_device *nvidia_device_of(CUcontext context) {
    const nvidia_device *device = nvidia_open_devices;
    while (device && device->context != context) {
        device = device->next;
    }
    return device;
}

/* While a blocking stream captures, using NULL would break that capture, and no caller can. */
static bool default_stream_is_usable(void) {
    CUstreamCaptureStatus state;
    return api.cuStreamIsCapturing(NULL, &state) != CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

/* Changes the context even if the order cannot be kept. */
static infiniStatus_t switch_in_order(CUcontext next) {
    CUevent mark = NULL;
    infiniStatus_t status = PLUGIN_OK;
    if (default_stream_is_usable()) {
        status = CALL(cuEventCreate, &mark, CU_EVENT_DISABLE_TIMING);
        status = status == PLUGIN_OK ? CALL(cuEventRecord, mark, NULL) : status;
    }
    infiniStatus_t switched = CALL(cuCtxSetCurrent, next);
    status = status == PLUGIN_OK ? switched : status;
    if (mark) {
        if (status == PLUGIN_OK && default_stream_is_usable()) {
            status = CALL(cuStreamWaitEvent, NULL, mark, 0);
        }
        api.cuEventDestroy_v2(mark);
    }
    return status;
}

__attribute__((noinline)) static infiniStatus_t replace(const nvidia_device *device,
                                                        CUcontext current, uintptr_t *previous) {
    CUdevice id;
    if (!current || nvidia_device_of(current) || api.cuCtxGetDevice(&id) != 0 || id != device->id) {
        TRY(CALL(cuCtxSetCurrent, device->context));
        *previous = (uintptr_t)current;
        return PLUGIN_OK;
    }
    infiniStatus_t status = RELAXED(switch_in_order(device->context));
    if (status == PLUGIN_OK) {
        *previous = (uintptr_t)current | SAME_DEVICE;
    } else {
        api.cuCtxSetCurrent(current);
    }
    return status;
}

infiniStatus_t nvidia_enter(void *self, uintptr_t *previous) {
    const nvidia_device *device = self;
    CUcontext current;
    *previous = INFINIRT_ALREADY_CURRENT;
    TRY(CALL(cuCtxGetCurrent, &current));
    return current == device->context ? PLUGIN_OK : replace(device, current, previous);
}

void nvidia_leave(void *self UNUSED, uintptr_t previous) {
    if (previous & SAME_DEVICE) {
        (void)RELAXED(switch_in_order((CUcontext)(previous - SAME_DEVICE)));
    } else {
        api.cuCtxSetCurrent((CUcontext)previous);
    }
}
