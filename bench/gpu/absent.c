/* Stands in for the GPU rows in a build without the CUDA toolkit. */
#include "harness.h"

BENCH_GROUP(gpu) { bench_skip("every row", "cuda.h was not found when this was built"); }
