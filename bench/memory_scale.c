/* Calls whose cost must not grow with the pool's blocks or the streams ever made, and committing.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "harness.h"

enum { BLOCKS = 100000, STREAMS = 10000, PAGE = 4096, HUGE_PAGE = 2 << 20, GIBIBYTE = 1 << 30 };

static void trim(void *unused, size_t repetitions) {
    for ((void)unused; repetitions--;) {
        BENCH_OK(infinirtMemPoolTrim(0));
    }
}

static void read_figures(void *unused, size_t repetitions) {
    for ((void)unused; repetitions--;) {
        infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
        BENCH_OK(infinirtMemPoolGetStats(&stats));
    }
}

/* Of another kind than those that were destroyed. */
static void make_stream(void *unused, size_t repetitions) {
    for ((void)unused; repetitions--;) {
        infinirtStream_t stream;
        BENCH_OK(infinirtStreamCreate(&stream));
        BENCH_OK(infinirtStreamDestroy(stream));
    }
}

static void free_and_wait(void *unused, size_t repetitions) {
    for ((void)unused; repetitions--;) {
        void *block;
        BENCH_OK(infinirtMalloc(&block, 256));
        BENCH_OK(infinirtFree(block));
    }
}

static void measure_calls(const char *when) {
    static const bench_side calls[] = {{.name = "trim", trim},
                                       {.name = "statistics", read_figures},
                                       {.name = "create and destroy a stream", make_stream},
                                       {.name = "infinirtMalloc and infinirtFree", free_and_wait}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        bench_compare(&(bench_row){.name = bench_name("%s, %s", calls[i].name, when),
                                   .no_pause = true,
                                   .rounds = 3,
                                   .max_ns = 5000},
                      &calls[i], 1);
    }
}

BENCH_GROUP(pool_scale) {
    static void *blocks[2 * BLOCKS];
    static infinirtStream_t streams[STREAMS];
    measure_calls("at first");
    for (size_t i = 0; i < 2 * BLOCKS; i++) {
        BENCH_OK(infinirtMallocAsync(&blocks[i], 256, NULL));
    }
    for (size_t i = 0; i < 2 * BLOCKS; i += 2) {
        BENCH_OK(infinirtFreeAsync(blocks[i], NULL));
    }
    measure_calls("100,000 free blocks");
    for (size_t i = 0; i < STREAMS; i++) {
        BENCH_OK(infinirtStreamCreateWithFlags(&streams[i], INFINIRT_STREAM_NON_BLOCKING));
        BENCH_OK(infinirtMallocAsync(blocks, 256, streams[i]));
        BENCH_OK(infinirtFreeAsync(*blocks, streams[i]));
    }
    for (size_t i = 0; i < STREAMS; i++) {
        BENCH_OK(infinirtStreamDestroy(streams[i]));
    }
    measure_calls("and 10,000 past streams");
}

static void touch(volatile char *memory) {
    for (size_t at = 0; at < GIBIBYTE; at += PAGE) {
        memory[at] = 1;
    }
}

static void commit_ours(void *reserved, size_t repetitions) {
    while (repetitions--) {
        BENCH_OK(infinirtMemCommit(reserved, GIBIBYTE));
        touch(reserved);
        BENCH_OK(infinirtMemDecommit(reserved, GIBIBYTE));
    }
}

static void commit_by_mmap(void *unused, size_t repetitions) {
    for ((void)unused; repetitions--;) {
        char *memory = mmap(NULL, GIBIBYTE + HUGE_PAGE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED) {
            bench_fail("out of memory");
        }
        madvise(memory, GIBIBYTE + HUGE_PAGE, MADV_HUGEPAGE);
        touch(memory + -(uintptr_t)memory % HUGE_PAGE);
        munmap(memory, GIBIBYTE + HUGE_PAGE);
    }
}

BENCH_GROUP(commit) {
    void *reserved;
    BENCH_OK(infinirtMemReserve(&reserved, GIBIBYTE));
    bench_compare(
        &(bench_row){.name = "commit, touch and give back 1 GiB", .rounds = 5, .speedup = 1},
        (bench_side[]){{"infinirt", commit_ours, reserved, NULL},
                       {"mmap, huge pages", commit_by_mmap, NULL, NULL}},
        2);
}
