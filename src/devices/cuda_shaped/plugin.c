/* Binds a CUDA-shaped library by its prefix, and finds out what its error codes mean. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/cuda_family.h"
#include "cuda_shaped.h"

enum { NO_MEMORY = 2, UNKNOWN_STREAM_IN_HIP = 709, LAUNCH_FAILURE = 719, NOT_SUPPORTED = 801 };

static const cuda_shape *shape;
static _Atomic launch_list_end launch_end;

typedef void (*stream_callback)(void *stream, int status, void *user);

/* Passed by value. A library whose own is shorter reads only the start, on every 64-bit Linux ABI.
 */
typedef struct {
    char bytes[INFINIRT_SHARED_KEY_BYTES];
} shared_key;

static struct {
    int (*open_shared)(void **ptr, shared_key key, unsigned flags);
    int (*add_callback)(void *stream, stream_callback callback, void *user, unsigned zero);
    int (*load_module)(void **module, const void *image);
    cuda_family_launcher launch;
    int (*end_capture)(void *stream, void **graph);
    int (*locate)(void *answer, int attribute, const void *ptr);
    int (*address_range)(void **base, size_t *size, const void *ptr);
    int (*attach)(void *graph, void *object, unsigned count, unsigned flags);
    int (*create_object)(void **object, void *user, void (*destroy)(void *), unsigned count,
                         unsigned flags);
    int (*release_object)(void *object, unsigned count);
} native;

typedef struct {
    void (*fn)(void *);
    void *user;
} host_call;

static void run_host_call(void *stream UNUSED, int status, void *data) {
    host_call call = *(host_call *)data;
    free(data);
    if (status == 0) {
        call.fn(call.user);
    }
}

/* HIP 5.2 has only the older callbacks, which run once and so cannot be captured. */
static int add_callback(void *stream, void (*fn)(void *), void *user) {
    int capture = 0;
    if (stream && api.StreamIsCapturing && succeeds(api.StreamIsCapturing(stream, &capture)) &&
        capture) {
        return NOT_SUPPORTED;
    }
    host_call *call = malloc(sizeof *call);
    if (!call) {
        return NO_MEMORY;
    }
    *call = (host_call){fn, user};
    int code = native.add_callback(stream, run_host_call, call, 0);
    if (code != 0) {
        free(call);
    }
    return code;
}

/* HIP leaves the streams of a failed capture in it for good, and must not be asked to end it again.
 * It does let a new capture begin on an invalidated stream, and the end of that frees them all. */
static void free_streams(void *stream) {
    int state = INFINIRT_CAPTURE_NONE;
    void *abandoned = NULL, *empty = NULL;
    if (!succeeds(api.StreamIsCapturing(stream, &state)) || state == INFINIRT_CAPTURE_NONE) {
        return;
    }
    if (state == INFINIRT_CAPTURE_ACTIVE) {
        if (api.StreamGetCaptureInfo) {
            succeeds(api.StreamGetCaptureInfo(stream, &state, NULL, &abandoned, NULL, NULL));
        }
        succeeds(api.StreamSynchronize(stream)); /* which invalidates it */
    }
    if (!succeeds(api.StreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED))) {
        return;
    }
    if (succeeds(native.end_capture(stream, &empty))) {
        succeeds(api.GraphDestroy(empty));
    }
    if (abandoned) {
        succeeds(api.GraphDestroy(abandoned));
    }
}

static int end_capture(void *stream, void **graph) {
    enum { INVALIDATED = 901, UNJOINED = 904 };
    int code = native.end_capture(stream, graph);
    if ((code == INVALIDATED || code == UNJOINED) && api.StreamIsCapturing) {
        free_streams(stream);
    }
    return code;
}

