/* Environment variables as people write them. They are read once, so each case has a process. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/testing.h"

/* The message of selecting a device in a process with this one variable; "" if it succeeds. */
static const char *select_with(const char *name, const char *value, infiniDevice_t type) {
    static char message[4096];
    int channel[2];
    assert_int_equal(pipe(channel), 0);
    pid_t child = fork();
    if (child == 0) {
        setenv(name, value, 1);
        const char *text = infinirtSetDevice(type, 0) ? infinirtGetLastErrorMessage() : "";
        _exit(write(channel[1], text, strlen(text) + 1) < 0);
    }
    close(channel[1]);
    assert_true(read(channel[0], message, sizeof message) > 0);
    close(channel[0]);
    int status = 1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return message;
}

static void assert_says(const char *message, const char *text) {
    if (!strstr(message, text)) {
        fail_msg("\"%s\" lacks \"%s\"", message, text);
    }
}

TEST(case_spaces_and_blanks_are_accepted) {
    static const char *const settings[][2] = {
        {"INFINI_RT_CHECK", " True\r"},  {"INFINI_RT_CHECK", "OFF"},    {"INFINI_RT_CHECK", ""},
        {"INFINI_RT_THREADS", " 3 "},    {"INFINI_RT_THREADS", " "},    {"INFINI_RT_LOG", "Off "},
        {"INFINI_RT_LOG", "0"},          {"INFINI_RT_LOG", "FALSE"},    {"INFINI_RT_LOG", "warn"},
        {"INFINI_RT_DEVICES", "nvidia"}, {"INFINI_RT_ROOT", "/nowhere"}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        assert_string_equal(select_with(settings[i][0], settings[i][1], INFINI_DEVICE_CPU), "");
    }
}

TEST(turning_the_trace_off_names_no_file) {
    char folder[] = "/tmp/infinirt-settings-XXXXXX";
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    static const char *const words[] = {"0", " Off", "false", "no"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        assert_string_equal(select_with("INFINI_RT_TRACE", words[i], INFINI_DEVICE_CPU), "");
    }
    assert_true(chdir("/") == 0 && rmdir(folder) == 0); /* it is empty */
}

TEST(nonsense_is_named) {
    static const char *const settings[][2] = {{"INFINI_RT_CHECK", "maybe"},
                                              {"INFINI_RT_THREADS", "0"},
                                              {"INFINI_RT_THREADS", "4x"},
                                              {"INFINI_RT_THREADS", "-1"},
                                              {"INFINI_RT_THREADS", "99999999999999999999"},
                                              {"INFINI_RT_LOG", "loud"}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        char expected[128];
        snprintf(expected, sizeof expected, "%s is \"%s\"; expected", settings[i][0],
                 settings[i][1]);
        assert_says(select_with(settings[i][0], settings[i][1], INFINI_DEVICE_CPU), expected);
    }
}

TEST(root_without_an_installation_lists_the_paths_tried) {
    const char *message = select_with("INFINI_RT_ROOT", " /nowhere// ", INFINI_DEVICE_NVIDIA);
    assert_says(message, "/nowhere/lib/infinirt/nvidia.so: No such file");
    assert_says(message, "/nowhere/lib64/infinirt/nvidia.so: No such file");
}

TEST(device_list_allows_what_it_names_and_shows_a_typo) {
    assert_says(select_with("INFINI_RT_DEVICES", "cpu", INFINI_DEVICE_ALI), "leaves it out");
    assert_says(select_with("INFINI_RT_DEVICES", "cpu,nvida", INFINI_DEVICE_CPU),
                "no device type is named \"nvida\"");
    assert_null(strstr(select_with("INFINI_RT_DEVICES", " CPU , THead;", INFINI_DEVICE_ALI),
                       "leaves it out"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_spaces_and_blanks_are_accepted),
        cmocka_unit_test(turning_the_trace_off_names_no_file),
        cmocka_unit_test(nonsense_is_named),
        cmocka_unit_test(root_without_an_installation_lists_the_paths_tried),
        cmocka_unit_test(device_list_allows_what_it_names_and_shows_a_typo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
