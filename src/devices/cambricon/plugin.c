/* Cambricon CNRT: queues are streams, notifiers are events and TaskTopos are graphs. */
#include <string.h>

#include "adapter/adapter.h"
#include "common/cuda_family.h"

enum {
    NOT_READY = 1,
    BUSY = 632014, /* what older releases answer to a query */
    CLUSTERS = 0x205,
    CORES_PER_CLUSTER = 0x206,
    MEMORY_MEGABYTES = 0x405,
    BAD_ARGUMENT = 100006,
    ON_HOST = 1,
    ON_DEVICE = 2,
};

typedef struct {
    int place, device;
    size_t size;
    void *device_address, *host_address;
    int cache_mode;
    void *base;
    char room_to_grow[256];
} cnrt_pointer;

static struct {
    int (*query_queue)(void *queue);
    int (*query_notifier)(void *notifier);
    int (*wait_notifier)(void *notifier, void *queue, unsigned flags);
    int (*elapsed_time)(void *start, void *end, float *ms);
    int (*copy_async)(void *dst, const void *src, size_t size, void *queue, int direction);
    int (*locate)(cnrt_pointer *attributes, const void *ptr);
    int (*load_module)(const void *image, void **module);
    int (*get_kernel)(void *module, const char *name, void **kernel);
    int (*launch)(void *kernel, unsigned x, unsigned y, unsigned z, int kernel_class,
                  unsigned reserved, void *queue, void **parameters, void **extra);
    int (*open_shared)(void **ptr, void *key, int zero);
} native;

static int one_not_ready(int code) { return code == BUSY && !succeeds(code) ? NOT_READY : code; }

static int query_queue(void *queue) { return one_not_ready(native.query_queue(queue)); }

static int query_notifier(void *notifier) { return one_not_ready(native.query_notifier(notifier)); }

static int wait_notifier(void *queue, void *notifier, unsigned flags) {
    return native.wait_notifier(notifier, queue, flags);
}

static int elapsed_time(float *ms, void *start, void *end) {
    return native.elapsed_time(start, end, ms);
}

static int copy_async(void *dst, const void *src, size_t size, int direction, void *queue) {
    return native.copy_async(dst, src, size, queue, direction);
}

static int locate(const void *ptr, infinirtPointerAttributes_t *attributes) {
    cnrt_pointer found = {0};
    int code = native.locate(&found, ptr);
    if (code != 0) {
        return code == BAD_ARGUMENT && !succeeds(code) ? 0 : code;
    }
    if (found.place == ON_DEVICE) {
        attributes->space = INFINIRT_MEMORY_DEVICE;
        attributes->device_id = found.device;
        attributes->base = found.base;
        attributes->size = found.size;
    } else if (found.place == ON_HOST) { /* CNRT gives no range for it */
        attributes->space = INFINIRT_MEMORY_PINNED;
    }
    return 0;
}

static int load_module(void **module, const void *image, size_t size UNUSED) {
    succeeds(api.Free(NULL)); /* CNRT's documented way to bind its context for CNDrv */
    return native.load_module(image, module);
}

static int get_kernel(void **kernel, void *module, const char *name) {
    return native.get_kernel(module, name, kernel);
}

/* A kernel's class is the number of cores that work together: 1, 4, 8 and so on. */
static int launch(void *kernel, const infinirtLaunchConfig_t *config, const void *args, size_t size,
                  void *queue) {
    void **extra = size ? PACKED_ARGUMENTS(args, &size, 0) : NULL;
    return native.launch(kernel, config->grid[0], config->grid[1], config->grid[2],
                         (int)config->block[0], 0, queue, NULL, extra);
}

/* CNRT's key is one word. */
static int open_shared(void **ptr, const void *key) {
    return native.open_shared(ptr, *(void *const *)key, 0);
}

