#include "work/check.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "memory/last_use.h"
#include "memory/reserved.h"
#include "runtime/wait.h"

infiniStatus_t rt_check_ranges(const rt_work *work) {
    for (size_t i = 0; i < work->buffer_count; i++) {
        const infinirtBuffer_t *buffer = &work->buffers[i];
        rt_allocation_view view = rt_allocation_find(buffer->ptr);
        if (!buffer->size || view.kind == RT_ALLOCATION_NONE ||
            view.kind == RT_ALLOCATION_PLACEHOLDER) {
            continue;
        }
        RT_REQUIRE(view.kind != RT_ALLOCATION_FREED, INFINI_STATUS_CHECK_FAILED,
                   "operation \"%s\", buffer %zu: it is used after it was freed", work->op->name,
                   i);
        uintptr_t end = (uintptr_t)buffer->ptr + buffer->size;
        RT_REQUIRE(end <= view.base + view.size, INFINI_STATUS_CHECK_FAILED,
                   "operation \"%s\", buffer %zu: it runs %zu bytes past its allocation of %zu",
                   work->op->name, i, (size_t)(end - view.base - view.size), view.size);
        const rt_rows rows = {.address = (uintptr_t)buffer->ptr, .size = buffer->size};
        RT_REQUIRE(!view.is_reserved || !rt_first_uncommitted(view.allocation, rows),
                   INFINI_STATUS_CHECK_FAILED,
                   "operation \"%s\", buffer %zu: it is reserved memory that is not all committed",
                   work->op->name, i);
    }
    return RT_OK;
}

/* Memory that is not ours is the host's if the kernel can read it for us. */
static bool is_host_memory(const void *ptr, rt_device **owner) {
    rt_allocation_view view = rt_allocation_find(ptr);
    if (view.kind == RT_ALLOCATION_DEVICE || view.kind == RT_ALLOCATION_HOST) {
        *owner = view.device;
        return view.kind == RT_ALLOCATION_HOST || rt_is_cpu(view.device);
    }
    if (rt_is_cpu(*owner)) {
        return true;
    }
    char byte = 0;
    struct iovec to = {&byte, 1};
    struct iovec from = {(void *)ptr, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

static infiniStatus_t transfer(rt_stream *stream, void *dst, const void *src, size_t size,
                               infinirtMemcpyKind_t kind) {
    rt_device *owner = stream->device;
    if (stream->kind == RT_STREAM_VENDOR) {
        RT_TRY(rt_stream_drain(stream));
    }
    if (is_host_memory(kind == INFINIRT_MEMCPY_D2H ? src : dst, &owner)) {
        memcpy(dst, src, size);
        return RT_OK;
    }
    /* The user's own stream, where it can be, since a blocking copy would disturb a capture. */
    if (owner == stream->device && owner->ops.copy_async) {
        RT_TRY(RT_CALL(owner, copy_async, stream->native, dst, src, size, kind));
        return rt_stream_drain(stream);
    }
    return RT_CALL(owner, copy, dst, src, size, kind);
}

infiniStatus_t rt_check_read(rt_stream *stream, void *host, const void *declared, size_t size) {
    return transfer(stream, host, declared, size, INFINIRT_MEMCPY_D2H);
}

infiniStatus_t rt_check_write(rt_stream *stream, void *declared, const void *host, size_t size) {
    return transfer(stream, declared, host, size, INFINIRT_MEMCPY_H2D);
}

/* A buffer that shares bytes with a written one is being worked on in place. */
static bool is_read_only(const infinirtBuffer_t *buffers, size_t count, void *const *pointers,
                         size_t index) {
    uintptr_t begin = (uintptr_t)pointers[index];
    for (size_t i = 0; i < count; i++) {
        uintptr_t other = (uintptr_t)pointers[i];
        if (buffers[i].access & INFINIRT_ACCESS_WRITE && other < begin + buffers[index].size &&
            begin < other + buffers[i].size) {
            return false;
        }
    }
    return buffers[index].size > 0 && rt_is_memory_access(buffers[index].access);
}

infiniStatus_t rt_check_digest(rt_stream *stream, const void *declared, size_t size,
                               uint64_t *digest) {
    enum { CHUNK = 1 << 20 };
    uint64_t *words = malloc(rt_align_up(RT_MIN(size, CHUNK) + 1, 8));
    if (!words) {
        return rt_fail_no_memory();
    }
    infiniStatus_t status = RT_OK;
    for (size_t done = 0; status == RT_OK && done < size; done += CHUNK) {
        size_t bytes = RT_MIN(size - done, CHUNK);
        words[bytes / 8] = 0;
        status = rt_check_read(stream, words, (const char *)declared + done, bytes);
        for (size_t i = 0; status == RT_OK && i <= bytes / 8; i++) {
            *digest = (*digest ^ words[i]) * 0x9e3779b97f4a7c15U;
            *digest ^= *digest >> 29;
        }
    }
    free(words);
    return status;
}

void rt_check_note_use(rt_stream *stream, const void *ptr) {
    rt_mode mode = RT_RUNNING;
    if (rt_stream_mode(stream, &mode) == RT_OK && mode == RT_RUNNING) {
        rt_note_last_use(stream, ptr);
    }
}

infiniStatus_t rt_op_call_checked(const char *name, infinirtOpFn_t run,
                                  const infinirtBuffer_t *buffers, size_t count,
                                  void *const *pointers, const void *args) {
    rt_stream *stream = rt_thread.frame->stream;
    rt_mode mode = RT_RUNNING;
    if (stream->kind == RT_STREAM_VENDOR) {
        RT_TRY(rt_stream_mode(stream, &mode));
    }
    if (mode != RT_RUNNING || !count) {
        return rt_op_call(name, run, pointers, args);
    }
    uint64_t *before = calloc(count, sizeof *before);
    if (!before) {
        return rt_fail_no_memory();
    }
    infiniStatus_t status = RT_OK;
    for (size_t i = 0; status == RT_OK && i < count; i++) {
        if (is_read_only(buffers, count, pointers, i)) {
            status = rt_check_digest(stream, pointers[i], buffers[i].size, &before[i]);
        }
    }
    if (status == RT_OK) {
        status = rt_op_call(name, run, pointers, args);
    }
    for (size_t i = 0; status == RT_OK && i < count; i++) {
        uint64_t after = 0;
        if (is_read_only(buffers, count, pointers, i)) {
            status = rt_check_digest(stream, pointers[i], buffers[i].size, &after);
        }
        if (status == RT_OK && after != before[i]) {
            status = rt_fail(INFINI_STATUS_CHECK_FAILED,
                             "operation \"%s\", buffer %zu: it was declared read-only, and changed",
                             name, i);
        }
    }
    free(before);
    return status;
}
