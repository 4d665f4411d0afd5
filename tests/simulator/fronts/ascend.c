/* Huawei's libacl_rt.so. */
#include <stdatomic.h>

#include "fronts/call.h"

const sim_traits_t sim_traits = {.needs_init = true,
                                 .own_device_only = true,
                                 .unordered_default = true,
                                 .blocking_calls_race = true,
                                 .pageable_blocks = true,
                                 .alignment = 64};

enum { REPEATED_INIT = 100002, INTERNAL_ERROR = 507899, HBM = 1 };

static const pair_t codes[] = {
    {SIM_OK, 0},
    {SIM_NOT_INITIALIZED, 100001},
    {SIM_INVALID_VALUE, 107000},
    {SIM_INVALID_IMAGE, 107000},
    {SIM_LAUNCH_OUT_OF_RESOURCES, 107000},
    {SIM_INVALID_DEVICE, 107001},
    {SIM_INVALID_CONTEXT, 107002},
    {SIM_INVALID_HANDLE, 107017},
    {SIM_STREAM_CAPTURE_ISOLATION, 107024},
    {SIM_STREAM_CAPTURE_UNJOINED, 107025},
    {SIM_STREAM_CAPTURE_MERGE, 107027},
    {SIM_STREAM_CAPTURE_UNSUPPORTED, 107027},
    {SIM_CAPTURED_EVENT, 107028},
    {SIM_ILLEGAL_STATE, 107029},
    {SIM_STREAM_CAPTURE_IMPLICIT, 107031},
    {SIM_STREAM_CAPTURE_UNMATCHED, 107036},
    {SIM_STREAM_CAPTURE_WRONG_THREAD, 107038},
    {SIM_NOT_FOUND, 107042},
    {SIM_NOT_SUPPORTED, 207000},
    {SIM_OUT_OF_MEMORY, 207001},
    {SIM_NO_DEVICE, 207004},
    {SIM_ILLEGAL_ADDRESS, 507015},
    {SIM_STREAM_CAPTURE_INVALIDATED, 507903},
};

static _Thread_local int last_error;
static _Thread_local const char *message;

static int report(sim_status_t status) {
    int code = renumbered(status, LOOK_UP(codes, status, INTERNAL_ERROR));
    if (code) {
        last_error = code;
        message = sim_status_name(status);
    }
    return code;
}

SIM_EXPORT const char *aclGetRecentErrMsg(void) {
    const char *text = message;
    message = NULL;
    return text;
}

SIM_EXPORT int aclrtGetLastError(int level) {
    int code = level ? report(SIM_INVALID_VALUE) : last_error;
    last_error = 0;
    return code;
}

SIM_EXPORT const char *aclrtGetSocName(void) { return "Simulated Ascend NPU"; }

SIM_EXPORT int aclInit(const char *configuration) {
    static atomic_flag initialized = ATOMIC_FLAG_INIT;
    SIM_RUN(status, SIM_ANY_TIME, IF_VALID(!configuration || !*configuration, sim_init()));
    return !status && atomic_flag_test_and_set(&initialized) ? REPEATED_INIT : report(status);
}

static sim_status_t device_info(uint32_t device, int attribute, int64_t *value) {
    SIM_TRY(sim_check_device((int)device));
    if (attribute == 101 || attribute == 201) {
        return SIM_PUT(value, attribute == 101 ? SIM_PROCESSORS : 2 * SIM_PROCESSORS);
    }
    return IF_VALID(attribute == 301, SIM_PUT(value, (int64_t)sim_total_bytes()));
}

static char contexts[SIM_DEVICE_COUNT];

static sim_status_t set_context(const char *context) {
    uintptr_t device = (uintptr_t)context - (uintptr_t)contexts;
    return device < SIM_DEVICE_COUNT ? sim_select_device((int)device) : SIM_INVALID_CONTEXT;
}

