/* The AMD plugin against real HIP. */
#define __HIP_PLATFORM_AMD__ /* NOLINT(bugprone-reserved-identifier) */
#include <hip/hip_runtime_api.h>

#define REAL(name) hip##name
#include "runtime.h"

static int allocate(void **ptr, size_t size, int zero UNUSED) { return hipMalloc(ptr, size); }

/* Never called, so that the library need not be linked. */
UNUSED static void declarations_agree(void) {
#define hipMalloc allocate
#define hipMallocHost hipHostMalloc
#define hipFreeHost hipHostFree
    RUNTIME_CALLS(SAME_SHAPE)
    (void)(__typeof__(api.GraphExecUpdate))hipGraphExecUpdate;
    (void)(__typeof__(api.ModuleUnload))hipModuleUnload;
    (void)(__typeof__(api.ModuleGetFunction))hipModuleGetFunction;
    (void)(cuda_family_launcher)hipModuleLaunchKernel;
    SAME_SHAPE(, ModuleLoadData, (void **, const void *))
    SAME_SHAPE(, StreamAddCallback, (void *, void (*)(void *, int, void *), void *, unsigned))
    SAME_SHAPE(, GraphInstantiateWithFlags, (void **, void *, size_t))
}

TEST(facts_are_the_headers) {
    assert_attributes((attribute_ids){ATTRIBUTE(hipDeviceAttributeMultiprocessorCount),
                                      ATTRIBUTE(hipDeviceAttributeWarpSize),
                                      ATTRIBUTE(hipDeviceAttributeMaxThreadsPerBlock),
                                      ATTRIBUTE(hipDeviceAttributeMaxSharedMemoryPerBlock),
                                      ATTRIBUTE(hipDeviceAttributeComputeCapabilityMajor),
                                      ATTRIBUTE(hipDeviceAttributeComputeCapabilityMinor)});
    assert_ptr_equal(HIP_LAUNCH_PARAM_END, (uintptr_t)HIP_LIST_END);
}

TEST(the_library_exports_the_calls) {
    assert_exports("LaunchHostFunc", /* not in 5.2, which has StreamAddCallback */
                   NAMES("HostMalloc", "HostFree", "StreamAddCallback", "GraphExecUpdate",
                         "ModuleLoadData", "ModuleUnload", "ModuleGetFunction",
                         "ModuleLaunchKernel", "GetErrorName", "GetErrorString"));
}

TEST(no_device_is_reported_cleanly) { assert_no_device("amd", "hipGetDeviceCount: hipError"); }

int main(void) { return RUN_RUNTIME_TESTS(); }
