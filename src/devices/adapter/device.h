/* What the adapter's own files share. */
#ifndef ADAPTER_DEVICE_H
#define ADAPTER_DEVICE_H

#include <pthread.h>
#include <stdatomic.h>

#include "adapter.h"

#define RELAXED(expression) WITH_RELAXED_CAPTURE(api.ThreadExchangeStreamCaptureMode, expression)

typedef struct listed_stream {
    void *stream;
    struct listed_stream *next;
} listed_stream;

typedef struct {
    int index;
    void *context; /* NULL unless the vendor has contexts */
    /* Listed only if the vendor's default stream is not ordered with them. */
    _Atomic(listed_stream *) blocking_streams;
    /* The captures that we began, listed only if the library cannot be asked. */
    listed_stream *captures;
    pthread_mutex_t lock;

    /* What the self-test found. */
    bool ignores_stream_flags, ignores_event_flags;
    bool reads_pageable_late;
    bool lacks_thread_local_capture;
    atomic_uint trial_calls;
} adapter_device;

typedef struct {
    char text[768];
} failure_text;

/* Writes the vendor's name for `call` with its error, and clears its last-error slot. */
infiniStatus_t describe_failure(const char *call, int code, failure_text *out);

/* These three return the vendor's code. */
int create_stream(const adapter_device *device, uint32_t flags, int priority, void **stream);
int create_event(const adapter_device *device, uint32_t flags, void **event);
int begin_capture(const adapter_device *device, void *stream, infinirtStreamCaptureMode_t mode);

static inline bool has_events(void) {
    return (api.EventCreate || api.EventCreateWithFlags) && api.EventDestroy && api.EventRecord &&
           api.EventSynchronize;
}

/* Without asynchronous copies and fills, the core's stand-ins would run during the capture. */
static inline bool has_graphs(void) {
    return api.StreamBeginCapture && api.StreamEndCapture && api.GraphDestroy &&
           api.GraphInstantiate && api.GraphLaunch && api.GraphExecDestroy && api.MemcpyAsync &&
           api.MemsetAsync;
}

/* Turns the code of a stream or event query into `done`. */
infiniStatus_t query_result(const char *call, int code, bool *done);

infiniStatus_t capture_status(void *self, void *stream, infinirtCaptureStatus_t *status);

infiniStatus_t wait_unless_capturing(adapter_device *device, void *stream);

/* Waits for what CUDA orders before work on the default stream, where the vendor does not. */
infiniStatus_t wait_for_blocking_streams(adapter_device *device);

/* The status of `work`, which enqueues on `stream`, with the default stream ordered as CUDA's. */
#define ENQUEUE(device, stream, work)                                                              \
    __extension__({                                                                                \
        bool by_waiting_ = !(stream) && !facts.default_stream_is_ordered;                          \
        infiniStatus_t status_ = by_waiting_ ? wait_for_blocking_streams(device) : PLUGIN_OK;      \
        status_ = status_ == PLUGIN_OK ? (work) : status_;                                         \
        by_waiting_ &&status_ == PLUGIN_OK ? CALL_RELAXED(StreamSynchronize, NULL) : status_;      \
    })

/* Withdraws each capability that does not work, and fails if the device cannot be used at all. The
 * device is current. It reports through `failure`, never through the host. */
infiniStatus_t self_test(adapter_device *device, infinirtDeviceProperties_t *properties,
                         failure_text *failure);

/* Each fills the slots that its file implements and the bound calls can serve. */
void adapter_add_streams(infinirtPlugin_t *plugin);
void adapter_add_events(infinirtPlugin_t *plugin);
void adapter_add_memory(infinirtPlugin_t *plugin);
void adapter_add_graphs(infinirtPlugin_t *plugin);
void adapter_add_kernels(infinirtPlugin_t *plugin);

infiniStatus_t adapter_device_count(int *count);
infiniStatus_t adapter_describe(int index, infinirtDeviceProperties_t *properties);

#endif
