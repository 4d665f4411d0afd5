/* The public calls of stream capture, and its graphs and executables. On the CPU an executable is a
 * recording. */
#include <stdio.h>

#include "graph/record/capture.h"
#include "graph/replay/recording.h"
#include "runtime/entry.h"
#include "work/wait.h"

typedef struct {
    rt_object object;
    rt_device *device;
    rt_captured captured;
    rt_cleanup cleanup;
} stream_graph;

/* Launching costs no more than the vendor's call as long as it stays on one stream of ours, `home`,
 * which can be asked later whether the launches have ended. Other launches leave a fence. */
typedef struct {
    rt_object object;
    rt_device *device;
    rt_recording *recording;
    void *native;
    rt_holdings *holdings;
    _Atomic uint64_t live_at; /* rt_free_epoch, plus one, when nothing it uses had been freed */
    _Atomic(rt_stream *) home;
    pthread_mutex_t mutex; /* guards `fence` */
    rt_event *fence;
    rt_cleanup cleanup;
} stream_exec;

static infiniStatus_t begin_capture(infinirtStream_t handle, infinirtStreamCaptureMode_t mode) {
    RT_REQUIRE((unsigned)mode <= INFINIRT_STREAM_CAPTURE_MODE_RELAXED, INFINI_STATUS_BAD_PARAM,
               "unknown capture mode %d", (int)mode);
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    rt_device *device = stream->device;
    if (rt_stream_is_plain(stream)) {
        return rt_fail_on(
            device, INFINI_STATUS_NOT_IMPLEMENTED,
            "a plain CPU stream cannot be captured, because operators that compute in "
            "place would be missed; create it with INFINIRT_STREAM_NON_BLOCKING, or "
            "use the bridge (infinirtRecordBegin)");
    }
    if (!rt_is_cpu(device) && !device->ops.capture_begin) {
        return rt_fail_on(
            device, INFINI_STATUS_NOT_IMPLEMENTED,
            "this device has no stream capture; use the bridge (infinirtRecordBegin)");
    }
    RT_TRY(rt_require_recordable(stream));
    rt_capture *capture = NULL;
    RT_TRY(rt_capture_begin(stream, mode, false, &capture));
    rt_release(capture);
    return RT_OK;
}

infiniStatus_t infinirtStreamBeginCapture(infinirtStream_t stream,
                                          infinirtStreamCaptureMode_t mode) {
    RT_ENTRY(begin_capture(stream, mode));
}

static void free_graph(rt_cleanup *cleanup) {
    stream_graph *graph = RT_CONTAINER(cleanup, stream_graph, cleanup);
    rt_captured_drop(graph->device, &graph->captured);
    free(graph);
}

static void destroy_graph(rt_object *object) {
    stream_graph *graph = (stream_graph *)object;
    graph->cleanup.run = free_graph;
    rt_cleanup_after_fence(graph->device, NULL, &graph->cleanup);
}

static infiniStatus_t end_into_graph(rt_capture *capture, const rt_stream *stream,
                                     infinirtGraph_t *handle) {
    RT_REQUIRE(capture->origin == stream && !capture->brief, INFINI_STATUS_INVALID_STATE,
               "the capture was not begun on this stream by infinirtStreamBeginCapture");
    RT_REQUIRE(capture->mode == INFINIRT_STREAM_CAPTURE_MODE_RELAXED ||
                   pthread_equal(capture->thread, pthread_self()),
               INFINI_STATUS_INVALID_STATE,
               "only a relaxed capture may be ended on another thread");
    stream_graph *graph = handle ? calloc(1, sizeof *graph) : NULL;
    if (!graph) {
        rt_capture_end(capture, NULL);
        return handle ? rt_fail_no_memory()
                      : rt_fail(INFINI_STATUS_NULL_POINTER, "`graph` is NULL");
    }
    *handle = NULL;
    infiniStatus_t status = rt_capture_end(capture, &graph->captured);
    if (status != RT_OK) {
        free(graph);
        return status;
    }
    rt_object_init(&graph->object, destroy_graph);
    graph->device = capture->device;
    return rt_handle_publish(graph, RT_HANDLE_GRAPH, handle);
}

static infiniStatus_t end_capture(infinirtStream_t handle, infinirtGraph_t *graph) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    rt_port *port = atomic_load(&stream->port);
    rt_capture *capture = port ? rt_capture_of(port) : NULL;
    if (!capture) {
        return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                          "the stream is not in a capture that this library began");
    }
    infiniStatus_t status = end_into_graph(capture, stream, graph);
    rt_release(capture);
    return status;
}

infiniStatus_t infinirtStreamEndCapture(infinirtStream_t stream, infinirtGraph_t *graph) {
    RT_ENTRY(end_capture(stream, graph));
}

static infiniStatus_t get_capture_status(infinirtStream_t handle, infinirtCaptureStatus_t *status) {
    RT_REQUIRE_POINTER(status);
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return rt_stream_capture_status(stream, status);
}

infiniStatus_t infinirtStreamGetCaptureStatus(infinirtStream_t stream,
                                              infinirtCaptureStatus_t *status) {
    RT_ENTRY(get_capture_status(stream, status));
}

infiniStatus_t infinirtGraphDestroy(infinirtGraph_t graph) {
    RT_ENTRY(rt_handle_destroy(graph, RT_HANDLE_GRAPH));
}

