/* The tool's command line and `infinirt info`. */
#include "run_tool.h"

#define REPLACED "\xef\xbf\xbd"

static double number(const cJSON *object, const char *key) {
    const cJSON *item = cJSON_GetObjectItem(object, key);
    assert_true(cJSON_IsNumber(item));
    return cJSON_GetNumberValue(item);
}

TEST(help_and_version_succeed) {
    run_tool(0, CPU_ONLY, LIST("--help"));
    assert_contains(tool_out, "infinirt check [DEVICE]");
    run_tool(0, CPU_ONLY, LIST("--version"));
    assert_contains(tool_out, infinirtGetVersion());
}

TEST(bad_usage_is_explained) {
    const struct {
        const char *const *arguments, *message;
    } cases[] = {
        {LIST(NULL), "Usage"},
        {LIST("frobnicate"), "frobnicate"},
        {LIST("info", "--jsno"), "--jsno"},
        {LIST("info", "cpu"), "only --json and --verbose"},
        {LIST("check", "cpu", "cpu"), "one DEVICE"},
        {LIST("check", "nvidai"), "nvidai"},
        {LIST("check", "cpu:"), "such as nvidia"},
        {LIST("check", "cpu:-1"), "such as nvidia"},
        {LIST("check", "cpu:4294967296"), "such as nvidia"},
        {LIST("check", "--timeout", "0"), "--timeout"},
        {LIST("check", "--timeout", "5m"), "5m"},
        {LIST("check", "--filter", "no.such"), "no case matches"},
        {LIST("check", "--module", TOOL), "needs the DEVICE"},
        {LIST("check", "cpu", "--module", "missing.cubin"), "No such file"},
        {LIST("check", "cpu", "--module", PREFIX), "not a regular file"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
        run_tool(2, CPU_ONLY, cases[i].arguments);
        assert_contains(tool_err, cases[i].message);
        assert_string_equal(tool_out, "");
    }
}

TEST(text_lists_devices_and_on_request_the_rest) {
    run_tool(0, LIST("INFINI_RT_ROOT=" PREFIX), LIST("info"));
    assert_contains(tool_out, "\ncpu:0  ");
    assert_contains(tool_out, " GiB free of ");
    assert_contains(tool_out, "\nskeleton:1  Skeleton device 1\n");
    assert_null(strstr(tool_out, "nvidia"));

    run_tool(0, LIST("INFINI_RT_ROOT=" PREFIX), LIST("info", "--verbose"));
    assert_contains(tool_out, "\n  nvidia (type 1): ");
    assert_contains(tool_out, PREFIX "/lib/infinirt/nvidia.so: No such file");
    assert_contains(tool_out, "INFINI_RT_ROOT=" PREFIX "\n");
    assert_contains(tool_out, "INFINI_RT_DEVICES (not set)");
}

TEST(json_agrees_with_the_library) {
    infinirtDeviceProperties_t expected = {.struct_size = sizeof expected};
    assert_ok(infinirtGetDeviceProperties(INFINI_DEVICE_CPU, 0, &expected));
    const cJSON *report = run_info_json(LIST("INFINI_RT_ROOT=" PREFIX));
    assert_string_equal(json_text(report, "version"), infinirtGetVersion());
    const cJSON *cpu = json_find(report, "devices", "type", "cpu");
    assert_string_equal(json_text(cpu, "name"), expected.name);
    assert_int_equal(number(cpu, "total_bytes"), expected.total_bytes);
    assert_in_range(number(cpu, "free_bytes"), 1, expected.total_bytes);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(cpu, "capabilities")),
                     __builtin_popcountll(expected.capabilities));
    assert_true(cJSON_IsNull(cJSON_GetObjectItem(cpu, "error")));

    const cJSON *skeleton = json_find(report, "devices", "type", "skeleton");
    assert_true(cJSON_IsNull(cJSON_GetObjectItem(skeleton, "free_bytes")));
    assert_int_equal(number(json_find(report, "types", "name", "skeleton"), "device_count"), 2);
    assert_contains(json_text(json_find(report, "types", "name", "altered"), "reason"),
                    "ALTERED_BASE names no plugin");
    for (size_t i = 0; infinirtGetVariable(i); ++i) {
        json_find(report, "variables", "name", infinirtGetVariable(i)->name);
    }

    run_tool(0, CPU_ONLY, LIST("info", "--json"));
    cJSON *brief = cJSON_ParseWithOpts(tool_out, NULL, 1);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(brief, "devices")), 1);
    assert_null(cJSON_GetObjectItem(brief, "types"));
    cJSON_Delete(brief);
}

TEST(odd_text_stays_text) {
    const cJSON *report = run_info_json(ALTERED(SKELETON_PLUGIN, "odd_name"));
    assert_string_equal(
        json_text(json_find(report, "devices", "type", "altered"), "name"),
        "a \"b\" \\ \x1b[2J\t\xe5\x8d\xa1 " REPLACED REPLACED REPLACED REPLACED REPLACED REPLACED
        " " REPLACED REPLACED);
    run_tool(0, ALTERED(SKELETON_PLUGIN, "odd_name"), LIST("info"));
    assert_contains(tool_out, "a \"b\" \\ ?[2J?\xe5\x8d\xa1 ?????? ??\n");

    report = run_info_json(LIST("INFINI_RT_ROOT=" PREFIX "/\"],\n\\"));
    assert_string_equal(
        json_text(json_find(report, "variables", "name", "INFINI_RT_ROOT"), "value"),
        PREFIX "/\"],\n\\");
}

TEST(device_that_does_not_open_is_listed_with_the_reason) {
    const cJSON *report = run_info_json(ALTERED(SKELETON_PLUGIN, "no_open"));
    assert_contains(json_text(json_find(report, "devices", "type", "altered"), "error"),
                    "the card is unplugged");
}

TEST(variable_that_makes_no_sense_is_named) {
    run_tool(1, LIST("INFINI_RT_THREADS=many"), LIST("info", "--json"));
    assert_contains(tool_err, "INFINI_RT_THREADS");
    assert_string_equal(tool_out, "");
    run_tool(2, LIST("INFINI_RT_THREADS=many"), LIST("check", "cpu"));
    assert_contains(tool_err, "INFINI_RT_THREADS");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_and_version_succeed),
        cmocka_unit_test(bad_usage_is_explained),
        cmocka_unit_test(text_lists_devices_and_on_request_the_rest),
        cmocka_unit_test(json_agrees_with_the_library),
        cmocka_unit_test(odd_text_stays_text),
        cmocka_unit_test(device_that_does_not_open_is_listed_with_the_reason),
        cmocka_unit_test(variable_that_makes_no_sense_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
