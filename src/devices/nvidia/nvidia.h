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

/* What a loop's kernels keep on the device. They have these offsets built in. */
typedef struct {
    CUdeviceptr flag;
    uint32_t passes_left, unused;
} loop_state;

enum { MOST_PEERS = 64 };
enum { MOST_LOOPS = 4096 }; /* as many states as own_ptx.h has room for */

typedef struct nvidia_device {
    struct nvidia_device *next; /* in nvidia_open_devices */
    CUcontext context;
    CUdevice id;
    size_t max_pitch;
    uint32_t max_shared_bytes;
    bool overlaps_launches, has_clusters;
    char pci_address[32];

    /* The plugin's own kernels; NULL if the driver could not compile them. */
    CUfunction copy_list_kernel, loop_arm_kernel, loop_decide_kernel;
    CUdeviceptr loop_states;
    /* Kernel parameters start this far past a multiple of 128 bytes, or -1 if that is not known. */
    int parameter_skew;

    CUmemAllocationProp mapped_memory; /* the kind that `map` asks for */
    pthread_mutex_t mappings_lock;     /* for the next two */
    void *mappings;                    /* a tree for tsearch */
    uint64_t mapping_peers;            /* a bit for each other device that may use them */
    _Atomic uint64_t
        peers_asked_for; /* a bit for each device whose memory we have asked to reach */

    pthread_mutex_t lock; /* for modules' kernel lists, and for `loop_state_taken` */
    bool loop_state_taken[MOST_LOOPS];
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
void nvidia_add_mappings(infinirtPlugin_t *plugin);
void nvidia_add_copies(infinirtPlugin_t *plugin);
void nvidia_add_kernels(infinirtPlugin_t *plugin);
void nvidia_add_graphs(infinirtPlugin_t *plugin);
void nvidia_add_executables(infinirtPlugin_t *plugin);
void nvidia_add_patches(infinirtPlugin_t *plugin);
void nvidia_add_loops(infinirtPlugin_t *plugin);

/* With a list of calls: `true PATCH_CALLS(AND_IS_BOUND)`. */
#define AND_IS_BOUND(need, name, parameters) &&api.name

/* These two run when a device opens, in relaxed mode. The second returns the capabilities among
 * INFINIRT_CAP_GRAPH_PATCH and INFINIRT_CAP_GRAPH_LOOPS that gave the right results. */
void nvidia_load_own_kernels(nvidia_device *device);
uint64_t nvidia_test_graphs(const infinirtPlugin_t *plugin, nvidia_device *device);

/* Sets a loop_state in stream order. */
infiniStatus_t nvidia_arm_loop(const nvidia_device *device, CUstream stream, CUdeviceptr state,
                               CUdeviceptr flag, uint32_t passes);

/* Sets `*found` if either side of a copy node is pageable, and otherwise leaves it alone. */
infiniStatus_t nvidia_copy_is_pageable(const CUDA_MEMCPY3D *copy, bool *found);

/* The granularity of virtual memory, or 0 if the driver has none. Needs no context. */
size_t nvidia_map_granularity(CUdevice id);
/* The most shareable kind of mapped memory that the device offers. */
CUmemAllocationProp nvidia_mapped_memory(CUdevice id);
/* Lets a device that has just joined nvidia_open_devices, and its peers there, use each other's
 * mapped memory. Call it in relaxed mode, with a context. */
void nvidia_meet_peers(nvidia_device *device);

/* 0 if the driver does not know it. */
int nvidia_attribute(CUdevice id, CUdevice_attribute which);

/* NULL unless that is the primary context of an open device. */
const nvidia_device *nvidia_device_of(CUcontext context);
infiniStatus_t nvidia_enter(void *self, uintptr_t *previous);
void nvidia_leave(void *self, uintptr_t previous);

infiniStatus_t nvidia_pointer_attributes(void *device, const void *ptr,
                                         infinirtPointerAttributes_t *attributes);
infiniStatus_t nvidia_drain(void *self);
void nvidia_utilization(void *device, infinirtDeviceResourceSnapshot_t *snapshot);

#endif
