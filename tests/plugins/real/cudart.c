/* The CUDA-shaped implementation against NVIDIA's real runtime. */
#include <cuda_runtime_api.h>

#define REAL(name) cuda##name
#include "runtime.h"

static int allocate(void **ptr, size_t size, int zero UNUSED) { return cudaMalloc(ptr, size); }

static int allocate_host(void **ptr, size_t size, unsigned zero UNUSED) {
    return cudaMallocHost(ptr, size);
}

static int instantiate(void **exec, void *graph, void *null, char *log UNUSED, size_t zero UNUSED) {
    return cudaGraphInstantiateWithFlags((cudaGraphExec_t *)exec, graph, (uintptr_t)null);
}

/* Never called, so that the library need not be linked. */
UNUSED static void declarations_agree(void){
#define cudaMalloc allocate
#define cudaMallocHost allocate_host
#define cudaGraphInstantiate instantiate
#define cudaDeviceGetName NULL
#define cudaDeviceTotalMem NULL
    RUNTIME_CALLS(SAME_SHAPE) SAME_SHAPE(, GraphExecUpdate, (void *, void *, void *))}

TEST(facts_are_the_headers) {
    assert_attributes((attribute_ids){
        ATTRIBUTE(cudaDevAttrMultiProcessorCount), ATTRIBUTE(cudaDevAttrWarpSize),
        ATTRIBUTE(cudaDevAttrMaxThreadsPerBlock), ATTRIBUTE(cudaDevAttrMaxSharedMemoryPerBlock),
        ATTRIBUTE(cudaDevAttrComputeCapabilityMajor),
        ATTRIBUTE(cudaDevAttrComputeCapabilityMinor)});
    assert_int_equal(offsetof(struct cudaDeviceProp, name), 0);
    assert_true(sizeof(struct cudaDeviceProp) <= MAX_PROPERTIES_BYTES);
    assert_true(sizeof(cudaGraphExecUpdateResultInfo) <= sizeof((update_answer){0}.details));
}

TEST(the_library_exports_the_calls) {
    assert_exports(
        "DeviceGetName DeviceTotalMem",
        NAMES("GraphInstantiateWithFlags", "GraphExecUpdate", "GetErrorName", "GetErrorString"));
}

TEST(no_device_is_reported_cleanly) { assert_no_device("cudart", "cudaGetDeviceCount: cudaError"); }

int main(void) { return RUN_RUNTIME_TESTS(); }
