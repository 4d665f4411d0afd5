/* Recording and replaying. */
#include "../case.h"

CASE(record, runs_exactly_as_often_as_replayed, BOTH_STREAMS) {
    for (uint32_t flags = 0; flags <= BOTH_PROMISES; ++flags) {
        char *counter = new_counter();
        int runs = op_runs;
        infinirtRecording_t recording = record_count(flags, counter);
        EXPECT_EQ(op_runs, runs);
        for (int round = 0; round < ROUNDS; ++round) {
            prepare_for_round(recording, round);
            EXPECT_EQ(counter_value(counter), 2 * round);
            OK(infinirtReplay(recording, subject.stream));
            OK(infinirtReplay(recording, subject.stream));
        }
        EXPECT_EQ(counter_value(counter), 2 * ROUNDS);
    }
    EXPECT_EQ(op_releases, 0);
}

CASE(record, leaves_other_work_alone, BOTH_STREAMS) {
    char *counter = new_counter(), *weights = new_buffer(1), *result = new_buffer(2);
    infinirtStream_t other = new_stream();
    OK(advance_counter(counter, subject.stream));
    order_after(other, subject.stream);
    OK(infinirtRecordBegin(subject.stream));
    EXPECT_EQ(capture_status(subject.stream), INFINIRT_CAPTURE_RECORDING);
    OK(copy_buffer(result, weights, subject.stream));
    upload_pattern(weights, 3);
    new_buffer(4);
    OK(advance_counter(counter, other));
    OK(infinirtStreamSynchronize(other));
    infinirtRecording_t recording = new_recording(subject.stream);
    EXPECT_EQ(capture_status(subject.stream), INFINIRT_CAPTURE_NONE);
    EXPECT_EQ(recording_info(recording).op_count, 1);
    EXPECT_PATTERN(result, 2);
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_PATTERN(result, 3);
    EXPECT_EQ(counter_value(counter), 2);
}

CASE(record, refuses_what_it_cannot_replay, BOTH_STREAMS) {
    const infiniStatus_t state = INFINI_STATUS_INVALID_STATE;
    infinirtStream_t stream = subject.stream;
    char *counter = new_counter(), *written = new_buffer(1), host[BYTES] = "";
    infinirtRecording_t earlier = record_count(0, counter);
    infinirtEvent_t event = new_event();
    infinirtEventStatus_t status;
    OK(infinirtEventRecord(event, stream));
    OK(infinirtRecordBegin(stream));
    OK(fill_op(0, written, 0, BYTES, stream));
    FAILS(infinirtStreamSynchronize(stream), state, "record");
    FAILS(infinirtStreamQuery(stream, &status), state, "record");
    FAILS(infinirtEventRecord(event, stream), state, "record");
    FAILS(infinirtStreamWaitEvent(stream, event), state, "record");
    FAILS(infinirtReplayTimed(earlier, &(float){0}, 1, stream), state, "record");
    FAILS(infinirtRecordBegin(stream), state, "record");
    bool never_captures = !has(INFINIRT_CAP_CAPTURE) || (subject.is_cpu && !subject.stream_flags);
    FAILS(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL),
          never_captures ? INFINI_STATUS_NOT_IMPLEMENTED : state, "");
    FAILS(infinirtMemcpy(host, written + 8, 8, INFINIRT_MEMCPY_D2H), state, "record");
    REFUSED_AS(INVALID_STATE,
               infinirtMemcpyAsync(written, host, BYTES, INFINIRT_MEMCPY_H2D, stream));
    REFUSED_AS(INVALID_STATE,
               infinirtMemcpyAsync(host, written, BYTES, INFINIRT_MEMCPY_D2H, stream));
    OK(infinirtRecordAbort(stream));
    EXPECT_PATTERN(written, 1);
    EXPECT_EQ(counter_value(counter), 0);
}

CASE(record, refuses_the_default_stream, NEEDS_VENDOR) {
    REFUSED_AS(INVALID_STATE, infinirtRecordBegin(NULL));
}

static void record_some_of_everything(char *counter, infinirtStream_t stream) {
    void *temp = NULL, *pooled = NULL;
    OK(infinirtRecordBegin(stream));
    OK(infinirtMallocTemp(&temp, BYTES, stream));
    OK(infinirtMallocAsync(&pooled, BYTES, stream));
    OK(count_op(BOTH_PROMISES, counter, stream));
    OK(copy_op(0, temp, pooled, BYTES, stream));
    OK(infinirtFreeAsync(pooled, stream));
}

