/* Copies and fills. */
#include <stdatomic.h>

#include "common/rows.h"
#include "nvidia.h"

enum {
    LIST_BLOCK_THREADS = 256,
    LIST_BYTES_PER_BLOCK = 16 << 10,
    /* Enough to fill any GPU; more would only read the list again, over the bus. */
    LIST_ENOUGH_BLOCKS = 2048,
};

static infiniStatus_t copy_and_wait(void *dst, const void *src, size_t size,
                                    infinirtMemcpyKind_t kind) {
    if (kind == INFINIRT_MEMCPY_D2H) {
        return CALL(cuMemcpyDtoH_v2, dst, address_of(src), size);
    }
    TRY(kind == INFINIRT_MEMCPY_H2D
            ? CALL(cuMemcpyHtoD_v2, address_of(dst), src, size)
            : CALL(cuMemcpyDtoD_v2, address_of(dst), address_of(src), size));
    /* These two may return before the data has arrived. */
    return CALL(cuStreamSynchronize, NULL);
}

static infiniStatus_t copy(void *device UNUSED, void *dst, const void *src, size_t size,
                           infinirtMemcpyKind_t kind) {
    return RELAXED(copy_and_wait(dst, src, size, kind));
}

static infiniStatus_t copy_async(void *device UNUSED, void *stream, void *dst, const void *src,
                                 size_t size, infinirtMemcpyKind_t kind) {
    switch (kind) {
    case INFINIRT_MEMCPY_H2D:
        return CALL(cuMemcpyHtoDAsync_v2, address_of(dst), src, size, stream);
    case INFINIRT_MEMCPY_D2H:
        return CALL(cuMemcpyDtoHAsync_v2, dst, address_of(src), size, stream);
    default:
        return CALL(cuMemcpyDtoDAsync_v2, address_of(dst), address_of(src), size, stream);
    }
}

static infiniStatus_t copy_2d_async(void *device, void *stream, void *dst, size_t dst_pitch,
                                    const void *src, size_t src_pitch, size_t width, size_t height,
                                    infinirtMemcpyKind_t kind) {
    CUDA_MEMCPY2D rows = {
        .srcMemoryType = kind == INFINIRT_MEMCPY_H2D ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = src,
        .srcDevice = address_of(src),
        .srcPitch = src_pitch,
        .dstMemoryType = kind == INFINIRT_MEMCPY_D2H ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .dstHost = dst,
        .dstDevice = address_of(dst),
        .dstPitch = dst_pitch,
        .WidthInBytes = width,
        .Height = height,
    };
    size_t max_pitch = ((nvidia_device *)device)->max_pitch;
    if (dst_pitch <= max_pitch && src_pitch <= max_pitch) {
        CUresult code = api.cuMemcpy2DAsync_v2(&rows, stream);
        /* Within the device the driver may refuse a pitch that cuMemAllocPitch did not give. */
        if (code != CUDA_ERROR_INVALID_VALUE || kind != INFINIRT_MEMCPY_D2D) {
            return vendor_check("cuMemcpy2DAsync", code);
        }
    }
    return copy_rows(copy_async, device, stream, dst, dst_pitch, src, src_pitch, width, height,
                     kind);
}

static unsigned blocks_per_copy(const infinirtCopy_t *copies, size_t count) {
    size_t largest = copies[0].size;
    for (size_t i = 1; i < count; ++i) {
        largest = copies[i].size > largest ? copies[i].size : largest;
    }
    size_t useful = largest / LIST_BYTES_PER_BLOCK, enough = LIST_ENOUGH_BLOCKS / count;
    size_t blocks = useful < enough ? useful : enough;
    return blocks ? (unsigned)blocks : 1;
}

static infiniStatus_t copy_list_async(void *self, void *stream, const infinirtCopy_t *copies,
                                      size_t count) {
    CUfunction kernel = ((nvidia_device *)self)->copy_list_kernel;
    if (!kernel || count > INFINIRT_MAX_GRID) {
        for (const infinirtCopy_t *c = copies; c < copies + count; ++c) {
            TRY(CALL(cuMemcpyAsync, address_of(c->dst), address_of(c->src), c->size, stream));
        }
        return PLUGIN_OK;
    }
    uint32_t blocks = (uint32_t)count;
    void *parameters[] = {&copies, &blocks};
    return CALL(cuLaunchKernel, kernel, blocks, blocks_per_copy(copies, count), 1,
                LIST_BLOCK_THREADS, 1, 1, 0, stream, parameters, NULL);
}

/* Without peer access the driver goes through the host, so a refusal costs only speed. */
static void ask_to_reach(nvidia_device *device, const nvidia_device *peer) {
    uint64_t bit = peer->id < MOST_PEERS ? UINT64_C(1) << peer->id : 0;
    if (bit & ~device->peers_asked_for) {
        device->peers_asked_for |= bit;
        (void)RELAXED(api.cuCtxEnablePeerAccess(peer->context, 0));
    }
}

static infiniStatus_t copy_peer_async(void *device, void *stream, void *dst, void *dst_device,
                                      const void *src, void *src_device, size_t size) {
    const nvidia_device *to = dst_device, *from = src_device;
    ask_to_reach(device, to == device ? from : to);
    CUstreamCaptureStatus state;
    TRY(CALL(cuStreamIsCapturing, stream, &state));
    /* Only the peer copy takes mapped memory that is out of reach, but it cannot be captured. */
    return state == INFINIRT_CAPTURE_NONE
               ? CALL(cuMemcpyPeerAsync, address_of(dst), to->context, address_of(src),
                      from->context, size, stream)
               : CALL(cuMemcpyAsync, address_of(dst), address_of(src), size, stream);
}

static infiniStatus_t fill_async(void *device UNUSED, void *stream, void *ptr, uint8_t value,
                                 size_t size) {
    return CALL(cuMemsetD8Async, address_of(ptr), value, size, stream);
}

void nvidia_add_copies(infinirtPlugin_t *plugin) {
    plugin->copy = copy;
    plugin->copy_async = copy_async;
    plugin->copy_2d_async = copy_2d_async;
    plugin->copy_list_async = copy_list_async;
    plugin->copy_peer_async = copy_peer_async;
    plugin->fill_async = fill_async;
}
