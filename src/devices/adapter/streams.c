/* Streams and host functions. */
#include <sched.h>
#include <stdlib.h>

#include "../../base/clock.h"
#include "device.h"

enum { NON_BLOCKING = 1, IDLE_STREAM_NS = 1000000 };

int create_stream(const adapter_device *device, uint32_t flags, int priority, void **stream) {
    bool flagged = flags & INFINIRT_STREAM_NON_BLOCKING && api.StreamCreateWithFlags &&
                   !device->ignores_stream_flags;
    if (priority != 0 && api.StreamCreateWithPriority) {
        return api.StreamCreateWithPriority(stream, flagged ? NON_BLOCKING : 0, priority);
    }
    return flagged ? api.StreamCreateWithFlags(stream, NON_BLOCKING) : api.StreamCreate(stream);
}

static infiniStatus_t stream_create(void *self, uint32_t flags, int priority, void **stream) {
    adapter_device *device = self;
    TRY(vendor_check("StreamCreate", RELAXED(create_stream(device, flags, priority, stream))));
    if (facts.default_stream_is_ordered || flags & INFINIRT_STREAM_NON_BLOCKING) {
        return PLUGIN_OK;
    }
    listed_stream *listed = malloc(sizeof *listed);
    if (!listed) {
        succeeds(RELAXED(api.StreamDestroy(*stream)));
        return plugin_out_of_memory();
    }
    *listed = (listed_stream){*stream, device->blocking_streams};
    while (!atomic_compare_exchange_weak(&device->blocking_streams, &listed->next, listed)) {
    }
    return PLUGIN_OK;
}

static infiniStatus_t stream_synchronize(void *device, void *stream) {
    if (!stream) {
        TRY(wait_for_blocking_streams(device));
    }
    return CALL_RELAXED(StreamSynchronize, stream);
}

infiniStatus_t wait_unless_capturing(adapter_device *device, void *stream) {
    infinirtCaptureStatus_t capture;
    TRY(capture_status(device, stream, &capture));
    return capture == INFINIRT_CAPTURE_NONE ? CALL_RELAXED(StreamSynchronize, stream) : PLUGIN_OK;
}

infiniStatus_t wait_for_blocking_streams(adapter_device *device) {
    for (listed_stream *listed = device->blocking_streams; listed; listed = listed->next) {
        TRY(wait_unless_capturing(device, listed->stream));
    }
    return PLUGIN_OK;
}

infiniStatus_t query_result(const char *call, int code, bool *done) {
    *done = code == 0;
    if (code != facts.not_ready) {
        return vendor_check(call, code);
    }
    /* Some libraries keep "not ready" as the last error, and the next launch would get the blame.
     */
    succeeds(code);
    return PLUGIN_OK;
}

static infiniStatus_t poll_new_event(void *event, void *stream, bool *done) {
    TRY(CALL(EventRecord, event, stream));
    uint64_t deadline = rt_now_ns() + IDLE_STREAM_NS;
    do {
        TRY(query_result("EventQuery", api.EventQuery(event), done));
    } while (!*done && sched_yield() == 0 && rt_now_ns() < deadline);
    return PLUGIN_OK;
}

/* With no stream query, a stream is idle if it soon reaches a new event. */
static infiniStatus_t query_by_event(adapter_device *device, void *stream, bool *done) {
    void *event;
    TRY(vendor_check("EventCreate", create_event(device, INFINIRT_EVENT_DISABLE_TIMING, &event)));
    infiniStatus_t status = poll_new_event(event, stream, done);
    succeeds(api.EventDestroy(event));
    return status;
}

static infiniStatus_t stream_query(void *device, void *stream, bool *done) {
    return RELAXED(api.StreamQuery ? query_result("StreamQuery", api.StreamQuery(stream), done)
                                   : query_by_event(device, stream, done));
}

static infiniStatus_t launch_host_func(void *device, void *stream, void (*fn)(void *), void *user) {
    return ENQUEUE(device, stream, CALL(LaunchHostFunc, stream, fn, user));
}

void adapter_add_streams(infinirtPlugin_t *plugin) {
    plugin->stream_create = stream_create;
    plugin->stream_synchronize = stream_synchronize;
    plugin->stream_query = has_events() && api.EventQuery ? stream_query : NULL;
    plugin->launch_host_func = api.LaunchHostFunc ? launch_host_func : NULL;
}
