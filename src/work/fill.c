/* Filling memory with a byte. */
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "runtime/entry.h"
#include "runtime/guard.h"
#include "runtime/wait.h"
#include "work/check.h"
#include "work/transfer.h"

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
    return rt_stream_drain(stream);
}

static infiniStatus_t fill_now(const fill *f) {
    rt_device *device = f->device;
    if (!device->ops.fill_async) {
        return copy_pattern(f);
    }
    if (rt_is_cpu(device)) {
        return rt_cpu.ops.fill_async(NULL, NULL, f->ptr, f->value, f->size);
    }
    /* Where streams differ in blocking, the default stream waits for the blocking ones. */
    if ((device->properties.capabilities & INFINIRT_CAP_NON_BLOCKING) &&
        rt_may_block_on_default_stream(device)) {
        infiniStatus_t status = fill_and_wait(f, device->default_stream);
        rt_guard_leave(device);
        return status;
    }
    rt_stream *stream = NULL;
    RT_TRY(rt_private_stream(device, INFINIRT_STREAM_NON_BLOCKING, &stream));
    RT_TRY(rt_wait_for_blocking_streams(device));
    return fill_and_wait(f, stream);
}

static bool is_native(const fill *f, const rt_stream *stream) {
    return f->device == stream->device && f->device->ops.fill_async;
}

static infiniStatus_t enqueue_elsewhere(const fill *f, rt_stream *stream) {
    if (is_native(f, stream)) {
        return RT_CALL(f->device, fill_async, stream->native, f->ptr, f->value, f->size);
    }
    RT_TRY(rt_wait_to_stand_in(stream, "memset"));
    return rt_stream_is_skipping(stream) ? RT_OK : fill_now(f);
}

static inline infiniStatus_t enqueue(fill f, rt_stream *stream) {
    return rt_is_cpu(f.device) && rt_is_cpu(stream->device)
               ? rt_cpu.ops.fill_async(NULL, stream->native, f.ptr, f.value, f.size)
               : enqueue_elsewhere(&(fill){f.ptr, f.size, f.device, f.value}, stream);
}

static infiniStatus_t run_recorded(void *const *buffers, const void *args,
                                   infinirtStream_t handle) {
    fill f = *(const fill *)args;
    f.ptr = buffers[0];
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return enqueue(f, stream);
}

static infiniStatus_t submit(const fill *f, rt_place place, rt_stream *stream) {
    if (RT_LIKELY(!rt_stream_sink(stream))) {
        RT_TRY(enqueue(*f, stream));
        if (RT_UNLIKELY(rt_settings.check)) {
            rt_check_note_use(stream, f->ptr);
        }
        return RT_OK;
    }
    const infinirtOp_t op = {.name = "memset",
                             .run = run_recorded,
                             .flags = RT_OP_BUILT_IN | INFINIRT_OP_CONCURRENT |
                                      (is_native(f, stream) ? INFINIRT_OP_CAPTURABLE : 0)};
    return rt_work_submit(
        stream, &(rt_work){.op = &op,
                           .buffers = &(infinirtBuffer_t){f->ptr, f->size, INFINIRT_ACCESS_WRITE},
                           .buffer_count = 1,
                           .args = f,
                           .args_size = sizeof *f,
                           .sides = &(rt_side){place, false, false, f->size, f->size}});
}

static infiniStatus_t memset_async(void *ptr, int value, size_t size, infinirtStream_t handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    if (size == 0) {
        return RT_OK;
    }
    rt_locator locator;
    rt_place place;
    rt_locator_init(&locator, stream);
    RT_TRY(rt_locate(&locator, "ptr", ptr, size, stream->device, &place));
    const fill f = {ptr, size, place.device, (uint8_t)value};
    return RT_IN_STREAM(stream, submit(&f, place, stream));
}

static infiniStatus_t memset_now(void *ptr, int value, size_t size) {
    if (size == 0) {
        return RT_OK;
    }
    rt_locator locator;
    rt_place place;
    rt_locator_init(&locator, NULL);
    RT_TRY(rt_locate(&locator, "ptr", ptr, size, rt_current_device(), &place));
    RT_TRY(rt_require_unrecorded(ptr, size));
    RT_TRY(rt_is_cpu(place.device) ? rt_wait_for_host_memory(&locator, 1) : RT_OK);
    return fill_now(&(fill){ptr, size, place.device, (uint8_t)value});
}

infiniStatus_t infinirtMemset(void *ptr, int value, size_t size) {
    RT_ENTRY(memset_now(ptr, value, size));
}

infiniStatus_t infinirtMemsetAsync(void *ptr, int value, size_t size, infinirtStream_t stream) {
    RT_ENTRY(memset_async(ptr, value, size, stream));
}
