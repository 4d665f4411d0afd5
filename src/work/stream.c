/* The public calls that make, describe and wait for streams, and that wait for a device. */
#include "memory/pool/pool.h"
#include "runtime/entry.h"
#include "runtime/wait.h"
#include "work/host_func.h"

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
        *stream = rt_thread.frame->stream;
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
    rt_pool_stream_retired(stream);
    rt_deferred_poll(stream->device, RT_USER_RELEASE);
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

static infiniStatus_t synchronize_device(rt_device *device) {
    bool waited = false;
    infiniStatus_t status = rt_device_drain(device, true, &waited);
    if (status == RT_OK && !waited) {
        return rt_fail_on(device, INFINI_STATUS_INVALID_STATE,
                          rt_is_cpu(device)
                              ? "an operation on a non-blocking stream would wait for itself"
                              : "it would break a stream capture that is under way");
    }
    rt_deferred_sweep(device, RT_USER_RELEASE | RT_VENDOR_FREE);
    if (status == RT_OK) {
        rt_pool_apply_threshold(device);
    }
    return status == RT_OK && !rt_is_cpu(device) ? rt_host_func_take_failure(device, NULL) : status;
}

infiniStatus_t infinirtDeviceSynchronize(void) {
    RT_ENTRY(synchronize_device(rt_current_device()));
}

/* With `done`, it only asks. */
static inline infiniStatus_t wait_or_query(rt_stream *stream, const char *call, bool *done) {
    const rt_sink *sink = rt_stream_sink(stream);
    if (RT_UNLIKELY(sink)) {
        return sink->refuse(stream, call);
    }
    if (stream->kind == RT_STREAM_INLINE) {
        return RT_OK;
    }
    rt_device *device = stream->device;
    rt_point point = rt_timeline_close(&stream->timeline);
    infiniStatus_t status = done && device->ops.stream_query
                                ? RT_CALL(device, stream_query, stream->native, done)
                                : RT_CALL(device, stream_synchronize, stream->native);
    if (RT_UNLIKELY(point.number) && (!done || *done)) {
        rt_point_learn(point, device, status);
    }
    return status == RT_OK ? rt_host_func_report(stream) : status;
}

static inline infiniStatus_t synchronize(infinirtStream_t handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    infiniStatus_t status =
        RT_IN_STREAM(stream, wait_or_query(stream, "infinirtStreamSynchronize", NULL));
    rt_deferred_sweep(stream->device, RT_USER_RELEASE);
    if (status == RT_OK) {
        rt_pool_apply_threshold(stream->device);
    }
    return status;
}

infiniStatus_t infinirtStreamSynchronize(infinirtStream_t stream) { RT_ENTRY(synchronize(stream)); }

static infiniStatus_t query(infinirtStream_t handle, infinirtEventStatus_t *status) {
    RT_REQUIRE_POINTER(status);
    bool done = true;
    RT_TRY(RT_WITH_STREAM(handle, wait_or_query(stream, "infinirtStreamQuery", &done)));
    *status = done ? INFINIRT_EVENT_COMPLETE : INFINIRT_EVENT_NOT_READY;
    return RT_OK;
}

infiniStatus_t infinirtStreamQuery(infinirtStream_t stream, infinirtEventStatus_t *status) {
    RT_ENTRY(query(stream, status));
}
