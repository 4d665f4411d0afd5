/* The CPU's memory and copy slots, without the core in front of them. */
#include "devices/cpu/cpu.h"
#include "support/testing.h"

static const infinirtPlugin_t *const cpu = &rt_cpu_plugin;

enum { HUGE_PAGE = 2 << 20 };

static void scramble(unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (unsigned char)(i * 2654435761U >> 13);
    }
}

TEST(blocks_are_aligned_and_large_ones_start_on_a_huge_page) {
    static const size_t sizes[] = {1, 63, 64, 4097, HUGE_PAGE - 1, HUGE_PAGE, 2 * HUGE_PAGE + 1};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        void *block;
        assert_ok(cpu->allocate(NULL, sizes[i], &block));
        assert_int_equal((uintptr_t)block % (sizes[i] < HUGE_PAGE ? 64 : HUGE_PAGE), 0);
        ((char *)block)[0] = ((char *)block)[sizes[i] - 1] = 1;
        assert_ok(cpu->host_free(NULL, block));
    }
}

TEST(impossible_sizes_are_refused) {
    for (size_t size = SIZE_MAX; size > (size_t)1 << 58; size /= 2) {
        void *block;
        assert_fails(cpu->allocate(NULL, size, &block), INFINI_STATUS_OUT_OF_MEMORY, "bytes");
        assert_fails(cpu->address_reserve(NULL, size, &block), INFINI_STATUS_OUT_OF_MEMORY,
                     "bytes");
    }
}

TEST(unmapping_drops_one_range_and_keeps_its_neighbour) {
    void *range;
    assert_ok(cpu->address_reserve(NULL, 8 * HUGE_PAGE, &range));
    char *first = range, *second = first + HUGE_PAGE;
    assert_ok(cpu->map(NULL, first, HUGE_PAGE));
    assert_ok(cpu->map(NULL, second, HUGE_PAGE));
    *first = *second = 7;
    assert_ok(cpu->unmap(NULL, first, HUGE_PAGE));
    assert_ok(cpu->map(NULL, first, HUGE_PAGE));
    assert_int_equal(*first, 0);
    assert_int_equal(*second, 7);
    assert_ok(cpu->address_free(NULL, range, 8 * HUGE_PAGE));
}

TEST(large_copies_and_fills_are_exact_and_may_overlap) {
    enum { SIZE = 1 << 20 };
    static unsigned char actual[SIZE], expected[SIZE];
    unsigned short seed[3] = {1};
    scramble(actual, SIZE);
    scramble(expected, SIZE);
    for (int round = 0; round < 30; round++) {
        size_t size = 1 + (size_t)nrand48(seed) % (SIZE / 2);
        size_t to = (size_t)nrand48(seed) % (SIZE - size);
        size_t from = (size_t)nrand48(seed) % (SIZE - size);
        if (round % 10 == 9) {
            assert_ok(cpu->fill_async(NULL, NULL, actual + to, (uint8_t)round, size));
            memset(expected + to, round, size);
        } else {
            assert_ok(cpu->copy(NULL, actual + to, actual + from, size, INFINIRT_MEMCPY_D2D));
            memmove(expected + to, expected + from, size);
        }
        assert_int_equal(memcmp(actual, expected, SIZE), 0);
    }
}

TEST(copies_that_bypass_the_cache_are_exact_at_any_alignment) {
    enum { SIZE = (64 << 20) + 13, MARKS = 4099 };
    unsigned char *source = calloc(2, SIZE + 8), *target = source + SIZE + 8;
    assert_non_null(source);
    for (size_t i = 0; i < SIZE; i += MARKS) {
        source[i] = (unsigned char)(i | 1);
    }
    scramble(source, 40000);
    scramble(source + SIZE - 40000, 40008);
    assert_ok(cpu->copy(NULL, target + 1, source + 3, SIZE, INFINIRT_MEMCPY_D2D));
    assert_int_equal(memcmp(target + 1, source + 3, SIZE), 0);
    assert_int_equal(target[0] | target[SIZE + 1], 0);
    free(source);
}

static void check_rows(size_t to, size_t to_pitch, size_t from, size_t from_pitch, size_t width,
                       size_t height) {
    size_t size = to + from + (to_pitch + from_pitch) * height;
    unsigned char *actual = malloc(3 * size), *before = actual + size, *expected = before + size;
    assert_non_null(actual);
    scramble(actual, size);
    memcpy(before, actual, size);
    memcpy(expected, actual, size);
    for (size_t row = 0; row < height; row++) {
        memcpy(expected + to + row * to_pitch, before + from + row * from_pitch, width);
    }
    assert_ok(cpu->copy_2d_async(NULL, NULL, actual + to, to_pitch, actual + from, from_pitch,
                                 width, height, INFINIRT_MEMCPY_D2D));
    assert_int_equal(memcmp(actual, expected, size), 0);
    free(actual);
}

TEST(rows_are_copied_as_if_through_a_buffer) {
    unsigned short seed[3] = {2};
    for (int round = 0; round < 5000; round++) {
        size_t pick[6];
        for (size_t i = 0; i < 6; i++) {
            pick[i] = (size_t)nrand48(seed);
        }
        size_t width = 1 + pick[0] % 8;
        check_rows(pick[1] % 40, width + pick[2] % 8, pick[3] % 40, width + pick[4] % 8, width,
                   1 + pick[5] % 12);
    }
    for (int round = 0; round < 5; round++) {
        check_rows(0, 700, 400000, 600, 512, 500);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_aligned_and_large_ones_start_on_a_huge_page),
        cmocka_unit_test(impossible_sizes_are_refused),
        cmocka_unit_test(unmapping_drops_one_range_and_keeps_its_neighbour),
        cmocka_unit_test(large_copies_and_fills_are_exact_and_may_overlap),
        cmocka_unit_test(copies_that_bypass_the_cache_are_exact_at_any_alignment),
        cmocka_unit_test(rows_are_copied_as_if_through_a_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
