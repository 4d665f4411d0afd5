/* The public calls of stream capture. An executable is a recording: of the captured program on the
 * CPU, and of one native segment on a vendor's device. */
#include <stdio.h>

#include "graph/record/capture.h"
#include "graph/record/recorder.h"
#include "graph/replay/recording.h"
#include "runtime/entry.h"

typedef struct {
    rt_object object;
    rt_program *program;
    void *native;
} stream_graph;

static infiniStatus_t begin_capture(rt_stream *stream, infinirtStreamCaptureMode_t mode) {
    RT_REQUIRE((unsigned)mode <= INFINIRT_STREAM_CAPTURE_MODE_RELAXED, INFINI_STATUS_BAD_PARAM,
               "unknown capture mode %d", (int)mode);
    rt_device *device = stream->device;
    if (stream->kind == RT_STREAM_INLINE) {
        return rt_fail_on(
            device, INFINI_STATUS_NOT_IMPLEMENTED,
            "a plain CPU stream cannot be captured, because operators that compute in "
            "place would be missed; create it with INFINIRT_STREAM_NON_BLOCKING, or "
            "use the bridge (infinirtRecordBegin)");
    }
    if (stream->kind == RT_STREAM_VENDOR && !device->ops.capture_begin) {
        return rt_fail_on(
            device, INFINI_STATUS_NOT_IMPLEMENTED,
            "this device has no stream capture; use the bridge (infinirtRecordBegin)");
    }
    RT_TRY(rt_require_recordable(stream));
    return rt_capture_begin(stream, mode);
}

static infiniStatus_t begin_on(infinirtStream_t handle, infinirtStreamCaptureMode_t mode) {
    return RT_WITH_STREAM(handle, begin_capture(stream, mode));
}

infiniStatus_t infinirtStreamBeginCapture(infinirtStream_t stream,
                                          infinirtStreamCaptureMode_t mode) {
    RT_ENTRY(begin_on(stream, mode));
}

static void destroy_graph(rt_object *object) {
    stream_graph *graph = (stream_graph *)object;
    if (graph->native) {
        RT_CALL(graph->program->device, graph_destroy, graph->native);
    }
    rt_release(graph->program);
    free(graph);
}

static infiniStatus_t end_into_graph(rt_capture *capture, const rt_stream *stream,
                                     infinirtGraph_t *handle) {
    RT_REQUIRE(capture->origin == stream && !capture->internal, INFINI_STATUS_INVALID_STATE,
               "the capture was not begun on this stream by infinirtStreamBeginCapture");
    RT_REQUIRE(capture->mode == INFINIRT_STREAM_CAPTURE_MODE_RELAXED ||
                   pthread_equal(capture->thread, pthread_self()),
               INFINI_STATUS_INVALID_STATE,
               "only a relaxed capture may be ended on another thread");
    stream_graph *graph = handle ? calloc(1, sizeof *graph) : NULL;
    if (!graph) {
        rt_capture_end(capture, NULL, NULL);
        return handle ? rt_fail_no_memory()
                      : rt_fail(INFINI_STATUS_NULL_POINTER, "`graph` is NULL");
    }
    *handle = NULL;
    infiniStatus_t status = rt_capture_end(capture, &graph->program, &graph->native);
    if (status != RT_OK) {
        free(graph);
        return status;
    }
    rt_object_init(&graph->object, destroy_graph);
    return rt_handle_publish(graph, RT_HANDLE_GRAPH, handle);
}

static infiniStatus_t end_capture(infinirtStream_t handle, infinirtGraph_t *graph) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    rt_capture *capture = rt_capture_of(stream);
    if (!capture) {
        return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                          "the stream is not in a capture that this library began");
    }
    infiniStatus_t status = end_into_graph(capture, stream, graph);
    rt_release(capture);
    rt_deferred_poll(stream->device, RT_USER_RELEASE);
    return status;
}

infiniStatus_t infinirtStreamEndCapture(infinirtStream_t stream, infinirtGraph_t *graph) {
    RT_ENTRY(end_capture(stream, graph));
}

