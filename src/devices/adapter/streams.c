/* Streams and host functions. */
#include <sched.h>
#include <stdlib.h>

#include "../../base/clock.h"
#include "device.h"

enum { NON_BLOCKING = 1, LAST_DEFAULT_STREAM = 2, IDLE_STREAM_NS = 1000000 };

int create_stream(const adapter_device *device, uint32_t flags, int priority, void **stream) {
    bool flagged = flags & INFINIRT_STREAM_NON_BLOCKING && api.StreamCreateWithFlags &&
                   !device->ignores_stream_flags;
    priority += device->priority_shift;
    if ((priority != 0 || device->priority_shift) && api.StreamCreateWithPriority) {
        return api.StreamCreateWithPriority(stream, flagged ? NON_BLOCKING : 0, priority);
    }
    return flagged ? api.StreamCreateWithFlags(stream, NON_BLOCKING) : api.StreamCreate(stream);
}

static infiniStatus_t stream_create(void *self, uint32_t flags, int priority, void **stream) {
    adapter_device *device = self;
    TRY(vendor_check("StreamCreate", RELAXED(create_stream(device, flags, priority, stream))));
    if (facts.default_stream_is_ordered) {
        return PLUGIN_OK;
    }
    listed_stream *listed = malloc(sizeof *listed);
    if (!listed) {
        succeeds(RELAXED(api.StreamDestroy(*stream)));
        return plugin_out_of_memory();
    }
    *listed = (listed_stream){*stream, device->streams,
                              .blocking = !(flags & INFINIRT_STREAM_NON_BLOCKING)};
    while (!atomic_compare_exchange_weak(&device->streams, &listed->next, listed)) {
    }
    return PLUGIN_OK;
}

static infiniStatus_t stream_device(void *stream, int *index) {
    return (uintptr_t)stream > LAST_DEFAULT_STREAM ? CALL(StreamGetDevice, stream, index)
                                                   : PLUGIN_OK;
}

infiniStatus_t wait_for_stream(adapter_device *device, void *stream) {
    return after_wait(device, CALL_RELAXED(StreamSynchronize, stream));
}

static infiniStatus_t stream_synchronize(void *device, void *stream) {
    if (!stream) {
        TRY(wait_for_blocking_streams(device));
    }
    return wait_for_stream(device, stream);
}

infiniStatus_t wait_unless_capturing(adapter_device *device, void *stream) {
    infinirtCaptureStatus_t capture;
    TRY(capture_status(device, stream, &capture));
    return capture == INFINIRT_CAPTURE_NONE ? wait_for_stream(device, stream) : PLUGIN_OK;
}

infiniStatus_t wait_for_blocking_streams(adapter_device *device) {
    for (listed_stream *listed = device->streams; listed; listed = listed->next) {
        TRY(listed->blocking ? wait_unless_capturing(device, listed->stream) : PLUGIN_OK);
    }
    return PLUGIN_OK;
}

infiniStatus_t query_result(adapter_device *device, const char *call, int code, bool *done) {
    *done = code == 0;
    if (code != facts.not_ready) {
        return after_wait(device, vendor_check(call, code));
    }
    /* Some libraries keep "not ready" as the last error, and the next launch would get the blame.
     */
    succeeds(code);
    return PLUGIN_OK;
}

static infiniStatus_t poll_new_event(adapter_device *device, void *event, void *stream,
                                     bool *done) {
    TRY(CALL(EventRecord, event, stream));
    uint64_t deadline = rt_now_ns() + IDLE_STREAM_NS;
    do {
        TRY(query_result(device, "EventQuery", api.EventQuery(event), done));
    } while (!*done && sched_yield() == 0 && rt_now_ns() < deadline);
    return PLUGIN_OK;
}

/* With no stream query, a stream is idle if it soon reaches a new event. */
static infiniStatus_t query_by_event(adapter_device *device, void *stream, bool *done) {
    void *event;
    TRY(vendor_check("EventCreate", create_event(device, INFINIRT_EVENT_DISABLE_TIMING, &event)));
    infiniStatus_t status = poll_new_event(device, event, stream, done);
    succeeds(api.EventDestroy(event));
    return status;
}

static infiniStatus_t stream_query(void *device, void *stream, bool *done) {
    check_at_next_wait(device, stream); /* a query need not report a fault either */
    return RELAXED(api.StreamQuery
                       ? query_result(device, "StreamQuery", api.StreamQuery(stream), done)
                       : query_by_event(device, stream, done));
}

static infiniStatus_t launch_host_func(void *device, void *stream, void (*fn)(void *), void *user) {
    if (((adapter_device *)device)->cannot_capture_host_funcs) {
        TRY(refuse_capture(device, stream, INFINI_STATUS_NOT_IMPLEMENTED, "a host function"));
    }
    return ENQUEUE(device, stream,
                   BETWEEN_FAULT_CHECKS(device, CALL(LaunchHostFunc, stream, fn, user)));
}

void adapter_add_streams(infinirtPlugin_t *plugin) {
    plugin->stream_create = stream_create;
    plugin->stream_device = api.StreamGetDevice ? stream_device : NULL;
    plugin->stream_synchronize = stream_synchronize;
    plugin->stream_query = has_events() && api.EventQuery ? stream_query : NULL;
    plugin->launch_host_func = api.LaunchHostFunc ? launch_host_func : NULL;
}
