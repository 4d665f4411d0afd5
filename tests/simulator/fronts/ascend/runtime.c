/* Huawei's libacl_rt.so, with one operator of libopapi.so. The rules name their places in
 * hicann/runtime at 681ef761. */
#include <stdatomic.h>

#include "fronts/call.h"
#include "fronts/notes.h"
#include "instances.h"

const sim_traits_t sim_traits = {.needs_init = true,
                                 .own_device_only = true,
                                 .unordered_default = true,
                                 .blocking_calls_race = true,
                                 .pageable_blocks = true,
                                 .alignment = 64};

enum {
    REPEATED_INIT = 100002,
    FIRST_OWN_CODE = 100000,
    COPY_WOULD_BLOCK = 107041,
    INTERNAL_ERROR = 507899,
    HBM = 1
};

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
    int code =
        renumbered(status, LOOK_UP(codes, status,
                                   (int)status >= FIRST_OWN_CODE ? (int)status : INTERNAL_ERROR));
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

SIM_EXPORT int aclrtPeekAtLastError(int level) {
    return level ? report(SIM_INVALID_VALUE) : last_error;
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

/* Each device has its default context, and room for one more. */
static char contexts[2 * SIM_DEVICE_COUNT];
static _Thread_local bool in_extra_context;

typedef struct {
    uintptr_t stream;
    const char *context;
} owner_t;

static list_t owners;

static char *current_context(void) {
    return &contexts[sim_current() + (in_extra_context ? SIM_DEVICE_COUNT : 0)];
}

static sim_status_t set_context(const char *context) {
    uintptr_t index = (uintptr_t)context - (uintptr_t)contexts;
    SIM_TRY(index < sizeof contexts ? sim_select_device((int)index % SIM_DEVICE_COUNT)
                                    : SIM_INVALID_CONTEXT);
    in_extra_context = index >= SIM_DEVICE_COUNT;
    return SIM_OK;
}

static sim_status_t set_device(int device, bool extra_context) {
    SIM_TRY(sim_set_device(device));
    in_extra_context = extra_context;
    *current_context() = true;
    return SIM_OK;
}

static sim_status_t create_stream(void **stream) {
    SIM_TRY(sim_stream_create(stream, 0, 0));
    ((owner_t *)note_take(&owners, (uintptr_t)*stream, sizeof(owner_t)))->context =
        current_context();
    return SIM_OK;
}

/* Stream::GetError: a fault is reported once, and later work runs. */
static sim_status_t once(sim_status_t status) {
    if (status == SIM_ILLEGAL_ADDRESS) {
        sim.devices[sim_current()].fault = SIM_OK;
        sim.devices[sim_current()].doomed = false;
    }
    return status;
}

/* ApiImpl::DeviceSynchronize waits for the current context alone. */
static sim_status_t synchronize_context(void) {
    if (!contexts[SIM_DEVICE_COUNT + sim_current()]) {
        return sim_synchronize();
    }
    for (size_t i = 0; i < owners.count; i++) {
        const owner_t *owner = owners.items[i];
        SIM_TRY(owner->context == current_context() ? sim_stream_synchronize((void *)owner->stream)
                                                    : SIM_OK);
    }
    return sim_stream_synchronize(NULL);
}

typedef struct {
    uint32_t device;
    int place;
    uint32_t page_bytes, reserved[4];
} attributes_t;

static sim_status_t pointer_attributes(const void *ptr, attributes_t *attributes) {
    static const int places[] = {[SIM_PINNED] = 0, [SIM_DEVICE] = 1, [SIM_PAGEABLE] = 2};
    sim_pointer_t found = sim_pointer((uintptr_t)ptr);
    return SIM_PUT(attributes,
                   ((attributes_t){(uint32_t)found.device, .place = places[found.space]}));
}

/* ApiErrorDecorator::MemcpyAsync: a copy of pageable memory is a blocking one. So it cannot be
 * captured, the capture modes prohibit it, and it runs even during an update. */
static sim_status_t copy_async(sim_copy_t copy, sim_kind_t kind, void *handle) {
    stream_t *stream = NULL;
    SIM_TRY(kind == SIM_H2H ? SIM_NOT_SUPPORTED : stream_find(handle, &stream));
    if (sim_pointer(copy.dst).space != SIM_PAGEABLE &&
        sim_pointer(copy.src).space != SIM_PAGEABLE) {
        SIM_TRY(admit_other_work(handle));
    } else if (stream->capture) {
        return SIM_INVALID_VALUE;
    } else if (capture_check_unsafe()) {
        return (sim_status_t)COPY_WOULD_BLOCK;
    }
    return sim_copy_async(copy, kind, handle);
}

/* ApiErrorDecorator::CheckArgs wants arguments, whether or not the kernel has parameters. A launch
 * has no threads, so the built-in kernels take each block for as many as there can be. */
static sim_status_t launch(void *function, uint32_t blocks, void *stream, void *args, size_t size) {
    size_t offset;
    SIM_TRY(IF_VALID(args && size, before_kernel(stream)));
    bool has_parameters = sim_function_param(function, 0, &offset, NULL) == SIM_OK;
    sim_launch_t kernel = {{blocks, 1, 1},
                           {SIM_MAX_THREADS, 1, 1},
                           .packed = args,
                           .packed_size = has_parameters ? size : 0};
    return after_kernel(stream, sim_launch(function, kernel, NULL, 0, stream));
}

/* A tensor is a row of int32, and the plan of a fill is a tensor with its value. */
typedef struct {
    void *data;
    size_t bytes;
    int32_t value;
} operand_t;

enum { INT32 = 3, WORKSPACE_BYTES = 64 };

static operand_t *new_operand(operand_t operand) {
    return memcpy(sim_new(sizeof operand), &operand, sizeof operand);
}

SIM_EXPORT void *aclCreateTensor(const int64_t *shape, uint64_t rank, int type,
                                 const int64_t *strides, int64_t offset, int format,
                                 const int64_t *storage_shape, uint64_t storage_rank, void *data) {
    bool is_row = rank == 1 && storage_rank == 1 && *storage_shape == *shape && *strides == 1;
    return is_row && type == INT32 && !offset && format == 2
               ? new_operand((operand_t){data, .bytes = (size_t)*shape * sizeof(int32_t)})
               : NULL;
}

SIM_EXPORT void *aclCreateScalar(const int32_t *value, int type) {
    return type == INT32 ? new_operand((operand_t){.value = *value}) : NULL;
}

SIM_EXPORT int aclDestroyTensor(void *tensor) {
    free(tensor);
    return 0;
}

SIM_EXPORT int aclDestroyScalar(void *scalar) { return aclDestroyTensor(scalar); }

SIM_EXPORT int aclnnInplaceFillScalarGetWorkspaceSize(const operand_t *tensor,
                                                      const operand_t *scalar,
                                                      uint64_t *workspace_bytes, operand_t **plan) {
    static _Thread_local operand_t planned;
    planned = (operand_t){tensor->data, tensor->bytes, scalar->value};
    *plan = &planned;
    *workspace_bytes = WORKSPACE_BYTES;
    return 0;
}

static sim_status_t fill_by_kernel(const operand_t *plan, void *stream) {
    SIM_TRY(before_kernel(stream));
    return after_kernel(stream, sim_fill_async(plan->data, plan->value, plan->bytes, stream));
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

#define KIND(kind) ((unsigned)(kind) > 4 ? SIM_BAD_KIND : (sim_kind_t)(kind))
#define OTHER_WORK(stream, action) (admit_other_work(stream) ?: (action))
#define WITH_CONTEXT(action) (sim_current() < 0 ? SIM_INVALID_CONTEXT : (action))

/* clang-format off */
CALL(aclrtGetDeviceCount, (uint32_t *count), 0, sim_device_count((int *)count))
CALL(aclrtSetDevice, (int32_t device), SIM_RELIABLE, set_device(device, false))
CALL(aclrtCreateContext, (char **context, int32_t device), 0,
     set_device(device, true) ?: SIM_PUT(context, current_context()))
CALL(aclrtGetDevice, (int32_t *device), SIM_RELIABLE, WITH_CONTEXT(SIM_PUT(device, sim_current())))
CALL(aclrtGetCurrentContext, (char **context), SIM_RELIABLE,
     WITH_CONTEXT(SIM_PUT(context, current_context())))
CALL(aclrtSetCurrentContext, (const char *context), SIM_RELIABLE, set_context(context))
CALL(aclrtSynchronizeDevice, (void), SIM_CONTEXT, once(synchronize_context()))
CALL(aclrtGetDeviceInfo, (uint32_t device, int attribute, int64_t *value), 0,
     device_info(device, attribute, value))

CALL(aclrtGetMemInfo, (int memory, size_t *available, size_t *total), SIM_CONTEXT,
     memory_info(memory, available, total))
CALL(aclrtMalloc, (void **ptr, size_t size, unsigned policy), ALLOCATES,
     IF_VALID(policy < 6, sim_allocate(ptr, size)))
CALL(aclrtFree, (void *ptr), FREES, IF_VALID(ptr, sim_free(ptr)))
/* An import is closed by its key, so this front keeps one at a time. */
static void *imported;
static char imported_key[8];

static sim_status_t close_key(const char *key) {
    void *ptr = imported && memcmp(key, imported_key, sizeof imported_key) == 0 ? imported : NULL;
    imported = ptr ? NULL : imported;
    return ptr ? sim_share_close(ptr) : SIM_OK;
}

CALL(aclrtIpcMemGetExportKey, (void *ptr, size_t size, char *key, size_t length, uint64_t flags),
     SIM_CONTEXT, IF_VALID(size && length == 65 && flags == 1, sim_share_export(key, ptr)))
CALL(aclrtIpcMemImportByKey, (void **ptr, const char *key, uint64_t flags), ALLOCATES,
     flags > 1 || sim_share_open(&imported, memcpy(imported_key, key, sizeof imported_key))
         ? SIM_INVALID_VALUE : SIM_PUT(ptr, imported))
CALL(aclrtIpcMemClose, (const char *key), DESTROYS, close_key(key))
CALL(aclrtDeviceGetPCIBusId, (int device, char *text, int size), 0,
     sim_pci_address(text, size, device))
CALL(aclrtMallocHost, (void **ptr, size_t size), ALLOCATES, sim_host_allocate(ptr, size))
CALL(aclrtFreeHost, (void *ptr), FREES, sim_host_free(ptr))
CALL(aclrtMemcpy, (void *dst, size_t room, const void *src, size_t size, int kind), SIM_CONTEXT,
     IF_VALID(size <= room, sim_copy(sim_linear(dst, src, size), KIND(kind))))
CALL(aclrtMemcpyAsync,
     (void *dst, size_t room, const void *src, size_t size, int kind, void *stream), SIM_CONTEXT,
     IF_VALID(size <= room, copy_async(sim_linear(dst, src, size), KIND(kind), stream)))
CALL(aclrtPointerGetAttributes, (const void *ptr, attributes_t *attributes), SIM_CONTEXT,
     pointer_attributes(ptr, attributes))
CALL(aclrtMemGetAddressRange, (const void *ptr, uintptr_t *base, size_t *size), SIM_CONTEXT,
     address_range(ptr, base, size))
CALL(aclrtMemset, (void *ptr, size_t room, int32_t value, size_t size), SIM_CONTEXT,
     IF_VALID(size <= room, sim_fill(ptr, value, size)))
CALL(aclrtMemsetAsync, (void *ptr, size_t room, int32_t value, size_t size, void *stream),
     SIM_CONTEXT,
     IF_VALID(size <= room, OTHER_WORK(stream, sim_fill_async(ptr, value, size, stream))))

CALL(aclrtCreateStream, (void **stream), SIM_CONTEXT, create_stream(stream))
CALL(aclrtDestroyStream, (void *stream), DESTROYS,
     (note_drop(&owners, (uintptr_t)stream), sim_stream_destroy(stream)))
CALL(aclrtSynchronizeStream, (void *stream), WAITS, once(sim_stream_synchronize(stream)))
CALL(aclrtStreamQuery, (void *stream, int *state), WAITS,
     answer(sim_stream_query(stream), state, 0))
CALL(aclrtStreamWaitEvent, (void *stream, void *event), SIM_CONTEXT,
     OTHER_WORK(stream, sim_stream_wait(stream, event, 0)))
CALL(aclrtLaunchHostFunc, (void *stream, void (*fn)(void *), void *user), SIM_CONTEXT,
     OTHER_WORK(stream, sim_host_func(stream, fn, user)))

CALL(aclrtCreateEvent, (void **event), SIM_CONTEXT, create_event(event, 1 | 8))
CALL(aclrtCreateEventExWithFlag, (void **event, uint32_t flags), SIM_CONTEXT,
     create_event(event, flags))
CALL(aclrtDestroyEvent, (void *event), DESTROYS, sim_event_destroy(event))
CALL(aclrtRecordEvent, (void *event, void *stream), SIM_CONTEXT,
     OTHER_WORK(stream, sim_event_record(event, stream)))
CALL(aclrtSynchronizeEvent, (void *event), SIM_CONTEXT, sim_event_synchronize(event))
CALL(aclrtQueryEventStatus, (void *event, int *state), SIM_CONTEXT,
     answer(sim_event_query(event), state, 1))
CALL(aclrtEventElapsedTime, (float *ms, void *start, void *end), SIM_CONTEXT,
     sim_event_elapsed(ms, start, end))

CALL(aclmdlRICaptureThreadExchangeMode, (int *mode), SIM_RELIABLE, sim_exchange_capture_mode(mode))
CALL(aclmdlRICaptureBegin, (void *stream, int mode), SIM_CONTEXT, sim_capture_begin(stream, mode))
CALL(aclmdlRICaptureGetInfo, (void *stream, int *state, void **instance), SIM_CONTEXT,
     sim_capture_info(stream, state, NULL, instance))
CALL(aclmdlRICaptureEnd, (void *stream, void **instance), DESTROYS,
     instance_end_capture(stream, instance))
CALL(aclmdlRIExecuteAsync, (void *instance, void *stream), SIM_CONTEXT,
     instance_launch(instance, stream))
CALL(aclmdlRIDestroy, (void *instance), FREES, instance_destroy(instance))
CALL(aclmdlRICaptureTaskGrpBegin, (void *stream), SIM_CONTEXT, group_begin(stream))
CALL(aclmdlRICaptureTaskGrpEnd, (void *stream, void **group), DESTROYS, group_end(stream, group))
CALL(aclmdlRICaptureTaskUpdateBegin, (void *stream, void *group), SIM_CONTEXT,
     update_begin(stream, group))
CALL(aclmdlRICaptureTaskUpdateEnd, (void *stream), DESTROYS, update_end(stream))

CALL(aclrtBinaryLoadFromData, (const char *image, size_t size, const void *options, void **binary),
     ALLOCATES, IF_VALID(size && !options, sim_module_load(binary, image)))
CALL(aclrtBinaryUnLoad, (void *binary), FREES, sim_module_unload(binary))
CALL(aclrtBinaryGetFunction, (void *binary, const char *name, void **function), SIM_CONTEXT,
     sim_module_function(function, binary, name))
CALL(aclrtLaunchKernelWithHostArgs,
     (void *function, uint32_t blocks, void *stream, void *options, void *args, size_t args_size,
      void *placeholders, size_t placeholder_count), SIM_CONTEXT,
     IF_VALID(!options && !placeholders && !placeholder_count,
              launch(function, blocks, stream, args, args_size)))
CALL(aclnnInplaceFillScalar, (void *workspace, uint64_t bytes, operand_t *plan, void *stream),
     SIM_CONTEXT,
     IF_VALID(sim_pointer((uintptr_t)workspace).space == SIM_DEVICE && bytes == WORKSPACE_BYTES,
              fill_by_kernel(plan, stream)))
/* clang-format on */
