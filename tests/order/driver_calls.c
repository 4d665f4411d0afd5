/* What NVIDIA's driver is asked to do, and how often. */
#include "order/fixture.h"

enum { ROUNDS = 640 };

static infinirtRecording_t prepared_fill(unsigned char *byte, infinirtStream_t stream) {
    void *temp = NULL;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, KIB, stream));
    assert_ok(fill_with_one(temp, stream));
    assert_ok(infinirtMemcpyAsync(byte, temp, 1, INFINIRT_MEMCPY_D2D, stream));
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
    return recording;
}

TEST(a_replay_makes_at_most_four_calls) {
    unsigned char *byte = new_bytes(1);
    infinirtStream_t home = open_stream(BLOCKING);
    infinirtRecording_t recording = prepared_fill(byte, home);
    for (stream_kind kind = DEFAULT; kind < FOREIGN; kind++) {
        infinirtStream_t stream = open_stream(kind);
        assert_ok(infinirtReplay(recording, stream));
        for (int i = 0; i < ROUNDS; i++) {
            const uint64_t before = sim->calls(NULL);
            assert_ok(infinirtReplay(recording, stream));
            assert_in_range(sim->calls(NULL) - before, 1, 4);
        }
        close_stream(kind, stream);
    }
    assert_ok(infinirtRecordingDestroy(recording));
    close_stream(BLOCKING, home);
    assert_ok(infinirtFree(byte));
}

static infiniStatus_t run_nothing(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    return INFINI_STATUS_SUCCESS;
}

static void count_release(void *args) {
    (void)args;
    unreleased--;
}

/* Behind a stalled stream too, where nothing that is pending can be let go. */
TEST(an_eager_operation_with_a_release_adds_at_most_four_calls) {
    const infinirtOp_t op = {"nothing", run_nothing, count_release, 0};
    for (int round = 0; round < 2 * FOREIGN; round++) {
        infinirtStream_t stream = open_stream(round / 2);
        sim->reset();
        sim->hold(round % 2);
        for (int i = 0; i < ROUNDS; i++) {
            unreleased++;
            assert_ok(infinirtLaunchOp(&op, NULL, 0, NULL, 0, stream));
        }
        assert_ok(infinirtStreamSynchronize(stream));
        assert_int_equal(unreleased, 0);
        assert_in_range(sim->calls(NULL), ROUNDS, 4 * ROUNDS);
        close_stream(round / 2, stream);
    }
}

static uint64_t calls_of_an_allocation(void **block) {
    const uint64_t before = sim->calls(NULL);
    assert_ok(infinirtMalloc(block, KIB));
    return sim->calls(NULL) - before;
}

TEST(a_calls_cost_does_not_grow_with_what_is_pending) {
    enum { STREAMS = 40 };
    infinirtStream_t streams[STREAMS];
    void *block = NULL;
    sim->hold(true);
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = open_stream(NON_BLOCKING);
        for (int j = 0; j < 20; j++) {
            launch_released(streams[i]);
        }
    }
    assert_in_range(calls_of_an_allocation(&block), 1, 64);
    for (int i = 0; i < STREAMS; i++) {
        close_stream(NON_BLOCKING, streams[i]);
    }
    assert_ok(infinirtFree(block));
}

/* NCCL's shutdown waits for every executable that has captured it. */
TEST(executables_are_destroyed_at_once_and_their_launches_still_run) {
    FOR_EACH_KIND(kind, BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        unsigned char *bytes = new_bytes(2);
        const sim_live_t before = sim->live();
        infinirtRecording_t recording = prepared_fill(bytes, stream);
        begin_capture(stream);
        assert_ok(fill_with_one(bytes + 1, stream));
        infinirtGraphExec_t exec = end_capture(stream);
        sim->reset();
        sim->hold(true);
        assert_ok(infinirtReplay(recording, stream));
        assert_ok(infinirtGraphLaunch(exec, stream));
        assert_int_equal(sim->live().execs, before.execs + 2);
        assert_ok(infinirtRecordingDestroy(recording));
        assert_ok(infinirtGraphExecDestroy(exec));
        assert_int_equal(sim->live().execs, before.execs);
        assert_int_equal(sim->live().graphs, before.graphs);
        assert_int_equal(sim->device_waits(), 0);
        assert_int_not_equal(sim->pending(), 0);
        assert_ok(infinirtStreamSynchronize(stream));
        assert_int_equal(byte_at(bytes) + byte_at(bytes + 1), 2);
        assert_ok(infinirtFree(bytes));
        close_stream(kind, stream);
    }
}

static infiniStatus_t free_and_copy(void *block, infinirtStream_t stream) {
    (void)stream;
    assert_int_equal(byte_at(block), 0);
    return infinirtFree(block);
}

