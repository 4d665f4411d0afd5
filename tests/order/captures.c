/* Our own captures and prepares beside other threads and devices, under each vendor's rules. */
#include "order/fixture.h"

/* Long enough for a call that does not wait to have returned, most of the time. */
enum { HEAD_START_US = 3000 };

/* What happens on other threads while a capturable operation is being called under capture. */
static void (*meanwhile)(void);

static infiniStatus_t fill_and_interrupt(void *byte, infinirtStream_t stream) {
    void (*interruption)(void) = meanwhile;
    meanwhile = NULL;
    if (interruption) {
        interruption();
    }
    return fill_with_one(byte, stream);
}

static void prepare_and_replay(infinirtStream_t stream, void (*interruption)(void)) {
    unsigned char *byte = new_bytes(1);
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(launch_call(fill_and_interrupt, byte, INFINIRT_OP_CAPTURABLE, stream));
    infinirtRecording_t recording = end_recording(stream);
    meanwhile = interruption;
    assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
    assert_null(meanwhile);
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(byte_at(byte), 1);
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtFree(byte));
}

static infinirtStream_t prepared_on;
static unsigned char *target;
static infinirtRecording_t other_recording;
static infinirtGraphExec_t other_exec;

static infiniStatus_t copy_in(void *byte, infinirtStream_t stream) {
    return infinirtMemcpyAsync(byte, "\1", 1, INFINIRT_MEMCPY_H2D, stream);
}

static infiniStatus_t launch_fill(void *byte, infinirtStream_t stream) {
    return launch_call(fill_with_one, byte, INFINIRT_OP_CAPTURABLE, stream);
}

static infiniStatus_t replay_other(void *byte, infinirtStream_t stream) {
    (void)byte;
    return infinirtReplay(other_recording, stream);
}

static infiniStatus_t launch_other(void *byte, infinirtStream_t stream) {
    (void)byte;
    return infinirtGraphLaunch(other_exec, stream);
}

static infiniStatus_t fill_and_wait(void *byte, infinirtStream_t stream) {
    infiniStatus_t status = fill_with_one(byte, stream);
    return status ? status : infinirtStreamSynchronize(stream);
}

static infiniStatus_t fill_blocking(void *byte, infinirtStream_t stream) {
    (void)stream;
    return infinirtMemset(byte, 1, 1);
}

static infiniStatus_t copy_blocking(void *byte, infinirtStream_t stream) {
    (void)stream;
    return infinirtMemcpy(byte, "\1", 1, INFINIRT_MEMCPY_H2D);
}

static infiniStatus_t free_and_fill(void *byte, infinirtStream_t stream) {
    void *direct = NULL, *pinned = NULL, *pooled = NULL;
    assert_ok(infinirtMalloc(&direct, KIB));
    assert_ok(infinirtMallocHost(&pinned, KIB));
    assert_ok(infinirtMallocAsync(&pooled, (size_t)3 * MIB, stream));
    assert_ok(infinirtFreeAsync(pooled, stream));
    assert_ok(infinirtFreeHost(pinned));
    assert_ok(infinirtFree(direct));
    assert_ok(infinirtMemPoolTrim(0));
    return fill_with_one(byte, stream);
}

static infiniStatus_t fill_and_wait_for_device(void *byte, infinirtStream_t stream) {
    assert_ok(infinirtDeviceSynchronize());
    return fill_with_one(byte, stream);
}

/* Each writes 1 to the byte. The first few do so on the stream that they are given. */
static const call_fn writers[] = {
    fill_with_one, copy_in,       launch_fill,   replay_other,  launch_other,
    fill_and_wait, fill_blocking, copy_blocking, free_and_fill, fill_and_wait_for_device};
enum { STREAM_WRITERS = 6, WRITERS = sizeof writers / sizeof *writers };

