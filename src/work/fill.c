/* Filling memory with a byte. */
#include <stdlib.h>
#include <string.h>

#include "runtime/entry.h"
#include "runtime/gate.h"
#include "work/transfer.h"
#include "work/wait.h"

enum { MOST_PATTERN_BYTES = 4 << 20 };

typedef struct {
    void *ptr;
    size_t size;
    rt_device *device;
    uint8_t value;
} fill;

static infiniStatus_t copy_pattern(const fill *f) {
    size_t capacity = RT_MIN(f->size, MOST_PATTERN_BYTES);
    char *pattern = malloc(capacity);
    if (!pattern) {
        return rt_fail_no_memory();
    }
    memset(pattern, f->value, capacity);
    infiniStatus_t status = RT_OK;
    for (size_t done = 0; done < f->size && status == RT_OK; done += capacity) {
        status =
            rt_transfer_now(&(rt_transfer){.dst = (char *)f->ptr + done,
                                           .src = pattern,
                                           .shape = rt_one_row(RT_MIN(capacity, f->size - done)),
                                           .to.device = f->device,
                                           .from.device = &rt_cpu});
    }
    free(pattern);
    return status;
}

static infiniStatus_t fill_and_wait(const fill *f, rt_stream *stream) {
    RT_TRY(RT_CALL(f->device, fill_async, stream->native, f->ptr, f->value, f->size));
    return rt_wait_for_stream(stream);
}

static infiniStatus_t fill_now(const fill *f) {
    rt_device *device = f->device;
    if (!device->ops.fill_async) {
        return copy_pattern(f);
    }
    if (rt_is_cpu(device)) {
        return RT_CALL(device, fill_async, NULL, f->ptr, f->value, f->size);
    }
    /* Where streams differ in blocking, the default stream waits for the blocking ones. */
    if ((device->properties.capabilities & INFINIRT_CAP_NON_BLOCKING) && rt_quiet_begin(device)) {
        infiniStatus_t status = fill_and_wait(f, device->default_stream);
        rt_quiet_end(device);
        return status;
    }
    rt_stream *stream = NULL;
    RT_TRY(rt_private_stream(device, &stream));
    RT_TRY(rt_wait_for_blocking_streams(device));
    return fill_and_wait(f, stream);
}

static bool is_native(const fill *f, const rt_stream *stream) {
    return f->device == stream->device && f->device->ops.fill_async;
}

static infiniStatus_t enqueue(const fill *f, rt_stream *stream) {
    if (is_native(f, stream)) {
        return RT_CALL(f->device, fill_async, stream->native, f->ptr, f->value, f->size);
    }
    RT_TRY(rt_wait_to_stand_in(stream, "memset"));
    return rt_stream_is_skipping(stream) ? RT_OK : fill_now(f);
}

static infiniStatus_t run_recorded(void *const *buffers, const void *args,
                                   infinirtStream_t handle) {
    fill f = *(const fill *)args;
    f.ptr = buffers[0];
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return enqueue(&f, stream);
}

static infiniStatus_t describe(void *ptr, int value, size_t size, rt_locator *locator, fill *f) {
    rt_place place;
    RT_TRY(rt_locate(locator, "ptr", ptr, size,
                     locator->stream ? locator->stream->device : rt_current_device(), &place));
    *f = (fill){ptr, size, place.device, (uint8_t)value};
    return RT_OK;
}

static infiniStatus_t memset_async(void *ptr, int value, size_t size, infinirtStream_t handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    if (size == 0) {
        return RT_OK;
    }
    fill f;
    RT_TRY(describe(ptr, value, size, &(rt_locator){.stream = stream}, &f));
    rt_sink *sink = rt_stream_sink(stream);
    if (RT_LIKELY(!sink)) {
        return enqueue(&f, stream);
    }
    const infinirtOp_t op = {.name = "memset",
                             .run = run_recorded,
                             .flags = INFINIRT_OP_CONCURRENT |
                                      (is_native(&f, stream) ? INFINIRT_OP_CAPTURABLE : 0)};
    return sink->ops->submit(
        sink, stream,
        &(rt_work){.op = &op,
                   .buffers = &(infinirtBuffer_t){ptr, size, INFINIRT_ACCESS_WRITE},
                   .buffer_count = 1,
                   .args = &f,
                   .args_size = sizeof f});
}

static infiniStatus_t memset_now(void *ptr, int value, size_t size) {
    if (size == 0) {
        return RT_OK;
    }
    fill f;
    rt_locator locator = {0};
    RT_TRY(describe(ptr, value, size, &locator, &f));
    rt_range_guard guard = atomic_load(&rt_blocking_range_guard);
    if (RT_UNLIKELY(guard)) {
        RT_TRY(guard(ptr, size));
    }
    RT_TRY(rt_wait_for_pinned_users(&locator.last));
    return fill_now(&f);
}

infiniStatus_t infinirtMemset(void *ptr, int value, size_t size) {
    RT_ENTRY(memset_now(ptr, value, size));
}

infiniStatus_t infinirtMemsetAsync(void *ptr, int value, size_t size, infinirtStream_t stream) {
    RT_ENTRY(memset_async(ptr, value, size, stream));
}
