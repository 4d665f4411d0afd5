/* Waiting for streams and devices, and asking how they stand. */
#include "devices/cpu/cpu.h"
#include "memory/pool/pool.h"
#include "runtime/cleanup.h"
#include "runtime/entry.h"
#include "runtime/gate.h"

infiniStatus_t rt_stream_drain(rt_stream *stream) {
    if (!rt_is_cpu(stream->device)) {
        return RT_CALL(stream->device, stream_synchronize, stream->native);
    }
    if (stream->native) {
        rt_cpu_queue_drain(stream->native);
    }
    return RT_OK;
}

bool rt_device_is_captured(rt_device *device) {
    for (rt_stream *stream = rt_streams_made(); stream && device->ops.capture_status;
         stream = stream->next_made) {
        infinirtCaptureStatus_t status = INFINIRT_CAPTURE_NONE;
        if (stream->device == device &&
            RT_CALL(device, capture_status, stream->native, &status) == RT_OK &&
            status != INFINIRT_CAPTURE_NONE) {
            return true;
        }
    }
    return false;
}

static infiniStatus_t fail_capturing(const rt_device *device) {
    return rt_fail_on(device, INFINI_STATUS_INVALID_STATE,
                      "it would break a stream capture that is under way");
}

static infiniStatus_t synchronize_everything(rt_device *device) {
    if (rt_device_is_captured(device)) {
        return fail_capturing(device);
    }
    if (device->ops.synchronize) {
        return RT_ON_DEVICE(device, device->ops.synchronize(device->self));
    }
    for (rt_stream *stream = rt_streams_made(); stream; stream = stream->next_made) {
        if (stream->device == device) {
            RT_TRY(rt_stream_drain(stream));
        }
    }
    return rt_stream_drain(device->default_stream);
}

infiniStatus_t rt_device_drain(rt_device *device) {
    if (!rt_is_cpu(device)) {
        return synchronize_everything(device);
    }
    rt_cpu_drain_all();
    return RT_OK;
}

static infiniStatus_t synchronize_device(rt_device *device) {
    if (rt_is_cpu(device) && rt_inside_queued_work()) {
        return rt_fail(INFINI_STATUS_INVALID_STATE,
                       "an operation on a non-blocking stream would wait for itself");
    }
    if (!rt_quiet_await(device)) {
        return fail_capturing(device);
    }
    rt_pool_mark mark = rt_pool_mark_frees(device, NULL);
    infiniStatus_t status = synchronize_everything(device);
    rt_quiet_end(device);
    rt_cleanup_poll(device, true);
    if (status == RT_OK) {
        rt_pool_synchronized(device, mark);
    }
    return status;
}

infiniStatus_t infinirtDeviceSynchronize(void) {
    RT_ENTRY(synchronize_device(rt_current_device()));
}

/* With `done`, it only asks. */
static inline infiniStatus_t wait_or_query(infinirtStream_t handle, const char *call, bool *done) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    rt_device *device = stream->device;
    rt_sink *sink = rt_stream_sink(stream);
    if (RT_UNLIKELY(sink)) {
        RT_TRY(sink->ops->interrupt(sink, call));
    }
    rt_pool_mark mark = rt_pool_mark_frees(device, stream);
    infiniStatus_t status = RT_OK;
    if (!rt_stream_is_plain(stream)) {
        status = done && device->ops.stream_query
                     ? RT_CALL(device, stream_query, stream->native, done)
                     : RT_CALL(device, stream_synchronize, stream->native);
    }
    if (!done || *done) {
        rt_cleanup_poll(device, !done);
    }
    if (!done && status == RT_OK) {
        rt_pool_synchronized(device, mark);
    } else if (mark && status == RT_OK && *done) {
        rt_pool_reached(device, mark);
    }
    return status;
}

infiniStatus_t infinirtStreamSynchronize(infinirtStream_t stream) {
    RT_ENTRY(wait_or_query(stream, "infinirtStreamSynchronize", NULL));
}

static infiniStatus_t query_stream(infinirtStream_t stream, infinirtEventStatus_t *status) {
    RT_REQUIRE_POINTER(status);
    bool done = true;
    RT_TRY(wait_or_query(stream, "infinirtStreamQuery", &done));
    *status = done ? INFINIRT_EVENT_COMPLETE : INFINIRT_EVENT_NOT_READY;
    return RT_OK;
}

infiniStatus_t infinirtStreamQuery(infinirtStream_t stream, infinirtEventStatus_t *status) {
    RT_ENTRY(query_stream(stream, status));
}

infiniStatus_t rt_stream_capture_status(rt_stream *stream, infinirtCaptureStatus_t *status) {
    rt_sink *sink = rt_stream_sink(stream);
    *status = sink ? sink->ops->status(sink) : INFINIRT_CAPTURE_NONE;
    bool vendor_knows_better =
        *status == INFINIRT_CAPTURE_NONE || *status == INFINIRT_CAPTURE_ACTIVE;
    if (vendor_knows_better && stream->native && stream->device->ops.capture_status) {
        return RT_CALL(stream->device, capture_status, stream->native, status);
    }
    return RT_OK;
}

bool rt_stream_may_be_captured(rt_stream *stream) {
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_NONE;
    infiniStatus_t asked = rt_stream_capture_status(stream, &status);
    return asked != RT_OK
               ? asked != INFINI_STATUS_DEVICE_LOST
               : status == INFINIRT_CAPTURE_ACTIVE || status == INFINIRT_CAPTURE_INVALIDATED;
}
