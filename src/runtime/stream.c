/* Making, finding and destroying streams.
 *
 * A vendor's stream is never given back to the vendor. Its address could then come back as another
 * library's stream, and we could not tell a stale handle from a foreign one. */
#include "runtime/stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/fork.h"
#include "runtime/guard.h"
#include "runtime/host.h"

enum {
    BUCKET_BITS = 10,
    RETIRED_BITS = 8,
    /* A destroyed vendor stream is reused only after this many more, so that its handle stays
     * recognisably stale for a while. */
    QUARANTINE = 4,
    REUSE_ATTEMPTS = 4
};

RT_GLOBAL_MUTEX(streams_mutex);
static _Atomic(rt_stream *) by_native[1 << BUCKET_BITS];
/* Destroyed streams, oldest first, by a hash of what a new one must have in common with them. */
typedef struct {
    rt_stream *oldest, **end;
} retired_list;
static retired_list retired[1 << RETIRED_BITS];
static atomic_uint last_id;

rt_stream rt_inner_stream = {.device = &rt_cpu};

__attribute__((constructor)) static void set_up_inner_stream(void) {
    rt_timeline_init(&rt_inner_stream);
}

static rt_stream *inherited_streams; /* kept reachable, for leak checkers */

RT_IN_FORKED_CHILD(forget_inherited_streams) {
    inherited_streams = atomic_exchange(&rt_cpu.newest_stream, NULL);
    memset(retired, 0, sizeof retired);
    for (size_t i = 0; i < RT_COUNT(by_native); i++) {
        for (rt_stream *stream = by_native[i]; stream; stream = stream->next_in_bucket) {
            atomic_store(&stream->handle, NULL);
        }
    }
}

static _Atomic(rt_stream *) *bucket_of(const void *native) {
    return &by_native[rt_hash((uintptr_t)native, BUCKET_BITS)];
}

/* One of ours, or another library's stream on `owner`. */
static rt_stream *find_native(const void *native, const rt_device *owner) {
    rt_stream *stream = atomic_load_explicit(bucket_of(native), memory_order_acquire);
    while (stream && (stream->native != native || (stream->foreign && stream->device != owner))) {
        stream = stream->next_in_bucket;
    }
    return stream;
}

static void add_native(rt_stream *stream) {
    stream->next_in_bucket = atomic_load(bucket_of(stream->native));
    atomic_store(bucket_of(stream->native), stream);
}

/* Streams are written by different threads, so each gets cache lines of its own. */
static rt_stream *new_stream(rt_device *device, void *native, bool foreign) {
    rt_stream *stream = aligned_alloc(64, rt_align_up(sizeof *stream, 64));
    if (stream) {
        *stream = (rt_stream){.device = device,
                              .native = native,
                              .kind = rt_is_cpu(device) ? RT_STREAM_INLINE : RT_STREAM_VENDOR,
                              .foreign = foreign,
                              .id = atomic_fetch_add(&last_id, 1) + 1};
        rt_timeline_init(stream);
    }
    return stream;
}

infiniStatus_t rt_stream_create_default(rt_device *device) {
    device->default_stream = new_stream(device, NULL, false);
    if (device->default_stream && device->ops.capture_begin) {
        device->legacy_stream = new_stream(device, (void *)RT_LEGACY_STREAM, true);
        if (!device->legacy_stream) {
            return rt_fail_no_memory();
        }
        device->legacy_stream->handle = device->legacy_stream->native;
    }
    return device->default_stream ? RT_OK : rt_fail_no_memory();
}

static infiniStatus_t adopt(rt_device *device, void *native, rt_stream **stream) {
    pthread_mutex_lock(&streams_mutex);
    *stream = find_native(native, device);
    if (!*stream && (*stream = new_stream(device, native, true))) {
        (*stream)->handle = native;
        add_native(*stream);
    }
    pthread_mutex_unlock(&streams_mutex);
    return *stream ? RT_OK : rt_fail_no_memory();
}

/* The vendor is asked each time, because the address may have become another device's stream. */
static infiniStatus_t find_foreign(void *native, rt_stream **stream) {
    rt_device *device = rt_current_device();
    RT_REQUIRE(!rt_is_cpu(device), INFINI_STATUS_BAD_PARAM,
               "%p is no stream of this library's; to use a vendor's, make its device current",
               native);
    if (native == (void *)RT_LEGACY_STREAM && (*stream = device->legacy_stream)) {
        return RT_OK;
    }
    uint64_t id = 0;
    RT_TRY(device->ops.stream_id ? device->ops.stream_id(native, &id) : RT_OK);
    if (id && (*stream = find_native(native, device)) && (*stream)->vendor_id == id) {
        return RT_OK;
    }
    int owner = device->id;
    RT_TRY(device->ops.stream_device ? device->ops.stream_device(native, &owner) : RT_OK);
    RT_TRY(owner == device->id ? RT_OK : rt_device_find(device->type, owner, &device));
    *stream = find_native(native, device);
    RT_TRY(*stream ? RT_OK : adopt(device, native, stream));
    (*stream)->vendor_id = id;
    return RT_OK;
}

