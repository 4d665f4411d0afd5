/* When the simulator runs work, and in what order. */
#include <semaphore.h>

#include "driver.h"

TEST(work_waits_until_it_is_needed) {
    CUstream needed = new_stream(CU_STREAM_NON_BLOCKING), idle = new_stream(CU_STREAM_NON_BLOCKING);
    uint32_t *first = new_pinned(0), *second = new_pinned(0);
    CUdeviceptr word = new_word(7);
    assert_cu(cuMemcpyDtoHAsync(first, word, 4, needed));
    assert_cu(cuMemcpyDtoHAsync(second, word, 4, idle));
    assert_int_equal(*first, 0);
    assert_cu(cuStreamSynchronize(needed));
    assert_int_equal(*first, 7);
    assert_int_equal(*second, 0);
    assert_int_equal(sim->pending(), 1);
}

static uint32_t race(uint64_t seed, bool ordered) {
    CUfunction function = new_function("axpb_u32");
    CUstream a = new_stream(0), b = new_stream(0);
    CUdeviceptr word = new_word(1);
    sim->seed(seed);
    assert_cu(axpb(function, word, 10, 0, a));
    if (ordered) {
        order_after(b, a);
    }
    assert_cu(axpb(function, word, 1, 1, b));
    assert_cu(cuCtxSynchronize());
    return read_word(word);
}

TEST(the_seed_decides_races_and_nothing_else) {
    unsigned in_order = 0;
    for (uint64_t seed = 0; seed < 32; seed++) {
        in_order += race(seed, false) == 11;
        assert_int_equal(race(seed, false), race(seed, false));
        assert_int_equal(race(seed, true), 11);
    }
    assert_in_range(in_order, 4, 28);
}

TEST(the_legacy_stream_orders_only_blocking_streams) {
    CUfunction function = new_function("axpb_u32");
    CUstream blocking = new_stream(0), other = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = new_word(1);
    assert_cu(axpb(function, word, 1, 100, other));
    assert_cu(axpb(function, word, 2, 0, NULL));
    assert_cu(axpb(function, word, 1, 1, blocking));
    assert_cu(cuStreamDestroy(blocking));
    assert_int_equal(read_word(word), 3);
}

TEST(a_wait_binds_to_the_record_before_it) {
    CUfunction function = new_function("axpb_u32");
    CUstream a = new_stream(CU_STREAM_NON_BLOCKING), b = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    CUdeviceptr word = new_word(0);
    assert_cu(axpb(function, word, 1, 1, a));
    assert_cu(cuEventRecord(event, a));
    assert_cu(cuStreamWaitEvent(b, event, 0));
    assert_cu(axpb(function, word, 1, 10, a));
    assert_cu(cuEventRecord(event, a));
    assert_cu(cuStreamSynchronize(b));
    assert_int_equal(read_word(word), 1);
}

TEST(polling_makes_progress_unless_held) {
    CUstream stream = new_stream(0);
    assert_cu(cuMemsetD8Async(new_word(0), 1, 4, stream));
    sim->hold(true);
    for (int i = 0; i < 10; i++) {
        assert_cu_fails(cuStreamQuery(stream), NOT_READY);
    }
    sim->hold(false);
    int polls = 1;
    while (polls < 10 && cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) {
        polls++;
    }
    assert_in_range(polls, 2, 3);
}

TEST(events_time_a_spinning_kernel) {
    CUevent start = new_event(), end = new_event();
    CUfunction spin = new_function("spin_ns");
    uint64_t ns = 2000000;
    float ms = 0;
    assert_cu(cuEventRecord(start, NULL));
    assert_cu(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns}, NULL));
    assert_cu(cuEventRecord(end, NULL));
    assert_cu_fails(cuEventElapsedTime(&ms, start, end), NOT_READY);
    assert_cu(cuEventSynchronize(end));
    assert_cu(cuEventElapsedTime(&ms, start, end));
    assert_true(ms >= 2);
}

typedef struct {
    sem_t called;
    pthread_t thread;
    CUresult result;
} callback_log;

static void call_the_driver(void *user) {
    callback_log *log = user;
    int count = 0;
    log->thread = pthread_self();
    log->result = cuDeviceGetCount(&count);
    sem_post(&log->called);
}

