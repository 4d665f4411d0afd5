/* What the rows for NVIDIA GPUs share. Both sides of a row use the same stream, kernels and memory,
 * ours through the library and the peer through the driver. */
#ifndef BENCH_GPU_H
#define BENCH_GPU_H

#include <cuda.h>

#include "harness.h"

/* clang-format off */
#define DRIVER_CALLS(X) \
    X(cuModuleLoadData) X(cuModuleGetFunction) X(cuLaunchKernel) X(cuCtxSynchronize) \
    X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
    X(cuStreamCreate) X(cuMemHostAlloc) \
    X(cuEventCreate) X(cuEventRecord) X(cuEventQuery) \
    X(cuMemsetD8Async) X(cuMemcpyAsync) X(cuMemcpyDtoDAsync) X(cuMemcpyHtoD) \
    X(cuMemAllocAsync) X(cuMemFreeAsync) X(cuDeviceGetDefaultMemPool) X(cuMemPoolSetAttribute) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) \
    X(cuGraphExecUpdate) X(cuGraphDestroy) X(cuMemcpyDtoHAsync)
/* clang-format on */

/* The macros of cuda.h turn these names into the versioned ones, here and where they are used. */
#define DRIVER_FIELD(name) __typeof__(name) *(name);
extern struct driver { DRIVER_CALLS(DRIVER_FIELD) } driver;

#define SYMBOL_TEXT(symbol) #symbol
#define SYMBOL_OF(name) SYMBOL_TEXT(name)
void *driver_symbol(const char *symbol); /* NULL if the driver lacks it */

void driver_check(CUresult result, const char *call);
#define DRIVER(call) driver_check(driver.call, #call)

typedef struct {
    infinirtKernel_t ours;
    CUfunction native;
} gpu_kernel;

extern struct gpu {
    infinirtDeviceProperties_t properties;
    infinirtStream_t stream;
    gpu_kernel axpb, spin;
    bool simulated;
} gpu;

extern const char dependent_ptx[];

/* Chooses nvidia:0. Without one it lists the group as not measured, and returns false. */
bool gpu_open(void);
gpu_kernel gpu_load(const char *ptx, const char *name);
void *gpu_allocate(size_t size);
void gpu_wait(void);

/* Add to a word of device memory, in a kernel of one thread. */
infiniStatus_t add(infinirtKernel_t kernel, uint32_t flags, void *word, uint32_t amount,
                   void *stream);
void add_natively(void *word, uint32_t amount);
uint32_t gpu_read(const void *word);

/* For a side's `timed`: the time that `side->run` takes to return, on a stream that is idle. */
double gpu_host_time(void *side, size_t repetitions);

/* Does the side's work once. */
void run_once(const bench_side *side);

/* Passes each side to `verify`, if there is one, and then measures the row. A simulator's times
 * mean nothing, so there the row is only verified. */
void gpu_compare(bench_row row, bench_side ours, bench_side peer,
                 void (*verify)(const bench_side *side));

/* A row with the driver calls that the side's work makes, and `limit` as its goal if that is not 0.
 * Only the simulator counts them. */
void gpu_count_calls(const char *name, bench_side side, double limit);

#endif
