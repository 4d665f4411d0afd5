/* Huawei Ascend, through ACL. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "acl_facts.h"
#include "adapter/task_groups.h"

static library acl;

static struct {
    int (*init)(const char *configuration);
    const char *(*recent_message)(void);
    const char *(*chip_name)(void);
    int (*device_info)(uint32_t index, int attribute, int64_t *value);
    int (*forget_error)(int level);
    int (*peek_at_error)(int level);
    int (*locate)(const void *ptr, acl_pointer *attributes);
    int (*address_range)(const void *ptr, void **base, size_t *size);
    int (*query_stream)(void *stream, int *busy);
    int (*query_event)(void *event, int *done);
    int (*memory_info)(int memory, size_t *free_bytes, size_t *total_bytes);
    int (*copy)(void *dst, size_t room, const void *src, size_t size, int kind);
    int (*copy_async)(void *dst, size_t room, const void *src, size_t size, int kind, void *stream);
    int (*fill_async)(void *ptr, size_t room, int32_t value, size_t size, void *stream);
    int (*end_capture)(void *stream, void **instance);
    int (*is_capturing)(void *stream, int *status, void **instance);
    int (*launch_graph)(void *instance, void *stream);
    int (*release_graph)(void *instance);
    int (*load_module)(const void *image, size_t size, const void *options, void **module);
    int (*get_kernel)(void *module, const char *name, void **kernel);
    int (*launch)(void *kernel, uint32_t blocks, void *stream, void *options, const void *args,
                  size_t args_size, void *placeholders, size_t placeholder_count);
    int (*export_shared)(void *ptr, size_t size, char *key, size_t key_size, uint64_t flags);
    int (*open_shared)(void **ptr, const char *key, uint64_t flags);
    int (*close_shared)(const char *key);
    int (*identify)(int32_t index, char *text, int32_t size);
} native;

/* Reading the message clears it. */
static const char *error_text(int code UNUSED) {
    return native.recent_message ? native.recent_message() : NULL;
}

static int forget_error(void) {
    error_text(0);
    return native.forget_error(0);
}

static int peek_at_error(void) { return native.peek_at_error(0); }

static int locate(const void *ptr, infinirtPointerAttributes_t *attributes) {
    acl_pointer found = {0};
    int code = native.locate(ptr, &found);
    if (code != 0 || found.place == UNREGISTERED) {
        return code;
    }
    attributes->space = found.place == ON_DEVICE ? INFINIRT_MEMORY_DEVICE : INFINIRT_MEMORY_PINNED;
    attributes->device_id = found.place == ON_DEVICE ? (int)found.device : 0;
    if (native.address_range) {
        succeeds(native.address_range(ptr, &attributes->base, &attributes->size));
    }
    return 0;
}

static int query_stream(void *stream) {
    int busy = 0, code = native.query_stream(stream, &busy);
    return code == 0 && busy ? NOT_READY : code;
}

static int query_event(void *event) {
    int done = 0, code = native.query_event(event, &done);
    return code == 0 && !done ? NOT_READY : code;
}

/* A card has HBM or DDR, and reports 0 bytes of the other. */
static int memory_info(size_t *free_bytes, size_t *total_bytes) {
    int code = native.memory_info(HBM, free_bytes, total_bytes);
    return code == 0 && *total_bytes == 0 ? native.memory_info(0, free_bytes, total_bytes) : code;
}

static int copy(void *dst, const void *src, size_t size, int kind) {
    return native.copy(dst, size, src, size, kind);
}

static int copy_async(void *dst, const void *src, size_t size, int kind, void *stream) {
    return native.copy_async(dst, size, src, size, kind, stream);
}

static int fill_async(void *ptr, int value, size_t size, void *stream) {
    return native.fill_async(ptr, size, value, size, stream);
}

