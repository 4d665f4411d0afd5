/* Batches and large uploads, on the simulated NVIDIA driver. */
#include "memory/driver.h"

TEST(a_batch_of_small_copies_is_one_launch) {
    enum { COUNT = 1000, SIZE = 1024 };
    static infinirtCopy_t up[COUNT], across[COUNT];
    infinirtStream_t stream = new_queue();
    CUdeviceptr foreign = 0;
    assert_cuda(cuMemAlloc(&foreign, COUNT * SIZE));
    char *device = device_memory(COUNT * SIZE), *host = new_pattern(COUNT * SIZE, 1);
    for (size_t i = 0; i < COUNT; i++) {
        up[i] = (infinirtCopy_t){(char *)foreign + i * SIZE, host + i * SIZE, SIZE};
        across[i] = (infinirtCopy_t){device + i * SIZE, up[i].dst, SIZE};
    }
    for (int warm = 0; warm < 2; warm++) {
        sim->reset();
        assert_ok(infinirtMemcpyBatchAsync(up, COUNT, H2D, stream));
        assert_ok(infinirtMemcpyBatchAsync(across, COUNT, D2D, stream));
        assert_int_equal(sim->calls("cuLaunchKernel"), 2);
        assert_true(!warm || calls() - sim->calls("cuPointerGetAttributes") <= 20);
        assert_true(sim->calls("cuPointerGetAttributes") <= COUNT * SIZE / 4096 + 4);
        assert_ok(infinirtStreamSynchronize(stream));
    }
    assert_holds(device, host, COUNT * SIZE);
    finish(stream);
    assert_cuda(cuMemFree(foreign));
    assert_ok(infinirtFree(device));
    free(host);
}

TEST(batches_behind_a_stalled_stream_keep_their_own_sources) {
    enum { BATCHES = 100, COUNT = 8 };
    infinirtStream_t stream = new_queue();
    char *device = device_memory(BATCHES * COUNT), expected[BATCHES][COUNT];
    for (size_t batch = 0; batch < BATCHES; batch++) {
        char value = (char)batch;
        infinirtCopy_t copies[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            copies[i] = (infinirtCopy_t){device + batch * COUNT + i, &value, 1};
            expected[batch][i] = value;
        }
        assert_ok(infinirtMemcpyBatchAsync(copies, COUNT, H2D, stream));
    }
    assert_true(sim->live().host_allocations < BATCHES);
    finish(stream);
    assert_holds(device, expected, sizeof expected);
    assert_ok(infinirtFree(device));
}

TEST(a_batch_reads_another_librarys_pinned_memory_in_stream_order) {
    enum { COUNT = 8 };
    infinirtStream_t stream = new_queue();
    char *device = device_memory(2 * COUNT), *pinned = NULL;
    assert_cuda(cuMemHostAlloc((void **)&pinned, COUNT, 0));
    infinirtCopy_t copies[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        copies[i] = (infinirtCopy_t){device + i, pinned + i, 1};
    }
    assert_ok(infinirtMemsetAsync(device + COUNT, 'x', COUNT, stream));
    assert_ok(infinirtMemcpyAsync(pinned, device + COUNT, COUNT, D2H, stream));
    assert_ok(infinirtMemcpyBatchAsync(copies, COUNT, H2D, stream));
    finish(stream);
    assert_holds(device, "xxxxxxxx", COUNT);
    assert_cuda(cuMemFreeHost(pinned));
    assert_ok(infinirtFree(device));
}

TEST(only_a_pageable_upload_outside_capture_uses_the_ring) {
    const size_t size = 16 * MIB;
    infinirtStream_t stream = new_queue();
    char *device = device_memory(size), *pageable = calloc(size, 1);
    void *pinned = NULL;
    CUgraph graph = NULL;
    assert_cuda(cuMemHostAlloc(&pinned, size, 0));
    assert_ok(infinirtMemcpyAsync(device, pinned, size, H2D, stream));
    assert_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(infinirtMemcpyAsync(device, pageable, size, H2D, stream));
    assert_cuda(cuStreamEndCapture(stream, &graph));
    assert_int_equal(pool_stats().cached_host_bytes, 0);
    assert_ok(infinirtMemcpyAsync(device, pageable, size, H2D, stream));
    assert_int_equal(pool_stats().cached_host_bytes, size);
    finish(stream);
    assert_cuda(cuGraphDestroy(graph));
    assert_cuda(cuMemFreeHost(pinned));
    assert_ok(infinirtFree(device));
    free(pageable);
}

TEST(long_uploads_reuse_their_buffers_only_once_they_are_read) {
    enum { SIZE = (25 << 20) + 3, COUNT = 150, EACH = 64 << 10 };
    infinirtStream_t stream = new_queue();
    char *device = device_memory(SIZE), *host = new_pattern(SIZE + 16, 1);
    assert_ok(infinirtMemcpyAsync(device, host, SIZE, H2D, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_holds(device, host, SIZE);
    assert_ok(infinirtMemcpy(device, host + 8, SIZE, H2D));
    assert_holds(device, host + 8, SIZE);

    infinirtCopy_t copies[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        copies[i] = (infinirtCopy_t){device + i * EACH, host + 16 + i * EACH, EACH};
    }
    assert_ok(infinirtMemcpyBatchAsync(copies, COUNT, H2D, stream));
    assert_int_equal(sim->calls("cuLaunchKernel"), 2);
    finish(stream);
    assert_holds(device, host + 16, COUNT * EACH);
    assert_ok(infinirtFree(device));
    free(host);
}

int main(void) {
    sim = sim_control("nvidia");
    const struct CMUnitTest tests[] = {
        DRIVER_TEST(a_batch_of_small_copies_is_one_launch),
        DRIVER_TEST(batches_behind_a_stalled_stream_keep_their_own_sources),
        DRIVER_TEST(a_batch_reads_another_librarys_pinned_memory_in_stream_order),
        DRIVER_TEST(only_a_pageable_upload_outside_capture_uses_the_ring),
        DRIVER_TEST(long_uploads_reuse_their_buffers_only_once_they_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
