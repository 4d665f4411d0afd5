/* What holds for every vendor, alone and beside the others. */
#include <pthread.h>

#include "scenario.h"

enum { BYTES = 64 };

static void assert_filled(const void *memory, char value) {
    char found[BYTES], expected[BYTES];
    memset(expected, value, BYTES);
    assert_ok(infinirtMemcpy(found, memory, BYTES, INFINIRT_MEMCPY_D2H));
    assert_memory_equal(found, expected, BYTES);
}

static void use_events(infinirtStream_t stream) {
    infinirtEvent_t start, end;
    infinirtEventStatus_t status;
    float ms = -1;
    assert_ok(infinirtEventCreate(&start));
    assert_ok(infinirtEventCreateWithFlags(&end, INFINIRT_EVENT_BLOCKING_SYNC));
    assert_ok(infinirtEventRecord(start, stream));
    assert_ok(infinirtEventRecord(end, stream));
    assert_ok(infinirtStreamWaitEvent(stream, end));
    assert_ok(infinirtEventSynchronize(end));
    assert_ok(infinirtEventQuery(end, &status));
    assert_int_equal(status, INFINIRT_EVENT_COMPLETE);
    assert_ok(infinirtEventElapsedTime(&ms, start, end));
    assert_true(ms >= 0);
    assert_ok(infinirtEventDestroy(start));
    assert_ok(infinirtEventDestroy(end));
}

static void use_capture(infinirtStream_t stream, void *memory) {
    infinirtGraph_t graph;
    infinirtGraphExec_t exec;
    void *scratch;
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(infinirtMallocAsync(&scratch, BYTES, stream));
    assert_ok(infinirtMemsetAsync(scratch, 1, BYTES, stream));
    assert_ok(infinirtMemcpyAsync(memory, scratch, BYTES, INFINIRT_MEMCPY_D2D, stream));
    assert_ok(infinirtFreeAsync(scratch, stream));
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphInstantiate(&exec, graph, NULL, NULL, 0));
    assert_ok(infinirtGraphDestroy(graph));
    assert_ok(infinirtGraphLuanch(exec, stream));
    assert_ok(infinirtGraphExecDestroy(exec));
    assert_filled(memory, 1);
}

static void use_native_replay(infinirtStream_t stream, char *memory) {
    infinirtRecording_t recording;
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordBegin(stream));
    for (int quarter = 0; quarter < 4; ++quarter) {
        assert_ok(infinirtMemsetAsync(memory + quarter * BYTES / 4, 2, BYTES / 4, stream));
    }
    assert_ok(infinirtRecordEnd(stream, &recording));
    assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
    assert_ok(infinirtRecordingGetInfo(recording, &info));
    assert_int_equal(info.native_segment_count, 1);
    assert_ok(infinirtReplay(recording, stream));
    assert_filled(memory, 2);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(infinirts_calls_are_enough) {
    infinirtStream_t stream;
    void *memory, *pinned;
    assert_works(type_of_front(front));
    assert_ok(infinirtStreamCreate(&stream));
    assert_ok(infinirtMalloc(&memory, BYTES));
    assert_ok(infinirtMallocHost(&pinned, BYTES));
    memset(pinned, 3, BYTES);
    assert_ok(infinirtMemcpyAsync(memory, pinned, BYTES, INFINIRT_MEMCPY_H2D, stream));
    assert_filled(memory, 3);
    use_events(stream);
    use_capture(stream, memory);
    use_native_replay(stream, memory);
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtFreeHost(pinned));
    assert_ok(infinirtFree(memory));
    assert_ok(infinirtStreamDestroy(stream));
}

/* Four of these export the same cuda* names, and two the same hip* names. */
TEST(every_vendor_works_in_one_process) {
    static const char *const fronts[] = {
#ifdef HAS_SIMULATED_NVIDIA
        "nvidia",
#endif
        "iluvatar", "qy",    "ali",       "hygon",  "amd",   "metax",
        "mars",     "moore", "cambricon", "ascend", "kunlun"};
    infiniDevice_t types[COUNT_OF(fronts)];
    void *memory[COUNT_OF(fronts)];
    for (size_t i = 0; i < COUNT_OF(fronts); ++i) {
        types[i] = use_front(fronts[i]);
    }
    for (size_t i = 0; i < COUNT_OF(fronts); ++i) {
        assert_ok(infinirtSetDevice(types[i], 1));
        assert_ok(infinirtMalloc(&memory[i], BYTES));
        assert_ok(i ? infinirtMemcpy(memory[i], memory[i - 1], BYTES, INFINIRT_MEMCPY_D2D)
                    : infinirtMemset(memory[i], 7, BYTES));
    }
    for (size_t i = 0; i < COUNT_OF(fronts); ++i) {
        assert_filled(memory[i], 7);
        assert_int_equal(sim_control(fronts[i])->live().allocations, 1);
    }
    FOR_EACH_NAME(name, NAMES("cuInit", "cudaMalloc", "hipMalloc", "infinirtPluginInit")) {
        assert_null(dlsym(RTLD_DEFAULT, *name));
    }
}

static void *synchronize(void *stream) {
    return (void *)(uintptr_t)infinirtStreamSynchronize(stream);
}

TEST(device_zero_is_never_started_for_device_one) {
    infiniDevice_t type = type_of_front(front);
    const sim_control_t *sim = sim_control(front);
    capabilities(type);
    assert_false(sim->has_context(0) || sim->has_context(1));
    infinirtStream_t stream;
    assert_ok(infinirtSetDevice(type, 1));
    assert_ok(infinirtStreamCreate(&stream));
    pthread_t thread;
    void *status;
    assert_int_equal(pthread_create(&thread, NULL, synchronize, stream), 0);
    assert_int_equal(pthread_join(thread, &status), 0);
    assert_null(status);
    assert_true(sim->has_context(1));
    assert_false(sim->has_context(0));
}

