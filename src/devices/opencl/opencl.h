/* OpenCL devices with shared virtual memory. A stream is an in-order cl_command_queue, and a device
 * pointer comes from clSVMAlloc. Each device has a context of its own. */
#ifndef OPENCL_H
#define OPENCL_H

#include <pthread.h>

#include "api_list.h"
#include "common/symbols.h"

#define OPENCL_ENUMERATOR(name, value) name = (value),
enum { OPENCL_CONSTANTS(OPENCL_ENUMERATOR) };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define OPENCL_FIELD(result, name, parameters) result(*name) parameters;
typedef struct {
    OPENCL_CALLS(OPENCL_FIELD)
} opencl_api;

extern opencl_api api PLUGIN_LOCAL;

typedef struct opencl_stream {
    cl_command_queue queue;
    bool blocking; /* it takes turns with the default stream */
    /* Each may be NULL. A marker, which only finds out how far a stream is, is no work. */
    cl_event last_work; /* of the latest work that the plugin gave it */
    /* Of the default stream: what blocking streams must follow. Of those: their wait for that. */
    cl_event turn;
    struct opencl_stream *next;
} opencl_stream;

typedef struct {
    cl_device_id id;
    cl_context context;
    uint64_t max_allocation;
    /* Makes the commands of one call adjacent, and guards what follows, events and kernel
     * arguments. Never held while waiting for the device. */
    pthread_mutex_t lock;
    opencl_stream default_stream; /* heads the list of streams */
    void *host_blocks;            /* a tsearch tree */
    struct host_func_thread *host_funcs;
} opencl_device;

/* discovery.c */
infiniStatus_t discover_devices(void);
infiniStatus_t opencl_device_count(int *count);
infiniStatus_t opencl_describe(int index, infinirtDeviceProperties_t *properties);
infiniStatus_t opencl_open(int index, infinirtDeviceProperties_t *properties, void **device);

/* streams.c */
/* A record on the default stream holds up the blocking streams, as work does. A wait does not. */
typedef enum { SUBMITS_WORK, SUBMITS_RECORD, SUBMITS_WAIT } submission_kind;

typedef struct {
    opencl_device *device;
    opencl_stream *stream; /* NULL for a queue that the plugin did not make */
    cl_command_queue queue;
    cl_event done; /* set by the last command */
    submission_kind kind;
} submission;

/* Commands are enqueued between these two, with the device locked. The end follows a failed begin
 * too, and passes a failed `status` on. Otherwise it hands `work->done` over, unless `done` is
 * NULL.
 */
infiniStatus_t submission_begin(submission *work, void *device, void *stream);
infiniStatus_t submission_end(submission *work, infiniStatus_t status, cl_event *done);
/* An event, to release, that completes with what the stream has been given so far. */
infiniStatus_t mark_stream(void *device, void *stream, submission_kind kind, cl_event *mark);
infiniStatus_t create_queue(opencl_device *device, cl_command_queue *queue);

infiniStatus_t opencl_stream_create(void *device, uint32_t flags, int priority, void **stream);
infiniStatus_t opencl_stream_synchronize(void *device, void *stream);
infiniStatus_t opencl_stream_query(void *device, void *stream, bool *done);

/* events.c */
infiniStatus_t wait_and_release(cl_event event);
infiniStatus_t is_complete(cl_event event, bool *complete);
/* Releases what `*holder` had, if anything, and takes over the reference to `event`. */
void replace_event(cl_event *holder, cl_event event);

infiniStatus_t opencl_event_create(void *device, uint32_t flags, void **event);
infiniStatus_t opencl_event_destroy(void *device, void *event);
infiniStatus_t opencl_event_record(void *device, void *event, void *stream);
infiniStatus_t opencl_event_synchronize(void *device, void *event);
infiniStatus_t opencl_event_query(void *device, void *event, bool *done);
infiniStatus_t opencl_event_elapsed(void *device, void *start, void *end, float *ms);
infiniStatus_t opencl_stream_wait_event(void *device, void *stream, void *event);

/* host_funcs.c */
infiniStatus_t opencl_launch_host_func(void *device, void *stream, void (*fn)(void *), void *user);

/* memory.c */
infiniStatus_t opencl_allocate(void *device, size_t size, void **ptr);
infiniStatus_t opencl_free(void *device, void *ptr);
infiniStatus_t opencl_host_allocate(void *device, size_t size, void **ptr);
infiniStatus_t opencl_host_free(void *device, void *ptr);
infiniStatus_t opencl_copy(void *device, void *dst, const void *src, size_t size,
                           infinirtMemcpyKind_t kind);
infiniStatus_t opencl_copy_async(void *device, void *stream, void *dst, const void *src,
                                 size_t size, infinirtMemcpyKind_t kind);
infiniStatus_t opencl_fill_async(void *device, void *stream, void *ptr, uint8_t value, size_t size);

/* kernels.c */
infiniStatus_t opencl_module_load(void *device, const void *image, size_t size, void **module);
infiniStatus_t opencl_module_unload(void *device, void *module);
infiniStatus_t opencl_module_get_kernel(void *device, void *module, const char *name,
                                        void **kernel);
infiniStatus_t opencl_launch_kernel(void *device, void *stream, void *kernel,
                                    const infinirtLaunchConfig_t *config, const void *args,
                                    size_t args_size);

/* parameters.c */
typedef struct parameter_list parameter_list;

/* Works out where each of the kernel's parameters lies in a C struct of them. Free the list, after
 * a failure too. */
infiniStatus_t parameters_read(cl_kernel kernel, parameter_list **list);
infiniStatus_t parameters_set(const parameter_list *list, cl_kernel kernel, const void *args,
                              size_t args_size, size_t shared_bytes);

#endif
