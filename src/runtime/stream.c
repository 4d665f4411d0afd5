/* Making, finding and destroying streams.
 *
 * A vendor's stream is never given back to the vendor. Its address could then come back as another
 * library's stream, and we could not tell a stale handle from a foreign one. */
#include "runtime/stream.h"

#include <stdlib.h>

#include "base/fork.h"
#include "devices/cpu/cpu.h"
#include "memory/pool/pool.h"
#include "runtime/cleanup.h"
#include "runtime/entry.h"
#include "runtime/gate.h"

enum {
    BUCKET_BITS = 10,
    /* A destroyed vendor stream is reused only after this many more, so that its handle stays
     * recognisably stale for a while. */
    QUARANTINE = 4,
    REUSE_ATTEMPTS = 4
};

_Atomic(rt_range_guard) rt_blocking_range_guard;

RT_GLOBAL_MUTEX(streams_mutex);
static _Atomic(rt_stream *) by_native[1 << BUCKET_BITS];
static _Atomic(rt_stream *) newest_made;
static rt_stream *oldest_retired, **retired_end = &oldest_retired;
static atomic_uint last_id;

rt_stream rt_inner_stream = {.device = &rt_cpu};
static rt_stream *inherited_streams; /* kept reachable, for leak checkers */

RT_IN_FORKED_CHILD(forget_inherited_streams) {
    inherited_streams = atomic_exchange(&newest_made, NULL);
    oldest_retired = NULL;
    retired_end = &oldest_retired;
    atomic_store(&rt_blocking_range_guard, NULL);
    for (size_t i = 0; i < RT_COUNT(by_native); i++) {
        for (rt_stream *stream = by_native[i]; stream; stream = stream->next_in_bucket) {
            atomic_store(&stream->handle, NULL);
        }
    }
    if (rt_cpu.default_stream) {
        atomic_store(&rt_cpu.default_stream->sink, NULL);
        atomic_store(&rt_cpu.default_stream->port, NULL);
    }
}

rt_stream *rt_streams_made(void) { return atomic_load(&newest_made); }

static _Atomic(rt_stream *) *bucket_of(const void *native) {
    return &by_native[rt_hash((uintptr_t)native, BUCKET_BITS)];
}

static rt_stream *find_native(const void *native, const rt_device *current) {
    rt_stream *stream = atomic_load_explicit(bucket_of(native), memory_order_acquire);
    while (stream && (stream->native != native || (stream->foreign && stream->device != current))) {
        stream = stream->next_in_bucket;
    }
    return stream;
}

static void add_native(rt_stream *stream) {
    stream->next_in_bucket = atomic_load(bucket_of(stream->native));
    atomic_store(bucket_of(stream->native), stream);
}

/* Streams are written by different threads, so each gets cache lines of its own. */
static rt_stream *new_stream(rt_device *device) {
    rt_stream *stream = aligned_alloc(64, rt_align_up(sizeof *stream, 64));
    if (stream) {
        *stream = (rt_stream){.device = device, .id = atomic_fetch_add(&last_id, 1) + 1};
    }
    return stream;
}

infiniStatus_t rt_stream_create_default(rt_device *device) {
    device->default_stream = new_stream(device);
    return device->default_stream ? RT_OK : rt_fail_no_memory();
}

static infiniStatus_t adopt(rt_device *device, void *native, rt_stream **stream) {
    RT_REQUIRE(!rt_is_cpu(device), INFINI_STATUS_BAD_PARAM,
               "%p is no stream of this library's; to use a vendor's, make its device current",
               native);
    pthread_mutex_lock(&streams_mutex);
    *stream = find_native(native, device);
    if (!*stream && (*stream = new_stream(device))) {
        (*stream)->native = native;
        (*stream)->handle = native;
        (*stream)->foreign = true;
        add_native(*stream);
    }
    pthread_mutex_unlock(&streams_mutex);
    return *stream ? RT_OK : rt_fail_no_memory();
}

