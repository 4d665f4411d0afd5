/* The library's thread-local state. It is kept small because it lives in static TLS, which is fast
 * to reach but scarce for a library that is loaded with dlopen. */
#ifndef RT_THREAD_H
#define RT_THREAD_H

#include <stdbool.h>

#include "base/compiler.h"

typedef struct {
    struct rt_device *device;             /* the current device; NULL stands for the CPU */
    const struct rt_running *running;     /* the CPU operation that this thread is inside */
    const struct rt_replay_frame *replay; /* the innermost replay that this thread is inside */
    struct rt_error *error;
    struct rt_trace_buffer *trace;
    struct rt_stream_cache *pool_cache;
    unsigned error_serial;
    unsigned gate_depth; /* quiet calls and brief captures that this thread is inside */
    bool in_callback;    /* a host function or log callback, where calls are refused */
} rt_thread_state;

extern _Thread_local rt_thread_state rt_thread RT_HIDDEN __attribute__((tls_model("initial-exec")));

#endif
