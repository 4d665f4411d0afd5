/* Host functions. They run with `in_callback` set, so that their calls to us are refused. */
#include "work/host_func.h"

#include <stdlib.h>
#include <string.h>

#include "base/unwind.h"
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
    _Atomic(char *) *failure;
} kept_call;

static char no_memory[] = "a host function threw an exception, or ended its thread";

static void end_message(char *message) { free(message == no_memory ? NULL : message); }

static void call_guarded(void *argument) {
    const kept_call *kept = argument;
    if (RT_UNLIKELY(rt_call_host_func(kept->call.fn, kept->call.user) != RT_OK)) {
        rt_thread.is_exiting = false; /* the vendor needs its thread */
        char *message = strdup(rt_error_text());
        end_message(atomic_exchange(kept->failure, message ? message : no_memory));
    }
}

infiniStatus_t rt_host_func_take_failure(rt_device *device, rt_stream *stream) {
    char *message =
        atomic_exchange(&(stream ? stream : device->default_stream)->host_func_failure, NULL);
    for (rt_stream *other = stream ? NULL : device->newest_stream; other && !message;
         other = other->next_made) {
        message =
            other->host_func_failure ? atomic_exchange(&other->host_func_failure, NULL) : NULL;
    }
    if (!message && !(message = atomic_exchange(&device->host_func_failure, NULL))) {
        return RT_OK;
    }
    infiniStatus_t status = rt_fail_on(device, INFINI_STATUS_INTERNAL_ERROR, "%s", message);
    end_message(message);
    return status;
}

static void call_once(void *argument) {
    call_guarded(argument);
    free(argument);
}

static void forget_call(rt_deferred *deferred) { free(deferred); }

/* A graph may call it any number of times, so there the graph keeps the wrapper. The device has
 * been entered. */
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
    bool runs = mode < RT_CAPTURED;
    *kept = (kept_call){{.run = forget_call, .kind = RT_BOOKKEEPING},
                        *call,
                        runs ? &stream->host_func_failure : &device->host_func_failure};
    infiniStatus_t status = runs ? RT_OK : rt_defer_with_graph(stream, &kept->deferred, NULL);
    const bool graph_keeps_it = !runs && status == RT_OK;
    if (status == RT_OK) {
        status = device->ops.launch_host_func(device->self, stream->native,
                                              runs ? call_once : call_guarded, kept);
    }
    if (status != RT_OK && !graph_keeps_it) {
        free(kept);
    }
    return status;
}

static infiniStatus_t launch_to_device(rt_stream *stream, host_call call) {
    rt_device *device = stream->device;
    if (!device->ops.launch_host_func) {
        RT_TRY(rt_stream_drain(stream));
        return rt_call_host_func(call.fn, call.user);
    }
    return stream->kind == RT_STREAM_VENDOR
               ? RT_ON_DEVICE(device, launch_on_vendor(stream, &call))
               : RT_CALL(device, launch_host_func, stream->native, call.fn, call.user);
}

static inline infiniStatus_t launch_direct(rt_stream *stream, host_call call) {
    return stream->kind == RT_STREAM_INLINE ? rt_call_host_func(call.fn, call.user)
                                            : launch_to_device(stream, call);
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
