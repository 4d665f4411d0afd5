/* Making a copy with whatever the devices offer. */
#include "work/transfer.h"

#include <stdlib.h>

#include "memory/staging.h"
#include "runtime/guard.h"
#include "runtime/host.h"
#include "runtime/wait.h"

static bool is_between_gpus(const rt_transfer *transfer) {
    rt_device *to = transfer->to.device;
    rt_device *from = transfer->from.device;
    return to != from && !rt_is_cpu(to) && !rt_is_cpu(from);
}

/* For a copy that touches at most one GPU. */
static rt_device *device_of(const rt_transfer *transfer) {
    return rt_is_cpu(transfer->to.device) ? transfer->from.device : transfer->to.device;
}

static infinirtMemcpyKind_t direction_of(const rt_transfer *transfer) {
    return (infinirtMemcpyKind_t)((rt_is_cpu(transfer->to.device) ? 0 : INFINIRT_MEMCPY_H2D) |
                                  (rt_is_cpu(transfer->from.device) ? 0 : INFINIRT_MEMCPY_D2H));
}

/* A vendor reads pageable memory during the call. That will do for a host's array, but not for the
 * CPU's side of a copy between devices, nor for memory that we said counts as pinned. */
static bool would_lose_order(const rt_transfer *transfer, const rt_device *gpu) {
    const rt_place *host = rt_is_cpu(transfer->to.device) ? &transfer->to : &transfer->from;
    return rt_is_pageable_for(host, gpu) &&
           (host->counts_as_pinned || transfer->kind == INFINIRT_MEMCPY_D2D);
}

bool rt_transfer_is_native(const rt_transfer *transfer, const rt_device *device) {
    if (!is_between_gpus(transfer)) {
        return device_of(transfer) == device && device->ops.copy_async &&
               (rt_is_cpu(device) || !would_lose_order(transfer, device));
    }
    rt_device *to = transfer->to.device;
    rt_device *from = transfer->from.device;
    return (device == to || device == from) && to->type == from->type &&
           device->ops.copy_peer_async;
}

static rt_transfer row_of(const rt_transfer *transfer, size_t index) {
    rt_transfer row = *transfer;
    row.dst = (char *)row.dst + index * row.shape.dst_pitch;
    row.src = (const char *)row.src + index * row.shape.src_pitch;
    row.shape = rt_one_row(row.shape.width);
    return row;
}

static inline infiniStatus_t enqueue_row(const rt_transfer *row, rt_stream *stream) {
    rt_device *device = stream->device;
    if (is_between_gpus(row)) {
        return RT_CALL(device, copy_peer_async, stream->native, row->dst, row->to.device->self,
                       row->src, row->from.device->self, row->shape.width);
    }
    return RT_CALL(device, copy_async, stream->native, row->dst, row->src, row->shape.width,
                   direction_of(row));
}

static infiniStatus_t enqueue_native(const rt_transfer *transfer, rt_stream *stream) {
    const rt_shape *shape = &transfer->shape;
    if (shape->height == 1) {
        return enqueue_row(transfer, stream);
    }
    if (stream->device->ops.copy_2d_async && !is_between_gpus(transfer)) {
        return RT_CALL(stream->device, copy_2d_async, stream->native, transfer->dst,
                       shape->dst_pitch, transfer->src, shape->src_pitch, shape->width,
                       shape->height, direction_of(transfer));
    }
    for (size_t index = 0; index < shape->height; index++) {
        rt_transfer row = row_of(transfer, index);
        RT_TRY(enqueue_row(&row, stream));
    }
    return RT_OK;
}

/* Some vendors can tell only when they are asked for the copy. */
static bool has_no_direct_path(const rt_transfer *transfer, infiniStatus_t status) {
    return status == INFINI_STATUS_NOT_IMPLEMENTED && is_between_gpus(transfer);
}

infiniStatus_t rt_wait_to_stand_in(rt_stream *stream, const char *work) {
    rt_mode mode = RT_RUNNING;
    RT_TRY(rt_stream_mode(stream, &mode));
    if (mode >= RT_CAPTURED) {
        return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                          "this %s has to wait on the host, so it cannot be captured", work);
    }
    return rt_stream_drain(stream);
}

bool rt_stream_is_skipping(const rt_stream *stream) {
    return stream->kind == RT_STREAM_QUEUE && rt_host.has_failed(stream->native);
}

