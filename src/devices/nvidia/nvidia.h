/* NVIDIA through the driver API. It uses the primary context, so that streams and memory are shared
 * with the CUDA runtime and every library built on it. */
#ifndef NVIDIA_H
#define NVIDIA_H

#include <pthread.h>

#include "common/cuda_family.h"
#include "common/relaxed.h"
#include "driver_list.h"
#include "driver_types.h"

#define DRIVER_CONSTANT(name, value) name = (value),
enum { DRIVER_CONSTANTS(DRIVER_CONSTANT) };

extern struct driver { DRIVER_CALLS(SYMBOL_FIELD) } api PLUGIN_LOCAL;

#define RELAXED(expression) WITH_RELAXED_CAPTURE(api.cuThreadExchangeStreamCaptureMode, expression)

/* What a test of the driver has shown. */
typedef enum { UNTESTED, WORKS, BROKEN } verdict;

typedef struct nvidia_device {
    struct nvidia_device *next; /* in nvidia_open_devices */
    CUcontext context;
    CUdevice id;
    size_t max_pitch;
    uint32_t max_shared_bytes;
    bool overlaps_launches;
    char pci_address[32];

    pthread_mutex_t lock; /* for what is set up at its first use, and for modules' kernel lists */
    _Atomic(CUfunction) copy_list_kernel;
    bool lacks_compiler;
    _Atomic verdict device_free_waits, host_free_waits;
} nvidia_device;

/* The newest first. The list only grows, so it is read without a lock. */
extern _Atomic(nvidia_device *) nvidia_open_devices PLUGIN_LOCAL;

static inline CUdeviceptr address_of(const void *ptr) { return (uintptr_t)ptr; }

/* As vendor_failure, with more to say. */
infiniStatus_t nvidia_failure(const char *call, CUresult code, const char *detail);

/* Each fills the slots that its file implements and the installed driver can serve. */
void nvidia_add_streams(infinirtPlugin_t *plugin);
void nvidia_add_memory(infinirtPlugin_t *plugin);
void nvidia_add_copies(infinirtPlugin_t *plugin);
void nvidia_add_kernels(infinirtPlugin_t *plugin);
void nvidia_add_graphs(infinirtPlugin_t *plugin);

/* The granularity of virtual memory, or 0 if the driver has none. Needs no context. */
size_t nvidia_map_granularity(CUdevice id);

infiniStatus_t nvidia_pointer_attributes(void *device, const void *ptr,
                                         infinirtPointerAttributes_t *attributes);
infiniStatus_t nvidia_drain(void *self);
void nvidia_utilization(void *device, infinirtDeviceResourceSnapshot_t *snapshot);

#endif
