/* On the simulated NVIDIA driver: how often it is called, its failures, and other libraries'
 * streams, captures and memory. */
#include "memory/driver.h"

TEST(a_warm_pair_only_asks_about_capture) {
    infinirtStream_t stream = new_queue();
    const size_t sizes[] = {100, 64 * KIB, MIB, 50 * MIB};
    for (int warm = 0; warm < 2; warm++) {
        uint64_t before = calls() - sim->calls("cuStreamIsCapturing");
        uint64_t queries = sim->calls("cuStreamIsCapturing");
        for (size_t i = 0; i < 400; i++) {
            assert_ok(infinirtFreeAsync(take(sizes[i % 4], stream), stream));
        }
        if (warm) {
            assert_int_equal(calls() - sim->calls("cuStreamIsCapturing"), before);
            assert_in_range(sim->calls("cuStreamIsCapturing") - queries, 0, 800);
        }
    }
    finish(stream);
}

TEST(a_full_device_gives_up_what_is_cached_or_pending) {
    infinirtStream_t first = new_queue(), second = new_queue();
    sim->cap_memory(64 * MIB);
    char *blocks[4];
    for (size_t i = 0; i < 4; i++) {
        blocks[i] = take(16 * MIB, first);
        assert_ok(infinirtMemsetAsync(blocks[i], 1, KIB, first));
    }
    assert_ok(infinirtFreeAsync(blocks[0], first));
    assert_ok(infinirtFreeAsync(blocks[2], first));
    void *ptr = NULL;
    char *joined = take(32 * MIB, second);
    assert_fails(infinirtMallocAsync(&ptr, 2 * MIB, second), INFINI_STATUS_OUT_OF_MEMORY,
                 "2097152 bytes, with 67108864 live, 0 cached, 0 graph-held and 0 largest-free");
    assert_ok(infinirtMemsetAsync(joined, 1, KIB, second));
    assert_ok(infinirtFreeAsync(joined, second));
    assert_ok(infinirtFreeAsync(device_memory(32 * MIB), first));
    assert_ok(infinirtFreeAsync(take(32 * MIB, second), second));
    assert_fails(infinirtMalloc(&ptr, 33 * MIB), INFINI_STATUS_OUT_OF_MEMORY, "33554432 live");
    assert_fails(infinirtMallocAsync(&ptr, 34 * MIB, first), INFINI_STATUS_OUT_OF_MEMORY,
                 "0 cached");
    assert_ok(infinirtFreeAsync(blocks[1], first));
    assert_ok(infinirtFreeAsync(blocks[3], first));
    finish(first);
    finish(second);
}

/* Whatever succeeds is freed, and `start` then finds nothing left. */
TEST(any_one_driver_call_may_fail) {
    infinirtStream_t stream = new_queue();
    char host[8] = {0};
    for (uint64_t nth = 1; nth == 1 || sim->failed_call(); nth++) {
        start(NULL);
        sim->fail_call(NULL, nth, nth % 2 ? SIM_OUT_OF_MEMORY : SIM_INVALID_VALUE);
        void *blocks[4] = {0};
        infinirtMallocAsync(&blocks[0], 100, stream);
        infinirtMallocAsync(&blocks[1], 5 * MIB, stream);
        infinirtMalloc(&blocks[2], KIB);
        infinirtMallocHost(&blocks[3], KIB);
        infinirtCopy_t copies[8];
        for (size_t i = 0; i < 8; i++) {
            copies[i] = (infinirtCopy_t){(char *)blocks[2] + i, host + i, 1};
        }
        infinirtMemcpyBatchAsync(copies, 8, H2D, stream);
        for (size_t i = 0; i < 3; i++) {
            if (infinirtFreeAsync(blocks[i], stream) != INFINI_STATUS_SUCCESS) {
                assert_ok(infinirtFreeAsync(blocks[i], stream));
            }
        }
        infinirtFreeHost(blocks[3]);
    }
    sim->reset();
    finish(stream);
}

