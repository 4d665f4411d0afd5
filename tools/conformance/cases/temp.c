/* Temporaries, and pool blocks in a recording. */
#include "../case.h"

static char *temp(size_t size) {
    void *ptr = NULL;
    OK(infinirtMallocTemp(&ptr, size, subject.stream));
    EXPECT(ptr);
    return ptr;
}

/* Passes a buffer along the ends of `links` temporaries, at most two of them alive at a time. */
static void relay(char *dst, const char *src, size_t size, int links) {
    char *held = NULL;
    for (int i = 0; i < links; ++i) {
        char *next = temp(size);
        OK(copy_op(BOTH_PROMISES, next + size - BYTES, src, BYTES, subject.stream));
        OK(infinirtFreeAsync(held, subject.stream));
        held = next;
        src = next + size - BYTES;
    }
    OK(copy_buffer(dst, src, subject.stream));
    OK(infinirtFreeAsync(held, subject.stream));
}

static infinirtRecording_t record_relay(char *dst, const char *src, size_t size, int links) {
    OK(infinirtRecordBegin(subject.stream));
    relay(dst, src, size, links);
    return new_recording(subject.stream);
}

CASE(temp, is_pool_memory_outside_a_recording, BOTH_STREAMS) {
    char *source = new_buffer(1), *result = new_buffer(2);
    relay(result, source, BYTES, 3);
    EXPECT_PATTERN(result, 1);
}

CASE(temp, space_is_reused_and_known_in_advance, BOTH_STREAMS) {
    enum { SIZE = 16 * BYTES };
    char *source = new_buffer(1), *result = new_buffer(2);
    infinirtRecording_t recording = record_relay(result, source, SIZE, 8);
    size_t planned = recording_info(recording).temp_bytes;
    EXPECT(planned >= 2 * SIZE && planned < 3 * SIZE);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        upload_pattern(source, 10 + round);
        OK(infinirtMemPoolTrim(0));
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_PATTERN(result, 10 + round);
    }
    EXPECT_EQ(recording_info(recording).temp_bytes, planned);
}

CASE(temp, ends_with_the_recording, BOTH_STREAMS) {
    char *result = new_buffer(1);
    OK(infinirtRecordBegin(subject.stream));
    char *never_freed = temp(BYTES);
    OK(infinirtMemsetAsync(never_freed, 6, BYTES, subject.stream));
    OK(copy_buffer(result, never_freed, subject.stream));
    OK(infinirtReplay(new_recording(subject.stream), subject.stream));
    EXPECT_FILLED(result, 6);
    REFUSED_AS(BAD_PARAM, infinirtFreeAsync(never_freed, subject.stream));
}

CASE(temp, misuse_is_refused, 0) {
    OK(infinirtRecordBegin(subject.stream));
    char *ptr = temp(BYTES);
    REFUSED_AS(BAD_PARAM, fill_op(0, ptr + 1, 0, BYTES, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtFreeAsync(ptr + 256, subject.stream));
    OK(infinirtFreeAsync(ptr, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtFreeAsync(ptr, subject.stream));
    REFUSED_AS(BAD_PARAM, fill_op(0, ptr, 0, BYTES, subject.stream));
    OK(infinirtRecordAbort(subject.stream));
}

CASE(temp, recordings_share_an_arena_without_racing, BOTH_STREAMS) {
    static const size_t sizes[] = {BYTES, 3 * MEBIBYTE, 2 * BYTES};
    infinirtRecording_t recordings[3];
    infinirtStream_t streams[3];
    char *results[3];
    for (uint32_t i = 0; i < 3; ++i) {
        streams[i] = new_stream();
        results[i] = new_buffer(9);
        recordings[i] = record_relay(results[i], new_buffer(i), sizes[i], 2);
        OK(infinirtReplay(recordings[i], subject.stream));
        OK(infinirtRecordingPrepare(recordings[i], 0, subject.stream));
        EXPECT_PATTERN(results[i], i);
        upload_pattern(results[i], 9);
    }
    for (int i = 0; i < 12; ++i) {
        OK(infinirtReplay(recordings[i % 3], streams[i % 3]));
    }
    OK(infinirtDeviceSynchronize());
    for (uint32_t i = 0; i < 3; ++i) {
        EXPECT_PATTERN(results[i], i);
    }
}

CASE(temp, replays_that_share_an_arena_run_as_submitted, BOTH_STREAMS) {
    char *source = new_buffer(1), *middle = new_buffer(2), *result = new_buffer(3);
    infinirtStream_t other = new_stream();
    infinirtRecording_t first = record_relay(middle, source, BYTES, 1);
    infinirtRecording_t second = record_relay(result, middle, BYTES, 1);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(first, round);
        upload_pattern(source, 10 + round);
        delay(other);
        OK(infinirtReplay(first, other));
        OK(infinirtReplay(second, subject.stream));
        EXPECT_PATTERN(result, 10 + round);
    }
}

CASE(temp, recording_keeps_the_pool_blocks_freed_in_it, BOTH_STREAMS) {
    char *source = new_buffer(1), *result = new_buffer(2);
    void *earlier = NULL, *scratch = NULL, *survivors[2];
    OK(infinirtMallocAsync(&earlier, BYTES, subject.stream));
    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtMallocAsync(&scratch, BYTES, subject.stream));
    OK(copy_buffer(earlier, source, subject.stream));
    OK(copy_buffer(scratch, earlier, subject.stream));
    OK(copy_buffer(result, scratch, subject.stream));
    OK(infinirtFreeAsync(earlier, subject.stream));
    OK(infinirtFreeAsync(scratch, subject.stream));
    OK(infinirtMallocAsync(&survivors[0], BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    OK(infinirtMemPoolTrim(0));
    EXPECT(pool_stats().graph_held_bytes >= 2 * BYTES);
    OK(infinirtMallocAsync(&survivors[1], BYTES, subject.stream));
    for (int i = 0; i < 2; ++i) {
        prepare_for_round(recording, i);
        OK(infinirtMemsetAsync(survivors[i], 5, BYTES, subject.stream));
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_PATTERN(result, 1);
        EXPECT_FILLED(survivors[i], 5);
        OK(infinirtFreeAsync(survivors[i], subject.stream));
    }
}
