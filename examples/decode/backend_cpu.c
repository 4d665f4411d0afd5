/* The kernels on the runtime's thread pool. */
#include "backend.h"
#include "failure.h"

const infinirtCpuKernelFn_t *cpu_kernels(void) {
#ifdef DECODE_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return avx2_kernels;
    }
#endif
    return portable_kernels;
}

static infinirtKernel_t handles[KERNEL_COUNT];

static bool cpu_open(void) {
#define NAME(name) #name,
    static const char *const names[] = {KERNELS(NAME)};
    for (int i = 0; i < KERNEL_COUNT; i++) {
        if (!succeeded(infinirtKernelCreateCpu(&handles[i], names[i], cpu_kernels()[i]))) {
            return false;
        }
    }
    return true;
}

static void cpu_close(void) {
    for (int i = 0; i < KERNEL_COUNT && handles[i]; i++) {
        infinirtKernelDestroy(handles[i]);
        handles[i] = NULL;
    }
}

static infiniStatus_t cpu_launch(kernel_id kernel, uint32_t blocks, const kernel_args *args,
                                 infinirtStream_t stream) {
    infinirtLaunchConfig_t config = {.grid = {blocks}};
    return infinirtLaunchKernel(handles[kernel], &config, args, sizeof *args, stream);
}

const backend cpu_backend = {"cpu", cpu_open, cpu_close, cpu_launch};
