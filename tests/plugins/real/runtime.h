/* A CUDA-shaped plugin against its vendor's real header and library. The including file defines
 * REAL(name), the vendor's spelling of a name, and includes the header. */
#ifndef TESTS_REAL_RUNTIME_H
#define TESTS_REAL_RUNTIME_H

#include <dlfcn.h>
#include <stdio.h>

#include "common/cuda_family.h"
#include "cuda_shaped/cuda_shaped.h"
#include "support/testing.h"

/* The cast is refused unless the arguments agree in number and in how they are passed. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type */
#define SAME_SHAPE(need, name, parameters) (void)(int(*) parameters)REAL(name);
#define SAME_VALUE(name, value) assert_int_equal(REAL(name), value)

static const cuda_shape *const shape = this_vendor.shapes;

TEST(shared_values_are_the_headers) {
    SAME_VALUE(MemcpyHostToDevice, INFINIRT_MEMCPY_H2D);
    SAME_VALUE(MemcpyDeviceToHost, INFINIRT_MEMCPY_D2H);
    SAME_VALUE(MemcpyDeviceToDevice, INFINIRT_MEMCPY_D2D);
    SAME_VALUE(StreamNonBlocking, INFINIRT_STREAM_NON_BLOCKING);
    SAME_VALUE(EventBlockingSync, CUDA_FAMILY_EVENT_BLOCKING);
    SAME_VALUE(EventDisableTiming, CUDA_FAMILY_EVENT_UNTIMED);
    SAME_VALUE(ErrorNotReady, CUDA_FAMILY_NOT_READY);
    SAME_VALUE(StreamCaptureModeGlobal, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    SAME_VALUE(StreamCaptureModeThreadLocal, INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    SAME_VALUE(StreamCaptureModeRelaxed, INFINIRT_STREAM_CAPTURE_MODE_RELAXED);
    SAME_VALUE(StreamCaptureStatusActive, INFINIRT_CAPTURE_ACTIVE);
    SAME_VALUE(StreamCaptureStatusInvalidated, INFINIRT_CAPTURE_INVALIDATED);
    assert_int_equal(cuda_family_status(REAL(ErrorMemoryAllocation)), INFINI_STATUS_OUT_OF_MEMORY);
    assert_int_equal(cuda_family_status(REAL(ErrorIllegalAddress)), INFINI_STATUS_DEVICE_LOST);
    assert_int_equal(cuda_family_status(REAL(ErrorNoDevice)), INFINI_STATUS_DEVICE_NOT_FOUND);
}

static void assert_attributes(attribute_ids theirs) {
    assert_memory_equal(&shape->attributes, &theirs, sizeof theirs);
}

/* Every listed call but those in `absent`, and those in `others`. */
static void assert_exports(const char *absent, const char *const *others) {
#define NAME(need, name, parameters) #name,
    static const char *const listed[] = {RUNTIME_CALLS(NAME) NULL};
    const char *other_release = getenv("RUNTIME_LIBRARY");
    void *runtime = dlopen(other_release ? other_release : RUNTIME_LIBRARY, RTLD_NOW), *address;
    assert_non_null(runtime);
    for (int list = 0; list < 2; ++list) {
        FOR_EACH_NAME(name, list ? others : listed) {
            if (!strstr(absent, *name) && !symbol_bind(runtime, shape->prefix, *name, &address)) {
                fail_msg("%s%s is not exported", shape->prefix, *name);
            }
        }
    }
}

/* The test's environment hides any GPU that the machine has. */
static void assert_no_device(const char *plugin, const char *failed_call) {
    infiniDevice_t type;
    infinirtDeviceTypeInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtGetDeviceTypeByName(plugin, &type));
    assert_ok(infinirtGetDeviceTypeInfo(type, &info));
    assert_int_equal(info.device_count, 0);
    assert_fails(infinirtSetDevice(type, 0), INFINI_STATUS_DEVICE_NOT_FOUND, failed_call);
}

/* The including file defines the last three. */
#define RUN_RUNTIME_TESTS()                                                                        \
    cmocka_run_group_tests(                                                                        \
        ((const struct CMUnitTest[]){cmocka_unit_test(shared_values_are_the_headers),              \
                                     cmocka_unit_test(facts_are_the_headers),                      \
                                     cmocka_unit_test(no_device_is_reported_cleanly),              \
                                     cmocka_unit_test(the_library_exports_the_calls)}),            \
        NULL, NULL)

#endif
