/* Operations, and the one path by which work reaches a stream of any kind or mode. */
#ifndef RT_OPERATION_H
#define RT_OPERATION_H

#include <infini/rt/bridge.h>

#include "runtime/stream.h"

/* A longer name is cut, where it is copied. */
enum { RT_MAX_NAME_LENGTH = 255 };

/* A flag of the library's own operations, whose `run` enters the device itself. */
enum { RT_OP_BUILT_IN = 0x80 };

/* Where one side of a copy, or what a fill writes, lives. */
typedef struct {
    rt_device *device;         /* the CPU for all host memory */
    infiniDevice_t pinned_for; /* the vendor that has pinned it; else the CPU */
    bool ours;                 /* allocated or registered through this library */
    bool counts_as_pinned;     /* so it must be used in stream order */
} rt_place;

/* What a recording has to know about one buffer of a copy or fill. */
typedef struct {
    rt_place place;
    bool is_host_side;   /* of an H2D or D2H copy */
    bool within_host;    /* it is a side of an H2H copy */
    size_t width, pitch; /* only the first `width` of every `pitch` bytes are touched */
} rt_side;

/* One piece of work. Copies, fills, kernels and host functions reach a sink as operations too;
 * their `run` finds the stream again and goes straight to its device, past any sink. */
typedef struct rt_work {
    const infinirtOp_t *op;
    const infinirtBuffer_t *buffers;
    size_t buffer_count;
    const void *args;
    size_t args_size;
    const rt_side *sides; /* one for each buffer of a copy or fill; otherwise NULL */
    bool has_values;
    bool is_trial; /* a recording only says whether it would take the work */
} rt_work;

/* The caller has entered the stream for both. This one gives the work to the sink, if there is one.
 */
infiniStatus_t rt_work_submit(rt_stream *stream, const rt_work *work);
/* Runs the work past any sink, and sees to its `release`. */
infiniStatus_t rt_work_run(rt_stream *stream, const rt_work *work);

/* Refuses what a vendor's graph could not repeat faithfully. */
infiniStatus_t rt_require_capturable(const rt_work *work);

static inline infiniStatus_t rt_require_args(const void *args, size_t size) {
    RT_REQUIRE(args || !size, INFINI_STATUS_NULL_POINTER, "`args` is NULL");
    RT_REQUIRE(size <= INFINIRT_MAX_ARGS_BYTES, INFINI_STATUS_BAD_PARAM,
               "%zu bytes of arguments; the limit is %d", size, INFINIRT_MAX_ARGS_BYTES);
    return RT_OK;
}

/* Whether the buffer is memory that the operation's work reads or writes. */
static inline bool rt_is_memory_access(uint32_t access) {
    return access & (INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE);
}

/* Refuses a value that the host cannot read. */
infiniStatus_t rt_require_host_value(const void *ptr, size_t size);

/* Counts the replays that have been put on CPU queues; see rt_frame.submitted_at. */
extern _Atomic uint64_t rt_queued_replays RT_HIDDEN;

/* A frame for work on `stream`. Until rt_frame_push it says only where and when it was launched. */
static inline rt_frame rt_frame_on(rt_stream *stream) {
    if (stream == &rt_inner_stream) {
        const rt_frame *around = rt_thread.frame;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a frame leads to that stream */
        rt_stream *outer = around->stream;
        return (rt_frame){.stream = outer, .handle = around->handle, .runs_in_place = true};
    }
    return (rt_frame){.stream = stream,
                      .handle = RT_PEEK(stream->handle),
                      .runs_in_place = stream->kind != RT_STREAM_VENDOR,
                      .submitted_at = RT_PEEK(rt_queued_replays)};
}

static inline void rt_frame_push(rt_frame *frame) {
    const rt_frame *outer = frame->outer = rt_thread.frame;
    frame->in_replay = frame->recording;
    if (outer) {
        frame->in_replay |= outer->in_replay;
        frame->queue = outer->queue;
        frame->submitted_at = outer->stream ? outer->submitted_at : frame->submitted_at;
    }
    rt_thread.frame = frame;
}

static inline void rt_frame_pop(const rt_frame *frame) { rt_thread.frame = frame->outer; }

/* Sets the message for an operation that returned `status`, or unwound. `serial` is
 * rt_error_serial() from before it ran, which shows whether a call that it made has left the cause.
 */
RT_COLD infiniStatus_t rt_op_failed(const char *name, infiniStatus_t status, unsigned serial);

/* Calls `run` on the innermost frame's stream, with tracing, and names it in a failure. */
infiniStatus_t rt_op_call(const char *name, infinirtOpFn_t run, void *const *buffers,
                          const void *args);

#endif