static sim_status_t memory_info(int memory, size_t *available, size_t *total) {
    SIM_TRY(sim_memory_info(available, total));
    if (memory != HBM) {
        *available = *total = 0;
    }
    return SIM_OK;
}

/* A query succeeds either way, and answers through a parameter. */
static sim_status_t answer(sim_status_t status, int *out, int if_done) {
    if (status != SIM_OK && status != SIM_NOT_READY) {
        return status;
    }
    bool done = (status == SIM_OK) != sim_quirk(SIM_QUIRK_OTHER_NOT_READY);
    return SIM_PUT(out, done ? if_done : !if_done);
}

static sim_status_t create_event(void **event, uint32_t flags) {
    bool swapped = sim_quirk(SIM_QUIRK_SWAPPED_EVENT_FLAGS);
    unsigned abilities =
        (flags & 1 ? SIM_EVENT_WAITABLE : 0) | ((flags & 8) ? (swapped ? 0 : SIM_EVENT_TIMED) : 0);
    return IF_VALID(flags && !(flags & ~(1U | 2U | 8U)), sim_event_create(event, abilities));
}

/* There is no step between a capture and its executable. */
static sim_status_t end_capture(void *stream, void **instance) {
    void *graph = NULL;
    SIM_TRY(sim_capture_end(stream, &graph));
    sim_status_t status = graph ? sim_instantiate(instance, graph) : SIM_OK;
    (void)sim_graph_destroy(graph);
    return status;
}

#define KIND(kind) ((unsigned)(kind) > 4 ? SIM_BAD_KIND : (sim_kind_t)(kind))
#define WITH_CONTEXT(action) (sim_current() < 0 ? SIM_INVALID_CONTEXT : (action))

/* clang-format off */
CALL(aclrtGetDeviceCount, (uint32_t *count), 0, sim_device_count((int *)count))
CALL(aclrtSetDevice, (int32_t device), SIM_RELIABLE, sim_set_device(device))
CALL(aclrtGetDevice, (int32_t *device), SIM_RELIABLE, WITH_CONTEXT(SIM_PUT(device, sim_current())))
CALL(aclrtGetCurrentContext, (char **context), SIM_RELIABLE,
     WITH_CONTEXT(SIM_PUT(context, &contexts[sim_current()])))
CALL(aclrtSetCurrentContext, (const char *context), SIM_RELIABLE, set_context(context))
CALL(aclrtSynchronizeDevice, (void), SIM_CONTEXT, sim_synchronize())
CALL(aclrtGetDeviceInfo, (uint32_t device, int attribute, int64_t *value), 0,
     device_info(device, attribute, value))

CALL(aclrtGetMemInfo, (int memory, size_t *available, size_t *total), SIM_CONTEXT,
     memory_info(memory, available, total))
CALL(aclrtMalloc, (void **ptr, size_t size, unsigned policy), ALLOCATES,
     IF_VALID(policy < 6, sim_allocate(ptr, size)))
CALL(aclrtFree, (void *ptr), FREES, IF_VALID(ptr, sim_free(ptr)))
CALL(aclrtMallocHost, (void **ptr, size_t size), ALLOCATES, sim_host_allocate(ptr, size))
CALL(aclrtFreeHost, (void *ptr), FREES, sim_host_free(ptr))
CALL(aclrtMemcpy, (void *dst, size_t room, const void *src, size_t size, int kind), SIM_CONTEXT,
     IF_VALID(size <= room, sim_copy(sim_linear(dst, src, size), KIND(kind))))
CALL(aclrtMemcpyAsync,
     (void *dst, size_t room, const void *src, size_t size, int kind, void *stream), SIM_CONTEXT,
     KIND(kind) == SIM_H2H
         ? SIM_NOT_SUPPORTED
         : IF_VALID(size <= room, sim_copy_async(sim_linear(dst, src, size), KIND(kind), stream)))
