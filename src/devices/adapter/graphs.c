/* Capture and graphs. Every vendor numbers capture modes and states as we do. */
#include <stdlib.h>

#include "device.h"

int begin_capture(const adapter_device *device, void *stream, infinirtStreamCaptureMode_t mode) {
    /* Our own calls must not break a capture, and thread-local mode promises that other threads'
     * will not. Where the library has no finer way, the whole capture is relaxed. */
    if (!api.ThreadExchangeStreamCaptureMode ||
        (mode == INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL && device->lacks_thread_local_capture)) {
        mode = INFINIRT_STREAM_CAPTURE_MODE_RELAXED;
    }
    return api.StreamBeginCapture(stream, mode);
}

/* Where the stream is in the list of our captures, or else the list's end. */
static listed_stream **find_capture(adapter_device *device, const void *stream) {
    listed_stream **link = &device->captures;
    while (*link && (*link)->stream != stream) {
        link = &(*link)->next;
    }
    return link;
}

static infiniStatus_t capture_begin(void *self, void *stream, infinirtStreamCaptureMode_t mode) {
    adapter_device *device = self;
    listed_stream *listed = NULL;
    if (!api.StreamIsCapturing && !(listed = malloc(sizeof *listed))) {
        return plugin_out_of_memory();
    }
    infiniStatus_t status = vendor_check(
        "StreamBeginCapture", BETWEEN_FAULT_CHECKS(device, begin_capture(device, stream, mode)));
    if (status != PLUGIN_OK || !listed) {
        free(listed);
        return status;
    }
    pthread_mutex_lock(&device->lock);
    *listed = (listed_stream){.stream = stream, .next = device->captures};
    device->captures = listed;
    pthread_mutex_unlock(&device->lock);
    return PLUGIN_OK;
}

static infiniStatus_t capture_end(void *self, void *stream, void **graph) {
    adapter_device *device = self;
    infiniStatus_t status = CALL(StreamEndCapture, stream, graph);
    pthread_mutex_lock(&device->lock);
    listed_stream **link = find_capture(device, stream), *ended = *link;
    if (ended) {
        *link = ended->next;
    }
    pthread_mutex_unlock(&device->lock);
    free(ended);
    return status;
}

infiniStatus_t capture_status(void *self, void *stream, infinirtCaptureStatus_t *status) {
    adapter_device *device = self;
    int state = INFINIRT_CAPTURE_NONE;
    if (!api.StreamIsCapturing) {
        pthread_mutex_lock(&device->lock);
        state = *find_capture(device, stream) ? INFINIRT_CAPTURE_ACTIVE : INFINIRT_CAPTURE_NONE;
        pthread_mutex_unlock(&device->lock);
    } else if (stream) { /* the default stream is never captured, and asking may fail */
        TRY(CALL(StreamIsCapturing, stream, &state));
    }
    *status = (infinirtCaptureStatus_t)state;
    return PLUGIN_OK;
}

infiniStatus_t refuse_capture(adapter_device *device, void *stream, infiniStatus_t status,
                              const char *work) {
    infinirtCaptureStatus_t capture;
    TRY(capture_status(device, stream, &capture));
    return capture == INFINIRT_CAPTURE_NONE
               ? PLUGIN_OK
               : plugin_fail(status, "the vendor's library cannot capture %s", work);
}

static infiniStatus_t describe_capture(void *stream, uint64_t *id, void **graph) {
    int state = INFINIRT_CAPTURE_NONE;
    TRY(CALL(StreamGetCaptureInfo, stream, &state, id, graph, NULL, NULL));
    return state == INFINIRT_CAPTURE_ACTIVE
               ? PLUGIN_OK
               : plugin_fail(INFINI_STATUS_INVALID_STATE, "the stream has no valid capture");
}

static infiniStatus_t capture_id(void *device UNUSED, void *stream, uint64_t *id) {
    TRY(describe_capture(stream, id, NULL));
    ++*id; /* a vendor may count from 0 */
    return PLUGIN_OK;
}

static infiniStatus_t capture_attach(void *device UNUSED, void *stream, void (*fn)(void *),
                                     void *user) {
    void *graph = NULL;
    TRY(describe_capture(stream, NULL, &graph));
    return CALL_RELAXED(GraphAttach, graph, fn, user);
}

static infiniStatus_t graph_destroy(void *device UNUSED, void *graph) {
    return CALL_RELAXED(GraphDestroy, graph);
}

static infiniStatus_t graph_instantiate(void *device UNUSED, void *graph, void **exec) {
    return CALL_RELAXED(GraphInstantiate, exec, graph, NULL, NULL, 0);
}

static infiniStatus_t exec_launch(void *device, void *exec, void *stream) {
    return ENQUEUE(device, stream, BETWEEN_FAULT_CHECKS(device, CALL(GraphLaunch, exec, stream)));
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
    plugin->capture_id = api.StreamGetCaptureInfo ? capture_id : NULL;
    plugin->capture_attach = api.StreamGetCaptureInfo && api.GraphAttach ? capture_attach : NULL;
    plugin->graph_destroy = graph_destroy;
    plugin->graph_instantiate = graph_instantiate;
    plugin->exec_launch = exec_launch;
    plugin->exec_destroy = exec_destroy;
    plugin->exec_update = api.GraphExecUpdate ? exec_update : NULL;
}
