/* Binds a CUDA-shaped library by its prefix, and finds out what its error codes mean. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/cuda_family.h"
#include "cuda_shaped.h"

static const cuda_shape *shape;
static _Atomic launch_list_end launch_end;

typedef void (*stream_callback)(void *stream, int status, void *user);

static struct {
    int (*add_callback)(void *stream, stream_callback callback, void *user, unsigned zero);
    int (*load_module)(void **module, const void *image);
    cuda_family_launcher launch;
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
    enum { NO_MEMORY = 2, NOT_SUPPORTED = 801 };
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

static infiniStatus_t status_of(int code) {
    if (code == shape->other_out_of_memory) {
        return INFINI_STATUS_OUT_OF_MEMORY;
    }
    /* CUDA renumbered its errors when "not ready" became 600, so that code dates the rest. */
    if (facts.not_ready == CUDA_FAMILY_NOT_READY &&
        cuda_family_status(code) != INFINI_STATUS_INTERNAL_ERROR) {
        return cuda_family_status(code);
    }
    return status_by_name(facts.error_name ? facts.error_name(code) : NULL);
}

static void bind_runtime(void *handle) {
    static const binding preferred[] = {
        DIRECT(MallocHost, "HostMalloc"),
        DIRECT(FreeHost, "HostFree"),
        DIRECT(GraphInstantiate, "GraphInstantiateWithFlags"),
    };
#define SAME_NAME(need, name, parameters) DIRECT(name, #name),
    static const binding usual[] = {RUNTIME_CALLS(SAME_NAME)};
    static const binding older[] = {THROUGH(LaunchHostFunc, "StreamAddCallback", add_callback)};
    static const binding update[] = {DIRECT(GraphExecUpdate, "GraphExecUpdate")};
    adapter_bind(handle, shape->prefix, preferred, COUNT_OF(preferred));
    adapter_bind(handle, shape->prefix, usual, COUNT_OF(usual));
    adapter_bind(handle, shape->prefix, older, COUNT_OF(older));
    adapter_bind(handle, shape->prefix, update, shape->updates_graphs);
    symbol_bind(handle, shape->prefix, "GetErrorName", &facts.error_name);
    symbol_bind(handle, shape->prefix, "GetErrorString", &facts.error_text);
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
        .status_of = status_of,
    };
    bind_runtime(runtime->handle);
    if (!adapter_has_required(runtime)) {
        return false;
    }
    bind_driver(runtime);
    launch_end = shape->launch_end;
    facts.not_ready = shape->has_cuda_codes || calls_600_not_ready() ? CUDA_FAMILY_NOT_READY : 0;
    return true;
}

static infiniStatus_t start_plugin(const infinirtPlugin_t **plugin) {
    library runtime;
    TRY(vendor_open(this_vendor.vendor, this_vendor.search, accept_runtime, &runtime));
    *plugin = adapter_start();
    return PLUGIN_OK;
}

PLUGIN_ENTRY(start_plugin)
