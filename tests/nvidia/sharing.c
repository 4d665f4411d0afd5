/* The library beside another user of the driver: handles, memory and contexts pass between them. */
#include "driver.h"

static CUcontext current_context(void) {
    CUcontext context = NULL;
    assert_cu(cuCtxGetCurrent(&context));
    return context;
}

static infinirtStream_t our_stream(uint32_t flags) {
    infinirtStream_t stream = NULL;
    assert_ok(infinirtStreamCreateWithFlags(&stream, flags));
    return stream;
}

static infinirtKernel_t our_axpb(void) {
    infinirtModule_t module = NULL;
    infinirtKernel_t kernel = NULL;
    assert_ok(infinirtModuleLoad(&module, SIM_MODULE_IMAGE, strlen(SIM_MODULE_IMAGE)));
    assert_ok(infinirtModuleGetKernel(&kernel, module, "axpb_u32"));
    assert_ok(infinirtModuleUnload(module));
    return kernel;
}

static infiniStatus_t add(infinirtKernel_t kernel, void *word, uint32_t b, void *stream) {
    const sim_axpb_args_t args = {word, word, 1, b, 1};
    return infinirtLaunchKernel(kernel, &(infinirtLaunchConfig_t){.grid = {1}}, &args, sizeof args,
                                stream);
}

static int choose_gpu(void **state) {
    start_afresh(state);
    return infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0);
}

TEST(our_streams_and_memory_are_the_drivers) {
    infinirtStream_t plain = our_stream(0), urgent = NULL;
    void *word = NULL;
    unsigned flags = 9;
    int priority = 0;
    assert_ok(infinirtStreamCreateWithPriority(&urgent, INFINIRT_STREAM_NON_BLOCKING, -2));
    assert_cu(cuStreamGetFlags(plain, &flags));
    assert_int_equal(flags, CU_STREAM_DEFAULT);
    assert_cu(cuStreamGetFlags(urgent, &flags));
    assert_int_equal(flags, CU_STREAM_NON_BLOCKING);
    assert_cu(cuStreamGetPriority(urgent, &priority));
    assert_int_equal(priority, -2);

    uint32_t value = 0;
    assert_ok(infinirtMallocAsync(&word, 4, plain));
    assert_ok(infinirtMemsetAsync(word, 0, 4, plain));
    assert_cu(axpb(new_function("axpb_u32"), (CUdeviceptr)word, 1, 5, plain));
    assert_ok(infinirtMemcpy(&value, word, 4, INFINIRT_MEMCPY_D2H));
    assert_int_equal(value, 5);
    assert_ok(infinirtFreeAsync(word, plain));
    assert_ok(infinirtStreamDestroy(plain));
    assert_ok(infinirtStreamDestroy(urgent));
}

