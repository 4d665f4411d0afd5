/* Streams and events. */
#include "nvidia.h"

enum { LAST_DEFAULT_STREAM = 2 }; /* after NULL and the legacy stream, the per-thread one */

static infiniStatus_t query_result(const char *call, CUresult code, bool *done) {
    *done = code == 0;
    return code == CUDA_ERROR_NOT_READY ? PLUGIN_OK : vendor_check(call, code);
}

static infiniStatus_t stream_create(void *device UNUSED, uint32_t flags, int priority,
                                    void **stream) {
    unsigned native = flags & INFINIRT_STREAM_NON_BLOCKING ? CU_STREAM_NON_BLOCKING : 0;
    return CALL_RELAXED(cuStreamCreateWithPriority, stream, native, priority);
}

/* cuStreamGetDevice would be one call for any stream, but it is refused during a capture. */
static infiniStatus_t stream_device(void *stream, int *index) {
    if ((uintptr_t)stream <= LAST_DEFAULT_STREAM) {
        return PLUGIN_OK;
    }
    CUcontext context;
    TRY(CALL(cuStreamGetCtx, stream, &context));
    const nvidia_device *owner = nvidia_device_of(context);
    if (owner) {
        *index = owner->id;
        return PLUGIN_OK;
    }
    TRY(CALL(cuCtxPushCurrent_v2, context));
    infiniStatus_t status = CALL(cuCtxGetDevice, index);
    api.cuCtxPopCurrent_v2(&context);
    return status;
}

static infiniStatus_t stream_id(void *stream, uint64_t *id) {
    unsigned long long number;
    if ((uintptr_t)stream > LAST_DEFAULT_STREAM && api.cuStreamGetId(stream, &number) == 0) {
        *id = number + 1;
    }
    return PLUGIN_OK; /* `stream_device` reports a bad handle */
}

static infiniStatus_t stream_synchronize(void *device UNUSED, void *stream) {
    return CALL_RELAXED(cuStreamSynchronize, stream);
}

static infiniStatus_t stream_query(void *device UNUSED, void *stream, bool *done) {
    return query_result("cuStreamQuery", RELAXED(api.cuStreamQuery(stream)), done);
}

static infiniStatus_t stream_wait_event(void *device UNUSED, void *stream, void *event) {
    return CALL(cuStreamWaitEvent, stream, event, 0);
}

static infiniStatus_t launch_host_func(void *device UNUSED, void *stream, void (*fn)(void *),
                                       void *user) {
    return CALL(cuLaunchHostFunc, stream, fn, user);
}

static infiniStatus_t event_create(void *device UNUSED, uint32_t flags, void **event) {
    unsigned native = (flags & INFINIRT_EVENT_BLOCKING_SYNC ? CU_EVENT_BLOCKING_SYNC : 0) |
                      (flags & INFINIRT_EVENT_DISABLE_TIMING ? CU_EVENT_DISABLE_TIMING : 0);
    return CALL_RELAXED(cuEventCreate, event, native);
}

static infiniStatus_t event_destroy(void *device UNUSED, void *event) {
    return CALL_RELAXED(cuEventDestroy_v2, event);
}

static infiniStatus_t event_record(void *device UNUSED, void *event, void *stream) {
    return CALL(cuEventRecord, event, stream);
}

static infiniStatus_t event_synchronize(void *device UNUSED, void *event) {
    return CALL_RELAXED(cuEventSynchronize, event);
}

static infiniStatus_t event_query(void *device UNUSED, void *event, bool *done) {
    return query_result("cuEventQuery", RELAXED(api.cuEventQuery(event)), done);
}

static infiniStatus_t event_elapsed(void *device UNUSED, void *start, void *end, float *ms) {
    return CALL_RELAXED(cuEventElapsedTime_v2, ms, start, end);
}

void nvidia_add_streams(infinirtPlugin_t *plugin) {
    plugin->stream_create = stream_create;
    plugin->stream_device = stream_device;
    plugin->stream_id = api.cuStreamGetId ? stream_id : NULL;
    plugin->stream_synchronize = stream_synchronize;
    plugin->stream_query = stream_query;
    plugin->stream_wait_event = stream_wait_event;
    plugin->launch_host_func = launch_host_func;
    plugin->event_create = event_create;
    plugin->event_destroy = event_destroy;
    plugin->event_record = event_record;
    plugin->event_synchronize = event_synchronize;
    plugin->event_query = event_query;
    plugin->event_elapsed = api.cuEventElapsedTime_v2 ? event_elapsed : NULL;
}
