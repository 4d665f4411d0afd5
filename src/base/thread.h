/* The library's thread-local state. It is kept small because it lives in static TLS, which is fast
 * to reach but scarce for a library that is loaded with dlopen. */
#ifndef RT_THREAD_H
#define RT_THREAD_H

#include <stdbool.h>

#include "base/compiler.h"

/* One level of the work that a thread is inside: an operation, a replay, or the tasks of a CPU
 * queue. A worker that helps with a parallel loop takes on the frames of the loop's caller. */
typedef struct rt_frame {
    const struct rt_frame *outer;
    struct rt_stream *stream; /* NULL in a queue's own frame */
    void *handle;             /* what `run` is given; it outlives the stream's destruction */
    const void *recording;    /* that this frame replays, if any */
    bool runs_in_place;       /* work that is launched on `handle` is done within the call */

    /* A frame inherits these from the one around it. */
    bool in_replay;
    void *queue;           /* the innermost CPU queue whose task this is part of */
    uint64_t submitted_at; /* rt_queued_replays when that task was launched */
} rt_frame;

typedef struct {
    struct rt_device *device;  /* the current device; NULL stands for the CPU */
    struct rt_device *entered; /* known to be the vendor's current one; see rt_device_enter */
    const rt_frame *frame;
    struct rt_stream *null_stream; /* what NULL means on the CPU while this thread records it */
    struct rt_error *error;
    struct rt_trace_buffer *trace;
    struct rt_stream_cache *pool_cache;
    unsigned error_serial;
    uint8_t guard_depth; /* guarded calls and internal captures that this thread is inside */
    bool in_callback;    /* a host function or log callback, where calls are refused */
    bool in_release;     /* an operation's deferred `release` */
} rt_thread_state;

extern _Thread_local rt_thread_state rt_thread RT_HIDDEN __attribute__((tls_model("initial-exec")));

/* Whether waiting for the CPU device would mean waiting for this thread. */
static inline bool rt_inside_queued_work(void) { return rt_thread.frame && rt_thread.frame->queue; }

#endif
