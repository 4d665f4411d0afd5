/* Native segments, and operations that stay on the host. */
#include "../case.h"

CASE(prepare, capturable_runs_become_native_segments, NEEDS_NATIVE_GRAPHS | BOTH_STREAMS) {
    static const uint32_t flags[] = {INFINIRT_OP_CAPTURABLE, BOTH_PROMISES, 0, BOTH_PROMISES,
                                     INFINIRT_OP_CAPTURABLE};
    char *counter = new_counter();
    OK(infinirtRecordBegin(subject.stream));
    for (int i = 0; i < 5; ++i) {
        OK(count_op(flags[i], counter, subject.stream));
    }
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_EQ(recording_info(recording).native_segment_count, 0);
    OK(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, subject.stream));
    EXPECT_EQ(recording_info(recording).segment_count, 3);
    EXPECT_EQ(recording_info(recording).native_segment_count, 2);
    for (size_t i = 0; i < 5; ++i) {
        EXPECT_EQ(op_info(recording, i).host_reason == NULL, flags[i] != 0);
    }
    op_runs = 0;
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_EQ(counter_value(counter), 10);
    EXPECT_EQ(op_runs, 1);
}

CASE(prepare, may_be_strict_and_repeated_on_any_device, BOTH_STREAMS) {
    char *counter = new_counter();
    infinirtRecording_t recording = record_count(BOTH_PROMISES, counter);
    FAILS(infinirtRecordingPrepare(recording, 1U << 30, subject.stream), INFINI_STATUS_BAD_PARAM,
          "flag");
    for (int i = 0; i < 2; ++i) {
        delay(subject.stream);
        OK(infinirtReplay(recording, subject.stream));
        OK(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, subject.stream));
    }
    EXPECT_EQ(counter_value(counter), 2);
    bool native = !subject.is_cpu && has(INFINIRT_CAP_CAPTURE);
    EXPECT_EQ(recording_info(recording).native_segment_count, native);
    EXPECT_EQ(op_info(recording, 0).host_reason == NULL, native);
}

static infiniStatus_t expect_callers_stream(void *const *buffers, const void *args,
                                            infinirtStream_t stream) {
    (void)args;
    EXPECT(subject.is_cpu || stream == subject.stream);
    return advance_counter(buffers[0], stream);
}

CASE(prepare, never_calls_or_moves_an_operation_without_promises, BOTH_STREAMS) {
    char *counter = new_counter();
    infinirtStream_t other = new_stream();
    OK(infinirtRecordBegin(other));
    OK(custom_op("unpromised", expect_callers_stream, 0, counter, COUNTER_BYTES, other));
    infinirtRecording_t recording = new_recording(other);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_EQ(counter_value(counter), round + 1);
        EXPECT_EQ(op_runs, round + 1);
    }
}

/* Records `body`, falsely promised to be capturable, between two operations that are. */
static infinirtRecording_t expect_demotion(infinirtOpFn_t body, char *counter, void *memory) {
    OK(infinirtRecordBegin(subject.stream));
    OK(count_op(BOTH_PROMISES, counter, subject.stream));
    OK(custom_op("culprit", body, INFINIRT_OP_CAPTURABLE, memory, BYTES, subject.stream));
    OK(count_op(BOTH_PROMISES, counter, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtReplay(recording, subject.stream));
    FAILS(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, subject.stream),
          INFINI_STATUS_INVALID_STATE, "culprit");
    OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    EXPECT(!op_info(recording, 0).host_reason && !op_info(recording, 2).host_reason);
    const char *reason = op_info(recording, 1).host_reason;
    EXPECT(reason && *reason);
    EXPECT_EQ(counter_value(counter), 2);
    return recording;
}

static infiniStatus_t fill_and_wait(void *const *buffers, const void *args,
                                    infinirtStream_t stream) {
    (void)args;
    infiniStatus_t status = infinirtMemsetAsync(buffers[0], 7, BYTES, stream);
    return status ? status : infinirtStreamSynchronize(stream);
}

CASE(prepare, demotes_an_operation_that_waits, NEEDS_NATIVE_GRAPHS) {
    char *counter = new_counter(), *block = new_buffer(1);
    infinirtRecording_t recording = expect_demotion(fill_and_wait, counter, block);
    upload_pattern(block, 1);
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_FILLED(block, 7);
    EXPECT_EQ(counter_value(counter), 4);
}

/* No later capture follows the broken one here, to put the stream right by chance. */
CASE(prepare, that_demotes_everything_leaves_the_stream_usable, NEEDS_NATIVE_GRAPHS) {
    char *block = new_buffer(1);
    OK(infinirtRecordBegin(subject.stream));
    OK(custom_op("culprit", fill_and_wait, INFINIRT_OP_CAPTURABLE, block, BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    EXPECT_EQ(capture_status(subject.stream), INFINIRT_CAPTURE_NONE);
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_FILLED(block, 7);
}

/* A vendor may run such a copy during the capture, and leave it out of the graph. */
CASE(prepare, keeps_a_copy_from_another_device, NEEDS_NATIVE_GRAPHS | NEEDS_PEER) {
    char *near = new_buffer(1);
    OK(infinirtSetDevice(subject.type, subject.peer_id));
    char *far = new_buffer(2);
    OK(infinirtSetDevice(subject.type, subject.id));
    OK(infinirtRecordBegin(subject.stream));
    OK(fill_op(BOTH_PROMISES, near, 0, BYTES, subject.stream));
    OK(infinirtMemcpyPeerAsync(near, subject.type, subject.id, far, subject.type, subject.peer_id,
                               BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    EXPECT_PATTERN(near, 1);
    upload_pattern(far, 3);
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_PATTERN(near, 3);
}

static uint32_t next_seed;

static infiniStatus_t upload_from_stack(void *const *buffers, const void *args,
                                        infinirtStream_t stream) {
    (void)args;
    char host[BYTES];
    write_pattern(host, BYTES, next_seed);
    return infinirtMemcpyAsync(buffers[0], host, BYTES, INFINIRT_MEMCPY_H2D, stream);
}

CASE(prepare, demotes_an_operation_that_copies_pageable_memory, NEEDS_NATIVE_GRAPHS) {
    char *counter = new_counter(), *block = new_buffer(1);
    infinirtRecording_t recording = expect_demotion(upload_from_stack, counter, block);
    next_seed = 5;
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_PATTERN(block, 5);
    EXPECT_EQ(counter_value(counter), 4);
}

static infiniStatus_t count_in_scratch(void *const *buffers, const void *args,
                                       infinirtStream_t stream) {
    (void)args;
    void *scratch = NULL;
    OK(infinirtMallocAsync(&scratch, COUNTER_BYTES, stream));
    OK(copy_buffer(scratch, buffers[0], stream));
    OK(advance_counter(scratch, stream));
    OK(copy_buffer(buffers[0], scratch, stream));
    return infinirtFreeAsync(scratch, stream);
}

CASE(prepare, keeps_the_scratch_that_an_operation_allocates, BOTH_STREAMS) {
    char *counter = new_counter();
    OK(infinirtRecordBegin(subject.stream));
    OK(custom_op("scratch", count_in_scratch, BOTH_PROMISES, counter, BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        void *bystander = NULL;
        OK(infinirtMallocAsync(&bystander, BYTES, subject.stream));
        OK(infinirtMemsetAsync(bystander, 3, BYTES, subject.stream));
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_FILLED(bystander, 3);
        EXPECT_EQ(counter_value(counter), round + 1);
        OK(infinirtFreeAsync(bystander, subject.stream));
        OK(infinirtMemPoolTrim(0));
    }
}
