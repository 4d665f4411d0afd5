/* The kernels as loops over blocks. The build compiles this once for each instruction set, and
 * gives each its own TABLE and VECTOR. */
#define KERNEL static inline __attribute__((always_inline))
#define LANES 1
#define LANE 0
KERNEL float lane_sum(float value) { return value; }
KERNEL float lane_max(float value) { return value; }
#include "kernels.h"

#define DEFINE_LOOP(name)                                                                          \
    static void name##_loop(const void *args, size_t first, size_t end) {                          \
        for (size_t block = first; block < end; block++) {                                         \
            name(args, block);                                                                     \
        }                                                                                          \
    }
KERNELS(DEFINE_LOOP)

#define LOOP(name) name##_loop,
const infinirtCpuKernelFn_t TABLE[KERNEL_COUNT] = {KERNELS(LOOP)};
