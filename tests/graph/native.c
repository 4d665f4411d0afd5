/* Native graphs, as the simulated NVIDIA driver sees them. */
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>

#include "graph/fixture.h"
#include "simulator/control.h"

static const sim_control_t *sim;
static infinirtStream_t stream;
static uint32_t *words;

static int set_up(void **state) {
    sim = sim_control("nvidia");
    open_device(state);
    stream = new_stream(0);
    words = new_words(64);
    return 0;
}

static int reset(void **state) {
    (void)state;
    sim->reset();
    assert_ok(infinirtMemset(words, 0, 4 * 64));
    return 0;
}

static void count_up(uint32_t flags, uint32_t *word, uint32_t by) {
    assert_ok(axpb_op("count", flags, word, word, 1, by, 1, stream));
}

TEST(independent_chains_become_parallel_branches) {
    assert_ok(infinirtRecordBegin(stream));
    for (size_t i = 0; i < 8 * 5; i++) {
        count_up(PROMISES, words + i / 5, 1);
    }
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
    assert_int_equal(sim->last_graph().nodes, 40);
    assert_int_equal(sim->last_graph().longest_path, 5);
    assert_ok(infinirtReplay(recording, stream));
    assert_int_equal(word_at(words + 7), 5);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(double_buffering_launches_only_graphs) {
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("step", PROMISES, words + 1, words, 1, 1, 1, stream));
    infinirtRecording_t recording = end_recording(stream);
    infinirtBinding_t swap[] = {{words, 4, words + 1}, {words + 1, 4, words}};
    for (int round = 0; round < 10; round++) {
        assert_ok(infinirtReplay(recording, stream));
        assert_ok(infinirtReplayWith(recording, swap, 2, stream));
        if (round == 0) {
            assert_ok(infinirtRecordingPrepare(recording, 0, stream));
            sim->reset();
        }
    }
    assert_int_equal(sim->calls("cuGraphLaunch"), 18);
    assert_int_equal(sim->calls("cuLaunchKernel") + sim->calls("cuStreamBeginCapture"), 0);
    assert_int_equal(word_at(words), 20);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(update_is_in_place_unless_the_vendor_refuses) {
    assert_ok(infinirtRecordBegin(stream));
    infinirtRecording_t recording = end_recording(stream);
    sim->hold(true);
    for (uint32_t round = 1; round <= 100; round++) {
        sim->refuse_updates(round == 50);
        assert_ok(infinirtRecordBegin(stream));
        count_up(PROMISES, words, round);
        assert_ok(infinirtRecordUpdate(stream, recording));
        assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
        assert_ok(infinirtReplay(recording, stream));
    }
    assert_int_equal(sim->calls("cuGraphInstantiateWithFlags"), 2);
    assert_int_equal(word_at(words), 5050);
    assert_int_equal(sim->live().execs, 1);
    assert_ok(infinirtRecordingDestroy(recording));
    assert_int_equal(sim->live().graphs + sim->live().execs, 0);
}

TEST(refused_graph_is_replayed_from_the_host) {
    assert_ok(infinirtRecordBegin(stream));
    count_up(PROMISES, words, 1);
    count_up(0, words, 10);
    count_up(PROMISES, words, 100);
    infinirtRecording_t recording = end_recording(stream);
    sim->cap_graphs(1);
    assert_fails(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream),
                 INFINI_STATUS_OUT_OF_MEMORY, "\"count\" cannot be captured");
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_int_equal(info_of(recording).native_segment_count, 1);
    assert_null(op_info(recording, 0).host_reason);
    assert_non_null(strstr(op_info(recording, 2).host_reason, "OUT_OF_MEMORY"));
    assert_ok(infinirtReplay(recording, stream));
    assert_int_equal(word_at(words), 111);
    sim->reset();
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_int_equal(info_of(recording).native_segment_count, 2);
    assert_ok(infinirtRecordingDestroy(recording));
}

static infiniStatus_t wait_in_secret(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)buffers, (void)args;
    cuStreamSynchronize(on);
    return INFINI_STATUS_SUCCESS;
}

static infiniStatus_t upload_in_secret(void *const *buffers, const void *args,
                                       infinirtStream_t on) {
    return cuMemcpyHtoDAsync((CUdeviceptr)buffers[0], args, 4, on) ? INFINI_STATUS_INTERNAL_ERROR
                                                                   : INFINI_STATUS_SUCCESS;
}

static infiniStatus_t launch_secret(const char *name, infinirtOpFn_t run) {
    return infinirtLaunchOp(&(infinirtOp_t){name, run, NULL, PROMISES},
                            &(infinirtBuffer_t){words + 1, 4, WRITE}, 1, &(uint32_t){7}, 4, stream);
}

