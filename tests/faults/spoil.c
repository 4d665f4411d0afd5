#include "faults/spoil.h"

#include "support/testing.h"

typedef struct {
    infinirtStream_t stream;
    infinirtEvent_t event;
    infinirtKernel_t kernel;
    infinirtModule_t module;
    infinirtGraph_t graph;
    infinirtGraphExec_t exec;
    infinirtRecording_t recording;
    char *memory[OWNER_KINDS];
} objects;

static objects live, stale;
static infinirtStream_t recording_stream, capturing_stream;
static _Alignas(4096) char host_pages[3][4096];

static size_t countdown;
static const char *chosen;

void spoil_choose(size_t index) {
    countdown = index;
    chosen = NULL;
}

const char *spoil_chosen(void) { return chosen; }

static bool is_chosen(const char *what) {
    if (chosen || countdown--) {
        return false;
    }
    chosen = what;
    return true;
}

#define OFFER(value)                                                                               \
    if (is_chosen(#value)) {                                                                       \
        return value;                                                                              \
    }
#define SPOIL(assignment)                                                                          \
    if (is_chosen(#assignment)) {                                                                  \
        assignment;                                                                                \
    }

static infinirtStream_t new_stream(void) {
    infinirtStream_t stream = NULL;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    return stream;
}

static objects create(char *page) {
    objects made = {.stream = new_stream(), .kernel = axpb_create(), .memory[REGISTERED] = page};
    assert_ok(infinirtEventCreate(&made.event));
    assert_ok(infinirtEventRecord(made.event, made.stream));
    assert_ok(infinirtMalloc((void **)&made.memory[FROM_MALLOC], BYTES));
    assert_ok(infinirtMallocAsync((void **)&made.memory[FROM_POOL], BYTES, made.stream));
    assert_ok(infinirtMallocHost((void **)&made.memory[FROM_HOST], BYTES));
    assert_ok(infinirtMemReserve((void **)&made.memory[RESERVED], GRANULE));
    assert_ok(infinirtHostRegister(page, sizeof *host_pages));
    if (!testing_cpu()) {
        assert_ok(infinirtModuleLoad(&made.module, axpb_image(), strlen(axpb_image())));
    }
    assert_ok(infinirtStreamBeginCapture(made.stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED));
    assert_ok(infinirtStreamEndCapture(made.stream, &made.graph));
    assert_ok(infinirtGraphInstantiate(&made.exec, made.graph, NULL, NULL, 0));
    assert_ok(infinirtRecordBegin(made.stream));
    assert_ok(infinirtMemsetAsync(made.memory[FROM_MALLOC], 0, BYTES, made.stream));
    assert_ok(infinirtRecordEnd(made.stream, &made.recording));
    assert_ok(infinirtStreamSynchronize(made.stream));
    return made;
}

/* The swept call may have destroyed any one of them already. */
static void destroy(const objects *all) {
    infinirtStreamDestroy(all->stream);
    infinirtEventDestroy(all->event);
    infinirtKernelDestroy(all->kernel);
    infinirtModuleUnload(all->module);
    infinirtGraphDestroy(all->graph);
    infinirtGraphExecDestroy(all->exec);
    infinirtRecordingDestroy(all->recording);
    infinirtFree(all->memory[FROM_MALLOC]);
    infinirtFreeAsync(all->memory[FROM_POOL], NULL);
    infinirtFree(all->memory[RESERVED]);
    infinirtFreeHost(all->memory[FROM_HOST]);
    infinirtHostUnregister(all->memory[REGISTERED]);
}

void spoil_open(void) {
    assert_ok(infinirtSetDevice(tested_device(), 0));
    recording_stream = new_stream();
    capturing_stream = new_stream();
    live = create(host_pages[0]);
    stale = create(host_pages[1]);
    destroy(&stale);
    assert_ok(infinirtRecordBegin(recording_stream));
}

void spoil_close(void) {
    assert_ok(infinirtStreamDestroy(recording_stream));
    assert_ok(infinirtStreamDestroy(capturing_stream));
    infinirtStreamDestroy(live.stream); /* which may be capturing */
    assert_ok(infinirtDeviceSynchronize());
    destroy(&live);
    infinirtHostUnregister(host_pages[2]);
}

void *an_output(void) {
    static size_t output[512];
    OFFER(NULL)
    return output;
}

void *a_sized_output(void) {
    static size_t struct_size[512];
    *struct_size = sizeof struct_size;
    OFFER(NULL)
    SPOIL(*struct_size = 0)
    SPOIL(*struct_size = SIZE_MAX)
    return struct_size;
}

const char *a_name(const char *good) {
    OFFER(NULL)
    return good;
}

size_t a_size(size_t good) {
    OFFER(SIZE_MAX)
    OFFER(SIZE_MAX - 63)
    OFFER(SIZE_MAX - 4095)
    return good;
}

size_t at_most(size_t limit) {
    OFFER(limit + 1)
    OFFER(SIZE_MAX / 2 + 1)
    return a_size(limit);
}

uint32_t some_flags(void) {
    OFFER(1U << 2)
    OFFER(1U << 31)
    return 0;
}

int a_choice(int good) {
    OFFER(-1)
    OFFER(8)
    return good;
}

infiniDevice_t a_type(void) {
    OFFER((infiniDevice_t)-1)
    OFFER((infiniDevice_t)40)
    OFFER((infiniDevice_t)INT32_MAX)
    return tested_device();
}

int an_id(void) {
    OFFER(-2)
    OFFER(4096)
    return 0;
}

static void *a_handle(void *good, void *destroyed, void *of_another_kind) {
    OFFER(destroyed)
    OFFER(of_another_kind)
    OFFER((void *)UINTPTR_MAX)
    return good;
}

static void *an_object(void *good, void *destroyed, void *of_another_kind) {
    OFFER(NULL)
    OFFER(host_pages)
    OFFER((void *)((uintptr_t)good + ((uintptr_t)1 << 40)))
    return a_handle(good, destroyed, of_another_kind);
}

static infinirtStream_t this_stream(infinirtStream_t good) {
    if (testing_cpu()) { /* on a GPU it would be taken for another library's stream */
        OFFER(host_pages)
    }
    return a_handle(good, stale.stream, live.event);
}

infinirtStream_t a_stream(void) { return this_stream(live.stream); }

infinirtStream_t an_idle_stream(void) {
    OFFER(recording_stream)
    return a_stream();
}

/* A failed end may end it. */
infinirtStream_t a_recording_stream(void) {
    infinirtRecordBegin(recording_stream);
    OFFER(live.stream)
    return this_stream(recording_stream);
}

infinirtStream_t a_capturing_stream(void) {
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_ACTIVE;
    infinirtStreamGetCaptureStatus(capturing_stream, &status);
    if (status == INFINIRT_CAPTURE_NONE) {
        assert_ok(
            infinirtStreamBeginCapture(capturing_stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED));
    }
    OFFER(live.stream)
    OFFER(recording_stream)
    return this_stream(capturing_stream);
}

infinirtEvent_t an_event(void) { return an_object(live.event, stale.event, live.stream); }

infinirtKernel_t a_kernel(void) { return an_object(live.kernel, stale.kernel, live.event); }

infinirtModule_t a_module(void) { return an_object(live.module, stale.module, live.kernel); }

infinirtGraph_t a_graph(void) { return an_object(live.graph, stale.graph, live.exec); }

infinirtGraphExec_t an_exec(void) { return an_object(live.exec, stale.exec, live.graph); }

infinirtRecording_t a_recording(void) {
    return an_object(live.recording, stale.recording, live.exec);
}

static void *an_address(void *good) {
    OFFER(NULL)
    OFFER((void *)(UINTPTR_MAX - 7))
    return good;
}

void *a_source(void) { return an_address(live.memory[FROM_MALLOC]); }

void *a_destination(void) { return an_address(live.memory[FROM_POOL]); }

void *unregistered_memory(void) {
    OFFER(live.memory[REGISTERED])
    return an_address(host_pages[2]);
}

void *an_allocation(owner_kind kind) {
    OFFER(stale.memory[kind])
    OFFER(live.memory[kind] + 64)
    OFFER(host_pages[2])
    OFFER(live.memory[kind == REGISTERED ? FROM_MALLOC : REGISTERED])
    OFFER((void *)UINTPTR_MAX)
    return live.memory[kind];
}

/* The CPU's, which a process can import from itself. */
const infinirtSharedHandle_t *a_shared_handle(void) {
    static infinirtSharedHandle_t good, handle;
    static void *memory;
    if (!memory && infinirtSetDevice(INFINI_DEVICE_CPU, 0) == INFINI_STATUS_SUCCESS) {
        assert_ok(infinirtMallocShared(&memory, BYTES, &good));
        assert_ok(infinirtSetDevice(tested_device(), 0));
    }
    handle = good;
    OFFER(NULL)
    SPOIL(handle = (infinirtSharedHandle_t){0})
    SPOIL(handle.bytes[20] ^= 1)
    return &handle;
}

static void do_nothing(void *user) { (void)user; }

host_function a_host_function(void) {
    OFFER(NULL)
    return do_nothing;
}

infinirtCpuKernelFn_t a_cpu_kernel(void) {
    OFFER(NULL)
    return axpb_on_cpu;
}

/* The good one launches nothing, so that the kernel never reads its zeroed arguments. */
const infinirtLaunchConfig_t *a_config(void) {
    static infinirtLaunchConfig_t config;
    config = (infinirtLaunchConfig_t){.flags = some_flags()};
    OFFER(NULL)
    SPOIL(config.grid[0] = INFINIRT_MAX_GRID + 1U)
    SPOIL(config.grid[0] = config.grid[1] = 1 << 16)
    SPOIL(config.grid[0] = config.grid[1] = config.grid[2] = 1 << 22)
    return &config;
}

const void *some_args(void) {
    static char args[INFINIRT_MAX_ARGS_BYTES];
    OFFER(NULL)
    return args;
}

static infiniStatus_t succeed(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers;
    (void)args;
    (void)stream;
    return INFINI_STATUS_SUCCESS;
}

const infinirtOp_t *an_op(void) {
    static infinirtOp_t op;
    op = (infinirtOp_t){.name = a_name("op"), .run = succeed, .flags = some_flags()};
    OFFER(NULL)
    SPOIL(op.run = NULL)
    return &op;
}

const infinirtBuffer_t *some_buffers(void) {
    static infinirtBuffer_t buffers[INFINIRT_MAX_BUFFERS];
    infinirtBuffer_t *last = &buffers[INFINIRT_MAX_BUFFERS - 1];
    for (infinirtBuffer_t *buffer = buffers; buffer < last; buffer++) {
        *buffer = (infinirtBuffer_t){live.memory[FROM_MALLOC], BYTES, INFINIRT_ACCESS_READ};
    }
    *last =
        (infinirtBuffer_t){a_destination(), a_size(BYTES), INFINIRT_ACCESS_WRITE | some_flags()};
    OFFER(NULL)
    SPOIL(last->access = 0)
    return buffers;
}

const uint32_t *a_flag(void) {
    OFFER(NULL)
    OFFER((void *)(live.memory[FROM_POOL] + 1))
    OFFER((void *)stale.memory[FROM_POOL])
    return (void *)live.memory[FROM_POOL];
}

void *const *some_parameters(void) {
    static uint64_t zero;
    static void *const parameters[] = {&zero, &zero, &zero, &zero, &zero};
    OFFER(NULL)
    return parameters;
}

const infinirtBinding_t *a_binding(void) {
    static infinirtBinding_t binding;
    binding = (infinirtBinding_t){live.memory[FROM_MALLOC], a_size(BYTES), a_destination()};
    OFFER(NULL)
    SPOIL(binding.size = BYTES / 2)
    return &binding;
}

const infinirtCopy_t *a_copy(void) {
    static infinirtCopy_t copy;
    copy = (infinirtCopy_t){a_destination(), a_source(), a_size(BYTES)};
    OFFER(NULL)
    return &copy;
}