static const binding runtime_calls[] = {
    DIRECT(SharedExport, "AcquireMemHandle"),
    THROUGH(SharedOpen, "MapMemHandle", open_shared),
    DIRECT(SharedClose, "UnMapMemHandle"),
    DIRECT(DeviceIdentity, "DeviceGetPCIBusId"),
    DIRECT(GetDeviceCount, "GetDeviceCount"),
    DIRECT(GetDevice, "GetDevice"),
    DIRECT(SetDevice, "SetDevice"),
    DIRECT(DeviceSynchronize, "SyncDevice"),
    DIRECT(DeviceGetAttribute, "DeviceGetAttribute"),
    DIRECT(GetDeviceProperties, "GetDeviceProperties_V3"),
    DIRECT(GetDeviceProperties, "GetDeviceProperties_V2"),
    DIRECT(GetDeviceProperties, "GetDeviceProperties"),
    DIRECT(DeviceGetStreamPriorityRange, "DeviceGetQueuePriorityRange"),
    DIRECT(GetLastError, "GetLastError"),
    DIRECT(PeekAtLastError, "PeekAtLastError"),
    DIRECT(StreamCreate, "QueueCreate"),
    DIRECT(StreamCreateWithPriority, "QueueCreateWithPriority"),
    DIRECT(StreamDestroy, "QueueDestroy"),
    DIRECT(StreamSynchronize, "QueueSync"),
    THROUGH(StreamQuery, "QueueQuery", query_queue),
    THROUGH(StreamWaitEvent, "QueueWaitNotifier", wait_notifier),
    DIRECT(LaunchHostFunc, "InvokeHostFunc"),
    DIRECT(EventCreate, "NotifierCreate"),
    DIRECT(EventCreateWithFlags, "NotifierCreateWithFlags"),
    DIRECT(EventDestroy, "NotifierDestroy"),
    DIRECT(EventRecord, "PlaceNotifier"),
    DIRECT(EventSynchronize, "WaitNotifier"),
    THROUGH(EventQuery, "QueryNotifier", query_notifier),
    THROUGH(EventElapsedTime, "NotifierElapsedTime", elapsed_time),
    DIRECT(MemGetInfo, "MemGetInfo"),
    DIRECT(Malloc, "Malloc"),
    DIRECT(Free, "Free"),
    DIRECT(MallocHost, "HostMalloc"),
    DIRECT(FreeHost, "FreeHost"),
    THROUGH(PointerAttributes, "PointerGetAttributes", locate),
    DIRECT(Memcpy, "Memcpy"),
    THROUGH(MemcpyAsync, "MemcpyAsync_V3", copy_async),
    THROUGH(MemcpyAsync, "MemcpyAsync_V2", copy_async),
    THROUGH(MemcpyAsync, "MemcpyAsync", copy_async),
    DIRECT(MemcpyPeerAsync, "MemcpyPeerAsync"),
    DIRECT(CanAccessPeer, "GetPeerAccessibility"),
    DIRECT(MemsetAsync, "MemsetAsync"),
    DIRECT(ThreadExchangeStreamCaptureMode, "ThreadExchangeQueueCaptureMode"),
    DIRECT(StreamBeginCapture, "QueueBeginCapture"),
    DIRECT(StreamEndCapture, "QueueEndCapture"),
    DIRECT(StreamIsCapturing, "QueueIsCapturing"),
    DIRECT(StreamGetCaptureInfo, "QueueGetCaptureInfo"),
    DIRECT(GraphDestroy, "TaskTopoDestroy"),
    DIRECT(GraphInstantiate, "TaskTopoInstantiate"),
    DIRECT(GraphLaunch, "TaskTopoEntityInvoke"),
    DIRECT(GraphExecDestroy, "TaskTopoEntityDestroy"),
    DIRECT(GraphExecUpdate, "TaskTopoEntityUpdate"),
};

static const binding driver_calls[] = {
    THROUGH(ModuleLoad, "ModuleLoadFatBinary", load_module),
    DIRECT(ModuleUnload, "ModuleUnload"),
    THROUGH(ModuleGetFunction, "ModuleGetKernel", get_kernel),
    THROUGH(Launch, "InvokeKernel", launch),
};

static infiniStatus_t status_of(const char *call, int code) {
    switch (code) {
    /* These say only that the queue or the driver failed. From a wait, that is earlier work. */
    case 100060:
    case 632015:
        return strstr(call, "Synchronize") || strstr(call, "Query") ? INFINI_STATUS_DEVICE_LOST
                                                                    : INFINI_STATUS_INTERNAL_ERROR;
    case 100010: /* host memory */
    case 100100:
        return INFINI_STATUS_OUT_OF_MEMORY;
    case 100004:
    case 100005:
        return INFINI_STATUS_DEVICE_NOT_FOUND;
    case BAD_ARGUMENT:
    case 100014:            /* invalid handle */
    case 100301 ... 100302: /* no such kernel */
        return INFINI_STATUS_BAD_PARAM;
    case 100050:
        return INFINI_STATUS_NOT_IMPLEMENTED;
    case NOT_READY:
    case BUSY:
    case 100015:            /* illegal state */
    case 100051:            /* not permitted */
    case 100360 ... 100366: /* capture */
    case 100400:            /* the update was refused */
        return INFINI_STATUS_INVALID_STATE;
    case 100128 ... 100133: /* assertions and traps */
        return INFINI_STATUS_DEVICE_LOST;
    default:
        return INFINI_STATUS_INTERNAL_ERROR;
    }
}

static void describe(int index, infinirtDeviceProperties_t *properties) {
    properties->processor_count *= adapter_attribute(index, ATTRIBUTE(CORES_PER_CLUSTER));
    properties->total_bytes = (size_t)adapter_attribute(index, ATTRIBUTE(MEMORY_MEGABYTES)) << 20;
}

static bool accept_runtime(library *runtime) {
    adapter_unbind();
    adapter_bind(runtime->handle, "cnrt", runtime_calls, COUNT_OF(runtime_calls));
    return adapter_has_required(runtime);
}

static infiniStatus_t start_plugin(const infinirtPlugin_t **plugin) {
    facts = (struct runtime_facts){
        .vendor = "cambricon",
        .plain_name = "Cambricon MLU",
        .copy_kinds = {3, 0, 2, 1},
        .event_untimed = 4,
        .not_ready = NOT_READY,
        .attributes = {.processors = ATTRIBUTE(CLUSTERS),
                       .major = ATTRIBUTE(1),
                       .minor = ATTRIBUTE(2)},
        .set_device_is_lazy = true,
        .events_hide_faults = true,
        .graphs_need_pinned_memory = true,
        .rules = INFINIRT_RULE_RUNS_AFTER_FAULT, /* only the queue that faulted stops */
        .status_of = status_of,
        .describe = describe,
    };
    library runtime;
    TRY(vendor_open(facts.vendor, NULL, accept_runtime, &runtime));
    adapter_bind(library_open_beside(&runtime, "libcndrv.so"), "cn", driver_calls,
                 COUNT_OF(driver_calls));
    symbol_bind(runtime.handle, "cnrt", "GetErrorName", &facts.error_name);
    symbol_bind(runtime.handle, "cnrt", "GetErrorStr", &facts.error_text);
    *plugin = adapter_start();
    return PLUGIN_OK;
}

PLUGIN_ENTRY(start_plugin)
