/* The timeline of INFINI_RT_TRACE, and NVTX ranges. Callers test rt_tracing first. */
#ifndef RT_TRACE_H
#define RT_TRACE_H

#include <stdbool.h>

#include <infini/rt/types.h>

#include "base/compiler.h"

/* Set by rt_trace_start, before any other call goes on, and constant afterwards. */
extern bool rt_tracing RT_HIDDEN;

/* `path` is NULL if no file is wanted; a profiler may still be attached. */
infiniStatus_t rt_trace_start(const char *path);

/* Spans nest on each thread. Returns the start, never 0, for the matching end. */
uint64_t rt_trace_begin(const char *name);
/* `call` is immortal. */
void rt_trace_end_call(const char *call, uint64_t started);
/* `name` is the user's text, and is copied. */
void rt_trace_end_op(const char *name, uint32_t stream_id, uint64_t started);
/* `device_name` is immortal. */
void rt_trace_pool(const char *device_name, size_t live_bytes, size_t reserved_bytes);

#endif