TEST(callbacks_run_unasked_on_one_thread_that_is_not_refused) {
    callback_log logs[2];
    for (int i = 0; i < 2; i++) {
        sem_init(&logs[i].called, 0, 0);
        assert_cu(cuLaunchHostFunc(new_stream(0), call_the_driver, &logs[i]));
        sem_wait(&logs[i].called);
        assert_cu(logs[i].result);
    }
    assert_true(pthread_equal(logs[0].thread, logs[1].thread));
    assert_false(pthread_equal(logs[0].thread, pthread_self()));
    sim->drain();
}

static void *create_stream(void *result) {
    CUstream stream = NULL;
    *(CUresult *)result = cuStreamCreate(&stream, 0);
    return NULL;
}

TEST(contexts_belong_to_threads_and_objects_to_contexts) {
    CUresult result = CUDA_SUCCESS;
    on_another_thread(create_stream, &result);
    assert_cu_fails(result, INVALID_CONTEXT);
    CUevent event = new_event();
    CUfunction function = new_function("axpb_u32");
    use_device(1);
    assert_cu_fails(cuEventRecord(event, new_stream(0)), INVALID_HANDLE);
    assert_cu_fails(axpb(function, new_word(0), 1, 1, NULL), INVALID_HANDLE);
}

TEST(handles_go_stale_and_come_back) {
    CUstream stream = new_stream(0);
    assert_cu(cuStreamDestroy(stream));
    assert_cu_fails(cuStreamSynchronize(stream), INVALID_HANDLE);
    assert_cu_fails(cuStreamSynchronize((CUstream)new_event()), INVALID_HANDLE);
    assert_ptr_equal(new_stream(0), stream);
}

TEST(packed_arguments_may_not_have_padding) {
    CUfunction function = new_function("axpb_u32");
    CUdeviceptr word = new_word(2);
    sim_axpb_args_t args = {(uint32_t *)word, (uint32_t *)word, 3, 4, 1};
    size_t size = sizeof args;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &args, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    assert_cu_fails(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra),
                    LAUNCH_OUT_OF_RESOURCES);
    size = 28;
    assert_cu(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    assert_int_equal(read_word(word), 10);
}

TEST(a_chosen_call_fails_once_and_is_counted) {
    CUdeviceptr word = 0;
    sim->reset();
    sim->fail_call("cuMemAlloc", 2, SIM_OUT_OF_MEMORY);
    assert_cu(cuMemAlloc(&word, 4));
    assert_cu(cuCtxSynchronize());
    assert_null(sim->failed_call());
    assert_cu_fails(cuMemAlloc(&word, 4), OUT_OF_MEMORY);
    assert_string_equal(sim->failed_call(), "cuMemAlloc_v2");
    assert_cu(cuMemAlloc(&word, 4));
    assert_int_equal(sim->calls("cuMemAlloc"), 3);
    assert_int_equal(sim->calls(NULL), 4);
    sim->fail_call(NULL, 1, SIM_UNKNOWN);
    assert_cu_fails(cuCtxSynchronize(), UNKNOWN);
}

static void call_after_fork(void) { assert_cu_fails(cuInit(0), NOT_INITIALIZED); }

TEST(calls_fail_after_fork) { assert_int_equal(status_of_child(call_after_fork), 0); }

int main(void) {
    const struct CMUnitTest tests[] = {
        DRIVER_TEST(work_waits_until_it_is_needed),
        DRIVER_TEST(the_seed_decides_races_and_nothing_else),
        DRIVER_TEST(the_legacy_stream_orders_only_blocking_streams),
        DRIVER_TEST(a_wait_binds_to_the_record_before_it),
        DRIVER_TEST(polling_makes_progress_unless_held),
        DRIVER_TEST(events_time_a_spinning_kernel),
        DRIVER_TEST(callbacks_run_unasked_on_one_thread_that_is_not_refused),
        DRIVER_TEST(contexts_belong_to_threads_and_objects_to_contexts),
        DRIVER_TEST(handles_go_stale_and_come_back),
        DRIVER_TEST(packed_arguments_may_not_have_padding),
        DRIVER_TEST(a_chosen_call_fails_once_and_is_counted),
        DRIVER_TEST(calls_fail_after_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
