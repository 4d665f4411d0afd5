/* A wait for the whole device that leaves captures whole.
 *
 * cuCtxSynchronize invalidates every capture on the device, in every mode. A free in relaxed mode
 * does not, and drivers have always waited for the device in it. NVIDIA says only that they may, so
 * the first such wait is checked. */
#include <errno.h>
#include <stdatomic.h>
#include <time.h>

#include "nvidia.h"

enum {
    /* The driver cuts smaller blocks from shared ones, and could then wait for only some frees. */
    BLOCK_BYTES = 2 << 20,
    /* Far longer than a free that does not wait. */
    WITNESS_NS = 10 * 1000 * 1000,
};

typedef struct {
    CUdeviceptr on_device;
    void *on_host; /* if the device is full */
} block;

static infiniStatus_t cannot_drain(const char *why) {
    return plugin_fail(INFINI_STATUS_NOT_IMPLEMENTED,
                       "the device cannot be waited for beside a capture: %s", why);
}

static infiniStatus_t allocate_block(block *out) {
    CUresult code = api.cuMemAlloc_v2(&out->on_device, BLOCK_BYTES);
    if (code != CUDA_ERROR_OUT_OF_MEMORY) {
        return vendor_check("cuMemAlloc", code);
    }
    code = api.cuMemHostAlloc(&out->on_host, BLOCK_BYTES, 0);
    return code == CUDA_ERROR_OUT_OF_MEMORY ? cannot_drain("there is no memory left")
                                            : vendor_check("cuMemHostAlloc", code);
}

static infiniStatus_t free_block(block spare) {
    return spare.on_host ? CALL(cuMemFreeHost, spare.on_host) : CALL(cuMemFree_v2, spare.on_device);
}

static void linger(void *unused UNUSED) {
    struct timespec left = {.tv_nsec = WITNESS_NS};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

/* Frees the block while slow work is queued on a stream that is ordered with no other, and sees
 * whether that work has ended. If the work cannot be queued, nothing is learnt. */
static infiniStatus_t free_before_witness(block spare, _Atomic verdict *waits) {
    CUstream witness = NULL;
    bool queued = api.cuStreamCreateWithPriority(&witness, CU_STREAM_NON_BLOCKING, 0) == 0 &&
                  api.cuLaunchHostFunc(witness, linger, NULL) == 0;
    infiniStatus_t status = free_block(spare);
    if (queued && status == PLUGIN_OK) {
        CUresult code = api.cuStreamQuery(witness);
        if (code == 0 || code == CUDA_ERROR_NOT_READY) {
            *waits = code == 0 ? WORKS : BROKEN;
        }
    }
    if (witness) {
        api.cuStreamDestroy_v2(witness);
    }
    return status;
}

static infiniStatus_t drain(nvidia_device *device) {
    block spare = {0};
    TRY(allocate_block(&spare));
    _Atomic verdict *waits = spare.on_host ? &device->host_free_waits : &device->device_free_waits;
    TRY(*waits == UNTESTED ? free_before_witness(spare, waits) : free_block(spare));
    return *waits == WORKS ? PLUGIN_OK : cannot_drain("the driver's free was not seen to wait");
}

infiniStatus_t nvidia_drain(void *self) {
    nvidia_device *device = self;
    return device->device_free_waits == BROKEN ? cannot_drain("the driver's free does not wait")
                                               : RELAXED(drain(device));
}
