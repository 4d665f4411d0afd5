/* Loading and launching kernels.
 *
 * A kernel is a function that runs over a grid of blocks. On a GPU it comes from a module, which is
 * a piece of the vendor's device code. On the CPU it is a C function. You don't need these calls to
 * use a GPU: an operation may launch its kernels with the vendor's own API. */
#ifndef INFINI_RT_KERNEL_H
#define INFINI_RT_KERNEL_H

#include "types.h"

typedef struct infinirtModule *infinirtModule_t;
typedef struct infinirtKernel *infinirtKernel_t;

/* A CPU kernel. It does the work of the blocks from `first_block` up to, but not including,
 * `end_block`. Blocks are numbered with x changing fastest. Several threads may call it at once,
 * each with a different range. stream.h says what it keeps of the launching thread. */
typedef void (*infinirtCpuKernelFn_t)(const void *args, size_t first_block, size_t end_block);

/* A promise that the kernel's own code waits for the kernel before it, as in CUDA's programmatic
 * dependent launch, so that it may be started early. Devices that cannot do so ignore the flag. */
enum { INFINIRT_LAUNCH_DEPENDENT = 1 };

/* The most bytes of arguments, and the most blocks, in one launch. A vendor may allow fewer. */
enum { INFINIRT_MAX_ARGS_BYTES = 65536, INFINIRT_MAX_GRID = 0x7fffffff };

/* `grid` counts blocks, and `block` counts the threads of each. A dimension that is left 0 counts
 * as 1, except that a `grid[0]` of 0 launches nothing. The CPU uses only `grid`. */
typedef struct {
    uint32_t grid[3], block[3], shared_bytes, flags;
} infinirtLaunchConfig_t;

/* Loads device code (a cubin, PTX, a code object or OpenCL C) for this thread's device. The image
 * is copied, so you may free it on return, and text needs no terminating 0. Loading may wait for
 * all the device's work. */
INFINIRT_API infiniStatus_t infinirtModuleLoad(infinirtModule_t *module, const void *image,
                                               size_t size);
/* Ends the handle, and returns at once. The code stays loaded for as long as a kernel handle, a
 * recording or pending work uses it. It is unloaded by a later call that waits for the whole
 * device. */
INFINIRT_API infiniStatus_t infinirtModuleUnload(infinirtModule_t module);
/* Finds a kernel by its name in the module. Each call makes a new handle, which you end with
 * infinirtKernelDestroy. */
INFINIRT_API infiniStatus_t infinirtModuleGetKernel(infinirtKernel_t *kernel,
                                                    infinirtModule_t module, const char *name);
/* Makes a kernel for CPU streams, whichever device is current. The name is copied, and appears in
 * messages and traces. */
INFINIRT_API infiniStatus_t infinirtKernelCreateCpu(infinirtKernel_t *kernel, const char *name,
                                                    infinirtCpuKernelFn_t fn);
/* Ends the handle. Launches that are already queued or recorded still run. */
INFINIRT_API infiniStatus_t infinirtKernelDestroy(infinirtKernel_t kernel);

/* Launches the kernel in stream order, on a stream of the kernel's device. `args` is copied, so you
 * may change it on return. For a GPU kernel it is a C struct with one field for each parameter.
 *
 * The library cannot tell what memory a kernel uses. So in a recording, the launch comes after all
 * earlier work and before all later work. Launch it from an operation to declare its buffers. */
INFINIRT_API infiniStatus_t infinirtLaunchKernel(infinirtKernel_t kernel,
                                                 const infinirtLaunchConfig_t *config,
                                                 const void *args, size_t args_size,
                                                 infinirtStream_t stream);
/* Does the same, but takes one pointer for each of the kernel's parameters, as cuLaunchKernel does.
 * The values are copied. It fails with INFINI_STATUS_NOT_IMPLEMENTED where the vendor cannot tell
 * the parameters' sizes, which at present is everywhere but NVIDIA with CUDA 12.4 or later. */
INFINIRT_API infiniStatus_t infinirtLaunchKernelParams(infinirtKernel_t kernel,
                                                       const infinirtLaunchConfig_t *config,
                                                       void *const *params,
                                                       infinirtStream_t stream);

#endif
