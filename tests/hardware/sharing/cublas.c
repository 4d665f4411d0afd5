/* The guest is cuBLAS, with one handle and its default workspace, as most programs use it. */
#include <cublas_v2.h>

#include "guest.h"

static cublasHandle_t handle;
static float *identity;

static void open_cublas(void) {
    static float ones[COUNT];
    for (size_t i = 0; i < SIDE; i++) {
        ones[i * SIDE + i] = 1;
    }
    THEIRS(cublasCreate(&handle));
    OURS(infinirtMalloc((void **)&identity, BYTES));
    OURS(infinirtMemcpy(identity, ones, BYTES, INFINIRT_MEMCPY_H2D));
}

static void close_cublas(void) { THEIRS(cublasDestroy(handle)); }

static void twice(float *out, const float *in, CUstream stream) {
    const float two = 2, zero = 0;
    THEIRS(cublasSetStream(handle, stream));
    THEIRS(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &two, in, SIDE, identity,
                       SIDE, &zero, out, SIDE));
}

int main(int argc, char **argv) {
    return run_cases(&(guest){.open = open_cublas, .close = close_cublas, .twice = twice},
                     argc > 1 ? argv[1] : NULL);
}