static infiniStatus_t get_capture_status(infinirtStream_t handle, infinirtCaptureStatus_t *status) {
    RT_REQUIRE_POINTER(status);
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    const rt_sink *sink = rt_stream_sink(stream);
    rt_capture *capture = rt_capture_of(stream);
    *status = !capture ? (sink && sink->mode == RT_RECORDING ? INFINIRT_CAPTURE_RECORDING
                                                             : INFINIRT_CAPTURE_NONE)
              : rt_capture_is_broken(capture) ? INFINIRT_CAPTURE_INVALIDATED
                                              : INFINIRT_CAPTURE_ACTIVE;
    rt_release(capture);
    bool vendor_knows_better =
        *status == INFINIRT_CAPTURE_NONE || *status == INFINIRT_CAPTURE_ACTIVE;
    return vendor_knows_better && stream->native && stream->device->ops.capture_status
               ? RT_CALL(stream->device, capture_status, stream->native, status)
               : RT_OK;
}

infiniStatus_t infinirtStreamGetCaptureStatus(infinirtStream_t stream,
                                              infinirtCaptureStatus_t *status) {
    RT_ENTRY(get_capture_status(stream, status));
}

static infiniStatus_t destroy_by_handle(infinirtGraph_t handle) {
    stream_graph *graph = rt_handle_close(handle, RT_HANDLE_GRAPH);
    if (!graph) {
        return rt_handle_fail(handle, RT_HANDLE_GRAPH);
    }
    rt_device *device = graph->program->device;
    rt_release(graph);
    rt_deferred_poll(device, RT_USER_RELEASE);
    return RT_OK;
}

infiniStatus_t infinirtGraphDestroy(infinirtGraph_t graph) { RT_ENTRY(destroy_by_handle(graph)); }

static infiniStatus_t add_native_segment(rt_recording *recording, const stream_graph *graph) {
    void *exec = NULL;
    if (!(recording->captured = rt_executable_create(recording->device, graph->program, NULL))) {
        return rt_fail_no_memory();
    }
    RT_TRY(RT_CALL(recording->device, graph_instantiate, graph->native, &exec));
    rt_executable_add(recording->captured, (rt_segment){.exec = exec});
    return RT_OK;
}

static infiniStatus_t make_exec(infinirtGraphExec_t *handle, const stream_graph *graph) {
    rt_recording *recording = NULL;
    RT_TRY(rt_recording_create(graph->program, true, &recording));
    infiniStatus_t status = graph->program->plan ? RT_OK : add_native_segment(recording, graph);
    if (status != RT_OK) {
        rt_release(recording);
        return status;
    }
    return rt_handle_publish(recording, RT_HANDLE_EXEC, handle);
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

static infiniStatus_t launch(rt_recording *recording, infinirtStream_t handle, const char *call) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    if (!recording->captured || stream->device != recording->device) {
        return rt_replay(recording, &(rt_request){.call = call}, stream);
    }
    RT_TRY(rt_stream_require_no_sink(stream, call));
    rt_spin_lock(&recording->lock);
    infiniStatus_t status =
        rt_instance_require_live(recording->instance, recording->instance->plain);
    rt_spin_unlock(&recording->lock);
    return status == RT_OK ? rt_launch_captured(recording, stream) : status;
}

infiniStatus_t infinirtGraphLaunch(infinirtGraphExec_t exec, infinirtStream_t stream) {
    RT_ENTRY(
        RT_WITH_HANDLE(rt_recording, found, exec, RT_HANDLE_EXEC, launch(found, stream, __func__)));
}

infiniStatus_t infinirtGraphLuanch(infinirtGraphExec_t exec, infinirtStream_t stream) {
    return infinirtGraphLaunch(exec, stream);
}

infiniStatus_t infinirtGraphExecDestroy(infinirtGraphExec_t exec) {
    RT_ENTRY(rt_recording_destroy(exec, RT_HANDLE_EXEC));
}
