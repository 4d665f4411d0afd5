/* The vendor's events, or events kept on the host for a library that has none. */
#include <stdlib.h>

#include "../../base/clock.h"
#include "device.h"

int create_event(const adapter_device *device, uint32_t flags, void **event) {
    if (!api.EventCreateWithFlags || (device->ignores_event_flags && api.EventCreate)) {
        return api.EventCreate(event);
    }
    unsigned native = facts.event_always;
    native |= flags & INFINIRT_EVENT_DISABLE_TIMING ? facts.event_untimed : facts.event_timed;
    native |= flags & INFINIRT_EVENT_BLOCKING_SYNC ? facts.event_blocking : 0;
    return api.EventCreateWithFlags(event, native);
}

static infiniStatus_t event_create(void *device, uint32_t flags, void **event) {
    return vendor_check(api.EventCreateWithFlags ? "EventCreateWithFlags" : "EventCreate",
                        RELAXED(create_event(device, flags, event)));
}

static infiniStatus_t event_destroy(void *device UNUSED, void *event) {
    return CALL_RELAXED(EventDestroy, event);
}

static infiniStatus_t event_record(void *device, void *event, void *stream) {
    TRY(ENQUEUE(device, stream, CALL(EventRecord, event, stream)));
    check_at_next_wait(device, stream);
    return PLUGIN_OK;
}

static infiniStatus_t event_synchronize(void *device, void *event) {
    return after_wait(device, CALL_RELAXED(EventSynchronize, event));
}

static infiniStatus_t event_query(void *device, void *event, bool *done) {
    return query_result(device, "EventQuery", RELAXED(api.EventQuery(event)), done);
}

static infiniStatus_t event_elapsed(void *device UNUSED, void *start, void *end, float *ms) {
    return CALL_RELAXED(EventElapsedTime, ms, start, end);
}

static infiniStatus_t stream_wait_event(void *device, void *stream, void *event) {
    return ENQUEUE(device, stream,
                   BETWEEN_FAULT_CHECKS(device, CALL(StreamWaitEvent, stream, event, 0)));
}

/* A host event is the time at which its record had waited for the stream. */
typedef _Atomic uint64_t host_event;

static infiniStatus_t host_event_create(void *device UNUSED, uint32_t flags UNUSED, void **event) {
    *event = calloc(1, sizeof(host_event));
    return *event ? PLUGIN_OK : plugin_out_of_memory();
}

static infiniStatus_t host_event_destroy(void *device UNUSED, void *event) {
    free(event);
    return PLUGIN_OK;
}

static infiniStatus_t host_event_record(void *device, void *event, void *stream) {
    TRY(refuse_capture(device, stream, INFINI_STATUS_NOT_IMPLEMENTED, "an event, as it has none"));
    TRY(ENQUEUE(device, stream, wait_for_stream(device, stream)));
    *(host_event *)event = rt_now_ns();
    return PLUGIN_OK;
}

static infiniStatus_t host_event_synchronize(void *device UNUSED, void *event UNUSED) {
    return PLUGIN_OK;
}

static infiniStatus_t host_event_elapsed(void *device UNUSED, void *start, void *end, float *ms) {
    *ms = (float)(int64_t)(*(host_event *)end - *(host_event *)start) / 1e6F;
    return PLUGIN_OK;
}

void adapter_add_events(infinirtPlugin_t *plugin) {
    if (!has_events()) {
        plugin->event_create = host_event_create;
        plugin->event_destroy = host_event_destroy;
        plugin->event_record = host_event_record;
        plugin->event_synchronize = host_event_synchronize;
        plugin->event_elapsed = host_event_elapsed;
        return;
    }
    plugin->event_create = event_create;
    plugin->event_destroy = event_destroy;
    plugin->event_record = event_record;
    plugin->event_synchronize = event_synchronize;
    plugin->event_query = api.EventQuery ? event_query : NULL;
    plugin->event_elapsed = api.EventElapsedTime ? event_elapsed : NULL;
    plugin->stream_wait_event = api.StreamWaitEvent ? stream_wait_event : NULL;
}
