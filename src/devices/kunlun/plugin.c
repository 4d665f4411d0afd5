/* Kunlun XPU. Its runtime has no fills, timing, callbacks or graphs, so the core supplies what it
 * can. Errors are an errno or 700 and more, with either sign. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "adapter/adapter.h"

enum {
    MODEL = 4,
    MAIN_MEMORY = 5,
    CLUSTERS = 7,
    FIRST_OWN_ERROR = 700,
    INVALID_DEVICE = -701,
    MOST_DEVICES = 256
};

static struct {
    int (*list_devices)(int *ids), (*get_device)(int *id), (*set_device)(int id);
    int (*attribute)(uint64_t *value, int attribute, int id);
    int (*copy_peer)(int dst_id, void *dst, int src_id, const void *src, uint64_t size);
} native;

/* The ids of the devices that this process may use need not start at 0. */
static int listed_ids[MOST_DEVICES], listed_count;

static void list_devices(void) {
    int count = 0;
    if (native.list_devices && api.GetDeviceCount(&count) == 0 && count > 0 &&
        count <= MOST_DEVICES && native.list_devices(listed_ids) == 0) {
        listed_count = count;
    }
}

static int id_of(int index) { return index < listed_count ? listed_ids[index] : index; }

static int set_device(int index) { return native.set_device(id_of(index)); }

static int get_device(int *index) {
    int code = native.get_device(index);
    if (code != 0 || listed_count == 0) {
        return code;
    }
    for (int i = 0; i < listed_count; ++i) {
        if (listed_ids[i] == *index) {
            *index = i;
            return 0;
        }
    }
    return INVALID_DEVICE;
}

static int copy_peer(void *dst, int dst_index, const void *src, int src_index, size_t size,
                     void *stream) {
    int code = api.StreamSynchronize(stream); /* the copy itself belongs to no stream */
    return code ? code : native.copy_peer(id_of(dst_index), dst, id_of(src_index), src, size);
}

static const binding calls[] = {
    DIRECT(GetDeviceCount, "device_count"),
    THROUGH(GetDevice, "current_device", get_device),
    THROUGH(SetDevice, "set_device", set_device),
    DIRECT(StreamCreate, "stream_create"),
    DIRECT(StreamDestroy, "stream_destroy"),
    DIRECT(StreamSynchronize, "wait"),
    DIRECT(StreamWaitEvent, "stream_wait_event"),
    DIRECT(EventCreate, "event_create"),
    DIRECT(EventDestroy, "event_destroy"),
    DIRECT(EventRecord, "event_record"),
    DIRECT(EventSynchronize, "event_wait"),
    DIRECT(EventQuery, "event_query"),
    DIRECT(Malloc, "malloc"), /* kind 0: main memory */
    DIRECT(Free, "free"),
    DIRECT(MallocHost, "host_alloc"),
    DIRECT(FreeHost, "host_free"),
    DIRECT(HostRegister, "host_register"),
    DIRECT(HostUnregister, "host_unregister"),
    DIRECT(Memcpy, "memcpy"),
    DIRECT(MemcpyAsync, "memcpy_async"),
    THROUGH(MemcpyPeerAsync, "memcpy_peer", copy_peer),
};

/* The library's own texts are in its header, not in its code. */
static const struct known_error {
    int code;
    infiniStatus_t status;
    const char *name;
} known_errors[] = {
    {ENOMEM, INFINI_STATUS_OUT_OF_MEMORY, "ENOMEM"},
    {701, INFINI_STATUS_DEVICE_NOT_FOUND, "XPUERR_INVALID_DEVICE"},
    {702, INFINI_STATUS_DEVICE_NOT_INITIALIZED, "XPUERR_UNINIT"},
    {703, INFINI_STATUS_DEVICE_NOT_FOUND, "XPUERR_NODEV"},
    {705, INFINI_STATUS_OUT_OF_MEMORY, "XPUERR_NOMEM"},
    {706, INFINI_STATUS_OUT_OF_MEMORY, "XPUERR_NOCPUMEM"},
    {707, INFINI_STATUS_BAD_PARAM, "XPUERR_INVALID_PARAM"},
    {712, INFINI_STATUS_NOT_IMPLEMENTED, "XPUERR_NOSUPPORT"},
    {713, INFINI_STATUS_DEVICE_LOST, "XPUERR_ABNORMAL"},
    {714, INFINI_STATUS_DEVICE_LOST, "XPUERR_KEXCEPTION"},
    {715, INFINI_STATUS_DEVICE_LOST, "XPUERR_TIMEOUT"},
    {718, INFINI_STATUS_DEVICE_LOST, "XPUERR_UCECC"},
    {802, INFINI_STATUS_DEVICE_LOST, "XPUERR_HWEXCEPTION"},
    {816, INFINI_STATUS_BAD_PARAM, "XPUERR_HOSTMEM_ALREADY_REGISTERED"},
    {0, INFINI_STATUS_INTERNAL_ERROR, NULL},
};

static const struct known_error *find_error(int code) {
    const struct known_error *error = known_errors;
    while (error->name && error->code != abs(code)) {
        ++error;
    }
    return error;
}

static infiniStatus_t status_of(const char *call UNUSED, int code) {
    return find_error(code)->status;
}

static const char *error_name(int code) { return find_error(code)->name; }

static const char *error_text(int code) {
    return abs(code) < FIRST_OWN_ERROR ? strerror(abs(code)) : NULL;
}

static void describe(int index, infinirtDeviceProperties_t *properties) {
    uint64_t value;
    if (!native.attribute) {
        return;
    }
    if (native.attribute(&value, MODEL, id_of(index)) == 0) {
        snprintf(properties->name, sizeof properties->name, "%s (model %u)", facts.plain_name,
                 (unsigned)value);
    }
    properties->total_bytes = native.attribute(&value, MAIN_MEMORY, id_of(index)) == 0 ? value : 0;
    properties->processor_count = native.attribute(&value, CLUSTERS, id_of(index)) == 0 ? value : 0;
}

static bool accept_runtime(library *runtime) {
    adapter_unbind();
    adapter_bind(runtime->handle, "xpu_", calls, COUNT_OF(calls));
    symbol_bind(runtime->handle, "xpu_", "device_get_attr", &native.attribute);
    symbol_bind(runtime->handle, "xpu_", "device_list", &native.list_devices);
    return adapter_has_required(runtime);
}

static infiniStatus_t start_plugin(const infinirtPlugin_t **plugin) {
    facts = (struct runtime_facts){
        .vendor = "kunlun",
        .plain_name = "Kunlun XPU",
        .copy_kinds =
            {[INFINIRT_MEMCPY_H2D] = 1, [INFINIRT_MEMCPY_D2H] = 0, [INFINIRT_MEMCPY_D2D] = 2},
        .status_of = status_of,
        .error_name = error_name,
        .error_text = error_text,
        .describe = describe,
    };
    library runtime;
    TRY(vendor_open(facts.vendor, NULL, accept_runtime, &runtime));
    list_devices();
    *plugin = adapter_start();
    return PLUGIN_OK;
}

PLUGIN_ENTRY(start_plugin)
