/* Memory that grows in place, and sleeps. */
#include "../case.h"

#define NEEDS_VM INFINIRT_CAP_VIRTUAL_MEMORY
#define GRANULE (subject.properties.map_granularity)
#define STALE(call, text) FAILS(call, INFINI_STATUS_STALE_MEMORY, text)

static char *reserve(size_t size) {
    void *ptr = NULL;
    OK(infinirtMemReserve(&ptr, size));
    return ptr;
}

CASE(reserved, needs_virtual_memory, 0) {
    void *ptr = NULL;
    if (has(NEEDS_VM)) {
        OK(infinirtMemReserve(&ptr, 0));
        EXPECT(!ptr);
    } else {
        REFUSED_AS(NOT_IMPLEMENTED, infinirtMemReserve(&ptr, BYTES));
    }
    const infiniStatus_t refusal = unless_lacking(NEEDS_VM, INFINI_STATUS_BAD_PARAM);
    FAILS(infinirtMemCommit(new_memory(BYTES), BYTES), refusal, "");
    FAILS(infinirtMemDecommit(new_memory(BYTES), BYTES), refusal, "");
}

CASE(reserved, grows_in_place_and_keeps_what_it_holds, NEEDS_VM) {
    const size_t size = (subject.properties.total_bytes / GRANULE + 8) * GRANULE;
    char *memory = reserve(size), *across = memory + GRANULE - BYTES / 2;
    OK(infinirtMemCommit(memory, GRANULE));
    upload_pattern(memory, 1);
    STALE(infinirtMemset(across, 0, BYTES), "not committed");
    OK(infinirtMemCommit(memory, 3 * GRANULE));
    OK(infinirtMemCommit(memory + size - GRANULE, GRANULE));
    upload_pattern(across, 2);
    OK(copy_buffer(memory + size - BYTES, across, subject.stream));
    EXPECT_PATTERN(memory + size - BYTES, 2);
    REFUSED_AS(OUT_OF_MEMORY, infinirtMemCommit(memory, size));
    STALE(infinirtMemset(memory + 3 * GRANULE, 0, 1), "not committed");
    EXPECT_PATTERN(memory, 1);
    OK(infinirtFree(memory));
    REFUSED_AS(BAD_PARAM, infinirtMemCommit(memory, GRANULE));
}

CASE(reserved, any_part_is_decommitted_after_its_work, NEEDS_VM | BOTH_STREAMS) {
    char *memory = reserve(3 * GRANULE), *middle = memory + GRANULE, *copy = new_buffer(0);
    OK(infinirtMemCommit(memory, 3 * GRANULE));
    for (uint32_t i = 0; i < 3; ++i) {
        upload_pattern(memory + i * GRANULE, i + 1);
    }
    delay(subject.stream);
    OK(copy_buffer(copy, middle, subject.stream));
    OK(infinirtMemDecommit(middle, GRANULE));
    OK(infinirtMemDecommit(middle, GRANULE));
    EXPECT_PATTERN(copy, 2);
    STALE(copy_buffer(copy, middle, subject.stream), "not committed");
    REFUSED_AS(BAD_PARAM, infinirtMemDecommit(memory, GRANULE / 2));
    REFUSED_AS(BAD_PARAM, infinirtMemDecommit(memory, 4 * GRANULE));
    OK(infinirtMemcpy2DAsync(copy, 64, memory, 2 * GRANULE, 64, 2, INFINIRT_MEMCPY_D2D,
                             subject.stream));
    EXPECT_PATTERN(memory, 1);
    EXPECT_PATTERN(memory + 2 * GRANULE, 3);
    OK(infinirtFreeAsync(memory, subject.stream));
}

static infinirtRecording_t record_through_temporary(void *dst, const void *src) {
    void *temp = NULL;
    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtMallocTemp(&temp, BYTES, subject.stream));
    OK(copy_op(BOTH_PROMISES, temp, src, BYTES, subject.stream));
    OK(copy_op(BOTH_PROMISES, dst, temp, BYTES, subject.stream));
    return new_recording(subject.stream);
}

CASE(reserved, a_prepared_recording_sleeps_and_wakes, NEEDS_VM | BOTH_STREAMS) {
    char *weights = reserve(2 * GRANULE), *other = weights + GRANULE, *result = new_buffer(0);
    OK(infinirtMemCommit(weights, 2 * GRANULE));
    infinirtRecording_t recording = record_through_temporary(result, weights);
    const infinirtBinding_t binding = {weights, BYTES, other};
    OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    OK(infinirtRecordingPrepareWith(recording, &binding, 1, 0, subject.stream));
    for (uint32_t round = 1; round <= ROUNDS; ++round) {
        upload_pattern(weights, round);
        upload_pattern(other, round + ROUNDS);
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_PATTERN(result, round);
        OK(infinirtReplayWith(recording, &binding, 1, subject.stream));
        OK(infinirtMemDecommit(weights, 2 * GRANULE));
        OK(infinirtMemReleaseIdle());
        EXPECT_EQ(pool_stats().reserved_bytes, 0);
        EXPECT_PATTERN(result, round + ROUNDS);
        STALE(infinirtReplay(recording, subject.stream), "copy_op");
        STALE(infinirtReplayWith(recording, &binding, 1, subject.stream), "copy_op");
        OK(infinirtMemCommit(weights, 2 * GRANULE));
    }
    EXPECT(subject.is_cpu || !has(INFINIRT_CAP_CAPTURE) ||
           recording_info(recording).host_replays == 0);
    OK(infinirtFree(weights));
}

CASE(reserved, a_captured_graph_waits_for_its_memory, NEEDS_VM | INFINIRT_CAP_CAPTURE) {
    char *memory = reserve(2 * GRANULE), *result = new_buffer(0);
    OK(infinirtMemCommit(memory, GRANULE));
    OK(infinirtStreamBeginCapture(subject.stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED));
    OK(copy_op(BOTH_PROMISES, result, memory, BYTES, subject.stream));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    OK(infinirtMemDecommit(memory, GRANULE));
    STALE(infinirtGraphLaunch(exec, subject.stream), "copy_op");
    OK(infinirtMemCommit(memory, GRANULE));
    upload_pattern(memory, 1);
    OK(infinirtGraphLaunch(exec, subject.stream));
    EXPECT_PATTERN(result, 1);
    OK(infinirtFree(memory));
}

CASE(reserved, releasing_idle_memory_leaves_recordings_working, BOTH_STREAMS) {
    char *source = new_buffer(1), *result = new_buffer(0);
    infinirtRecording_t recording = record_through_temporary(result, source);
    for (int round = 0; round < ROUNDS; ++round) {
        void *block = NULL, *pinned = NULL;
        prepare_for_round(recording, round);
        upload_pattern(source, (uint32_t)round + 1);
        OK(infinirtMallocHost(&pinned, BYTES));
        OK(infinirtFreeHost(pinned));
        OK(infinirtMallocAsync(&block, MEBIBYTE, subject.stream));
        delay(subject.stream);
        OK(infinirtReplay(recording, subject.stream));
        OK(infinirtFreeAsync(block, subject.stream));
        OK(infinirtMemReleaseIdle());
        EXPECT_EQ(pool_stats().reserved_bytes, 0);
        EXPECT_EQ(pool_stats().cached_host_bytes, 0);
        EXPECT_PATTERN(result, (uint32_t)round + 1);
    }
}
