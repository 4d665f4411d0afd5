/* Check mode finds a free that is not ordered after a use, and finds nothing in correct programs.
 */
#include "order/fixture.h"

static infiniStatus_t run_fill(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)args;
    return fill_with_one(buffers[0], stream);
}

static infiniStatus_t use_in_operation(void *block, infinirtStream_t stream) {
    return infinirtLaunchOp(&(infinirtOp_t){"fill", run_fill, NULL, 0},
                            &(infinirtBuffer_t){block, 1, WRITE}, 1, NULL, 0, stream);
}

static infiniStatus_t use_in_copy(void *block, infinirtStream_t stream) {
    return infinirtMemcpyAsync((char *)block + 1, block, 1, INFINIRT_MEMCPY_D2D, stream);
}

static infiniStatus_t use_in_batch(void *block, infinirtStream_t stream) {
    const infinirtCopy_t copies[] = {{(char *)block + 1, block, 1}, {(char *)block + 2, block, 1}};
    return infinirtMemcpyBatchAsync(copies, 2, INFINIRT_MEMCPY_D2D, stream);
}

static const call_fn uses[] = {fill_with_one, use_in_operation, use_in_copy, use_in_batch};

TEST(a_free_that_is_not_ordered_after_a_use_is_reported) {
    infinirtStream_t user = open_stream(NON_BLOCKING);
    FOR_EACH_KIND(kind, DEFAULT) {
        infinirtStream_t stream = open_stream(kind);
        for (size_t i = 0; i < sizeof uses / sizeof *uses; i++) {
            void *block = NULL;
            assert_ok(i % 2 ? infinirtMalloc(&block, KIB) : infinirtMallocAsync(&block, KIB, user));
            stall(user);
            assert_ok(uses[i](block, user));
            assert_fails(infinirtFreeAsync(block, stream), INFINI_STATUS_CHECK_FAILED,
                         "another stream");
            resume();
            assert_ok(infinirtStreamSynchronize(user));
            assert_ok(infinirtFreeAsync(block, stream));
        }
        close_stream(kind, stream);
    }
    close_stream(NON_BLOCKING, user);
}

static void order_after(infinirtStream_t later, infinirtStream_t earlier) {
    infinirtEvent_t event = record_event(earlier);
    assert_ok(infinirtStreamWaitEvent(later, event));
    assert_ok(infinirtEventDestroy(event));
}

TEST(a_free_that_is_ordered_through_a_third_stream_is_not) {
    infinirtStream_t user = open_stream(NON_BLOCKING), between = open_stream(NON_BLOCKING);
    FOR_EACH_KIND(kind, DEFAULT) {
        infinirtStream_t stream = open_stream(kind);
        void *block = NULL;
        assert_ok(infinirtMallocAsync(&block, KIB, user));
        if (sim) {
            stall(user);
        }
        assert_ok(fill_with_one(block, user));
        order_after(between, user);
        order_after(stream, between);
        assert_ok(infinirtFreeAsync(block, stream));
        close_stream(kind, stream);
    }
    close_stream(NON_BLOCKING, between);
    close_stream(NON_BLOCKING, user);
}

TEST(our_own_fences_are_not_taken_for_unrecorded_work) {
    infinirtStream_t other = open_stream(NON_BLOCKING);
    FOR_EACH_KIND(kind, BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        unsigned char *byte = new_bytes(1);
        void *block = NULL;
        assert_ok(infinirtMallocAsync(&block, MIB, stream));
        launch_released(stream);
        launch_released(NULL);
        assert_ok(infinirtFreeAsync(block, stream));
        assert_ok(infinirtRecordBegin(stream));
        if (sim) {
            stall(stream);
        }
        assert_ok(infinirtMallocAsync(&block, (size_t)3 * MIB, other));
        assert_ok(infinirtStreamSynchronize(other));
        assert_ok(infinirtFree(new_bytes(1)));
        assert_ok(fill_with_one(byte, stream));
        assert_ok(infinirtFreeAsync(block, stream));
        assert_ok(infinirtRecordingDestroy(end_recording(stream)));
        assert_ok(infinirtFree(byte));
        close_stream(kind, stream);
    }
    close_stream(NON_BLOCKING, other);
}

/* The copies touch alternate columns, so their ranges overlap and their bytes do not. */
TEST(the_gaps_of_a_2d_copy_are_no_finding) {
    enum { WIDTH = 4, PITCH = 8, ROWS = 4, BYTES = PITCH * ROWS };
    FOR_EACH_KIND(kind, BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        unsigned char *source = new_bytes(BYTES), *result = new_bytes(BYTES);
        void *temp = NULL;
        assert_ok(infinirtMemset(source, 5, BYTES));
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(infinirtMallocTemp(&temp, BYTES, stream));
        assert_ok(infinirtMemcpy2DAsync(temp, PITCH, source, PITCH, WIDTH, ROWS,
                                        INFINIRT_MEMCPY_D2D, stream));
        assert_ok(infinirtMemcpy2DAsync(result, PITCH, temp, PITCH, WIDTH, ROWS,
                                        INFINIRT_MEMCPY_D2D, stream));
        assert_ok(infinirtMemcpy2DAsync(result + WIDTH, PITCH, result, PITCH, WIDTH, ROWS,
                                        INFINIRT_MEMCPY_D2D, stream));
        infinirtRecording_t recording = end_recording(stream);
        for (int i = 0; i < 2; i++) {
            assert_ok(infinirtReplay(recording, stream));
            assert_ok(infinirtStreamSynchronize(stream));
            assert_int_equal(byte_at(result + BYTES - 1), 5);
            assert_ok(infinirtRecordingPrepare(recording, 0, stream));
        }
        assert_ok(infinirtRecordingDestroy(recording));
        assert_ok(infinirtFree(source));
        assert_ok(infinirtFree(result));
        close_stream(kind, stream);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ORDER_TEST(a_free_that_is_not_ordered_after_a_use_is_reported),
        ORDER_TEST(a_free_that_is_ordered_through_a_third_stream_is_not),
        ORDER_TEST(our_own_fences_are_not_taken_for_unrecorded_work),
        ORDER_TEST(the_gaps_of_a_2d_copy_are_no_finding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
