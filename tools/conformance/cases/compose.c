/* Steps made of steps: nesting, loops, shared handles, limits on temporaries, and timing. */
#include "../case.h"

static infinirtRecording_t record_count_through_temp(char *counter) {
    void *temp = NULL;
    infinirtRecording_t recording = NULL;
    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtMallocTemp(&temp, COUNTER_BYTES, subject.stream));
    OK(copy_op(BOTH_PROMISES, temp, counter, COUNTER_BYTES, subject.stream));
    OK(count_op(BOTH_PROMISES, temp, subject.stream));
    OK(copy_op(BOTH_PROMISES, counter, temp, COUNTER_BYTES, subject.stream));
    OK(infinirtRecordEnd(subject.stream, &recording));
    return recording;
}

static void replay_on_both(infinirtRecording_t recording, char *counter, char *other) {
    OK(infinirtReplay(recording, subject.stream));
    OK(infinirtReplayWith(recording, &(infinirtBinding_t){counter, COUNTER_BYTES, other}, 1,
                          subject.stream));
    OK(infinirtReplay(recording, subject.stream));
}

CASE(nesting, outlives_the_inner_recording_and_releases_once, BOTH_STREAMS) {
    char *counter = new_counter(), *other = new_counter();
    infinirtRecording_t inner = record_count_through_temp(counter), outer = NULL;
    OK(infinirtRecordBegin(subject.stream));
    replay_on_both(inner, counter, other);
    OK(infinirtRecordingDestroy(inner));
    OK(infinirtRecordEnd(subject.stream, &outer));
    EXPECT_EQ(recording_info(outer).op_count, 9);
    EXPECT_EQ(op_runs, 0);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(outer, round);
        OK(infinirtReplay(outer, subject.stream));
    }
    EXPECT_EQ(counter_value(counter), 2 * ROUNDS);
    EXPECT_EQ(counter_value(other), ROUNDS);
    EXPECT_EQ(op_releases, 0);
    OK(infinirtRecordingDestroy(outer));
    EVENTUALLY(all_ops_released);
}

CASE(nesting, takes_the_recording_as_it_is_then, 0) {
    char *counter = new_counter(), *other = new_counter();
    infinirtRecording_t inner = record_count(BOTH_PROMISES, counter);
    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtReplay(inner, subject.stream));
    infinirtRecording_t outer = new_recording(subject.stream);
    OK(infinirtRecordBegin(subject.stream));
    OK(count_op(BOTH_PROMISES, other, subject.stream));
    OK(infinirtRecordUpdate(subject.stream, inner));
    OK(infinirtReplay(outer, subject.stream));
    EXPECT_EQ(counter_value(counter), 1);
    EXPECT_EQ(counter_value(other), 0);
}

CASE(nesting, in_a_capture_outlives_the_recording, INFINIRT_CAP_CAPTURE) {
    char *counter = new_counter(), *other = new_counter();
    infinirtRecording_t recording = record_count_through_temp(counter);
    OK(infinirtStreamBeginCapture(subject.stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    replay_on_both(recording, counter, other);
    OK(infinirtRecordingDestroy(recording));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    EXPECT_EQ(counter_value(counter), 0);
    OK(infinirtGraphLaunch(exec, subject.stream));
    OK(infinirtGraphLaunch(exec, subject.stream));
    EXPECT_EQ(counter_value(counter), 4);
    EXPECT_EQ(counter_value(other), 2);
    EXPECT_EQ(op_releases, 0);
}

/* A counter whose words are 1 for that many steps, and then 0. */
static void arm(char *flag, uint32_t passes) {
    OK(infinirtMemsetAsync(flag, 0, COUNTER_BYTES, subject.stream));
    OK(infinirtMemsetAsync(flag, 1, passes * sizeof(uint32_t), subject.stream));
}

static infinirtRecording_t record_body(char *flag, char *counter) {
    OK(infinirtRecordBegin(subject.stream));
    OK(count_op(BOTH_PROMISES, flag, subject.stream));
    OK(count_op(BOTH_PROMISES, counter, subject.stream));
    return new_recording(subject.stream);
}

CASE(loop, ends_at_the_flag_or_the_limit, BOTH_STREAMS) {
    static const uint32_t armed[] = {0, 5, 5, 5, 5}, most[] = {9, UINT32_MAX, 3, 1, 0};
    char *flag = new_counter(), *counter = new_counter();
    infinirtRecording_t body = record_body(flag, counter);
    uint32_t expected = 0;
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(body, round);
        delay(subject.stream);
        for (size_t i = 0; i < sizeof most / sizeof *most; ++i) {
            arm(flag, armed[i]);
            OK(infinirtReplayWhile(body, (uint32_t *)flag, most[i], subject.stream));
            expected += armed[i] < most[i] ? armed[i] : most[i];
        }
        EXPECT_EQ(counter_value(counter), expected);
    }
}

CASE(loop, can_be_recorded_and_bound, BOTH_STREAMS) {
    char *flag = new_counter(), *counter = new_counter(), *other = new_counter();
    infinirtRecording_t body = record_body(flag, counter);
    OK(infinirtRecordBegin(subject.stream));
    arm(flag, 4);
    OK(infinirtReplayWhile(body, (uint32_t *)flag, 100, subject.stream));
    infinirtRecording_t outer = new_recording(subject.stream);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(outer, round);
        replay_on_both(outer, counter, other);
    }
    EXPECT_EQ(counter_value(counter), 2 * 4 * ROUNDS);
    EXPECT_EQ(counter_value(other), 4 * ROUNDS);
}

