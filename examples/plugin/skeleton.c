/* The smallest complete plugin, to copy and fill in. It has only the required slots; the core
 * supplies the pool, fills, asynchronous copies, host functions and replay on top of them.
 *
 * Its two devices are made of host memory and finish all work at once, so there is never anything
 * to wait for. Each comment says what a real device does in that place. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infini/rt/plugin.h>

#define UNUSED __attribute__((unused))

enum { DEVICE_COUNT = 2, ALIGNMENT = 256 };

static const infinirtHost_t *host;

/* Whatever the other slots need to know about a device, such as its context. */
typedef struct {
    int index;
} skeleton_device;

static skeleton_device devices[DEVICE_COUNT];

static infiniStatus_t device_count(int *count) {
    *count = DEVICE_COUNT;
    return INFINI_STATUS_SUCCESS;
}

/* Set a bit of `capabilities` with each group of optional slots that you add. */
static infiniStatus_t describe(int index, infinirtDeviceProperties_t *properties) {
    snprintf(properties->name, sizeof properties->name, "Skeleton device %d", index);
    return INFINI_STATUS_SUCCESS;
}

/* Create or retain the device's context here. */
static infiniStatus_t open_device(int index, infinirtDeviceProperties_t *properties UNUSED,
                                  void **device) {
    devices[index].index = index;
    *device = &devices[index];
    return INFINI_STATUS_SUCCESS;
}

/* Serves device memory and pinned host memory alike; a real device has a call for each. */
static infiniStatus_t allocate(void *device UNUSED, size_t size, void **ptr) {
    size_t rounded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    *ptr = rounded >= size ? aligned_alloc(ALIGNMENT, rounded) : NULL;
    if (!*ptr) {
        return host->fail(INFINI_STATUS_OUT_OF_MEMORY, "aligned_alloc refused %zu bytes", size);
    }
    return INFINI_STATUS_SUCCESS;
}

static infiniStatus_t release(void *device UNUSED, void *ptr) {
    free(ptr);
    return INFINI_STATUS_SUCCESS;
}

/* Return the vendor's own stream: callers cast the handle and pass it to the vendor's libraries. */
static infiniStatus_t stream_create(void *device, uint32_t flags UNUSED, int priority UNUSED,
                                    void **stream) {
    return allocate(device, 1, stream);
}

static infiniStatus_t event_create(void *device, uint32_t flags UNUSED, void **event) {
    return allocate(device, 1, event);
}

static infiniStatus_t event_record(void *device UNUSED, void *event UNUSED, void *stream UNUSED) {
    return INFINI_STATUS_SUCCESS;
}

/* Block until the stream's work, or the work before the event's latest record, has ended. */
static infiniStatus_t wait_for(void *device UNUSED, void *stream_or_event UNUSED) {
    return INFINI_STATUS_SUCCESS;
}

/* First wait for the default stream and the blocking streams, unless the vendor's copy does. */
static infiniStatus_t copy(void *device UNUSED, void *dst, const void *src, size_t size,
                           infinirtMemcpyKind_t kind UNUSED) {
    memmove(dst, src, size);
    return INFINI_STATUS_SUCCESS;
}

static const infinirtPlugin_t table = {
    .struct_size = sizeof table,
    .abi = INFINIRT_PLUGIN_ABI,
    .device_count = device_count,
    .describe = describe,
    .open = open_device,
    .stream_create = stream_create,
    .stream_synchronize = wait_for,
    .event_create = event_create,
    .event_destroy = release,
    .event_record = event_record,
    .event_synchronize = wait_for,
    .allocate = allocate,
    .free = release,
    .host_allocate = allocate,
    .host_free = release,
    .copy = copy,
};

/* Open the vendor's library here, with dlopen(..., RTLD_NOW | RTLD_LOCAL). Tell `note` of each path
 * tried, and return host->fail(...) if there is none. */
infiniStatus_t infinirtPluginInit(const infinirtHost_t *core, const infinirtPlugin_t **plugin) {
    host = core;
    host->note("the skeleton needs no vendor's library");
    *plugin = &table;
    return INFINI_STATUS_SUCCESS;
}
