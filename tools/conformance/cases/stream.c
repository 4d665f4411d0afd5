/* Streams and host functions. */
#include "../case.h"

CASE(stream, work_runs_in_order, BOTH_STREAMS) {
    char *counter = new_counter();
    for (int i = 0; i < 50; ++i) {
        OK(advance_counter(counter, subject.stream));
    }
    EXPECT_EQ(counter_value(counter), 50);
}

CASE(stream, knows_its_device, BOTH_STREAMS) {
    infiniDevice_t type = INFINI_DEVICE_TYPE_COUNT;
    int id = -1;
    OK(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    OK(infinirtStreamGetDevice(subject.stream, &type, NULL));
    OK(infinirtStreamGetDevice(subject.stream, NULL, &id));
    EXPECT(type == subject.type && id == subject.id);
}

CASE(stream, priority_is_clamped, 0) {
    const int asked[] = {-1000, 1000};
    const int given[] = {subject.properties.greatest_priority, subject.properties.least_priority};
    for (int i = 0; i < 2; ++i) {
        infinirtStream_t stream = NULL;
        int priority = asked[i];
        char *block = new_buffer(1);
        OK(infinirtStreamCreateWithPriority(&stream, INFINIRT_STREAM_NON_BLOCKING, asked[i]));
        OK(infinirtStreamGetPriority(stream, &priority));
        EXPECT_EQ(priority, given[i]);
        OK(infinirtMemsetAsync(block, 5, BYTES, stream));
        OK(infinirtStreamSynchronize(stream));
        EXPECT_FILLED(block, 5);
        OK(infinirtStreamDestroy(stream));
    }
}

CASE(stream, can_be_more_urgent_than_an_ordinary_one, INFINIRT_CAP_STREAM_PRIORITY) {
    EXPECT(subject.properties.greatest_priority < 0 && subject.properties.least_priority >= 0);
}

CASE(stream, stale_handles_and_unknown_flags_are_refused, BOTH_STREAMS) {
    infinirtStream_t stream = NULL;
    char *block = new_buffer(1);
    FAILS(infinirtStreamCreateWithFlags(&stream, 1U << 30), INFINI_STATUS_BAD_PARAM, "flag");
    OK(infinirtStreamCreateWithFlags(&stream, subject.stream_flags));
    OK(infinirtStreamDestroy(stream));
    REFUSED_AS(BAD_PARAM, infinirtStreamSynchronize(stream));
    REFUSED_AS(BAD_PARAM, infinirtMemsetAsync(block, 0, BYTES, stream));
    REFUSED_AS(BAD_PARAM, infinirtStreamDestroy(stream));
    EXPECT_PATTERN(block, 1);
}

CASE(stream, foreign_handle_is_refused, NEEDS_CPU) {
    uint64_t not_a_stream[8] = {0};
    REFUSED_AS(BAD_PARAM, infinirtStreamSynchronize(not_a_stream));
}

CASE(stream, destroying_lets_pending_work_finish, 0) {
    char *counter = new_counter();
    infinirtStream_t stream = NULL;
    OK(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    delay(stream);
    OK(advance_counter(counter, stream));
    OK(infinirtStreamDestroy(stream));
    OK(infinirtDeviceSynchronize());
    EXPECT_EQ(counter_value(counter), 1);
}

static void poll_until_complete(void) {
    infinirtEventStatus_t status = INFINIRT_EVENT_NOT_READY;
    while (OK(infinirtStreamQuery(subject.stream, &status)), status != INFINIRT_EVENT_COMPLETE) {
        sleep_ms(1);
    }
}

CASE(stream, polling_alone_finishes_the_work, BOTH_STREAMS) {
    char *source = new_buffer(1), *result = memset(new_pinned(BYTES), 0, BYTES);
    poll_until_complete();
    delay(subject.stream);
    OK(infinirtMemcpyAsync(result, source, BYTES, INFINIRT_MEMCPY_D2H, subject.stream));
    poll_until_complete();
    EXPECT_HOST_PATTERN(result, 1);
}

CASE(stream, query_does_not_wait, INFINIRT_CAP_HOST_FUNC | INFINIRT_CAP_QUERY) {
    infinirtEventStatus_t status = INFINIRT_EVENT_COMPLETE;
    hold(subject.stream);
    OK(infinirtStreamQuery(subject.stream, &status));
    let_go();
    EXPECT_EQ(status, INFINIRT_EVENT_NOT_READY);
}

CASE(stream, default_stream_and_plain_streams_take_turns, 0) {
    char *counter = new_counter();
    infinirtStream_t turns[] = {new_stream_with(0), NULL, new_stream_with(0), NULL};
    for (int i = 0; i < 4; ++i) {
        if (i < 2) {
            delay(turns[i]);
        }
        OK(advance_counter(counter, turns[i]));
    }
    OK(infinirtStreamSynchronize(NULL));
    EXPECT_EQ(counter_value(counter), 4);
}

CASE(stream, plain_ones_work_in_place, NEEDS_CPU) {
    infinirtStream_t streams[] = {new_stream_with(0), NULL};
    for (int i = 0; i < 2; ++i) {
        char *source = new_buffer(1), *result = new_buffer(2);
        atomic_int calls = 0;
        OK(copy_buffer(result, source, streams[i]));
        EXPECT_HOST_PATTERN(result, 1);
        OK(infinirtLaunchHostFunc(count_call, &calls, streams[i]));
        EXPECT_EQ(calls, 1);
    }
}

CASE(stream, progress_however_many_are_blocked, NEEDS_CPU) {
    for (uint32_t i = 0; i < subject.properties.processor_count + 8; ++i) {
        hold(new_stream());
    }
    static atomic_int calls;
    OK(infinirtLaunchHostFunc(count_call, &calls, subject.stream));
    while (!calls) { /* not a synchronisation, in which this thread could do the work */
        sleep_ms(1);
    }
    let_go();
}

static char *counters[4];

static void feed_shared_stream(int index) {
    for (int i = 0; i < 20; ++i) {
        OK(advance_counter(counters[index], subject.stream));
    }
    EXPECT_EQ(counter_value(counters[index]), 20);
}

CASE(stream, threads_share_one, BOTH_STREAMS) {
    for (int i = 0; i < 4; ++i) {
        counters[i] = new_counter();
    }
    on_threads(4, feed_shared_stream);
}

static void check_and_rewrite(void *pinned) {
    sleep_ms(1);
    EXPECT_HOST_PATTERN(pinned, 1);
    write_pattern(pinned, BYTES, 2);
}

CASE(host_func, runs_between_its_neighbours, BOTH_STREAMS) {
    char *block = new_buffer(1), *pinned = memset(new_pinned(BYTES), 0, BYTES);
    OK(infinirtMemcpyAsync(pinned, block, BYTES, INFINIRT_MEMCPY_D2H, subject.stream));
    OK(infinirtLaunchHostFunc(check_and_rewrite, pinned, subject.stream));
    OK(infinirtMemcpyAsync(block, pinned, BYTES, INFINIRT_MEMCPY_H2D, subject.stream));
    EXPECT_PATTERN(block, 2);
}

static atomic_int next_turn;

static void take_turn(void *turn) { EXPECT_EQ(next_turn++, (intptr_t)turn); }

CASE(host_func, each_runs_once_in_order, BOTH_STREAMS) {
    next_turn = 0;
    for (intptr_t turn = 0; turn < 50; ++turn) {
        OK(infinirtLaunchHostFunc(take_turn, (void *)turn, subject.stream));
    }
    OK(infinirtStreamSynchronize(subject.stream));
    EXPECT_EQ(next_turn, 50);
}

static void call_the_library(void *calls) {
    void *block = NULL;
    FAILS(infinirtMalloc(&block, BYTES), INFINI_STATUS_INVALID_STATE, "host function");
    count_call(calls);
}

CASE(host_func, calls_to_the_library_are_refused, NEEDS_CPU | BOTH_STREAMS) {
    atomic_int calls = 0;
    OK(infinirtLaunchHostFunc(call_the_library, &calls, subject.stream));
    OK(infinirtStreamSynchronize(subject.stream));
    EXPECT_EQ(calls, 1);
}