infiniStatus_t rt_stream_find_other(infinirtStream_t handle, rt_stream **stream) {
    if (rt_is_handle(handle)) {
        return rt_handle_fail(handle, RT_HANDLE_STREAM);
    }
    *stream = find_native(handle, rt_current_device());
    if (RT_UNLIKELY(!*stream)) {
        return adopt(rt_current_device(), handle, stream);
    }
    if (RT_UNLIKELY(!atomic_load_explicit(&(*stream)->handle, memory_order_acquire))) {
        RT_TRY(RT_ON_DEVICE((*stream)->device, RT_OK)); /* a forked child is told that instead */
        return rt_fail_on((*stream)->device, INFINI_STATUS_BAD_PARAM,
                          "the stream has been destroyed");
    }
    return RT_OK;
}

static void retire(rt_stream *stream) {
    pthread_mutex_lock(&streams_mutex);
    stream->next_retired = NULL;
    *retired_end = stream;
    retired_end = &stream->next_retired;
    pthread_mutex_unlock(&streams_mutex);
}

static rt_stream *take_retired(const rt_device *device, uint32_t flags, int priority) {
    pthread_mutex_lock(&streams_mutex);
    rt_stream **oldest = NULL;
    unsigned wanted = rt_is_cpu(device) ? 1 : QUARANTINE + 1;
    for (rt_stream **link = &oldest_retired; *link && wanted; link = &(*link)->next_retired) {
        if ((*link)->device == device && (*link)->flags == flags && (*link)->priority == priority) {
            oldest = oldest ? oldest : link;
            wanted--;
        }
    }
    rt_stream *stream = oldest && !wanted ? *oldest : NULL;
    if (stream && !(*oldest = stream->next_retired)) {
        retired_end = oldest;
    }
    pthread_mutex_unlock(&streams_mutex);
    return stream;
}

/* A new stream must not wait behind an old one's work. */
static bool revive(rt_stream *stream) {
    rt_device *device = stream->device;
    if (rt_is_cpu(device)) {
        return !stream->native || rt_cpu_queue_revive(stream->native);
    }
    /* One that was destroyed inside a capture is still part of it, and a query would break that. */
    if (!device->ops.capture_status) {
        if (!rt_quiet_try(device)) {
            return false;
        }
        rt_quiet_end(device);
    } else if (rt_stream_may_be_captured(stream)) {
        return false;
    }
    bool idle = true;
    return !device->ops.stream_query ||
           (RT_CALL(device, stream_query, stream->native, &idle) == RT_OK && idle);
}

static infiniStatus_t make_stream(rt_device *device, uint32_t flags, int priority,
                                  rt_stream **made) {
    rt_stream *stream = new_stream(device);
    if (!stream) {
        return rt_fail_no_memory();
    }
    stream->flags = flags;
    stream->priority = priority;
    if (!rt_is_cpu(device) || flags & INFINIRT_STREAM_NON_BLOCKING) {
        infiniStatus_t status = RT_CALL(device, stream_create, flags, priority, &stream->native);
        if (status != RT_OK) {
            free(stream);
            return status;
        }
    }
    pthread_mutex_lock(&streams_mutex);
    if (!rt_is_cpu(device)) {
        add_native(stream);
    }
    stream->next_made = atomic_load(&newest_made);
    atomic_store(&newest_made, stream);
    pthread_mutex_unlock(&streams_mutex);
    *made = stream;
    return RT_OK;
}

