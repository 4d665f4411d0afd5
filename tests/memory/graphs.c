/* Memory under capture and recording: what a graph frees is its own until it has ended. */
#include "memory/helpers.h"

#define BYTES (512 * KIB)

/* A native graph or a recording, so that each case runs on both. */
typedef struct {
    bool native;
    infinirtStream_t stream;
    infinirtGraphExec_t exec;
    infinirtRecording_t recording;
} graph;

static void begin(graph *g) {
    assert_ok(g->native ? infinirtStreamBeginCapture(g->stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL)
                        : infinirtRecordBegin(g->stream));
}

static void end(graph *g) {
    if (!g->native) {
        assert_ok(infinirtRecordEnd(g->stream, &g->recording));
        assert_ok(infinirtRecordingPrepare(g->recording, 0, g->stream));
        return;
    }
    infinirtGraph_t captured;
    assert_ok(infinirtStreamEndCapture(g->stream, &captured));
    assert_ok(infinirtGraphInstantiate(&g->exec, captured, NULL, NULL, 0));
    assert_ok(infinirtGraphDestroy(captured));
}

static infiniStatus_t launch(graph *g) {
    return g->native ? infinirtGraphLaunch(g->exec, g->stream)
                     : infinirtReplay(g->recording, g->stream);
}

static void destroy(graph *g) {
    assert_ok(g->native ? infinirtGraphExecDestroy(g->exec)
                        : infinirtRecordingDestroy(g->recording));
}

#define GRAPH_TEST(name)                                                                           \
    static void name##_on(graph *g);                                                               \
    TEST(name) {                                                                                   \
        for (int native = 0; native <= (int)device_has(INFINIRT_CAP_CAPTURE); native++) {          \
            graph g = {.native = native, .stream = new_queue()};                                   \
            name##_on(&g);                                                                         \
            finish(g.stream);                                                                      \
            empty_pool(NULL);                                                                      \
        }                                                                                          \
    }                                                                                              \
    static void name##_on(graph *g)

GRAPH_TEST(what_outlives_a_graph_never_overlaps_what_it_frees) {
    char *out = device_memory(KIB);
    begin(g);
    char *scratch = take(BYTES, g->stream);
    assert_ok(infinirtMemsetAsync(scratch, 1, BYTES, g->stream));
    assert_ok(infinirtMemcpyAsync(out, scratch, KIB, D2D, g->stream));
    assert_ok(infinirtFreeAsync(scratch, g->stream));
    assert_fails(infinirtFreeAsync(scratch, g->stream), BAD_PARAM, "already been freed");
    char *inside = take(BYTES, g->stream);
    end(g);
    assert_ok(infinirtStreamSynchronize(g->stream));
    assert_ok(infinirtMemPoolTrim(0));
    char *after = take(BYTES, g->stream);
    assert_int_equal(pool_stats().graph_held_bytes, BYTES);
    assert_int_equal(pool_stats().live_bytes, 2 * BYTES);

    assert_ok(infinirtMemsetAsync(inside, 2, BYTES, g->stream));
    assert_ok(infinirtMemsetAsync(after, 3, BYTES, g->stream));
    assert_ok(launch(g));
    assert_ok(infinirtStreamSynchronize(g->stream));
    assert_filled(out, 1, KIB);
    assert_filled(inside, 2, BYTES);
    assert_filled(after, 3, BYTES);
    destroy(g);
    assert_ok(infinirtFree(inside));
    assert_ok(infinirtFree(after));
    assert_ok(infinirtFree(out));
}

GRAPH_TEST(a_held_block_outlasts_the_last_launch) {
    barrier at;
    char *out = device_memory(KIB);
    char *blocks[] = {take(BYTES, g->stream), device_memory(BYTES)};
    begin(g);
    assert_ok(infinirtMemsetAsync(blocks[0], 1, BYTES, g->stream));
    assert_ok(infinirtMemcpyAsync(blocks[1], blocks[0], KIB, D2D, g->stream));
    assert_ok(infinirtMemcpyAsync(out, blocks[1], KIB, D2D, g->stream));
    assert_ok(infinirtFreeAsync(blocks[0], g->stream));
    assert_ok(infinirtFreeAsync(blocks[1], g->stream));
    end(g);
    assert_ok(infinirtStreamSynchronize(g->stream));
    stall(g->stream, &at);
    assert_ok(launch(g));
    destroy(g);
    assert_ok(infinirtMemPoolTrim(0));
    infinirtStream_t other = new_queue();
    char *block = take(BYTES, other);
    assert_ok(infinirtMemsetAsync(block, 2, KIB, other));
    finish(other);
    resume(&at);
    assert_ok(infinirtStreamSynchronize(g->stream));
    assert_filled(out, 1, KIB);
    assert_filled(block, 2, KIB);
    assert_ok(infinirtFree(block));
    assert_ok(infinirtFree(out));
}

GRAPH_TEST(a_graph_that_never_runs_still_waits_for_earlier_work) {
    barrier at;
    char *out = device_memory(2 * KIB);
    char *blocks[] = {take(BYTES, g->stream), device_memory(BYTES)};
    stall(g->stream, &at);
    for (size_t i = 0; i < 2; i++) {
        assert_ok(infinirtMemsetAsync(blocks[i], 1, KIB, g->stream));
        assert_ok(infinirtMemcpyAsync(out + i * KIB, blocks[i], KIB, D2D, g->stream));
    }
    begin(g);
    assert_ok(infinirtFreeAsync(blocks[0], g->stream));
    assert_ok(infinirtFreeAsync(blocks[1], g->stream));
    end(g);
    destroy(g);
    assert_ok(infinirtMemPoolTrim(0));
    resume(&at);
    assert_ok(infinirtStreamSynchronize(g->stream));
    assert_filled(out, 1, 2 * KIB);
    assert_ok(infinirtFree(out));
}