TEST(the_drivers_streams_and_memory_work_but_are_not_ours_to_free) {
    infinirtKernel_t kernel = our_axpb();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = new_word(1);
    assert_ok(add(kernel, (void *)word, 2, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(read_word(word), 3);

    infinirtPointerAttributes_t found = {.struct_size = sizeof found};
    assert_ok(infinirtPointerGetAttributes((char *)word + 1, &found));
    assert_true(found.space == INFINIRT_MEMORY_DEVICE && found.device_id == 0 && found.size == 4);
    assert_int_equal((CUdeviceptr)found.base, word);

    assert_fails(infinirtFree((void *)word), INFINI_STATUS_BAD_PARAM, "");
    assert_fails(infinirtStreamDestroy(stream), INFINI_STATUS_BAD_PARAM, "");
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    assert_fails(infinirtStreamSynchronize(stream), INFINI_STATUS_BAD_PARAM, "");
    assert_cu(cuStreamDestroy(stream));
    assert_cu(cuMemFree(word));
    assert_ok(infinirtKernelDestroy(kernel));
}

TEST(the_special_stream_handles_work) {
    void *const streams[] = {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
    CUdeviceptr word = new_word(0);
    for (uint32_t i = 0; i < 2; i++) {
        assert_ok(infinirtMemsetAsync((void *)word, (int)i + 1, 1, streams[i]));
        assert_ok(infinirtStreamSynchronize(streams[i]));
        assert_int_equal(sim->pending(), 0);
        assert_int_equal(read_word(word), i + 1);
    }
}

TEST(a_blocking_copy_has_arrived_when_it_returns) {
    CUstream unordered = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr first = new_word(0), second = new_word(0);
    uint32_t value = 8, *seen = new_pinned(0);
    assert_ok(infinirtMemcpy((void *)first, &value, 4, INFINIRT_MEMCPY_H2D));
    assert_int_equal(sim->pending(), 0);
    assert_ok(infinirtMemcpy((void *)second, (void *)first, 4, INFINIRT_MEMCPY_D2D));
    assert_int_equal(sim->pending(), 0);
    assert_ok(infinirtMemset((char *)second + 1, 1, 1));
    assert_cu(cuMemcpyDtoHAsync(seen, second, 4, unordered));
    assert_cu(cuStreamSynchronize(unordered));
    assert_int_equal(*seen, 0x108);
}

/* Makes a call of every kind on device 0, and checks after each that `theirs` is still current. */
static void use_everything_under(CUcontext theirs) {
#define STEP(call) (assert_ok(call), assert_ptr_equal(current_context(), theirs))
    assert_cu(cuCtxSetCurrent(theirs));
    infinirtKernel_t kernel = our_axpb();
    infinirtStream_t stream = our_stream(INFINIRT_STREAM_NON_BLOCKING);
    infinirtEvent_t event = NULL;
    infinirtRecording_t recording = NULL;
    void *word = NULL, *pooled = NULL, *pinned = NULL;
    size_t available = 0, total = 0;
    uint32_t value = 0;
    STEP(infinirtGetMemInfo(INFINI_DEVICE_NVIDIA, 0, &available, &total));
    STEP(infinirtMalloc(&word, 4));
    STEP(infinirtMallocHost(&pinned, 4));
    STEP(infinirtMallocAsync(&pooled, 4, stream));
    STEP(infinirtMemset(word, 0, 4));
    STEP(infinirtEventCreate(&event));
    STEP(add(kernel, word, 1, stream));
    STEP(infinirtRecordBegin(stream));
    STEP(add(kernel, word, 10, stream));
    STEP(infinirtRecordEnd(stream, &recording));
    STEP(infinirtRecordingPrepare(recording, 0, stream));
    STEP(infinirtReplay(recording, stream));
    STEP(infinirtEventRecord(event, stream));
    STEP(infinirtEventSynchronize(event));
    STEP(infinirtMemcpy(&value, word, 4, INFINIRT_MEMCPY_D2H));
    assert_int_equal(value, 11);
    sim->fail_call("cuMemsetD8Async", 1, SIM_UNKNOWN);
    assert_fails(infinirtMemsetAsync(word, 0, 4, stream), INFINI_STATUS_INTERNAL_ERROR,
                 "CUDA_ERROR_UNKNOWN");
    STEP(infinirtRecordingDestroy(recording));
    STEP(infinirtFreeAsync(pooled, stream));
    STEP(infinirtDeviceSynchronize());
    STEP(infinirtMemPoolTrim(0));
    STEP(infinirtFreeHost(pinned));
    STEP(infinirtFree(word));
    STEP(infinirtEventDestroy(event));
    STEP(infinirtKernelDestroy(kernel));
    STEP(infinirtStreamDestroy(stream));
}

TEST(only_set_device_changes_the_current_context) {
    CUcontext second = use_device(1), first = use_device(0);
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 1));
    assert_ptr_equal(current_context(), second);
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
    assert_ptr_equal(current_context(), first);
    use_everything_under(second);
    use_everything_under(NULL);
}

TEST(a_pushed_context_can_still_be_popped) {
    CUcontext second = use_device(1), first = use_device(0), popped = NULL;
    assert_cu(cuCtxPushCurrent(second));
    assert_ok(infinirtDeviceSynchronize());
    assert_cu(cuCtxPopCurrent(&popped));
    assert_ptr_equal(popped, second);
    assert_ptr_equal(current_context(), first);
}

TEST(our_set_up_spares_anothers_capture) {
    CUstream theirs = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = new_word(0);
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    infinirtEvent_t event = NULL;
    void *block = NULL, *pinned = NULL;
    assert_cu(cuStreamBeginCapture(theirs, CU_STREAM_CAPTURE_MODE_GLOBAL));
    infinirtKernel_t kernel = our_axpb();
    assert_ok(add(kernel, (void *)word, 4, theirs));
    assert_ok(infinirtMalloc(&block, 4));
    assert_ok(infinirtMallocHost(&pinned, 1 << 20));
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtStreamDestroy(our_stream(0)));
    assert_cu(cuStreamEndCapture(theirs, &graph));
    assert_cu(cuGraphInstantiate(&exec, graph, 0));
    assert_cu(cuGraphLaunch(exec, NULL));
    assert_int_equal(read_word(word), 4);
    assert_ok(infinirtFree(block));
    assert_ok(infinirtFreeHost(pinned));
    assert_ok(infinirtKernelDestroy(kernel));
}

