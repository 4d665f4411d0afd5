#include <dlfcn.h>

#include "host/child.h"

static infiniStatus_t synchronize(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers;
    (void)args;
    return infinirtStreamSynchronize(stream);
}

static void expect_ranges(const char *expected) {
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){.name = "attention", .run = synchronize}, NULL, 0,
                               NULL, 0, NULL));
    assert_fails(infinirtStreamCreate(NULL), INFINI_STATUS_NULL_POINTER, "stream");
    assert_string_equal(dlsym(dlopen(PROFILER_PATH, RTLD_NOW), "mock_ranges"), expected);
}

static const char nested[] =
    "infinirtLaunchOp(attention(infinirtStreamSynchronize()))infinirtStreamCreate()";

static void named_by_variable(void) {
    setenv("NVTX_INJECTION64_PATH", PROFILER_PATH, 1);
    expect_ranges(nested);
}

static void already_loaded(void) {
    assert_non_null(dlopen(PROFILER_PATH, RTLD_NOW | RTLD_GLOBAL));
    expect_ranges(nested);
}

static void missing(void) {
    setenv("NVTX_INJECTION64_PATH", PROFILER_PATH ".missing", 1);
    expect_ranges("");
}

TEST(a_profiler_named_by_the_variable_gets_nested_ranges) {
    assert_child_passes(named_by_variable);
}

TEST(so_does_one_that_is_already_loaded) { assert_child_passes(already_loaded); }

TEST(a_missing_profiler_does_not_stop_the_library) { assert_child_passes(missing); }

int main(void) {
    unsetenv("NVTX_INJECTION64_PATH");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profiler_named_by_the_variable_gets_nested_ranges),
        cmocka_unit_test(so_does_one_that_is_already_loaded),
        cmocka_unit_test(a_missing_profiler_does_not_stop_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
