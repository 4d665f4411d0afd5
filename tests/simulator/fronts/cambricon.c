/* Cambricon's libcnrt.so, with the module calls of libcndrv.so. The sources are cnrt.h 6.14.1
 * ("the header") and section 6.5 of the BANG C programming guide ("the guide"). */
#include "fronts/call.h"

/* The header promises no order between queues, nor that a blocking call waits for any. */
const sim_traits_t sim_traits = {.implicit_context = true,
                                 .unordered_default = true,
                                 .blocking_calls_race = true,
                                 .alignment = 64};

enum {
    NOT_READY = 1,
    BUSY = 632014,
    QUEUE_FAILED = 100060,
    DRIVER_FAILED = 632015,
    UNKNOWN = 999991
};

static const pair_t codes[] = {
    {SIM_OK, 0},
    {SIM_NOT_READY, NOT_READY},
    {SIM_NO_DEVICE, 100004},
    {SIM_INVALID_DEVICE, 100005},
    {SIM_INVALID_VALUE, 100006},
    {SIM_INVALID_IMAGE, 100006},
    {SIM_LAUNCH_OUT_OF_RESOURCES, 100006},
    {SIM_INVALID_HANDLE, 100014},
    {SIM_ILLEGAL_STATE, 100015},
    {SIM_NOT_SUPPORTED, 100050},
    {SIM_NOT_PERMITTED, 100051},
    {SIM_OUT_OF_MEMORY, 100100},
    {SIM_ILLEGAL_ADDRESS, 100132},
    {QUEUE_FAILED, QUEUE_FAILED},
    {DRIVER_FAILED, DRIVER_FAILED},
    {SIM_NOT_FOUND, 100301},
    {SIM_STREAM_CAPTURE_UNSUPPORTED, 100360},
    {SIM_STREAM_CAPTURE_IMPLICIT, 100360},
    {SIM_CAPTURED_EVENT, 100360},
    {SIM_STREAM_CAPTURE_INVALIDATED, 100361},
    {SIM_STREAM_CAPTURE_WRONG_THREAD, 100362},
    {SIM_STREAM_CAPTURE_MERGE, 100363},
    {SIM_STREAM_CAPTURE_UNJOINED, 100364},
    {SIM_STREAM_CAPTURE_ISOLATION, 100365},
    {SIM_STREAM_CAPTURE_UNMATCHED, 100366},
    {SIM_GRAPH_EXEC_UPDATE_FAILURE, 100400},
};

static _Thread_local int last_error;

/* Queries have two ways to say "not ready", and use them in turn. */
static int report(sim_status_t status) {
    static _Thread_local unsigned turn;
    bool busy = status == SIM_NOT_READY && turn++ % 2;
    int code = renumbered(status, busy ? BUSY : LOOK_UP(codes, status, UNKNOWN));
    last_error = code ? code : last_error;
    return code;
}

SIM_EXPORT int cnrtPeekAtLastError(void) { return last_error; }

SIM_EXPORT int cnrtGetLastError(void) {
    int previous = last_error;
    last_error = 0;
    return previous;
}

SIM_EXPORT const char *cnrtGetErrorStr(int code) {
    return code ? "an error of the simulated runtime" : "success";
}

static sim_status_t attribute_of(int *value, int attribute, int device) {
    const pair_t values[] = {
        {1, 5},
        {2, 0},
        {0x205, SIM_PROCESSORS},
        {0x206, 4},
        {0x405, (int)(sim_total_bytes() >> 20)},
    };
    int found = LOOK_UP(values, attribute, -1);
    SIM_TRY(sim_check_device(device));
    return IF_VALID(found >= 0, SIM_PUT(value, found));
}

static sim_kind_t kind_of(int direction) {
    static const pair_t kinds[] = {
        {0, SIM_H2D}, {1, SIM_D2D}, {2, SIM_D2H}, {3, SIM_H2H}, {4, SIM_D2D}, {5, SIM_INFERRED},
    };
    return (sim_kind_t)LOOK_UP(kinds, direction, SIM_BAD_KIND);
}

/* The two special handles are the reverse of CUDA's. By the guide (6.5.11.2), each thread has a
 * default queue of its own. */
static void *stream_of(void *queue) {
    return (uintptr_t)queue > 2 ? queue : (void *)(uintptr_t)((uintptr_t)queue == 2 ? 1 : 2);
}

/* A call that reports a fault as `code`. By the guide (6.5.12.2) a notifier never reports one, and
 * the header promises it only of a synchronisation. */
#define CALL_AFTER_FAULT(code, name, parameters, rules, action)                                    \
    SIM_EXPORT int name parameters {                                                               \
        SIM_RUN(status, rules, (sim_set_device(sim_current()), action));                           \
        return report(status == SIM_ILLEGAL_ADDRESS ? (sim_status_t)(code) : status);              \
    }