TEST(operations_that_misuse_the_driver_are_found) {
    assert_ok(infinirtRecordBegin(stream));
    count_up(PROMISES, words, 1);
    assert_ok(launch_secret("waits", wait_in_secret));
    count_up(PROMISES, words, 1);
    assert_ok(launch_secret("uploads", upload_in_secret));
    count_up(PROMISES, words + 1, 1);
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_int_equal(info_of(recording).segment_count, 5);
    assert_non_null(strstr(op_info(recording, 1).host_reason, "\"waits\""));
    assert_non_null(strstr(op_info(recording, 3).host_reason, "pageable"));
    assert_int_equal(op_info(recording, 3).segment, 3);
    assert_ok(infinirtReplay(recording, stream));
    assert_int_equal(word_at(words) * 10 + word_at(words + 1), 28);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(every_one_of_many_capture_breakers_is_found) {
    assert_ok(infinirtRecordBegin(stream));
    for (int i = 0; i < 40; i++) {
        count_up(PROMISES, words, 1);
        assert_ok(launch_secret("waits", wait_in_secret));
    }
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_int_equal(info_of(recording).segment_count, 80);
    assert_int_equal(info_of(recording).native_segment_count, 40);
    assert_ok(infinirtReplay(recording, stream));
    assert_int_equal(word_at(words), 40);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(broken_capture_names_the_first_offender) {
    infinirtGraph_t graph = NULL;
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(launch_secret("waits", wait_in_secret));
    assert_int_not_equal(infinirtMemsetAsync(words, 0, 4, stream), INFINI_STATUS_SUCCESS);
    assert_fails(infinirtStreamEndCapture(stream, &graph), INFINI_STATUS_INVALID_STATE,
                 "\"waits\"");
    assert_ok(infinirtStreamSynchronize(stream));
}

/* Two branches through a temporary, by the bridge and then by capture. Returns the first failure.
 */
static infiniStatus_t use_both_kinds_of_graph(void) {
    infinirtRecording_t recording = NULL;
    infinirtGraph_t graph = NULL;
    infinirtGraphExec_t exec = NULL;
    void *temp = NULL;
    infiniStatus_t status = infinirtRecordBegin(stream);
    if (!status) {
        assert_ok(infinirtMallocTemp(&temp, 4, stream));
        assert_ok(axpb_op("in", PROMISES, temp, words, 1, 1, 1, stream));
        assert_ok(axpb_op("out", PROMISES, words, temp, 1, 0, 1, stream));
        count_up(PROMISES, words + 1, 1);
        recording = end_recording(stream);
        status = infinirtRecordingPrepare(recording, 0, stream);
    }
    status = status ? status : infinirtReplay(recording, stream);
    status =
        status ? status : infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    if (!status) {
        launch_axpb(words, words, 1, 1, 1, stream);
        status = infinirtStreamEndCapture(stream, &graph);
    }
    status = status ? status : infinirtGraphInstantiate(&exec, graph, NULL, NULL, 0);
    status = status ? status : infinirtGraphLaunch(exec, stream);
    infinirtGraphExecDestroy(exec);
    infinirtGraphDestroy(graph);
    infinirtRecordingDestroy(recording);
    return status;
}

static sim_live_t settled(void) {
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtDeviceSynchronize());
    sim_live_t live = sim->live();
    live.streams = 0; /* destroyed ones are kept for reuse */
    return live;
}

TEST(any_one_failed_driver_call_leaves_nothing_behind) {
    assert_ok(use_both_kinds_of_graph());
    sim_live_t before = settled();
    uint64_t nth = 1;
    for (bool hit = true; hit; nth++) {
        uint32_t count = word_at(words);
        sim->fail_call(NULL, nth, SIM_UNKNOWN);
        infiniStatus_t status = use_both_kinds_of_graph();
        const char *failed = sim->failed_call();
        hit = failed != NULL;
        sim->reset();
        assert_true(status || word_at(words) == count + 2);
        sim_live_t after = settled();
        if (memcmp(&after, &before, sizeof after) != 0) {
            fail_msg("something is left after call %zu, %s, failed", (size_t)nth, failed);
        }
        assert_ok(use_both_kinds_of_graph());
    }
    assert_true(nth > 20);
}

static atomic_bool disturbing;

static void *disturb(void *failures) {
    int *failed = failures;
    *failed += infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0) != INFINI_STATUS_SUCCESS;
    while (atomic_load(&disturbing)) {
        void *block = NULL;
        *failed += infinirtMalloc(&block, 4) ||
                   infinirtMemcpy(block, &(int){0}, 4, INFINIRT_MEMCPY_H2D) ||
                   infinirtDeviceSynchronize() || infinirtFree(block);
    }
    return NULL;
}

TEST(another_thread_neither_breaks_a_prepare_nor_fails_for_it) {
    pthread_t thread;
    int failures = 0;
    atomic_store(&disturbing, true);
    assert_int_equal(pthread_create(&thread, NULL, disturb, &failures), 0);
    for (int round = 0; round < 300; round++) {
        assert_ok(infinirtRecordBegin(stream));
        for (size_t i = 0; i < 32; i++) {
            count_up(PROMISES, words + i % 4, 1);
        }
        infinirtRecording_t recording = end_recording(stream);
        assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
        assert_ok(infinirtRecordingDestroy(recording));
    }
    atomic_store(&disturbing, false);
    pthread_join(thread, NULL);
    assert_int_equal(failures, 0);
}

