/* A copy once it is known where its two sides live, and the ways to make it. */
#ifndef RT_TRANSFER_H
#define RT_TRANSFER_H

#include "memory/allocation.h"
#include "work/operation.h"

/* `height` rows of `width` bytes. */
typedef struct {
    size_t width, height, dst_pitch, src_pitch;
} rt_shape;

typedef struct {
    void *dst;
    const void *src;
    rt_shape shape;
    rt_place to, from;
    infinirtMemcpyKind_t kind; /* as the caller gave it */
} rt_transfer;

static inline rt_shape rt_one_row(size_t size) { return (rt_shape){size, 1, size, size}; }

static inline size_t rt_shape_span(const rt_shape *shape, size_t pitch) {
    return (shape->height - 1) * pitch + shape->width;
}

/* Whether it is host memory that, as far as we know, `gpu` cannot use in place. */
static inline bool rt_is_pageable_for(const rt_place *place, const rt_device *gpu) {
    return rt_is_cpu(place->device) && place->pinned_for != gpu->type;
}

/* Its places are yet to be found. */
static inline void rt_transfer_init(rt_transfer *transfer, void *dst, const void *src,
                                    rt_shape shape, infinirtMemcpyKind_t kind) {
    transfer->dst = dst;
    transfer->src = src;
    transfer->shape = shape;
    transfer->kind = kind;
}

/* locate.c */

/* For a live allocation of ours. `inside` says that the range does not leave it. */
static inline rt_place rt_place_of(const rt_allocation_view *view, bool inside) {
    if (view->kind == RT_ALLOCATION_DEVICE) {
        return (rt_place){.device = view->device, .ours = true};
    }
    bool pinned = inside && (view->device->ops.host_register || !rt_allocation_is_registered(view));
    return (rt_place){&rt_cpu, pinned ? view->device->type : INFINI_DEVICE_CPU, inside, inside};
}

/* Remembers the last allocation that it found. */
typedef struct {
    rt_stream *stream; /* NULL for a blocking call */
    rt_allocation_view last;
} rt_locator;

/* Sets only what is read: compilers clear a whole struct with an instruction that is slow to start.
 */
static inline void rt_locator_init(rt_locator *locator, rt_stream *stream) {
    locator->stream = stream;
    locator->last.base = locator->last.size = 0;
}

/* Checks the range, and finds its place. Memory that we don't know is taken to be `assumed`'s.
 * `name` is the parameter's. */
infiniStatus_t rt_locate(rt_locator *locator, const char *name, const void *ptr, size_t size,
                         rt_device *assumed, rt_place *place);
/* Fills `to` and `from`, with one locator for each. */
infiniStatus_t rt_locate_transfer(rt_locator locators[2], rt_transfer *transfer);

/* NULL unless some stream is recording. It refuses a range that a recorded operation writes. */
extern _Atomic(infiniStatus_t (*)(const void *ptr, size_t size)) rt_recorded_writes RT_HIDDEN;

/* What a blocking copy or fill does for each of its ranges. Work that was launched earlier, in a
 * replay or on a queue, has nothing to do with what is being recorded now. */
static inline infiniStatus_t rt_require_unrecorded(const void *ptr, size_t size) {
    __typeof__(infiniStatus_t(*)(const void *, size_t)) refuse = rt_recorded_writes;
    const rt_frame *frame = rt_thread.frame;
    return RT_UNLIKELY(refuse) && !(frame && (frame->in_replay || frame->queue)) ? refuse(ptr, size)
                                                                                 : RT_OK;
}

/* Before a blocking call has the host itself use memory, which a GPU's blocking streams may be
 * using: those of the current device, and of the one that the memory is pinned for. */
infiniStatus_t rt_wait_for_host_memory(const rt_locator *locators, size_t count);

static inline infiniStatus_t rt_check_kind(infinirtMemcpyKind_t kind) {
    RT_REQUIRE((unsigned)kind <= INFINIRT_MEMCPY_D2D, INFINI_STATUS_BAD_PARAM,
               "unknown kind of copy %d", (int)kind);
    return RT_OK;
}

/* transfer.c */

/* Whether the stream's device can do it with no wait on the host. */
bool rt_transfer_is_native(const rt_transfer *transfer, const rt_device *device);
/* In stream order, past any sink, and with no staging. */
infiniStatus_t rt_transfer_enqueue(const rt_transfer *transfer, rt_stream *stream);
/* Complete on return, and ordered after the blocking streams of the devices that it touches. */
infiniStatus_t rt_transfer_now(const rt_transfer *transfer);
/* Waits for the stream so that the host can do `work` in its order; refused under capture. */
infiniStatus_t rt_wait_to_stand_in(rt_stream *stream, const char *work);
/* After that wait: whether an earlier operation has failed, so that the work is to be skipped. */
bool rt_stream_is_skipping(const rt_stream *stream);

static inline bool rt_is_one_host_row(const rt_transfer *transfer) {
    return rt_is_cpu(transfer->to.device) && rt_is_cpu(transfer->from.device) &&
           transfer->shape.height == 1;
}

/* What all the ways above come to for such a copy, where it is done within the call. */
static inline infiniStatus_t rt_copy_host_row(void *dst, const void *src, size_t size) {
    return rt_cpu.ops.copy(NULL, dst, src, size, INFINIRT_MEMCPY_H2H);
}

/* copy.c */

/* What infinirtMemcpyAsync does once it has checked its arguments and entered the stream. */
infiniStatus_t rt_transfer_submit(const rt_transfer *transfer, rt_stream *stream);

/* Whether the stream, which is recording, would take the copy. */
infiniStatus_t rt_transfer_try_recording(const rt_transfer *transfer, rt_stream *stream);

/* host_queue.c */

/* A copy between host addresses on a non-blocking CPU stream, with CUDA's rules for pageable ones.
 */
infiniStatus_t rt_host_queue_copy(const rt_transfer *transfer, rt_stream *stream);

/* upload.c */

/* Whether it is a large upload from pageable memory, which gains by rt_upload. */
bool rt_upload_is_worthwhile(const rt_transfer *transfer);
/* Through a ring of pinned buffers. The stream is not capturing. */
infiniStatus_t rt_upload(const rt_transfer *transfer, rt_stream *stream);

#endif
