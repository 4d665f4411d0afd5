/* The smallest eager work, beside the C library's calls that set its goals. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"

enum { BYTES = 8 };

static infiniStatus_t do_nothing(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    return INFINI_STATUS_SUCCESS;
}

static void launch(void *memory, size_t repetitions) {
    static const infinirtOp_t op = {"nothing", do_nothing, NULL, 0};
    const infinirtBuffer_t buffer = {memory, BYTES, INFINIRT_ACCESS_WRITE};
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtLaunchOp(&op, &buffer, 1, &i, sizeof i, NULL));
    }
}

static void allocate(void *unused, size_t repetitions) {
    (void)unused;
    for (size_t i = 0; i < repetitions; i++) {
        void *volatile block = malloc(BYTES);
        free(block);
    }
}

static void copy(void *memory, size_t repetitions) {
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtMemcpy(memory, (char *)memory + BYTES, BYTES, INFINIRT_MEMCPY_D2D));
    }
}

static void copy_by_libc(void *memory, size_t repetitions) {
    volatile size_t size = BYTES;
    for (size_t i = 0; i < repetitions; i++) {
        memcpy(memory, (char *)memory + BYTES, size);
    }
}

BENCH_GROUP(eager) {
    void *memory = NULL;
    BENCH_OK(infinirtMalloc(&memory, 2 * BYTES));
    bench_compare(&(bench_row){.name = "an operation", .no_pause = true, .max_ratio = 1},
                  (bench_side[]){{"infinirt", launch, memory, NULL},
                                 {"malloc and free", allocate, NULL, NULL}},
                  2);
    bench_compare(
        &(bench_row){.name = "a tiny copy", .no_pause = true, .max_ratio = 4},
        (bench_side[]){{"infinirt", copy, memory, NULL}, {"memcpy", copy_by_libc, memory, NULL}},
        2);
    BENCH_OK(infinirtFree(memory));
}