infiniStatus_t rt_stream_find_other(infinirtStream_t handle, rt_stream **stream) {
    if (rt_is_handle(handle)) {
        return rt_handle_fail(handle, RT_HANDLE_STREAM);
    }
    if (RT_UNLIKELY(!(*stream = find_native(handle, NULL)))) {
        RT_TRY(find_foreign(handle, stream));
    }
    if (RT_UNLIKELY(!atomic_load_explicit(&(*stream)->handle, memory_order_acquire))) {
        RT_TRY(RT_ON_DEVICE((*stream)->device, RT_OK)); /* a forked child is told that instead */
        return rt_fail_on((*stream)->device, INFINI_STATUS_BAD_PARAM,
                          "the stream has been destroyed");
    }
    return RT_OK;
}

static retired_list *retired_like(const rt_device *device, uint32_t flags, int priority) {
    size_t kind = rt_hash((uintptr_t)device, RETIRED_BITS) + 2 * (size_t)priority + flags;
    return &retired[kind % RT_COUNT(retired)];
}

/* The mutex is held. */
static void list_as_made(rt_stream *stream) {
    stream->retired_at = 0;
    if (!stream->is_listed) {
        stream->is_listed = true;
        stream->next_made = stream->device->newest_stream;
        stream->device->newest_stream = stream;
    }
}

/* A stream that leaves keeps its link, so a walk that has come to it still finds the rest. */
void rt_streams_forget_ended(rt_device *device) {
    if (!device->has_retired_streams) {
        return;
    }
    pthread_mutex_lock(&streams_mutex);
    device->has_retired_streams = false;
    for (_Atomic(rt_stream *) *link = &device->newest_stream; *link;) {
        rt_stream *stream = *link;
        if (stream->retired_at && !stream->host_func_failure &&
            rt_point_is_reached((rt_point){&stream->timeline, stream->retired_at})) {
            stream->is_listed = false;
            *link = (rt_stream *)stream->next_made;
        } else {
            link = &stream->next_made;
        }
    }
    pthread_mutex_unlock(&streams_mutex);
}

static void retire(rt_stream *stream) {
    if (stream->kind == RT_STREAM_QUEUE) {
        rt_host.retire(stream->native);
    }
    pthread_mutex_lock(&streams_mutex);
    stream->next_retired = NULL;
    retired_list *list = retired_like(stream->device, stream->flags, stream->priority);
    *(list->oldest ? list->end : &list->oldest) = stream;
    list->end = &stream->next_retired;
    if (stream->kind == RT_STREAM_VENDOR) {
        stream->retired_at = *stream->timeline.now;
        stream->device->has_retired_streams = true;
    }
    pthread_mutex_unlock(&streams_mutex);
}

static rt_stream *take_retired(const rt_device *device, uint32_t flags, int priority) {
    pthread_mutex_lock(&streams_mutex);
    retired_list *list = retired_like(device, flags, priority);
    rt_stream **oldest = NULL;
    unsigned wanted = rt_is_cpu(device) ? 1 : QUARANTINE + 1;
    for (rt_stream **link = &list->oldest; *link && wanted; link = &(*link)->next_retired) {
        if ((*link)->device == device && (*link)->flags == flags && (*link)->priority == priority) {
            oldest = oldest ? oldest : link;
            wanted--;
        }
    }
    rt_stream *stream = oldest && !wanted ? *oldest : NULL;
    if (stream && !(*oldest = stream->next_retired)) {
        list->end = oldest;
    }
    if (stream) {
        list_as_made(stream);
    }
    pthread_mutex_unlock(&streams_mutex);
    return stream;
}

/* A new stream must not wait behind an old one's work. */
static bool revive(rt_stream *stream) {
    rt_device *device = stream->device;
    if (stream->kind != RT_STREAM_VENDOR) {
        return !stream->native || rt_host.revive(stream->native);
    }
    /* One that was destroyed inside a capture is still part of it, and a query would break that. */
    rt_mode mode = RT_RUNNING;
    rt_stream_mode(stream, &mode);
    if (mode != RT_RUNNING || stream->closer ||
        (!device->ops.capture_status && rt_guard_is_capturing(device))) {
        return false;
    }
    bool idle = true;
    return !device->ops.stream_query ||
           (RT_CALL(device, stream_query, stream->native, &idle) == RT_OK && idle);
}

