/* Stream capture. */
#include "../case.h"

#define CAPTURE INFINIRT_CAP_CAPTURE

static void begin(infinirtStream_t stream) {
    OK(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
}

/* After a refused call, which may or may not have broken the capture. */
static void end_and_discard(void) {
    infinirtGraph_t graph = NULL;
    if (infinirtStreamEndCapture(subject.stream, &graph) == INFINI_STATUS_SUCCESS) {
        OK(infinirtGraphDestroy(graph));
    }
}

static void expect_capture_works(infinirtStream_t stream) {
    char *counter = new_counter();
    EXPECT_EQ(capture_status(stream), INFINIRT_CAPTURE_NONE);
    begin(stream);
    OK(advance_counter(counter, stream));
    OK(infinirtGraphLaunch(new_exec(stream), stream));
    OK(infinirtStreamSynchronize(stream));
    EXPECT_EQ(counter_value(counter), 1);
}

/* Some vendors' libraries can capture, but not every call. The capture and the case then end. */
static bool skipped_as_unsupported(infiniStatus_t status) {
    if (status != INFINI_STATUS_NOT_IMPLEMENTED || subject.is_cpu ||
        subject.type == INFINI_DEVICE_NVIDIA) {
        OK(status);
        return false;
    }
    skip_case(infinirtGetLastErrorMessage());
    end_and_discard();
    return true;
}

static bool skipped_without_events(void) {
    return skipped_as_unsupported(infinirtEventRecord(new_event(), subject.stream));
}

CASE(capture, runs_nothing_until_launched, CAPTURE) {
    for (int mode = 0; mode < 3; ++mode) {
        char *counter = new_counter();
        OK(infinirtStreamBeginCapture(subject.stream, (infinirtStreamCaptureMode_t)mode));
        EXPECT_EQ(capture_status(subject.stream), INFINIRT_CAPTURE_ACTIVE);
        OK(advance_counter(counter, subject.stream));
        infinirtGraphExec_t exec = new_exec(subject.stream);
        EXPECT_EQ(capture_status(subject.stream), INFINIRT_CAPTURE_NONE);
        EXPECT_EQ(counter_value(counter), 0);
        OK(infinirtGraphLaunch(exec, subject.stream));
        OK(infinirtGraphLuanch(exec, subject.stream));
        EXPECT_EQ(counter_value(counter), 2);
    }
}

CASE(capture, is_refused_where_it_would_be_wrong, 0) {
    infinirtGraph_t graph = NULL;
    FAILS(infinirtStreamBeginCapture(NULL, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL),
          !subject.is_cpu && has(INFINIRT_CAP_CAPTURE) ? INFINI_STATUS_INVALID_STATE
                                                       : INFINI_STATUS_NOT_IMPLEMENTED,
          "");
    REFUSED_AS(BAD_PARAM,
               infinirtStreamBeginCapture(subject.stream, (infinirtStreamCaptureMode_t)7));
    REFUSED_AS(INVALID_STATE, infinirtStreamEndCapture(subject.stream, &graph));
    infinirtStream_t plain = new_stream_with(0);
    if (subject.is_cpu) {
        FAILS(infinirtStreamBeginCapture(plain, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL),
              INFINI_STATUS_NOT_IMPLEMENTED, "INFINIRT_STREAM_NON_BLOCKING");
        EXPECT(strstr(infinirtGetLastErrorMessage(), "infinirtRecordBegin"));
    } else if (has(CAPTURE)) {
        expect_capture_works(plain);
    } else {
        FAILS(infinirtStreamBeginCapture(plain, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL),
              INFINI_STATUS_NOT_IMPLEMENTED, "");
    }
}

CASE(capture, empty_graph_keeps_order, CAPTURE) {
    char *counter = new_counter();
    begin(subject.stream);
    OK(infinirtMemcpyAsync(NULL, NULL, 0, INFINIRT_MEMCPY_D2D, subject.stream));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    delay(subject.stream);
    OK(advance_counter(counter, subject.stream));
    OK(infinirtGraphLaunch(exec, subject.stream));
    OK(advance_counter(counter, subject.stream));
    EXPECT_EQ(counter_value(counter), 2);
}

CASE(capture, host_memory_is_read_at_each_launch, CAPTURE) {
    char *input = new_pinned(BYTES), *output = new_pinned(BYTES), *block = new_buffer(1);
    infinirtStream_t streams[] = {subject.stream, new_stream_with(0), NULL};
    begin(subject.stream);
    OK(infinirtMemcpyAsync(block, input, BYTES, INFINIRT_MEMCPY_H2D, subject.stream));
    OK(infinirtMemcpyAsync(output, block, BYTES, INFINIRT_MEMCPY_D2H, subject.stream));
    OK(infinirtMemsetAsync(block, 4, BYTES, subject.stream));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    for (uint32_t i = 0; i < 3; ++i) {
        write_pattern(input, BYTES, 10 + i);
        OK(infinirtGraphLaunch(exec, streams[i]));
        OK(infinirtStreamSynchronize(streams[i]));
        EXPECT_HOST_PATTERN(output, 10 + i);
        EXPECT_FILLED(block, 4);
    }
}

CASE(capture, takes_host_functions, CAPTURE | INFINIRT_CAP_HOST_FUNC) {
    atomic_int calls = 0;
    begin(subject.stream);
    if (skipped_as_unsupported(infinirtLaunchHostFunc(count_call, &calls, subject.stream))) {
        return;
    }
    infinirtGraphExec_t exec = new_exec(subject.stream);
    for (int launches = 0; launches < 3; ++launches) {
        EXPECT_EQ(calls, launches);
        OK(infinirtGraphLaunch(exec, subject.stream));
        OK(infinirtStreamSynchronize(subject.stream));
    }
}

CASE(capture, takes_capturable_operations, CAPTURE) {
    char *counter = new_counter();
    begin(subject.stream);
    OK(count_op(INFINIRT_OP_CAPTURABLE, counter, subject.stream));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    for (int launches = 0; launches < 3; ++launches) {
        EXPECT_EQ(counter_value(counter), launches);
        OK(infinirtGraphLaunch(exec, subject.stream));
    }
    OK(infinirtDeviceSynchronize());
    EXPECT_EQ(op_releases, 0);
}

CASE(capture, refuses_other_operations, NEEDS_NATIVE_GRAPHS) {
    char *counter = new_counter();
    begin(subject.stream);
    FAILS(count_op(0, counter, subject.stream), INFINI_STATUS_INVALID_STATE, "count_op");
    end_and_discard();
    EXPECT_EQ(op_runs, 0);
    expect_capture_works(subject.stream);
}

CASE(capture, forks_and_joins, CAPTURE) {
    char *input = new_buffer(1), *shared = new_buffer(2), *halves = new_buffer(3);
    char *output = new_buffer(4), *counter = new_counter();
    infinirtStream_t origin = subject.stream, side = new_stream();
    begin(origin);
    if (skipped_without_events()) {
        return;
    }
    OK(copy_buffer(shared, input, origin));
    order_after(side, origin);
    EXPECT_EQ(capture_status(side), INFINIRT_CAPTURE_ACTIVE);
    OK(infinirtMemcpyAsync(halves, shared, BYTES / 2, INFINIRT_MEMCPY_D2D, side));
    OK(infinirtMemcpyAsync(halves + BYTES / 2, shared + BYTES / 2, BYTES / 2, INFINIRT_MEMCPY_D2D,
                           origin));
    order_after(origin, side);
    OK(copy_buffer(output, halves, origin));
    OK(advance_counter(counter, side));
    order_after(origin, side); /* a join with nothing after it */
    infinirtGraphExec_t exec = new_exec(origin);
    EXPECT_EQ(capture_status(side), INFINIRT_CAPTURE_NONE);
    for (uint32_t i = 1; i <= 3; ++i) {
        upload_pattern(input, 10 + i);
        OK(infinirtGraphLaunch(exec, origin));
        OK(advance_counter(counter, origin));
        EXPECT_PATTERN(output, 10 + i);
        EXPECT_EQ(counter_value(counter), 2 * i);
    }
}

CASE(capture, missing_join_fails_and_frees_both_streams, CAPTURE) {
    char *counter = new_counter();
    infinirtStream_t side = new_stream();
    infinirtGraph_t graph = NULL;
    begin(subject.stream);
    if (skipped_without_events()) {
        return;
    }
    order_after(side, subject.stream);
    OK(advance_counter(counter, side));
    REFUSED_AS(INVALID_STATE, infinirtStreamEndCapture(subject.stream, &graph));
    expect_capture_works(subject.stream);
    expect_capture_works(side);
    EXPECT_EQ(counter_value(counter), 0);
}

CASE(capture, refused_calls_leave_the_stream_usable, CAPTURE) {
    char *counter = new_counter();
    infinirtEventStatus_t status;
    infinirtGraph_t graph = NULL;
    begin(subject.stream);
    OK(advance_counter(counter, subject.stream));
    REFUSED_AS(INVALID_STATE, infinirtStreamSynchronize(subject.stream));
    REFUSED_AS(INVALID_STATE, infinirtStreamQuery(subject.stream, &status));
    REFUSED_AS(INVALID_STATE,
               infinirtStreamBeginCapture(subject.stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    REFUSED_AS(INVALID_STATE, infinirtRecordBegin(subject.stream));
    if (capture_status(subject.stream) == INFINIRT_CAPTURE_INVALIDATED) {
        FAILS(infinirtStreamEndCapture(subject.stream, &graph), INFINI_STATUS_INVALID_STATE,
              "infinirtStreamSynchronize");
    } else {
        new_exec(subject.stream);
    }
    expect_capture_works(subject.stream);
    EXPECT_EQ(counter_value(counter), 0);
}

CASE(capture, of_a_pageable_copy_keeps_the_address_or_is_refused, CAPTURE) {
    char *block = new_buffer(1), *host = new_pageable(BYTES);
    write_pattern(host, BYTES, 2);
    begin(subject.stream);
    infiniStatus_t status =
        infinirtMemcpyAsync(block, host, BYTES, INFINIRT_MEMCPY_H2D, subject.stream);
    if (status != INFINI_STATUS_SUCCESS) {
        FAILS(status, INFINI_STATUS_INVALID_STATE, "pageable");
        end_and_discard();
        expect_capture_works(subject.stream);
        return;
    }
    infinirtGraphExec_t exec = new_exec(subject.stream);
    write_pattern(host, BYTES, 3);
    OK(infinirtGraphLaunch(exec, subject.stream));
    EXPECT_PATTERN(block, 3);
}

CASE(capture, survives_a_pageable_copy_on_another_stream, CAPTURE) {
    char *counter = new_counter(), *block = new_buffer(1), *host = new_pageable(BYTES);
    infinirtStream_t other = new_stream();
    write_pattern(host, BYTES, 2);
    begin(subject.stream);
    OK(advance_counter(counter, subject.stream));
    OK(infinirtMemcpyAsync(block, host, BYTES, INFINIRT_MEMCPY_H2D, other));
    OK(infinirtGraphLaunch(new_exec(subject.stream), subject.stream));
    OK(infinirtStreamSynchronize(other));
    EXPECT_PATTERN(block, 2);
    EXPECT_EQ(counter_value(counter), 1);
}

/* On HIP, any use of an event breaks a capture that its stream has begun since the record. */
CASE(capture, survives_uses_of_the_work_before_it, NEEDS_NATIVE_GRAPHS | BOTH_STREAMS) {
    char *counter = new_counter(), *block = new_buffer(1), host[BYTES];
    infinirtStream_t other = new_stream_with(INFINIRT_STREAM_NON_BLOCKING);
    infinirtEvent_t event = new_event();
    void *pooled = NULL;
    OK(infinirtMallocAsync(&pooled, BYTES, subject.stream));
    OK(infinirtMemsetAsync(pooled, 2, BYTES, subject.stream));
    OK(infinirtFreeAsync(pooled, subject.stream));
    OK(infinirtEventRecord(event, subject.stream));
    begin(subject.stream);
    OK(advance_counter(counter, subject.stream));

    OK(infinirtMemcpy(host, block, BYTES, INFINIRT_MEMCPY_D2H));
    OK(infinirtMallocAsync(&pooled, BYTES, other));
    OK(infinirtFreeAsync(pooled, other));
    infinirtEventStatus_t done;
    const infiniStatus_t uses[] = {infinirtEventQuery(event, &done),
                                   infinirtEventSynchronize(event),
                                   infinirtStreamWaitEvent(other, event)};
    for (int i = 0; i < 3; ++i) {
        EXPECT(uses[i] == INFINI_STATUS_SUCCESS || uses[i] == INFINI_STATUS_INVALID_STATE);
    }

    OK(infinirtGraphLaunch(new_exec(subject.stream), subject.stream));
    EXPECT_EQ(counter_value(counter), 1);
    EXPECT_HOST_PATTERN(host, 1);
}

static void *doomed_block;
static infinirtEvent_t doomed_event;
static infinirtStream_t doomed_stream;

static void destroy_things(int index) {
    (void)index;
    OK(infinirtFree(doomed_block));
    OK(infinirtEventDestroy(doomed_event));
    OK(infinirtStreamDestroy(doomed_stream));
}

CASE(capture, survives_destructors_on_another_thread, CAPTURE) {
    char *counter = new_counter();
    OK(infinirtMalloc(&doomed_block, BYTES));
    OK(infinirtEventCreate(&doomed_event));
    OK(infinirtStreamCreate(&doomed_stream));
    begin(subject.stream);
    OK(advance_counter(counter, subject.stream));
    on_threads(1, destroy_things);
    if (!subject.is_cpu) {
        FAILS(infinirtDeviceSynchronize(), INFINI_STATUS_INVALID_STATE, "captur");
    }
    OK(infinirtGraphLaunch(new_exec(subject.stream), subject.stream));
    EXPECT_EQ(counter_value(counter), 1);
}

static char *counters[3];

static void capture_alongside(int index) {
    OK(infinirtSetDevice(subject.type, subject.id));
    infinirtStream_t stream = new_stream();
    for (int i = 0; i < 4; ++i) {
        OK(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        OK(advance_counter(counters[index], stream));
        OK(infinirtGraphLaunch(new_exec(stream), stream));
        OK(infinirtStreamSynchronize(stream));
    }
}

CASE(capture, on_several_threads_at_once, CAPTURE) {
    for (int i = 0; i < 3; ++i) {
        counters[i] = new_counter();
    }
    on_threads(3, capture_alongside);
    for (int i = 0; i < 3; ++i) {
        EXPECT_EQ(counter_value(counters[i]), 4);
    }
}

CASE(capture, graph_keeps_the_blocks_freed_in_it, CAPTURE) {
    char *source = new_buffer(1), *result = new_buffer(2);
    void *scratch = NULL, *survivor = NULL, *later = NULL;
    begin(subject.stream);
    OK(infinirtMallocAsync(&scratch, BYTES, subject.stream));
    OK(copy_buffer(scratch, source, subject.stream));
    OK(copy_buffer(result, scratch, subject.stream));
    OK(infinirtFreeAsync(scratch, subject.stream));
    OK(infinirtMallocAsync(&survivor, BYTES, subject.stream));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    OK(infinirtMemPoolTrim(0));
    EXPECT(pool_stats().graph_held_bytes >= BYTES);

    OK(infinirtMallocAsync(&later, BYTES, subject.stream));
    OK(infinirtMemsetAsync(survivor, 5, BYTES, subject.stream));
    OK(infinirtMemsetAsync(later, 6, BYTES, subject.stream));
    OK(infinirtGraphLaunch(exec, subject.stream));
    EXPECT_PATTERN(result, 1);
    EXPECT_FILLED(survivor, 5);
    EXPECT_FILLED(later, 6);
    OK(infinirtFreeAsync(survivor, subject.stream));
    OK(infinirtFreeAsync(later, subject.stream));
}

CASE(capture, launch_over_freed_memory_is_refused, CAPTURE) {
    void *block = NULL;
    OK(infinirtMalloc(&block, BYTES));
    begin(subject.stream);
    OK(infinirtMemsetAsync(block, 0, BYTES, subject.stream));
    infinirtGraphExec_t exec = new_exec(subject.stream);
    OK(infinirtFree(block));
    char *successor = new_buffer(1);
    FAILS(infinirtGraphLaunch(exec, subject.stream), INFINI_STATUS_STALE_MEMORY, "");
    EXPECT_PATTERN(successor, 1);
}

CASE(capture, launches_outlive_their_handles, CAPTURE) {
    char *counter = new_counter(), log[64] = "";
    infinirtGraph_t graph = NULL;
    infinirtGraphExec_t exec = NULL;
    infinirtGraphNode_t node = &node;
    begin(subject.stream);
    OK(advance_counter(counter, subject.stream));
    OK(infinirtStreamEndCapture(subject.stream, &graph));
    OK(infinirtGraphInstantiate(&exec, graph, &node, log, sizeof log));
    EXPECT(!node);
    delay(subject.stream);
    OK(infinirtGraphLaunch(exec, subject.stream));
    OK(infinirtGraphExecDestroy(exec));
    OK(infinirtGraphDestroy(graph));
    EXPECT_EQ(counter_value(counter), 1);

    REFUSED_AS(BAD_PARAM, infinirtGraphLaunch(exec, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtGraphExecDestroy(exec));
    REFUSED_AS(BAD_PARAM, infinirtGraphDestroy(graph));
    REFUSED_AS(BAD_PARAM, infinirtGraphInstantiate(&exec, graph, NULL, log, sizeof log));
    EXPECT(*log && memchr(log, 0, sizeof log));
}

CASE(capture, ends_with_its_stream, CAPTURE) {
    char *counter = new_counter();
    infinirtStream_t stream = NULL;
    OK(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    begin(stream);
    OK(advance_counter(counter, stream));
    OK(infinirtStreamDestroy(stream));
    expect_capture_works(new_stream());
    EXPECT_EQ(counter_value(counter), 0);
}
