/* Patches, loops and temporaries under capture, as the simulated NVIDIA driver sees them. */
#include <cuda.h>
#include <malloc.h>

#include "graph/fixture.h"
#include "simulator/control.h"

enum { WORDS = 1024, MEBIBYTE = 1 << 20 };

static const sim_control_t *sim;
static infinirtStream_t stream;
static uint32_t *words;
static uint32_t value;
static int warnings;
static char warning[1024];

static void note_warning(infinirtLogLevel_t level, const char *message, void *user) {
    (void)level, (void)user;
    warnings++;
    snprintf(warning, sizeof warning, "%s", message);
}

static int set_up(void **state) {
    sim = sim_control("nvidia");
    open_device(state);
    stream = new_stream(0);
    words = new_words(WORDS);
    assert_ok(infinirtSetLog(INFINIRT_LOG_WARNING, note_warning, NULL));
    return 0;
}

static int reset(void **state) {
    (void)state;
    sim->reset();
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtMemset(words, 0, 4 * WORDS));
    value = 1;
    warnings = 0;
    return 0;
}

static infinirtRecording_t end_and_prepare(uint32_t flags) {
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordingPrepare(recording, flags, stream));
    return recording;
}

static void replay_with_value(infinirtRecording_t recording, uint32_t new_value) {
    value = new_value;
    assert_ok(infinirtReplay(recording, stream));
}

static infiniStatus_t replay_moved(infinirtRecording_t recording, uint32_t *to) {
    return infinirtReplayWith(recording, &(infinirtBinding_t){words, 4, to}, 1, stream);
}

/* An operation on a word and `value`. */
static void launch(const char *name, infinirtOpFn_t run, uint32_t *word) {
    infinirtBuffer_t buffers[] = {{word, 4, READ | WRITE}, {&value, 4, VALUE}};
    assert_ok(
        infinirtLaunchOp(&(infinirtOp_t){name, run, NULL, PROMISES}, buffers, 2, NULL, 0, stream));
}

static uint32_t value_in(void *const *buffers) { return *(const uint32_t *)buffers[1]; }

/* ---- What a patch costs ---- */

static uint64_t calls_for_a_step(size_t op_count, size_t changed, bool by_binding) {
    assert_ok(infinirtRecordBegin(stream));
    for (size_t i = 0; i < op_count; i++) {
        uint32_t *word = words + 2 + i % 16;
        assert_ok(i >= changed ? axpb_op("same", PROMISES, word, word, 1, 1, 1, stream)
                  : by_binding ? axpb_op("moved", PROMISES, word, words, 1, 1, 1, stream)
                               : append_op(word, &value, stream));
    }
    infinirtRecording_t recording = end_and_prepare(STRICT | PATCH);
    for (int round = 0; round < 3; round++) {
        sim->reset();
        value++;
        assert_ok(replay_moved(recording, words + (by_binding && round % 2 == 0)));
    }
    const uint64_t calls = sim->calls(NULL);
    assert_int_equal(sim->calls("cuGraphLaunch"), 1);
    assert_int_equal(sim->calls("cuLaunchKernel"), changed);
    assert_int_equal(sim->calls("cuGraphInstantiateWithFlags") + sim->device_waits(), 0);
    assert_int_equal(info_of(recording).patched_replays, changed ? 3 : 0);
    assert_ok(infinirtRecordingDestroy(recording));
    return calls;
}

TEST(driver_calls_follow_what_changed) {
    infinirtStream_t blocking = stream, streams[] = {stream, new_stream(1)};
    for (size_t i = 0; i < 4; i++) {
        stream = streams[i / 2];
        const uint64_t plain = calls_for_a_step(1000, 0, i % 2);
        const uint64_t thirty = calls_for_a_step(1000, 30, i % 2);
        const uint64_t one = calls_for_a_step(1000, 1, i % 2);
        assert_in_range(calls_for_a_step(100, 30, i % 2), thirty - 2, thirty + 2);
        assert_in_range(thirty - plain, 30, 30 * 15);
        /* A blocking stream is fenced before a capture, for the default stream's sake. */
        assert_in_range(one - plain, 1, 15 + (stream == blocking ? 2 : 0));
    }
    assert_ok(infinirtStreamDestroy(stream));
    stream = blocking;
}

/* ---- Patches that are no use ---- */

static infiniStatus_t count_to_value(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    infiniStatus_t status = INFINI_STATUS_SUCCESS;
    for (uint32_t i = 0; !status && i < value_in(buffers); i++) {
        status = launch_axpb(buffers[0], buffers[0], 1, 1, 1, on);
    }
    return status;
}

