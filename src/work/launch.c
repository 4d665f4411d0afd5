/* infinirtLaunchOp, and running an operation that is not being recorded. */
#include "work/launch.h"

#include <stdlib.h>
#include <string.h>

#include <infini/rt/diagnostics.h>

#include "base/settings.h"
#include "devices/cpu/cpu.h"
#include "runtime/cleanup.h"
#include "runtime/entry.h"
#include "trace/trace.h"
#include "work/check.h"

infiniStatus_t rt_op_failed(const char *name, infiniStatus_t status, unsigned serial) {
    return rt_fail(status, "operation \"%s\" failed: %s", name,
                   serial == rt_error_serial() ? infinirtGetStatusName(status) : rt_error_text());
}

infiniStatus_t rt_op_call(const infinirtOp_t *op, void *const *buffers, const void *args,
                          const rt_running *on) {
    unsigned serial = rt_error_serial();
    uint64_t started = RT_UNLIKELY(rt_tracing) ? rt_trace_begin(op->name) : 0;
    infiniStatus_t status = op->run(buffers, args, on->handle);
    if (RT_UNLIKELY(started)) {
        rt_trace_end_op(op->name, on->stream->id, started);
    }
    return RT_LIKELY(status == RT_OK) ? RT_OK : rt_op_failed(op->name, status, serial);
}

/* An operation with everything that it refers to, in one piece of memory: the header, the
 * arguments, the pointers, in check mode the buffer list, and the name. */
typedef struct {
    _Alignas(16) infinirtOp_t op;
    rt_running on;
    uint32_t args_size, buffer_count;
} packed_op;

static inline void *args_of(packed_op *packed) { return packed + 1; }

static inline void **pointers_of(packed_op *packed) {
    return (void **)((char *)args_of(packed) + packed->args_size);
}

static inline infinirtBuffer_t *buffers_of(packed_op *packed) {
    return (infinirtBuffer_t *)(pointers_of(packed) + packed->buffer_count);
}

static inline size_t packed_size(const rt_work *work) {
    size_t per_buffer = sizeof(void *) + (rt_settings.check ? sizeof(infinirtBuffer_t) : 0);
    return sizeof(packed_op) + rt_align_up(work->args_size, 8) + work->buffer_count * per_buffer;
}

static inline void pack(packed_op *packed, rt_stream *stream, const rt_work *work) {
    packed->op = *work->op;
    packed->on = rt_running_on(stream);
    packed->args_size = (uint32_t)rt_align_up(work->args_size, 8);
    packed->buffer_count = (uint32_t)work->buffer_count;
    if (work->args_size) {
        memcpy(args_of(packed), work->args, work->args_size);
    }
    for (size_t i = 0; i < work->buffer_count; i++) {
        pointers_of(packed)[i] = work->buffers[i].ptr;
        if (RT_UNLIKELY(rt_settings.check)) {
            buffers_of(packed)[i] = work->buffers[i];
        }
    }
}

static inline infiniStatus_t call(packed_op *packed) {
    if (RT_UNLIKELY(rt_settings.check)) {
        return rt_op_call_checked(&packed->op, buffers_of(packed), packed->buffer_count,
                                  pointers_of(packed), args_of(packed), &packed->on);
    }
    return rt_op_call(&packed->op, pointers_of(packed), args_of(packed), &packed->on);
}

static inline infiniStatus_t call_on_cpu(packed_op *packed, bool skip, bool release_on_failure) {
    const rt_running *outer = rt_thread.running;
    rt_thread.running = &packed->on;
    infiniStatus_t status = skip ? RT_OK : call(packed);
    if (packed->op.release && (status == RT_OK || release_on_failure)) {
        packed->op.release(args_of(packed));
    }
    rt_thread.running = outer;
    return status;
}

static infiniStatus_t run_task(void *payload, bool skipped) {
    return RT_AS_WORKER(call_on_cpu(payload, skipped, true));
}

static inline infiniStatus_t enqueue(rt_stream *stream, const rt_work *work) {
    size_t size = packed_size(work);
    size_t name_size = strnlen(work->op->name, RT_MAX_NAME_LENGTH);
    void *payload = NULL;
    RT_TRY(rt_cpu_task_reserve(stream->native, run_task, size + name_size + 1, &payload));
    packed_op *packed = payload;
    pack(packed, stream, work);
    char *name = memcpy((char *)packed + size, work->op->name, name_size);
    name[name_size] = '\0';
    packed->op.name = name;
    rt_cpu_task_commit(stream->native);
    return RT_OK;
}

