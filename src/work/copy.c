/* The public copies: checking them, and choosing between a sink and the device. */
#include "base/settings.h"
#include "runtime/entry.h"
#include "work/check.h"
#include "work/transfer.h"

static infiniStatus_t run_recorded(void *const *buffers, const void *args,
                                   infinirtStream_t handle) {
    const rt_transfer *recorded = args;
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    if (stream->kind == RT_STREAM_INLINE && rt_is_one_host_row(recorded)) {
        return rt_copy_host_row(buffers[0], buffers[1], recorded->shape.width);
    }
    rt_transfer transfer = *recorded;
    transfer.dst = buffers[0];
    transfer.src = buffers[1];
    return rt_transfer_enqueue(&transfer, stream);
}

static infiniStatus_t submit_as_op(const rt_transfer *transfer, rt_stream *stream, bool is_trial) {
    static const char *const names[] = {"memcpy H2H", "memcpy H2D", "memcpy D2H", "memcpy D2D"};
    const rt_shape *shape = &transfer->shape;
    bool native = rt_transfer_is_native(transfer, stream->device);
    const infinirtOp_t op = {.name = names[transfer->kind],
                             .run = run_recorded,
                             .flags = RT_OP_BUILT_IN | INFINIRT_OP_CONCURRENT |
                                      (native ? INFINIRT_OP_CAPTURABLE : 0)};
    const infinirtBuffer_t buffers[] = {
        {transfer->dst, rt_shape_span(shape, shape->dst_pitch), INFINIRT_ACCESS_WRITE},
        {(void *)transfer->src, rt_shape_span(shape, shape->src_pitch), INFINIRT_ACCESS_READ}};
    const bool within_host = transfer->kind == INFINIRT_MEMCPY_H2H;
    const rt_side sides[] = {{transfer->to, transfer->kind == INFINIRT_MEMCPY_D2H, within_host,
                              shape->width, shape->dst_pitch},
                             {transfer->from, transfer->kind == INFINIRT_MEMCPY_H2D, within_host,
                              shape->width, shape->src_pitch}};
    const rt_work work = {&op,   buffers, RT_COUNT(buffers), transfer, sizeof *transfer,
                          sides, false,   is_trial};
    const rt_sink *sink = rt_stream_sink(stream);
    RT_REQUIRE(sink && (!is_trial || sink->mode == RT_RECORDING), INFINI_STATUS_INVALID_STATE,
               "another thread ended the stream's recording or capture");
    return sink->submit(stream, &work);
}

infiniStatus_t rt_transfer_try_recording(const rt_transfer *transfer, rt_stream *stream) {
    return submit_as_op(transfer, stream, true);
}

typedef infiniStatus_t (*route)(const rt_transfer *transfer, rt_stream *stream);

static inline route route_of(const rt_transfer *transfer, rt_stream *stream) {
    rt_mode mode = RT_RUNNING;
    if (stream->kind == RT_STREAM_QUEUE && rt_transfer_is_native(transfer, &rt_cpu)) {
        return rt_host_queue_copy;
    }
    if (stream->kind == RT_STREAM_VENDOR && rt_upload_is_worthwhile(transfer) &&
        rt_transfer_is_native(transfer, stream->device) && rt_stream_mode(stream, &mode) == RT_OK &&
        mode == RT_RUNNING) {
        return rt_upload;
    }
    return rt_transfer_enqueue;
}

RT_ALWAYS_INLINE infiniStatus_t submit(const rt_transfer *transfer, rt_stream *stream) {
    if (RT_UNLIKELY(rt_stream_sink(stream))) {
        return submit_as_op(transfer, stream, false);
    }
    RT_TRY(stream->kind == RT_STREAM_INLINE && rt_is_one_host_row(transfer)
               ? rt_copy_host_row(transfer->dst, transfer->src, transfer->shape.width)
               : route_of(transfer, stream)(transfer, stream));
    if (RT_UNLIKELY(rt_settings.check)) {
        rt_check_note_use(stream, transfer->dst);
        rt_check_note_use(stream, transfer->src);
    }
    return RT_OK;
}

infiniStatus_t rt_transfer_submit(const rt_transfer *transfer, rt_stream *stream) {
    return submit(transfer, stream);
}

static infiniStatus_t locate_for(rt_stream *stream, rt_locator locators[2], rt_transfer *transfer) {
    rt_locator_init(&locators[0], stream);
    rt_locator_init(&locators[1], stream);
    return rt_locate_transfer(locators, transfer);
}

RT_ALWAYS_INLINE infiniStatus_t copy_async(void *dst, const void *src, rt_shape shape,
                                           infinirtMemcpyKind_t kind, infinirtStream_t handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_check_kind(kind));
    RT_TRY(rt_stream_find(handle, &stream));
    if (shape.width == 0 || shape.height == 0) {
        return RT_OK;
    }
    rt_transfer transfer;
    rt_locator locators[2];
    rt_transfer_init(&transfer, dst, src, shape, kind);
    RT_TRY(locate_for(stream, locators, &transfer));
    return RT_IN_STREAM(stream, submit(&transfer, stream));
}