CASE(record, every_way_out_leaves_nothing_held, BOTH_STREAMS) {
    char *counter = new_counter();
    infinirtRecording_t recording = NULL;
    REFUSED_AS(INVALID_STATE, infinirtRecordEnd(subject.stream, &recording));
    record_some_of_everything(counter, subject.stream);
    OK(infinirtRecordAbort(subject.stream));
    record_some_of_everything(counter, subject.stream);
    REFUSED_AS(NULL_POINTER, infinirtRecordEnd(subject.stream, NULL));
    record_some_of_everything(counter, subject.stream);
    REFUSED_AS(NULL_POINTER, infinirtRecordUpdate(subject.stream, NULL));

    infinirtStream_t doomed = NULL;
    OK(infinirtStreamCreateWithFlags(&doomed, subject.stream_flags));
    record_some_of_everything(counter, doomed);
    OK(infinirtStreamDestroy(doomed));

    EVENTUALLY(all_ops_released);
    EXPECT_EQ(op_runs, 0);
    OK(infinirtReplay(record_count(0, counter), subject.stream));
    EXPECT_EQ(counter_value(counter), 1);
}

CASE(record, empty_one_keeps_order, BOTH_STREAMS) {
    char *counter = new_counter();
    OK(infinirtRecordBegin(subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    EXPECT_EQ(recording_info(recording).op_count, 0);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        OK(advance_counter(counter, subject.stream));
        OK(infinirtReplay(recording, subject.stream));
    }
    EXPECT_EQ(counter_value(counter), ROUNDS);
}

static void add_one(void *word) { ++*(uint32_t *)word; }

CASE(record, host_functions_are_ordered_against_everything, BOTH_STREAMS) {
    uint32_t *word = new_memory(sizeof *word), *host = new_pinned(sizeof *host);
    OK(infinirtMemset(word, 0, sizeof *word));
    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtMemcpyAsync(host, word, sizeof *word, INFINIRT_MEMCPY_D2H, subject.stream));
    OK(infinirtLaunchHostFunc(add_one, host, subject.stream));
    OK(infinirtMemcpyAsync(word, host, sizeof *word, INFINIRT_MEMCPY_H2D, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    for (uint32_t replays = 1; replays <= ROUNDS; ++replays) {
        prepare_for_round(recording, (int)replays - 1);
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_MEMORY(word, &replays, sizeof replays);
    }
}

CASE(record, replays_on_any_streams_never_race, BOTH_STREAMS) {
    char *counter = new_counter();
    infinirtRecording_t recording = record_count(BOTH_PROMISES, counter);
    infinirtStream_t streams[] = {new_stream(), NULL, new_stream_with(0), subject.stream};
    for (int round = 0; round < 2; ++round) {
        prepare_for_round(recording, round);
        delay(streams[0]);
        for (int i = 0; i < 4; ++i) {
            OK(infinirtReplay(recording, streams[i]));
        }
        EXPECT_EQ(counter_value(counter), 4 * round + 4);
    }
}

static infinirtRecording_t shared_recording;

static void replay_alongside(int index) {
    OK(infinirtSetDevice(subject.type, subject.id));
    infinirtStream_t stream = new_stream();
    for (int i = 0; i < 10; ++i) {
        if (index == 0 && i == 5) {
            OK(infinirtRecordingPrepare(shared_recording, 0, stream));
        }
        OK(infinirtReplay(shared_recording, stream));
    }
    OK(infinirtStreamSynchronize(stream));
}

CASE(record, threads_share_one, BOTH_STREAMS) {
    char *counter = new_counter();
    shared_recording = record_count(BOTH_PROMISES, counter);
    on_threads(3, replay_alongside);
    EXPECT_EQ(counter_value(counter), 30);
}

static infiniStatus_t do_nothing(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    return INFINI_STATUS_SUCCESS;
}

CASE(record, describes_itself, 0) {
    char *counter = new_counter();
    OK(infinirtRecordBegin(subject.stream));
    OK(count_op(0, counter, subject.stream));
    OK(custom_op("a \"b\"", do_nothing, 0, counter, BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    infinirtRecordingInfo_t info = recording_info(recording);
    EXPECT(info.op_count == 2 && info.native_segment_count == 0 && info.temp_bytes == 0);
    EXPECT(strcmp(op_info(recording, 0).name, "count_op") == 0);
    EXPECT(op_info(recording, 1).segment < info.segment_count);
    infinirtOpInfo_t past_end = {.struct_size = sizeof past_end};
    REFUSED_AS(BAD_PARAM, infinirtRecordingGetOpInfo(recording, 2, &past_end));

    size_t length = 0, again = 0;
    OK(infinirtRecordingExportDot(recording, NULL, 0, &length));
    char *text = new_pageable(length + 1);
    OK(infinirtRecordingExportDot(recording, text, 8, &again));
    EXPECT(again == length && strcmp(text, "digraph") == 0);
    OK(infinirtRecordingExportDot(recording, text, length + 1, &again));
    EXPECT(strlen(text) == length && strstr(text, "->") && strstr(text, "count_op"));
    EXPECT(!strstr(text, "a \"b"));
}
