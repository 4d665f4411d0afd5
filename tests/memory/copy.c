/* Copies and fills. */
#include "memory/helpers.h"

TEST(data_survives_every_direction) {
    const size_t sizes[] = {1, 1000, 1025, MIB + 3};
    infinirtStream_t stream = new_queue();
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t size = sizes[i];
        char *first = device_memory(size), *second = device_memory(size);
        char *expected = new_pattern(size, 1), *source = new_pattern(size, 1);
        barrier at;
        stall(stream, &at);
        assert_ok(infinirtMemcpyAsync(first, source, size, H2D, stream));
        memset(source, 0, size); /* it has been consumed */
        assert_ok(infinirtMemcpyAsync(second, first, size, D2D, stream));
        assert_ok(infinirtMemcpyAsync(source, second, size, D2H, stream));
        resume(&at);
        assert_ok(infinirtStreamSynchronize(stream));
        assert_int_equal(memcmp(source, expected, size), 0);

        assert_ok(infinirtMemset(first, 0x1ab, size));
        assert_filled(first, 0xab, size);
        assert_ok(infinirtMemcpy(first, expected, size, H2D));
        assert_holds(first, expected, size);
        assert_ok(infinirtFree(first));
        assert_ok(infinirtFree(second));
        free(expected);
        free(source);
    }
    finish(stream);
}

static void assert_used_in_stream_order(char *host) {
    barrier at;
    infinirtStream_t stream = new_queue();
    char *first = device_memory(KIB), *second = device_memory(2 * KIB);
    infinirtCopy_t copies[8];
    for (size_t i = 0; i < 8; i++) {
        copies[i] = (infinirtCopy_t){second + KIB + i * KIB / 8, host, KIB / 8};
    }
    for (int batched = 0; batched < 2; batched++) {
        memset(host, 0, KIB);
        stall(stream, &at);
        assert_ok(infinirtMemsetAsync(first, 5, KIB, stream));
        assert_ok(infinirtMemcpyAsync(host, first, KIB, D2H, stream));
        assert_ok(batched ? infinirtMemcpyBatchAsync(copies, 8, H2D, stream)
                          : infinirtMemcpyAsync(second, host, KIB, H2D, stream));
        resume(&at);
        assert_ok(infinirtStreamSynchronize(stream));
    }
    finish(stream);
    assert_filled(second, 5, 2 * KIB);
    assert_ok(infinirtFree(first));
    assert_ok(infinirtFree(second));
}

TEST(pinned_memory_is_read_in_stream_order) {
    static _Alignas(4096) char own[4096];
    /* Pinned for this device, and then for one that its vendor knows nothing of. */
    for (int round = 0; round < 2; round++) {
        assert_ok(infinirtSetDevice(round ? INFINI_DEVICE_CPU : tested_type(), 0));
        char *host = pinned_memory(KIB);
        assert_ok(infinirtHostRegister(own, sizeof own));
        assert_ok(infinirtSetDevice(tested_type(), 0));
        assert_used_in_stream_order(host);
        assert_used_in_stream_order(own);
        assert_ok(infinirtFreeHost(host));
        assert_ok(infinirtHostUnregister(own));
    }
}

static void dawdle(void *unused) {
    (void)unused;
    usleep(20000);
}

TEST(pageable_memory_carries_a_download_to_later_copies) {
    infinirtStream_t stream = new_queue();
    char *first = device_memory(KIB), *second = device_memory(KIB);
    char host[KIB] = {0}, other[KIB] = {0};
    for (int value = 1; value <= 2; value++) {
        assert_ok(infinirtLaunchHostFunc(dawdle, NULL, stream));
        assert_ok(infinirtMemsetAsync(first, value, KIB, stream));
        assert_ok(infinirtMemcpyAsync(host, first, KIB, D2H, stream));
        assert_ok(value == 1 ? infinirtMemcpyAsync(second, host, KIB, H2D, stream)
                             : infinirtMemcpyAsync(other, host, KIB, H2H, stream));
    }
    assert_int_equal(other[KIB - 1], 2);
    finish(stream);
    if (tested_type() == INFINI_DEVICE_CPU) { /* a vendor does not promise it */
        assert_filled(second, 1, KIB);
    }
    assert_ok(infinirtFree(first));
    assert_ok(infinirtFree(second));
}