typedef struct {
    rt_cleanup cleanup;
    atomic_int waits; /* the launch, and the work that it enqueued */
    bool launched;
    packed_op packed;
} pending_release;

static void end_wait(rt_cleanup *cleanup) {
    pending_release *pending = (pending_release *)cleanup;
    if (atomic_fetch_sub(&pending->waits, 1) == 1) {
        if (pending->launched) {
            pending->packed.op.release(args_of(&pending->packed));
        }
        free(pending);
    }
}

/* The arguments may own what the enqueued work uses, so they are kept until that has ended. */
static infiniStatus_t run_and_release_later(rt_stream *stream, const rt_work *work) {
    infinirtCaptureStatus_t capture = INFINIRT_CAPTURE_NONE;
    RT_TRY(rt_stream_capture_status(stream, &capture));
    pending_release *pending = malloc(offsetof(pending_release, packed) + packed_size(work));
    if (!pending) {
        return rt_fail_no_memory();
    }
    pending->cleanup.run = end_wait;
    atomic_init(&pending->waits, 2);
    pack(&pending->packed, stream, work);
    infiniStatus_t status =
        capture ? rt_cleanup_with_graph(stream, &pending->cleanup, NULL) : RT_OK;
    if (status != RT_OK) {
        free(pending);
        return status;
    }
    status = RT_ON_DEVICE(stream->device, call(&pending->packed));
    pending->launched = status == RT_OK;
    if (!capture) {
        rt_cleanup_after_stream(stream, &pending->cleanup);
    }
    end_wait(&pending->cleanup);
    return status;
}

static inline infiniStatus_t run_now(rt_stream *stream, const rt_work *work) {
    _Alignas(16) char local[1024];
    size_t size = packed_size(work);
    packed_op *packed = size <= sizeof local ? (void *)local : malloc(size);
    if (!packed) {
        return rt_fail_no_memory();
    }
    pack(packed, stream, work);
    infiniStatus_t status = rt_is_cpu(stream->device) ? call_on_cpu(packed, false, false)
                                                      : RT_ON_DEVICE(stream->device, call(packed));
    if ((char *)packed != local) {
        free(packed);
    }
    return status;
}

infiniStatus_t rt_work_run(rt_stream *stream, const rt_work *work) {
    if (rt_is_cpu(stream->device)) {
        return stream->native ? enqueue(stream, work) : run_now(stream, work);
    }
    return work->op->release ? run_and_release_later(stream, work) : run_now(stream, work);
}

static inline infiniStatus_t validate(const rt_work *work) {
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
        RT_REQUIRE(buffer->access - 1 < (INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE),
                   INFINI_STATUS_BAD_PARAM,
                   "operation \"%s\", buffer %zu: access %u is not READ, WRITE or both", op->name,
                   i, buffer->access);
        RT_REQUIRE(buffer->ptr || !buffer->size, INFINI_STATUS_NULL_POINTER,
                   "operation \"%s\", buffer %zu: NULL with a size of %zu", op->name, i,
                   buffer->size);
        RT_REQUIRE(buffer->size <= ~(uintptr_t)buffer->ptr, INFINI_STATUS_BAD_PARAM,
                   "operation \"%s\", buffer %zu: a size of %zu overflows the address space",
                   op->name, i, buffer->size);
    }
    return RT_UNLIKELY(rt_settings.check) ? rt_check_ranges(work) : RT_OK;
}

infiniStatus_t rt_fail_uncapturable(const rt_work *work) {
    return rt_fail(
        INFINI_STATUS_INVALID_STATE,
        "the stream is being captured, and operation \"%s\" is not INFINIRT_OP_CAPTURABLE",
        work->op->name);
}

static inline infiniStatus_t launch_op(const rt_work *work, infinirtStream_t handle) {
    RT_TRY(validate(work));
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    rt_sink *sink = rt_stream_sink(stream);
    if (sink) {
        return sink->ops->submit(sink, stream, work);
    }
    if (!rt_is_cpu(stream->device) && !(work->op->flags & INFINIRT_OP_CAPTURABLE)) {
        infinirtCaptureStatus_t capture = INFINIRT_CAPTURE_NONE;
        RT_TRY(rt_stream_capture_status(stream, &capture));
        RT_TRY(capture ? rt_fail_uncapturable(work) : RT_OK);
    }
    return rt_work_run(stream, work);
}

infiniStatus_t infinirtLaunchOp(const infinirtOp_t *op, const infinirtBuffer_t *buffers,
                                size_t buffer_count, const void *args, size_t args_size,
                                infinirtStream_t stream) {
    RT_ENTRY(launch_op(&(rt_work){op, buffers, buffer_count, args, args_size, 0}, stream));
}