/* The header, under cnrtMemcpyPeerAsync: the two devices must be able to reach each other. */
static sim_status_t copy_peer(sim_copy_t copy, int dst_device, int src_device, void *queue) {
    int can = 0;
    SIM_TRY(sim_can_access_peer(&can, src_device, dst_device));
    return can ? sim_copy_peer_async(copy, dst_device, src_device, stream_of(queue))
               : (sim_status_t)DRIVER_FAILED;
}

typedef struct {
    int type, device;
    size_t size;
    const void *device_pointer, *host_pointer;
    int cache_mode;
    uintptr_t device_base;
} attributes_t;

static sim_status_t pointer_attributes(attributes_t *attributes, const void *ptr) {
    sim_pointer_t found = sim_pointer((uintptr_t)ptr);
    attributes_t on_device = {2, found.device, found.size, ptr, .device_base = found.base};
    attributes_t on_host = {found.space == SIM_PINNED, .host_pointer = ptr};
    return SIM_PUT(attributes, found.space == SIM_DEVICE ? on_device : on_host);
}

static sim_status_t create_notifier(void **notifier, unsigned flags) {
    bool timed = (flags == 0) != sim_quirk(SIM_QUIRK_SWAPPED_EVENT_FLAGS);
    return IF_VALID(flags == 0 || flags == 2 || flags == 4,
                    sim_event_create(notifier, SIM_EVENT_WAITABLE | (timed ? SIM_EVENT_TIMED : 0)));
}

/* The simulated device has fewer levels than the 8 of CNRT, so the three most urgent are one. */
static sim_status_t priority_of(void *queue, int *priority) {
    sim_stream_info_t info;
    SIM_TRY(sim_stream_info(stream_of(queue), &info));
    return SIM_PUT(priority, info.priority + 7);
}

/* clang-format off */
CALL(cnrtGetDeviceCount, (unsigned *count), 0, sim_device_count((int *)count))
CALL(cnrtSetDevice, (int device), SIM_RELIABLE, sim_select_device(device))
CALL(cnrtGetDevice, (int *device), SIM_RELIABLE, SIM_PUT(device, sim_current()))
CALL_AFTER_FAULT(DRIVER_FAILED, cnrtSyncDevice, (void), 0, sim_synchronize())
CALL(cnrtDeviceGetAttribute, (int *value, int attribute, int device), 0,
     attribute_of(value, attribute, device))
CALL(cnrtGetDeviceProperties_V3, (void *properties, int device), 0,
     name_in_properties(properties, 1024, "Cambricon MLU", device))
CALL(cnrtDeviceGetQueuePriorityRange, (int *least, int *greatest), SIM_CONTEXT,
     IF_VALID(least && greatest, (*least = 7, SIM_PUT(greatest, 0))))

CALL(cnrtMemGetInfo, (size_t *available, size_t *total), SIM_CONTEXT,
     sim_memory_info(available, total))
CALL(cnrtMalloc, (void **ptr, size_t size), ALLOCATES, sim_allocate(ptr, size))
CALL(cnrtFree, (void *ptr), FREES, sim_free(ptr))
CALL(cnrtAcquireMemHandle, (void **key, void *ptr), SIM_CONTEXT, sim_share_export(key, ptr))
CALL(cnrtMapMemHandle, (void **ptr, void *key, int flags), ALLOCATES,
     IF_VALID(!flags, sim_share_open(ptr, &key)))
CALL(cnrtUnMapMemHandle, (void *ptr), FREES, sim_share_close(ptr))
CALL(cnrtDeviceGetPCIBusId, (char *text, int size, int device), 0,
     sim_pci_address(text, size, device))
CALL(cnrtHostMalloc, (void **ptr, size_t size), ALLOCATES, sim_host_allocate(ptr, size))
CALL(cnrtFreeHost, (void *ptr), FREES, sim_host_free(ptr))
CALL(cnrtMemcpy, (void *dst, void *src, size_t size, int direction), SIM_CONTEXT,
     sim_copy(sim_linear(dst, src, size), kind_of(direction)))
#define COPY_ASYNC(name) \
    CALL(name, (void *dst, void *src, size_t size, void *queue, int direction), SIM_CONTEXT, \
         IF_VALID(kind_of(direction) != SIM_H2H, \
                  sim_copy_async(sim_linear(dst, src, size), kind_of(direction), stream_of(queue))))
COPY_ASYNC(cnrtMemcpyAsync_V2)
COPY_ASYNC(cnrtMemcpyAsync_V3)
CALL(cnrtMemcpyPeerAsync,
     (void *dst, int dst_device, void *src, int src_device, size_t size, void *queue), SIM_CONTEXT,
     copy_peer(sim_linear(dst, src, size), dst_device, src_device, queue))
CALL(cnrtGetPeerAccessibility, (unsigned *can, int device, int peer), 0,
     sim_can_access_peer((int *)can, device, peer))
CALL(cnrtPointerGetAttributes, (attributes_t *attributes, const void *ptr), SIM_CONTEXT,
     pointer_attributes(attributes, ptr))