infiniStatus_t rt_transfer_enqueue(const rt_transfer *transfer, rt_stream *stream) {
    if (rt_transfer_is_native(transfer, stream->device)) {
        infiniStatus_t status = enqueue_native(transfer, stream);
        if (RT_LIKELY(!has_no_direct_path(transfer, status))) {
            return status;
        }
    }
    RT_TRY(rt_wait_to_stand_in(stream, "copy"));
    return rt_stream_is_skipping(stream) ? RT_OK : rt_transfer_now(transfer);
}

/* The vendor's blocking copy uses its default stream, which would break a capture. */
static infiniStatus_t copy_on_private_stream(const rt_transfer *row, rt_device *device) {
    rt_stream *stream = NULL;
    RT_TRY(rt_private_stream(device, INFINIRT_STREAM_NON_BLOCKING, &stream));
    RT_TRY(rt_wait_for_blocking_streams(device));
    infiniStatus_t status =
        rt_upload_is_worthwhile(row) ? rt_upload(row, stream) : enqueue_row(row, stream);
    return status == RT_OK ? rt_stream_drain(stream) : status;
}

static infiniStatus_t copy_on_one_device(const rt_transfer *row) {
    rt_device *device = device_of(row);
    bool can_choose = !rt_is_cpu(device) && device->ops.copy_async;
    if (can_choose && !rt_may_block_on_default_stream(device)) {
        return copy_on_private_stream(row, device);
    }
    /* One byte by the vendor's call puts the rest in the same order as the whole would be. */
    bool uploads = can_choose && rt_upload_is_worthwhile(row);
    infiniStatus_t status = RT_CALL(device, copy, row->dst, row->src,
                                    uploads ? 1 : row->shape.width, direction_of(row));
    if (can_choose) {
        rt_guard_leave(device);
    }
    if (uploads && status == RT_OK) {
        rt_stream *stream = NULL;
        RT_TRY(rt_private_stream(device, INFINIRT_STREAM_NON_BLOCKING, &stream));
        RT_TRY(rt_upload(row, stream));
        return rt_stream_drain(stream);
    }
    return status;
}

static infiniStatus_t copy_through(const rt_transfer *row, char *buffer, size_t capacity) {
    const rt_place host = {.device = &rt_cpu};
    for (size_t done = 0; done < row->shape.width; done += capacity) {
        rt_shape piece = rt_one_row(RT_MIN(capacity, row->shape.width - done));
        RT_TRY(copy_on_one_device(&(rt_transfer){buffer, (const char *)row->src + done, piece, host,
                                                 row->from, INFINIRT_MEMCPY_D2H}));
        RT_TRY(copy_on_one_device(&(rt_transfer){(char *)row->dst + done, buffer, piece, row->to,
                                                 host, INFINIRT_MEMCPY_H2D}));
    }
    return RT_OK;
}

static infiniStatus_t copy_between_gpus(const rt_transfer *row) {
    rt_device *to = row->to.device;
    if (rt_transfer_is_native(row, to)) {
        rt_stream *stream = NULL;
        RT_TRY(rt_private_stream(to, INFINIRT_STREAM_NON_BLOCKING, &stream));
        RT_TRY(rt_wait_for_blocking_streams(row->from.device));
        RT_TRY(rt_wait_for_blocking_streams(to));
        infiniStatus_t status = enqueue_row(row, stream);
        if (!has_no_direct_path(row, status)) {
            return status == RT_OK ? rt_stream_drain(stream) : status;
        }
    }
    size_t capacity = RT_MIN(row->shape.width, RT_MOST_STAGING_BYTES);
    rt_staging *pinned = rt_staging_take(row->from.device, capacity);
    char *buffer = pinned ? pinned->memory : malloc(capacity);
    infiniStatus_t status = buffer ? copy_through(row, buffer, capacity) : rt_fail_no_memory();
    if (pinned) {
        rt_staging_return(row->from.device, pinned);
    } else {
        free(buffer);
    }
    return status;
}

static infiniStatus_t copy_row_now(const rt_transfer *row) {
    return is_between_gpus(row) ? copy_between_gpus(row) : copy_on_one_device(row);
}

infiniStatus_t rt_transfer_now(const rt_transfer *transfer) {
    if (transfer->shape.height == 1) {
        return copy_row_now(transfer);
    }
    for (size_t index = 0; index < transfer->shape.height; index++) {
        rt_transfer row = row_of(transfer, index);
        RT_TRY(copy_row_now(&row));
    }
    return RT_OK;
}
