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
    bool blocking;
    atomic_bool unchecked; /* see check_at_next_wait */
} listed_stream;

typedef struct {
    int index;
    void *context; /* NULL unless the vendor has contexts */
    /* Those that we made, listed only if the vendor's default stream is not ordered with them. */
    _Atomic(listed_stream *) streams;
    /* The captures that we began, listed only if the library cannot be asked. */
    listed_stream *captures;
    pthread_mutex_t lock;
    /* See faults.c. */
    atomic_bool is_lost;
    pthread_mutex_t check_lock;

    /* What the self-test found. */
    bool ignores_stream_flags, ignores_event_flags;
    bool reads_pageable_late;
    bool lacks_thread_local_capture, cannot_capture_host_funcs;
    bool misplaces_pointers;
    int priority_shift; /* the vendor's priority for our 0 */
    enum { PATCHES_UNTRIED, PATCHES_WORK, PATCHES_FAIL } patches;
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

/* Processes number cards as their variables say, so an import needs the card's identity. */
static inline bool can_share(void) {
    return api.SharedExport && api.SharedOpen && api.SharedClose && api.DeviceIdentity;
}

/* Without asynchronous copies and fills, the core's stand-ins would run during the capture. */
static inline bool has_graphs(void) {
    return api.StreamBeginCapture && api.StreamEndCapture && api.GraphDestroy &&
           api.GraphInstantiate && api.GraphLaunch && api.GraphExecDestroy && api.MemcpyAsync &&
           api.MemsetAsync;
}

/* Turns the code of a stream or event query into `done`. */
infiniStatus_t query_result(adapter_device *device, const char *call, int code, bool *done);

infiniStatus_t capture_status(void *self, void *stream, infinirtCaptureStatus_t *status);

/* Refuses `work`, and leaves the capture whole, if the stream is capturing. */
infiniStatus_t refuse_capture(adapter_device *device, void *stream, infiniStatus_t status,
                              const char *work);

/* faults.c. Every wait, and every query that finds its work done, passes its status through this.
 */
infiniStatus_t after_wait(adapter_device *device, infiniStatus_t status);
/* For a stream whose work may be taken as done without a wait for the stream itself. */
void check_at_next_wait(adapter_device *device, const void *stream);

/* The value of `work`, which may start a capture on a stream or make it depend on the host. */
#define BETWEEN_FAULT_CHECKS(device, work)                                                         \
    __extension__({                                                                                \
        pthread_mutex_t *lock_ = &((adapter_device *)(device))->check_lock;                        \
        bool locks_ = facts.events_hide_faults;                                                    \
        if (locks_) {                                                                              \
            pthread_mutex_lock(lock_);                                                             \
        }                                                                                          \
        __auto_type value_ = (work);                                                               \
        if (locks_) {                                                                              \
            pthread_mutex_unlock(lock_);                                                           \
        }                                                                                          \
        value_;                                                                                    \
    })

infiniStatus_t wait_for_stream(adapter_device *device, void *stream);
infiniStatus_t wait_unless_capturing(adapter_device *device, void *stream);

/* Waits for what CUDA orders before work on the default stream, where the vendor does not. */
infiniStatus_t wait_for_blocking_streams(adapter_device *device);

/* The status of `work`, which enqueues on `stream`, with the default stream ordered as CUDA's. */
#define ENQUEUE(device, stream, work)                                                              \
    __extension__({                                                                                \
        bool by_waiting_ = !(stream) && !facts.default_stream_is_ordered;                          \
        infiniStatus_t status_ = by_waiting_ ? wait_for_blocking_streams(device) : PLUGIN_OK;      \
        status_ = status_ == PLUGIN_OK ? (work) : status_;                                         \
        by_waiting_ &&status_ == PLUGIN_OK ? wait_for_stream(device, NULL) : status_;              \
    })

/* Withdraws each capability that does not work, and fails if the device cannot be used at all. The
 * device is current. It reports through `failure`, never through the host. */
infiniStatus_t self_test(adapter_device *device, infinirtDeviceProperties_t *properties,
                         failure_text *failure);

/* Fills `size` bytes by a kernel. It may allocate `*workspace`, for the caller to free. */
typedef int (*kernel_fill)(void *ptr, uint8_t value, size_t size, void *stream, void **workspace);

/* Whether an update of a task group changes later launches, and only those. The device is current.
 */
bool self_test_patches(adapter_device *device, kernel_fill fill);

/* Each fills the slots that its file implements and the bound calls can serve. */
void adapter_add_streams(infinirtPlugin_t *plugin);
void adapter_add_events(infinirtPlugin_t *plugin);
void adapter_add_memory(infinirtPlugin_t *plugin);
void adapter_add_graphs(infinirtPlugin_t *plugin);
void adapter_add_kernels(infinirtPlugin_t *plugin);

infiniStatus_t adapter_device_count(int *count);
infiniStatus_t adapter_describe(int index, infinirtDeviceProperties_t *properties);

#endif