static infiniStatus_t make_stream(rt_device *device, uint32_t flags, int priority,
                                  rt_stream **made) {
    /* The vendor's stream cannot be given back, so the memory comes first. */
    rt_stream *stream = new_stream(device, NULL, false);
    if (!stream) {
        return rt_fail_no_memory();
    }
    stream->flags = flags;
    stream->priority = priority;
    if (stream->kind == RT_STREAM_VENDOR || flags & INFINIRT_STREAM_NON_BLOCKING) {
        infiniStatus_t status = RT_CALL(device, stream_create, flags, priority, &stream->native);
        if (status != RT_OK) {
            free(stream);
            return status;
        }
        stream->kind = stream->kind == RT_STREAM_VENDOR ? RT_STREAM_VENDOR : RT_STREAM_QUEUE;
        rt_timeline_init(stream);
    }
    pthread_mutex_lock(&streams_mutex);
    if (stream->kind == RT_STREAM_VENDOR) {
        add_native(stream);
    }
    list_as_made(stream);
    pthread_mutex_unlock(&streams_mutex);
    *made = stream;
    return RT_OK;
}

static infiniStatus_t find_unused(rt_device *device, uint32_t flags, int priority,
                                  rt_stream **stream) {
    for (int attempt = 0; attempt < REUSE_ATTEMPTS; attempt++) {
        if (!(*stream = take_retired(device, flags, priority))) {
            break;
        }
        if (revive(*stream)) {
            return RT_OK;
        }
        retire(*stream);
    }
    return make_stream(device, flags, priority, stream);
}

infiniStatus_t rt_stream_create(rt_device *device, uint32_t flags, int priority,
                                rt_stream **stream) {
    RT_REQUIRE_FLAGS(flags, INFINIRT_STREAM_NON_BLOCKING);
    priority = RT_MIN(priority, device->properties.least_priority);
    priority = RT_MAX(priority, device->properties.greatest_priority);
    rt_stream *found = NULL;
    RT_TRY(find_unused(device, flags, priority, &found));
    void *handle =
        found->kind == RT_STREAM_VENDOR ? found->native : rt_handle_open(found, RT_HANDLE_STREAM);
    if (!handle) {
        retire(found);
        return INFINI_STATUS_OUT_OF_MEMORY;
    }
    atomic_store(&found->handle, handle);
    *stream = found;
    return RT_OK;
}

void rt_stream_destroy(rt_stream *stream) {
    const rt_sink *sink = rt_stream_sink(stream);
    if (sink) {
        sink->abandon(stream);
    }
    void *handle = atomic_exchange(&stream->handle, NULL);
    if (!handle) { /* another thread was destroying it too */
        return;
    }
    stream->life++;
    if (stream->kind != RT_STREAM_VENDOR) {
        rt_handle_close(handle, RT_HANDLE_STREAM);
    }
    retire(stream);
}

infiniStatus_t rt_stream_create_once(_Atomic(rt_stream *) *kept, rt_device *device, uint32_t flags,
                                     rt_stream **stream) {
    if (!(*stream = *kept)) {
        rt_stream *made = NULL;
        RT_TRY(rt_stream_create(device, flags, 0, &made));
        if (atomic_compare_exchange_strong(kept, stream, made)) {
            *stream = made;
        } else {
            rt_stream_destroy(made);
        }
    }
    return RT_OK;
}

static pthread_key_t own_null_key;
static bool has_own_null_key;

static void end_own_null(void *argument) {
    rt_stream *stream = argument;
    const rt_sink *sink = rt_stream_sink(stream);
    if (sink) {
        sink->abandon(stream);
    }
    stream->life++;
    retire(stream);
}

__attribute__((constructor)) static void create_own_null_key(void) {
    has_own_null_key = pthread_key_create(&own_null_key, end_own_null) == 0;
}

RT_IN_FORKED_CHILD(forget_own_null) {
    rt_thread.null_stream = NULL;
    if (has_own_null_key) {
        pthread_setspecific(own_null_key, NULL);
    }
}

infiniStatus_t rt_stream_own_null(rt_stream **stream) {
    RT_REQUIRE(has_own_null_key, INFINI_STATUS_OUT_OF_MEMORY, "the process has no thread key left");
    if ((*stream = pthread_getspecific(own_null_key))) {
        return RT_OK;
    }
    RT_TRY(find_unused(&rt_cpu, 0, 0, stream));
    if (pthread_setspecific(own_null_key, *stream) != 0) {
        retire(*stream);
        return rt_fail_no_memory();
    }
    return RT_OK;
}
