// The kernels on NVIDIA GPUs, one warp to a block. The runtime's streams and pointers are CUDA's
// own, so they go straight into <<<>>>.
#include <cmath>
#include <cstdio>

#include <cuda_runtime.h>

#include <infini/rt.h>

extern "C" {
#include "backend.h"
#include "failure.h"
}

#define KERNEL static __device__ __forceinline__
#define LANES 32
#define LANE threadIdx.x
#define VECTOR 1

static constexpr unsigned whole_warp = 0xffffffff;

KERNEL float lane_sum(float value) {
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(whole_warp, value, distance);
    }
    return value;
}

KERNEL float lane_max(float value) {
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        value = fmaxf(value, __shfl_xor_sync(whole_warp, value, distance));
    }
    return value;
}

#include "kernels.h"

#define DEFINE_GRID(name)                                                                          \
    static __global__ void name##_grid(const kernel_args args) { name(&args, blockIdx.x); }
KERNELS(DEFINE_GRID)

// Fails early if the driver is too old for this toolkit or the GPU has no code in this build.
static bool cuda_open() {
    cudaFuncAttributes attributes;
    cudaError_t error = cudaFuncGetAttributes(&attributes, gemm_grid);
    return error == cudaSuccess || FAIL("CUDA kernels cannot run: %s", cudaGetErrorString(error));
}

static void cuda_close() {}

static infiniStatus_t cuda_launch(kernel_id kernel, uint32_t blocks, const kernel_args *args,
                                  infinirtStream_t stream) {
#define LAUNCH(name)                                                                               \
    if (kernel == KERNEL_##name) {                                                                 \
        name##_grid<<<blocks, LANES, 0, static_cast<cudaStream_t>(stream)>>>(*args);               \
    }
    KERNELS(LAUNCH)
    cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess) {
        // The runtime will name the operation, but only a status gets back to it.
        std::fprintf(stderr, "decode: %s\n", cudaGetErrorString(error));
        return INFINI_STATUS_INTERNAL_ERROR;
    }
    return INFINI_STATUS_SUCCESS;
}

const backend cuda_backend = {"nvidia", cuda_open, cuda_close, cuda_launch};
