#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "trace/trace_buffer.h"
#include "trace/trace_clock.h"

/* Viewers group rows by process, so each stream poses as one, numbered above Linux's own. */
enum { FIRST_STREAM_PID = 1 << 22, KNOWN_ROWS = 256 };

typedef struct {
    FILE *file;
    uint64_t pid;
    const rt_trace_buffer *buffer;
    uint64_t named_rows[KNOWN_ROWS]; /* a cache: naming a row again only costs bytes */
} writer;

/* The length of the well-formed UTF-8 sequence of 2 to 4 bytes at `text`, or else 0. */
static size_t sequence_length(const unsigned char *text) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0xC0 || text[0] > 0xF7) {
        return 0;
    }
    size_t length = 2 + (text[0] >= 0xE0) + (text[0] >= 0xF0);
    uint32_t code = text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3FU);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

static void write_escaped(FILE *file, const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        size_t length = *at < 0x80 ? 1 : sequence_length(at);
        if (!length) {
            fputs_unlocked("\\ufffd", file);
        } else if (*at < ' ' || *at == '"' || *at == '\\') {
            fprintf(file, "\\u%04x", *at);
        } else {
            fwrite_unlocked(at, 1, length, file);
        }
        at += RT_MAX(length, 1);
    }
}

/* Viewers want microseconds. Integers keep the nanoseconds, and the locale's comma out. */
static void write_time(FILE *file, const char *key, uint64_t ns) {
    fprintf(file, ",\"%s\":%" PRIu64 ".%03u", key, ns / 1000, (unsigned)(ns % 1000));
}

/* Leaves the event open for more members. */
static void open_event(const writer *out, char phase, uint64_t pid, const char *name) {
    fprintf(out->file, ",\n{\"ph\":\"%c\",\"pid\":%" PRIu64 ",\"tid\":%d,\"name\":\"", phase, pid,
            out->buffer->thread_id);
    write_escaped(out->file, name);
    fputc_unlocked('"', out->file);
}

static void write_label(const writer *out, uint64_t pid, const char *what, const char *label) {
    open_event(out, 'M', pid, what);
    fputs_unlocked(",\"args\":{\"name\":\"", out->file);
    write_escaped(out->file, label);
    fputs_unlocked("\"}}", out->file);
}

static void write_span(const writer *out, uint64_t pid, const char *category,
                       const rt_trace_event *event) {
    open_event(out, 'X', pid, event->name);
    uint64_t started = rt_trace_ticks_to_ns(event->started);
    write_time(out->file, "ts", started);
    write_time(out->file, "dur", RT_MAX(rt_trace_ticks_to_ns(event->ended), started) - started);
    fprintf(out->file, ",\"cat\":\"%s\"", category);
    if (event->kind == RT_TRACE_OP) {
        fprintf(out->file, ",\"args\":{\"stream\":%" PRIu32 "}", event->stream_id);
    }
    fputc_unlocked('}', out->file);
}

/* An operation shows twice: among its thread's calls, and under its stream. */
static void write_op(writer *out, const rt_trace_event *event) {
    uint64_t stream_pid = (uint64_t)FIRST_STREAM_PID + event->stream_id;
    uint64_t row = (uint64_t)event->stream_id << 32 | (uint32_t)out->buffer->thread_id;
    uint64_t *named = &out->named_rows[(row ^ row >> 28) % KNOWN_ROWS];
    if (*named != row) {
        char label[32];
        snprintf(label, sizeof label, "stream %" PRIu32, event->stream_id);
        write_label(out, stream_pid, "process_name", label);
        write_label(out, stream_pid, "thread_name", out->buffer->thread_name);
        *named = row;
    }
    write_span(out, out->pid, "op", event);
    write_span(out, stream_pid, "stream", event);
}

static void write_pool(const writer *out, const rt_trace_event *event) {
    const rt_trace_usage *usage = (const rt_trace_usage *)(event + 1);
    char name[96];
    snprintf(name, sizeof name, "%s pool", event->name);
    open_event(out, 'C', out->pid, name);
    write_time(out->file, "ts", rt_trace_ticks_to_ns(event->started));
    fprintf(out->file, ",\"args\":{\"live\":%zu,\"reserved\":%zu}}", usage->live_bytes,
            usage->reserved_bytes);
}

static void write_buffer(writer *out, const rt_trace_buffer *buffer) {
    uint32_t used = atomic_load_explicit(&buffer->used, memory_order_acquire);
    out->buffer = buffer;
    write_label(out, out->pid, "thread_name", buffer->thread_name);
    for (uint32_t at = 0; at < used;) {
        const rt_trace_event *event = (const rt_trace_event *)(buffer->events + at);
        if (event->kind == RT_TRACE_CALL) {
            write_span(out, out->pid, "call", event);
        } else if (event->kind == RT_TRACE_OP) {
            write_op(out, event);
        } else {
            write_pool(out, event);
        }
        at += event->size;
    }
}

void rt_trace_write_json(FILE *file, const rt_trace_buffer *buffers, size_t count,
                         uint64_t dropped_events) {
    writer out = {.file = file, .pid = (uint64_t)getpid()};
    fprintf(file,
            "{\"traceEvents\":[\n"
            "{\"ph\":\"M\",\"pid\":%" PRIu64 ",\"name\":\"process_name\",\"args\":{\"name\":\"",
            out.pid);
    write_escaped(file, program_invocation_short_name);
    if (dropped_events) {
        fprintf(file, " (%" PRIu64 " older events dropped)", dropped_events);
    }
    fputs_unlocked("\"}}", file);
    for (size_t i = 0; i < count; i++) {
        write_buffer(&out, &buffers[i]);
    }
    fprintf(file, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"droppedEvents\":%" PRIu64 "}}\n",
            dropped_events);
}
