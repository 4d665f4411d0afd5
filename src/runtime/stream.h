/* Streams, and the sink that takes a stream's work while it records or captures.
 * An rt_stream is immortal: a destroyed one is kept for reuse. */
#ifndef RT_STREAM_H
#define RT_STREAM_H

#include "runtime/device.h"
#include "runtime/handle.h"

struct rt_allocation;
struct rt_builder;
struct rt_deferred;
struct rt_event;
struct rt_work;
typedef struct rt_sink rt_sink;

typedef enum {
    RT_STREAM_INLINE, /* the CPU's NULL and plain streams, whose work is done within the call */
    RT_STREAM_QUEUE,  /* a non-blocking CPU stream */
    RT_STREAM_VENDOR
} rt_stream_kind;

/* What becomes of work that is put on a stream. */
typedef enum {
    RT_RUNNING,
    RT_RECORDING,
    RT_CAPTURED, /* by this library */
    RT_CAPTURED_BY_ANOTHER
} rt_mode;

typedef struct rt_stream {
    rt_device *device;
    void *native; /* the vendor's stream or the CPU's queue; NULL if default or inline */
    _Atomic(const rt_sink *) sink;
    _Atomic(infinirtStream_t) handle; /* what users call it; NULL once destroyed */
    rt_stream_kind kind;
    /* Made by another library, so it may be gone, or be another stream, after any call. */
    bool foreign;
    rt_spinlock sink_lock; /* guards `sink_state`, and changes of `sink` */
    void *sink_state;
    _Atomic(struct rt_stream_cache *) cache; /* the pool's */
    atomic_uint users;                       /* see rt_stream_enter */

    _Atomic uint64_t vendor_id;   /* of a foreign one, as this call found it; 0 if not known */
    _Atomic(const void *) closer; /* the thread that has closed it */
    atomic_bool refuses;          /* other threads meanwhile; or else they wait */
    _Atomic uint64_t capture_id;  /* while this library captures it */
    uint32_t id;                  /* for traces */
    uint32_t flags;
    int priority;
    atomic_uint life;                   /* rises when it is destroyed */
    struct rt_arena *arenas;            /* the bridge's, under `sink_lock` */
    _Atomic(char *) host_func_failure;  /* see work/host_func.h */
    _Atomic(struct rt_memo *) memo;     /* the bridge's */
    _Atomic(struct rt_stream *) shadow; /* see rt_event_record */
    rt_timeline timeline;
    _Atomic(struct rt_stream *) next_made;
    struct rt_stream *next_in_bucket, *next_retired;
    uint64_t retired_at; /* the number of the point where a vendor's stream was destroyed, or 0 */
    bool is_listed;      /* among its device's */
} rt_stream;

/* Another thread may end the recording or capture at any time, so each function looks at
 * `sink_state` again under the lock. */
struct rt_sink {
    rt_mode mode;
    /* On success the sink owes the operation its `release`. */
    infiniStatus_t (*submit)(rt_stream *stream, const struct rt_work *work);
    /* Makes `deferred` due once the graph and its launches have ended. `freed` is about to be freed
     * into the graph's keeping, and so stays valid for this graph alone. Either may be NULL. */
    infiniStatus_t (*hold)(rt_stream *stream, struct rt_deferred *deferred,
                           struct rt_allocation *freed);
    /* Calls `fn` with the program that it is building, locked. NULL for a vendor's capture. */
    infiniStatus_t (*build)(rt_stream *stream,
                            infiniStatus_t (*fn)(struct rt_builder *, const void *),
                            const void *context);
    /* Only while recording: temporaries, as placeholders. */
    infiniStatus_t (*begin_temp)(rt_stream *stream, size_t size, void **ptr);
    infiniStatus_t (*end_temp)(rt_stream *stream, void *ptr);
    infiniStatus_t (*record_event)(rt_stream *stream, struct rt_event *event);
    /* Also for a stream with no sink that waits for an event which was recorded in this one. */
    infiniStatus_t (*wait_event)(rt_stream *stream, struct rt_event *event);
    /* Refuses `call`, such as a synchronisation, which needs the stream's work to run. */
    infiniStatus_t (*refuse)(rt_stream *stream, const char *call);
    /* The stream is being destroyed. */
    void (*abandon)(rt_stream *stream);
};

static inline const rt_sink *rt_stream_sink(rt_stream *stream) {
    return atomic_load_explicit(&stream->sink, memory_order_acquire);
}

/* A vendor's stream with no sink costs one call to the vendor. If that fails, the stream counts as
 * captured, unless the device is lost. */
infiniStatus_t rt_stream_ask_mode(rt_stream *stream, rt_mode *mode);

static inline infiniStatus_t rt_stream_mode(rt_stream *stream, rt_mode *mode) {
    const rt_sink *sink = rt_stream_sink(stream);
    *mode = sink ? sink->mode : RT_RUNNING;
    return !sink && stream->native && stream->device->ops.capture_status
               ? rt_stream_ask_mode(stream, mode)
               : RT_OK;
}

/* Whether it is one of ours that orders with a vendor's default stream. */
static inline bool rt_stream_is_blocking(const rt_stream *stream) {
    return !(stream->flags & INFINIRT_STREAM_NON_BLOCKING) && !stream->foreign;
}

/* The inline stream that a CPU operation's own stream stands for while the operation runs. */
extern rt_stream rt_inner_stream RT_HIDDEN;

