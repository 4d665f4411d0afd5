/* Values, patches and prepared bindings. */
#include "../case.h"

enum { PATCH = INFINIRT_PREPARE_PATCH, STEPS = 8 };

static infiniStatus_t launch_with_value(infinirtOpFn_t run, void *memory, const uint32_t *value) {
    infinirtBuffer_t buffers[] = {{memory, BYTES, INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE},
                                  {(void *)value, sizeof *value, INFINIRT_ACCESS_VALUE}};
    return infinirtLaunchOp(&(infinirtOp_t){"valued", run, NULL, BOTH_PROMISES}, buffers, 2, NULL,
                            0, subject.stream);
}

static uint32_t value_in(void *const *buffers) {
    EXPECT_EQ((uintptr_t)buffers[1] % 16, 0);
    ++op_runs;
    return *(const uint32_t *)buffers[1];
}

static infiniStatus_t fill_own_byte(void *const *buffers, const void *args,
                                    infinirtStream_t stream) {
    (void)args;
    uint32_t value = value_in(buffers);
    return infinirtMemsetAsync((char *)buffers[0] + value, (int)value, 1, stream);
}

static char *new_zeroes(void) {
    char *memory = new_memory(BYTES);
    OK(infinirtMemset(memory, 0, BYTES));
    return memory;
}

static infiniStatus_t replay_moved(infinirtRecording_t recording, const void *from, void *to) {
    return infinirtReplayWith(recording, &(infinirtBinding_t){from, BYTES, to}, 1, subject.stream);
}

CASE(value, is_copied_by_a_launch, BOTH_STREAMS) {
    char *memory = new_zeroes();
    delay(subject.stream);
    for (uint32_t value = 1; value <= 3; ++value) {
        OK(launch_with_value(fill_own_byte, memory, &value));
    }
    EXPECT_MEMORY(memory, "\0\1\2\3\0", 5);
}

CASE(value, is_kept_by_each_queued_replay, BOTH_STREAMS) {
    uint32_t value = 0, other = 9;
    char *memory = new_zeroes();
    OK(infinirtRecordBegin(subject.stream));
    OK(launch_with_value(fill_own_byte, memory, &value));
    infinirtRecording_t recording = new_recording(subject.stream);
    for (int round = 0; round < 3; ++round) {
        if (round) {
            OK(infinirtRecordingPrepare(recording, round == 2 ? PATCH : 0, subject.stream));
        }
        OK(infinirtMemsetAsync(memory, 0, BYTES, subject.stream));
        delay(subject.stream);
        for (value = 1; value <= STEPS; ++value) {
            OK(infinirtReplay(recording, subject.stream));
        }
        OK(infinirtReplayWith(recording, &(infinirtBinding_t){&value, sizeof value, &other}, 1,
                              subject.stream));
        value = 0;
        EXPECT_MEMORY(memory, "\0\1\2\3\4\5\6\7\10\11\0", 11);
    }
}