CASE(loop, on_the_device_leaves_the_host_free,
     NEEDS_VENDOR | INFINIRT_CAP_GRAPH_LOOPS | INFINIRT_CAP_HOST_FUNC) {
    char *flag = new_counter(), *counter = new_counter();
    infinirtRecording_t body = record_body(flag, counter);
    OK(infinirtRecordingPrepare(body, INFINIRT_PREPARE_STRICT, subject.stream));
    arm(flag, 1);
    OK(infinirtReplayWhile(body, (uint32_t *)flag, 100, subject.stream));
    EXPECT_EQ(counter_value(counter), 1);
    hold(subject.stream);
    arm(flag, 20);
    OK(infinirtReplayWhile(body, (uint32_t *)flag, 100, subject.stream));
    let_go();
    EXPECT_EQ(counter_value(counter), 21);
}

static infiniStatus_t count_by_name(void *const *buffers, const void *args,
                                    infinirtStream_t stream) {
    (void)args;
    infiniStatus_t status = advance_counter(buffers[1], stream);
    return status ? status
                  : infinirtMemcpyAsync(buffers[0], buffers[1], sizeof(uint32_t),
                                        INFINIRT_MEMCPY_D2D, stream);
}

CASE(exclusive, keeps_the_recorded_order, BOTH_STREAMS) {
    enum { USERS = 16 };
    char *handle = new_counter();
    uint32_t *tickets = new_memory(USERS * sizeof *tickets), expected[USERS];
    OK(infinirtRecordBegin(subject.stream));
    for (int i = 0; i < USERS; ++i) {
        infinirtBuffer_t buffers[] = {{tickets + i, sizeof *tickets, INFINIRT_ACCESS_WRITE},
                                      {handle, 0, INFINIRT_ACCESS_EXCLUSIVE}};
        OK(infinirtLaunchOp(&(infinirtOp_t){"ticket", count_by_name, NULL, BOTH_PROMISES}, buffers,
                            2, NULL, 0, subject.stream));
    }
    infinirtRecording_t recording = new_recording(subject.stream);
    for (uint32_t round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, (int)round);
        OK(infinirtReplay(recording, subject.stream));
        for (uint32_t i = 0; i < USERS; ++i) {
            expected[i] = round * USERS + i + 1;
        }
        EXPECT_MEMORY(tickets, expected, sizeof expected);
    }
}

enum { LAYERS = 16 };

/* Each layer fills its scratch first, which follows nothing. */
static void begin_layers(char *results, size_t limit) {
    OK(infinirtRecordBegin(subject.stream));
    OK(limit ? infinirtRecordSetTempLimit(subject.stream, limit) : INFINI_STATUS_SUCCESS);
    for (int i = 0; i < LAYERS; ++i) {
        void *scratch = NULL;
        OK(infinirtMallocTemp(&scratch, MEBIBYTE, subject.stream));
        OK(fill_op(BOTH_PROMISES, scratch, 'a' + i, MEBIBYTE, subject.stream));
        OK(copy_op(BOTH_PROMISES, results + i, scratch, 1, subject.stream));
        OK(infinirtFreeAsync(scratch, subject.stream));
    }
}

