/* The CUDA runtime's shape, under a vendor's prefix, with the driver calls that go with it. */
#include "fronts/call.h"
#include "fronts/notes.h"
#include "hip_rules.h"
#include "vendors.h"

#ifdef HIP
#define RULE(name) hip_##name
#else
#define RULE(name) sim_##name
#endif

const sim_traits_t sim_traits = {.implicit_context = true, .alignment = 256};

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define TEXT_(a) #a
#define TEXT(a) TEXT_(a)
#define P(name) JOIN(PREFIX, name)

static _Thread_local int last_error;

static int report(sim_status_t status) {
    int code = renumbered(status, (int)status);
    last_error = code ? code : last_error;
    return code;
}

SIM_EXPORT int P(PeekAtLastError)(void) { return last_error; }

SIM_EXPORT int P(GetLastError)(void) {
    int code = last_error;
    last_error = 0;
    return code;
}

SIM_EXPORT const char *P(GetErrorName)(int code) {
#define ERROR(status, name)                                                                        \
    { SIM_##status, TEXT(PREFIX) "Error" name }
    static const struct {
        sim_status_t status;
        const char *name;
    } errors[] = {
        {SIM_OK, TEXT(PREFIX) "Success"},
        ERROR(INVALID_VALUE, "InvalidValue"),
        ERROR(OUT_OF_MEMORY, "MemoryAllocation"),
        ERROR(NOT_INITIALIZED, "InitializationError"),
        ERROR(NO_DEVICE, "NoDevice"),
        ERROR(INVALID_DEVICE, "InvalidDevice"),
        ERROR(INVALID_IMAGE, "InvalidKernelImage"),
        ERROR(INVALID_HANDLE, "InvalidResourceHandle"),
        ERROR(ILLEGAL_STATE, "IllegalState"),
        ERROR(NOT_FOUND, "SymbolNotFound"),
        ERROR(NOT_READY, "NotReady"),
        ERROR(ILLEGAL_ADDRESS, "IllegalAddress"),
        ERROR(LAUNCH_OUT_OF_RESOURCES, "LaunchOutOfResources"),
        ERROR(HOST_MEMORY_ALREADY_REGISTERED, "HostMemoryAlreadyRegistered"),
        ERROR(HOST_MEMORY_NOT_REGISTERED, "HostMemoryNotRegistered"),
        ERROR(NOT_PERMITTED, "NotPermitted"),
        ERROR(NOT_SUPPORTED, "NotSupported"),
        ERROR(STREAM_CAPTURE_UNSUPPORTED, "StreamCaptureUnsupported"),
        ERROR(STREAM_CAPTURE_INVALIDATED, "StreamCaptureInvalidated"),
        ERROR(STREAM_CAPTURE_MERGE, "StreamCaptureMerge"),
        ERROR(STREAM_CAPTURE_UNMATCHED, "StreamCaptureUnmatched"),
        ERROR(STREAM_CAPTURE_UNJOINED, "StreamCaptureUnjoined"),
        ERROR(STREAM_CAPTURE_ISOLATION, "StreamCaptureIsolation"),
        ERROR(STREAM_CAPTURE_IMPLICIT, "StreamCaptureImplicit"),
        ERROR(CAPTURED_EVENT, "CapturedEvent"),
        ERROR(STREAM_CAPTURE_WRONG_THREAD, "StreamCaptureWrongThread"),
        ERROR(GRAPH_EXEC_UPDATE_FAILURE, "GraphExecUpdateFailure"),
#ifdef METAX_CODES
#define OWN_ERROR(code, name) {(sim_status_t)(code), TEXT(PREFIX) "Error" name}
        OWN_ERROR(32, "MemoryValueTooLarge"),
        OWN_ERROR(10002, "DriverWarmReset"),
        OWN_ERROR(10007, "NoMemory"),
        OWN_ERROR(10010, "NotImplemented"),
        OWN_ERROR(10012, "OutOfResources"),
        OWN_ERROR(10030, "DriverFunctionLevelReset"),
        OWN_ERROR(10032, "KernelExecTimeout"),
#endif
    };
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        if (renumbered(errors[i].status, (int)errors[i].status) == code) {
            return errors[i].name;
        }
    }
    return TEXT(PREFIX) "ErrorUnknown";
}

SIM_EXPORT const char *P(GetErrorString)(int code) {
    return code ? "an error of the simulated runtime" : "no error";
}