GRAPH_TEST(a_graph_gets_no_block_with_pending_work) {
    barrier at;
    char *pending = take(BYTES, g->stream);
    stall(g->stream, &at);
    assert_ok(infinirtMemsetAsync(pending, 1, KIB, g->stream));
    assert_ok(infinirtFreeAsync(pending, g->stream));
    begin(g);
    char *block = take(BYTES, g->stream);
    assert_ok(infinirtMemset(block, 2, KIB)); /* as an operator's set-up may */
    end(g);
    resume(&at);
    assert_ok(infinirtStreamSynchronize(g->stream));
    assert_filled(block, 2, KIB);
    destroy(g);
    assert_ok(infinirtFree(block));
}

GRAPH_TEST(other_calls_leave_a_capture_whole) {
    infinirtStream_t blocking;
    assert_ok(infinirtStreamCreate(&blocking));
    char *out = device_memory(KIB), *other = device_memory(KIB);
    char *device = device_memory(KIB), *block = take(BYTES, NULL), *host = pinned_memory(KIB);
    assert_ok(infinirtMemsetAsync(other, 4, KIB, blocking));
    begin(g);
    assert_ok(infinirtMemsetAsync(out, 1, KIB, g->stream));
    assert_filled(other, 4, KIB);
    assert_ok(infinirtMemset(other, 5, KIB));
    assert_filled(other, 5, KIB);
    assert_ok(infinirtFree(device));
    assert_ok(infinirtFree(block));
    assert_ok(infinirtFreeHost(host));
    assert_fails(infinirtFree(device), BAD_PARAM, "freed");
    assert_ok(infinirtFree(device_memory(KIB)));
    assert_ok(infinirtMemPoolTrim(0));
    end(g);
    assert_ok(launch(g));
    assert_ok(infinirtStreamSynchronize(g->stream));
    assert_filled(out, 1, KIB);
    destroy(g);
    finish(blocking);
    assert_ok(infinirtFree(out));
    assert_ok(infinirtFree(other));
}

GRAPH_TEST(a_launch_over_freed_memory_is_refused_though_the_address_is_reused) {
    char *block = take(BYTES, g->stream);
    begin(g);
    assert_ok(infinirtMemsetAsync(block, 1, KIB, g->stream));
    end(g);
    assert_ok(infinirtFreeAsync(block, g->stream));
    assert_ptr_equal(take(BYTES, g->stream), block);
    assert_fails(launch(g), INFINI_STATUS_STALE_MEMORY, "memset");
    destroy(g);
    assert_ok(infinirtFreeAsync(block, g->stream));
}

GRAPH_TEST(a_batch_reads_its_sources_at_each_launch) {
    enum { COUNT = 8 };
    char *device = device_memory(COUNT * KIB), *host = pinned_memory(COUNT * KIB);
    infinirtCopy_t copies[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        copies[i] = (infinirtCopy_t){device + i * KIB, host + i * KIB, KIB};
    }
    begin(g);
    assert_ok(infinirtMemcpyBatchAsync(copies, COUNT, H2D, g->stream));
    end(g);
    for (int value = 1; value < 3; value++) {
        memset(host, value, COUNT * KIB);
        assert_ok(launch(g));
        assert_ok(infinirtStreamSynchronize(g->stream));
        assert_filled(device, value, COUNT * KIB);
    }
    destroy(g);
    assert_ok(infinirtFree(device));
    assert_ok(infinirtFreeHost(host));
}

TEST(a_temporary_is_real_memory_unless_it_is_recorded) {
    char host = 0;
    void *temp = NULL;
    infinirtStream_t stream = new_queue(), other = new_queue();
    assert_ok(infinirtMallocTemp(&temp, KIB, stream));
    assert_int_equal(pool_stats().live_bytes, KIB);
    assert_ok(infinirtFreeAsync(temp, stream));

    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, KIB, stream));
    assert_int_equal(pool_stats().live_bytes, 0);
    assert_fails(infinirtMemcpy(&host, temp, 1, D2H), BAD_PARAM, "placeholder");
    assert_fails(infinirtMemsetAsync(temp, 0, 1, other), BAD_PARAM, "placeholder");
    assert_fails(infinirtFreeAsync(temp, other), BAD_PARAM, "placeholder");
    assert_fails(infinirtFree(temp), BAD_PARAM, "placeholder");
    assert_ok(infinirtFreeAsync(temp, stream));
    assert_ok(infinirtRecordAbort(stream));
    finish(stream);
    finish(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(what_outlives_a_graph_never_overlaps_what_it_frees),
        POOL_TEST(a_held_block_outlasts_the_last_launch),
        POOL_TEST(a_graph_that_never_runs_still_waits_for_earlier_work),
        POOL_TEST(a_graph_gets_no_block_with_pending_work),
        POOL_TEST(other_calls_leave_a_capture_whole),
        POOL_TEST(a_launch_over_freed_memory_is_refused_though_the_address_is_reused),
        POOL_TEST(a_batch_reads_its_sources_at_each_launch),
        POOL_TEST(a_temporary_is_real_memory_unless_it_is_recorded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
