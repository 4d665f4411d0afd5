/* The NVIDIA plugin against the toolkit's header, link stub and assembler. */
#include <dlfcn.h>
#include <stdio.h>

/* Declares every exported name with its own signature, and maps none to a newer one. */
#define __CUDA_API_VERSION_INTERNAL /* NOLINT(bugprone-reserved-identifier) */
#include <cuda.h>

#include "common/cuda_family.h"
#include "nvidia/driver_list.h"
#include "nvidia/own_ptx.h"
#include "nvidia_layout.h"
#include "support/testing.h"

#define SAME_TYPE(need, name, parameters)                                                          \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), CUresult parameters), #name);
#define SAME_VALUE(name, value) _Static_assert((int)(name) == (int)(value), #name);
DRIVER_CALLS(SAME_TYPE)
DRIVER_CONSTANTS(SAME_VALUE)
SAME_VALUE(CU_STREAM_CAPTURE_MODE_GLOBAL, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL)
SAME_VALUE(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL)
SAME_VALUE(CU_STREAM_CAPTURE_MODE_RELAXED, INFINIRT_STREAM_CAPTURE_MODE_RELAXED)
SAME_VALUE(CU_STREAM_CAPTURE_STATUS_NONE, INFINIRT_CAPTURE_NONE)
SAME_VALUE(CU_STREAM_CAPTURE_STATUS_ACTIVE, INFINIRT_CAPTURE_ACTIVE)
SAME_VALUE(CU_STREAM_CAPTURE_STATUS_INVALIDATED, INFINIRT_CAPTURE_INVALIDATED)
SAME_VALUE(CUDA_ERROR_INVALID_CONTEXT, CUDA_FAMILY_NO_CONTEXT)

TEST(structs_are_laid_out_as_in_the_header) {
    static const measurement theirs[] = {MEASUREMENTS};
    for (size_t i = 0; i < COUNT_OF(theirs); ++i) {
        if (theirs[i].offset != our_layout[i].offset || theirs[i].size != our_layout[i].size) {
            fail_msg("%s differs", theirs[i].name);
        }
    }
}

TEST(packed_arguments_use_the_headers_markers) {
    void **extra = PACKED_ARGUMENTS(NULL, NULL, CU_LAUNCH_PARAM_END_AS_INT);
    assert_ptr_equal(extra[0], CU_LAUNCH_PARAM_BUFFER_POINTER);
    assert_ptr_equal(extra[2], CU_LAUNCH_PARAM_BUFFER_SIZE);
}

/* After each of these the context is unusable. */
TEST(exactly_the_sticky_errors_lose_the_device) {
    static const CUresult sticky[] = {
        CUDA_ERROR_ECC_UNCORRECTABLE,
        CUDA_ERROR_NVLINK_UNCORRECTABLE,
        CUDA_ERROR_CONTAINED,
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_CONTEXT_IS_DESTROYED,
        CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_INVALID_ADDRESS_SPACE,
        CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED,
        CUDA_ERROR_TENSOR_MEMORY_LEAK,
        CUDA_ERROR_MPS_CLIENT_TERMINATED,
        CUDA_ERROR_EXTERNAL_DEVICE,
    };
    size_t next = 0;
    for (int code = 1; code <= CUDA_ERROR_UNKNOWN; ++code) {
        bool is_sticky = next < COUNT_OF(sticky) && (int)sticky[next] == code;
        assert_int_equal(cuda_family_status(code) == INFINI_STATUS_DEVICE_LOST, is_sticky);
        next += is_sticky;
    }
    assert_int_equal(next, COUNT_OF(sticky));
}

TEST(the_link_stub_is_not_a_device) {
    infinirtDeviceTypeInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtGetDeviceTypeInfo(INFINI_DEVICE_NVIDIA, &info));
    assert_non_null(strstr(info.search_log, "/stub/libcuda.so.1: it is the toolkit's link stub"));
    /* A real driver, further along the path, is still found. */
    assert_true(info.device_count == 0 || strstr(info.search_log, "libcuda.so.1: loaded"));
}

TEST(the_link_stub_exports_every_name) {
#define NAME(need, name, parameters) #name,
    static const char *const names[] = {DRIVER_CALLS(NAME) "cuEventElapsedTime"};
    void *stub = dlopen("libcuda.so.1", RTLD_NOW);
    assert_non_null(stub);
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        if (!dlsym(stub, names[i])) {
            fail_msg("%s is not exported", names[i]);
        }
    }
}

static void assert_assembles(const char *ptx) {
    FILE *source = fopen("own.ptx", "w");
    assert_non_null(source);
    fputs(ptx, source);
    assert_int_equal(fclose(source), 0);
    assert_int_equal(system("'" PTXAS "' --warning-as-error --gpu-name sm_90 own.ptx -o own.cubin"),
                     0);
}

TEST(the_plugins_own_kernels_assemble) {
    _Static_assert(sizeof(infinirtCopy_t) == 24 && offsetof(infinirtCopy_t, src) == 8 &&
                       offsetof(infinirtCopy_t, size) == 16,
                   "the list kernel has these offsets built in");
    assert_assembles(PTX_HEADER COPY_LIST_PTX LOOP_ARM_PTX);
    assert_assembles(PTX_HEADER LOOP_DECIDE_PTX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(structs_are_laid_out_as_in_the_header),
        cmocka_unit_test(packed_arguments_use_the_headers_markers),
        cmocka_unit_test(exactly_the_sticky_errors_lose_the_device),
        cmocka_unit_test(the_link_stub_is_not_a_device),
        cmocka_unit_test(the_link_stub_exports_every_name),
        cmocka_unit_test(the_plugins_own_kernels_assemble),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
