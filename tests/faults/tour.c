#include "faults/tour.h"

#include "load/axpb.h"
#include "support/testing.h"

static tour_mend mend;
static const char *calls[256];
static size_t call_count;

const char *const *tour_calls(size_t *count) {
    *count = call_count;
    return calls;
}

static bool succeeded(infiniStatus_t status, const char *call) {
    size_t known = 0;
    while (known < call_count && calls[known] != call) {
        known++;
    }
    calls[known] = call;
    call_count += known == call_count;
    if (status != INFINI_STATUS_SUCCESS) {
        mend(status, call);
    }
    return status == INFINI_STATUS_SUCCESS;
}

/* A failure changes nothing, so the same call must then work. */
#define RETRY(call) (succeeded(call, #call) ? (void)0 : assert_ok(call))
/* A failure may have released the object all the same. */
#define RELEASE(call) (succeeded(call, #call) ? (void)0 : (void)(call))
/* A failure ends the stage, which is abandoned and run again. */
#define TRY(call)                                                                                  \
    if (!succeeded(call, #call)) {                                                                 \
        return false;                                                                              \
    }

enum { PROMISES = INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT, START = 0x01010101 };

static struct {
    infinirtStream_t stream, side, blocking;
    infinirtEvent_t start, end;
    infinirtModule_t module;
    infinirtKernel_t kernel, cpu_kernel;
    infinirtRecording_t recording, outer;
    infinirtGraph_t graph;
    infinirtGraphExec_t exec;
    char *x, *y, *z, *reserved, *scratch;
    uint32_t *pinned;
} my;
static _Alignas(4096) uint32_t registered[1024];

static void describe_devices(void) {
    infiniDevice_t type = tested_device();
    infiniDevice_t types[4];
    int counts[INFINI_DEVICE_TYPE_COUNT], id = 0;
    size_t count = 0, total = 0;
    infinirtDeviceResourceSnapshot_t snapshot;
    RETRY(infinirtInit());
    RETRY(infinirtSetLog(INFINIRT_LOG_OFF, NULL, NULL));
    RETRY(infinirtGetDeviceTypes(types, 4, &count));
    RETRY(infinirtGetDeviceTypeByName("cpu", types));
    RETRY(infinirtGetDeviceCount(type, counts));
    RETRY(infinirtGetAllDeviceCount(counts));
    RETRY(infinirtGetDeviceTypeInfo(
        type, &(infinirtDeviceTypeInfo_t){.struct_size = sizeof(infinirtDeviceTypeInfo_t)}));
    RETRY(infinirtGetDeviceProperties(
        type, 0, &(infinirtDeviceProperties_t){.struct_size = sizeof(infinirtDeviceProperties_t)}));
    RETRY(infinirtSetDevice(type, 0));
    RETRY(infinirtExchangeDevice(&type, &id));
    RETRY(infinirtGetDevice(&type, &id));
    RETRY(infinirtGetMemInfo(type, 0, &count, &total));
    RETRY(infinirtGetDeviceResourceSnapshot(type, 0, &snapshot));
    assert_int_equal(type, tested_device());
    assert_true(counts[type] > 0 && total > 0);
}

static void create_objects(void) {
    int number = 0;
    memset(&my, 0, sizeof my);
    RETRY(infinirtStreamCreate(&my.blocking));
    RETRY(infinirtStreamCreateWithFlags(&my.stream, INFINIRT_STREAM_NON_BLOCKING));
    RETRY(infinirtStreamCreateWithPriority(&my.side, INFINIRT_STREAM_NON_BLOCKING, -1));
    RETRY(infinirtStreamGetPriority(my.side, &number));
    RETRY(infinirtStreamGetDevice(my.side, NULL, &number));
    RETRY(infinirtEventCreate(&my.start));
    RETRY(infinirtEventCreateWithFlags(&my.end, INFINIRT_EVENT_BLOCKING_SYNC));
    RETRY(infinirtKernelCreateCpu(&my.cpu_kernel, "axpb", axpb_on_cpu));
    my.kernel = my.cpu_kernel;
    if (!testing_cpu()) {
        RETRY(infinirtModuleLoad(&my.module, axpb_image(), strlen(axpb_image())));
        RETRY(infinirtModuleGetKernel(&my.kernel, my.module, "axpb_u32"));
    }
    RETRY(infinirtMalloc((void **)&my.x, BYTES));
    RETRY(infinirtMallocAsync((void **)&my.y, BYTES, my.stream));
    RETRY(infinirtMallocAsync((void **)&my.z, 3 << 20, my.stream));
    RETRY(infinirtMallocHost((void **)&my.pinned, BYTES));
    RETRY(infinirtHostRegister(registered, sizeof registered));
    RETRY(infinirtMemPoolSetReleaseThreshold(SIZE_MAX));
    RETRY(infinirtPointerGetAttributes(
        my.x, &(infinirtPointerAttributes_t){.struct_size = sizeof(infinirtPointerAttributes_t)}));
}

static bool reset(void) {
    TRY(infinirtMemsetAsync(my.x, START & 0xff, BYTES, my.stream))
    TRY(infinirtMemsetAsync(my.y, 0, BYTES, my.stream))
    TRY(infinirtMemsetAsync(my.z, 0, BYTES, my.stream))
    return true;
}

static bool holds(const void *memory, uint32_t expected) {
    TRY(infinirtMemcpyAsync(my.pinned, memory, BYTES, INFINIRT_MEMCPY_D2H, my.stream))
    TRY(infinirtStreamSynchronize(my.stream))
    for (size_t i = 0; i < WORDS; i++) {
        assert_int_equal(my.pinned[i], expected);
    }
    return true;
}

static bool grow_and_sleep(void) {
    const size_t granule = 2 << 20;
    infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
    TRY(infinirtGetDeviceProperties(tested_device(), 0, &properties))
    if (!(properties.capabilities & INFINIRT_CAP_VIRTUAL_MEMORY)) { /* lost to an earlier fault */
        return true;
    }
    if (!my.reserved) {
        TRY(infinirtMemReserve((void **)&my.reserved, 3 * granule))
    }
    TRY(infinirtMemCommit(my.reserved + granule, granule))
    TRY(infinirtMemCommit(my.reserved, 3 * granule))
    TRY(infinirtMemsetAsync(my.reserved + granule - BYTES / 2, 0, BYTES, my.stream))
    if (!holds(my.reserved + granule - BYTES / 2, 0)) {
        return false;
    }
    TRY(infinirtMemDecommit(my.reserved, 2 * granule))
    TRY(infinirtMemReleaseIdle())
    return true;
}

/* Only the CPU's memory can be imported by the process that made it. */
static void share(void) {
    infinirtSharedHandle_t handle;
    void *memory = NULL, *imported = NULL;
    size_t size = 0;
    RETRY(infinirtMallocShared(&memory, BYTES, &handle));
    RELEASE(infinirtFree(memory));
    RETRY(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    RETRY(infinirtMallocShared(&memory, BYTES, &handle));
    RETRY(infinirtSetDevice(tested_device(), 0));
    RETRY(infinirtMemImport(&imported, &size, &handle));
    assert_int_equal(size, BYTES);
    RELEASE(infinirtFree(memory));
    RELEASE(infinirtFree(imported));
}

static void add_one(void *words) {
    for (size_t i = 0; i < WORDS; i++) {
        ((uint32_t *)words)[i]++;
    }
}

static bool copy_in_every_way(void) {
    const infiniDevice_t type = tested_device();
    static uint32_t pageable[WORDS];
    infinirtCopy_t halves[] = {{my.z, my.y, BYTES / 2},
                               {my.z + BYTES / 2, my.y + BYTES / 2, BYTES / 2}};
    TRY(infinirtDeviceSynchronize())
    TRY(infinirtMemset(my.y, 7, BYTES))
    TRY(infinirtMemcpy(pageable, my.y, BYTES, INFINIRT_MEMCPY_D2H))
    TRY(infinirtMemcpyAsync(my.x, pageable, BYTES, INFINIRT_MEMCPY_H2D, my.stream))
    memset(pageable, 0, BYTES);
    TRY(infinirtMemsetAsync(my.y, 0, BYTES, my.stream))
    TRY(infinirtMemcpy2DAsync(my.y, 32, my.x, 32, 32, BYTES / 32, INFINIRT_MEMCPY_D2D, my.stream))
    TRY(infinirtMemcpyBatchAsync(halves, 2, INFINIRT_MEMCPY_D2D, my.stream))
    TRY(infinirtMemcpyPeerAsync(registered, INFINI_DEVICE_CPU, 0, my.z, type, 0, BYTES, my.stream))
    TRY(infinirtLaunchHostFunc(add_one, registered, my.stream))
    TRY(infinirtMemcpyAsync(my.x, registered, BYTES, INFINIRT_MEMCPY_H2D, my.stream))
    return holds(my.x, 0x07070708);
}

static bool order(infinirtStream_t earlier, infinirtEvent_t event, infinirtStream_t later) {
    TRY(infinirtEventRecord(event, earlier))
    TRY(infinirtStreamWaitEvent(later, event))
    return true;
}

static void do_nothing(void *user) { (void)user; }

static infiniStatus_t succeed(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers;
    (void)args;
    (void)stream;
    return INFINI_STATUS_SUCCESS;
}

/* y = 2 x + b and z = 3 x, by way of each kind of work. */
static bool compute(uint32_t b, uint32_t flags, infinirtStream_t stream) {
    static char large_args[4096];
    TRY(infinirtMallocAsync((void **)&my.scratch, BYTES, stream))
    TRY(axpb_launch((axpb){my.kernel, 3, 0}, my.scratch, my.x, stream))
    TRY(infinirtLaunchKernel(my.kernel, &(infinirtLaunchConfig_t){0}, NULL, 0, stream))
    TRY(infinirtLaunchHostFunc(do_nothing, NULL, stream))
    TRY(infinirtLaunchOp(&(infinirtOp_t){"large", succeed, NULL, flags}, NULL, 0, large_args,
                         sizeof large_args, stream))
    TRY(axpb_launch_op((axpb){my.kernel, 2, b}, PROMISES, my.y, my.x, stream))
    TRY(infinirtMemcpyAsync(my.z, my.scratch, BYTES, INFINIRT_MEMCPY_D2D, stream))
    TRY(infinirtFreeAsync(my.scratch, stream))
    my.scratch = NULL;
    return true;
}

static bool compute_aside(void) {
    return order(my.stream, my.start, my.side) && compute(1, PROMISES, my.side) &&
           order(my.side, my.end, my.stream);
}

static bool launch_across_streams(void) {
    infinirtEventStatus_t status = INFINIRT_EVENT_NOT_READY;
    float ms = -1;
    if (!compute_aside()) {
        return false;
    }
    TRY(infinirtStreamQuery(my.side, &status))
    TRY(infinirtEventSynchronize(my.end))
    TRY(infinirtEventQuery(my.end, &status))
    TRY(infinirtEventElapsedTime(&ms, my.start, my.end))
    assert_true(status == INFINIRT_EVENT_COMPLETE && ms >= 0);
    return holds(my.y, 2 * START + 1) && holds(my.z, 3 * START);
}

static bool capture_and_launch(void) {
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_NONE;
    TRY(infinirtStreamBeginCapture(my.stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL))
    TRY(infinirtStreamGetCaptureStatus(my.stream, &status))
    assert_int_equal(status, INFINIRT_CAPTURE_ACTIVE);
    if (!compute_aside()) {
        return false;
    }
    TRY(infinirtStreamEndCapture(my.stream, &my.graph))
    RETRY(infinirtGraphInstantiate(&my.exec, my.graph, NULL, NULL, 0));
    TRY(infinirtGraphLaunch(my.exec, my.stream))
    TRY(infinirtGraphLuanch(my.exec, my.stream))
    return holds(my.y, 2 * START + 1) && holds(my.z, 3 * START);
}

/* Then x += 1 through a temporary, so a replay that ran twice, or by halves, shows. */
static bool record(uint32_t b) {
    void *temp = NULL;
    TRY(infinirtRecordBegin(my.stream))
    if (!compute(b, 0, my.stream)) {
        return false;
    }
    TRY(infinirtMallocTemp(&temp, BYTES, my.stream))
    TRY(axpb_launch_op((axpb){my.kernel, 1, 1}, PROMISES, temp, my.x, my.stream))
    TRY(infinirtMemcpyAsync(my.x, temp, BYTES, INFINIRT_MEMCPY_D2D, my.stream))
    TRY(infinirtFreeAsync(temp, my.stream))
    return true;
}

static bool record_and_replay(void) {
    size_t length = 0;
    char dot[64];
    infinirtBinding_t binding = {my.y, BYTES, my.z + BYTES};
    if (!record(1)) {
        return false;
    }
    TRY(infinirtRecordEnd(my.stream, &my.recording))
    TRY(infinirtReplay(my.recording, my.stream))
    TRY(infinirtReplayWith(my.recording, &binding, 1, my.stream))
    RETRY(infinirtRecordingPrepare(my.recording, 0, my.stream));
    TRY(infinirtReplayWith(my.recording, &binding, 1, my.stream))
    RETRY(infinirtRecordingGetInfo(
        my.recording, &(infinirtRecordingInfo_t){.struct_size = sizeof(infinirtRecordingInfo_t)}));
    RETRY(infinirtRecordingGetOpInfo(my.recording, 0,
                                     &(infinirtOpInfo_t){.struct_size = sizeof(infinirtOpInfo_t)}));
    RETRY(infinirtRecordingExportDot(my.recording, dot, sizeof dot, &length));
    if (!record(5)) {
        return false;
    }
    TRY(infinirtRecordUpdate(my.stream, my.recording))
    RETRY(infinirtRecordingPrepare(my.recording, 0, my.stream));
    if (!order(my.stream, my.start, my.side)) {
        return false;
    }
    TRY(infinirtReplay(my.recording, my.side))
    if (!order(my.side, my.end, my.stream) || !record(9)) {
        return false;
    }
    TRY(infinirtRecordAbort(my.stream))
    return holds(my.x, START + 4) && holds(my.y, 2 * (START + 3) + 5) &&
           holds(my.z + BYTES, 2 * (START + 2) + 1);
}

static infiniStatus_t fill_with_value(void *const *buffers, const void *args,
                                      infinirtStream_t stream) {
    (void)args;
    return infinirtMemsetAsync(buffers[0], *(const int *)buffers[1], BYTES, stream);
}

/* y = `*byte` in every byte, by way of a temporary; then z = 0, which ends a loop. */
static bool record_changing(int *byte) {
    infinirtBuffer_t buffers[] = {{NULL, BYTES, INFINIRT_ACCESS_WRITE},
                                  {byte, sizeof *byte, INFINIRT_ACCESS_VALUE}};
    TRY(infinirtRecordBegin(my.stream))
    TRY(infinirtRecordSetTempLimit(my.stream, 1 << 20))
    TRY(infinirtMallocTemp(&buffers[0].ptr, BYTES, my.stream))
    TRY(infinirtLaunchOp(&(infinirtOp_t){"fill", fill_with_value, NULL, PROMISES}, buffers, 2, NULL,
                         0, my.stream))
    TRY(infinirtMemcpyAsync(my.y, buffers[0].ptr, BYTES, INFINIRT_MEMCPY_D2D, my.stream))
    TRY(infinirtMemsetAsync(my.z, 0, BYTES, my.stream))
    TRY(infinirtRecordEnd(my.stream, &my.recording))
    return true;
}

static bool change_and_nest(void) {
    static int byte;
    const infinirtBinding_t binding = {my.y, BYTES, my.z + BYTES};
    const uint32_t *flag = (const uint32_t *)my.z;
    float ms[3];
    byte = 1;
    if (!record_changing(&byte)) {
        return false;
    }
    RETRY(infinirtRecordingPrepare(my.recording, INFINIRT_PREPARE_PATCH, my.stream));
    RETRY(
        infinirtRecordingPrepareWith(my.recording, &binding, 1, INFINIRT_PREPARE_PATCH, my.stream));
    TRY(infinirtReplayTimed(my.recording, ms, 3, my.stream))
    byte = 2;
    TRY(infinirtReplay(my.recording, my.stream))
    if (!holds(my.y, 0x02020202)) {
        return false;
    }
    TRY(infinirtRecordBegin(my.stream))
    TRY(infinirtReplayWith(my.recording, &binding, 1, my.stream))
    TRY(infinirtMemsetAsync(my.z, 1, BYTES, my.stream))
    TRY(infinirtReplayWhile(my.recording, flag, 5, my.stream))
    TRY(infinirtRecordEnd(my.stream, &my.outer))
    RETRY(infinirtRecordingPrepare(my.outer, INFINIRT_PREPARE_PATCH, my.stream));
    byte = 3;
    TRY(infinirtReplay(my.outer, my.stream))
    if (my.module) {
        uint32_t a = 2, b = 0, count = BYTES / sizeof(uint32_t);
        void *parameters[] = {&my.x, &my.y, &a, &b, &count};
        TRY(infinirtLaunchKernelParams(my.kernel,
                                       &(infinirtLaunchConfig_t){.grid = {1}, .block = {count}},
                                       parameters, my.stream))
    }
    return holds(my.y, 0x03030303) && holds(my.z + BYTES, 0x03030303) && holds(my.z, 0) &&
           (!my.module || holds(my.x, 0x06060606));
}

static void destroy_graphs(void) {
    if (my.outer) {
        RELEASE(infinirtRecordingDestroy(my.outer));
    }
    if (my.recording) {
        RELEASE(infinirtRecordingDestroy(my.recording));
    }
    if (my.graph) {
        RELEASE(infinirtGraphDestroy(my.graph));
    }
    if (my.exec) {
        RELEASE(infinirtGraphExecDestroy(my.exec));
    }
    my.recording = my.outer = my.graph = my.exec = NULL;
}

/* What a careful caller does after a failure. Work that was queued may still report it. */
static void abandon_stage(void) {
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_NONE;
    assert_ok(infinirtStreamGetCaptureStatus(my.stream, &status));
    if (status == INFINIRT_CAPTURE_RECORDING) {
        assert_ok(infinirtRecordAbort(my.stream));
    } else if (status != INFINIRT_CAPTURE_NONE) {
        infinirtStreamEndCapture(my.stream, &my.graph);
    }
    infinirtStreamSynchronize(my.stream);
    infinirtStreamSynchronize(my.side);
    assert_ok(infinirtFreeAsync(my.scratch, my.stream));
    my.scratch = NULL;
    destroy_graphs();
}

static void destroy_objects(void) {
    RELEASE(infinirtFree(my.x));
    RELEASE(infinirtFree(my.reserved));
    my.reserved = NULL;
    RELEASE(infinirtFreeAsync(my.y, my.stream));
    RELEASE(infinirtFreeAsync(my.z, my.side));
    RELEASE(infinirtFreeHost(my.pinned));
    RELEASE(infinirtHostUnregister(registered));
    RELEASE(infinirtKernelDestroy(my.cpu_kernel));
    if (my.module) {
        RELEASE(infinirtModuleUnload(my.module));
        RELEASE(infinirtKernelDestroy(my.kernel));
    }
    RELEASE(infinirtEventDestroy(my.start));
    RELEASE(infinirtEventDestroy(my.end));
    RELEASE(infinirtStreamDestroy(my.stream));
    RELEASE(infinirtStreamDestroy(my.side));
    RELEASE(infinirtStreamDestroy(my.blocking));
    for (int round = 0; round < 2; round++) { /* the fault may silently put off the first's work */
        RETRY(infinirtDeviceSynchronize());
        RETRY(infinirtMemPoolTrim(0));
    }
    infinirtMemPoolStats_t pool = {.struct_size = sizeof pool};
    RETRY(infinirtMemPoolGetStats(&pool));
    assert_int_equal(pool.live_bytes + pool.graph_held_bytes, 0);
    assert_int_equal(axpb_unreleased, 0);
}

void tour_run(tour_mend how_to_mend) {
    static bool (*const stages[])(void) = {copy_in_every_way,  launch_across_streams,
                                           capture_and_launch, record_and_replay,
                                           change_and_nest,    grow_and_sleep};
    mend = how_to_mend;
    describe_devices();
    create_objects();
    for (size_t i = 0; i < sizeof stages / sizeof *stages; i++) {
        while (!reset() || !stages[i]()) {
            abandon_stage();
        }
        destroy_graphs();
    }
    share();
    destroy_objects();
}
