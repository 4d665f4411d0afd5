/* Bindings and updates. */
#include "../case.h"

static infiniStatus_t replay_bound(infinirtRecording_t recording, const void *recorded, size_t size,
                                   void *actual) {
    infinirtBinding_t binding = {recorded, size, actual};
    infiniStatus_t status = infinirtReplayWith(recording, &binding, 1, subject.stream);
    explicit_bzero(&binding, sizeof binding);
    return status;
}

CASE(binding, lasts_for_one_replay, BOTH_STREAMS) {
    enum { SETS = 10 };
    char *source = new_buffer(20), *result = new_buffer(21), *inputs[SETS], *outputs[SETS];
    infinirtRecording_t recording = record_copy(result, source);
    for (uint32_t i = 0; i < SETS; ++i) {
        inputs[i] = new_buffer(i);
        outputs[i] = new_memory(BYTES);
    }
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        delay(subject.stream);
        for (int i = 0; i < SETS; ++i) {
            infinirtBinding_t bindings[] = {{source, BYTES, inputs[i]},
                                            {result, BYTES, outputs[i]}};
            OK(infinirtMemsetAsync(outputs[i], 0, BYTES, subject.stream));
            OK(infinirtReplayWith(recording, bindings, 2, subject.stream));
        }
        for (uint32_t i = 0; i < SETS; ++i) {
            EXPECT_PATTERN(outputs[i], i);
        }
        EXPECT_PATTERN(result, 21);
    }
    OK(infinirtReplayWith(recording, NULL, 0, subject.stream));
    EXPECT_PATTERN(result, 20);
}

CASE(binding, keeps_offsets_and_may_swap, BOTH_STREAMS) {
    char *front = new_buffer(1), *back = new_buffer(2), expected[BYTES];
    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtMemcpyAsync(back + 100, front + 7, 50, INFINIRT_MEMCPY_D2D, subject.stream));
    OK(infinirtMemsetAsync(back + 200, 9, 30, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    infinirtBinding_t swap[] = {{front, BYTES, back}, {back, BYTES, front}};
    char from[BYTES];
    write_pattern(from, BYTES, 2);
    write_pattern(expected, BYTES, 1);
    memcpy(expected + 100, from + 7, 50);
    memset(expected + 200, 9, 30);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        upload_pattern(front, 1);
        OK(infinirtReplayWith(recording, swap, 2, subject.stream));
        EXPECT_MEMORY(front, expected, BYTES);
        EXPECT_PATTERN(back, 2);
    }
}

CASE(binding, seen_before_a_prepare_is_native, NEEDS_NATIVE_GRAPHS) {
    char *source = new_buffer(1), *result = new_buffer(2), *other = new_buffer(3);
    infinirtRecording_t recording = record_copy(result, source);
    OK(replay_bound(recording, source, BYTES, other));
    OK(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, subject.stream));
    EXPECT_PATTERN(result, 3);
    upload_pattern(other, 4);
    op_runs = 0;
    OK(replay_bound(recording, source, BYTES, other));
    EXPECT_PATTERN(result, 4);
    EXPECT_EQ(op_runs, 0);
}

CASE(binding, unsafe_ones_are_refused, 0) {
    char *source = new_buffer(1), *result = new_buffer(2), *other = new_buffer(3);
    infinirtRecording_t recording = record_copy(result, source);
    FAILS(replay_bound(recording, source, BYTES / 2, other), INFINI_STATUS_BAD_PARAM, "copy_op");
    FAILS(replay_bound(recording, source, BYTES, result), INFINI_STATUS_BAD_PARAM, "overlap");
    REFUSED_AS(NULL_POINTER, replay_bound(recording, source, BYTES, NULL));
    REFUSED_AS(NULL_POINTER, infinirtReplayWith(recording, NULL, 1, subject.stream));
    infinirtBinding_t merged[] = {{source, BYTES, other}, {result, BYTES, other}};
    FAILS(infinirtReplayWith(recording, merged, 2, subject.stream), INFINI_STATUS_BAD_PARAM,
          "overlap");
    EXPECT_PATTERN(result, 2);
    EXPECT_EQ(op_runs, 0);
}

CASE(binding, may_stand_in_for_freed_memory, BOTH_STREAMS) {
    char *result = new_buffer(1), *other = new_buffer(2);
    void *source = NULL;
    OK(infinirtMalloc(&source, BYTES));
    infinirtRecording_t recording = record_copy(result, source);
    OK(infinirtFree(source));
    OK(replay_bound(recording, source, BYTES, other));
    EXPECT_PATTERN(result, 2);
}

static void begin_fill(char *block, int value, size_t size) {
    OK(infinirtRecordBegin(subject.stream));
    OK(fill_op(BOTH_PROMISES, block, value, size, subject.stream));
}

CASE(update, takes_new_scalars_sizes_and_pointers, BOTH_STREAMS) {
    char *block = new_buffer(1), expected[BYTES];
    write_pattern(expected, BYTES, 1);
    begin_fill(block, 0, 8);
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    for (int version = 1; version <= 4; ++version) {
        size_t size = 100 * (size_t)version;
        begin_fill(block + 2 * size, version, size);
        OK(infinirtRecordUpdate(subject.stream, recording));
        if (version != 2) {
            OK(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, subject.stream));
        }
        OK(infinirtReplay(recording, subject.stream));
        memset(expected + 2 * size, version, size);
        EXPECT_MEMORY(block, expected, BYTES);
    }
}

static bool first_op_released(void) { return op_releases == 1; }

CASE(update, takes_a_new_shape_and_spares_queued_replays, BOTH_STREAMS) {
    for (int reshape = 0; reshape < 2; ++reshape) {
        char *before = new_buffer(1), *after = new_buffer(2), *counter = new_counter();
        begin_fill(before, 3, BYTES);
        infinirtRecording_t recording = new_recording(subject.stream);
        OK(infinirtRecordingPrepare(recording, 0, subject.stream));
        delay(subject.stream);
        OK(infinirtReplay(recording, subject.stream));

        begin_fill(after, 4, BYTES);
        if (reshape) {
            OK(count_op(BOTH_PROMISES, counter, subject.stream));
        }
        OK(infinirtRecordUpdate(subject.stream, recording));
        OK(infinirtRecordingPrepare(recording, 0, subject.stream));
        EXPECT_EQ(recording_info(recording).op_count, 1 + reshape);
        EXPECT_FILLED(before, 3);
        EXPECT_PATTERN(after, 2);
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_FILLED(after, 4);
        EXPECT_EQ(counter_value(counter), reshape);
        if (!reshape) {
            EVENTUALLY(first_op_released);
        }
    }
}

/* A vendor's update may compare only how many edges each node has, and keep the old ones. */
CASE(update, takes_a_new_order_of_the_same_operations, BOTH_STREAMS) {
    enum { REPLAYS = 16 };
    char *a = new_buffer(1), *b = new_buffer(2), *c = new_buffer(3);
    begin_fill(a, 4, BYTES);
    OK(copy_op(BOTH_PROMISES, b, a, BYTES, subject.stream));
    OK(copy_op(BOTH_PROMISES, c, a, BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    begin_fill(a, 5, BYTES);
    OK(copy_op(BOTH_PROMISES, b, a, BYTES, subject.stream));
    OK(copy_op(BOTH_PROMISES, c, b, BYTES, subject.stream));
    OK(infinirtRecordUpdate(subject.stream, recording));
    OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    for (int i = 0; i < REPLAYS; ++i) {
        OK(infinirtMemsetAsync(b, 0, BYTES, subject.stream));
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_FILLED(c, 5);
    }
}
