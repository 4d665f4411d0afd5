/* Modules and kernel launch. */
#ifndef INFINI_RT_KERNEL_H
#define INFINI_RT_KERNEL_H

#include "types.h"

typedef struct infinirtModule *infinirtModule_t;
typedef struct infinirtKernel *infinirtKernel_t;

/* Called for disjoint ranges of the grid's blocks (x fastest), from any thread. */
typedef void (*infinirtCpuKernelFn_t)(const void *args, size_t first_block, size_t end_block);

/* The kernel itself waits for the one before it (CUDA's programmatic dependent launch), so it may
 * start early. Devices that cannot overlap launches ignore it. */
enum { INFINIRT_LAUNCH_DEPENDENT = 1 };

enum { INFINIRT_MAX_ARGS_BYTES = 65536, INFINIRT_MAX_GRID = 0x7fffffff };

/* 0 stands for 1, except that grid[0] == 0 launches nothing. */
typedef struct {
    uint32_t grid[3], block[3], shared_bytes, flags;
} infinirtLaunchConfig_t;

/* Loads a vendor's image (cubin, PTX, code object, OpenCL C) for the current device. The image is
 * consumed by the call, and text needs no terminator. Loading may wait for the whole device. */
INFINIRT_API infiniStatus_t infinirtModuleLoad(infinirtModule_t *module, const void *image,
                                               size_t size);
/* The code stays loaded while a kernel handle, a recording or pending work uses it. This call
 * does not wait: the code goes at a later call that waits for the whole device. */
INFINIRT_API infiniStatus_t infinirtModuleUnload(infinirtModule_t module);
/* Each call makes a handle for infinirtKernelDestroy. */
INFINIRT_API infiniStatus_t infinirtModuleGetKernel(infinirtKernel_t *kernel,
                                                    infinirtModule_t module, const char *name);
/* A kernel for CPU streams, whatever device is current. The name is copied. */
INFINIRT_API infiniStatus_t infinirtKernelCreateCpu(infinirtKernel_t *kernel, const char *name,
                                                    infinirtCpuKernelFn_t fn);
/* Queued and recorded launches still run. */
INFINIRT_API infiniStatus_t infinirtKernelDestroy(infinirtKernel_t kernel);

/* `args` is consumed by the call. A GPU kernel takes it as its parameters, laid out as a C struct
 * of them. A recorded launch declares nothing, so it is ordered against everything. */
INFINIRT_API infiniStatus_t infinirtLaunchKernel(infinirtKernel_t kernel,
                                                 const infinirtLaunchConfig_t *config,
                                                 const void *args, size_t args_size,
                                                 infinirtStream_t stream);
/* The same with one pointer for each of the kernel's parameters, as CUDA's launches take them. The
 * values are consumed by the call. Unsupported where the vendor cannot tell their sizes. */
INFINIRT_API infiniStatus_t infinirtLaunchKernelParams(infinirtKernel_t kernel,
                                                       const infinirtLaunchConfig_t *config,
                                                       void *const *params,
                                                       infinirtStream_t stream);

#endif
