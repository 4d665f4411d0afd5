/* Trace events as they are kept in memory. */
#ifndef RT_TRACE_BUFFER_H
#define RT_TRACE_BUFFER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/compiler.h"

enum { RT_TRACE_BUFFER_BYTES = 8 << 10, RT_TRACE_BUFFER_COUNT = 2048, RT_TRACE_NAME_BYTES = 255 };

typedef enum { RT_TRACE_CALL, RT_TRACE_OP, RT_TRACE_POOL } rt_trace_kind;

/* An operation's name follows its event, terminated, and so do a pool's rt_trace_usage. */
typedef struct {
    uint16_t kind, size; /* `size` includes what follows, and is a multiple of 8 */
    uint32_t stream_id;
    uint64_t started, ended; /* in ticks */
    const char *name;
} rt_trace_event;

typedef struct {
    size_t live_bytes, reserved_bytes;
} rt_trace_usage;

/* A run of one thread's events. Its owner appends without a lock, and publishes through `used`. */
typedef struct rt_trace_buffer {
    _Alignas(64) _Atomic uint32_t used;
    uint32_t event_count;
    int thread_id;
    bool is_owned;
    char thread_name[16];
    _Alignas(8) char events[RT_TRACE_BUFFER_BYTES - 32];
} rt_trace_buffer;

/* Writes the buffers in the JSON trace event format. */
void rt_trace_write_json(FILE *file, const rt_trace_buffer *buffers, size_t count,
                         uint64_t dropped_events);

#endif
