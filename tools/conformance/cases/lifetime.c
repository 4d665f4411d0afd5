/* Freed memory, and destroying what is still in use. */
#include "../case.h"

CASE(lifetime, replay_over_freed_memory_is_refused_whole, BOTH_STREAMS) {
    for (int variant = 0; variant < 4; ++variant) {
        bool pooled = variant & 1, prepared = variant & 2;
        char *counter = new_counter();
        void *block = NULL, *successor = NULL;
        OK(pooled ? infinirtMallocAsync(&block, BYTES, subject.stream)
                  : infinirtMalloc(&block, BYTES));
        OK(infinirtRecordBegin(subject.stream));
        OK(count_op(BOTH_PROMISES, counter, subject.stream));
        OK(fill_op(BOTH_PROMISES, (char *)block + 16, 0, 16, subject.stream));
        infinirtRecording_t recording = new_recording(subject.stream);
        OK(infinirtReplay(recording, subject.stream));
        prepare_for_round(recording, prepared);

        /* The next allocation of this size is likely to get the same address. */
        OK(pooled ? infinirtFreeAsync(block, subject.stream) : infinirtFree(block));
        OK(pooled ? infinirtMallocAsync(&successor, BYTES, subject.stream)
                  : infinirtMalloc(&successor, BYTES));
        OK(infinirtMemsetAsync(successor, 5, BYTES, subject.stream));
        FAILS(infinirtReplay(recording, subject.stream), INFINI_STATUS_STALE_MEMORY, "fill_op");
        EXPECT_FILLED(successor, 5);
        EXPECT_EQ(counter_value(counter), 1);
        OK(infinirtFree(successor));
    }
}

CASE(lifetime, freeing_other_memory_refuses_nothing, 0) {
    void *neighbours[2], *block = NULL;
    OK(infinirtMallocAsync(&neighbours[0], BYTES, subject.stream));
    OK(infinirtMallocAsync(&block, BYTES, subject.stream));
    OK(infinirtMallocAsync(&neighbours[1], BYTES, subject.stream));
    infinirtRecording_t recording = record_copy(block, new_buffer(1));
    OK(infinirtFreeAsync(neighbours[0], subject.stream));
    OK(infinirtFreeAsync(neighbours[1], subject.stream));
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_PATTERN(block, 1);
    OK(infinirtFreeAsync(block, subject.stream));
}

static infinirtRecording_t doomed_recording;
static infinirtStream_t doomed_stream;

static void destroy_both(int index) {
    (void)index;
    OK(infinirtStreamDestroy(doomed_stream));
    OK(infinirtRecordingDestroy(doomed_recording));
}

CASE(lifetime, pending_replays_outlive_their_recording_and_stream, BOTH_STREAMS) {
    for (int prepared = 0; prepared < 2; ++prepared) {
        char *counter = new_counter();
        void *temp = NULL;
        OK(infinirtStreamCreateWithFlags(&doomed_stream, subject.stream_flags));
        OK(infinirtRecordBegin(doomed_stream));
        OK(infinirtMallocTemp(&temp, COUNTER_BYTES, doomed_stream));
        OK(copy_buffer(temp, counter, doomed_stream));
        OK(count_op(BOTH_PROMISES, temp, doomed_stream));
        OK(copy_buffer(counter, temp, doomed_stream));
        OK(infinirtRecordEnd(doomed_stream, &doomed_recording));
        prepare_for_round(doomed_recording, prepared);
        delay(doomed_stream);
        OK(infinirtReplay(doomed_recording, doomed_stream));
        OK(infinirtReplay(doomed_recording, subject.stream));
        on_threads(1, destroy_both);
        EXPECT_EQ(counter_value(counter), 2);
        EVENTUALLY(all_ops_released);
    }
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    REFUSED_AS(BAD_PARAM, infinirtReplay(doomed_recording, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtRecordingPrepare(doomed_recording, 0, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtRecordingGetInfo(doomed_recording, &info));
    REFUSED_AS(BAD_PARAM, infinirtRecordingDestroy(doomed_recording));
}

CASE(lifetime, destroying_returns_at_once, INFINIRT_CAP_HOST_FUNC) {
    char *counter = new_counter();
    infinirtEvent_t event = NULL;
    OK(infinirtEventCreate(&event));
    OK(infinirtStreamCreateWithFlags(&doomed_stream, INFINIRT_STREAM_NON_BLOCKING));
    OK(infinirtRecordBegin(doomed_stream));
    OK(count_op(BOTH_PROMISES, counter, doomed_stream));
    OK(infinirtRecordEnd(doomed_stream, &doomed_recording));
    OK(infinirtReplay(doomed_recording, doomed_stream));
    OK(infinirtStreamSynchronize(doomed_stream));

    hold(doomed_stream);
    OK(infinirtReplay(doomed_recording, doomed_stream));
    OK(infinirtEventRecord(event, doomed_stream));
    OK(infinirtEventDestroy(event));
    destroy_both(0);
    EXPECT_EQ(op_releases, 0);
    let_go();
    OK(infinirtDeviceSynchronize());
    EXPECT_EQ(counter_value(counter), 2);
}

static void free_workspace(void *args) {
    OK(infinirtFree(*(void **)args));
    ++op_releases;
}

static infiniStatus_t use_workspace(void *const *buffers, const void *args,
                                    infinirtStream_t stream) {
    return copy_buffer(buffers[0], *(void *const *)args, stream);
}

/* A release on a vendor's callback thread could not call the vendor. */
CASE(lifetime, release_may_free_device_memory, BOTH_STREAMS) {
    const infinirtOp_t op = {"use_workspace", use_workspace, free_workspace, 0};
    infinirtBuffer_t result = {new_buffer(1), BYTES, INFINIRT_ACCESS_WRITE};
    void *workspace = NULL;
    OK(infinirtMalloc(&workspace, BYTES));
    upload_pattern(workspace, 2);
    delay(subject.stream);
    ++op_launches;
    OK(infinirtLaunchOp(&op, &result, 1, &workspace, sizeof workspace, subject.stream));
    EXPECT_PATTERN(result.ptr, 2);
    EVENTUALLY(all_ops_released);
    REFUSED_AS(BAD_PARAM, infinirtFree(workspace));
}
