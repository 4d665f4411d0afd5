#include "runtime/entry.h"
#include "runtime/stream.h"

typedef struct {
    void (*fn)(void *user);
    void *user;
} host_call;

static infiniStatus_t launch_direct(rt_stream *stream, const host_call *call) {
    rt_device *device = stream->device;
    if (device->ops.launch_host_func) {
        return RT_CALL(device, launch_host_func, stream->native, call->fn, call->user);
    }
    RT_TRY(rt_stream_drain(stream));
    rt_thread.in_callback = true;
    call->fn(call->user);
    rt_thread.in_callback = false;
    return RT_OK;
}

static infiniStatus_t run_recorded(void *const *buffers, const void *args,
                                   infinirtStream_t handle) {
    (void)buffers;
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return launch_direct(stream, args);
}

static infiniStatus_t launch(void (*fn)(void *user), void *user, infinirtStream_t handle) {
    RT_REQUIRE_POINTER(fn);
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    host_call call = {fn, user};
    rt_sink *sink = rt_stream_sink(stream);
    if (!sink) {
        return launch_direct(stream, &call);
    }
    infinirtOp_t op = {"host function", run_recorded, NULL,
                       stream->device->ops.launch_host_func ? INFINIRT_OP_CAPTURABLE : 0};
    return sink->ops->submit(sink, stream,
                             &(rt_work){.op = &op, .args = &call, .args_size = sizeof call});
}

infiniStatus_t infinirtLaunchHostFunc(void (*fn)(void *user), void *user, infinirtStream_t stream) {
    RT_ENTRY(launch(fn, user, stream));
}
