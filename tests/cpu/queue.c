/* Non-blocking CPU streams: order, bounds, progress and failures. */
#include "helpers.h"

static infiniStatus_t launch(infinirtOpFn_t run, const void *args, size_t size,
                             infinirtStream_t stream) {
    return infinirtLaunchOp(&(infinirtOp_t){"step", run, NULL, 0}, NULL, 0, args, size, stream);
}

static infinirtEvent_t record(infinirtStream_t stream) {
    infinirtEvent_t event;
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtEventRecord(event, stream));
    return event;
}

static void order_after(infinirtStream_t waiter, infinirtStream_t stream) {
    infinirtEvent_t event = record(stream);
    assert_ok(infinirtStreamWaitEvent(waiter, event));
    assert_ok(infinirtEventDestroy(event));
}

/* Not atomic: the queue alone keeps steps apart. */
typedef struct {
    size_t next, wrong;
} sequence;

typedef struct {
    sequence *of;
    size_t number, size;
} step;

static infiniStatus_t run_step(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)stream;
    const step *self = args;
    bool intact = self->size == sizeof *self ||
                  ((const unsigned char *)args)[self->size - 1] == (unsigned char)self->number;
    self->of->wrong += !intact || (uintptr_t)args % 16 || self->number != self->of->next;
    self->of->next++;
    return INFINI_STATUS_SUCCESS;
}

static infiniStatus_t launch_step(sequence *of, size_t number, size_t size,
                                  infinirtStream_t stream) {
    unsigned char args[INFINIRT_MAX_ARGS_BYTES];
    args[size - 1] = (unsigned char)number;
    memcpy(args, &(step){of, number, size}, sizeof(step));
    return launch(run_step, args, size, stream);
}

static atomic_int failed_producers;

static void *produce(void *stream) {
    enum { STEPS = 2000 };
    sequence mine = {0};
    bool failed = false;
    for (size_t i = 0; i < STEPS; i++) {
        size_t size = i % 50 ? sizeof(step) + i % 100 : INFINIRT_MAX_ARGS_BYTES - i * 31;
        failed |= launch_step(&mine, i, size, stream) != INFINI_STATUS_SUCCESS;
        if (i % 500 == 499) {
            failed |= infinirtStreamSynchronize(stream) || mine.next != i + 1 || mine.wrong;
        }
    }
    failed_producers += failed;
    return NULL;
}

TEST(many_producers_each_keep_their_order) {
    infinirtStream_t stream = new_queue();
    run_threads(6, produce, stream);
    assert_int_equal(failed_producers, 0);
    assert_ok(infinirtStreamDestroy(stream));
}

typedef struct {
    infinirtStream_t stream;
    sequence steps;
    atomic_int launched;
} flood;

enum { FLOOD_STEPS = 130 }; /* of the largest size: twice a queue's bound */

static void *run_flood(void *pointer) {
    flood *self = pointer;
    for (size_t i = 0; i < FLOOD_STEPS; i++) {
        self->launched += !launch_step(&self->steps, i, INFINIRT_MAX_ARGS_BYTES, self->stream);
    }
    return NULL;
}

TEST(a_full_queue_makes_the_caller_wait) {
    flood flooded = {.stream = new_queue()};
    barrier blocked = {0};
    assert_ok(infinirtLaunchHostFunc(wait_at, &blocked, flooded.stream));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_flood, &flooded), 0);
    await_count(&flooded.launched, 32);
    usleep(20000);
    assert_in_range(flooded.launched, 32, 70);
    blocked.open = 1;
    pthread_join(thread, NULL);
    assert_ok(infinirtStreamSynchronize(flooded.stream));
    assert_int_equal(flooded.steps.next, FLOOD_STEPS);
    assert_int_equal(flooded.steps.wrong, 0);
    assert_ok(infinirtStreamDestroy(flooded.stream));
}

TEST(every_stream_makes_progress_while_the_others_block) {
    enum { STREAMS = 40 };
    barrier blocked = {0};
    infinirtStream_t streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = new_queue();
        assert_ok(infinirtLaunchHostFunc(wait_at, &blocked, streams[i]));
        if (i < 8) {
            await_count(&blocked.arrived, i + 1);
        }
    }
    await_count(&blocked.arrived, STREAMS);
    blocked.open = 1;
    for (int i = 0; i < STREAMS; i++) {
        assert_ok(infinirtStreamSynchronize(streams[i]));
        assert_ok(infinirtStreamDestroy(streams[i]));
    }
}

