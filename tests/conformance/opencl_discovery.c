/* Which devices the OpenCL plugin offers, on a mock ICD loader. */
#include <sys/stat.h>
#include <unistd.h>

#include "run_tool.h"

#define ON_MOCK(setting) LIST("INFINI_RT_DEVICES=opencl", "LD_LIBRARY_PATH=" MOCK_FOLDER, setting)

static const char *opencl_says(const char *const *settings, const char *key) {
    return json_text(json_find(run_info_json(settings), "types", "name", "opencl"), key);
}

TEST(cards_come_first_and_need_shared_virtual_memory) {
    const char *log = opencl_says(ON_MOCK("MUSA_ROOT=" MOCK_FOLDER "/absent"), "search_log");
    assert_contains(log, "Moore card: is opencl:0\n");
    assert_contains(log, "Old card: left out, as it has no shared virtual memory\n");
    assert_contains(log, "Other card: is opencl:1\n");
    assert_contains(log, "Emulator: is opencl:2\n");
    assert_contains(log, "vendor number: is opencl:3\n");
    assert_null(strstr(log, "opencl:4")); /* a device of two types is offered once */
}

TEST(card_with_its_vendors_library_is_left_to_that_plugin) {
    mkdir(MOCK_FOLDER "/musa", 0777);
    mkdir(MOCK_FOLDER "/musa/lib", 0777);
    unlink(MOCK_FOLDER "/musa/lib/libmusart.so");
    assert_int_equal(symlink(MOCK, MOCK_FOLDER "/musa/lib/libmusart.so"), 0);
    const char *log = opencl_says(ON_MOCK("MUSA_ROOT=" MOCK_FOLDER "/musa"), "search_log");
    assert_contains(log, "Moore card: left to the moore plugin\n");
    assert_contains(log, "Other card: is opencl:0\n");
    assert_contains(log, "vendor number: is opencl:2\n");
}

TEST(loader_without_a_driver_is_no_device) {
    assert_contains(opencl_says(ON_MOCK("MOCK_NO_DRIVER=1"), "reason"), "finds no OpenCL driver");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cards_come_first_and_need_shared_virtual_memory),
        cmocka_unit_test(card_with_its_vendors_library_is_left_to_that_plugin),
        cmocka_unit_test(loader_without_a_driver_is_no_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
