#include "work/operation.h"

#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "base/settings.h"
#include "base/unwind.h"
#include "memory/allocation.h"
#include "runtime/deferred.h"
#include "runtime/entry.h"
#include "runtime/host.h"
#include "trace/trace.h"
#include "work/check.h"

_Atomic uint64_t rt_queued_replays;

infiniStatus_t rt_op_failed(const char *name, infiniStatus_t status, unsigned serial) {
    status = rt_thread.caught ? rt_take_caught("it") : status;
    return rt_fail(status, "operation \"%s\" failed: %s", name,
                   serial == rt_error_serial() ? infinirtGetStatusName(status) : rt_error_text());
}

/* Every function that this is inlined into is itself never inlined. */
RT_ALWAYS_INLINE infiniStatus_t call_run(const char *name, infinirtOpFn_t run, void *const *buffers,
                                         const void *args, const rt_frame *frame) {
    unsigned serial = rt_error_serial();
    uint64_t started = RT_UNLIKELY(rt_tracing) ? rt_trace_begin(name) : 0;
    rt_thread.entered = NULL; /* `run` may change the vendor's device */
    infiniStatus_t status = run(buffers, args, frame->handle);
    RT_STOP_UNWINDING();
    if (RT_UNLIKELY(started)) {
        rt_trace_end_op(name, frame->stream->id, started);
    }
    return RT_LIKELY(!rt_thread.caught && status == RT_OK) ? RT_OK
                                                           : rt_op_failed(name, status, serial);
}

__attribute__((noinline)) infiniStatus_t rt_op_call(const char *name, infinirtOpFn_t run,
                                                    void *const *buffers, const void *args) {
    return call_run(name, run, buffers, args, rt_thread.frame);
}

/* An operation with everything that it refers to, in one piece of memory: this header, the
 * arguments, the values, the pointers, in check mode the buffer list, and on a queue the name. */
typedef struct {
    _Alignas(16) const char *name;
    infinirtOpFn_t run;
    void (*release)(void *args);
    rt_stream *stream;
    infinirtStream_t handle;
    uint64_t submitted_at;
    void **pointers;
    uint32_t buffer_count;
    bool is_checked;
} packed_op;

static inline void *args_of(packed_op *packed) { return packed + 1; }

static inline size_t packed_size(const rt_work *work) {
    size_t per_buffer = sizeof(void *) + (rt_settings.check ? sizeof(infinirtBuffer_t) : 0);
    size_t size = rt_align_up(work->args_size, 16) + work->buffer_count * per_buffer;
    for (size_t i = 0; RT_UNLIKELY(work->has_values) && i < work->buffer_count; i++) {
        size += work->buffers[i].access == INFINIRT_ACCESS_VALUE
                    ? rt_align_up(work->buffers[i].size, 16)
                    : 0;
    }
    return sizeof(packed_op) + size;
}

/* The pointers end at `size`, so that the values can follow the arguments. */
RT_ALWAYS_INLINE void pack(packed_op *packed, size_t size, const rt_frame *frame,
                           const rt_work *work) {
    size_t count = work->buffer_count;
    size_t list_size = RT_UNLIKELY(rt_settings.check) ? count * sizeof(infinirtBuffer_t) : 0;
    void **pointers = (void **)((char *)packed + size - list_size) - count;
    *packed = (packed_op){work->op->name, work->op->run,   work->op->release,
                          frame->stream,  frame->handle,   frame->submitted_at,
                          pointers,       (uint32_t)count, list_size && !work->sides};
    rt_copy_small(args_of(packed), work->args, work->args_size);
    char *value = (char *)args_of(packed) + rt_align_up(work->args_size, 16);
    for (size_t i = 0; i < count; i++) {
        const infinirtBuffer_t *buffer = &work->buffers[i];
        pointers[i] = buffer->ptr;
        if (RT_UNLIKELY(buffer->access == INFINIRT_ACCESS_VALUE) && buffer->size) {
            pointers[i] = memcpy(value, buffer->ptr, buffer->size);
            value += rt_align_up(buffer->size, 16);
        }
    }
    if (RT_UNLIKELY(list_size)) {
        memcpy(pointers + count, work->buffers, list_size);
    }
}

RT_ALWAYS_INLINE infiniStatus_t call(packed_op *packed, const rt_frame *frame) {
    if (RT_UNLIKELY(packed->is_checked)) {
        return rt_op_call_checked(packed->name, packed->run,
                                  (infinirtBuffer_t *)(packed->pointers + packed->buffer_count),
                                  packed->buffer_count, packed->pointers, args_of(packed));
    }
    return call_run(packed->name, packed->run, packed->pointers, args_of(packed), frame);
}

__attribute__((noinline)) static infiniStatus_t run_task(void *payload, bool skipped) {
    packed_op *packed = payload;
    rt_frame frame = {.stream = packed->stream,
                      .handle = packed->handle,
                      .runs_in_place = true,
                      .submitted_at = packed->submitted_at};
    rt_frame_push(&frame);
    infiniStatus_t status = skipped ? RT_OK : call(packed, &frame);
    if (packed->release) {
        rt_call_release(packed->release, args_of(packed));
    }
    rt_frame_pop(&frame);
    return status;
}