TEST(only_operations_that_change_shape_go_to_the_host) {
    assert_ok(infinirtRecordBegin(stream));
    for (size_t i = 0; i < 3; i++) {
        launch("reshapes", count_to_value, words);
        assert_ok(append_op(words + 1 + i, &value, stream));
    }
    infinirtRecording_t recording = end_and_prepare(STRICT | PATCH);
    sim->hold(true);
    for (uint32_t i = 1; i <= 4; i++) {
        replay_with_value(recording, i);
    }
    assert_int_equal(word_at(words), 30);
    assert_int_equal(word_at(words + 3), 1234);
    for (size_t i = 0; i < 6; i++) {
        assert_int_equal(op_info(recording, i).host_reason == NULL, i % 2);
    }
    assert_int_equal(info_of(recording).rebuilds, 1);
    assert_int_equal(info_of(recording).patched_replays, 2);
    assert_int_equal(warnings, 1);
    assert_non_null(strstr(warning, "\"reshapes\""));
    assert_non_null(strstr(warning, "another shape"));
    assert_ok(infinirtRecordingDestroy(recording));
}

/* The one executable serves the prepared set and all others. */
TEST(half_patched_graph_is_never_launched_again) {
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(append_op(words, &value, stream));
    launch("reshapes", count_to_value, words + 8);
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordingPrepareWith(recording, &(infinirtBinding_t){words, 4, words + 1}, 1,
                                           PATCH, stream));
    value = 2;
    assert_ok(replay_moved(recording, words + 2));
    value = 1;
    assert_ok(replay_moved(recording, words + 1));
    assert_int_equal(word_at(words + 1), 1);
    assert_int_equal(word_at(words + 2), 2);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(graph_prepared_before_patching_was_allowed_is_built_again_whole) {
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("count", PROMISES, words, words, 1, 1, 1, stream));
    infinirtRecording_t recording = end_and_prepare(0);
    assert_ok(infinirtRecordingPrepareWith(recording, &(infinirtBinding_t){words, 4, words + 1}, 1,
                                           PATCH, stream));
    assert_ok(replay_moved(recording, words + 2));
    assert_ok(replay_moved(recording, words + 3));
    assert_int_equal(word_at(words + 2) + word_at(words + 3), 2);
    assert_int_equal(info_of(recording).patched_replays, 1);
    assert_int_equal(info_of(recording).host_replays + (uint64_t)warnings, 0);
    assert_ok(infinirtRecordingDestroy(recording));
}

static infiniStatus_t fail_on_two(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    return value_in(buffers) == 2 ? INFINI_STATUS_INSUFFICIENT_WORKSPACE
                                  : append_op(buffers[0], buffers[1], on);
}

TEST(operation_that_fails_in_a_patch_fails_the_replay) {
    assert_ok(infinirtRecordBegin(stream));
    launch("picky", fail_on_two, words);
    infinirtRecording_t recording = end_and_prepare(STRICT | PATCH);
    value = 2;
    assert_fails(infinirtReplay(recording, stream), INFINI_STATUS_INSUFFICIENT_WORKSPACE, "picky");
    replay_with_value(recording, 3);
    assert_int_equal(word_at(words), 3);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(any_one_failed_driver_call_in_a_patch_leaves_the_next_replay_right) {
    uint64_t nth = 1;
    for (bool hit = true; hit; nth++) {
        reset(NULL);
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(append_op(words, &value, stream));
        assert_ok(append_op(words, &value, stream));
        infinirtRecording_t recording = end_and_prepare(STRICT | PATCH);
        value = 2;
        sim->fail_call(NULL, nth, SIM_UNKNOWN);
        infiniStatus_t status = infinirtReplay(recording, stream);
        hit = sim->failed_call() != NULL;
        sim->reset();
        assert_true(status || word_at(words) == 22);
        replay_with_value(recording, 1);
        assert_int_equal(word_at(words) % 100, 11);
        assert_ok(infinirtRecordingDestroy(recording));
        assert_ok(infinirtDeviceSynchronize());
        assert_int_equal(sim->live().graphs + sim->live().execs + sim->live().captures, 0);
    }
    assert_true(nth > 20);
}

TEST(first_fall_to_the_host_is_logged_with_its_reason) {
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("count", PROMISES, words, words, 1, 1, 1, stream));
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_ok(infinirtReplay(recording, stream));
    assert_int_equal(warnings, 0);
    assert_ok(replay_moved(recording, words + 1));
    assert_ok(replay_moved(recording, words + 2));
    assert_int_equal(warnings, 1);
    assert_non_null(strstr(warning, "bindings have not been prepared"));
    assert_int_equal(info_of(recording).native_replays, 1);
    assert_int_equal(info_of(recording).host_replays, 3);

    assert_ok(infinirtRecordBegin(stream));
    assert_ok(append_op(words, &value, stream));
    assert_ok(infinirtRecordUpdate(stream, recording));
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    replay_with_value(recording, 5);
    assert_non_null(strstr(warning, "it has a value"));
    assert_int_equal(info_of(recording).host_replays, 4);

    assert_ok(infinirtRecordingPrepare(recording, PATCH, stream));
    value = 6;
    assert_ok(infinirtReplay(recording, NULL)); /* which cannot be captured */
    assert_int_equal(info_of(recording).host_replays, 5);
    assert_int_equal(word_at(words), 256);
    assert_ok(infinirtRecordingDestroy(recording));
}

