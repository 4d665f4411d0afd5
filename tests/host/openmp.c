/* Beside an OpenMP runtime that binds the main thread, loaded privately as Python loads it. */
#include <dlfcn.h>
#include <sched.h>

#include "host/child.h"

static cpu_set_t at_start, of_worker;

static void read_affinity(void *done) {
    sched_getaffinity(0, sizeof of_worker, &of_worker);
    __atomic_store_n((bool *)done, true, __ATOMIC_RELEASE);
}

static void expect_the_cpus_at_start(void) {
    assert_int_equal(sched_getaffinity(0, sizeof at_start, &at_start), 0);
    assert_non_null(dlopen("libgomp.so.1", RTLD_NOW | RTLD_LOCAL));
    cpu_set_t bound;
    assert_int_equal(sched_getaffinity(0, sizeof bound, &bound), 0);
    assert_int_equal(CPU_COUNT(&bound), 1);

    infinirtStream_t stream;
    bool done = false;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(infinirtLaunchHostFunc(read_affinity, &done, stream));
    while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE)) {
        usleep(100);
    }
    assert_true(CPU_EQUAL(&of_worker, &at_start));
}

TEST(workers_get_the_cpus_that_openmp_took_from_the_main_thread) {
    assert_child_passes(expect_the_cpus_at_start);
}

static void pin_first(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    expect_the_cpus_at_start();
}

TEST(the_mask_of_the_process_is_still_obeyed) { assert_child_passes(pin_first); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_get_the_cpus_that_openmp_took_from_the_main_thread),
        cmocka_unit_test(the_mask_of_the_process_is_still_obeyed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
