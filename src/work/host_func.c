/* Host functions. They run with `in_callback` set, so that their calls to us are refused. */
#include <stdlib.h>

#include "runtime/entry.h"
#include "runtime/wait.h"
#include "work/operation.h"

typedef struct {
    void (*fn)(void *user);
    void *user;
} host_call;

typedef struct {
    rt_deferred deferred;
    host_call call;
} kept_call;

static void call_guarded(void *argument) {
    const host_call *call = argument;
    rt_thread.in_callback = true;
    call->fn(call->user);
    rt_thread.in_callback = false;
}

static void call_once(void *argument) {
    call_guarded(argument);
    free(RT_CONTAINER(argument, kept_call, call));
}

static void forget_call(rt_deferred *deferred) { free(deferred); }

/* A graph may call it any number of times, so there the graph keeps the wrapper. */
static infiniStatus_t launch_on_vendor(rt_stream *stream, const host_call *call) {
    rt_device *device = stream->device;
    rt_mode mode = RT_RUNNING;
    RT_TRY(rt_stream_mode(stream, &mode));
    if (mode == RT_CAPTURED_BY_ANOTHER && !device->ops.capture_attach) {
        return RT_CALL(device, launch_host_func, stream->native, call->fn, call->user);
    }
    kept_call *kept = malloc(sizeof *kept);
    if (!kept) {
        return rt_fail_no_memory();
    }
    *kept = (kept_call){{.run = forget_call, .kind = RT_BOOKKEEPING}, *call};
    bool runs = mode < RT_CAPTURED;
    infiniStatus_t status =
        runs ? RT_CALL(device, launch_host_func, stream->native, call_once, &kept->call)
             : rt_defer_with_graph(stream, &kept->deferred, NULL);
    if (status != RT_OK) {
        free(kept);
        return status;
    }
    return runs ? RT_OK
                : RT_CALL(device, launch_host_func, stream->native, call_guarded, &kept->call);
}

static infiniStatus_t launch_direct(rt_stream *stream, host_call call) {
    rt_device *device = stream->device;
    if (!device->ops.launch_host_func) {
        RT_TRY(rt_stream_drain(stream));
        call_guarded(&call);
        return RT_OK;
    }
    return stream->kind == RT_STREAM_VENDOR
               ? RT_ON_DEVICE(device, launch_on_vendor(stream, &call))
               : RT_CALL(device, launch_host_func, stream->native, call.fn, call.user);
}

static infiniStatus_t run_recorded(void *const *buffers, const void *args,
                                   infinirtStream_t handle) {
    (void)buffers;
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return launch_direct(stream, *(const host_call *)args);
}

static infiniStatus_t launch(void (*fn)(void *user), void *user, rt_stream *stream) {
    RT_REQUIRE_POINTER(fn);
    host_call call = {fn, user};
    if (!rt_stream_sink(stream)) {
        return launch_direct(stream, call);
    }
    infinirtOp_t op = {"host function", run_recorded, NULL,
                       RT_OP_BUILT_IN |
                           (stream->device->ops.launch_host_func ? INFINIRT_OP_CAPTURABLE : 0)};
    return rt_work_submit(stream, &(rt_work){.op = &op, .args = &call, .args_size = sizeof call});
}

static infiniStatus_t launch_on(void (*fn)(void *user), void *user, infinirtStream_t handle) {
    return RT_WITH_STREAM(handle, launch(fn, user, stream));
}

infiniStatus_t infinirtLaunchHostFunc(void (*fn)(void *user), void *user, infinirtStream_t stream) {
    RT_ENTRY(launch_on(fn, user, stream));
}