/* ---- Operations that launch operations ---- */

static infiniStatus_t pass_value_on(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    return append_op(buffers[0], buffers[1], on);
}

static uint32_t undeclared;

static infiniStatus_t use_other_value(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    return append_op(buffers[0], &undeclared, on);
}

TEST(value_that_is_passed_on_is_patched_and_any_other_stays_live) {
    assert_ok(infinirtRecordBegin(stream));
    launch("passes", pass_value_on, words);
    launch("hides", use_other_value, words);
    infinirtRecording_t recording = end_and_prepare(PATCH);
    assert_null(op_info(recording, 0).host_reason);
    assert_non_null(strstr(op_info(recording, 1).host_reason, "has a value"));
    undeclared = 7;
    replay_with_value(recording, 2);
    undeclared = 8;
    replay_with_value(recording, 2);
    assert_int_equal(word_at(words), 2728);
    assert_int_equal(info_of(recording).rebuilds, 0);
    assert_ok(infinirtRecordingDestroy(recording));
}

/* ---- Temporaries that operations take ---- */

static infiniStatus_t append_through(size_t size, uint32_t *word, uint32_t digit,
                                     infinirtStream_t on) {
    void *workspace = NULL;
    infiniStatus_t status = infinirtMallocTemp(&workspace, size, on);
    status = status ? status : launch_axpb(workspace, word, 1, digit, 1, on);
    status = status ? status : launch_axpb(word, workspace, 1, 0, 1, on);
    infiniStatus_t freed = infinirtFreeAsync(workspace, on);
    return status ? status : freed;
}

static infiniStatus_t use_workspace(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    return append_through(MEBIBYTE, buffers[0], value_in(buffers), on);
}

static size_t graph_held_bytes(void) {
    infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtMemPoolGetStats(&stats));
    return stats.graph_held_bytes;
}

TEST(workspaces_are_shared_along_a_branch_when_prepared_and_patched) {
    assert_ok(infinirtRecordBegin(stream));
    for (size_t i = 0; i < 32; i++) {
        launch("layer", use_workspace, words + i % 2);
    }
    infinirtRecording_t recording = end_and_prepare(STRICT | PATCH);
    assert_int_equal(info_of(recording).held_bytes, 2 * MEBIBYTE);
    for (uint32_t i = 1; i <= 10; i++) {
        replay_with_value(recording, i);
    }
    assert_int_equal(word_at(words) + word_at(words + 1), 32 * 55);
    assert_int_equal(info_of(recording).held_bytes, 4 * MEBIBYTE);
    assert_int_equal(graph_held_bytes(), 4 * MEBIBYTE);
    assert_ok(infinirtRecordingDestroy(recording));
    assert_int_equal(graph_held_bytes(), 0);
}

