/* Many copies in one call. Where the device can work through a list, the small ones share a launch.
 */
#include <string.h>

#include "base/settings.h"
#include "memory/staging.h"
#include "runtime/entry.h"
#include "work/transfer.h"

enum {
    /* A launch and its fence cost about as much as this many copies. */
    LEAST_LISTED_COPIES = 4,
    /* A larger copy is quicker on the device's copy engine. */
    MOST_LISTED_BYTES = 64 << 10,
    STAGED_ALIGNMENT = 16,
    SMALLEST_PAGE_BYTES = 4096
};

typedef struct {
    rt_stream *stream;
    infinirtMemcpyKind_t kind;
    rt_locator locators[2];
    infinirtPointerAttributes_t foreign[2]; /* the vendor's last answer for each side */
    bool reaches[2];                        /* whether the list may name that range */
    uintptr_t pageable_page[2];             /* the last byte of the latest one found */

    /* The list grows from the buffer's start, and staged sources from its end. */
    rt_staging *buffer;
    size_t listed, staged_from;
    size_t bytes_to_come;
    bool lists;
} batch;

static infiniStatus_t describe(batch *b, const infinirtCopy_t *copy, rt_transfer *transfer) {
    rt_transfer_init(transfer, copy->dst, copy->src, rt_one_row(copy->size), b->kind);
    return rt_locate_transfer(b->locators, transfer);
}

/* Asks the vendor about memory that is not from our allocators, once for each range. A pageable
 * address has no range, so it is asked of each page. */
static const infinirtPointerAttributes_t *ask_vendor(batch *b, int side, const void *ptr) {
    rt_device *device = b->stream->device;
    infinirtPointerAttributes_t *known = &b->foreign[side];
    const uintptr_t page = (uintptr_t)ptr | (SMALLEST_PAGE_BYTES - 1);
    if ((uintptr_t)ptr - (uintptr_t)known->base < known->size || page == b->pageable_page[side]) {
        return known;
    }
    *known = (infinirtPointerAttributes_t){.struct_size = sizeof *known};
    b->pageable_page[side] = 0;
    if (!device->ops.pointer_attributes ||
        RT_CALL(device, pointer_attributes, ptr, known) != RT_OK) {
        known->size = 0;
        return NULL;
    }
    b->pageable_page[side] = known->space == INFINIRT_MEMORY_UNKNOWN ? page : 0;
    b->reaches[side] = known->space == INFINIRT_MEMORY_DEVICE && known->device_id == device->id;
    if (known->space == INFINIRT_MEMORY_PINNED && device->ops.reaches_pinned) {
        (void)RT_ON_DEVICE(
            device, (b->reaches[side] = device->ops.reaches_pinned(device->self, ptr), RT_OK));
    }
    return known;
}

/* Whether a kernel on the stream's device can use this side where it is. */
static bool is_reachable(batch *b, int side, const void *ptr, size_t size, rt_place place) {
    rt_device *device = b->stream->device;
    const rt_allocation_view *view = &b->locators[side].last;
    if (place.ours && !rt_allocation_is_registered(view)) {
        return view->device == device;
    }
    const infinirtPointerAttributes_t *known =
        place.device == device || rt_is_cpu(place.device) ? ask_vendor(b, side, ptr) : NULL;
    return known && b->reaches[side] &&
           (known->space == INFINIRT_MEMORY_DEVICE
                ? place.device == device
                : (uintptr_t)ptr + size - (uintptr_t)known->base <= known->size);
}

static bool seems_pageable(const rt_transfer *transfer) {
    return transfer->kind == INFINIRT_MEMCPY_H2D && !transfer->from.counts_as_pinned &&
           rt_is_pageable_for(&transfer->from, transfer->to.device);
}

/* Whether the source is copied at once. Another library's pinned memory is read in stream order. */
static bool is_staged(batch *b, const rt_transfer *transfer) {
    const infinirtPointerAttributes_t *known =
        seems_pageable(transfer) ? ask_vendor(b, 1, transfer->src) : NULL;
    return known && known->space == INFINIRT_MEMORY_UNKNOWN;
}

static size_t list_bytes(const rt_transfer *transfer, bool staged) {
    return sizeof(infinirtCopy_t) +
           (staged ? rt_align_up(transfer->shape.width, STAGED_ALIGNMENT) : 0);
}

static bool can_list(batch *b, const rt_transfer *transfer) {
    const size_t size = transfer->shape.width;
    return size <= MOST_LISTED_BYTES &&
           (b->kind == INFINIRT_MEMCPY_D2H || transfer->to.device == b->stream->device) &&
           is_reachable(b, 0, transfer->dst, size, transfer->to) &&
           (is_staged(b, transfer) || is_reachable(b, 1, transfer->src, size, transfer->from));
}

