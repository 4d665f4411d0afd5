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
    (void)(__typeof__(api.StreamGetCaptureInfo))hipStreamGetCaptureInfo_v2;
    SAME_SHAPE(, PointerGetAttribute, (void *, int, const void *))
    SAME_SHAPE(, MemGetAddressRange, (void **, size_t *, const void *))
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
    assert_int_equal(HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, HIP_POINTER_PLACE);
    assert_int_equal(HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, HIP_POINTER_DEVICE);
}

TEST(the_library_exports_the_calls) {
    assert_exports("LaunchHostFunc", /* not in 5.2, which has StreamAddCallback */
                   NAMES("HostMalloc", "HostFree", "StreamAddCallback", "ModuleLoadData",
                         "ModuleUnload", "ModuleGetFunction", "ModuleLaunchKernel", "GetErrorName",
                         "GetErrorString", "RuntimeGetVersion", "StreamGetCaptureInfo_v2"));
    if (getenv("RUNTIME_LIBRARY")) { /* HIP 6 */
        assert_exports("", NAMES("StreamGetDevice", "PointerGetAttribute", "MemGetAddressRange",
                                 "UserObjectCreate", "UserObjectRelease", "GraphRetainUserObject",
                                 "GraphInstantiateWithFlags"));
    }
}

TEST(no_device_is_reported_cleanly) { assert_no_device("amd", "hipGetDeviceCount: hipError"); }

int main(void) { return RUN_RUNTIME_TESTS(); }