static void assert_buckets_share(bool ascending) {
    enum { BUCKETS = 76, UNIT = 1 << 20 };
    infinirtRecording_t recordings[BUCKETS];
    size_t before = settled().device_bytes;
    for (size_t i = 0; i < BUCKETS; i++) {
        void *temp = NULL;
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(infinirtMallocTemp(&temp, UNIT * (ascending ? i + 1 : BUCKETS - i), stream));
        assert_ok(axpb_op("in", PROMISES, temp, words, 1, 1, 1, stream));
        assert_ok(axpb_op("out", PROMISES, words, temp, 1, 0, 1, stream));
        recordings[i] = end_recording(stream);
        assert_ok(infinirtRecordingPrepare(recordings[i], INFINIRT_PREPARE_STRICT, stream));
    }
    assert_int_equal(settled().device_bytes - before, (size_t)BUCKETS * UNIT);
    uint32_t count = word_at(words);
    for (size_t i = 0; i < BUCKETS; i++) {
        assert_ok(infinirtReplay(recordings[i], stream));
        assert_ok(infinirtRecordingDestroy(recordings[i]));
    }
    assert_int_equal(word_at(words), count + BUCKETS);
    assert_int_equal(settled().device_bytes, before);
}

TEST(batch_buckets_hold_only_the_largest) {
    assert_buckets_share(true);
    assert_buckets_share(false);
}

static void count_release(void *args) { ++**(int **)args; }

TEST(release_waits_for_a_graph_that_another_library_captured) {
    int releases = 0;
    int *counter = &releases;
    CUgraph graph = NULL;
    assert_int_equal(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    assert_fails(axpb_op("plain", 0, words, words, 1, 1, 1, stream), INFINI_STATUS_INVALID_STATE,
                 "\"plain\" is not");
    infinirtOp_t op = {"upload", upload_in_secret, count_release, PROMISES};
    assert_ok(infinirtLaunchOp(&op, &(infinirtBuffer_t){words, 4, WRITE}, 1, &counter,
                               sizeof counter, stream));
    assert_int_equal(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    settled();
    assert_int_equal(releases, 0);
    assert_int_equal(cuGraphDestroy(graph), CUDA_SUCCESS);
    sim->drain();
    settled();
    assert_int_equal(releases, 1);
}

TEST(frees_wait_for_another_librarys_capture_of_our_stream) {
    uint32_t *block = new_words(1);
    size_t before = settled().allocations;
    CUgraph graph = NULL;
    assert_int_equal(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    assert_ok(infinirtFree(block));
    assert_fails(infinirtDeviceSynchronize(), INFINI_STATUS_INVALID_STATE, "would break");
    assert_int_equal(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    assert_int_equal(cuGraphDestroy(graph), CUDA_SUCCESS);
    assert_int_equal(settled().allocations, before - 1);
}

TEST(block_freed_on_a_joined_stream_outlasts_the_first_streams_work) {
    infinirtStream_t side = new_stream(INFINIRT_STREAM_NON_BLOCKING);
    infinirtEvent_t event = NULL;
    infinirtGraph_t graph = NULL;
    void *block = NULL;
    void *next = NULL;
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtMallocAsync(&block, 4, stream));
    sim->hold(true);
    assert_ok(infinirtMemsetAsync(block, 1, 4, stream));
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(infinirtEventRecord(event, stream));
    assert_ok(infinirtStreamWaitEvent(side, event));
    assert_ok(infinirtFreeAsync(block, side));
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphDestroy(graph));
    assert_ok(infinirtMallocAsync(&next, 4, side));
    assert_ptr_not_equal(next, block);
    assert_ok(infinirtFreeAsync(next, side));
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtStreamDestroy(side));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(independent_chains_become_parallel_branches, reset),
        cmocka_unit_test_setup(double_buffering_launches_only_graphs, reset),
        cmocka_unit_test_setup(update_is_in_place_unless_the_vendor_refuses, reset),
        cmocka_unit_test_setup(refused_graph_is_replayed_from_the_host, reset),
        cmocka_unit_test_setup(operations_that_misuse_the_driver_are_found, reset),
        cmocka_unit_test_setup(every_one_of_many_capture_breakers_is_found, reset),
        cmocka_unit_test_setup(broken_capture_names_the_first_offender, reset),
        cmocka_unit_test_setup(any_one_failed_driver_call_leaves_nothing_behind, reset),
        cmocka_unit_test_setup(another_thread_neither_breaks_a_prepare_nor_fails_for_it, reset),
        cmocka_unit_test_setup(batch_buckets_hold_only_the_largest, reset),
        cmocka_unit_test_setup(release_waits_for_a_graph_that_another_library_captured, reset),
        cmocka_unit_test_setup(frees_wait_for_another_librarys_capture_of_our_stream, reset),
        cmocka_unit_test_setup(block_freed_on_a_joined_stream_outlasts_the_first_streams_work,
                               reset),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