static infiniStatus_t launch_list(batch *b) {
    rt_staging *buffer = b->buffer;
    if (!buffer) {
        return RT_OK;
    }
    rt_stream *stream = b->stream;
    infiniStatus_t status = RT_CALL(stream->device, copy_list_async, stream->native,
                                    (const infinirtCopy_t *)buffer->memory, b->listed);
    status = status == RT_OK ? rt_staging_hold(buffer, stream) : status;
    rt_staging_return(stream->device, buffer);
    b->buffer = NULL;
    return status;
}

static infiniStatus_t add_to_list(batch *b, const rt_transfer *transfer) {
    const bool staged = is_staged(b, transfer);
    size_t bytes = list_bytes(transfer, staged);
    if (b->buffer && b->listed * sizeof(infinirtCopy_t) + bytes > b->staged_from) {
        RT_TRY(launch_list(b));
    }
    if (!b->buffer) {
        b->listed = 0;
        b->staged_from = RT_MIN(rt_align_up(RT_MAX(b->bytes_to_come, bytes), STAGED_ALIGNMENT),
                                RT_MOST_STAGING_BYTES);
        b->buffer = rt_staging_take(b->stream->device, b->staged_from);
    }
    if (!b->buffer) {
        b->lists = false;
        return rt_transfer_submit(transfer, b->stream);
    }
    infinirtCopy_t copy = {transfer->dst, transfer->src, transfer->shape.width};
    if (staged) {
        b->staged_from -= bytes - sizeof copy;
        copy.src = memcpy(b->buffer->memory + b->staged_from, copy.src, copy.size);
    }
    ((infinirtCopy_t *)b->buffer->memory)[b->listed++] = copy;
    b->bytes_to_come -= RT_MIN(bytes, b->bytes_to_come);
    return RT_OK;
}

/* Checks every copy before any is made, and decides whether to use a list. */
static infiniStatus_t survey(batch *b, const infinirtCopy_t *copies, size_t count) {
    size_t small = 0;
    const rt_sink *sink = rt_stream_sink(b->stream);
    for (size_t i = 0; i < count; i++) {
        rt_transfer transfer;
        infiniStatus_t status = copies[i].size ? describe(b, &copies[i], &transfer) : RT_OK;
        if (status == RT_OK && copies[i].size && sink && sink->mode == RT_RECORDING) {
            status = rt_transfer_try_recording(&transfer, b->stream);
        }
        RT_REQUIRE(status == RT_OK, status, "copy %zu: %s", i, rt_error_text());
        if (copies[i].size && copies[i].size <= MOST_LISTED_BYTES) {
            small++;
            b->bytes_to_come += list_bytes(&transfer, seems_pageable(&transfer));
        }
    }
    rt_device *device = b->stream->device;
    if (small >= LEAST_LISTED_COPIES && !rt_settings.check && device->ops.copy_list_async &&
        device->ops.event_query && b->kind != INFINIRT_MEMCPY_H2H) {
        rt_mode mode = RT_RUNNING;
        RT_TRY(rt_stream_mode(b->stream, &mode));
        b->lists = mode == RT_RUNNING;
    }
    return RT_OK;
}

static infiniStatus_t add(batch *b, const infinirtCopy_t *copy) {
    rt_transfer transfer;
    RT_TRY(describe(b, copy, &transfer));
    return b->lists && can_list(b, &transfer) ? add_to_list(b, &transfer)
                                              : rt_transfer_submit(&transfer, b->stream);
}

static infiniStatus_t copy_batch(const infinirtCopy_t *copies, size_t count,
                                 infinirtMemcpyKind_t kind, rt_stream *stream) {
    RT_TRY(rt_check_kind(kind));
    RT_REQUIRE(copies || !count, INFINI_STATUS_NULL_POINTER, "`copies` is NULL");
    RT_REQUIRE(count <= PTRDIFF_MAX / sizeof *copies, INFINI_STATUS_BAD_PARAM,
               "no list can hold %zu copies", count);
    batch b = {
        .stream = stream, .kind = kind, .locators = {{.stream = stream}, {.stream = stream}}};
    RT_TRY(survey(&b, copies, count));
    for (size_t i = 0; i < count; i++) {
        infiniStatus_t status = copies[i].size ? add(&b, &copies[i]) : RT_OK;
        if (status != RT_OK) {
            if (b.buffer) {
                rt_staging_return(stream->device, b.buffer);
            }
            return rt_fail(status, "copy %zu: %s", i, rt_error_text());
        }
    }
    return launch_list(&b);
}

static infiniStatus_t copy_batch_on(const infinirtCopy_t *copies, size_t count,
                                    infinirtMemcpyKind_t kind, infinirtStream_t handle) {
    return RT_WITH_STREAM(handle, copy_batch(copies, count, kind, stream));
}

infiniStatus_t infinirtMemcpyBatchAsync(const infinirtCopy_t *copies, size_t count,
                                        infinirtMemcpyKind_t kind, infinirtStream_t stream) {
    RT_ENTRY(copy_batch_on(copies, count, kind, stream));
}
