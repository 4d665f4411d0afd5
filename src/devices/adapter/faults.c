/* Vendors whose waits do not all report a fault: some report it once and go on, and some never
 * report it through an event. A wait that succeeded there would pass off wrong data as a result. */
#include "device.h"

void check_at_next_wait(adapter_device *device, const void *stream) {
    listed_stream *listed = facts.events_hide_faults ? device->streams : NULL;
    while (listed && listed->stream != stream) {
        listed = listed->next;
    }
    if (listed) {
        listed->unchecked = true;
    }
}

/* A stream that has faulted stops, so only an idle one is synchronised, which takes no time. */
static infiniStatus_t check_stream(adapter_device *device, listed_stream *listed) {
    infinirtCaptureStatus_t capture;
    TRY(capture_status(device, listed->stream, &capture));
    if (capture != INFINIRT_CAPTURE_NONE) {
        return PLUGIN_OK;
    }
    listed->unchecked = false;
    int code = api.StreamQuery(listed->stream);
    if (code == facts.not_ready) {
        succeeds(code);
        listed->unchecked = true;
        return PLUGIN_OK;
    }
    TRY(vendor_check("StreamQuery", code));
    return CALL(StreamSynchronize, listed->stream);
}

/* All streams with an event are checked, as the work that was waited for may have followed any of
 * them. The lock keeps a stream from starting a capture, or a wait, after it was found idle. */
static infiniStatus_t check_streams(adapter_device *device) {
    infiniStatus_t status = PLUGIN_OK;
    pthread_mutex_lock(&device->check_lock);
    for (listed_stream *listed = device->streams; listed && !status; listed = listed->next) {
        status = listed->unchecked ? RELAXED(check_stream(device, listed)) : PLUGIN_OK;
    }
    if (status == INFINI_STATUS_DEVICE_LOST) {
        device->is_lost = true; /* before the next thread finds that stream checked */
    }
    pthread_mutex_unlock(&device->check_lock);
    return status;
}

infiniStatus_t after_wait(adapter_device *device, infiniStatus_t status) {
    if (status == INFINI_STATUS_DEVICE_LOST && facts.rules & INFINIRT_RULE_RUNS_AFTER_FAULT) {
        device->is_lost = true;
    }
    if (status == PLUGIN_OK && facts.events_hide_faults && api.StreamQuery) {
        status = check_streams(device);
    }
    if (status == PLUGIN_OK && device->is_lost) {
        return plugin_fail(INFINI_STATUS_DEVICE_LOST, "earlier work on this device faulted");
    }
    return status;
}
