/* A copy once it is known where its two sides live, and the ways to make it. */
#ifndef RT_TRANSFER_H
#define RT_TRANSFER_H

#include "memory/allocation.h"
#include "runtime/stream.h"

/* `height` rows of `width` bytes. */
typedef struct {
    size_t width, height, dst_pitch, src_pitch;
} rt_shape;

/* One side of a copy, or what a fill writes. */
typedef struct {
    rt_device *device;         /* the CPU for all host memory */
    bool ours;                 /* allocated or registered through this library */
    bool counts_as_pinned;     /* so it must be used in stream order */
    infiniDevice_t pinned_for; /* the vendor that has pinned it; else the CPU */
} rt_place;

typedef struct {
    void *dst;
    const void *src;
    rt_shape shape;
    rt_place to, from;
    infinirtMemcpyKind_t kind; /* as the caller gave it */
} rt_transfer;

static inline rt_shape rt_one_row(size_t size) { return (rt_shape){size, 1, size, size}; }

static inline size_t rt_span(const rt_shape *shape, size_t pitch) {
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

/* place.c */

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

/* copy.c */

/* What infinirtMemcpyAsync does once it has checked its arguments. */
infiniStatus_t rt_transfer_submit(const rt_transfer *transfer, rt_stream *stream);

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