CASE(temp, stays_within_its_limit, 0) {
    enum { ONE = MEBIBYTE + 4096 }; /* with room for a device's padding */
    static const size_t limits[] = {0, ONE, (size_t)5 * ONE};
    char *results = new_memory(LAYERS);
    for (size_t i = 0; i < sizeof limits / sizeof *limits; ++i) {
        begin_layers(results, limits[i]);
        infinirtRecording_t recording = new_recording(subject.stream);
        EXPECT(recording_info(recording).temp_bytes <= (i ? limits[i] : (size_t)2 * ONE));
        for (int round = 0; round < ROUNDS; ++round) {
            prepare_for_round(recording, round);
            OK(infinirtMemsetAsync(results, 0, LAYERS, subject.stream));
            OK(infinirtReplay(recording, subject.stream));
            EXPECT_MEMORY(results, "abcdefghijklmnop", LAYERS);
        }
    }
    infinirtRecording_t refused = NULL;
    begin_layers(results, MEBIBYTE - 1);
    FAILS(infinirtRecordEnd(subject.stream, &refused), INFINI_STATUS_OUT_OF_MEMORY, "limit");
}

static infiniStatus_t spin(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args;
    return launch_spin(2000000, stream);
}

CASE(timing, is_one_real_replay, BOTH_STREAMS | NEEDS_KERNELS) {
    char *counter = new_counter();
    load_shared_kernels();
    OK(infinirtRecordBegin(subject.stream));
    OK(count_op(BOTH_PROMISES, counter, subject.stream));
    OK(custom_op("spin", spin, BOTH_PROMISES, counter, BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    for (int round = 0; round < ROUNDS; ++round) {
        float ms[] = {-1, -1};
        prepare_for_round(recording, round);
        REFUSED_AS(BAD_PARAM, infinirtReplayTimed(recording, ms, 1, subject.stream));
        OK(infinirtReplayTimed(recording, ms, 2, subject.stream));
        EXPECT(ms[0] >= 0 && ms[1] >= 1);
        EXPECT_EQ(counter_value(counter), round + 1);
    }
}

static infinirtEvent_t outside_event;

static infiniStatus_t signal_outside(void *const *buffers, const void *args,
                                     infinirtStream_t stream) {
    (void)buffers, (void)args;
    return infinirtEventRecord(outside_event, stream);
}

static infiniStatus_t await_outside(void *const *buffers, const void *args,
                                    infinirtStream_t stream) {
    (void)buffers, (void)args;
    return infinirtStreamWaitEvent(stream, outside_event);
}

CASE(prepare, leaves_outside_events_to_the_host, NEEDS_NATIVE_GRAPHS) {
    char *source = new_buffer(1), *middle = new_buffer(2), *result = new_buffer(3);
    infinirtStream_t other = new_stream();
    outside_event = new_event();
    OK(infinirtRecordBegin(subject.stream));
    OK(custom_op("awaits", await_outside, INFINIRT_OP_CAPTURABLE, middle, BYTES, subject.stream));
    OK(copy_op(BOTH_PROMISES, middle, source, BYTES, subject.stream));
    OK(custom_op("signals", signal_outside, INFINIRT_OP_CAPTURABLE, middle, BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    FAILS(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, subject.stream),
          INFINI_STATUS_INVALID_STATE, "event");
    OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    for (size_t i = 0; i < 3; ++i) {
        const char *reason = op_info(recording, i).host_reason;
        EXPECT(i == 1 ? !reason : reason && strstr(reason, "event"));
    }
    for (int value = 4; value < 8; ++value) {
        delay(other);
        OK(infinirtMemsetAsync(source, value, BYTES, other));
        OK(infinirtEventRecord(outside_event, other));
        OK(infinirtReplay(recording, subject.stream));
        OK(infinirtStreamWaitEvent(other, outside_event));
        OK(copy_buffer(result, middle, other));
        OK(infinirtStreamSynchronize(other));
        EXPECT_FILLED(result, value);
    }
}
