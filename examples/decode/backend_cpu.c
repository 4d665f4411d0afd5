/* The kernels on the runtime's thread pool. */
#include "failure.h"

#define KERNEL static inline
#define LANES 1
#define LANE 0
#define VECTOR 16
#define lane_sum(value) (value)
#define lane_max(value) (value)
#include "kernels.h"

#define DEFINE_LOOP(name)                                                                          \
    static void name##_loop(const void *args, size_t first, size_t end) {                          \
        for (size_t block = first; block < end; block++) {                                         \
            name(args, block);                                                                     \
        }                                                                                          \
    }
KERNELS(DEFINE_LOOP)

#define LOOP(name) name##_loop,
const infinirtCpuKernelFn_t cpu_kernels[KERNEL_COUNT] = {KERNELS(LOOP)};

static infinirtKernel_t handles[KERNEL_COUNT];

static bool cpu_open(void) {
#define NAME(name) #name,
    static const char *const names[] = {KERNELS(NAME)};
    for (int i = 0; i < KERNEL_COUNT; i++) {
        if (!succeeded(infinirtKernelCreateCpu(&handles[i], names[i], cpu_kernels[i]))) {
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