TEST(a_blocking_call_follows_the_blocking_streams) {
    infinirtStream_t stream;
    assert_ok(infinirtStreamCreate(&stream));
    char *device = device_memory(KIB), *host = pinned_memory(KIB), other[KIB];
    assert_ok(infinirtMemsetAsync(device, 1, KIB, stream));
    assert_filled(device, 1, KIB);
    assert_ok(infinirtMemsetAsync(device, 2, KIB, stream));
    assert_ok(infinirtMemset(device, 3, KIB));
    assert_ok(infinirtMemcpyAsync(host, device, KIB, D2H, stream));
    assert_ok(infinirtMemcpy(other, host, KIB, H2H));
    assert_int_equal(other[0], 3);
    finish(stream);
    assert_ok(infinirtFree(device));
    assert_ok(infinirtFreeHost(host));
}

TEST(rows_land_at_their_pitch) {
    enum { WIDTH = 100, HEIGHT = 30, SRC_PITCH = 111, DST_PITCH = 128 };
    barrier at;
    infinirtStream_t stream = new_queue();
    char expected[HEIGHT][DST_PITCH] = {0};
    char *device = device_memory(sizeof expected), *source = new_pattern(HEIGHT * SRC_PITCH, 2);
    for (size_t row = 0; row < HEIGHT; row++) {
        memcpy(expected[row], source + row * SRC_PITCH, WIDTH);
    }
    stall(stream, &at);
    assert_ok(infinirtMemsetAsync(device, 0, sizeof expected, stream));
    assert_ok(
        infinirtMemcpy2DAsync(device, DST_PITCH, source, SRC_PITCH, WIDTH, HEIGHT, H2D, stream));
    memset(source, 0, HEIGHT * SRC_PITCH);
    assert_fails(infinirtMemcpy2DAsync(device, 99, source, SRC_PITCH, WIDTH, HEIGHT, H2D, stream),
                 BAD_PARAM, "less than the width");
    assert_fails(infinirtMemcpy2DAsync(device, SIZE_MAX / 2, source, WIDTH, WIDTH, 3, H2D, stream),
                 BAD_PARAM, "past the last address");
    resume(&at);
    finish(stream);
    assert_holds(device, expected, sizeof expected);
    assert_ok(infinirtFree(device));
    free(source);
}

TEST(a_batch_makes_every_copy) {
    enum { COUNT = 30, STRIDE = 70000, BYTES = COUNT * STRIDE };
    barrier at;
    infinirtStream_t stream = new_queue();
    char *first = device_memory(BYTES), *second = device_memory(BYTES);
    char *pageable = new_pattern(BYTES, 3), *expected = new_pattern(BYTES, 3);
    char *pinned = pinned_memory(BYTES);
    memcpy(pinned, pageable, BYTES);
    infinirtCopy_t up[COUNT], across[COUNT], down[COUNT];
    unsigned seed = 1;
    for (size_t i = 0; i < COUNT; i++) {
        size_t at_byte = i * STRIDE + i % 7;
        size_t size = i % 10 ? (size_t)rand_r(&seed) % (STRIDE - 7) : 0;
        size = i % 4 && size > 1000 ? 64 * KIB - i : size;
        up[i] = (infinirtCopy_t){first + at_byte, (i % 5 ? pageable : pinned) + at_byte, size};
        across[i] = (infinirtCopy_t){second + at_byte, first + at_byte, size};
        down[i] = (infinirtCopy_t){(i % 3 ? pinned : pageable) + at_byte, second + at_byte, size};
    }
    stall(stream, &at);
    assert_ok(infinirtMemcpyBatchAsync(up, COUNT, H2D, stream));
    memset(pageable, 0, BYTES);
    memset(up, 0, sizeof up);
    assert_ok(infinirtMemcpyBatchAsync(across, COUNT, D2D, stream));
    resume(&at);
    assert_ok(infinirtStreamSynchronize(stream));
    memset(pinned, 0, BYTES);
    assert_ok(infinirtMemcpyBatchAsync(down, COUNT, D2H, stream));
    finish(stream);
    for (size_t i = 0; i < COUNT; i++) {
        assert_int_equal(memcmp(down[i].dst, expected + i * STRIDE + i % 7, down[i].size), 0);
        assert_int_equal(((char *)down[i].dst)[down[i].size], 0);
    }
    assert_ok(infinirtFree(first));
    assert_ok(infinirtFree(second));
    assert_ok(infinirtFreeHost(pinned));
    free(pageable);
    free(expected);
}