static sim_status_t attribute_of(int *value, int attribute, int device) {
    static const int ids[] = {ATTRIBUTE_IDS};
    static const int values[] = {SIM_PROCESSORS,          64, 9, 0, SIM_MAX_THREADS,
                                 SIM_DEFAULT_SHARED_BYTES};
    SIM_TRY(sim_check_device(device));
    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++) {
        if (ids[i] == attribute) {
            return SIM_PUT(value, values[i]);
        }
    }
    return SIM_INVALID_VALUE;
}

static sim_kind_t kind_of(int kind) { return (unsigned)kind > 4 ? SIM_BAD_KIND : (sim_kind_t)kind; }

static sim_status_t instantiate(void **exec, void *graph) {
    return sim.live.execs >= MOST_EXECUTABLES ? SIM_OUT_OF_MEMORY : RULE(instantiate)(exec, graph);
}

#ifdef HIP
static sim_status_t stream_device(void *stream, int *device) {
    sim_stream_info_t info;
    SIM_TRY(sim_stream_info(stream, &info));
    return SIM_PUT(device, info.device);
}

static sim_status_t pointer_attribute(int *answer, int attribute, const void *ptr) {
    enum { PLACE = 2, DEVICE = 9, ON_HOST = 1, ON_DEVICE = 2 };
    sim_pointer_t found = sim_pointer((uintptr_t)ptr);
    int place = found.space == SIM_DEVICE ? ON_DEVICE : ON_HOST;
    return IF_VALID(found.space != SIM_PAGEABLE && (attribute == PLACE || attribute == DEVICE),
                    SIM_PUT(answer, attribute == PLACE ? place : found.device));
}
#endif

/* clang-format off */
CALL(P(GetDeviceCount), (int *count), 0, sim_device_count(count))
CALL(P(GetDevice), (int *device), SIM_RELIABLE, SIM_PUT(device, sim_current()))
CALL(P(DeviceSynchronize), (void), SIM_CONTEXT, sim_synchronize())
CALL(P(DeviceGetAttribute), (int *value, int attribute, int device), 0,
     attribute_of(value, attribute, device))
CALL(P(GetDeviceProperties), (void *properties, int device), 0,
     name_in_properties(properties, 1472, CARD, device))
CALL(P(DeviceGetStreamPriorityRange), (int *least, int *greatest), SIM_CONTEXT,
     sim_priority_range(least, greatest))

CALL(P(MemGetInfo), (size_t *available, size_t *total), SIM_CONTEXT,
     sim_memory_info(available, total))
CALL(P(Malloc), (void **ptr, size_t size), ALLOCATES, sim_allocate(ptr, size))
CALL(P(Free), (void *ptr), FREES, sim_free(ptr))
#if defined(SHAPE_amd) || defined(SHAPE_metax) || defined(SHAPE_moore)
typedef struct { char bytes[64]; } ipc_handle_t;
CALL(P(IpcGetMemHandle), (ipc_handle_t *key, void *ptr), SIM_CONTEXT, sim_share_export(key, ptr))
CALL(P(IpcOpenMemHandle), (void **ptr, ipc_handle_t key, unsigned flags), ALLOCATES,
     IF_VALID(flags == 1, sim_share_open(ptr, &key)))
CALL(P(IpcCloseMemHandle), (void *ptr), FREES, sim_share_close(ptr))
CALL(P(DeviceGetPCIBusId), (char *text, int size, int device), 0,
     sim_pci_address(text, size, device))
#endif
CALL(P(FreeHost), (void *ptr), FREES, sim_host_free(ptr))
CALL(P(HostRegister), (void *ptr, size_t size, unsigned flags), ALLOCATES,
     IF_VALID(flags < 16, sim_host_register(ptr, size)))
CALL(P(HostUnregister), (void *ptr), FREES, sim_host_unregister(ptr))
CALL(P(Memcpy), (void *dst, const void *src, size_t size, int kind), SIM_CONTEXT,
     RULE(copy)(sim_linear(dst, src, size), kind_of(kind)))
CALL(P(MemcpyAsync), (void *dst, const void *src, size_t size, int kind, void *stream), SIM_CONTEXT,
     sim_copy_async(sim_linear(dst, src, size), kind_of(kind), stream))