static void make_target(void) {
    infinirtStream_t stream = open_stream(NON_BLOCKING);
    target = new_bytes(1);
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(fill_with_one(target, stream));
    other_recording = end_recording(stream);
    begin_capture(stream);
    assert_ok(fill_with_one(target, stream));
    other_exec = end_capture(stream);
    close_stream(NON_BLOCKING, stream);
}

static void drop_target(void) {
    assert_ok(infinirtRecordingDestroy(other_recording));
    assert_ok(infinirtGraphExecDestroy(other_exec));
    assert_ok(infinirtFree(target));
}

static void write_on_the_prepared_stream(void) {
    for (size_t i = 0; i < STREAM_WRITERS; i++) {
        assert_int_equal(on_another_thread(writers[i], target, prepared_on),
                         INFINI_STATUS_INVALID_STATE);
    }
}

TEST(work_for_a_stream_that_is_being_prepared_is_refused_and_stays_out_of_the_graph) {
    make_target();
    FOR_EACH_KIND(kind, BLOCKING) {
        prepared_on = open_stream(kind);
        prepare_and_replay(prepared_on, write_on_the_prepared_stream);
        assert_int_equal(byte_at(target), 0);
        close_stream(kind, prepared_on);
    }
    drop_target();
}

static side_call racer;

static void start_racer(void) {
    start_side_call(&racer);
    for (int slept = 0; !racer.ended && slept < HEAD_START_US; slept += 100) {
        usleep(100);
    }
}

TEST(other_threads_calls_on_the_default_stream_run_and_leave_a_prepare_whole) {
    make_target();
    FOR_EACH_KIND(kind, BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        for (size_t i = 0; i < WRITERS; i++) {
            assert_ok(infinirtMemset(target, 0, 1));
            racer = (side_call){writers[i], .user = target};
            prepare_and_replay(stream, start_racer);
            assert_ok(finish_side_call(&racer));
            assert_int_equal(byte_at(target), 1);
        }
        close_stream(kind, stream);
    }
    drop_target();
}

TEST(a_blocking_copy_during_a_capture_follows_earlier_work) {
    infinirtStream_t captured = open_stream(BLOCKING), other = open_stream(BLOCKING);
    infinirtStream_t writing[] = {NULL, captured, other};
    for (size_t i = 0; i < sizeof writing / sizeof *writing; i++) {
        unsigned char *bytes = new_bytes(2);
        sim->hold(true);
        assert_ok(fill_with_one(bytes, writing[i]));
        begin_capture(captured);
        assert_ok(fill_with_one(bytes + 1, captured));
        assert_int_equal(byte_at(bytes), 1);
        assert_ok(infinirtGraphExecDestroy(end_capture(captured)));
        assert_ok(infinirtFree(bytes));
    }
    close_stream(BLOCKING, captured);
    close_stream(BLOCKING, other);
}

TEST(pending_releases_and_frees_leave_a_capture_whole) {
    infinirtStream_t other = open_stream(NON_BLOCKING);
    FOR_EACH_KIND(kind, BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        unsigned char *byte = new_bytes(1), *freed = new_bytes(1);
        launch_released(stream);
        launch_released(NULL);
        assert_ok(infinirtFreeAsync(freed, stream));
        begin_capture(stream);
        assert_ok(on_another_thread(free_and_fill, byte, other));
        assert_ok(on_another_thread(fill_and_wait, byte, other));
        assert_int_equal(on_another_thread(synchronize_device, NULL, NULL),
                         INFINI_STATUS_INVALID_STATE);
        assert_ok(fill_with_one(byte, stream));
        assert_ok(infinirtGraphExecDestroy(end_capture(stream)));
        assert_ok(infinirtFree(byte));
        close_stream(kind, stream);
    }
    close_stream(NON_BLOCKING, other);
}

/* As a collective would, device 1's work waits until device 0's thread has got further. */
static barrier collective;

