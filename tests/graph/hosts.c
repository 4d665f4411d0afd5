/* Graphs in a process with several devices, threads and libraries, on the simulated NVIDIA driver.
 */
#include <cuda.h>

#include "cpu/helpers.h"
#include "graph/fixture.h"
#include "simulator/control.h"

enum { MIB = 1 << 20 };

static const sim_control_t *sim;

static int reset(void **state) {
    (void)state;
    sim->reset();
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtMemPoolTrim(0));
    return 0;
}

static infinirtRecording_t record_fill(infinirtStream_t stream) {
    void *temp = NULL;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, 4, stream));
    assert_ok(infinirtMemsetAsync(temp, 0, 4, stream));
    return end_recording(stream);
}

static void begin_capture(infinirtStream_t stream) {
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED));
}

static void drop_capture(infinirtStream_t stream) {
    infinirtGraph_t graph = NULL;
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphDestroy(graph));
}

static void begin_their_capture(CUstream stream) {
    assert_int_equal(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
}

static void drop_their_capture(CUstream stream) {
    CUgraph graph = NULL;
    assert_int_equal(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    assert_int_equal(cuGraphDestroy(graph), CUDA_SUCCESS);
    sim->drain();
}

TEST(a_put_off_free_is_made_only_by_a_call_that_waits_for_its_whole_device) {
    infinirtStream_t stream = new_stream(0);
    uint32_t *block = new_words(1);
    infinirtEventStatus_t done = INFINIRT_EVENT_NOT_READY;
    size_t allocations = sim->live().allocations;
    sim->reset();
    begin_capture(stream);
    assert_ok(infinirtFree(block));
    drop_capture(stream);
    assert_ok(infinirtStreamQuery(stream, &done));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(sim->device_waits(), 0);
    assert_int_equal(sim->live().allocations, allocations);
    assert_ok(infinirtDeviceSynchronize());
    assert_int_equal(sim->live().allocations, allocations - 1);
    assert_ok(infinirtStreamDestroy(stream));
}

TEST(an_ended_graphs_free_does_not_break_the_next_capture) {
    CUstream stream = NULL;
    void *pooled = NULL;
    uint32_t *block = new_words(1);
    assert_int_equal(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    begin_their_capture(stream);
    assert_ok(infinirtFreeAsync(block, stream));
    drop_their_capture(stream);
    begin_their_capture(stream);
    assert_ok(infinirtMallocAsync(&pooled, MIB, stream));
    drop_their_capture(stream);
    assert_ok(infinirtFree(pooled));
    assert_int_equal(cuStreamDestroy(stream), CUDA_SUCCESS);
}

TEST(memory_levels_off_over_graphs_on_another_librarys_stream) {
    CUstream stream = NULL;
    assert_int_equal(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    for (int round = 0; round < 100; round++) {
        void *block = NULL;
        begin_their_capture(stream);
        assert_ok(infinirtMallocAsync(&block, 8 * (size_t)MIB, stream));
        assert_ok(infinirtFreeAsync(block, stream));
        drop_their_capture(stream);
        assert_ok(infinirtStreamSynchronize(stream));
    }
    assert_in_range(sim->live().device_bytes, 0, 64 * MIB);
    assert_int_equal(cuStreamDestroy(stream), CUDA_SUCCESS);
}

TEST(a_captured_wait_lets_no_stream_reuse_a_busy_block) {
    infinirtStream_t stream = new_stream(INFINIRT_STREAM_NON_BLOCKING);
    infinirtStream_t side = new_stream(INFINIRT_STREAM_NON_BLOCKING);
    infinirtEvent_t event = NULL;
    CUgraph graph = NULL;
    void *block = NULL;
    void *next = NULL;
    assert_ok(infinirtEventCreate(&event));
    sim->hold(true);
    assert_ok(infinirtMallocAsync(&block, 2 * (size_t)MIB, stream));
    assert_ok(infinirtMemsetAsync(block, 1, 4, stream));
    assert_ok(infinirtFreeAsync(block, stream));
    begin_their_capture(stream);
    assert_ok(infinirtEventRecord(event, stream));
    assert_ok(infinirtStreamWaitEvent(side, event));
    assert_int_equal(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    assert_int_equal(cuGraphDestroy(graph), CUDA_SUCCESS);
    assert_ok(infinirtMallocAsync(&next, 2 * (size_t)MIB, side));
    assert_ptr_not_equal(next, block);
    assert_ok(infinirtFree(next));
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtStreamDestroy(side));
    assert_ok(infinirtStreamDestroy(stream));
}

static infiniStatus_t use_the_cpu(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    infiniDevice_t type = INFINI_DEVICE_CPU;
    infinirtGetDevice(&type, NULL);
    return type == INFINI_DEVICE_CPU ? infinirtSetDevice(type, 0) : INFINI_STATUS_INTERNAL_ERROR;
}

TEST(queued_work_neither_sees_nor_changes_its_waiters_device) {
    const infinirtOp_t op = {"cpu", use_the_cpu, NULL, 0};
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    infinirtStream_t stream = new_stream(INFINIRT_STREAM_NON_BLOCKING);
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtLaunchOp(&op, NULL, 0, NULL, 0, stream));
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
    for (int round = 0; round < 200; round++) {
        infiniDevice_t type = INFINI_DEVICE_CPU;
        assert_ok(round % 2 ? infinirtReplay(recording, stream)
                            : infinirtLaunchOp(&op, NULL, 0, NULL, 0, stream));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_ok(infinirtGetDevice(&type, NULL));
        assert_int_equal(type, INFINI_DEVICE_NVIDIA);
    }
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtStreamDestroy(stream));
}

TEST(a_new_stream_does_not_share_a_destroyed_ones_arena) {
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    infinirtStream_t blocked = new_stream(INFINIRT_STREAM_NON_BLOCKING);
    infinirtRecording_t recordings[2];
    for (size_t i = 0; i < 2; i++) {
        infinirtStream_t stream = new_stream(0);
        recordings[i] = record_fill(stream);
        assert_ok(infinirtStreamDestroy(stream));
    }
    barrier gate = {0};
    assert_ok(infinirtLaunchHostFunc(wait_at, &gate, blocked));
    assert_ok(infinirtReplay(recordings[0], blocked));
    assert_ok(infinirtReplay(recordings[1], NULL));
    gate.open = 1;
    assert_ok(infinirtStreamSynchronize(blocked));
    assert_ok(infinirtRecordingDestroy(recordings[0]));
    assert_ok(infinirtRecordingDestroy(recordings[1]));
    assert_ok(infinirtStreamDestroy(blocked));
}

int main(void) {
    sim = sim_control("nvidia");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(
            a_put_off_free_is_made_only_by_a_call_that_waits_for_its_whole_device, reset),
        cmocka_unit_test_setup(an_ended_graphs_free_does_not_break_the_next_capture, reset),
        cmocka_unit_test_setup(memory_levels_off_over_graphs_on_another_librarys_stream, reset),
        cmocka_unit_test_setup(a_captured_wait_lets_no_stream_reuse_a_busy_block, reset),
        cmocka_unit_test_setup(queued_work_neither_sees_nor_changes_its_waiters_device, reset),
        cmocka_unit_test_setup(a_new_stream_does_not_share_a_destroyed_ones_arena, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