static int locate(const void *ptr, infinirtPointerAttributes_t *attributes) {
    enum { UNKNOWN_ADDRESS = 1 };
    int place = 0, code = native.locate(&place, HIP_POINTER_PLACE, ptr);
    if (code != 0) {
        return code == UNKNOWN_ADDRESS && !succeeds(code) ? 0 : code;
    }
    attributes->space = place == HIP_ON_HOST ? INFINIRT_MEMORY_PINNED : INFINIRT_MEMORY_DEVICE;
    /* HIP's attribute for the size has only 32 bits. Registered memory may have no range here. */
    void *base = NULL;
    size_t size = 0;
    if (native.address_range && succeeds(native.address_range(&base, &size, ptr)) &&
        (uintptr_t)ptr - (uintptr_t)base < size) {
        attributes->base = base;
        attributes->size = size;
    }
    return native.locate(&attributes->device_id, HIP_POINTER_DEVICE, ptr);
}

/* The object's destructor must not call `fn` if the graph has refused it. */
static void run_if_attached(void *data) {
    run_host_call(NULL, ((host_call *)data)->fn == NULL, data);
}

static int attach(void *graph, void (*fn)(void *), void *user) {
    enum { NO_DESTRUCTOR_SYNC = 1, MOVE = 1 };
    void *object;
    host_call *call = malloc(sizeof *call);
    if (!call) {
        return NO_MEMORY;
    }
    *call = (host_call){fn, user};
    int code = native.create_object(&object, call, run_if_attached, 1, NO_DESTRUCTOR_SYNC);
    if (code != 0) {
        free(call);
        return code;
    }
    code = native.attach(graph, object, 1, MOVE);
    if (code != 0) {
        call->fn = NULL;
        succeeds(native.release_object(object, 1));
    }
    return code;
}

/* Before CUDA 12, a thread's context is bound only by the first runtime call that needs it. */
static bool binds_context(int code) {
    return code == CUDA_FAMILY_NO_CONTEXT && succeeds(api.Free(NULL));
}

static int load_module(void **module, const void *image, size_t size UNUSED) {
    int code = native.load_module(module, image);
    return binds_context(code) ? native.load_module(module, image) : code;
}

static int launch_ending(launch_list_end end, void *kernel, const infinirtLaunchConfig_t *config,
                         const void *args, size_t size, void *stream) {
    int marker = end == ENDS_AS_CUDA ? CUDA_LIST_END : HIP_LIST_END;
    void **extra = size ? PACKED_ARGUMENTS(args, &size, marker) : NULL;
    return cuda_family_launch_trimming(native.launch, kernel, config, stream, extra, &size);
}

static int launch(void *kernel, const infinirtLaunchConfig_t *config, const void *args, size_t size,
                  void *stream) {
    launch_list_end end = launch_end;
    int code = launch_ending(end, kernel, config, args, size, stream);
    if (binds_context(code)) {
        code = launch_ending(end, kernel, config, args, size, stream);
    }
    if (end != ENDS_UNKNOWN || size == 0) {
        return code;
    }
    /* The library has to tell us how its lists end: it refuses the other way. */
    end = succeeds(code) ? ENDS_AS_HIP : ENDS_AS_CUDA;
    if (code != 0) {
        code = launch_ending(end, kernel, config, args, size, stream);
    }
    if (code == 0) {
        launch_end = end;
    }
    return code;
}

static infiniStatus_t status_by_name(const char *name) {
    static const struct {
        const char *part;
        infiniStatus_t status;
    } meanings[] = {
        {"MemoryAllocation", INFINI_STATUS_OUT_OF_MEMORY},
        {"OutOfMemory", INFINI_STATUS_OUT_OF_MEMORY},
        {"NoMemory", INFINI_STATUS_OUT_OF_MEMORY},
        {"LaunchOutOfResources", INFINI_STATUS_BAD_PARAM},
        {"OutOfResources", INFINI_STATUS_OUT_OF_MEMORY},
        {"MemoryValueTooLarge", INFINI_STATUS_BAD_PARAM},
        {"KernelExecTimeout", INFINI_STATUS_DEVICE_LOST},
        {"WarmReset", INFINI_STATUS_DEVICE_LOST},
        {"FunctionLevelReset", INFINI_STATUS_DEVICE_LOST},
        {"NotImplemented", INFINI_STATUS_NOT_IMPLEMENTED},
        {"IllegalAddress", INFINI_STATUS_DEVICE_LOST},
        {"IllegalInstruction", INFINI_STATUS_DEVICE_LOST},
        {"LaunchFailure", INFINI_STATUS_DEVICE_LOST},
        {"Capture", INFINI_STATUS_INVALID_STATE},
        {"NotSupported", INFINI_STATUS_NOT_IMPLEMENTED},
        {"NoDevice", INFINI_STATUS_DEVICE_NOT_FOUND},
        {"NotFound", INFINI_STATUS_BAD_PARAM},
        {"Invalid", INFINI_STATUS_BAD_PARAM},
    };
    for (size_t i = 0; name && i < COUNT_OF(meanings); ++i) {
        if (strstr(name, meanings[i].part)) {
            return meanings[i].status;
        }
    }
    return INFINI_STATUS_INTERNAL_ERROR;
}