__attribute__((noinline)) static infiniStatus_t run_on_queue(rt_stream *stream,
                                                             const rt_work *work) {
    size_t size = packed_size(work);
    size_t name_size = strnlen(work->op->name, RT_MAX_NAME_LENGTH);
    void *payload = NULL;
    RT_TRY(rt_host.reserve(stream->native, run_task, size + name_size + 1, &payload));
    packed_op *packed = payload;
    rt_frame frame = rt_frame_on(stream);
    pack(packed, size, &frame, work);
    char *name = (char *)packed + size;
    rt_copy_small(name, work->op->name, name_size);
    name[name_size] = '\0';
    packed->name = name;
    rt_host.commit(stream->native);
    return RT_OK;
}

/* With its work done within the call, or with no `release` to wait for it. */
__attribute__((noinline)) static infiniStatus_t run_now(rt_stream *stream, const rt_work *work) {
    _Alignas(16) char local[1024];
    size_t size = packed_size(work);
    packed_op *packed = size <= sizeof local ? (void *)local : malloc(size);
    if (!packed) {
        return rt_fail_no_memory();
    }
    rt_frame frame = rt_frame_on(stream);
    pack(packed, size, &frame, work);
    rt_frame_push(&frame);
    infiniStatus_t status = call(packed, &frame);
    if (packed->release && status == RT_OK) {
        rt_call_release(packed->release, args_of(packed));
    }
    rt_frame_pop(&frame);
    if ((char *)packed != local) {
        free(packed);
    }
    return status;
}

typedef struct {
    rt_deferred deferred;
    atomic_int waits; /* the launch, and the work that it enqueued */
    bool launched;
    packed_op packed;
} pending_release;

static void end_wait(rt_deferred *deferred) {
    pending_release *pending = (pending_release *)deferred;
    if (atomic_fetch_sub(&pending->waits, 1) == 1) {
        if (pending->launched) {
            rt_call_release(pending->packed.release, args_of(&pending->packed));
        }
        free(pending);
    }
}

/* The arguments may own what the enqueued work uses, so they are kept until that has ended. */
__attribute__((noinline)) static infiniStatus_t
run_and_release_later(rt_stream *stream, const rt_work *work, rt_mode mode) {
    size_t size = packed_size(work);
    pending_release *pending = malloc(offsetof(pending_release, packed) + size);
    if (!pending) {
        return rt_fail_no_memory();
    }
    pending->deferred = (rt_deferred){.run = end_wait, .kind = RT_USER_RELEASE};
    atomic_init(&pending->waits, 2);
    rt_frame frame = rt_frame_on(stream);
    pack(&pending->packed, size, &frame, work);
    bool runs = mode < RT_CAPTURED;
    infiniStatus_t status = runs ? RT_OK : rt_defer_with_graph(stream, &pending->deferred, NULL);
    if (status != RT_OK) {
        free(pending);
        return status;
    }
    rt_frame_push(&frame);
    status = call(&pending->packed, &frame);
    pending->launched = status == RT_OK;
    if (runs) {
        rt_defer_after_stream(stream, &pending->deferred);
        rt_deferred_keep_up(stream, RT_USER_RELEASE);
    }
    end_wait(&pending->deferred);
    rt_frame_pop(&frame);
    return status;
}

infiniStatus_t rt_require_capturable(const rt_work *work) {
    RT_REQUIRE(work->op->flags & INFINIRT_OP_CAPTURABLE, INFINI_STATUS_INVALID_STATE,
               "the stream is being captured, and operation \"%s\" is not INFINIRT_OP_CAPTURABLE",
               work->op->name);
    RT_REQUIRE(!work->has_values, INFINI_STATUS_INVALID_STATE,
               "the stream is being captured, and operation \"%s\" has a value, which the graph "
               "would freeze",
               work->op->name);
    return RT_OK;
}

static infiniStatus_t run_on_entered_device(rt_stream *stream, const rt_work *work) {
    rt_mode mode = RT_RUNNING;
    if (work->op->release || work->has_values || !(work->op->flags & INFINIRT_OP_CAPTURABLE)) {
        RT_TRY(rt_stream_mode(stream, &mode));
        RT_TRY(mode == RT_CAPTURED_BY_ANOTHER ? rt_require_capturable(work) : RT_OK);
    }
    return work->op->release ? run_and_release_later(stream, work, mode) : run_now(stream, work);
}

__attribute__((noinline)) static infiniStatus_t run_on_vendor(rt_stream *stream,
                                                              const rt_work *work) {
    return work->op->flags & RT_OP_BUILT_IN
               ? run_on_entered_device(stream, work)
               : RT_ON_DEVICE(stream->device, run_on_entered_device(stream, work));
}

