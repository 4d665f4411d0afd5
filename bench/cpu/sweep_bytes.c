/* Copies and fills from one byte to 1 GiB, beside libc on one thread. */
#include <string.h>

#include "contenders.h"

typedef struct {
    void *dst, *src;
    size_t size;
} ranges;

/* Through pointers, so that the compiler keeps every call. */
static void *(*volatile libc_copy)(void *, const void *, size_t) = memcpy;
static void *(*volatile libc_fill)(void *, int, size_t) = memset;

static void copy_ours(void *state, size_t repetitions) {
    const ranges *on = state;
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtMemcpy(on->dst, on->src, on->size, INFINIRT_MEMCPY_D2D));
    }
}

static void copy_libc(void *state, size_t repetitions) {
    const ranges *on = state;
    for (size_t i = 0; i < repetitions; i++) {
        libc_copy(on->dst, on->src, on->size);
    }
}

static void fill_ours(void *state, size_t repetitions) {
    const ranges *on = state;
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtMemset(on->src, 1, on->size));
    }
}

static void fill_libc(void *state, size_t repetitions) {
    const ranges *on = state;
    for (size_t i = 0; i < repetitions; i++) {
        libc_fill(on->src, 1, on->size);
    }
}

BENCH_GROUP(sweep_bytes) {
    static const struct {
        const char *name;
        size_t size;
    } sizes[] = {{"1 B", 1},        {"300 B", 300},      {"10 kB", 10000},      {"100 kB", 100000},
                 {"1 MB", 1000000}, {"10 MB", 10000000}, {"100 MB", 100000000}, {"1 GiB", 1 << 30}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        ranges on = {.size = sizes[i].size};
        BENCH_OK(infinirtMalloc(&on.dst, on.size));
        BENCH_OK(infinirtMalloc(&on.src, on.size));
        bench_row row = {.name = bench_name("fill %s", sizes[i].name),
                         .no_pause = true,
                         .rounds = on.size > 100000000 ? 3 : 0};
        bench_compare(
            &row,
            (bench_side[]){{"infinirt", fill_ours, &on, NULL}, {"memset", fill_libc, &on, NULL}},
            2);
        row.name = bench_name("copy %s", sizes[i].name);
        fill_libc(&on, bench_wanted(row.name)); /* untouched pages would all be one page of zeros */
        bench_compare(
            &row,
            (bench_side[]){{"infinirt", copy_ours, &on, NULL}, {"memcpy", copy_libc, &on, NULL}},
            2);
        BENCH_OK(infinirtFree(on.dst));
        BENCH_OK(infinirtFree(on.src));
    }
}
