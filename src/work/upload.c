/* Large uploads from pageable memory. A vendor stages them with one thread, which is slower than
 * the bus; here several threads fill one pinned buffer while the device reads the one before. */
#include <string.h>

#include "memory/staging.h"
#include "threads/parallel_for.h"
#include "work/transfer.h"

enum {
    LEAST_UPLOAD_BYTES = 16 << 20,
    RING_LENGTH = 3,
    PIECE_BYTES = RT_MOST_STAGING_BYTES,
    STRIPE_BYTES = 128 << 10
};

bool rt_upload_is_worthwhile(const rt_transfer *transfer) {
    rt_device *device = transfer->to.device;
    if (transfer->shape.width < LEAST_UPLOAD_BYTES || transfer->shape.height != 1 ||
        rt_is_cpu(device) || !rt_is_pageable_for(&transfer->from, device) ||
        !device->ops.copy_async || !device->ops.pointer_attributes || !device->ops.event_query) {
        return false;
    }
    /* Another library's pinned memory is quicker as it is, and must be read in stream order. */
    infinirtPointerAttributes_t source = {.struct_size = sizeof source};
    return RT_CALL(device, pointer_attributes, transfer->src, &source) == RT_OK &&
           source.space == INFINIRT_MEMORY_UNKNOWN;
}

static void copy_stripes(const void *context, size_t first, size_t end) {
    const infinirtCopy_t *piece = context;
    size_t offset = first * STRIPE_BYTES;
    memcpy((char *)piece->dst + offset, (const char *)piece->src + offset,
           RT_MIN(end * STRIPE_BYTES, piece->size) - offset);
}

static infiniStatus_t send_piece(rt_staging *buffer, char *dst, const char *src, size_t size,
                                 rt_stream *stream) {
    static rt_loop_cost cost;
    RT_TRY(rt_staging_wait(buffer));
    rt_parallel_for(&cost, (size + STRIPE_BYTES - 1) / STRIPE_BYTES, copy_stripes,
                    &(infinirtCopy_t){buffer->memory, src, size});
    RT_TRY(RT_CALL(stream->device, copy_async, stream->native, dst, buffer->memory, size,
                   INFINIRT_MEMCPY_H2D));
    return rt_staging_hold(buffer, stream);
}

infiniStatus_t rt_upload(const rt_transfer *transfer, rt_stream *stream) {
    size_t size = transfer->shape.width;
    rt_staging *ring[RING_LENGTH];
    size_t length = 0;
    infiniStatus_t status = RT_OK;
    for (size_t done = 0, index = 0; done < size && status == RT_OK; done += PIECE_BYTES, index++) {
        if (index == length && length < RING_LENGTH) {
            length += (ring[length] = rt_staging_take(stream->device, PIECE_BYTES)) != NULL;
        }
        if (length == 0) {
            return RT_CALL(stream->device, copy_async, stream->native, transfer->dst, transfer->src,
                           size, INFINIRT_MEMCPY_H2D);
        }
        status = send_piece(ring[index % length], (char *)transfer->dst + done,
                            (const char *)transfer->src + done, RT_MIN(size - done, PIECE_BYTES),
                            stream);
    }
    for (size_t index = 0; index < length; index++) {
        rt_staging_return(stream->device, ring[index]);
    }
    return status;
}
