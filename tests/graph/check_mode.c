/* What INFINI_RT_CHECK=1 finds. */
#include "graph/fixture.h"

#define assert_finding(call, text) assert_fails(call, INFINI_STATUS_CHECK_FAILED, text)

static infinirtStream_t stream;
static uint32_t *words;

static int set_up(void **state) {
    open_device(state);
    stream = new_stream(0);
    words = new_words(16);
    return 0;
}

static infiniStatus_t bump_second(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    return launch_axpb(buffers[1], buffers[1], 1, 1, 1, on);
}

static infiniStatus_t launch_liar(void) {
    infinirtBuffer_t buffers[] = {{words, 4, WRITE}, {words + 1, 4, READ}};
    return infinirtLaunchOp(&(infinirtOp_t){"liar", bump_second, NULL, 0}, buffers, 2, NULL, 0,
                            stream);
}

TEST(write_to_a_read_only_buffer) {
    assert_finding(launch_liar(), "\"liar\", buffer 1: it was declared read-only");
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(launch_liar());
    infinirtRecording_t recording = end_recording(stream);
    assert_finding(infinirtReplay(recording, stream),
                   "\"liar\", buffer 1: it was declared read-only");
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(range_past_its_allocation) {
    assert_ok(axpb_op("fits", 0, words + 8, words, 1, 0, 8, stream));
    assert_finding(axpb_op("long", 0, words + 9, words, 1, 0, 8, stream),
                   "\"long\", buffer 0: it runs 4 bytes past");
}

TEST(temporary_that_is_unwritten_too_short_or_ended) {
    void *temp = NULL;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, 16, stream));
    assert_ok(axpb_op("half", 0, temp, words, 1, 0, 2, stream));
    assert_finding(axpb_op("early", 0, words, temp, 1, 0, 4, stream),
                   "\"early\", buffer 1: the temporary is read before");
    assert_finding(axpb_op("long", 0, temp, words, 1, 0, 5, stream),
                   "\"long\", buffer 0: it runs past");
    assert_ok(infinirtFreeAsync(temp, stream));
    assert_finding(axpb_op("late", 0, words, temp, 1, 0, 2, stream),
                   "\"late\", buffer 1: the temporary is used after");
    assert_ok(infinirtRecordAbort(stream));
    assert_ok(infinirtMallocTemp(&temp, 16, stream));
    assert_ok(infinirtFreeAsync(temp, stream));
    assert_finding(axpb_op("eager", 0, words, temp, 1, 0, 2, stream),
                   "\"eager\", buffer 1: it is used after it was freed");
}

/* It declares only what it writes, and reads the word in its arguments too. */
static infiniStatus_t copy_hidden(void *const *buffers, const void *args, infinirtStream_t on) {
    return launch_axpb(buffers[0], *(void *const *)args, 1, 0, 1, on);
}

TEST(false_concurrent_promise) {
    assert_ok(infinirtMemset(words, 0, 16));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("count", PROMISES, words, words, 1, 1, 1, stream));
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){"peek", copy_hidden, NULL, PROMISES},
                               &(infinirtBuffer_t){words + 1, 4, WRITE}, 1, &words, sizeof words,
                               stream));
    assert_ok(axpb_op("after", PROMISES, words + 2, words + 1, 1, 0, 1, stream));
    assert_ok(launch_axpb(words + 3, words + 3, 1, 1, 1, stream));
    infinirtRecording_t recording = end_recording(stream);
    assert_finding(infinirtReplay(recording, stream), "\"peek\", buffer 0");
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(word_at(words + i), 1);
    }
    assert_ok(infinirtRecordingDestroy(recording));
}

static uint32_t host_value;

static infiniStatus_t add_host_value(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    return launch_axpb(buffers[0], buffers[0], 1, host_value, 1, on);
}

TEST(false_capturable_promise) {
    if (on_cpu) {
        skip();
    }
    assert_ok(infinirtMemset(words, 0, 8));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("before", PROMISES, words, words, 1, 1, 1, stream));
    assert_ok(
        infinirtLaunchOp(&(infinirtOp_t){"frozen", add_host_value, NULL, INFINIRT_OP_CAPTURABLE},
                         &(infinirtBuffer_t){words, 4, READ | WRITE}, 1, NULL, 0, stream));
    assert_ok(launch_axpb(words + 1, words + 1, 1, 1, 1, stream));
    infinirtRecording_t recording = end_recording(stream);
    host_value = 10;
    assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
    assert_ok(infinirtReplay(recording, stream));
    host_value = 100;
    assert_finding(infinirtReplay(recording, stream), "\"frozen\", buffer 0");
    assert_int_equal(word_at(words), 112);
    assert_int_equal(word_at(words + 1), 2);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(binding_that_matches_nothing) {
    uint32_t digit = 1, other_digit = 2;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(append_op(words, &digit, stream));
    infinirtRecording_t recording = end_recording(stream);
    infinirtBinding_t bindings[] = {{&digit, 4, &other_digit}, {words + 1, 4, words + 2}};
    assert_ok(infinirtReplayWith(recording, bindings, 1, stream));
    assert_finding(infinirtReplayWith(recording, bindings, 2, stream), "matches no declared");
    assert_ok(infinirtRecordingDestroy(recording));
}

static infiniStatus_t draw_number(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)args;
    infiniStatus_t status = launch_axpb(buffers[1], buffers[1], 1, 1, 1, on);
    return status ? status : launch_axpb(buffers[0], buffers[1], 1, 0, 1, on);
}

TEST(state_behind_an_exclusive_name_is_no_finding) {
    assert_ok(infinirtMemset(words, 0, 16));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("beside", PROMISES, words + 2, words + 2, 1, 1, 1, stream));
    infinirtBuffer_t buffers[] = {{words, 4, WRITE}, {words + 1, 0, INFINIRT_ACCESS_EXCLUSIVE}};
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){"draw", draw_number, NULL, PROMISES}, buffers, 2,
                               NULL, 0, stream));
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordingPrepare(recording, STRICT, stream));
    assert_ok(infinirtReplay(recording, stream));
    assert_int_equal(word_at(words), 1);
    assert_ok(infinirtRecordingDestroy(recording));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(write_to_a_read_only_buffer),
        cmocka_unit_test(range_past_its_allocation),
        cmocka_unit_test(temporary_that_is_unwritten_too_short_or_ended),
        cmocka_unit_test(false_concurrent_promise),
        cmocka_unit_test(false_capturable_promise),
        cmocka_unit_test(binding_that_matches_nothing),
        cmocka_unit_test(state_behind_an_exclusive_name_is_no_finding),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