TEST(replaced_workspaces_go_back_with_no_wait_by_the_caller) {
    assert_ok(infinirtRecordBegin(stream));
    launch("layer", use_workspace, words);
    infinirtRecording_t recording = end_and_prepare(STRICT | PATCH);
    for (uint32_t i = 0; i < 100; i++) {
        infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
        replay_with_value(recording, i);
        sim->drain();
        assert_ok(infinirtMemPoolGetStats(&stats));
        assert_in_range(stats.graph_held_bytes, MEBIBYTE, 4 * MEBIBYTE);
    }
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(memory_stays_level_over_many_patches) {
    assert_ok(infinirtRecordBegin(stream));
    launch("layer", use_workspace, words);
    assert_ok(append_op(words + 1, &value, stream));
    infinirtRecording_t recording = end_and_prepare(STRICT | PATCH);
    sim_live_t live[2];
    size_t heap[2];
    for (uint32_t half = 0; half < 2; half++) {
        for (uint32_t i = 0; i < 2000; i++) {
            value++;
            assert_ok(replay_moved(recording, words + 2 + (i + half) % 600));
            assert_ok(i % 8 == 7 ? infinirtStreamSynchronize(stream) : INFINI_STATUS_SUCCESS);
        }
        sim->drain();
        live[half] = sim->live();
        heap[half] = mallinfo2().uordblks;
    }
    assert_int_equal(info_of(recording).patched_replays, 4000);
    assert_memory_equal(&live[0], &live[1], sizeof live[0]);
    assert_in_range(heap[1], 0, heap[0] + 16384);
    assert_ok(infinirtRecordingDestroy(recording));
}

static void launch_layers(size_t growth) {
    for (size_t i = 0; i < 64; i++) {
        assert_ok(append_through(MEBIBYTE + i * growth, words, 1, stream));
    }
}

static size_t held_under_our_capture(size_t growth) {
    infinirtGraph_t graph = NULL;
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    launch_layers(growth);
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    const size_t held = graph_held_bytes();
    assert_ok(infinirtGraphDestroy(graph));
    return held;
}

TEST(temporaries_under_our_capture_reuse_each_other_even_as_they_grow) {
    assert_int_equal(held_under_our_capture(0), MEBIBYTE);
    assert_in_range(held_under_our_capture(MEBIBYTE), 64 * MEBIBYTE, 4 * 64 * MEBIBYTE);
}

static int releases;

static void count_release(void *args) { (void)args, releases++; }

static infiniStatus_t count_through(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    return append_through(MEBIBYTE, buffers[0], 1, on);
}

TEST(another_librarys_capture_takes_a_replay_and_keeps_what_it_needs) {
    void *temp = NULL;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, MEBIBYTE, stream));
    assert_ok(axpb_op("in", PROMISES, temp, words, 1, 0, 1, stream));
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){"count", count_through, count_release, PROMISES},
                               &(infinirtBuffer_t){temp, 4, READ | WRITE}, 1, NULL, 0, stream));
    assert_ok(axpb_op("out", PROMISES, words, temp, 1, 0, 1, stream));
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(append_op(words, &value, stream));
    infinirtRecording_t with_value = end_recording(stream);

    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    assert_int_equal(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    for (int i = 0; i < 16; i++) {
        assert_ok(replay_moved(recording, words + 1));
    }
    assert_fails(infinirtReplay(with_value, stream), INFINI_STATUS_INVALID_STATE, "\"append\"");
    assert_fails(infinirtReplayWhile(recording, words, 1, stream), INFINI_STATUS_INVALID_STATE,
                 "infinirtReplayWhile cannot be");
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtRecordingDestroy(with_value));
    assert_int_equal(cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    assert_int_equal(cuGraphInstantiateWithFlags(&exec, graph, 0), CUDA_SUCCESS);
    assert_int_equal(cuGraphDestroy(graph), CUDA_SUCCESS);
    assert_int_equal(graph_held_bytes(), 2 * MEBIBYTE);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(cuGraphLaunch(exec, stream), CUDA_SUCCESS);
    }
    assert_int_equal(word_at(words + 1), 32);
    assert_int_equal(releases, 0);
    assert_int_equal(cuGraphExecDestroy(exec), CUDA_SUCCESS);
    sim->drain();
    assert_int_equal(graph_held_bytes(), 0);
    assert_int_equal(releases, 1);
}

/* ---- Loops ---- */

static infiniStatus_t add_value(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    return launch_axpb(buffers[0], buffers[0], 1, value_in(buffers), 1, on);
}

/* Counts words[0] down, and adds `value` to words[1]. */
static void record_body(void) {
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("down", PROMISES, words, words, 1, UINT32_MAX, 1, stream));
    launch("add", add_value, words + 1);
}

/* Returns how many graphs were launched. */
static uint64_t run_passes(infinirtRecording_t recording, bool is_body, uint32_t passes) {
    const uint32_t before = word_at(words + 1);
    assert_ok(launch_axpb(words, words, 0, passes, 1, stream));
    sim->reset();
    assert_ok(is_body ? infinirtReplayWhile(recording, words, UINT32_MAX, stream)
                      : infinirtReplay(recording, stream));
    const uint64_t launches = sim->calls("cuGraphLaunch");
    assert_int_equal(word_at(words + 1) - before, passes * value);
    return launches;
}