TEST(work_runs_unasked_after_pauses_of_any_length) {
    infinirtStream_t stream = new_queue();
    atomic_int done = 0;
    for (int round = 1; round <= 200; round++) {
        assert_ok(infinirtLaunchHostFunc(count, &done, stream));
        await_count(&done, round);
        usleep((useconds_t)(round % 50 ? round * 2 : 5000));
    }
    assert_ok(infinirtStreamSynchronize(stream));
    assert_ok(infinirtStreamDestroy(stream));
}

TEST(a_waiter_runs_nothing_beyond_what_it_waits_for) {
    infinirtStream_t first = new_queue(), second = new_queue();
    for (int round = 0; round < 50; round++) {
        barrier later = {0};
        atomic_int done = 0;
        assert_ok(infinirtLaunchHostFunc(count, &done, first));
        infinirtEvent_t event = record(first);
        assert_ok(infinirtLaunchHostFunc(wait_at, &later, first));
        assert_ok(infinirtStreamWaitEvent(second, event));
        assert_ok(round % 2 ? infinirtEventSynchronize(event) : infinirtStreamSynchronize(second));
        assert_int_equal(done, 1);
        later.open = 1;
        assert_ok(infinirtDeviceSynchronize());
        assert_ok(infinirtEventDestroy(event));
    }
    assert_ok(infinirtStreamDestroy(first));
    assert_ok(infinirtStreamDestroy(second));
}

TEST(order_holds_along_a_random_path_through_streams) {
    enum { STREAMS = 100, STEPS = 3000 };
    infinirtStream_t streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = new_queue();
    }
    sequence path = {0};
    barrier start = {0};
    unsigned short seed[3] = {3};
    infinirtStream_t at = streams[0];
    assert_ok(infinirtLaunchHostFunc(wait_at, &start, at));
    for (size_t i = 0; i < STEPS; i++) {
        infinirtStream_t next = streams[nrand48(seed) % (i < STEPS / 2 ? STREAMS : 3)];
        order_after(next, at);
        at = next;
        assert_ok(launch_step(&path, i, sizeof(step), at));
        if (i == STEPS / 4) {
            start.open = 1;
        }
        if (i >= STEPS / 4 && i % 250 == 0) {
            assert_ok(infinirtStreamSynchronize(at));
            assert_int_equal(path.next, i + 1);
        }
    }
    for (infinirtEventStatus_t status = INFINIRT_EVENT_NOT_READY; status; usleep(50)) {
        assert_ok(infinirtStreamQuery(at, &status));
    }
    assert_int_equal(path.next, STEPS);
    assert_int_equal(path.wrong, 0);
    for (int i = 0; i < STREAMS; i++) {
        assert_ok(infinirtStreamDestroy(streams[i]));
    }
}

static infiniStatus_t flood_another(void *const *buffers, const void *args,
                                    infinirtStream_t stream) {
    (void)buffers, (void)stream;
    run_flood(*(flood *const *)args);
    return INFINI_STATUS_SUCCESS;
}

TEST(an_operation_may_overfill_a_stream_that_waits_for_it) {
    infinirtStream_t stream = new_queue();
    flood other = {.stream = new_queue()}, *pointer = &other;
    barrier start = {0};
    assert_ok(infinirtLaunchHostFunc(wait_at, &start, stream));
    assert_ok(launch(flood_another, &pointer, sizeof pointer, stream));
    order_after(other.stream, stream);
    start.open = 1;
    assert_ok(infinirtStreamSynchronize(stream));
    assert_ok(infinirtStreamSynchronize(other.stream));
    assert_int_equal(other.steps.next, FLOOD_STEPS);
    assert_ok(infinirtStreamDestroy(stream));
    assert_ok(infinirtStreamDestroy(other.stream));
}

static infiniStatus_t synchronize_another(void *const *buffers, const void *args,
                                          infinirtStream_t stream) {
    (void)buffers, (void)stream;
    return infinirtStreamSynchronize(*(const infinirtStream_t *)args);
}