static int end_capture(void *stream, void **out) {
    void *instance;
    int code = native.end_capture(stream, &instance);
    if (code != 0) {
        return code;
    }
    shared_graph *graph = malloc(sizeof *graph);
    if (!graph) {
        native.release_graph(instance);
        return NO_HOST_MEMORY;
    }
    *graph = (shared_graph){.instance = instance, .owners = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    *out = graph;
    return 0;
}

static int is_capturing(void *stream, int *status) {
    void *instance;
    return native.is_capturing(stream, status, &instance);
}

static int share_graph(void **exec, void *graph, void *node UNUSED, char *log UNUSED,
                       size_t log_size UNUSED) {
    ++((shared_graph *)graph)->owners;
    *exec = graph;
    return 0;
}

static int launch_graph(void *graph, void *stream) {
    return native.launch_graph(((shared_graph *)graph)->instance, stream);
}

static int release_graph(void *self) {
    shared_graph *graph = self;
    if (--graph->owners > 0) {
        return 0;
    }
    if (graph->last_use) {
        succeeds(api.EventDestroy(graph->last_use));
    }
    int code = native.release_graph(graph->instance);
    free(graph);
    return code;
}

static int load_module(void **module, const void *image, size_t size) {
    return native.load_module(image, size, NULL, module);
}

static int get_kernel(void **kernel, void *module, const char *name) {
    return native.get_kernel(module, name, kernel);
}

/* Blocks have one dimension here. The plain aclrtLaunchKernel wants `args` in device memory. */
static int launch(void *kernel, const infinirtLaunchConfig_t *config, const void *args, size_t size,
                  void *stream) {
    uint32_t blocks = config->grid[0] * config->grid[1] * config->grid[2];
    uint64_t unread = 0; /* ACL refuses a launch with no arguments */
    return native.launch(kernel, blocks, stream, NULL, size ? args : &unread,
                         size ? size : sizeof unread, NULL, 0);
}

/* The operator library's fill, which gives the self-test of patches a kernel. */
static struct {
    void *(*create_tensor)(const int64_t *shape, uint64_t rank, int type, const int64_t *strides,
                           int64_t offset, int format, const int64_t *storage_shape,
                           uint64_t storage_rank, void *data);
    void *(*create_scalar)(void *value, int type);
    int (*destroy_tensor)(const void *tensor), (*destroy_scalar)(const void *scalar);
    int (*plan_fill)(void *tensor, const void *scalar, uint64_t *workspace_bytes, void **plan);
    int (*fill)(void *workspace, uint64_t workspace_bytes, void *plan, void *stream);
} operators;

static bool bind_operators(void) {
    static const symbol symbols[] = {
        {"CreateTensor", &operators.create_tensor, REQUIRED},
        {"CreateScalar", &operators.create_scalar, REQUIRED},
        {"DestroyTensor", &operators.destroy_tensor, REQUIRED},
        {"DestroyScalar", &operators.destroy_scalar, REQUIRED},
        {"nnInplaceFillScalarGetWorkspaceSize", &operators.plan_fill, REQUIRED},
        {"nnInplaceFillScalar", &operators.fill, REQUIRED},
    };
    library found = {.handle = library_open_beside(&acl, "libopapi.so")};
    return symbols_bind(&found, "acl", symbols, COUNT_OF(symbols));
}

static int fill_by_kernel(void *ptr, uint8_t value, size_t size, void *stream, void **workspace) {
    if (!operators.fill && !bind_operators()) {
        return NOT_SUPPORTED;
    }
    int32_t word = (int32_t)(value * 0x01010101U);
    const int64_t count = (int64_t)(size / sizeof word), stride = 1;
    void *tensor =
        operators.create_tensor(&count, 1, INT32, &stride, 0, PLAIN_FORMAT, &count, 1, ptr);
    void *scalar = operators.create_scalar(&word, INT32), *plan = NULL;
    uint64_t bytes = 0;
    int code =
        tensor && scalar ? operators.plan_fill(tensor, scalar, &bytes, &plan) : NO_HOST_MEMORY;
    code = code || !bytes ? code : api.Malloc(workspace, bytes, 0);
    code = code ? code : operators.fill(*workspace, bytes, plan, stream);
    operators.destroy_scalar(scalar);
    operators.destroy_tensor(tensor);
    return code;
}

/* The importers are not known yet, so they cannot be listed. Only our user can read the key. */
static int export_shared(void *key, void *ptr, size_t size) {
    enum { KEY_BYTES = 65, ANY_PROCESS = 1 };
    return native.export_shared(ptr, size, key, KEY_BYTES, ANY_PROCESS);
}

static int open_shared(void **ptr, const void *key) { return native.open_shared(ptr, key, 0); }

static int close_shared(void *ptr UNUSED, const void *key) { return native.close_shared(key); }

static int identify(char *text, int size, int index) { return native.identify(index, text, size); }

static const binding calls[] = {
    THROUGH(SharedExport, "rtIpcMemGetExportKey", export_shared),
    THROUGH(SharedOpen, "rtIpcMemImportByKey", open_shared),
    THROUGH(SharedClose, "rtIpcMemClose", close_shared),
    DIRECT(SharedEnd, "rtIpcMemClose"),
    THROUGH(DeviceIdentity, "rtDeviceGetPCIBusId", identify),
    DIRECT(GetDeviceCount, "rtGetDeviceCount"),
    DIRECT(GetDevice, "rtGetDevice"),
    DIRECT(SetDevice, "rtSetDevice"),
    DIRECT(GetCurrentContext, "rtGetCurrentContext"),
    DIRECT(SetCurrentContext, "rtSetCurrentContext"),
    DIRECT(DeviceSynchronize, "rtSynchronizeDevice"),
    THROUGH(GetLastError, "rtGetLastError", forget_error),
    THROUGH(PeekAtLastError, "rtPeekAtLastError", peek_at_error),
    DIRECT(StreamCreate, "rtCreateStream"),
    DIRECT(StreamDestroy, "rtDestroyStream"),
    DIRECT(StreamSynchronize, "rtSynchronizeStream"),
    THROUGH(StreamQuery, "rtStreamQuery", query_stream),
    DIRECT(StreamWaitEvent, "rtStreamWaitEvent"),
    DIRECT(LaunchHostFunc, "rtLaunchHostFunc"),
    DIRECT(EventCreate, "rtCreateEvent"),
    DIRECT(EventCreateWithFlags, "rtCreateEventExWithFlag"),
    DIRECT(EventDestroy, "rtDestroyEvent"),
    DIRECT(EventRecord, "rtRecordEvent"),
    DIRECT(EventSynchronize, "rtSynchronizeEvent"),
    THROUGH(EventQuery, "rtQueryEventStatus", query_event),
    DIRECT(EventElapsedTime, "rtEventElapsedTime"),
    THROUGH(MemGetInfo, "rtGetMemInfo", memory_info),
    DIRECT(Malloc, "rtMalloc"), /* policy 0: huge pages first */
    DIRECT(Free, "rtFree"),
    DIRECT(MallocHost, "rtMallocHost"),
    DIRECT(FreeHost, "rtFreeHost"),
    THROUGH(PointerAttributes, "rtPointerGetAttributes", locate),
    THROUGH(Memcpy, "rtMemcpy", copy),
    THROUGH(MemcpyAsync, "rtMemcpyAsync", copy_async),
    THROUGH(MemsetAsync, "rtMemsetAsync", fill_async),
    DIRECT(ThreadExchangeStreamCaptureMode, "mdlRICaptureThreadExchangeMode"),
    DIRECT(StreamBeginCapture, "mdlRICaptureBegin"),
    THROUGH(StreamEndCapture, "mdlRICaptureEnd", end_capture),
    THROUGH(StreamIsCapturing, "mdlRICaptureGetInfo", is_capturing),
    THROUGH(GraphDestroy, "mdlRIDestroy", release_graph),
    THROUGH(GraphExecDestroy, "mdlRIDestroy", release_graph),
    THROUGH(GraphLaunch, "mdlRIExecuteAsync", launch_graph),
    DIRECT(TaskGroupBegin, "mdlRICaptureTaskGrpBegin"),
    DIRECT(TaskGroupEnd, "mdlRICaptureTaskGrpEnd"),
    DIRECT(TaskUpdateBegin, "mdlRICaptureTaskUpdateBegin"),
    DIRECT(TaskUpdateEnd, "mdlRICaptureTaskUpdateEnd"),
    THROUGH(ModuleLoad, "rtBinaryLoadFromData", load_module),
    DIRECT(ModuleUnload, "rtBinaryUnLoad"),
    THROUGH(ModuleGetFunction, "rtBinaryGetFunction", get_kernel),
    THROUGH(Launch, "rtLaunchKernelWithHostArgs", launch),
};

static const symbol other_calls[] = {
    {"Init", &native.init, OPTIONAL},
    {"GetRecentErrMsg", &native.recent_message, OPTIONAL},
    {"rtGetSocName", &native.chip_name, OPTIONAL},
    {"rtGetDeviceInfo", &native.device_info, OPTIONAL},
    {"rtMemGetAddressRange", &native.address_range, OPTIONAL},
};

static infiniStatus_t status_of(const char *call UNUSED, int code) {
    switch (code) {
    case NO_HOST_MEMORY:
    case 207001:
    case 207007 ... 207010: /* no more events, streams or graphs */
    case 207018:
        return INFINI_STATUS_OUT_OF_MEMORY;
    case 107001:
    case 207004:
        return INFINI_STATUS_DEVICE_NOT_FOUND;
    case 100000:
    case 107000:
    case 107017: /* invalid handle */
    case 107042: /* no such symbol */
        return INFINI_STATUS_BAD_PARAM;
    case NOT_SUPPORTED:
    case 507009: /* not a task that a group can hold */
        return INFINI_STATUS_NOT_IMPLEMENTED;
    case 107024 ... 107038: /* capture */
    case 107041:
    case 507903:
        return INFINI_STATUS_INVALID_STATE;
    case 507010:            /* no heartbeat */
    case 507011:            /* a graph failed */
    case 507013 ... 507018: /* faults of copies, and of the AI cores and CPUs */
    case 507034 ... 507036: /* faults of the vector cores */
    case 507042 ... 507045: /* reads and writes out of bounds */
    case 507048 ... 507050: /* faults of fused tasks */
    case 507053 ... 507057: /* memory and link errors */
        return INFINI_STATUS_DEVICE_LOST;
    default:
        return INFINI_STATUS_INTERNAL_ERROR;
    }
}

static int64_t device_info(int index, int attribute) {
    int64_t value;
    return native.device_info && succeeds(native.device_info(index, attribute, &value)) ? value : 0;
}

static void describe(int index, infinirtDeviceProperties_t *properties) {
    const char *name = native.chip_name ? native.chip_name() : NULL;
    if (name) {
        snprintf(properties->name, sizeof properties->name, "%s", name);
    }
    properties->processor_count = device_info(index, AI_CORES);
    properties->total_bytes = device_info(index, TOTAL_MEMORY);
}

static bool accept_runtime(library *runtime) {
    adapter_unbind();
    adapter_bind(runtime->handle, "acl", calls, COUNT_OF(calls));
    return adapter_has_required(runtime) &&
           symbols_bind(runtime, "acl", other_calls, COUNT_OF(other_calls));
}

static infiniStatus_t start_plugin(const infinirtPlugin_t **plugin) {
    facts = (struct runtime_facts){
        .vendor = "ascend",
        .plain_name = "Ascend NPU",
        .copy_kinds = {0, 1, 2, 3},
        .event_always = EVENT_FOR_WAITS,
        .event_timed = EVENT_FOR_TIMING,
        .not_ready = NOT_READY,
        .graphs_need_pinned_memory = true,
        .rules = INFINIRT_RULE_RUNS_AFTER_FAULT,
        .block_padding = SPARE_BYTES,
        .most_executables = MOST_GRAPHS,
        .status_of = status_of,
        .error_text = error_text,
        .describe = describe,
    };
    TRY(vendor_open(facts.vendor, NULL, accept_runtime, &acl));
    api.GraphInstantiate = share_graph;
    /* An older event must be reset between waits, which a second waiter would then miss. */
    if (!api.EventCreateWithFlags) {
        api.StreamWaitEvent = NULL;
    }
    /* aclFinalize is never called: it would end ACL for everyone in the process. */
    int code = native.init ? native.init(NULL) : 0;
    if (code == ALREADY_INITIALIZED) {
        succeeds(code);
    } else {
        TRY(vendor_check("aclInit", code));
    }
    infinirtPlugin_t *table = adapter_start();
    adapter_add_task_groups(table, fill_by_kernel);
    *plugin = table;
    return PLUGIN_OK;
}

PLUGIN_ENTRY(start_plugin)
