#include "work/wait.h"

#include "memory/pool/device_pool.h"
#include "runtime/gate.h"

static infiniStatus_t private_stream(rt_device *device, uint32_t flags, rt_stream **stream) {
    rt_pool *pool = NULL;
    RT_TRY(rt_pool_of(device, &pool));
    _Atomic(rt_stream *) *kept = &pool->private_streams[flags != 0];
    *stream = *kept;
    if (!*stream) {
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

infiniStatus_t rt_private_stream(rt_device *device, rt_stream **stream) {
    return private_stream(device, INFINIRT_STREAM_NON_BLOCKING, stream);
}

/* Any use of the default stream breaks the capture of a blocking stream, which may be another
 * library's. A blocking stream of our own follows the default stream's work, and breaks nothing. */
static infiniStatus_t record_after(rt_event *fence, rt_stream *stream) {
    if (!stream->native && !rt_is_cpu(stream->device) && stream->device->ops.capture_begin) {
        RT_TRY(private_stream(stream->device, 0, &stream));
    }
    return rt_event_record(fence, stream);
}

static bool runs_work(rt_stream *stream) {
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_NONE;
    return rt_is_cpu(stream->device) ||
           (!stream->is_beginning_capture && rt_stream_capture_status(stream, &status) == RT_OK &&
            (status == INFINIRT_CAPTURE_NONE || status == INFINIRT_CAPTURE_RECORDING));
}

/* Another thread may begin a capture at any point here, and even end it again. The capture is none
 * the worse for the record, but the fence then stands for nothing. */
static infiniStatus_t record_outside_capture(rt_event *fence, rt_stream *stream, bool *is_real) {
    unsigned captures_ended = stream->captures_ended;
    *is_real = false;
    if (runs_work(stream)) {
        RT_TRY(record_after(fence, stream));
        *is_real = rt_is_cpu(stream->device) ||
                   (runs_work(stream) && captures_ended == stream->captures_ended);
    }
    return RT_OK;
}

bool rt_fence_unless_capturing(rt_event *fence, rt_stream *stream) {
    bool is_real = false;
    return record_outside_capture(fence, stream, &is_real) == RT_OK && is_real;
}

infiniStatus_t rt_wait_for_stream(rt_stream *stream) {
    infiniStatus_t status = RT_OK;
    if (rt_quiet_try(stream->device)) {
        status = rt_stream_drain(stream);
        rt_quiet_end(stream->device);
        return status;
    }
    rt_event *fence = NULL;
    RT_TRY(rt_fence_create(stream->device, &fence));
    status = record_after(fence, stream);
    status = status == RT_OK ? rt_event_synchronize(fence) : status;
    rt_release(fence);
    return status;
}

static bool is_blocking(const rt_stream *stream) {
    return !(stream->flags & INFINIRT_STREAM_NON_BLOCKING) && !stream->foreign;
}

infiniStatus_t rt_fence_before_capture(rt_stream *stream) {
    if (!is_blocking(stream) || !runs_work(stream)) {
        return RT_OK;
    }
    rt_pool *pool = NULL;
    rt_stream_cache *cache = NULL;
    RT_TRY(rt_pool_of(stream->device, &pool));
    RT_TRY(rt_cache_of(pool, stream, &cache));
    rt_event *fence = cache->before_capture;
    if (!fence) {
        rt_event *made = NULL;
        RT_TRY(rt_fence_create(stream->device, &made));
        if (!atomic_compare_exchange_strong(&cache->before_capture, &fence, made)) {
            rt_release(made);
        }
    }
    return rt_event_record(cache->before_capture, stream);
}

static infiniStatus_t wait_for_real_work(rt_event *fence, rt_stream *stream) {
    bool is_real = false;
    RT_TRY(record_outside_capture(fence, stream, &is_real));
    if (is_real) {
        return rt_event_synchronize(fence);
    }
    rt_stream_cache *cache = stream->cache;
    rt_event *earlier = cache ? cache->before_capture : NULL;
    return earlier ? rt_event_synchronize(earlier) : RT_OK;
}

infiniStatus_t rt_wait_for_blocking_streams(rt_device *device) {
    rt_event *fence = NULL;
    RT_TRY(rt_fence_create(device, &fence));
    infiniStatus_t status = wait_for_real_work(fence, device->default_stream);
    for (rt_stream *stream = rt_streams_made(); stream && status == RT_OK;
         stream = stream->next_made) {
        if (stream->device == device && is_blocking(stream)) {
            status = wait_for_real_work(fence, stream);
        }
    }
    rt_release(fence);
    return status;
}
