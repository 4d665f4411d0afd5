/* The stream-ordered pool. */
#include "../case.h"

static char *take(size_t size, infinirtStream_t stream) {
    void *block = NULL;
    OK(infinirtMallocAsync(&block, size, stream));
    return block;
}

static void empty_pool(void) {
    OK(infinirtDeviceSynchronize());
    OK(infinirtMemPoolTrim(0));
}

CASE(pool, blocks_follow_stream_order, BOTH_STREAMS) {
    infinirtStream_t streams[] = {subject.stream, NULL};
    for (int i = 0; i < 2; ++i) {
        char *source = new_buffer(1), *result = new_buffer(2);
        char *block = take(BYTES, streams[i]);
        OK(copy_buffer(block, source, streams[i]));
        OK(copy_buffer(result, block, streams[i]));
        OK(infinirtFreeAsync(block, streams[i]));
        block = take(BYTES, streams[i]);
        OK(infinirtMemsetAsync(block, 0, BYTES, streams[i]));
        OK(infinirtFreeAsync(block, streams[i]));
        OK(infinirtStreamSynchronize(streams[i]));
        EXPECT_PATTERN(result, 1);
    }
}

CASE(pool, one_stream_reuses_its_blocks, BOTH_STREAMS) {
    size_t reserved = 0;
    for (int i = 0; i < 100; ++i) {
        char *block = take(4 * MEBIBYTE, subject.stream);
        OK(infinirtMemsetAsync(block, i, 64, subject.stream));
        OK(infinirtFreeAsync(block, subject.stream));
        if (i == 0) {
            reserved = pool_stats().reserved_bytes;
        }
    }
    EXPECT_EQ(pool_stats().reserved_bytes, reserved);
}

CASE(pool, block_in_use_is_safe_from_other_streams_and_trims, 0) {
    char *source = new_buffer(1), *result = new_buffer(2);
    infinirtStream_t other = new_stream();
    empty_pool();
    char *block = take(BYTES, subject.stream);
    OK(copy_buffer(block, source, subject.stream));
    OK(infinirtStreamSynchronize(subject.stream));
    delay(subject.stream);
    OK(copy_buffer(result, block, subject.stream));
    OK(infinirtFreeAsync(block, subject.stream));

    block = take(BYTES, other);
    OK(infinirtMemsetAsync(block, 0, BYTES, other));
    OK(infinirtFreeAsync(block, other));
    OK(infinirtStreamSynchronize(other));
    OK(infinirtMemPoolTrim(0));
    EXPECT_PATTERN(result, 1);
}

CASE(pool, block_moves_between_streams_by_event, 0) {
    char *source = new_buffer(1), *result = new_buffer(2);
    infinirtStream_t producer = new_stream();
    char *block = take(BYTES, producer);
    OK(copy_buffer(block, source, producer));
    order_after(subject.stream, producer);
    delay(subject.stream);
    OK(copy_buffer(result, block, subject.stream));
    OK(infinirtFreeAsync(block, subject.stream));

    block = take(BYTES, producer);
    OK(infinirtMemsetAsync(block, 0, BYTES, producer));
    OK(infinirtStreamSynchronize(producer));
    OK(infinirtFree(block));
    EXPECT_PATTERN(result, 1);
}

CASE(pool, figures_follow_use_and_trims, 0) {
    enum { SIZE = 3 * MEBIBYTE };
    empty_pool();
    infinirtMemPoolStats_t idle = pool_stats();
    new_memory(SIZE);
    EXPECT_EQ(pool_stats().reserved_bytes, idle.reserved_bytes);

    char *block = take(SIZE, subject.stream);
    infinirtMemPoolStats_t busy = pool_stats();
    EXPECT(busy.live_bytes >= SIZE && busy.reserved_bytes >= busy.live_bytes);
    EXPECT(busy.peak_live_bytes >= SIZE && busy.peak_reserved_bytes >= busy.reserved_bytes);

    OK(infinirtFreeAsync(block, subject.stream));
    OK(infinirtStreamSynchronize(subject.stream));
    infinirtMemPoolStats_t freed = pool_stats();
    EXPECT_EQ(freed.live_bytes, 0);
    EXPECT(freed.cached_bytes >= SIZE && freed.largest_free_bytes >= SIZE);
    OK(infinirtMemPoolTrim(SIZE_MAX));
    EXPECT_EQ(pool_stats().cached_bytes, freed.cached_bytes);
    OK(infinirtMemPoolTrim(0));
    EXPECT_EQ(pool_stats().cached_bytes, 0);
    EXPECT_EQ(pool_stats().reserved_bytes, 0);
}

CASE(pool, synchronising_trims_to_the_threshold, 0) {
    empty_pool();
    OK(infinirtMemPoolSetReleaseThreshold(0));
    OK(infinirtFreeAsync(take(3 * MEBIBYTE, subject.stream), subject.stream));
    OK(infinirtStreamSynchronize(subject.stream));
    EXPECT_EQ(pool_stats().cached_bytes, 0);
    OK(infinirtMemPoolSetReleaseThreshold(SIZE_MAX));
}

CASE(pool, large_block_is_one_range, 0) {
    enum { SIZE = 5 * MEBIBYTE + 1 };
    char *host = new_pageable(SIZE);
    write_pattern(host, SIZE, 1);
    empty_pool();
    /* Grow in steps, so that a pool with virtual memory maps the block in several pieces. */
    for (size_t size = MEBIBYTE; size < SIZE; size += 2 * MEBIBYTE) {
        OK(infinirtFreeAsync(take(size, subject.stream), subject.stream));
    }
    char *block = take(SIZE, subject.stream);
    OK(infinirtMemcpyAsync(block, host, SIZE, INFINIRT_MEMCPY_H2D, subject.stream));
    EXPECT_MEMORY(block, host, SIZE);
    OK(infinirtFreeAsync(block, subject.stream));
}

static void churn(int index) {
    OK(infinirtSetDevice(subject.type, subject.id));
    infinirtStream_t stream = new_stream();
    char *source = new_buffer((uint32_t)index), *result = new_buffer(99);
    for (int i = 0; i < 20; ++i) {
        char *block = take(BYTES + (size_t)i * 512, stream);
        OK(copy_buffer(block, source, stream));
        OK(copy_buffer(result, block, stream));
        OK(infinirtFreeAsync(block, stream));
        if (i % 5 == 4) {
            OK(infinirtStreamSynchronize(stream));
            EXPECT_PATTERN(result, (uint32_t)index);
        }
    }
}

CASE(pool, threads_do_not_share_blocks, 0) { on_threads(4, churn); }
