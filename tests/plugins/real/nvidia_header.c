/* The NVIDIA plugin's declarations against one release's cuda.h. */
/* Declares every exported name with its own signature, and maps none to a newer one. */
#define __CUDA_API_VERSION_INTERNAL /* NOLINT(bugprone-reserved-identifier) */
#include <cuda.h>

#include "common/cuda_family.h"
#include "nvidia/driver_list.h"
#include "nvidia_layout.h"
#include "support/testing.h"

#define SAME_TYPE(need, name, parameters)                                                          \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), CUresult parameters), #name);
#define SAME_VALUE(name, value) _Static_assert((int)(name) == (int)(value), #name);
CALLS_OF_CUDA_11(SAME_TYPE)
CONSTANTS_OF_CUDA_11(SAME_VALUE)
#if CUDA_VERSION >= 12080
DRIVER_CALLS(SAME_TYPE)
DRIVER_CONSTANTS(SAME_VALUE)
#define KNOWN_MEASUREMENTS MEASUREMENTS
#else
#define KNOWN_MEASUREMENTS MEASUREMENTS_OF_CUDA_11
#endif
SAME_VALUE(CU_STREAM_CAPTURE_MODE_GLOBAL, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL)
SAME_VALUE(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL)
SAME_VALUE(CU_STREAM_CAPTURE_MODE_RELAXED, INFINIRT_STREAM_CAPTURE_MODE_RELAXED)
SAME_VALUE(CU_STREAM_CAPTURE_STATUS_NONE, INFINIRT_CAPTURE_NONE)
SAME_VALUE(CU_STREAM_CAPTURE_STATUS_ACTIVE, INFINIRT_CAPTURE_ACTIVE)
SAME_VALUE(CU_STREAM_CAPTURE_STATUS_INVALIDATED, INFINIRT_CAPTURE_INVALIDATED)
SAME_VALUE(CUDA_ERROR_INVALID_CONTEXT, CUDA_FAMILY_NO_CONTEXT)

TEST(structs_are_laid_out_as_in_the_header) {
    static const measurement theirs[] = {KNOWN_MEASUREMENTS};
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(structs_are_laid_out_as_in_the_header),
        cmocka_unit_test(packed_arguments_use_the_headers_markers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