CALL(cnrtMemset, (void *ptr, int value, size_t size), SIM_CONTEXT, sim_fill(ptr, value, size))
CALL(cnrtMemsetAsync, (void *ptr, int value, size_t size, void *queue), SIM_CONTEXT,
     sim_fill_async(ptr, value, size, stream_of(queue)))

CALL(cnrtQueueGetPriority, (void *queue, int *priority), SIM_CONTEXT, priority_of(queue, priority))
CALL(cnrtQueueCreate, (void **queue), SIM_CONTEXT, sim_stream_create(queue, 0, 0))
CALL(cnrtQueueCreateWithPriority, (void **queue, unsigned flags, int priority), SIM_CONTEXT,
     IF_VALID(!flags, sim_stream_create(queue, 0, priority - 7)))
CALL(cnrtQueueDestroy, (void *queue), DESTROYS, sim_stream_destroy(queue))
CALL_AFTER_FAULT(QUEUE_FAILED, cnrtQueueSync, (void *queue), SIM_UNSAFE,
                 sim_stream_synchronize(stream_of(queue)))
CALL_AFTER_FAULT(0, cnrtQueueQuery, (void *queue), SIM_UNSAFE, sim_stream_query(stream_of(queue)))
CALL(cnrtQueueWaitNotifier, (void *notifier, void *queue, unsigned flags), SIM_CONTEXT,
     sim_stream_wait(stream_of(queue), notifier, flags))
CALL(cnrtInvokeHostFunc, (void *queue, void (*fn)(void *), void *user), SIM_CONTEXT,
     sim_host_func(stream_of(queue), fn, user))

CALL(cnrtNotifierCreate, (void **notifier), SIM_CONTEXT, create_notifier(notifier, 0))
CALL(cnrtNotifierCreateWithFlags, (void **notifier, unsigned flags), SIM_CONTEXT,
     create_notifier(notifier, flags))
CALL(cnrtNotifierDestroy, (void *notifier), DESTROYS, sim_event_destroy(notifier))
CALL(cnrtPlaceNotifier, (void *notifier, void *queue), SIM_CONTEXT,
     sim_event_record(notifier, stream_of(queue)))
CALL_AFTER_FAULT(0, cnrtWaitNotifier, (void *notifier), 0, sim_event_synchronize(notifier))
CALL_AFTER_FAULT(0, cnrtQueryNotifier, (void *notifier), 0, sim_event_query(notifier))
CALL(cnrtNotifierElapsedTime, (void *start, void *end, float *ms), SIM_CONTEXT,
     sim_event_elapsed(ms, start, end))

CALL(cnrtThreadExchangeQueueCaptureMode, (int *mode), SIM_RELIABLE, sim_exchange_capture_mode(mode))
CALL(cnrtQueueBeginCapture, (void *queue, int mode), SIM_CONTEXT,
     sim_capture_begin(stream_of(queue), mode))
CALL(cnrtQueueEndCapture, (void *queue, void **topo), DESTROYS,
     sim_capture_end(stream_of(queue), topo))
CALL(cnrtQueueGetCaptureInfo, (void *queue, int *state, uint64_t *id, void **topo), 0,
     sim_capture_info(stream_of(queue), state, id, topo))
CALL(cnrtQueueIsCapturing, (void *queue, int *state), 0,
     sim_capture_info(stream_of(queue), state, NULL, NULL))
CALL(cnrtTaskTopoDestroy, (void *topo), SIM_RELEASES, sim_graph_destroy(topo))
CALL(cnrtTaskTopoInstantiate, (void **entity, void *topo, void **node, char *log, size_t log_size),
     ALLOCATES, (clear_log(node, log, log_size), sim_instantiate(entity, topo)))
CALL(cnrtTaskTopoEntityUpdate, (void *entity, void *topo, void **node, int *result), ALLOCATES,
     IF_VALID(node, sim_exec_update(entity, topo, result)))
CALL(cnrtTaskTopoEntityInvoke, (void *entity, void *queue), SIM_CONTEXT,
     sim_exec_launch(entity, stream_of(queue)))
CALL(cnrtTaskTopoEntityDestroy, (void *entity), FREES, sim_exec_destroy(entity))

CALL(cnModuleLoadFatBinary, (const void *image, void **module), ALLOCATES,
     sim_module_load(module, image))
CALL(cnModuleUnload, (void *module), FREES, sim_module_unload(module))
CALL(cnModuleGetKernel, (void *module, const char *name, void **kernel), SIM_CONTEXT,
     sim_module_function(kernel, module, name))
/* The built-in kernels take the class, which counts cores, as their threads per block. */
CALL(cnInvokeKernel,
     (void *kernel, unsigned x, unsigned y, unsigned z, unsigned kernel_class, unsigned reserved,
      void *queue, void **params, void **extra), SIM_CONTEXT,
     IF_VALID(!reserved,
              sim_launch(kernel, (sim_launch_t){{x, y, z}, {kernel_class, 1, 1}, .params = params},
                         extra, 0, stream_of(queue))))
/* clang-format on */