TEST(a_foreign_stream_may_be_replaced_by_one_with_its_handle) {
    char *out = device_memory(KIB);
    CUstream stream = NULL;
    for (int round = 0; round < 20; round++) {
        sim->seed((uint64_t)round);
        assert_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        char *block = take(4 * MIB, stream);
        assert_ok(infinirtMemsetAsync(block, 1, KIB, stream));
        assert_ok(infinirtMemcpyAsync(out, block, KIB, D2D, stream));
        assert_ok(infinirtFreeAsync(block, stream));
        assert_cuda(cuStreamDestroy(stream));

        assert_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        block = take(4 * MIB, stream);
        assert_ok(infinirtMemsetAsync(block, 2, KIB, stream));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_cuda(cuStreamDestroy(stream));
        assert_cuda(cuCtxSynchronize());
        assert_filled(out, 1, KIB);
        assert_filled(block, 2, KIB);
        assert_ok(infinirtFree(block));
    }
    assert_ok(infinirtFree(out));
}

static void capture_elsewhere(CUstream stream) {
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    infinirtStream_t other = new_queue();
    assert_ok(infinirtFreeAsync(take(4 * MIB, stream), stream));
    assert_ok(infinirtFreeAsync(take(4 * MIB, NULL), NULL));
    assert_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    char *scratch = take(8 * MIB, stream);
    assert_ok(infinirtMemsetAsync(scratch, 1, KIB, stream));
    assert_ok(infinirtFreeAsync(scratch, stream));
    char *kept = take(8 * MIB, other); /* asks how the other streams' frees stand */
    assert_cuda(cuStreamEndCapture(stream, &graph));
    assert_cuda(cuGraphInstantiate(&exec, graph, 0));
    assert_cuda(cuGraphDestroy(graph));

    assert_ok(infinirtMemsetAsync(kept, 2, KIB, other));
    finish(other);
    assert_ok(infinirtMemPoolTrim(0));
    assert_cuda(cuGraphLaunch(exec, stream));
    assert_cuda(cuGraphExecDestroy(exec));
    assert_int_equal(pool_stats().graph_held_bytes, 8 * MIB);
    sim->drain();
    assert_int_equal(pool_stats().graph_held_bytes, 0);
    assert_filled(kept, 2, KIB);
    assert_ok(infinirtFree(kept));
}

TEST(another_librarys_graph_keeps_what_is_freed_in_it) {
    infinirtStream_t ours = new_queue();
    CUstream foreign = NULL;
    assert_cuda(cuStreamCreate(&foreign, CU_STREAM_DEFAULT));
    capture_elsewhere(ours);
    capture_elsewhere(foreign);
    assert_cuda(cuStreamDestroy(foreign));
    finish(ours);
}

TEST(a_blocking_copy_follows_work_from_before_a_capture) {
    infinirtStream_t stream;
    infinirtGraph_t graph;
    char *device = device_memory(2 * KIB);
    assert_ok(infinirtStreamCreate(&stream));
    assert_ok(infinirtMemsetAsync(device, 1, KIB, stream));
    assert_ok(infinirtMemsetAsync(device + KIB, 1, KIB, NULL));
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    assert_filled(device, 1, 2 * KIB);
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphDestroy(graph));
    finish(stream);
    assert_ok(infinirtFree(device));
}

TEST(another_librarys_pointers_are_described) {
    CUdeviceptr foreign = 0;
    assert_cuda(cuMemAlloc(&foreign, KIB));
    infinirtPointerAttributes_t attributes = {.struct_size = sizeof attributes};
    assert_ok(infinirtPointerGetAttributes((char *)foreign + 5, &attributes));
    assert_int_equal(attributes.space, INFINIRT_MEMORY_DEVICE);
    assert_int_equal(attributes.device_type, INFINI_DEVICE_NVIDIA);
    assert_ptr_equal(attributes.base, foreign);
    assert_int_equal(attributes.size, KIB);
    assert_fails(infinirtFree((void *)foreign), BAD_PARAM, "not an allocation");
    assert_cuda(cuMemFree(foreign));
}

int main(void) {
    sim = sim_control("nvidia");
    const struct CMUnitTest tests[] = {
        DRIVER_TEST(a_warm_pair_only_asks_about_capture),
        DRIVER_TEST(a_full_device_gives_up_what_is_cached_or_pending),
        DRIVER_TEST(any_one_driver_call_may_fail),
        DRIVER_TEST(a_foreign_stream_may_be_replaced_by_one_with_its_handle),
        DRIVER_TEST(another_librarys_graph_keeps_what_is_freed_in_it),
        DRIVER_TEST(a_blocking_copy_follows_work_from_before_a_capture),
        DRIVER_TEST(another_librarys_pointers_are_described),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
