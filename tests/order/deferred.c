/* Releases and frees that wait for a stream's work: never early, never from an allocation or a
 * query, and without the stream going idle. */
#include "order/fixture.h"

static void assert_no_device_wait(void) { assert_int_equal(sim ? sim->device_waits() : 0, 0); }

/* On another library's stream the fence may be seen to pass only a few polls later. */
static void assert_released_by_waiting(stream_kind kind, infinirtStream_t stream) {
    for (int waits = kind == FOREIGN ? 20 : 1; waits; waits--) {
        assert_ok(infinirtStreamSynchronize(stream));
    }
    assert_int_equal(unreleased, 0);
}

/* Each release checks for itself that it is not early. */
TEST(other_streams_waits_release_nothing_early) {
    infinirtStream_t other = open_stream(NON_BLOCKING);
    FOR_EACH_KIND(kind, DEFAULT) {
        infinirtStream_t stream = open_stream(kind);
        for (int i = 0; i < 150; i++) {
            launch_released(stream);
            if (i % 7 == 0) {
                assert_ok(infinirtStreamSynchronize(other));
            }
        }
        assert_released_by_waiting(kind, stream);
        assert_no_device_wait();
        close_stream(kind, stream);
    }
    close_stream(NON_BLOCKING, other);
}

TEST(a_release_outlives_its_stream) {
    FOR_EACH_KIND(kind, BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        launch_released(stream);
        close_stream(kind, stream);
        assert_ok(infinirtDeviceSynchronize());
        assert_int_equal(unreleased, 0);
    }
}

static void allocate_and_query(infinirtStream_t stream, infinirtEvent_t event) {
    void *direct = NULL, *pooled = NULL, *pinned = NULL;
    infinirtEventStatus_t done = INFINIRT_EVENT_NOT_READY;
    while (done != INFINIRT_EVENT_COMPLETE) {
        assert_ok(infinirtEventQuery(event, &done));
    }
    assert_ok(infinirtStreamQuery(stream, &done));
    assert_ok(infinirtMalloc(&direct, KIB));
    assert_ok(infinirtMallocHost(&pinned, KIB));
    assert_ok(infinirtMallocAsync(&pooled, (size_t)3 * MIB, stream));
    assert_ok(infinirtMemPoolGetStats(
        &(infinirtMemPoolStats_t){.struct_size = sizeof(infinirtMemPoolStats_t)}));
    assert_ok(infinirtFreeAsync(pooled, stream));
    assert_ok(infinirtFreeHost(pinned));
    assert_ok(infinirtFree(direct));
    assert_ok(infinirtMemPoolTrim(0));
}

TEST(no_allocation_free_or_query_calls_a_release) {
    FOR_EACH_KIND(kind, sim ? BLOCKING : NON_BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        assert_ok(infinirtRecordBegin(stream));
        launch_released(stream);
        infinirtRecording_t recording = end_recording(stream);
        stall(stream);
        assert_ok(infinirtReplay(recording, stream));
        assert_ok(infinirtRecordingDestroy(recording));
        if (sim) { /* a CPU queue releases an eager operation as part of running it */
            launch_released(stream);
        }
        const int pending = unreleased;
        infinirtEvent_t event = record_event(stream);
        resume();
        allocate_and_query(stream, event);
        assert_int_equal(unreleased, pending);
        assert_released_by_waiting(kind, stream);
        assert_ok(infinirtEventDestroy(event));
        close_stream(kind, stream);
    }
}

static size_t reserved_bytes(void) {
    infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
    assert_ok(infinirtMemPoolGetStats(&stats));
    return stats.reserved_bytes;
}

static void one_step(infinirtStream_t stream, infinirtStream_t consumer) {
    void *block = NULL, *temp = NULL;
    launch_released(stream);
    assert_ok(infinirtRecordBegin(consumer));
    assert_ok(infinirtMallocAsync(&temp, MIB, consumer));
    assert_ok(fill_with_one(temp, consumer));
    assert_ok(infinirtFreeAsync(temp, consumer));
    infinirtRecording_t recording = end_recording(consumer);
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtMallocAsync(&block, MIB, consumer));
    assert_ok(infinirtFreeAsync(block, stream));
}

