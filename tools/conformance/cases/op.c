/* Operations outside a recording. */
#include "../case.h"

CASE(op, runs_in_stream_order_and_is_released_once, BOTH_STREAMS) {
    infinirtStream_t streams[] = {subject.stream, NULL};
    for (int i = 0; i < 2; ++i) {
        char *counter = new_counter();
        delay(streams[i]);
        for (uint32_t flags = 0; flags <= BOTH_PROMISES; ++flags) {
            OK(advance_counter(counter, streams[i]));
            OK(count_op(flags, counter, streams[i]));
        }
        OK(infinirtStreamSynchronize(streams[i]));
        EXPECT_EQ(counter_value(counter), 8);
    }
    EXPECT_EQ(op_runs, 8);
    EVENTUALLY(all_ops_released);
}

CASE(op, is_not_released_while_its_work_is_pending, INFINIRT_CAP_HOST_FUNC) {
    char *counter = new_counter();
    delay(subject.stream);
    OK(count_op(0, counter, subject.stream)); /* lets the driver load what a copy needs */
    EVENTUALLY(all_ops_released);
    hold(subject.stream);
    OK(count_op(0, counter, subject.stream));
    sleep_ms(2);
    EXPECT_EQ(op_releases, 1);
    let_go();
    EXPECT_EQ(counter_value(counter), 2);
}

static infiniStatus_t compute_in_place(void *const *buffers, const void *args,
                                       infinirtStream_t stream) {
    (void)args;
    char *block = buffers[0];
    EXPECT_HOST_PATTERN(block, 1);
    OK(infinirtMemsetAsync(block, 2, BYTES, stream));
    EXPECT_EQ(block[BYTES - 1], 2);
    write_pattern(block, BYTES, 3);
    return INFINI_STATUS_SUCCESS;
}

CASE(op, computes_in_place, NEEDS_CPU | BOTH_STREAMS) {
    char *source = new_buffer(1), *block = new_buffer(4);
    delay(subject.stream);
    OK(copy_buffer(block, source, subject.stream));
    OK(custom_op("compute_in_place", compute_in_place, 0, block, BYTES, subject.stream));
    EXPECT_PATTERN(block, 3);
}

static infiniStatus_t count_twice(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)args;
    infiniStatus_t status = count_op(BOTH_PROMISES, buffers[0], stream);
    return status ? status : count_op(BOTH_PROMISES, buffers[0], stream);
}

CASE(op, may_launch_operations, BOTH_STREAMS) {
    char *counter = new_counter();
    OK(custom_op("outer", count_twice, BOTH_PROMISES, counter, COUNTER_BYTES, subject.stream));
    EXPECT_EQ(counter_value(counter), 2);
    OK(infinirtRecordBegin(subject.stream));
    OK(custom_op("outer", count_twice, BOTH_PROMISES, counter, COUNTER_BYTES, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    for (int round = 0; round < ROUNDS; ++round) {
        prepare_for_round(recording, round);
        OK(infinirtReplay(recording, subject.stream));
        EXPECT_EQ(counter_value(counter), 4 + 2 * round);
    }
}

static infiniStatus_t never_run(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    fail_at(HERE, "an operation that was refused has been run");
}

static void never_release(void *args) {
    (void)args;
    fail_at(HERE, "an operation that was refused has been released");
}

CASE(op, bad_descriptions_are_refused, BOTH_STREAMS) {
    infinirtStream_t stream = subject.stream;
    char *block = new_memory(BYTES);
    const infinirtOp_t good = {"refused", never_run, never_release, 0};
    const infinirtOp_t no_run = {"refused", NULL, never_release, 0};
    const infinirtOp_t flagged = {"refused", never_run, never_release, 1U << 30};
    const infinirtBuffer_t bad_buffers[] = {{block, BYTES, 1U << 30},
                                            {NULL, BYTES, INFINIRT_ACCESS_READ},
                                            {block, SIZE_MAX, INFINIRT_ACCESS_READ}};
    REFUSED_AS(NULL_POINTER, infinirtLaunchOp(NULL, NULL, 0, NULL, 0, stream));
    REFUSED_AS(NULL_POINTER, infinirtLaunchOp(&no_run, NULL, 0, NULL, 0, stream));
    REFUSED_AS(BAD_PARAM, infinirtLaunchOp(&flagged, NULL, 0, NULL, 0, stream));
    REFUSED_AS(NULL_POINTER, infinirtLaunchOp(&good, NULL, 1, NULL, 0, stream));
    REFUSED_AS(NULL_POINTER, infinirtLaunchOp(&good, NULL, 0, NULL, 8, stream));
    REFUSED_AS(BAD_PARAM,
               infinirtLaunchOp(&good, NULL, 0, &good, INFINIRT_MAX_ARGS_BYTES + 1, stream));
    REFUSED_AS(BAD_PARAM,
               infinirtLaunchOp(&good, bad_buffers, INFINIRT_MAX_BUFFERS + 1, NULL, 0, stream));
    for (int i = 0; i < 3; ++i) {
        FAILS(infinirtLaunchOp(&good, &bad_buffers[i], 1, NULL, 0, stream),
              bad_buffers[i].ptr ? INFINI_STATUS_BAD_PARAM : INFINI_STATUS_NULL_POINTER, "");
    }
}