static inline rt_stream *rt_null_stream(void) {
    rt_device *device = rt_current_device();
    return RT_UNLIKELY(rt_thread.null_stream) && rt_is_cpu(device) ? rt_thread.null_stream
                                                                   : device->default_stream;
}

/* A stream for this thread alone to record on in place of the CPU's NULL stream, so that other
 * threads' work there still runs. */
infiniStatus_t rt_stream_own_null(rt_stream **stream);

infiniStatus_t rt_stream_find_other(infinirtStream_t handle, rt_stream **stream);

/* Resolves a user's handle. */
static inline infiniStatus_t rt_stream_find(infinirtStream_t handle, rt_stream **stream) {
    const rt_frame *frame = rt_thread.frame;
    if (frame && frame->handle == handle && frame->runs_in_place &&
        (handle || rt_is_cpu(rt_current_device()))) {
        *stream = &rt_inner_stream;
    } else if (!handle) {
        *stream = rt_null_stream();
    } else if (!(*stream = rt_handle_peek(handle, RT_HANDLE_STREAM))) {
        return rt_stream_find_other(handle, stream);
    }
    return RT_OK;
}

/* A capture that the library makes for itself must take no other thread's work, and no other thread
 * may break it. So a call enters a vendor's stream before it uses it, and the capture first closes
 * the stream and waits for those calls to leave. A blocking stream also closes the default stream.
 * `users` counts the calls below RT_STREAM_CLOSED, and the closings above. */
enum { RT_STREAM_CLOSED = 1 << 20 };

RT_COLD infiniStatus_t rt_stream_enter_closed(rt_stream *stream);

static inline infiniStatus_t rt_stream_enter(rt_stream *stream) {
    return stream->kind != RT_STREAM_VENDOR ||
                   RT_LIKELY(atomic_fetch_add(&stream->users, 1) < RT_STREAM_CLOSED)
               ? RT_OK
               : rt_stream_enter_closed(stream);
}

static inline void rt_stream_leave(rt_stream *stream) {
    if (stream->kind == RT_STREAM_VENDOR) {
        atomic_fetch_sub_explicit(&stream->users, 1, memory_order_release);
    }
}

/* The status of `expression`, evaluated with the stream entered. */
#define RT_IN_STREAM(stream, expression)                                                           \
    __extension__({                                                                                \
        infiniStatus_t in_stream_ = rt_stream_enter(stream);                                       \
        if (RT_LIKELY(in_stream_ == RT_OK)) {                                                      \
            in_stream_ = (expression);                                                             \
            rt_stream_leave(stream);                                                               \
        }                                                                                          \
        in_stream_;                                                                                \
    })

/* rt_stream_sink for a caller that has not entered the stream, and so may find the sink of another
 * thread's internal capture. That is waited out or refused, as entering would. */
static inline infiniStatus_t rt_stream_settled_sink(rt_stream *stream, const rt_sink **sink) {
    return RT_LIKELY(!(*sink = rt_stream_sink(stream)))
               ? RT_OK
               : RT_IN_STREAM(stream, (*sink = rt_stream_sink(stream), RT_OK));
}

/* Refuses `call` unless the stream's work runs. */
static inline infiniStatus_t rt_stream_require_no_sink(rt_stream *stream, const char *call) {
    const rt_sink *sink = NULL;
    RT_TRY(rt_stream_settled_sink(stream, &sink));
    return sink ? sink->refuse(stream, call) : RT_OK;
}

/* RT_IN_STREAM for a user's handle, which the expression knows as `stream`. */
#define RT_WITH_STREAM(handle, expression)                                                         \
    __extension__({                                                                                \
        rt_stream *stream = NULL;                                                                  \
        infiniStatus_t found_ = rt_stream_find(handle, &stream);                                   \
        RT_LIKELY(found_ == RT_OK) ? RT_IN_STREAM(stream, expression) : found_;                    \
    })

/* With `give_up` NULL it is for a prepare, and other threads' calls on the stream are refused.
 * Otherwise they wait, and the closing itself fails if `*give_up` passes 1 while it is waiting. */
infiniStatus_t rt_stream_close(rt_stream *stream, const atomic_uint *give_up);
void rt_stream_reopen(rt_stream *stream);
/* Waits while another thread has the stream closed. False if none has, or if this one must not. */
bool rt_stream_await_reopening(rt_stream *stream);

/* A stream for the library's own use, made as a user's is. */
infiniStatus_t rt_stream_create(rt_device *device, uint32_t flags, int priority,
                                rt_stream **stream);
void rt_stream_destroy(rt_stream *stream);
/* After a wait for a vendor's device: takes destroyed streams off its list until they are reused.
 */
void rt_streams_forget_ended(rt_device *device);
/* Gives a device that is being opened its NULL stream. */
infiniStatus_t rt_stream_create_default(rt_device *device);
/* Vendors number their legacy and per-thread default streams 1 and 2. */
enum { RT_LEGACY_STREAM = 1, RT_PER_THREAD_STREAM = 2 };
/* Gives the stream at `*kept`, which the first call makes. */
infiniStatus_t rt_stream_create_once(_Atomic(rt_stream *) *kept, rt_device *device, uint32_t flags,
                                     rt_stream **stream);

/* A stream with these flags that no user has, and so none captures. Threads share it. */
static inline infiniStatus_t rt_private_stream(rt_device *device, uint32_t flags,
                                               rt_stream **stream) {
    return rt_stream_create_once(&device->private_streams[flags != 0], device, flags, stream);
}

#endif
