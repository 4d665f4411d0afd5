/* What a server repeats without end must not add to what the library holds. */
#include "faults/held.h"
#include "support/testing.h"

#ifndef CYCLES
#define CYCLES 100000
#endif

/* Far less than one block, or one pointer, for each cycle. */
enum { BATCH = 20, SLACK_OBJECTS = 100, SLACK_BYTES = 128 << 10 };

static infinirtStream_t stream;
static infinirtKernel_t kernel;
static infinirtRecording_t recording;
static void *data;

static void launch_through_scratch(uint32_t cycle) {
    const uint32_t flags = INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT;
    void *scratch = NULL;
    assert_ok((cycle % 2 ? infinirtMallocTemp : infinirtMallocAsync)(&scratch, BYTES, stream));
    assert_ok(axpb_launch_op((axpb){kernel, 1, cycle}, flags, scratch, data, stream));
    assert_ok(infinirtFreeAsync(scratch, stream));
}

static void update(uint32_t cycle) {
    assert_ok(infinirtRecordBegin(stream));
    launch_through_scratch(cycle);
    assert_ok(recording ? infinirtRecordUpdate(stream, recording)
                        : infinirtRecordEnd(stream, &recording));
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_ok(infinirtReplay(recording, stream));
}

static void capture(uint32_t cycle) {
    infinirtGraph_t graph = NULL;
    infinirtGraphExec_t exec = NULL;
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    launch_through_scratch(cycle);
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphInstantiate(&exec, graph, NULL, NULL, 0));
    assert_ok(infinirtGraphDestroy(graph));
    assert_ok(infinirtGraphLaunch(exec, stream));
    assert_ok(infinirtGraphExecDestroy(exec));
}

static void repeat(void (*work)(uint32_t cycle), uint32_t cycles) {
    for (uint32_t cycle = 1; cycle <= cycles; cycle++) {
        work(cycle);
        if (cycle % BATCH == 0) {
            assert_ok(infinirtStreamSynchronize(stream));
        }
    }
    assert_ok(infinirtDeviceSynchronize());
}

/* The pool keeps a record for each block of its busiest moment, which depends on timing. */
static void expect_level(void (*work)(uint32_t cycle)) {
    repeat(work, 50 * BATCH);
    long objects = objects_held();
    long bytes = wrap_live_bytes();
    repeat(work, CYCLES);
    assert_in_range(objects_held(), 0, objects + SLACK_OBJECTS);
    assert_in_range(wrap_live_bytes(), 0, bytes + SLACK_BYTES);
    infinirtMemPoolStats_t pool = {.struct_size = sizeof pool};
    assert_ok(infinirtMemPoolGetStats(&pool));
    assert_in_range(pool.live_bytes + pool.graph_held_bytes, 0, 4 * BYTES);
}

TEST(updates_level_off) { expect_level(update); }

TEST(captured_graphs_level_off) { expect_level(capture); }

int main(void) {
    assert_ok(infinirtSetDevice(tested_device(), 0));
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(infinirtMalloc(&data, BYTES));
    assert_ok(infinirtMemset(data, 0, BYTES));
    kernel = axpb_create();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(captured_graphs_level_off),
        cmocka_unit_test(updates_level_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
