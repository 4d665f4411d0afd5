/* Events. */
#include "../case.h"

static infinirtEventStatus_t query(infinirtEvent_t event) {
    infinirtEventStatus_t status = (infinirtEventStatus_t)-1;
    OK(infinirtEventQuery(event, &status));
    return status;
}

/* Records `event` after a slow download of pattern 1 to the memory that it returns. */
static char *record_after_download(infinirtEvent_t event) {
    char *source = new_buffer(1), *result = memset(new_pinned(BYTES), 0, BYTES);
    delay(subject.stream);
    OK(infinirtMemcpyAsync(result, source, BYTES, INFINIRT_MEMCPY_D2H, subject.stream));
    OK(infinirtEventRecord(event, subject.stream));
    return result;
}

CASE(event, unrecorded_one_is_complete, BOTH_STREAMS) {
    infinirtEvent_t event = new_event();
    EXPECT_EQ(query(event), INFINIRT_EVENT_COMPLETE);
    OK(infinirtEventSynchronize(event));
    OK(infinirtStreamWaitEvent(subject.stream, event));
    OK(infinirtStreamSynchronize(subject.stream));
}

CASE(event, synchronising_waits_with_any_flags, 0) {
    for (uint32_t flags = 0; flags < 4; ++flags) {
        infinirtEvent_t event = NULL;
        OK(infinirtEventCreateWithFlags(&event, flags));
        char *result = record_after_download(event);
        OK(infinirtEventSynchronize(event));
        EXPECT_HOST_PATTERN(result, 1);
        EXPECT_EQ(query(event), INFINIRT_EVENT_COMPLETE);
        OK(infinirtEventDestroy(event));
    }
}

CASE(event, polling_alone_finishes_the_work, BOTH_STREAMS) {
    infinirtEvent_t event = new_event();
    for (int record = 0; record < 2; ++record) {
        char *result = record_after_download(event);
        while (query(event) != INFINIRT_EVENT_COMPLETE) {
            sleep_ms(1);
        }
        EXPECT_HOST_PATTERN(result, 1);
    }
}

CASE(event, query_does_not_wait, INFINIRT_CAP_HOST_FUNC | INFINIRT_CAP_QUERY) {
    infinirtEvent_t event = new_event();
    hold(subject.stream);
    OK(infinirtEventRecord(event, subject.stream));
    infinirtEventStatus_t status = query(event);
    let_go();
    EXPECT_EQ(status, INFINIRT_EVENT_NOT_READY);
}

CASE(event, orders_streams_of_every_kind, 0) {
    infinirtStream_t plain = new_stream_with(0), other = new_stream();
    infinirtStream_t chain[] = {other, plain, subject.stream, NULL, other, subject.stream};
    char *buffers[6] = {new_buffer(1)};
    for (uint32_t i = 1; i < 6; ++i) {
        buffers[i] = new_buffer(1 + i);
    }
    for (int i = 0; i < 5; ++i) {
        delay(chain[i]);
        OK(copy_buffer(buffers[i + 1], buffers[i], chain[i]));
        order_after(chain[i + 1], chain[i]);
        OK(infinirtMemsetAsync(buffers[i], 0, BYTES, chain[i + 1]));
    }
    EXPECT_PATTERN(buffers[5], 1);
}

CASE(event, wait_holds_after_a_new_record_and_destruction, 0) {
    char *source = new_buffer(1), *middle = new_buffer(2), *result = new_buffer(3);
    infinirtStream_t producer = new_stream(), idle = new_stream();
    infinirtEvent_t event = NULL;
    OK(infinirtEventCreate(&event));
    delay(producer);
    OK(copy_buffer(middle, source, producer));
    OK(infinirtEventRecord(event, producer));
    OK(infinirtStreamWaitEvent(subject.stream, event));
    OK(infinirtEventRecord(event, idle));
    OK(infinirtEventDestroy(event));
    OK(copy_buffer(result, middle, subject.stream));
    EXPECT_PATTERN(result, 1);
}

CASE(event, two_streams_bounce_one, 0) {
    char *counter = new_counter();
    infinirtStream_t streams[] = {subject.stream, new_stream()};
    infinirtEvent_t event = new_event();
    for (int i = 0; i < 40; ++i) {
        OK(advance_counter(counter, streams[i % 2]));
        OK(infinirtEventRecord(event, streams[i % 2]));
        OK(infinirtStreamWaitEvent(streams[1 - i % 2], event));
    }
    EXPECT_EQ(counter_value(counter), 40);
}

CASE(event, time_is_in_milliseconds, INFINIRT_CAP_EVENT_TIMING | BOTH_STREAMS) {
    enum { PAUSE_MS = 8 };
    infinirtEvent_t start = new_event(), end = new_event();
    uint64_t began = now_ns();
    OK(infinirtEventRecord(start, subject.stream));
    OK(infinirtEventSynchronize(start));
    sleep_ms(PAUSE_MS);
    OK(infinirtEventRecord(end, subject.stream));
    OK(infinirtEventSynchronize(end));
    double wall_ms = (double)(now_ns() - began) / 1e6;
    float ms = -1;
    OK(infinirtEventElapsedTime(&ms, start, end));
    if (!(ms >= PAUSE_MS / 2.0 && ms <= 2 * wall_ms)) {
        fail_at(HERE, "%g ms between the events, expected %d to %g", ms, PAUSE_MS, wall_ms);
    }
}

CASE(event, time_needs_two_timed_records, 0) {
    infinirtEvent_t timed = new_event(), untimed = NULL;
    float ms = 0;
    OK(infinirtEventCreateWithFlags(&untimed, INFINIRT_EVENT_DISABLE_TIMING));
    OK(infinirtEventRecord(timed, subject.stream));
    OK(infinirtEventRecord(untimed, subject.stream));
    OK(infinirtStreamSynchronize(subject.stream));
    FAILS(infinirtEventElapsedTime(&ms, timed, untimed),
          unless_lacking(INFINIRT_CAP_EVENT_TIMING, INFINI_STATUS_BAD_PARAM), "");
    FAILS(infinirtEventElapsedTime(&ms, timed, new_event()),
          unless_lacking(INFINIRT_CAP_EVENT_TIMING, INFINI_STATUS_INVALID_STATE), "");
    OK(infinirtEventDestroy(untimed));
    if (!has(INFINIRT_CAP_EVENT_TIMING)) {
        FAILS(infinirtEventElapsedTime(&ms, timed, timed), INFINI_STATUS_NOT_IMPLEMENTED, "");
    }
}

CASE(event, stale_handles_and_unknown_flags_are_refused, 0) {
    infinirtEvent_t event = NULL;
    FAILS(infinirtEventCreateWithFlags(&event, 1U << 30), INFINI_STATUS_BAD_PARAM, "flag");
    OK(infinirtEventCreate(&event));
    OK(infinirtEventDestroy(event));
    new_event();
    REFUSED_AS(BAD_PARAM, infinirtEventRecord(event, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtStreamWaitEvent(subject.stream, event));
    REFUSED_AS(BAD_PARAM, infinirtEventSynchronize(event));
    REFUSED_AS(BAD_PARAM, infinirtEventDestroy(event));
    REFUSED_AS(NULL_POINTER, infinirtEventSynchronize(NULL));
}