TEST(the_programs_own_device_is_put_back) {
    int (*set_device)(int), (*get_device)(int *), index = INFINIRT_VENDOR_CURRENT;
    bind_front("mcSetDevice", &set_device);
    bind_front("mcGetDevice", &get_device);
    infiniDevice_t type = INFINI_DEVICE_METAX;
    infinirtStream_t stream;
    assert_ok(infinirtSetDevice(type, 1));
    assert_ok(infinirtStreamCreate(&stream));
    assert_int_equal(set_device(0), 0);
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(get_device(&index), 0);
    assert_int_equal(index, 0);

    assert_int_equal(set_device(1), 0);
    index = INFINIRT_VENDOR_CURRENT;
    assert_ok(infinirtExchangeDevice(&type, &index));
    assert_ok(infinirtGetDevice(NULL, &index));
    assert_int_equal(index, 1);
}

static void fail_and_find_work_pending(void) {
    infinirtEvent_t event;
    infinirtEventStatus_t status;
    void *memory;
    sim_control(front)->cap_memory(0);
    assert_fails(infinirtMalloc(&memory, 1), INFINI_STATUS_OUT_OF_MEMORY, "");
    assert_ok(infinirtEventCreate(&event));
    infinirtStream_t stream;
    assert_ok(infinirtStreamCreate(&stream));
    sim_control(front)->hold(true);
    assert_ok(infinirtEventRecord(event, stream));
    assert_ok(infinirtEventQuery(event, &status));
    assert_int_equal(status, INFINIRT_EVENT_NOT_READY);
}

TEST(our_failures_leave_no_last_error) {
    int (*last_error)(void);
    bind_front(getenv("LAST_ERROR"), &last_error);
    assert_works(type_of_front(front));
    fail_and_find_work_pending();
    assert_int_equal(last_error(), 0);
}

TEST(others_errors_are_neither_reported_nor_cleared) {
    int (*last_error)(void), (*set_device)(int);
    bind_front("hipGetLastError", &last_error);
    bind_front("hipSetDevice", &set_device);
    int theirs = set_device(SIM_DEVICE_COUNT);
    assert_int_not_equal(theirs, 0);
    assert_works(type_of_front(front));
    assert_int_equal(last_error(), theirs);
}

TEST(a_fault_is_a_lost_device) {
    assert_works(type_of_front(front));
    sim_control(front)->inject_fault(0);
    assert_fails(infinirtStreamSynchronize(NULL), INFINI_STATUS_DEVICE_LOST, "");
    assert_fails(infinirtStreamSynchronize(NULL), INFINI_STATUS_DEVICE_LOST, "");
    assert_ok(infinirtSetDevice(type_of_front(front), 1));
    assert_ok(infinirtStreamSynchronize(NULL));
}

#define NVIDIA_PATH NAMES("LD_LIBRARY_PATH=" SIM_ROOT "/nvidia/lib")

int main(int argc, char **argv) {
    const scenario scenarios[] = {
        SCENARIO(infinirts_calls_are_enough, "amd_minimal"),
        SCENARIO(infinirts_calls_are_enough, "hygon_minimal"),
        SCENARIO(infinirts_calls_are_enough, "metax_minimal"),
        SCENARIO(infinirts_calls_are_enough, "mars_minimal"),
        SCENARIO(infinirts_calls_are_enough, "moore_minimal"),
        SCENARIO(infinirts_calls_are_enough, "iluvatar_minimal"),
        SCENARIO(infinirts_calls_are_enough, "qy_minimal"),
        SCENARIO(infinirts_calls_are_enough, "ali_minimal"),
        SCENARIO(infinirts_calls_are_enough, "cambricon_minimal"),
        SCENARIO(infinirts_calls_are_enough, "ascend_infinirt"),
        SCENARIO(every_vendor_works_in_one_process, NULL, NVIDIA_PATH),
        SCENARIO(device_zero_is_never_started_for_device_one, "amd"),
        SCENARIO(device_zero_is_never_started_for_device_one, "hygon"),
        SCENARIO(device_zero_is_never_started_for_device_one, "metax"),
        SCENARIO(device_zero_is_never_started_for_device_one, "moore"),
        SCENARIO(device_zero_is_never_started_for_device_one, "iluvatar"),
        SCENARIO(device_zero_is_never_started_for_device_one, "cambricon"),
        SCENARIO(device_zero_is_never_started_for_device_one, "ascend"),
        SCENARIO(device_zero_is_never_started_for_device_one, "kunlun"),
        SCENARIO(the_programs_own_device_is_put_back, "metax"),
        SCENARIO(the_programs_own_device_is_put_back, "metax_minimal"),
        SCENARIO(our_failures_leave_no_last_error, "amd", NAMES("LAST_ERROR=hipGetLastError")),
        SCENARIO(our_failures_leave_no_last_error, "moore", NAMES("LAST_ERROR=musaGetLastError")),
        SCENARIO(our_failures_leave_no_last_error, "cambricon",
                 NAMES("LAST_ERROR=cnrtGetLastError")),
        SCENARIO(others_errors_are_neither_reported_nor_cleared, "amd"),
        SCENARIO(a_fault_is_a_lost_device, "mars_minimal"),
        SCENARIO(a_fault_is_a_lost_device, "cambricon"),
        SCENARIO(a_fault_is_a_lost_device, "ascend"),
        SCENARIO(a_fault_is_a_lost_device, "kunlun"),
    };
    return run_scenarios(argc, argv, scenarios, COUNT_OF(scenarios));
}