static infiniStatus_t wait_behind_collective(void *how, infinirtStream_t unused) {
    (void)unused;
    infinirtStream_t stream = open_stream(BLOCKING);
    unsigned char *byte = new_bytes(1);
    assert_ok(infinirtLaunchHostFunc(wait_at, &collective, stream));
    assert_ok((*(const call_fn *)how)(byte, stream));
    assert_ok(infinirtFree(byte));
    return infinirtStreamDestroy(stream);
}

static void do_nothing(void) {}

TEST(a_rank_prepares_while_another_waits_for_it) {
    call_fn waits[] = {synchronize_device, copy_blocking, fill_blocking, fill_and_wait,
                       free_and_fill};
    infinirtStream_t stream = open_stream(BLOCKING);
    for (size_t i = 0; device_has(INFINIRT_CAP_HOST_FUNC) && i < sizeof waits / sizeof *waits;
         i++) {
        side_call rank = {wait_behind_collective, (void *)&waits[i], .id = 1};
        collective.arrived = collective.open = 0;
        sim->hold(true); /* so the host function runs only once the rank waits for it */
        start_side_call(&rank);
        await_count(&collective.arrived, 1);
        prepare_and_replay(stream, do_nothing);
        collective.open = 1;
        assert_ok(finish_side_call(&rank));
    }
    close_stream(BLOCKING, stream);
}

TEST(a_capture_refuses_another_devices_wait_only_where_the_vendor_would_break_it) {
    infinirtStream_t stream = open_stream(BLOCKING);
    side_call rank = {synchronize_device, .id = 1};
    begin_capture(stream);
    start_side_call(&rank);
    assert_int_equal(finish_side_call(&rank), device_type == INFINI_DEVICE_NVIDIA
                                                  ? INFINI_STATUS_SUCCESS
                                                  : INFINI_STATUS_INVALID_STATE);
    assert_ok(infinirtGraphExecDestroy(end_capture(stream)));
    close_stream(BLOCKING, stream);
}

static infiniStatus_t fill_or_fail(void *const *buffers, const void *args,
                                   infinirtStream_t stream) {
    return *(const bool *)args ? INFINI_STATUS_BAD_TENSOR_SHAPE : fill_with_one(buffers[0], stream);
}

TEST(a_prepare_that_fails_between_fork_and_join_leaves_every_stream_usable) {
    enum { BRANCHES = 4 };
    const infinirtOp_t op = {"branch", fill_or_fail, NULL,
                             INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT};
    infinirtStream_t stream = open_stream(NON_BLOCKING);
    unsigned char *bytes = new_bytes(BRANCHES);
    for (int failing = 0; failing <= BRANCHES; failing++) {
        assert_ok(infinirtRecordBegin(stream));
        for (int i = 0; i < BRANCHES; i++) {
            assert_ok(infinirtLaunchOp(&op, &(infinirtBuffer_t){bytes + i, 1, WRITE}, 1,
                                       &(bool){i == failing}, sizeof(bool), stream));
        }
        infinirtRecording_t recording = end_recording(stream);
        infiniStatus_t status =
            infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream);
        assert_int_equal(status == INFINI_STATUS_SUCCESS, failing == BRANCHES);
        assert_int_equal(sim->live().captures, 0);
        assert_ok(infinirtRecordingDestroy(recording));
        assert_ok(infinirtDeviceSynchronize());
    }
    assert_ok(infinirtFree(bytes));
    close_stream(NON_BLOCKING, stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ORDER_TEST(work_for_a_stream_that_is_being_prepared_is_refused_and_stays_out_of_the_graph),
        ORDER_TEST(other_threads_calls_on_the_default_stream_run_and_leave_a_prepare_whole),
        ORDER_TEST(a_blocking_copy_during_a_capture_follows_earlier_work),
        ORDER_TEST(pending_releases_and_frees_leave_a_capture_whole),
        ORDER_TEST(a_rank_prepares_while_another_waits_for_it),
        ORDER_TEST(a_capture_refuses_another_devices_wait_only_where_the_vendor_would_break_it),
        ORDER_TEST(a_prepare_that_fails_between_fork_and_join_leaves_every_stream_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