CALL(P(Memcpy2DAsync),
     (void *dst, size_t dst_pitch, const void *src, size_t src_pitch, size_t width, size_t height,
      int kind, void *stream), SIM_CONTEXT,
     sim_copy_async((sim_copy_t){(uintptr_t)dst, (uintptr_t)src, dst_pitch, src_pitch, width,
                                 .height = height}, kind_of(kind), stream))
CALL(P(MemcpyPeerAsync),
     (void *dst, int dst_device, const void *src, int src_device, size_t size, void *stream),
     SIM_CONTEXT, RULE(copy_peer_async)(sim_linear(dst, src, size), dst_device, src_device, stream))
CALL(P(Memset), (void *ptr, int value, size_t size), SIM_CONTEXT, sim_fill(ptr, value, size))
CALL(P(MemsetAsync), (void *ptr, int value, size_t size, void *stream), SIM_CONTEXT,
     sim_fill_async(ptr, value, size, stream))

CALL(P(StreamCreate), (void **stream), SIM_CONTEXT, sim_stream_create(stream, 0, 0))
CALL(P(StreamCreateWithFlags), (void **stream, unsigned flags), SIM_CONTEXT,
     sim_stream_create(stream, flags, 0))
CALL(P(StreamCreateWithPriority), (void **stream, unsigned flags, int priority), SIM_CONTEXT,
     sim_stream_create(stream, flags, priority))
CALL(P(StreamDestroy), (void *stream), DESTROYS, sim_stream_destroy(stream))
CALL(P(StreamSynchronize), (void *stream), WAITS, RULE(stream_synchronize)(stream))
CALL(P(StreamQuery), (void *stream), WAITS, sim_stream_query(stream))
CALL(P(StreamWaitEvent), (void *stream, void *event, unsigned flags), SIM_CONTEXT,
     RULE(stream_wait)(stream, event, flags))
CALL(P(LaunchHostFunc), (void *stream, void (*fn)(void *), void *user), SIM_CONTEXT,
     sim_host_func(stream, fn, user))

CALL(P(EventCreate), (void **event), SIM_CONTEXT, sim_event_create_cuda(event, 0))
CALL(P(EventCreateWithFlags), (void **event, unsigned flags), SIM_CONTEXT,
     sim_event_create_cuda(event, flags))
CALL(P(EventDestroy), (void *event), DESTROYS, RULE(event_destroy)(event))
CALL(P(EventRecord), (void *event, void *stream), SIM_CONTEXT, RULE(event_record)(event, stream))
CALL(P(EventSynchronize), (void *event), SIM_CONTEXT, RULE(event_synchronize)(event))
CALL(P(EventQuery), (void *event), SIM_CONTEXT, RULE(event_query)(event))
CALL(P(EventElapsedTime), (float *ms, void *start, void *end), SIM_CONTEXT,
     sim_event_elapsed(ms, start, end))

CALL(P(ThreadExchangeStreamCaptureMode), (int *mode), SIM_RELIABLE, sim_exchange_capture_mode(mode))
CALL(P(StreamBeginCapture), (void *stream, int mode), SIM_CONTEXT, RULE(capture_begin)(stream, mode))
CALL(P(StreamEndCapture), (void *stream, void **graph), DESTROYS, RULE(capture_end)(stream, graph))
CALL(P(StreamIsCapturing), (void *stream, int *state), SIM_CONTEXT,
     sim_capture_info(stream, state, NULL, NULL))
CALL(P(GraphDestroy), (void *graph), SIM_RELEASES, sim_graph_destroy(graph))
CALL(P(GraphInstantiateWithFlags), (void **exec, void *graph, unsigned long long flags), ALLOCATES,
     IF_VALID(flags < 16, instantiate(exec, graph)))
CALL(P(GraphLaunch), (void *exec, void *stream), SIM_CONTEXT, sim_exec_launch(exec, stream))
CALL(P(GraphExecDestroy), (void *exec), FREES, RULE(exec_destroy)(exec))

#ifdef HIP
CALL(hipSetDevice, (int device), SIM_RELIABLE, sim_select_device(device))
CALL(hipHostMalloc, (void **ptr, size_t size, unsigned flags), ALLOCATES,
     IF_VALID(flags < 8, sim_host_allocate(ptr, size)))
CALL(hipHostFree, (void *ptr), FREES, sim_host_free(ptr))
CALL(hipStreamAddCallback,
     (void *stream, void (*fn)(void *, int, void *), void *user, unsigned flags), SIM_CONTEXT,
     IF_VALID(!flags, sim_stream_callback(stream, fn, user)))