infiniStatus_t rt_stream_create(rt_device *device, uint32_t flags, int priority,
                                rt_stream **stream) {
    RT_REQUIRE_FLAGS(flags, INFINIRT_STREAM_NON_BLOCKING);
    priority = RT_MIN(priority, device->properties.least_priority);
    priority = RT_MAX(priority, device->properties.greatest_priority);
    rt_stream *found = NULL;
    for (int attempt = 0; attempt < REUSE_ATTEMPTS; attempt++) {
        found = take_retired(device, flags, priority);
        if (!found || revive(found)) {
            break;
        }
        retire(found);
        found = NULL;
    }
    if (!found) {
        RT_TRY(make_stream(device, flags, priority, &found));
    }
    void *handle = rt_is_cpu(device) ? rt_handle_open(found, RT_HANDLE_STREAM) : found->native;
    if (!handle) {
        if (found->native) {
            rt_cpu_queue_retire(found->native);
        }
        retire(found);
        return INFINI_STATUS_OUT_OF_MEMORY;
    }
    atomic_store(&found->handle, handle);
    *stream = found;
    return RT_OK;
}

void rt_stream_destroy(rt_stream *stream) {
    rt_sink *sink = rt_stream_sink(stream);
    if (sink) {
        sink->ops->abandon(sink);
    }
    void *handle = atomic_exchange(&stream->handle, NULL);
    if (!handle) { /* another thread was destroying it too */
        return;
    }
    stream->life++;
    rt_pool_stream_retired(stream);
    if (rt_is_cpu(stream->device)) {
        rt_handle_close(handle, RT_HANDLE_STREAM);
        if (stream->native) {
            rt_cpu_queue_retire(stream->native);
        }
    }
    retire(stream);
}

static infiniStatus_t create(infinirtStream_t *stream, uint32_t flags, int priority) {
    RT_REQUIRE_POINTER(stream);
    rt_stream *made = NULL;
    RT_TRY(rt_stream_create(rt_current_device(), flags, priority, &made));
    *stream = atomic_load(&made->handle);
    return RT_OK;
}

infiniStatus_t infinirtStreamCreate(infinirtStream_t *stream) { RT_ENTRY(create(stream, 0, 0)); }

infiniStatus_t infinirtStreamCreateWithFlags(infinirtStream_t *stream, uint32_t flags) {
    RT_ENTRY(create(stream, flags, 0));
}

infiniStatus_t infinirtStreamCreateWithPriority(infinirtStream_t *stream, uint32_t flags,
                                                int priority) {
    RT_ENTRY(create(stream, flags, priority));
}

static infiniStatus_t find_ours(infinirtStream_t handle, rt_stream **stream) {
    RT_TRY(rt_stream_find(handle, stream));
    if (*stream == &rt_inner_stream) {
        *stream = rt_thread.running->stream;
    }
    if ((*stream)->foreign) {
        return rt_fail_on((*stream)->device, INFINI_STATUS_BAD_PARAM,
                          "the stream was made by another library");
    }
    return RT_OK;
}

static infiniStatus_t destroy(infinirtStream_t handle) {
    RT_REQUIRE(handle, INFINI_STATUS_NULL_POINTER, "the NULL stream cannot be destroyed");
    rt_stream *stream = NULL;
    RT_TRY(find_ours(handle, &stream));
    RT_TRY(RT_ON_DEVICE(stream->device, RT_OK));
    rt_stream_destroy(stream);
    rt_cleanup_poll(stream->device, false);
    return RT_OK;
}

infiniStatus_t infinirtStreamDestroy(infinirtStream_t stream) { RT_ENTRY(destroy(stream)); }

static infiniStatus_t get_priority(infinirtStream_t handle, int *priority) {
    RT_REQUIRE_POINTER(priority);
    rt_stream *stream = NULL;
    RT_TRY(find_ours(handle, &stream));
    *priority = stream->priority;
    return RT_OK;
}

infiniStatus_t infinirtStreamGetPriority(infinirtStream_t stream, int *priority) {
    RT_ENTRY(get_priority(stream, priority));
}

static infiniStatus_t get_device(infinirtStream_t handle, infiniDevice_t *type, int *id) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return rt_device_identify(stream->device, type, id);
}

infiniStatus_t infinirtStreamGetDevice(infinirtStream_t stream, infiniDevice_t *type, int *id) {
    RT_ENTRY(get_device(stream, type, id));
}