CASE(value, is_never_frozen_by_a_capture, NEEDS_NATIVE_GRAPHS) {
    uint32_t value = 1;
    char *memory = new_zeroes();
    infinirtGraph_t graph = NULL;
    OK(infinirtRecordBegin(subject.stream));
    OK(launch_with_value(fill_own_byte, memory, &value));
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtStreamBeginCapture(subject.stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    FAILS(infinirtReplay(recording, subject.stream), INFINI_STATUS_INVALID_STATE, "\"valued\"");
    REFUSED_AS(INVALID_STATE, infinirtStreamEndCapture(subject.stream, &graph));
}

CASE(value, must_be_host_memory, NEEDS_VENDOR) {
    char *memory = new_zeroes();
    FAILS(launch_with_value(fill_own_byte, memory, (uint32_t *)memory), INFINI_STATUS_BAD_PARAM,
          "host memory");
}

/* Appends the value to the first word as a decimal digit: an odd one with two kernels. */
static infiniStatus_t append_digit(void *const *buffers, const void *args,
                                   infinirtStream_t stream) {
    (void)args;
    uint32_t digit = value_in(buffers), odd = digit % 2;
    infiniStatus_t status =
        launch_axpb((axpb_args){buffers[0], buffers[0], 10, digit - odd, 1}, stream);
    return status || !odd ? status
                          : launch_axpb((axpb_args){buffers[0], buffers[0], 1, 1, 1}, stream);
}

static infinirtRecording_t prepare_digits(char *number, const uint32_t *digit, char *counter) {
    load_shared_kernels();
    OK(infinirtRecordBegin(subject.stream));
    OK(launch_with_value(append_digit, number, digit));
    OK(count_op(BOTH_PROMISES, counter, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtRecordingPrepare(recording, PATCH | INFINIRT_PREPARE_STRICT, subject.stream));
    op_runs = 0;
    return recording;
}

/* Once with operations of one kernel, and once with those of two. */
CASE(patch, calls_only_what_changed, BOTH_STREAMS | NEEDS_KERNELS | INFINIRT_CAP_GRAPH_PATCH) {
    for (uint32_t odd = 0; odd < 2; ++odd) {
        uint32_t digit = odd;
        char *number = new_zeroes(), *other = new_zeroes(), *counter = new_counter();
        infinirtRecording_t recording = prepare_digits(number, &digit, counter);
        delay(subject.stream);
        for (digit = 2 + odd; digit < 8; digit += 2) {
            OK(infinirtReplay(recording, subject.stream));
            OK(infinirtReplay(recording, subject.stream));
            OK(replay_moved(recording, number, other));
        }
        EXPECT_EQ(counter_value(number), 224466 + odd * 111111);
        EXPECT_EQ(counter_value(other), 246 + odd * 111);
        EXPECT_EQ(counter_value(counter), 9);
        infinirtRecordingInfo_t info = recording_info(recording);
        EXPECT_EQ(op_runs, 6);
        EXPECT_EQ(info.patched_replays, 6);
        EXPECT_EQ(info.native_replays, 3);
    }
}

CASE(patch, of_another_shape_is_still_right, BOTH_STREAMS | NEEDS_KERNELS) {
    uint32_t digit = 0;
    char *number = new_zeroes(), *counter = new_counter();
    infinirtRecording_t recording = prepare_digits(number, &digit, counter);
    delay(subject.stream);
    for (digit = 2; digit < 8; ++digit) {
        OK(infinirtReplay(recording, subject.stream));
    }
    EXPECT_EQ(counter_value(number), 234567);
    EXPECT_EQ(counter_value(counter), 6);
    EXPECT(recording_info(recording).rebuilds <= 1);
    EXPECT(op_info(recording, 0).host_reason);
    EXPECT(subject.is_cpu || !has(INFINIRT_CAP_CAPTURE) || !op_info(recording, 1).host_reason);
}

CASE(patch, gives_copies_new_addresses, BOTH_STREAMS) {
    char *source = new_buffer(20), *result = new_buffer(21), *outputs[STEPS];
    infinirtRecording_t recording = record_copy(result, source);
    OK(infinirtRecordingPrepare(recording, PATCH, subject.stream));
    for (int i = 0; i < STEPS; ++i) {
        outputs[i] = new_zeroes();
    }
    delay(subject.stream);
    for (int i = 0; i < STEPS; ++i) {
        OK(replay_moved(recording, result, outputs[i]));
    }
    for (int i = 0; i < STEPS; ++i) {
        EXPECT_PATTERN(outputs[i], 20);
    }
    EXPECT_PATTERN(result, 21);
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_PATTERN(result, 20);
}

CASE(binding, may_be_prepared_without_a_replay, 0) {
    enum { SETS = 12 };
    char *source = new_buffer(1), *result = new_buffer(2), *outputs[SETS];
    infinirtRecording_t recording = record_copy(result, source);
    for (int i = 0; i < SETS; ++i) {
        outputs[i] = new_zeroes();
        OK(infinirtRecordingPrepareWith(recording, &(infinirtBinding_t){result, BYTES, outputs[i]},
                                        1, INFINIRT_PREPARE_STRICT, subject.stream));
        EXPECT_FILLED(outputs[i], 0);
    }
    for (int i = 0; i < SETS; ++i) {
        OK(replay_moved(recording, result, outputs[i]));
        EXPECT_PATTERN(outputs[i], 1);
    }
    infinirtRecordingInfo_t info = recording_info(recording);
    EXPECT_EQ(info.native_replays, !subject.is_cpu && has(INFINIRT_CAP_CAPTURE) ? SETS : 0);
    EXPECT_EQ(info.native_replays + info.host_replays, SETS);
}

CASE(binding, may_make_read_only_buffers_overlap, 0) {
    char *sources[] = {new_buffer(1), new_buffer(2)}, *results[] = {new_zeroes(), new_zeroes()};
    OK(infinirtRecordBegin(subject.stream));
    OK(copy_op(BOTH_PROMISES, results[0], sources[0], BYTES, subject.stream));
    OK(copy_op(BOTH_PROMISES, results[1], sources[1], BYTES, subject.stream));
    OK(replay_moved(new_recording(subject.stream), sources[1], sources[0]));
    EXPECT_PATTERN(results[0], 1);
    EXPECT_PATTERN(results[1], 1);
}