TEST(an_operation_may_wait_for_another_stream_but_not_for_itself) {
    infinirtStream_t stream = new_queue(), other = new_queue();
    atomic_int done = 0;
    assert_ok(infinirtLaunchHostFunc(count, &done, other));
    assert_ok(launch(synchronize_another, &other, sizeof other, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(done, 1);

    barrier start = {0};
    assert_ok(infinirtLaunchHostFunc(wait_at, &start, stream));
    assert_ok(launch(synchronize_another, &other, sizeof other, stream));
    order_after(other, stream);
    start.open = 1;
    assert_fails(infinirtStreamSynchronize(stream), INFINI_STATUS_INVALID_STATE, "cannot wait");
    assert_fails(infinirtStreamSynchronize(other), INFINI_STATUS_INVALID_STATE, "cannot wait");
    assert_ok(infinirtStreamDestroy(stream));
    assert_ok(infinirtStreamDestroy(other));
}

static infiniStatus_t go_wrong(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    return INFINI_STATUS_BAD_TENSOR_SHAPE;
}

#define assert_reports(call) assert_fails(call, INFINI_STATUS_BAD_TENSOR_SHAPE, "\"step\" failed")

TEST(a_failure_reaches_each_waiter_once) {
    infinirtStream_t source = new_queue(), waiter = new_queue(), late = new_queue();
    atomic_int ran = 0;
    assert_ok(launch(go_wrong, NULL, 0, source));
    assert_ok(infinirtLaunchHostFunc(count, &ran, source));
    order_after(waiter, source);
    assert_ok(infinirtLaunchHostFunc(count, &ran, waiter));
    infinirtEvent_t event = record(waiter);

    infinirtEventStatus_t status;
    assert_reports(infinirtEventSynchronize(event));
    assert_reports(infinirtEventQuery(event, &status));
    assert_reports(infinirtStreamWaitEvent(NULL, event));
    assert_reports(infinirtStreamQuery(waiter, &status));
    assert_ok(infinirtStreamSynchronize(waiter));
    assert_ok(infinirtStreamWaitEvent(late, event));
    assert_ok(infinirtLaunchHostFunc(count, &ran, late));
    assert_reports(infinirtDeviceSynchronize());
    assert_reports(infinirtDeviceSynchronize());
    assert_ok(infinirtDeviceSynchronize());
    assert_int_equal(ran, 0);

    assert_ok(infinirtLaunchHostFunc(count, &ran, source));
    assert_ok(infinirtEventRecord(event, source));
    assert_ok(infinirtEventSynchronize(event));
    assert_int_equal(ran, 1);
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtStreamDestroy(source));
    assert_ok(infinirtStreamDestroy(waiter));
    assert_ok(infinirtStreamDestroy(late));
}

TEST(a_destroyed_streams_failure_goes_to_the_device) {
    for (int round = 0; round < 20; round++) {
        infinirtStream_t stream = new_queue();
        assert_ok(infinirtStreamSynchronize(stream));
        assert_ok(launch(go_wrong, NULL, 0, stream));
        assert_ok(infinirtStreamDestroy(stream));
        if (round %
            2) { /* it is not lost when the queue is reused, nor charged to the new stream */
            usleep(2000);
            stream = new_queue();
            assert_ok(infinirtStreamSynchronize(stream));
            assert_ok(infinirtStreamDestroy(stream));
        }
        assert_reports(infinirtDeviceSynchronize());
        assert_ok(infinirtDeviceSynchronize());
    }
}

TEST(events_are_timed_when_the_stream_reaches_them) {
    infinirtStream_t stream = new_queue();
    barrier blocked = {0};
    infinirtEvent_t start = record(stream);
    assert_ok(infinirtLaunchHostFunc(wait_at, &blocked, stream));
    infinirtEvent_t end = record(stream);
    usleep(5000);
    float ms = 0;
    assert_int_not_equal(infinirtEventElapsedTime(&ms, start, end), INFINI_STATUS_SUCCESS);
    blocked.open = 1;
    assert_ok(infinirtEventSynchronize(end));
    assert_ok(infinirtEventElapsedTime(&ms, start, end));
    assert_true(ms >= 5);
    assert_ok(infinirtEventDestroy(start));
    assert_ok(infinirtEventDestroy(end));
    assert_ok(infinirtStreamDestroy(stream));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_producers_each_keep_their_order),
        cmocka_unit_test(a_full_queue_makes_the_caller_wait),
        cmocka_unit_test(every_stream_makes_progress_while_the_others_block),
        cmocka_unit_test(work_runs_unasked_after_pauses_of_any_length),
        cmocka_unit_test(a_waiter_runs_nothing_beyond_what_it_waits_for),
        cmocka_unit_test(order_holds_along_a_random_path_through_streams),
        cmocka_unit_test(an_operation_may_overfill_a_stream_that_waits_for_it),
        cmocka_unit_test(an_operation_may_wait_for_another_stream_but_not_for_itself),
        cmocka_unit_test(a_failure_reaches_each_waiter_once),
        cmocka_unit_test(a_destroyed_streams_failure_goes_to_the_device),
        cmocka_unit_test(events_are_timed_when_the_stream_reaches_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
