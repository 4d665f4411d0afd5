/* The stream-ordered pool. */
#include "memory/helpers.h"

TEST(a_stream_reuses_its_own_block_at_once) {
    barrier at;
    infinirtStream_t stream = new_queue();
    stall(stream, &at);
    const size_t sizes[] = {1, 256, 4000, 256 * KIB, 256 * KIB + 1, 5 * MIB};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char *first = take(sizes[i], stream);
        assert_int_equal((uintptr_t)first % 64, 0);
        assert_ok(infinirtMemsetAsync(first, 1, sizes[i], stream));
        assert_ok(infinirtFreeAsync(first, stream));
        assert_ptr_equal(take(sizes[i], stream), first);
        assert_ok(infinirtFreeAsync(first, stream));
    }
    resume(&at);
    finish(stream);
}

TEST(another_stream_gets_a_block_only_once_its_work_has_ended) {
    barrier at;
    infinirtStream_t reader = new_queue(), writer = new_queue();
    char *copy = device_memory(8 * MIB), *block = take(8 * MIB, reader);
    assert_ok(infinirtMemsetAsync(block, 1, 8 * MIB, reader));
    stall(reader, &at);
    assert_ok(infinirtMemcpyAsync(copy, block, 8 * MIB, D2D, reader));
    assert_ok(infinirtFreeAsync(block, reader));

    char *other = take(8 * MIB, writer);
    assert_ok(infinirtMemsetAsync(other, 2, 8 * MIB, writer));
    assert_ok(infinirtStreamSynchronize(writer));
    resume(&at);
    assert_ok(infinirtStreamSynchronize(reader));
    assert_filled(copy, 1, 8 * MIB);

    char *third = take(8 * MIB, writer);
    assert_int_equal(pool_stats().reserved_bytes, 16 * MIB);
    assert_ok(infinirtFreeAsync(third, writer));
    assert_ok(infinirtFreeAsync(other, writer));
    assert_ok(infinirtFree(copy));
    finish(reader);
    finish(writer);
}

TEST(a_wait_passes_on_only_the_blocks_freed_before_its_event) {
    if (!device_has(INFINIRT_CAP_QUERY)) {
        skip();
    }
    barrier at;
    infinirtEvent_t event;
    infinirtStream_t first = new_queue(), second = new_queue();
    assert_ok(infinirtEventCreate(&event));
    char *early = take(4 * MIB, first), *late = take(4 * MIB, first);
    stall(first, &at);
    assert_ok(infinirtFreeAsync(early, first));
    assert_ok(infinirtEventRecord(event, first));
    assert_ok(infinirtMemsetAsync(late, 1, 4 * MIB, first));
    assert_ok(infinirtFreeAsync(late, first));
    assert_ok(infinirtStreamWaitEvent(second, event));

    assert_ptr_equal(take(4 * MIB, second), early);
    char *next = take(4 * MIB, second);
    assert_false(overlap(next, 4 * MIB, late, 4 * MIB));
    assert_ok(infinirtFreeAsync(early, second));
    assert_ok(infinirtFreeAsync(next, second));
    resume(&at);
    assert_ok(infinirtEventDestroy(event));
    finish(first);
    finish(second);
}

TEST(blocks_split_and_merge) {
    infinirtStream_t stream = new_queue();
    char *whole = take(16 * MIB, stream), *parts[8];
    assert_ok(infinirtFreeAsync(whole, stream));
    for (size_t i = 0; i < 8; i++) {
        parts[i] = take(2 * MIB, stream);
        assert_ptr_equal(parts[i], whole + i * 2 * MIB);
    }
    /* Some have finished and some have not, which must not keep them apart. */
    for (size_t i = 0; i < 8; i++) {
        assert_ok(infinirtFreeAsync(parts[i * 3 % 8], stream));
        if (i == 3) {
            assert_ok(infinirtStreamSynchronize(stream));
        }
    }
    assert_int_equal(pool_stats().largest_free_bytes, 16 * MIB);
    assert_ptr_equal(take(16 * MIB, stream), whole);
    assert_int_equal(pool_stats().reserved_bytes, 16 * MIB);
    assert_ok(infinirtFreeAsync(whole, stream));
    finish(stream);
}

TEST(a_growing_cache_leaves_no_trail) {
    infinirtStream_t stream = new_queue();
    size_t size = 40 * MIB;
    char *cache = take(size, stream);
    while (size < 60 * MIB) {
        char *grown = take(size + MIB, stream);
        assert_ok(infinirtMemcpyAsync(grown, cache, KIB, D2D, stream));
        assert_true(pool_stats().reserved_bytes <= (2 * size + MIB) * 3 / 2);
        assert_ok(infinirtFreeAsync(cache, stream));
        cache = grown;
        size += MIB;
    }
    assert_ok(infinirtFreeAsync(cache, stream));
    finish(stream);
}

