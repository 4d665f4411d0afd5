/* Recordings within recordings: their limits, what they hold, and their picture. */
#include <stdio.h>

#include "graph/fixture.h"

enum { MEBIBYTE = 1 << 20 };

static infinirtStream_t stream;
static uint32_t *words;

static int set_up(void **state) {
    open_device(state);
    stream = new_stream(0);
    words = new_words(8);
    return 0;
}

static infiniStatus_t do_nothing(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)buffers, (void)args, (void)on;
    return INFINI_STATUS_SUCCESS;
}

static infinirtRecording_t record_count(void) {
    assert_ok(infinirtMemset(words, 0, 4 * 8));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("count", PROMISES, words, words, 1, 1, 1, stream));
    return end_recording(stream);
}

TEST(depth_is_limited) {
    for (int loops = 0; loops < 2; loops++) {
        infinirtRecording_t recording = record_count();
        assert_ok(infinirtMemset(words + 1, 1, 4));
        for (int depth = 1; depth <= 33; depth++) {
            assert_ok(infinirtRecordBegin(stream));
            infiniStatus_t status = loops ? infinirtReplayWhile(recording, words + 1, 1, stream)
                                          : infinirtReplay(recording, stream);
            assert_fails(status, depth <= 32 ? INFINI_STATUS_SUCCESS : INFINI_STATUS_BAD_PARAM,
                         depth <= 32 ? "" : "at most 32 deep");
            assert_ok(status ? infinirtRecordAbort(stream)
                             : infinirtRecordUpdate(stream, recording));
        }
        assert_ok(infinirtRecordingPrepare(recording, STRICT, stream));
        assert_ok(infinirtReplay(recording, stream));
        assert_int_equal(word_at(words), 1);
        assert_ok(infinirtRecordingDestroy(recording));
    }
}

TEST(declared_buffers_are_limited) {
    static infinirtBuffer_t buffers[INFINIRT_MAX_BUFFERS];
    if (!on_cpu) {
        skip(); /* it is the same there, and takes a while */
    }
    for (size_t i = 0; i < INFINIRT_MAX_BUFFERS; i++) {
        buffers[i] = (infinirtBuffer_t){words, 0, INFINIRT_ACCESS_EXCLUSIVE};
    }
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){"wide", do_nothing, NULL, 0}, buffers,
                               INFINIRT_MAX_BUFFERS, NULL, 0, stream));
    infinirtRecording_t inner = end_recording(stream);
    assert_ok(infinirtRecordBegin(stream));
    for (size_t i = 0; i < (1 << 23) / INFINIRT_MAX_BUFFERS; i++) {
        assert_ok(infinirtReplay(inner, stream));
    }
    assert_fails(infinirtReplay(inner, stream), INFINI_STATUS_BAD_PARAM, "8388608 declared");
    assert_ok(infinirtRecordAbort(stream));
    assert_ok(infinirtRecordingDestroy(inner));
}

/* Each level is twice the one before, though it has only two operations. */
TEST(loops_within_loops_are_refused_before_they_multiply_without_end) {
    infinirtRecording_t recording = record_count();
    for (int depth = 1; depth <= 21; depth++) {
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(infinirtReplayWhile(recording, words + 1, 1, stream));
        if (depth < 21) {
            assert_ok(infinirtReplayWhile(recording, words + 1, 1, stream));
            assert_ok(infinirtRecordUpdate(stream, recording));
        }
    }
    assert_fails(infinirtReplayWhile(recording, words + 1, 1, stream), INFINI_STATUS_BAD_PARAM,
                 "4194304 operations");
    assert_ok(infinirtRecordAbort(stream));
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(held_bytes_count_each_nested_recording_once) {
    void *block = NULL;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocAsync(&block, MEBIBYTE, stream));
    assert_ok(infinirtMemsetAsync(block, 0, 4, stream));
    assert_ok(infinirtFreeAsync(block, stream));
    infinirtRecording_t inner = end_recording(stream);
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtReplayWhile(inner, words, 1, stream));
    infinirtRecording_t middle = end_recording(stream);
    assert_ok(infinirtRecordBegin(stream));
    for (int i = 0; i < 4; i++) {
        assert_ok(infinirtReplay(i % 2 ? inner : middle, stream));
    }
    infinirtRecording_t outer = end_recording(stream);
    assert_int_equal(info_of(inner).held_bytes, MEBIBYTE);
    assert_ok(infinirtRecordingDestroy(inner));
    assert_ok(infinirtRecordingDestroy(middle));
    assert_int_equal(info_of(outer).held_bytes, MEBIBYTE);
    assert_ok(infinirtReplay(outer, stream));
    assert_ok(infinirtRecordingDestroy(outer));
}