CALL(aclrtMemset, (void *ptr, size_t room, int32_t value, size_t size), SIM_CONTEXT,
     IF_VALID(size <= room, sim_fill(ptr, value, size)))
CALL(aclrtMemsetAsync, (void *ptr, size_t room, int32_t value, size_t size, void *stream),
     SIM_CONTEXT, IF_VALID(size <= room, sim_fill_async(ptr, value, size, stream)))

CALL(aclrtCreateStream, (void **stream), SIM_CONTEXT, sim_stream_create(stream, 0, 0))
CALL(aclrtDestroyStream, (void *stream), DESTROYS, sim_stream_destroy(stream))
CALL(aclrtSynchronizeStream, (void *stream), WAITS, sim_stream_synchronize(stream))
CALL(aclrtStreamQuery, (void *stream, int *state), WAITS,
     answer(sim_stream_query(stream), state, 0))
CALL(aclrtStreamWaitEvent, (void *stream, void *event), SIM_CONTEXT,
     sim_stream_wait(stream, event, 0))
CALL(aclrtLaunchHostFunc, (void *stream, void (*fn)(void *), void *user), SIM_CONTEXT,
     sim_host_func(stream, fn, user))

CALL(aclrtCreateEvent, (void **event), SIM_CONTEXT, create_event(event, 1 | 8))
CALL(aclrtCreateEventExWithFlag, (void **event, uint32_t flags), SIM_CONTEXT,
     create_event(event, flags))
CALL(aclrtDestroyEvent, (void *event), DESTROYS, sim_event_destroy(event))
CALL(aclrtRecordEvent, (void *event, void *stream), SIM_CONTEXT, sim_event_record(event, stream))
CALL(aclrtSynchronizeEvent, (void *event), SIM_CONTEXT, sim_event_synchronize(event))
CALL(aclrtQueryEventStatus, (void *event, int *state), SIM_CONTEXT,
     answer(sim_event_query(event), state, 1))
CALL(aclrtEventElapsedTime, (float *ms, void *start, void *end), SIM_CONTEXT,
     sim_event_elapsed(ms, start, end))

CALL(aclmdlRICaptureThreadExchangeMode, (int *mode), SIM_RELIABLE, sim_exchange_capture_mode(mode))
CALL(aclmdlRICaptureBegin, (void *stream, int mode), SIM_CONTEXT, sim_capture_begin(stream, mode))
CALL(aclmdlRICaptureGetInfo, (void *stream, int *state, void **instance), SIM_CONTEXT,
     sim_capture_info(stream, state, NULL, instance))
CALL(aclmdlRICaptureEnd, (void *stream, void **instance), DESTROYS, end_capture(stream, instance))
CALL(aclmdlRIExecuteAsync, (void *instance, void *stream), SIM_CONTEXT,
     sim_exec_launch(instance, stream))
CALL(aclmdlRIDestroy, (void *instance), FREES, sim_exec_destroy(instance))

CALL(aclrtBinaryLoadFromData, (const char *image, size_t size, const void *options, void **binary),
     ALLOCATES, IF_VALID(size && !options, sim_module_load(binary, image)))
CALL(aclrtBinaryUnLoad, (void *binary), FREES, sim_module_unload(binary))
CALL(aclrtBinaryGetFunction, (void *binary, const char *name, void **function), SIM_CONTEXT,
     sim_module_function(function, binary, name))
/* A launch has no threads, so the built-in kernels take each block for as many as there can be. */
CALL(aclrtLaunchKernelWithHostArgs,
     (void *function, uint32_t blocks, void *stream, void *options, void *args, size_t args_size,
      void *placeholders, size_t placeholder_count), SIM_CONTEXT,
     IF_VALID(!options && !placeholders && !placeholder_count,
              sim_launch(function, (sim_launch_t){{blocks, 1, 1}, {SIM_MAX_THREADS, 1, 1},
                                                  .packed = args, .packed_size = args_size},
                         NULL, 0, stream)))
/* clang-format on */