static infiniStatus_t status_of(const char *call, int code) {
    /* In CUDA both are faults. HIP's launch gives the second for a block above the kernel's bounds.
     */
    if (shape->is_hip && (code == UNKNOWN_STREAM_IN_HIP ||
                          (code == LAUNCH_FAILURE && strcmp(call, "Launch") == 0))) {
        return INFINI_STATUS_BAD_PARAM;
    }
    /* CUDA renumbered its errors when "not ready" became 600, so that code dates the rest. */
    if (facts.not_ready == CUDA_FAMILY_NOT_READY &&
        cuda_family_status(code) != INFINI_STATUS_INTERNAL_ERROR) {
        return cuda_family_status(code);
    }
    return status_by_name(facts.error_name ? facts.error_name(code) : NULL);
}

/* The one flag that is allowed is 1 in CUDA, and 0 in HIP 5.2. */
static int open_shared(void **ptr, const void *key) {
    enum { INVALID_VALUE = 1 };
    int code = native.open_shared(ptr, *(const shared_key *)key, 1);
    return code == INVALID_VALUE && !succeeds(code)
               ? native.open_shared(ptr, *(const shared_key *)key, 0)
               : code;
}

static void bind_runtime(void *handle) {
    static const binding sharing[] = {
        DIRECT(SharedExport, "IpcGetMemHandle"),
        THROUGH(SharedOpen, "IpcOpenMemHandle", open_shared),
        DIRECT(SharedClose, "IpcCloseMemHandle"),
        DIRECT(DeviceIdentity, "DeviceGetPCIBusId"),
    };
    static const binding preferred[] = {
        DIRECT(MallocHost, "HostMalloc"),
        DIRECT(FreeHost, "HostFree"),
        DIRECT(GraphInstantiate, "GraphInstantiateWithFlags"),
        THROUGH(StreamEndCapture, "StreamEndCapture", end_capture),
    };
#define SAME_NAME(need, name, parameters) DIRECT(name, #name),
    static const binding usual[] = {RUNTIME_CALLS(SAME_NAME)};
    static const binding older[] = {THROUGH(LaunchHostFunc, "StreamAddCallback", add_callback)};
    static const binding update[] = {DIRECT(GraphExecUpdate, "GraphExecUpdate")};
    adapter_bind(handle, shape->prefix, preferred, COUNT_OF(preferred));
    adapter_bind(handle, shape->prefix, usual, COUNT_OF(usual));
    adapter_bind(handle, shape->prefix, older, COUNT_OF(older));
    adapter_bind(handle, shape->prefix, update, shape->updates_graphs);
    adapter_bind(handle, shape->prefix, sharing, shape->shares_memory ? COUNT_OF(sharing) : 0);
    symbol_bind(handle, shape->prefix, "GetErrorName", &facts.error_name);
    symbol_bind(handle, shape->prefix, "GetErrorString", &facts.error_text);
}