TEST(figures_trimming_and_the_threshold) {
    infinirtStream_t stream = new_queue();
    char *blocks[4];
    for (size_t i = 0; i < 4; i++) {
        blocks[i] = take(4 * MIB, stream);
    }
    for (size_t i = 1; i < 4; i++) {
        assert_ok(infinirtFreeAsync(blocks[i], stream));
    }
    assert_ok(infinirtMemsetAsync(blocks[0], 7, 4 * MIB, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    infinirtMemPoolStats_t stats = pool_stats();
    assert_int_equal(stats.live_bytes, 4 * MIB);
    assert_int_equal(stats.cached_bytes, 12 * MIB);
    assert_int_equal(stats.reserved_bytes, 16 * MIB);
    assert_true(stats.peak_live_bytes >= 16 * MIB);

    assert_ok(infinirtMemPoolTrim(8 * MIB));
    assert_int_equal(pool_stats().cached_bytes, 8 * MIB);
    assert_ok(infinirtMemPoolSetReleaseThreshold(4 * MIB));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(pool_stats().cached_bytes, 4 * MIB);
    assert_ok(infinirtMemPoolSetReleaseThreshold(SIZE_MAX));
    assert_filled(blocks[0], 7, 4 * MIB);
    assert_ok(infinirtFreeAsync(blocks[0], stream));
    finish(stream);
}

TEST(trimming_keeps_what_pending_work_uses) {
    barrier at;
    infinirtStream_t stream = new_queue();
    char *copy = device_memory(KIB), *block = take(4 * MIB, stream);
    stall(stream, &at);
    assert_ok(infinirtMemsetAsync(block, 3, KIB, stream));
    assert_ok(infinirtMemcpyAsync(copy, block, KIB, D2D, stream));
    assert_ok(infinirtFreeAsync(block, stream));
    assert_ok(infinirtMemPoolTrim(0));
    resume(&at);
    finish(stream);
    assert_filled(copy, 3, KIB);
    assert_ok(infinirtFree(copy));
}

TEST(an_impossible_size_is_refused_with_the_figures) {
    char *block = take(4 * MIB, NULL);
    const size_t sizes[] = {(size_t)1 << 44, SIZE_MAX / 2 + 1, SIZE_MAX};
    for (size_t i = 0; i < 3; i++) {
        void *ptr = block;
        assert_fails(infinirtMallocAsync(&ptr, sizes[i], NULL), INFINI_STATUS_OUT_OF_MEMORY,
                     "4194304 live, 0 cached, 0 graph-held and 0 largest-free");
        assert_null(ptr);
        if (sizes[i] > SIZE_MAX / 2) {
            assert_fails(infinirtMalloc(&ptr, sizes[i]), INFINI_STATUS_OUT_OF_MEMORY,
                         "4194304 live");
            assert_fails(infinirtMallocHost(&ptr, sizes[i]), INFINI_STATUS_OUT_OF_MEMORY, "memory");
        }
    }
    assert_ok(infinirtFreeAsync(block, NULL));
}

/* Every block is filled with a value of its own and copied out just before it is freed, so reuse
 * that is too early, or an overlap, shows in the copies. */
enum { STREAMS = 3, SLOTS = 24, ROUNDS = 1500, PROBE = 16 };

typedef struct {
    char *ptr;
    size_t size, stream;
    uint8_t value;
} slot;

static void shuffle_blocks(unsigned seed) {
    infinirtStream_t streams[STREAMS];
    infinirtEvent_t event;
    slot slots[SLOTS] = {0};
    static _Thread_local uint8_t expected[ROUNDS][2][PROBE];
    char *copies = device_memory(sizeof expected);
    size_t copied = 0;
    assert_ok(infinirtEventCreate(&event));
    for (size_t i = 0; i < STREAMS; i++) {
        streams[i] = new_queue();
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        slot *s = &slots[round < ROUNDS - SLOTS ? (size_t)rand_r(&seed) % SLOTS : round % SLOTS];
        size_t index = (size_t)rand_r(&seed) % STREAMS;
        infinirtStream_t stream = streams[index];
        if (s->ptr) {
            if (s->stream != index) {
                assert_ok(infinirtEventRecord(event, streams[s->stream]));
                assert_ok(infinirtStreamWaitEvent(stream, event));
            }
            assert_ok(infinirtMemcpy2DAsync(copies + copied * 2 * PROBE, PROBE, s->ptr,
                                            s->size - PROBE, PROBE, 2, D2D, stream));
            memset(expected[copied++], s->value, 2 * PROBE);
            assert_ok(infinirtFreeAsync(s->ptr, stream));
            s->ptr = NULL;
        } else if (round < ROUNDS - SLOTS) {
            size_t size =
                ((size_t)2 * PROBE << rand_r(&seed) % 17) + (size_t)rand_r(&seed) % 2 * 999;
            *s = (slot){take(size, stream), size, index, (uint8_t)round};
            assert_ok(infinirtMemsetAsync(s->ptr, s->value, PROBE, stream));
            assert_ok(infinirtMemsetAsync(s->ptr + size - PROBE, s->value, PROBE, stream));
            for (slot *other = slots; other < slots + SLOTS; other++) {
                assert_false(other != s && other->ptr &&
                             overlap(s->ptr, size, other->ptr, other->size));
            }
        }
        if (rand_r(&seed) % 50 == 0) {
            assert_ok(rand_r(&seed) % 4 ? infinirtStreamSynchronize(stream)
                                        : infinirtMemPoolTrim(0));
        }
    }
    for (size_t i = 0; i < STREAMS; i++) {
        finish(streams[i]);
    }
    assert_holds(copies, expected, copied * 2 * PROBE);
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtFree(copies));
}

TEST(random_use_on_several_streams_keeps_its_data) { shuffle_blocks(1); }

static void *shuffle_on_thread(void *next_seed) {
    assert_ok(infinirtSetDevice(tested_type(), 0));
    shuffle_blocks((unsigned)++*(atomic_int *)next_seed);
    return NULL;
}

TEST(random_use_on_several_threads_keeps_its_data) {
    atomic_int seed = 1;
    run_threads(3, shuffle_on_thread, &seed);
}

enum { RACED_BLOCKS = 2000 };

typedef struct {
    infinirtStream_t stream;
    char *blocks[RACED_BLOCKS];
    atomic_int freed;
} race;

static void *free_all(void *argument) {
    race *r = argument;
    for (size_t i = 0; i < RACED_BLOCKS; i++) {
        r->freed += infinirtFreeAsync(r->blocks[i], r->stream) == INFINI_STATUS_SUCCESS;
    }
    return NULL;
}

TEST(of_racing_frees_exactly_one_succeeds) {
    race r = {.stream = new_queue()};
    for (size_t i = 0; i < RACED_BLOCKS; i++) {
        r.blocks[i] = take(300, i % 2 ? r.stream : NULL);
    }
    assert_ok(infinirtDeviceSynchronize());
    run_threads(3, free_all, &r);
    assert_int_equal(r.freed, RACED_BLOCKS);
    finish(r.stream);
}

static infiniStatus_t free_inside(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)args, (void)stream;
    return infinirtFree(buffers[0]);
}

