#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "host/child.h"

static void fail_once(void) {
    assert_fails(infinirtStreamCreate(NULL), INFINI_STATUS_NULL_POINTER, "infinirtStreamCreate");
}

static void expect_on_stderr(const char *expected) {
    FILE *file = tmpfile();
    int original = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    infinirtStreamCreate(NULL);
    dup2(original, STDERR_FILENO);
    char text[256] = "";
    assert_true(pread(fileno(file), text, sizeof text - 1, 0) >= 0);
    assert_string_equal(text, expected);
    fclose(file);
}

static void by_default(void) { expect_on_stderr(""); }

TEST(nothing_is_printed_by_default) { assert_child_passes(by_default); }

static void with_variable(void) {
    setenv("INFINI_RT_LOG", " Error ", 1);
    expect_on_stderr("infinirt error: infinirtStreamCreate (cpu:0): `stream` is NULL\n");
    assert_ok(infinirtSetLog(INFINIRT_LOG_OFF, NULL, NULL));
    expect_on_stderr("");
}

TEST(the_variable_prints_failures_until_it_is_overridden) { assert_child_passes(with_variable); }

static void count_by_level(infinirtLogLevel_t level, const char *message, void *counts) {
    assert_true(strlen(message) > 0);
    ((int *)counts)[level]++;
    assert_fails(infinirtInit(), INFINI_STATUS_INVALID_STATE, "may not call");
}

static void with_callback(void) {
    int counts[INFINIRT_LOG_DEBUG + 1] = {0};
    int devices = 0;
    assert_ok(infinirtSetLog(INFINIRT_LOG_WARNING, count_by_level, counts));
    fail_once();
    assert_ok(infinirtGetDeviceCount(INFINI_DEVICE_KUNLUN, &devices));
    assert_int_equal(counts[INFINIRT_LOG_ERROR], 1);
    assert_int_equal(counts[INFINIRT_LOG_INFO], 0);
    assert_ok(infinirtSetLog(INFINIRT_LOG_INFO, count_by_level, counts));
    assert_ok(infinirtGetDeviceCount(INFINI_DEVICE_ASCEND, &devices));
    assert_int_equal(counts[INFINIRT_LOG_INFO], 1);
}

TEST(a_callback_gets_its_levels_and_may_not_call_back) { assert_child_passes(with_callback); }

static atomic_bool entered, left;

static void linger(infinirtLogLevel_t level, const char *message, void *user) {
    (void)level;
    (void)message;
    (void)user;
    entered = true;
    usleep(20000);
    left = true;
}

static void *fail_on_thread(void *unused) {
    fail_once();
    return unused;
}

static void replace_while_running(void) {
    pthread_t thread;
    assert_ok(infinirtSetLog(INFINIRT_LOG_ERROR, linger, NULL));
    assert_int_equal(pthread_create(&thread, NULL, fail_on_thread, NULL), 0);
    while (!entered) {
        sched_yield();
    }
    assert_ok(infinirtSetLog(INFINIRT_LOG_OFF, NULL, NULL));
    assert_true(left);
    pthread_join(thread, NULL);
}

TEST(a_replaced_callback_has_returned) { assert_child_passes(replace_while_running); }

int main(void) {
    unsetenv("INFINI_RT_LOG");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_printed_by_default),
        cmocka_unit_test(the_variable_prints_failures_until_it_is_overridden),
        cmocka_unit_test(a_callback_gets_its_levels_and_may_not_call_back),
        cmocka_unit_test(a_replaced_callback_has_returned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