infiniStatus_t rt_work_run(rt_stream *stream, const rt_work *work) {
    return stream->kind == RT_STREAM_INLINE  ? run_now(stream, work)
           : stream->kind == RT_STREAM_QUEUE ? run_on_queue(stream, work)
                                             : run_on_vendor(stream, work);
}

RT_COLD static void note_uses(rt_stream *stream, const rt_work *work) {
    for (size_t i = 0; i < work->buffer_count; i++) {
        if (rt_is_memory_access(work->buffers[i].access) && work->buffers[i].size) {
            rt_check_note_use(stream, work->buffers[i].ptr);
        }
    }
}

RT_ALWAYS_INLINE infiniStatus_t submit(rt_stream *stream, const rt_work *work) {
    const rt_sink *sink = rt_stream_sink(stream);
    if (sink) {
        return sink->submit(stream, work);
    }
    RT_TRY(rt_work_run(stream, work));
    if (RT_UNLIKELY(rt_settings.check)) {
        note_uses(stream, work);
    }
    return RT_OK;
}

infiniStatus_t rt_work_submit(rt_stream *stream, const rt_work *work) {
    return submit(stream, work);
}

infiniStatus_t rt_require_host_value(const void *ptr, size_t size) {
    RT_REQUIRE(size <= INFINIRT_MAX_ARGS_BYTES, INFINI_STATUS_BAD_PARAM,
               "a value of %zu bytes; the limit is %d", size, INFINIRT_MAX_ARGS_BYTES);
    rt_allocation_view view = rt_allocation_find(ptr);
    RT_REQUIRE(!size || (view.kind != RT_ALLOCATION_PLACEHOLDER &&
                         (view.kind == RT_ALLOCATION_NONE || view.kind == RT_ALLOCATION_HOST ||
                          rt_is_cpu(view.device))),
               INFINI_STATUS_BAD_PARAM, "a value must be host memory, and %p is not", ptr);
    return RT_OK;
}

static infiniStatus_t validate_special(rt_work *work, const infinirtBuffer_t *buffer) {
    if (buffer->access == INFINIRT_ACCESS_VALUE) {
        work->has_values = true;
        return rt_require_host_value(buffer->ptr, buffer->size);
    }
    RT_REQUIRE(buffer->access == INFINIRT_ACCESS_EXCLUSIVE, INFINI_STATUS_BAD_PARAM,
               "access %u is not READ, WRITE or both, nor VALUE or EXCLUSIVE alone",
               buffer->access);
    RT_REQUIRE(!buffer->size, INFINI_STATUS_BAD_PARAM,
               "an EXCLUSIVE buffer is only a name, so its size must be 0");
    return RT_OK;
}

RT_ALWAYS_INLINE infiniStatus_t validate(rt_work *work) {
    const infinirtOp_t *op = work->op;
    RT_REQUIRE_POINTER(op);
    RT_REQUIRE_POINTER(op->name);
    RT_REQUIRE_POINTER(op->run);
    RT_REQUIRE_FLAGS(op->flags, INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT);
    RT_TRY(rt_require_args(work->args, work->args_size));
    RT_REQUIRE(work->buffers || !work->buffer_count, INFINI_STATUS_NULL_POINTER,
               "`buffers` is NULL");
    RT_REQUIRE(work->buffer_count <= INFINIRT_MAX_BUFFERS, INFINI_STATUS_BAD_PARAM,
               "operation \"%s\" has %zu buffers; the limit is %d", op->name, work->buffer_count,
               INFINIRT_MAX_BUFFERS);
    for (size_t i = 0; i < work->buffer_count; i++) {
        const infinirtBuffer_t *buffer = &work->buffers[i];
        if (RT_UNLIKELY(buffer->access - 1 >= (INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE))) {
            infiniStatus_t status = validate_special(work, buffer);
            RT_REQUIRE(status == RT_OK, status, "operation \"%s\", buffer %zu: %s", op->name, i,
                       rt_error_text());
        }
        RT_REQUIRE(buffer->ptr || !buffer->size, INFINI_STATUS_NULL_POINTER,
                   "operation \"%s\", buffer %zu: NULL with a size of %zu", op->name, i,
                   buffer->size);
        RT_REQUIRE(buffer->size <= ~(uintptr_t)buffer->ptr, INFINI_STATUS_BAD_PARAM,
                   "operation \"%s\", buffer %zu: a size of %zu overflows the address space",
                   op->name, i, buffer->size);
    }
    return RT_UNLIKELY(rt_settings.check) ? rt_check_ranges(work) : RT_OK;
}

static inline infiniStatus_t launch_op(rt_work *work, infinirtStream_t handle) {
    RT_TRY(validate(work));
    return RT_WITH_STREAM(handle, submit(stream, work));
}

infiniStatus_t infinirtLaunchOp(const infinirtOp_t *op, const infinirtBuffer_t *buffers,
                                size_t buffer_count, const void *args, size_t args_size,
                                infinirtStream_t stream) {
    rt_work work = {op, buffers, buffer_count, args, args_size, NULL, false, false};
    RT_ENTRY(launch_op(&work, stream));
}