/* Runs once for the fence, and again for the home stream. */
static void free_exec(rt_cleanup *cleanup) {
    stream_exec *exec = RT_CONTAINER(cleanup, stream_exec, cleanup);
    rt_stream *home = atomic_exchange(&exec->home, NULL);
    if (home) { /* which may be another thread's by now, and about to capture */
        rt_event *fence = NULL;
        if (rt_fence_create(home->device, &fence) == RT_OK &&
            rt_fence_unless_capturing(fence, home)) {
            rt_cleanup_after_fence(home->device, fence, cleanup);
        } else {
            rt_cleanup_later(home->device, cleanup);
        }
        rt_release(fence);
        return;
    }
    if (exec->native) {
        RT_CALL(exec->device, exec_destroy, exec->native);
    }
    rt_release(exec->recording);
    rt_release(exec->holdings);
    rt_release(exec->fence);
    pthread_mutex_destroy(&exec->mutex);
    free(exec);
}

static void destroy_exec(rt_object *object) {
    stream_exec *exec = (stream_exec *)object;
    exec->cleanup.run = free_exec;
    rt_cleanup_after_fence(exec->device, exec->fence, &exec->cleanup);
}

static infiniStatus_t make_exec(infinirtGraphExec_t *handle, const stream_graph *graph) {
    stream_exec *exec = calloc(1, sizeof *exec);
    if (!exec) {
        return rt_fail_no_memory();
    }
    infiniStatus_t status =
        graph->captured.program
            ? rt_recording_create(graph->captured.program, &exec->recording)
            : RT_CALL(graph->device, graph_instantiate, graph->captured.graph, &exec->native);
    if (status != RT_OK) {
        free(exec);
        return status;
    }
    rt_object_init(&exec->object, destroy_exec);
    exec->device = graph->device;
    exec->holdings = rt_retain(graph->captured.holdings);
    pthread_mutex_init(&exec->mutex, NULL);
    return rt_handle_publish(exec, RT_HANDLE_EXEC, handle);
}

static infiniStatus_t instantiate(infinirtGraphExec_t *exec, infinirtGraph_t graph,
                                  infinirtGraphNode_t *node, char *log, size_t log_size) {
    infiniStatus_t status =
        exec ? RT_WITH_HANDLE(stream_graph, found, graph, RT_HANDLE_GRAPH, make_exec(exec, found))
             : rt_fail(INFINI_STATUS_NULL_POINTER, "`exec` is NULL");
    if (node) {
        *node = NULL;
    }
    if (log && log_size) {
        snprintf(log, RT_MIN(log_size, RT_ERROR_CAPACITY), "%s",
                 status == RT_OK ? "" : rt_error_text());
    }
    return status;
}

infiniStatus_t infinirtGraphInstantiate(infinirtGraphExec_t *exec, infinirtGraph_t graph,
                                        infinirtGraphNode_t *node, char *log, size_t log_size) {
    RT_ENTRY(instantiate(exec, graph, node, log, log_size));
}

static infiniStatus_t require_live(stream_exec *exec) {
    uint64_t epoch = atomic_load_explicit(&rt_free_epoch, memory_order_acquire) + 1;
    if (RT_UNLIKELY(epoch != atomic_load_explicit(&exec->live_at, memory_order_relaxed))) {
        const rt_watch *stale = rt_holdings_first_stale(exec->holdings);
        if (stale) {
            return rt_fail_on(
                exec->device, INFINI_STATUS_STALE_MEMORY,
                "operation \"%s\" uses memory that has been freed since it was captured",
                stale->first_user);
        }
        atomic_store_explicit(&exec->live_at, epoch, memory_order_relaxed);
    }
    return RT_OK;
}

/* Each launch waits for the one before, so that the one fence stands for them all. */
static infiniStatus_t launch_with_fence(stream_exec *exec, rt_stream *stream) {
    RT_TRY(rt_require_uncaptured(stream));
    RT_TRY(exec->fence ? rt_event_wait(exec->fence, stream)
                       : rt_fence_create(exec->device, &exec->fence));
    RT_TRY(RT_CALL(exec->device, exec_launch, exec->native, stream->native));
    return rt_event_record(exec->fence, stream) == RT_OK ? RT_OK : rt_stream_drain(stream);
}

static infiniStatus_t launch(stream_exec *exec, infinirtStream_t handle, const char *call) {
    if (exec->recording) {
        return RT_WHILE_LOCKED(exec->recording, false,
                               rt_replay(exec->recording, NULL, 0, handle, call));
    }
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    RT_TRY(rt_require_replayable(stream, exec->device, call));
    RT_TRY(require_live(exec));
    rt_stream *home = atomic_load_explicit(&exec->home, memory_order_relaxed);
    if (home == stream ||
        (!home && !stream->foreign && atomic_compare_exchange_strong(&exec->home, &home, stream))) {
        return RT_CALL(exec->device, exec_launch, exec->native, stream->native);
    }
    pthread_mutex_lock(&exec->mutex);
    infiniStatus_t status = launch_with_fence(exec, stream);
    pthread_mutex_unlock(&exec->mutex);
    return status;
}

infiniStatus_t infinirtGraphLaunch(infinirtGraphExec_t exec, infinirtStream_t stream) {
    RT_ENTRY(
        RT_WITH_HANDLE(stream_exec, found, exec, RT_HANDLE_EXEC, launch(found, stream, __func__)));
}

infiniStatus_t infinirtGraphLuanch(infinirtGraphExec_t exec, infinirtStream_t stream) {
    return infinirtGraphLaunch(exec, stream);
}

infiniStatus_t infinirtGraphExecDestroy(infinirtGraphExec_t exec) {
    RT_ENTRY(rt_handle_destroy(exec, RT_HANDLE_EXEC));
}