TEST(a_free_inside_an_operation_ends_though_some_stream_is_always_busy) {
    if (tested_type() != INFINI_DEVICE_CPU) {
        skip();
    }
    infinirtStream_t freeing = new_queue(), busy = new_queue();
    barrier first = {0}, second = {0};
    char *block = take(MIB, freeing);
    stall(busy, &first);
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){"free", free_inside, NULL, 0},
                               &(infinirtBuffer_t){block, MIB, INFINIRT_ACCESS_WRITE}, 1, NULL, 0,
                               freeing));
    assert_ok(infinirtStreamSynchronize(freeing));
    size_t while_in_use = pool_stats().live_bytes;
    stall(freeing, &second);
    resume(&first);
    assert_ok(infinirtStreamSynchronize(busy));
    size_t afterwards = pool_stats().live_bytes;
    resume(&second);
    finish(freeing);
    finish(busy);
    assert_int_equal(while_in_use, MIB);
    assert_int_equal(afterwards, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_free_inside_an_operation_ends_though_some_stream_is_always_busy),
        POOL_TEST(a_stream_reuses_its_own_block_at_once),
        POOL_TEST(another_stream_gets_a_block_only_once_its_work_has_ended),
        POOL_TEST(a_wait_passes_on_only_the_blocks_freed_before_its_event),
        POOL_TEST(blocks_split_and_merge),
        POOL_TEST(figures_trimming_and_the_threshold),
        POOL_TEST(trimming_keeps_what_pending_work_uses),
        POOL_TEST(an_impossible_size_is_refused_with_the_figures),
        POOL_TEST(a_growing_cache_leaves_no_trail),
        POOL_TEST(random_use_on_several_streams_keeps_its_data),
        POOL_TEST(random_use_on_several_threads_keeps_its_data),
        POOL_TEST(of_racing_frees_exactly_one_succeeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