TEST(a_free_and_a_blocking_copy_leave_their_capture_whole) {
    infinirtStream_t theirs = open_stream(FOREIGN);
    unsigned char *block = new_bytes(KIB);
    const size_t allocations = sim->live().allocations;
    begin_their_capture(theirs);
    assert_ok(on_another_thread(free_and_copy, block, NULL));
    end_their_capture(theirs);
    assert_int_equal(sim->live().allocations, allocations - 1);
    close_stream(FOREIGN, theirs);
}

static side_call racer;

static void race(void *unused) {
    (void)unused;
    start_side_call(&racer);
    finish_side_call(&racer);
}

/* The narrowest windows: just before the vendor begins to capture, and just before it stops. */
TEST(a_launch_at_either_edge_of_a_prepare_is_refused) {
    const char *const edges[] = {"cuStreamBeginCapture", "cuStreamEndCapture"};
    unsigned char *bytes = new_bytes(2);
    for (size_t i = 0; i < 2; i++) {
        FOR_EACH_KIND(kind, BLOCKING) {
            infinirtStream_t stream = open_stream(kind);
            racer = (side_call){fill_with_one, bytes + 1, .stream = stream};
            sim->before_call(edges[i], race, NULL);
            infinirtRecording_t recording = prepared_fill(bytes, stream);
            assert_int_equal(racer.status, INFINI_STATUS_INVALID_STATE);
            assert_int_equal(sim->last_graph().nodes, 2);
            assert_ok(infinirtRecordingDestroy(recording));
            close_stream(kind, stream);
        }
    }
    assert_ok(infinirtFree(bytes));
}

static infiniStatus_t fill_with_value(void *const *buffers, const void *args,
                                      infinirtStream_t stream) {
    (void)args;
    if (racer.fn && !racer.began) {
        start_side_call(&racer);
        usleep(3000); /* for it to get as far as waiting */
    }
    return infinirtMemsetAsync(buffers[0], *(const int *)buffers[1], 1, stream);
}

static infiniStatus_t launch_graph(void *exec, infinirtStream_t stream) {
    return infinirtGraphLaunch(exec, stream);
}

/* A patch is a capture that no user asked for, so it must refuse nobody. */
TEST(work_that_meets_another_threads_patch_waits_its_turn) {
    const infinirtOp_t op = {"value", fill_with_value, NULL, INFINIRT_OP_CAPTURABLE};
    infinirtStream_t stream = open_stream(NON_BLOCKING);
    unsigned char *bytes = new_bytes(2);
    int value = 1;
    const infinirtBuffer_t buffers[] = {{bytes, 1, WRITE},
                                        {&value, sizeof value, INFINIRT_ACCESS_VALUE}};
    racer = (side_call){0};
    infinirtRecording_t other = prepared_fill(bytes + 1, stream);
    begin_capture(stream);
    assert_ok(fill_with_one(bytes + 1, stream));
    infinirtGraphExec_t exec = end_capture(stream);
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtLaunchOp(&op, buffers, 2, NULL, 0, stream));
    infinirtRecording_t patched = end_recording(stream);
    assert_ok(infinirtRecordingPrepare(patched, INFINIRT_PREPARE_PATCH, stream));
    const side_call racers[] = {{fill_with_one, bytes + 1, .stream = stream},
                                {replay, other, .stream = stream},
                                {launch_graph, exec, .stream = stream}};
    for (size_t i = 0; i < sizeof racers / sizeof *racers; i++) {
        assert_ok(infinirtMemset(bytes, 0, 2));
        racer = (side_call){racers[i].fn, racers[i].user, .stream = stream};
        value++;
        assert_ok(infinirtReplay(patched, stream));
        assert_ok(finish_side_call(&racer));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_int_equal(byte_at(bytes), value);
        assert_int_equal(byte_at(bytes + 1), 1);
    }
    assert_ok(infinirtRecordingDestroy(patched));
    assert_ok(infinirtRecordingDestroy(other));
    assert_ok(infinirtGraphExecDestroy(exec));
    assert_ok(infinirtFree(bytes));
    close_stream(NON_BLOCKING, stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ORDER_TEST(a_replay_makes_at_most_four_calls),
        ORDER_TEST(an_eager_operation_with_a_release_adds_at_most_four_calls),
        ORDER_TEST(a_calls_cost_does_not_grow_with_what_is_pending),
        ORDER_TEST(executables_are_destroyed_at_once_and_their_launches_still_run),
        ORDER_TEST(a_free_and_a_blocking_copy_leave_their_capture_whole),
        ORDER_TEST(a_launch_at_either_edge_of_a_prepare_is_refused),
        ORDER_TEST(work_that_meets_another_threads_patch_waits_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