TEST(loop_may_be_bound_to_a_block_that_the_outer_recording_frees) {
    infinirtRecording_t body = record_count();
    void *block = NULL;
    assert_ok(infinirtMemset(words + 1, 1, 4));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMemsetAsync(words, 0, 4, stream));
    assert_ok(infinirtReplayWhile(body, words + 1, 5, stream));
    assert_ok(infinirtRecordUpdate(stream, body));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocAsync(&block, 4, stream));
    assert_ok(infinirtReplayWith(body, &(infinirtBinding_t){words, 4, block}, 1, stream));
    assert_ok(infinirtMemcpyAsync(words + 2, block, 4, INFINIRT_MEMCPY_D2D, stream));
    assert_ok(infinirtFreeAsync(block, stream));
    assert_ok(infinirtRecordUpdate(stream, body));
    for (int round = 0; round < 2; round++) {
        assert_ok(infinirtMemset(words + 2, 0, 4));
        assert_ok(infinirtReplay(body, stream));
        assert_int_equal(word_at(words + 2), 5);
        assert_ok(infinirtRecordingPrepare(body, STRICT, stream));
    }
    assert_ok(infinirtRecordingDestroy(body));
}

static size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) {
        count++;
    }
    return count;
}

static void assert_graphviz_accepts(const char *text) {
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command, which fails on warnings too */
    FILE *dot = popen("test -z \"$(dot -Tsvg 2>&1 >/dev/null || echo failed)\"", "w");
    assert_non_null(dot);
    fputs(text, dot);
    assert_int_equal(pclose(dot), 0);
}

TEST(picture_has_clusters_times_and_the_critical_path) {
    float ms[5];
    infinirtRecording_t recording = record_count();
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtReplayWhile(recording, words, 3, stream));
    assert_ok(infinirtRecordUpdate(stream, recording));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtReplayWith(recording, &(infinirtBinding_t){words, 4, words + 1}, 1, stream));
    assert_ok(axpb_op("join", PROMISES, words, words + 1, 1, 0, 1, stream));
    assert_ok(infinirtRecordUpdate(stream, recording));

    assert_fails(infinirtReplayTimed(recording, ms, 4, stream), INFINI_STATUS_BAD_PARAM, "has 5");
    char *text = dot_of(recording);
    assert_int_equal(occurrences(text, "label=\"nested\""), 4);
    assert_int_equal(occurrences(text, "label=\"at most 3 passes\""), 2);
    assert_int_equal(occurrences(text, " us\"") + occurrences(text, "color=red"), 0);
    assert_graphviz_accepts(text);
    free(text);

    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_ok(infinirtReplayTimed(recording, ms, 5, stream));
    text = dot_of(recording);
    assert_int_equal(occurrences(text, " us\""), 5);
    assert_int_equal(occurrences(text, ", color=red"), 3);
    const double lead = ((double)ms[0] + ms[1]) - ((double)ms[2] + ms[3]);
    assert_true(lead == 0 || strstr(text, lead > 0 ? "op0 -> op1 [color" : "op2 -> op3 [color"));
    assert_graphviz_accepts(text);
    free(text);
    assert_ok(infinirtRecordingDestroy(recording));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(depth_is_limited),
        cmocka_unit_test(declared_buffers_are_limited),
        cmocka_unit_test(loops_within_loops_are_refused_before_they_multiply_without_end),
        cmocka_unit_test(held_bytes_count_each_nested_recording_once),
        cmocka_unit_test(loop_may_be_bound_to_a_block_that_the_outer_recording_frees),
        cmocka_unit_test(picture_has_clusters_times_and_the_critical_path),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