CALL(hipRuntimeGetVersion, (int *version), SIM_ANY_TIME, SIM_PUT(version, 60400000))
CALL(hipStreamGetDevice, (void *stream, int *device), SIM_RELIABLE, stream_device(stream, device))
CALL(hipStreamGetCaptureInfo_v2, (void *stream, int *state, uint64_t *id, void **graph),
     SIM_CONTEXT, sim_capture_info(stream, state, id, graph))
CALL(hipPointerGetAttribute, (int *answer, int attribute, const void *ptr), SIM_CONTEXT,
     pointer_attribute(answer, attribute, ptr))
CALL(hipMemGetAddressRange, (uintptr_t *base, size_t *size, const void *ptr), SIM_CONTEXT,
     address_range(ptr, base, size))
CALL(hipUserObjectCreate,
     (void **object, void *user, void (*destroy)(void *), unsigned count, unsigned flags), 0,
     IF_VALID(flags == 1, sim_user_object_create(object, destroy, user, count)))
CALL(hipUserObjectRelease, (void *object, unsigned count), SIM_RELEASES,
     sim_user_object_release(object, count))
CALL(hipGraphRetainUserObject, (void *graph, void *object, unsigned count, unsigned flags), 0,
     IF_VALID(flags < 2, sim_graph_retain(graph, object, count, flags)))
#else
CALL(P(SetDevice), (int device), SIM_RELIABLE, sim_set_device(device))
#endif

#ifdef HOST_FLAGS
CALL(P(MallocHost), (void **ptr, size_t size, unsigned flags), ALLOCATES,
     IF_VALID(flags < 8, sim_host_allocate(ptr, size)))
#else
CALL(P(MallocHost), (void **ptr, size_t size), ALLOCATES, sim_host_allocate(ptr, size))
#endif

#ifdef SHORT_INSTANTIATE
CALL(P(GraphInstantiate), (void **exec, void *graph, unsigned long long flags), ALLOCATES,
     IF_VALID(flags < 16, instantiate(exec, graph)))
CALL(P(GraphExecUpdate), (void *exec, void *graph, int *info), ALLOCATES,
     RULE(exec_update)(exec, graph, info))
#else
CALL(P(GraphInstantiate), (void **exec, void *graph, void **node, char *log, size_t log_size),
     ALLOCATES, (clear_log(node, log, log_size), instantiate(exec, graph)))
#endif
#ifdef LONG_UPDATE
CALL(P(GraphExecUpdate), (void *exec, void *graph, void **node, int *result), ALLOCATES,
     SIM_PUT(node, NULL) ? SIM_INVALID_VALUE : RULE(exec_update)(exec, graph, result))
#endif

#ifdef DRIVER /* A driver keeps no last error, and ends a list of `extra` arguments with 0. */
#define D(name) JOIN(DRIVER, name)
#define LAUNCH D(LaunchKernel)
#define LIST_END 0
#define report(status) renumbered(status, (int)(status))
CALL(D(Init), (unsigned flags), SIM_ANY_TIME, IF_VALID(!flags, sim_init()))
#else
#define D(name) P(name)
#define LAUNCH P(ModuleLaunchKernel)
#define LIST_END 3
CALL(P(DeviceGetName), (char *name, int size, int device), 0,
     sim_device_name(name, size, CARD, device))
CALL(P(DeviceTotalMem), (size_t *bytes, int device), 0,
     sim_check_device(device) ? SIM_INVALID_DEVICE : SIM_PUT(bytes, sim_total_bytes()))
#endif

CALL(D(DevicePrimaryCtxGetState), (int device, unsigned *flags, int *active), SIM_RELIABLE,
     sim_context_state(device, flags, active))
CALL(D(ModuleLoadData), (void **module, const void *image), ALLOCATES,
     sim_module_load(module, image))
CALL(D(ModuleUnload), (void *module), FREES, sim_module_unload(module))
CALL(D(ModuleGetFunction), (void **function, void *module, const char *name), SIM_CONTEXT,
     sim_module_function(function, module, name))
CALL(LAUNCH,
     (void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
      unsigned shared_bytes, void *stream, void **params, void **extra), SIM_CONTEXT,
     RULE(launch)(function, (sim_launch_t){{gx, gy, gz}, {bx, by, bz}, shared_bytes, .params = params},
                extra, LIST_END, stream))
/* clang-format on */
