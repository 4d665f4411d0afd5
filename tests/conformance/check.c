/* `infinirt check`: what it runs, and what it makes of a broken plugin. */
#include "run_tool.h"

#define TWO_CASES "event.synchronising_waits,stream.work_runs_in_order"

TEST(filter_chooses_cases) {
    run_tool(0, CPU_ONLY, LIST("check", "--list", "--filter", "Memory.nothing, copy.nothing,"));
    assert_string_equal(tool_out, "copy.nothing_is_fine\nmemory.nothing_is_fine\n");
    run_tool(0, CPU_ONLY,
             LIST("check", " CPU:0 ", "-v", "--filter", "copy.nothing,cpu_peer.ordinary"));
    assert_contains(tool_out, "\n  pass  copy.nothing_is_fine\n"
                              "  skip  cpu_peer.ordinary_copies_cross_too: it does not apply to "
                              "the CPU\n1 passed, 0 failed, 1 skipped\n");
}

TEST(without_a_device_each_type_present_is_checked) {
    run_tool(0, LIST("INFINI_RT_ROOT=" PREFIX, "INFINI_RT_DEVICES=cpu,skeleton"),
             LIST("check", "--filter", "capture.empty"));
    assert_contains(tool_out, "cpu:0  ");
    assert_contains(tool_out, "\nskeleton:0  ");
    assert_contains(tool_out, ": it needs the capability capture\n1 passed, 0 failed, 1 skipped\n");
}

TEST(check_mode_in_the_environment_fails_nothing) {
    run_tool(0, LIST("INFINI_RT_CHECK=1"), LIST("check", "cpu", "--filter", "lifetime.pending"));
}

TEST(absent_device_is_not_a_pass) {
    run_tool(3, LIST("INFINI_RT_ROOT=" PREFIX), LIST("check", "nvidia"));
    assert_contains(tool_err, "there is no nvidia device: ");
    run_tool(3, LIST("INFINI_RT_ROOT=" PREFIX), LIST("check", "skeleton:2"));
    assert_contains(tool_err, "the last is skeleton:1");
    run_tool(0, LIST("INFINI_RT_ROOT=" PREFIX), LIST("check", "skeleton:1", "--filter", "peer."));
    assert_contains(tool_out, "skeleton:1  Skeleton device 1");
}

TEST(wrong_result_fails_its_case_alone) {
    run_tool(1, ALTERED(SKELETON_PLUGIN, "short_copy"),
             LIST("check", "altered", "--filter", "copy.blocking_with_pinned,copy.rows"));
    assert_contains(tool_out, "FAIL  copy.blocking_with_pinned_memory: ");
    assert_contains(tool_out, "byte 261 of 271 is 0x00");
    assert_contains(tool_out, "\n1 passed, 1 failed, 0 skipped\n");
}

TEST(crash_fails_its_case_alone) {
    run_tool(1, ALTERED(SKELETON_PLUGIN, "crash"), LIST("check", "altered", "--filter", TWO_CASES));
    assert_contains(tool_out, "killed by signal 9");
    assert_contains(tool_out, "\n1 passed, 1 failed, 0 skipped\n");
}

TEST(bad_exit_fails) {
    run_tool(1, ALTERED(SKELETON_PLUGIN, "bad_exit"),
             LIST("check", "altered", "--filter", TWO_CASES));
    assert_contains(tool_out, "exited with status 7\n2 passed, 1 failed, 0 skipped\n");
}

TEST(device_that_does_not_open_fails) {
    run_tool(1, ALTERED(SKELETON_PLUGIN, "no_open"),
             LIST("check", "altered", "--filter", TWO_CASES));
    assert_contains(tool_out, "the card is unplugged");
    assert_contains(tool_out, "\n0 passed, 1 failed, 2 skipped\n");
}

TEST(hang_ends_at_the_time_limit) {
    run_tool(1, ALTERED(SKELETON_PLUGIN, "hang"),
             LIST("check", "altered", "--timeout", "1", "--filter", "stream.work_runs_in_order"));
    assert_contains(tool_out, "no answer within 1 s\n0 passed, 1 failed");
    run_tool(1, ALTERED(SKELETON_PLUGIN, "hang_at_start"),
             LIST("check", "altered", "--timeout", "1"));
    assert_contains(tool_out, "(opening the device): no answer within 1 s");
}

TEST(slots_past_a_short_table_are_not_read) {
    const char *cases =
        "copy.rows,copy.fills,peer.calls,peer.streams,peer.copies_cross,peer.ordinary,record.runs";
    run_tool(0, ALTERED(SKELETON_PLUGIN, "short_table"),
             LIST("check", "altered", "--filter", cases));
    assert_contains(tool_out, " 0 failed, 0 skipped\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filter_chooses_cases),
        cmocka_unit_test(without_a_device_each_type_present_is_checked),
        cmocka_unit_test(check_mode_in_the_environment_fails_nothing),
        cmocka_unit_test(absent_device_is_not_a_pass),
        cmocka_unit_test(wrong_result_fails_its_case_alone),
        cmocka_unit_test(crash_fails_its_case_alone),
        cmocka_unit_test(bad_exit_fails),
        cmocka_unit_test(device_that_does_not_open_fails),
        cmocka_unit_test(hang_ends_at_the_time_limit),
        cmocka_unit_test(slots_past_a_short_table_are_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