TEST(a_forwarded_call_costs_one_context_check) {
    infinirtKernel_t kernel = our_axpb();
    infinirtStream_t stream = our_stream(0);
    void *word = NULL;
    assert_ok(infinirtMalloc(&word, 4));
    assert_ok(add(kernel, word, 1, stream));
    sim->reset();
    assert_ok(infinirtMemsetAsync(word, 0, 4, stream));
    assert_ok(add(kernel, word, 1, stream));
    assert_int_equal(sim->calls(NULL) - sim->calls("cuCtxGetCurrent"), 2);
    assert_in_range(sim->calls("cuCtxGetCurrent"), 0, 2);
    assert_ok(infinirtKernelDestroy(kernel));
}

TEST(a_snapshot_takes_utilisation_from_the_right_card) {
    for (int id = 0; id < SIM_DEVICE_COUNT; id++) {
        infinirtDeviceResourceSnapshot_t snapshot;
        assert_ok(infinirtGetDeviceResourceSnapshot(INFINI_DEVICE_NVIDIA, id, &snapshot));
        uint64_t fields = INFINIRT_RESOURCE_FIELD_MEMORY_CAPACITY |
                          INFINIRT_RESOURCE_FIELD_COMPUTE_UTILIZATION |
                          INFINIRT_RESOURCE_FIELD_MEMORY_BANDWIDTH_UTILIZATION;
        assert_int_equal(snapshot.valid_fields & fields, fields);
        assert_int_equal(snapshot.total_bytes, (size_t)16 << 30);
        assert_float_equal(snapshot.compute_utilization, (40 + id) / 100.0, 1e-4);
        assert_float_equal(snapshot.memory_bandwidth_utilization, (20 + id) / 100.0, 1e-4);
    }
}

#define GPU_TEST(name) cmocka_unit_test_setup(name, choose_gpu)

int main(void) {
    const struct CMUnitTest tests[] = {
        GPU_TEST(our_streams_and_memory_are_the_drivers),
        GPU_TEST(the_drivers_streams_and_memory_work_but_are_not_ours_to_free),
        GPU_TEST(the_special_stream_handles_work),
        GPU_TEST(a_blocking_copy_has_arrived_when_it_returns),
        GPU_TEST(only_set_device_changes_the_current_context),
        GPU_TEST(a_pushed_context_can_still_be_popped),
        GPU_TEST(our_set_up_spares_anothers_capture),
        GPU_TEST(a_forwarded_call_costs_one_context_check),
        GPU_TEST(a_snapshot_takes_utilisation_from_the_right_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
