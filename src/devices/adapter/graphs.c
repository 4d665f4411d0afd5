/* Capture and graphs. Every vendor numbers capture modes and states as we do. */
#include "device.h"

int begin_capture(const adapter_device *device, void *stream, infinirtStreamCaptureMode_t mode) {
    /* Global mode would break other threads' work, which thread-local mode promises not to. */
    if (mode == INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL && device->lacks_thread_local_capture) {
        mode = INFINIRT_STREAM_CAPTURE_MODE_RELAXED;
    }
    return api.StreamBeginCapture(stream, mode);
}

static infiniStatus_t capture_begin(void *device, void *stream, infinirtStreamCaptureMode_t mode) {
    return vendor_check("StreamBeginCapture", begin_capture(device, stream, mode));
}

static infiniStatus_t capture_end(void *device UNUSED, void *stream, void **graph) {
    return CALL(StreamEndCapture, stream, graph);
}

static infiniStatus_t capture_status(void *device UNUSED, void *stream,
                                     infinirtCaptureStatus_t *status) {
    int state = INFINIRT_CAPTURE_NONE;
    if (stream) { /* the default stream is never captured, and asking may fail */
        TRY(CALL(StreamIsCapturing, stream, &state));
    }
    *status = (infinirtCaptureStatus_t)state;
    return PLUGIN_OK;
}

static infiniStatus_t graph_destroy(void *device UNUSED, void *graph) {
    return CALL_RELAXED(GraphDestroy, graph);
}

static infiniStatus_t graph_instantiate(void *device UNUSED, void *graph, void **exec) {
    return CALL_RELAXED(GraphInstantiate, exec, graph, NULL, NULL, 0);
}

static infiniStatus_t exec_launch(void *device, void *exec, void *stream) {
    return ENQUEUE(device, stream, CALL(GraphLaunch, exec, stream));
}

static infiniStatus_t exec_destroy(void *device UNUSED, void *exec) {
    return CALL_RELAXED(GraphExecDestroy, exec);
}

static infiniStatus_t exec_update(void *device UNUSED, void *exec, void *graph) {
    update_answer answer;
    return CALL_RELAXED(GraphExecUpdate, exec, graph, answer.details, &answer.result);
}

void adapter_add_graphs(infinirtPlugin_t *plugin) {
    if (!has_graphs()) {
        return;
    }
    plugin->capture_begin = capture_begin;
    plugin->capture_end = capture_end;
    plugin->capture_status = api.StreamIsCapturing ? capture_status : NULL;
    plugin->graph_destroy = graph_destroy;
    plugin->graph_instantiate = graph_instantiate;
    plugin->exec_launch = exec_launch;
    plugin->exec_destroy = exec_destroy;
    plugin->exec_update = api.GraphExecUpdate ? exec_update : NULL;
}