/* The host keeps two steps in flight, and waits only for events. */
TEST(a_pipeline_that_never_goes_idle_levels_off) {
    enum { STEPS = 200, DEPTH = 2 };
    infinirtStream_t consumer = open_stream(NON_BLOCKING);
    FOR_EACH_KIND(kind, DEFAULT) {
        infinirtStream_t stream = open_stream(kind);
        infinirtEvent_t events[DEPTH + 1] = {0};
        if (sim) {
            stall(stream);
        }
        for (int step = 0; step < STEPS; step++) {
            one_step(stream, consumer);
            events[step % (DEPTH + 1)] = record_event(stream);
            infinirtEvent_t *oldest = &events[(step + 1) % (DEPTH + 1)];
            if (*oldest) {
                assert_ok(infinirtEventSynchronize(*oldest));
                assert_ok(infinirtEventDestroy(*oldest));
                *oldest = NULL;
            }
            assert_in_range(unreleased, 0, 16);
        }
        assert_in_range(reserved_bytes(), 0, 48 * MIB);
        assert_no_device_wait();
        for (int i = 0; i <= DEPTH; i++) {
            assert_ok(events[i] ? infinirtEventDestroy(events[i]) : INFINI_STATUS_SUCCESS);
        }
        close_stream(kind, stream);
        start(NULL);
    }
    close_stream(NON_BLOCKING, consumer);
}

TEST(direct_memory_that_is_freed_in_stream_order_comes_back) {
    if (!sim) {
        skip();
    }
    FOR_EACH_KIND(kind, DEFAULT) {
        infinirtStream_t stream = open_stream(kind);
        const size_t before = sim->live().allocations;
        for (int step = 0; step < 100; step++) {
            void *block = NULL;
            assert_ok(infinirtMalloc(&block, KIB));
            assert_ok(fill_with_one(block, stream));
            assert_ok(infinirtFreeAsync(block, stream));
            assert_in_range(sim->live().allocations, 0, before + 16);
        }
        assert_ok(infinirtStreamSynchronize(stream));
        close_stream(kind, stream);
    }
}

/* A vendor's free may wait for the whole device. */
TEST(no_launch_query_or_streams_wait_makes_a_vendors_free) {
    if (!sim) {
        skip();
    }
    FOR_EACH_KIND(kind, DEFAULT) {
        infinirtStream_t stream = open_stream(kind);
        unsigned char *block = new_bytes(KIB);
        const size_t allocations = sim->live().allocations;
        infinirtEventStatus_t done = INFINIRT_EVENT_NOT_READY;
        sim->reset();
        assert_ok(infinirtFreeAsync(block, stream));
        for (int i = 0; i < 100; i++) {
            launch_released(stream);
        }
        infinirtEvent_t event = record_event(stream);
        assert_ok(infinirtEventSynchronize(event));
        assert_ok(infinirtEventQuery(event, &done));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_ok(infinirtStreamQuery(stream, &done));
        assert_ok(infinirtEventDestroy(event));
        close_stream(kind, stream);
        assert_no_device_wait();
        assert_int_equal(sim->live().allocations, allocations);
        assert_ok(infinirtDeviceSynchronize());
        assert_int_equal(sim->live().allocations, allocations - 1);
    }
}

static void call_the_library(void *status) {
    *(infiniStatus_t *)status = infinirtDeviceSynchronize();
}

TEST(a_host_function_is_refused_and_does_not_hang) {
    FOR_EACH_KIND(kind, BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        infiniStatus_t eager = INFINI_STATUS_SUCCESS, recorded = INFINI_STATUS_SUCCESS;
        assert_ok(infinirtLaunchHostFunc(call_the_library, &eager, stream));
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(infinirtLaunchHostFunc(call_the_library, &recorded, stream));
        infinirtRecording_t recording = end_recording(stream);
        assert_ok(infinirtRecordingPrepare(recording, 0, stream));
        assert_ok(infinirtReplay(recording, stream));
        assert_ok(infinirtRecordingDestroy(recording));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_int_equal(eager, INFINI_STATUS_INVALID_STATE);
        assert_int_equal(recorded, INFINI_STATUS_INVALID_STATE);
        close_stream(kind, stream);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ORDER_TEST(other_streams_waits_release_nothing_early),
        ORDER_TEST(a_release_outlives_its_stream),
        ORDER_TEST(no_allocation_free_or_query_calls_a_release),
        ORDER_TEST(a_pipeline_that_never_goes_idle_levels_off),
        ORDER_TEST(direct_memory_that_is_freed_in_stream_order_comes_back),
        ORDER_TEST(no_launch_query_or_streams_wait_makes_a_vendors_free),
        ORDER_TEST(a_host_function_is_refused_and_does_not_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