TEST(bad_ranges_are_refused_before_anything_is_copied) {
    char host[2 * KIB] = {1};
    char *device = device_memory(KIB), *freed = take(KIB, NULL);
    assert_ok(infinirtFreeAsync(freed, NULL));
    assert_ok(infinirtMemset(device, 0, KIB));
    assert_ok(infinirtMemcpy(NULL, NULL, 0, H2D));
    assert_ok(infinirtMemcpyAsync(NULL, NULL, 0, D2D, NULL));
    assert_ok(infinirtMemsetAsync(NULL, 0, 0, NULL));
    assert_ok(infinirtMemcpyBatchAsync(NULL, 0, H2D, NULL));
    assert_fails(infinirtMemcpy(device, NULL, 1, H2D), INFINI_STATUS_NULL_POINTER, "`src`");
    assert_fails(infinirtMemcpy(device, host, 1, (infinirtMemcpyKind_t)4), BAD_PARAM, "kind");
    assert_fails(infinirtMemcpy(device, host, KIB + 1, H2D), BAD_PARAM, "1024 bytes left");
    assert_fails(infinirtMemsetAsync(device + 1, 0, KIB, NULL), BAD_PARAM, "1023 bytes left");
    assert_fails(infinirtMemset(host, 0, SIZE_MAX), BAD_PARAM, "past the last address");
    assert_fails(infinirtMemcpyAsync(host, freed, 1, D2H, NULL), BAD_PARAM, "has been freed");
    const infinirtCopy_t copies[] = {{device, host, 1}, {freed, host, 1}};
    assert_fails(infinirtMemcpyBatchAsync(copies, SIZE_MAX, H2D, NULL), BAD_PARAM, "no list");
    assert_fails(infinirtMemcpyBatchAsync(copies, 2, H2D, NULL), BAD_PARAM, "copy 1: `dst`");
    if (tested_type() != INFINI_DEVICE_CPU) {
        assert_fails(infinirtMemcpy(device, host, 1, D2H), BAD_PARAM, "says that it is the host's");
    }
    assert_filled(device, 0, KIB);
    assert_ok(infinirtFree(device));
}

static infiniStatus_t copy_inside(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)args;
    return infinirtMemcpyAsync(buffers[0], buffers[1], KIB, D2D, stream);
}

TEST(an_operation_may_copy_what_was_freed_after_its_launch) {
    barrier at;
    infinirtStream_t stream = new_queue();
    char *out = device_memory(KIB), *block = take(KIB, stream);
    const infinirtBuffer_t buffers[] = {{out, KIB, INFINIRT_ACCESS_WRITE},
                                        {block, KIB, INFINIRT_ACCESS_READ}};
    stall(stream, &at);
    assert_ok(infinirtMemsetAsync(block, 9, KIB, stream));
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){.name = "copy", .run = copy_inside}, buffers, 2,
                               NULL, 0, stream));
    assert_ok(infinirtFreeAsync(block, stream));
    resume(&at);
    finish(stream);
    assert_filled(out, 9, KIB);
    assert_ok(infinirtFree(out));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(data_survives_every_direction),
        POOL_TEST(pinned_memory_is_read_in_stream_order),
        POOL_TEST(pageable_memory_carries_a_download_to_later_copies),
        POOL_TEST(a_blocking_call_follows_the_blocking_streams),
        POOL_TEST(rows_land_at_their_pitch),
        POOL_TEST(a_batch_makes_every_copy),
        POOL_TEST(bad_ranges_are_refused_before_anything_is_copied),
        POOL_TEST(an_operation_may_copy_what_was_freed_after_its_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
