/* Streams, and the sink that takes a stream's work while it records or captures.
 * An rt_stream is immortal: a destroyed one is kept for reuse. */
#ifndef RT_STREAM_H
#define RT_STREAM_H

#include <infini/rt/bridge.h>

#include "runtime/device.h"
#include "runtime/handle.h"

struct rt_allocation;
struct rt_cleanup;
struct rt_event;
typedef struct rt_sink rt_sink;

typedef struct rt_stream {
    rt_device *device;
    void *native; /* the vendor's stream or the CPU's queue; NULL if default or plain */
    _Atomic(rt_sink *) sink;
    _Atomic(infinirtStream_t) handle; /* what users call it; NULL once destroyed */
    uint32_t id;                      /* for traces */
    uint32_t flags;
    int priority;
    /* Made by another library, so it may be gone, or be another stream, after any call. */
    bool foreign;
    atomic_bool is_beginning_capture; /* the vendor may have begun, and `sink` is not set yet */
    atomic_uint captures_ended;       /* rises just before a capture that it is in ends */
    _Atomic uint64_t idle_stamp;      /* cleanup.c's */
    atomic_uint life;                 /* rises when it is destroyed */
    _Atomic(struct rt_stream_cache *) cache; /* the pool's */
    _Atomic(struct rt_port *) port;          /* the bridge's */
    struct rt_stream *next_made, *next_in_bucket, *next_retired;
} rt_stream;

/* The CPU operation that a thread is inside. */
typedef struct rt_running {
    rt_stream *stream;
    infinirtStream_t handle; /* that `run` was given, which outlives the stream's destruction */
    bool queued;             /* it, or one that it is inside, is on a non-blocking stream */
} rt_running;

/* Whether waiting for the CPU device would mean waiting for this thread. */
static inline bool rt_inside_queued_work(void) {
    return rt_thread.running && rt_thread.running->queued;
}

/* The plain stream that an operation's own stream stands for while the operation runs. */
extern rt_stream rt_inner_stream RT_HIDDEN;

infiniStatus_t rt_stream_find_other(infinirtStream_t handle, rt_stream **stream);

/* Resolves a user's handle. */
static inline infiniStatus_t rt_stream_find(infinirtStream_t handle, rt_stream **stream) {
    const rt_running *running = rt_thread.running;
    if (running && running->handle == handle && (handle || rt_is_cpu(rt_current_device()))) {
        *stream = &rt_inner_stream;
    } else if (!handle) {
        *stream = rt_current_device()->default_stream;
    } else if (!(*stream = rt_handle_peek(handle, RT_HANDLE_STREAM))) {
        return rt_stream_find_other(handle, stream);
    }
    return RT_OK;
}

/* What to give an operation that runs on `stream`. */
static inline infinirtStream_t rt_stream_handle(rt_stream *stream) {
    return stream == &rt_inner_stream ? rt_thread.running->handle
                                      : atomic_load_explicit(&stream->handle, memory_order_relaxed);
}

/* Whether its work is done by the time the call returns. */
static inline bool rt_stream_is_plain(const rt_stream *stream) {
    return rt_is_cpu(stream->device) && !stream->native;
}

static inline rt_sink *rt_stream_sink(rt_stream *stream) {
    return atomic_load_explicit(&stream->sink, memory_order_acquire);
}

/* A stream for the library's own use, made as a user's is. */
infiniStatus_t rt_stream_create(rt_device *device, uint32_t flags, int priority,
                                rt_stream **stream);
void rt_stream_destroy(rt_stream *stream);

/* Gives a device that is being opened its NULL stream. */
infiniStatus_t rt_stream_create_default(rt_device *device);

/* The newest stream that this library has made, on any device; follow `next_made`. */
rt_stream *rt_streams_made(void);

/* Waits for the stream's work, and leaves a failed operation for the stream to report. */
infiniStatus_t rt_stream_drain(rt_stream *stream);

/* Ours or, with one vendor call, another library's. Recording has its own value. */
infiniStatus_t rt_stream_capture_status(rt_stream *stream, infinirtCaptureStatus_t *status);

/* True also if the vendor cannot be asked just now. Recording is not capture. */
bool rt_stream_may_be_captured(rt_stream *stream);

/* One piece of work. Copies, fills, kernels and host functions reach a sink as operations too;
 * their `run` finds the stream again and goes straight to its device, past any sink. */
typedef struct {
    const infinirtOp_t *op;
    const infinirtBuffer_t *buffers;
    size_t buffer_count;
    const void *args;
    size_t args_size;
    /* Bit i: buffer i is the host side of an H2D or D2H copy. */
    uint32_t host_sides;
} rt_work;

typedef struct {
    /* On success the sink owes the operation its `release`. */
    infiniStatus_t (*submit)(rt_sink *sink, rt_stream *stream, const rt_work *work);
    /* Runs `cleanup` once the graph and its launches have ended. `freed`, if not NULL, is about to
     * be freed into the graph's keeping, and so stays valid for this graph alone. */
    void (*hold)(rt_sink *sink, struct rt_cleanup *cleanup, struct rt_allocation *freed);
    /* NULL unless it places temporaries. `end_temp` gets addresses of kind
     * RT_ALLOCATION_PLACEHOLDER. */
    infiniStatus_t (*begin_temp)(rt_sink *sink, size_t size, void **ptr);
    infiniStatus_t (*end_temp)(rt_sink *sink, void *ptr);
    infiniStatus_t (*record_event)(rt_sink *sink, rt_stream *stream, struct rt_event *event);
    /* `sink` is the stream's or, if that has none, the one that the event was recorded in. */
    infiniStatus_t (*wait_event)(rt_sink *sink, rt_stream *stream, struct rt_event *event);
    /* `call`, such as a synchronisation, was tried on the stream. Success lets it go ahead. */
    infiniStatus_t (*interrupt)(rt_sink *sink, const char *call);
    infinirtCaptureStatus_t (*status)(rt_sink *sink);
    /* The stream is being destroyed. */
    void (*abandon)(rt_sink *sink);
} rt_sink_ops;

struct rt_sink {
    const rt_sink_ops *ops;
};

/* NULL unless some stream is recording. Then blocking copies and fills call it for each of their
 * ranges, and it refuses one that a recorded operation writes. */
typedef infiniStatus_t (*rt_range_guard)(const void *ptr, size_t size);
extern _Atomic(rt_range_guard) rt_blocking_range_guard RT_HIDDEN;

#endif
