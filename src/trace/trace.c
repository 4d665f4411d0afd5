/* A flight recorder: threads fill buffers from one fixed ring, the oldest buffer is reused when the
 * ring is full, and what it holds is written at exit. */
#include "trace/trace.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/log.h"
#include "base/thread.h"
#include "trace/nvtx.h"
#include "trace/trace_buffer.h"
#include "trace/trace_clock.h"
#include "trace/trace_file.h"

bool rt_tracing;
static rt_nvtx_ranges nvtx;

static rt_trace_buffer *ring; /* NULL if no file is wanted */
static pthread_key_t owner_key;

/* Not held across fork, so that it may be taken under any other lock: a child starts afresh. */
static pthread_mutex_t ring_mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t ring_position, dropped_events;

RT_IN_FORKED_CHILD(forget_parents_events) {
    pthread_mutex_init(&ring_mutex, NULL);
    ring_position = dropped_events = 0;
    rt_thread.trace = NULL;
}

static void disown_buffer(void) {
    if (rt_thread.trace) {
        rt_thread.trace->is_owned = false;
        rt_thread.trace = NULL;
    }
}

static void end_thread(void *unused) {
    (void)unused;
    pthread_mutex_lock(&ring_mutex);
    disown_buffer();
    pthread_mutex_unlock(&ring_mutex);
}

/* NULL if every buffer has a thread writing to it. */
static rt_trace_buffer *take_oldest_buffer(void) {
    for (size_t tried = 0; tried < RT_TRACE_BUFFER_COUNT; tried++) {
        bool is_fresh = ring_position < RT_TRACE_BUFFER_COUNT;
        rt_trace_buffer *buffer = &ring[ring_position++ % RT_TRACE_BUFFER_COUNT];
        if (is_fresh || !buffer->is_owned) {
            dropped_events += is_fresh ? 0 : buffer->event_count;
            return buffer;
        }
    }
    dropped_events++;
    return NULL;
}

RT_COLD static rt_trace_buffer *change_buffer(void) {
    pthread_setspecific(owner_key, ring);
    pthread_mutex_lock(&ring_mutex);
    disown_buffer();
    rt_trace_buffer *buffer = take_oldest_buffer();
    if (buffer) {
        atomic_store_explicit(&buffer->used, 0, memory_order_relaxed);
        buffer->event_count = 0;
        buffer->is_owned = true;
        buffer->thread_id = (int)syscall(SYS_gettid);
        prctl(PR_GET_NAME, buffer->thread_name);
    }
    rt_thread.trace = buffer;
    pthread_mutex_unlock(&ring_mutex);
    return buffer;
}

/* Room for an event and `extra_size` bytes behind it, for the caller to fill and then publish. */
static inline rt_trace_event *reserve(rt_trace_kind kind, size_t extra_size) {
    size_t size = rt_align_up(sizeof(rt_trace_event) + extra_size, 8);
    rt_trace_buffer *buffer = rt_thread.trace;
    uint32_t used = buffer ? atomic_load_explicit(&buffer->used, memory_order_relaxed) : 0;
    if (RT_UNLIKELY(!buffer || used + size > sizeof buffer->events)) {
        if (!ring || !(buffer = change_buffer())) {
            return NULL;
        }
        used = 0;
    }
    rt_trace_event *event = (rt_trace_event *)(buffer->events + used);
    event->kind = (uint16_t)kind;
    event->size = (uint16_t)size;
    return event;
}

static inline void publish(rt_trace_event *event, const char *name, uint64_t started,
                           uint64_t ended) {
    rt_trace_buffer *buffer = rt_thread.trace;
    event->name = name;
    event->started = started;
    event->ended = ended;
    buffer->event_count++;
    atomic_store_explicit(&buffer->used, (uint32_t)((char *)event - buffer->events) + event->size,
                          memory_order_release);
}

uint64_t rt_trace_begin(const char *name) {
    if (RT_UNLIKELY(nvtx.push)) {
        nvtx.push(name);
    }
    return ring ? rt_trace_ticks() : 1;
}

static inline uint64_t end_span(void) {
    uint64_t ended = ring ? rt_trace_ticks() : 1;
    if (RT_UNLIKELY(nvtx.pop)) {
        nvtx.pop();
    }
    return ended;
}

void rt_trace_end_call(const char *call, uint64_t started) {
    uint64_t ended = end_span();
    rt_trace_event *event = reserve(RT_TRACE_CALL, 0);
    if (event) {
        publish(event, call, started, ended);
    }
}

void rt_trace_end_op(const char *name, uint32_t stream_id, uint64_t started) {
    uint64_t ended = end_span();
    size_t length = strnlen(name, RT_TRACE_NAME_BYTES);
    rt_trace_event *event = reserve(RT_TRACE_OP, length + 1);
    if (event) {
        char *copy = (char *)(event + 1);
        *(char *)mempcpy(copy, name, length) = '\0';
        event->stream_id = stream_id;
        publish(event, copy, started, ended);
    }
}

void rt_trace_pool(const char *device_name, size_t live_bytes, size_t reserved_bytes) {
    rt_trace_event *event = reserve(RT_TRACE_POOL, sizeof(rt_trace_usage));
    if (event) {
        *(rt_trace_usage *)(event + 1) = (rt_trace_usage){live_bytes, reserved_bytes};
        publish(event, device_name, rt_trace_ticks(), 0);
    }
}

static infiniStatus_t start_ring(const char *path) {
    const size_t size = sizeof *ring * RT_TRACE_BUFFER_COUNT;
    RT_TRY(rt_trace_file_claim(path));
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    RT_REQUIRE(memory != MAP_FAILED, INFINI_STATUS_OUT_OF_MEMORY,
               "INFINI_RT_TRACE: no memory for %zu MiB of events", size >> 20);
    if (pthread_key_create(&owner_key, end_thread) != 0) {
        munmap(memory, size);
        return rt_fail(INFINI_STATUS_OUT_OF_MEMORY, "INFINI_RT_TRACE: no thread key is left");
    }
    madvise(memory, size, MADV_HUGEPAGE); /* or page faults would show in the timeline */
    rt_trace_clock_start();
    ring = memory;
    return RT_OK;
}

infiniStatus_t rt_trace_start(const char *path) {
    if (path && !ring) {
        RT_TRY(start_ring(path));
    }
    nvtx = rt_nvtx_attach();
    rt_tracing = ring || nvtx.push;
    return RT_OK;
}

static infiniStatus_t write_ring(void) {
    FILE *file = NULL;
    RT_TRY(rt_trace_file_take(&file));
    rt_trace_clock_calibrate();
    rt_trace_write_json(file, ring, RT_MIN(ring_position, RT_TRACE_BUFFER_COUNT), dropped_events);
    bool failed = ferror(file);
    RT_REQUIRE(fclose(file) == 0 && !failed, INFINI_STATUS_INTERNAL_ERROR,
               "INFINI_RT_TRACE: the trace is incomplete: %s", strerror(errno));
    return RT_OK;
}

/* Runs after the host's own exit handlers and static destructors, so their calls are in the file.
 * Other threads go on appending meanwhile, but none can reuse a buffer. */
__attribute__((destructor(101))) static void write_at_exit(void) {
    pthread_mutex_lock(&ring_mutex);
    infiniStatus_t status = ring_position ? write_ring() : RT_OK;
    pthread_mutex_unlock(&ring_mutex);
    if (status != RT_OK) {
        rt_log(INFINIRT_LOG_ERROR, "%s", rt_error_text());
    }
}
