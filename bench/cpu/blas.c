/* Operations that have threads of their own, with and without INFINIRT_OP_CONCURRENT. */
#include <dlfcn.h>
#include <stdlib.h>

#include "harness.h"

enum { LAYERS = 2, WIDTH = 4, ROW_MAJOR = 101, NOT_TRANSPOSED = 111 };

typedef void sgemm_fn(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                      const float *a, int lda, const float *b, int ldb, float beta, float *c,
                      int ldc);
static sgemm_fn *sgemm;

static infiniStatus_t square(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)stream;
    const int n = *(const int *)args;
    sgemm(ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, n, n, n, 1, buffers[0], n, buffers[0], n, 0,
          buffers[1], n);
    return INFINI_STATUS_SUCCESS;
}

/* Every product of a layer reads the first result of the layer before. */
static infinirtRecording_t record(float *matrices, int n, uint32_t flags) {
    const size_t count = (size_t)n * (size_t)n, bytes = count * sizeof *matrices;
    const infinirtOp_t op = {"square", square, NULL, flags};
    infinirtRecording_t recording = NULL;
    BENCH_OK(infinirtRecordBegin(NULL));
    for (size_t i = WIDTH; i < (LAYERS + 1) * WIDTH; i++) {
        const infinirtBuffer_t buffers[] = {
            {matrices + (i / WIDTH - 1) * WIDTH * count, bytes, INFINIRT_ACCESS_READ},
            {matrices + i * count, bytes, INFINIRT_ACCESS_WRITE}};
        BENCH_OK(infinirtLaunchOp(&op, buffers, 2, &n, sizeof n, NULL));
    }
    BENCH_OK(infinirtRecordEnd(NULL, &recording));
    return recording;
}

static void replay(void *recording, size_t repetitions) {
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtReplay(recording, NULL));
    }
}

BENCH_GROUP(blas) {
    void *blas = dlopen("libopenblas.so.0", RTLD_NOW);
    if (!blas || !(sgemm = (sgemm_fn *)dlsym(blas, "cblas_sgemm"))) {
        bench_skip("CONCURRENT products", "OpenBLAS was not found");
        return;
    }
    for (int n = 128; n <= 512; n *= 2) {
        float *matrices = calloc((size_t)(LAYERS + 1) * WIDTH * n * n, sizeof *matrices);
        if (!matrices) {
            bench_fail("out of memory");
        }
        infinirtRecording_t with = record(matrices, n, INFINIRT_OP_CONCURRENT);
        infinirtRecording_t without = record(matrices, n, 0);
        replay(with, 16);
        bench_compare(&(bench_row){.name = bench_name("CONCURRENT products of %d x %d", n, n),
                                   .per = LAYERS * WIDTH,
                                   .speedup = 1},
                      (bench_side[]){{"infinirt", replay, with, NULL},
                                     {"without the flag", replay, without, NULL}},
                      2);
        BENCH_OK(infinirtRecordingDestroy(with));
        BENCH_OK(infinirtRecordingDestroy(without));
        free(matrices);
    }
}