static void bind_hip_queries(void *handle) {
    enum { HIP_6_0 = 60000000, HIP_6_4 = 60400000 };
    static const binding always[] = {DIRECT(StreamGetDevice, "StreamGetDevice"),
                                     DIRECT(StreamGetCaptureInfo, "StreamGetCaptureInfo_v2")};
    static const binding pointers[] = {THROUGH(PointerAttributes, "PointerGetAttribute", locate)};
    static const binding objects[] = {THROUGH(GraphAttach, "GraphRetainUserObject", attach)};
    int (*get_version)(int *), version = 0;
    if (symbol_bind(handle, "hip", "RuntimeGetVersion", &get_version)) {
        succeeds(get_version(&version));
    }
    adapter_bind(handle, "hip", always, COUNT_OF(always));
    symbol_bind(handle, "hip", "MemGetAddressRange", &native.address_range);
    /* HIP 5 numbers the kinds of memory otherwise. */
    adapter_bind(handle, "hip", pointers, version >= HIP_6_0);
    /* In older releases an executable, or a launch of it, does not keep the graph's objects. */
    adapter_bind(handle, "hip", objects,
                 version >= HIP_6_4 &&
                     symbol_bind(handle, "hip", "UserObjectCreate", &native.create_object) &&
                     symbol_bind(handle, "hip", "UserObjectRelease", &native.release_object));
}

static void bind_driver(const library *runtime) {
    static const binding calls[] = {
        DIRECT(DevicePrimaryCtxGetState, "DevicePrimaryCtxGetState"),
        THROUGH(ModuleLoad, "ModuleLoadData", load_module),
        DIRECT(ModuleUnload, "ModuleUnload"),
        DIRECT(ModuleGetFunction, "ModuleGetFunction"),
        THROUGH(Launch, "ModuleLaunchKernel", launch),
        /* A runtime's own LaunchKernel is another function; only a driver's is this one. */
        THROUGH(Launch, "LaunchKernel", launch),
    };
    if (!shape->driver_files) {
        adapter_bind(runtime->handle, shape->prefix, calls, COUNT_OF(calls) - 1);
        return;
    }
    void *driver = NULL;
    FOR_EACH_NAME(file, shape->driver_files) {
        driver = driver ? driver : library_open_beside(runtime, *file);
    }
    FOR_EACH_NAME(prefix, shape->driver_prefixes) {
        adapter_bind(driver ? driver : runtime->handle, *prefix, calls, COUNT_OF(calls));
    }
}

static bool calls_600_not_ready(void) {
    const char *name = facts.error_name ? facts.error_name(CUDA_FAMILY_NOT_READY) : NULL;
    return name && strstr(name, "NotReady");
}

static bool accept_runtime(library *runtime) {
    void *address;
    shape = this_vendor.shapes;
    if (shape[1].prefix && !symbol_bind(runtime->handle, shape->prefix, "SetDevice", &address)) {
        ++shape;
    }
    adapter_unbind();
    facts = (struct runtime_facts){
        .vendor = this_vendor.vendor,
        .plain_name = this_vendor.plain_name,
        .copy_kinds = {0, 1, 2, 3},
        .event_untimed = CUDA_FAMILY_EVENT_UNTIMED,
        .event_blocking = CUDA_FAMILY_EVENT_BLOCKING,
        .attributes = shape->attributes,
        .default_stream_is_ordered = true,
        .set_device_is_lazy = shape->set_device_is_lazy,
        .captures_copies_between_devices = shape->captures_copies_between_devices,
        .rules = shape->is_hip ? INFINIRT_RULE_CAPTURE_LOCKS_EVENTS : 0,
        .status_of = status_of,
    };
    bind_runtime(runtime->handle);
    if (!adapter_has_required(runtime)) {
        return false;
    }
    launch_end = shape->launch_end;
    facts.not_ready = shape->has_cuda_codes || calls_600_not_ready() ? CUDA_FAMILY_NOT_READY : 0;
    return true;
}

static infiniStatus_t start_plugin(const infinirtPlugin_t **plugin) {
    library runtime;
    TRY(vendor_open(this_vendor.vendor, this_vendor.search, accept_runtime, &runtime));
    /* A runtime may load its driver, from wherever that is, only at its first call. */
    int count = 0;
    succeeds(api.GetDeviceCount(&count));
    bind_driver(&runtime);
    if (shape->has_hip_queries) {
        bind_hip_queries(runtime.handle);
    }
    /* Half of the process's limit is left to other libraries. */
    facts.most_executables = shape->most_executables / 2 / (size_t)(count > 1 ? count : 1);
    *plugin = adapter_start();
    return PLUGIN_OK;
}

PLUGIN_ENTRY(start_plugin)