TEST(loop_is_one_launch_and_becomes_so_again_after_a_patch) {
    record_body();
    infinirtRecording_t body = end_and_prepare(STRICT | PATCH);
    run_passes(body, true, 1); /* the device tests its loops at first use */
    assert_int_equal(run_passes(body, true, 500), 1);
    for (value = 2; value < 100; value++) { /* too short to be worth building again */
        assert_int_equal(run_passes(body, true, 3), 3);
    }
    assert_int_equal(info_of(body).rebuilds, 0);
    assert_int_equal(run_passes(body, true, 500), 64 + 1);
    assert_int_equal(run_passes(body, true, 500), 1);
    assert_int_equal(info_of(body).rebuilds, 1);
    assert_ok(infinirtRecordingDestroy(body));
}

TEST(prepared_loop_does_not_make_the_host_wait) {
    record_body();
    infinirtRecording_t body = end_and_prepare(STRICT | PATCH);
    run_passes(body, true, 1);
    sim->hold(true);
    assert_ok(launch_axpb(words, words, 0, 9, 1, stream));
    const size_t pending = sim->pending();
    assert_ok(infinirtReplayWhile(body, words, 4, stream));
    assert_ok(infinirtReplayWhile(body, words, 2, stream));
    assert_ok(infinirtRecordingDestroy(body));
    assert_true(sim->pending() > pending);
    assert_int_equal(word_at(words), 3);
}

TEST(loop_that_is_nested_in_two_recordings_is_native_in_both) {
    void *temp = NULL;
    record_body();
    assert_ok(infinirtMallocTemp(&temp, 4, stream));
    assert_ok(axpb_op("scratch", PROMISES, temp, words, 1, 0, 1, stream));
    launch("layer", use_workspace, words + 2);
    infinirtRecording_t body = end_recording(stream), outer[2];
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtReplayWhile(body, words, UINT32_MAX, stream));
    infinirtRecording_t loop = end_recording(stream);
    infinirtStream_t streams[] = {new_stream(0), new_stream(0)}; /* each has its own temporaries */
    for (size_t i = 0; i < 2; i++) {
        assert_ok(infinirtRecordBegin(streams[i]));
        assert_ok(infinirtReplay(loop, streams[i]));
        outer[i] = end_recording(streams[i]);
        assert_ok(infinirtRecordingPrepare(outer[i], STRICT | PATCH, stream));
        assert_int_equal(info_of(outer[i]).held_bytes, info_of(outer[i]).temp_bytes + MEBIBYTE);
    }
    run_passes(outer[1], false, 1);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(run_passes(outer[i], false, 10), 1);
        assert_ok(infinirtRecordingDestroy(outer[i]));
        assert_ok(infinirtStreamDestroy(streams[i]));
    }
    assert_int_equal(graph_held_bytes(), 0);
    assert_int_equal(warnings, 0);
    assert_ok(infinirtRecordingDestroy(loop));
    assert_ok(infinirtRecordingDestroy(body));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(driver_calls_follow_what_changed, reset),
        cmocka_unit_test_setup(only_operations_that_change_shape_go_to_the_host, reset),
        cmocka_unit_test_setup(half_patched_graph_is_never_launched_again, reset),
        cmocka_unit_test_setup(graph_prepared_before_patching_was_allowed_is_built_again_whole,
                               reset),
        cmocka_unit_test_setup(operation_that_fails_in_a_patch_fails_the_replay, reset),
        cmocka_unit_test_setup(any_one_failed_driver_call_in_a_patch_leaves_the_next_replay_right,
                               reset),
        cmocka_unit_test_setup(first_fall_to_the_host_is_logged_with_its_reason, reset),
        cmocka_unit_test_setup(value_that_is_passed_on_is_patched_and_any_other_stays_live, reset),
        cmocka_unit_test_setup(workspaces_are_shared_along_a_branch_when_prepared_and_patched,
                               reset),
        cmocka_unit_test_setup(replaced_workspaces_go_back_with_no_wait_by_the_caller, reset),
        cmocka_unit_test_setup(memory_stays_level_over_many_patches, reset),
        cmocka_unit_test_setup(temporaries_under_our_capture_reuse_each_other_even_as_they_grow,
                               reset),
        cmocka_unit_test_setup(another_librarys_capture_takes_a_replay_and_keeps_what_it_needs,
                               reset),
        cmocka_unit_test_setup(loop_is_one_launch_and_becomes_so_again_after_a_patch, reset),
        cmocka_unit_test_setup(prepared_loop_does_not_make_the_host_wait, reset),
        cmocka_unit_test_setup(loop_that_is_nested_in_two_recordings_is_native_in_both, reset),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