static infiniStatus_t copy_2d_async(void *dst, const void *src, rt_shape shape,
                                    infinirtMemcpyKind_t kind, infinirtStream_t handle) {
    if (shape.width && shape.height) {
        size_t least_pitch = RT_MIN(shape.dst_pitch, shape.src_pitch);
        size_t most_pitch = RT_MAX(shape.dst_pitch, shape.src_pitch);
        RT_REQUIRE(shape.width <= least_pitch, INFINI_STATUS_BAD_PARAM,
                   "a pitch of %zu bytes is less than the width, %zu", least_pitch, shape.width);
        RT_REQUIRE(shape.height <= SIZE_MAX / most_pitch, INFINI_STATUS_BAD_PARAM,
                   "%zu rows with a pitch of %zu bytes go past the last address", shape.height,
                   most_pitch);
        if (most_pitch == shape.width) {
            shape = rt_one_row(shape.width * shape.height);
        }
    }
    return copy_async(dst, src, shape, kind, handle);
}

static infiniStatus_t copy_now(void *dst, const void *src, size_t size, infinirtMemcpyKind_t kind) {
    RT_TRY(rt_check_kind(kind));
    if (size == 0) {
        return RT_OK;
    }
    rt_transfer transfer;
    rt_locator locators[2];
    rt_transfer_init(&transfer, dst, src, rt_one_row(size), kind);
    RT_TRY(locate_for(NULL, locators, &transfer));
    RT_TRY(rt_require_unrecorded(dst, size));
    RT_TRY(rt_require_unrecorded(src, size));
    if (rt_is_one_host_row(&transfer)) {
        RT_TRY(rt_wait_for_host_memory(locators, RT_COUNT(locators)));
        return rt_copy_host_row(dst, src, size);
    }
    return rt_transfer_now(&transfer);
}

static infiniStatus_t locate_on(rt_stream *stream, const char *name, const void *ptr, size_t size,
                                rt_device *device, rt_place *place) {
    RT_TRY(rt_locate(&(rt_locator){.stream = stream}, name, ptr, size, device, place));
    RT_REQUIRE(place->device == device, INFINI_STATUS_BAD_PARAM,
               "`%s` (%p) is memory of %s, not of %s", name, ptr, place->device->name,
               device->name);
    return RT_OK;
}

static infiniStatus_t copy_peer_async(void *dst, infiniDevice_t dst_type, int dst_id,
                                      const void *src, infiniDevice_t src_type, int src_id,
                                      size_t size, infinirtStream_t handle) {
    rt_device *to = NULL;
    rt_device *from = NULL;
    rt_stream *stream = NULL;
    RT_TRY(rt_device_find(dst_type, dst_id, &to));
    RT_TRY(rt_device_find(src_type, src_id, &from));
    RT_TRY(rt_stream_find(handle, &stream));
    RT_REQUIRE(stream->device == to || stream->device == from, INFINI_STATUS_BAD_PARAM,
               "the stream belongs to %s, but the copy is from %s to %s", stream->device->name,
               from->name, to->name);
    if (size == 0) {
        return RT_OK;
    }
    rt_transfer transfer;
    rt_transfer_init(&transfer, dst, src, rt_one_row(size), INFINIRT_MEMCPY_D2D);
    RT_TRY(locate_on(stream, "dst", dst, size, to, &transfer.to));
    RT_TRY(locate_on(stream, "src", src, size, from, &transfer.from));
    return RT_IN_STREAM(stream, rt_transfer_submit(&transfer, stream));
}

infiniStatus_t infinirtMemcpy(void *dst, const void *src, size_t size, infinirtMemcpyKind_t kind) {
    RT_ENTRY(copy_now(dst, src, size, kind));
}

infiniStatus_t infinirtMemcpyAsync(void *dst, const void *src, size_t size,
                                   infinirtMemcpyKind_t kind, infinirtStream_t stream) {
    RT_ENTRY(copy_async(dst, src, rt_one_row(size), kind, stream));
}

infiniStatus_t infinirtMemcpy2DAsync(void *dst, size_t dst_pitch, const void *src, size_t src_pitch,
                                     size_t width, size_t height, infinirtMemcpyKind_t kind,
                                     infinirtStream_t stream) {
    const rt_shape shape = {width, height, dst_pitch, src_pitch};
    RT_ENTRY(copy_2d_async(dst, src, shape, kind, stream));
}

infiniStatus_t infinirtMemcpyPeerAsync(void *dst, infiniDevice_t dst_type, int dst_id,
                                       const void *src, infiniDevice_t src_type, int src_id,
                                       size_t size, infinirtStream_t stream) {
    RT_ENTRY(copy_peer_async(dst, dst_type, dst_id, src, src_type, src_id, size, stream));
}
