/* The workers as guests in a process. Each case runs in a child of a parent with no threads. */
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/cgroup.h"
#include "base/spin.h"
#include "helpers.h"
#include "threads/loop_share.h"

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define __SANITIZE_THREAD__ 1 /* NOLINT(bugprone-reserved-identifier): gcc's name for it */
#endif
#endif

static atomic_int threads_started, threads_allowed = INT_MAX;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    if (threads_started >= threads_allowed) {
        return EAGAIN;
    }
    threads_started++;
    return __real_pthread_create(thread, attributes, run, argument);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void in_child(void (*scenario)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        scenario();
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#define SCENARIO(name)                                                                             \
    static void name##_scenario(void);                                                             \
    TEST(name) { in_child(name##_scenario); }                                                      \
    static void name##_scenario(void)

static void count_items(const void *counter, size_t first, size_t end) {
    usleep(100);
    *(atomic_int *)counter += (int)(end - first);
}

static void share_a_loop(void) {
    atomic_int items = 0;
    rt_loop_share(&(rt_loop){count_items, &items, 0, 16, RT_OK}, 1e6F);
    assert_int_equal(items, 16);
}

/* Nobody waits through the library, so another thread has to run it. */
static void run_on_a_worker(void (*fn)(void *), void *user, infinirtStream_t stream) {
    static atomic_int done;
    int before = done;
    assert_ok(infinirtLaunchHostFunc(fn, user, stream));
    assert_ok(infinirtLaunchHostFunc(count, &done, stream));
    await_count(&done, before + 1);
}

static void exercise_workers(void) {
    atomic_int calls = 0;
    run_on_a_worker(count, &calls, new_queue());
    assert_int_equal(calls, 1);
    share_a_loop();
}

/* Whether all the library's threads are asleep, and a sum that changes whenever one has run. */
static bool workers_sleep(unsigned long *switches) {
    bool all_asleep = true;
    *switches = 0;
    DIR *tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    for (struct dirent *task; (task = readdir(tasks));) {
        char folder[300], text[256] = "";
        snprintf(folder, sizeof folder, "/proc/self/task/%s/stat", task->d_name);
        FILE *file = fopen(folder, "r");
        if (file && fgets(text, sizeof text, file) && strstr(text, "(infinirt-")) {
            all_asleep &= strstr(text, ") S ") != NULL;
            *strrchr(folder, '/') = '\0';
            *switches += rt_read_number(folder, "status", "voluntary_ctxt_switches:", 0);
        }
        if (file) {
            fclose(file);
        }
    }
    closedir(tasks);
    return all_asleep;
}

static void await_stillness(void) {
    for (unsigned long before = 0, after = 0;; before = after) {
        if (workers_sleep(&after) && after == before) {
            assert_int_not_equal(after, 0);
            return;
        }
        usleep(20000);
    }
}

static void take_and_give_back(void *mutex) {
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
}

SCENARIO(idle_workers_neither_spin_nor_poll) {
    exercise_workers();
    await_stillness();

    /* Nor while one stream is blocked and another waits for it. */
    static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&held);
    infinirtStream_t blocked = new_queue(), waiter = new_queue();
    infinirtEvent_t event;
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtLaunchHostFunc(take_and_give_back, &held, blocked));
    assert_ok(infinirtEventRecord(event, blocked));
    assert_ok(infinirtStreamWaitEvent(waiter, event));
    await_stillness();
    pthread_mutex_unlock(&held);
    assert_ok(infinirtStreamSynchronize(waiter));
}

SCENARIO(idle_streams_have_no_threads) {
    for (int i = 0; i < 500; i++) {
        new_queue();
    }
    assert_int_equal(threads_started, 1);
}

static void read_affinity(void *cpus) { sched_getaffinity(0, sizeof(cpu_set_t), cpus); }

SCENARIO(a_process_pinned_to_one_cpu_works_and_stays_there) {
    cpu_set_t one, seen;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    unsetenv("INFINI_RT_THREADS");
    barrier blocked = {0};
    assert_ok(infinirtLaunchHostFunc(wait_at, &blocked, new_queue()));
    run_on_a_worker(read_affinity, &seen, new_queue());
    assert_true(CPU_EQUAL(&one, &seen));
    assert_int_equal(rt_thread_count(), 1);
    blocked.open = 1;
    assert_ok(infinirtDeviceSynchronize());
}

static void read_signal_mask(void *mask) { pthread_sigmask(SIG_SETMASK, NULL, mask); }

static void ignore(int signal_number) { (void)signal_number; }

static void sleep_briefly(void *counter) {
    usleep(20000);
    count(counter);
}

SCENARIO(signals_miss_the_workers_and_do_not_end_a_wait) {
    infinirtStream_t stream = new_queue();
    sigset_t mask;
    run_on_a_worker(read_signal_mask, &mask, stream);
    assert_true(sigismember(&mask, SIGINT) && sigismember(&mask, SIGALRM));
    assert_false(sigismember(&mask, SIGSEGV));

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    atomic_int done = 0;
    assert_ok(infinirtLaunchHostFunc(count, &done, stream));
    assert_ok(infinirtLaunchHostFunc(sleep_briefly, &done, stream));
    await_count(&done, 1);
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(done, 2);
}

SCENARIO(work_gets_done_when_threads_cannot_start) {
    threads_allowed = 0;
    infinirtStream_t stream;
    assert_fails(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING),
                 INFINI_STATUS_OUT_OF_MEMORY, "cannot start a thread");
    share_a_loop();
    assert_ok(infinirtInit());
    threads_allowed = 1;
    new_queue();
    exercise_workers();
    for (threads_allowed = 2; threads_started < 2;) {
        exercise_workers();
    }
}

static void sleep_for_ever(void *arrived) {
    count(arrived);
    pause();
}

static void keep_busy(void) {
    static atomic_int arrived, done;
    infinirtStream_t blocked = new_queue(), busy = new_queue();
    assert_ok(infinirtLaunchHostFunc(sleep_for_ever, &arrived, blocked));
    await_count(&arrived, 1);
    for (int i = 0; i < 100; i++) {
        assert_ok(infinirtLaunchHostFunc(count, &done, blocked));
        assert_ok(infinirtLaunchHostFunc(sleep_briefly, &done, busy));
    }
}

SCENARIO(exit_does_not_wait_for_queued_work) {
    keep_busy();
    exit(0);
}

static void *share_loops_for_ever(void *unused) {
    for (;;) {
        share_a_loop();
    }
    return unused;
}

static void start_afresh(void) {
    assert_ok(infinirtDeviceSynchronize());
#ifndef __SANITIZE_THREAD__ /* it cannot follow threads started after a fork of several */
    exercise_workers();
#endif
}

SCENARIO(a_child_of_a_busy_process_starts_afresh) {
    keep_busy();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, share_loops_for_ever, NULL), 0);
    await_count(&threads_started, 4);
    usleep(10000);
    for (int round = 0; round < 10; round++) {
        in_child(start_afresh);
    }
}

static void read_stack_size(void *size) {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, size);
    pthread_attr_destroy(&attributes);
}

static void *launch_and_wait(void *stream) {
    for (int i = 0; i < 100; i++) {
        size_t size = 0;
        assert_ok(infinirtLaunchHostFunc(read_stack_size, &size, stream));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_true(size >= 8 << 20);
    }
    return NULL;
}

SCENARIO(queued_work_gets_a_large_stack_whatever_other_threads_have) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 2 << 20); /* glibc's default under an unlimited limit */
    assert_int_equal(pthread_setattr_default_np(&small), 0);
    run_threads(1, launch_and_wait, new_queue());
}

static atomic_int computing, most_computing;

static void compute(void *unused) {
    (void)unused;
    const int now = ++computing;
    most_computing = RT_MAX(most_computing, now);
    for (const uint64_t end = rt_now_ns() + 3000000; rt_now_ns() < end;) {
    }
    computing--;
}

SCENARIO(streams_that_compute_keep_to_the_thread_count) {
    barrier blocked = {0};
    for (int i = 0; i < 8; i++) {
        assert_ok(infinirtLaunchHostFunc(wait_at, &blocked, new_queue()));
    }
    atomic_int done = 0;
    for (int i = 0; i < 32; i++) {
        infinirtStream_t stream = new_queue();
        for (int task = 0; task < 4; task++) {
            assert_ok(infinirtLaunchHostFunc(compute, NULL, stream));
        }
        assert_ok(infinirtLaunchHostFunc(count, &done, stream));
    }
    await_count(&done, 32);
    /* A thread that waits for a lock of the library's, for a moment, is taken to be blocked. */
    assert_in_range(most_computing, 1, 2 * rt_thread_count());
    blocked.open = 1;
    assert_ok(infinirtDeviceSynchronize());
}

static void spin_until_all_have_come(void *arrived) {
    for (count(arrived); *(atomic_int *)arrived < 4;) {
        sched_yield();
    }
}

SCENARIO(streams_that_spin_for_each_other_all_get_a_thread) {
    static atomic_int arrived;
    for (int i = 0; i < 4; i++) {
        assert_ok(infinirtLaunchHostFunc(spin_until_all_have_come, &arrived, new_queue()));
    }
    await_count(&arrived, 4);
}

static void set_own_thread_count(void) {
    setenv("INFINI_RT_THREADS", "many", 1);
    assert_fails(infinirtInit(), INFINI_STATUS_BAD_PARAM, "INFINI_RT_THREADS");
    setenv("INFINI_RT_THREADS", "5", 1);
    assert_ok(infinirtInit());
    assert_int_equal(rt_thread_count(), 5);
}

SCENARIO(a_child_sets_its_own_thread_count) {
    assert_ok(infinirtInit());
    assert_int_equal(rt_thread_count(), 3);
    in_child(set_own_thread_count);
}

int main(void) {
    setenv("INFINI_RT_THREADS", "3", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_workers_neither_spin_nor_poll),
        cmocka_unit_test(idle_streams_have_no_threads),
        cmocka_unit_test(a_process_pinned_to_one_cpu_works_and_stays_there),
        cmocka_unit_test(signals_miss_the_workers_and_do_not_end_a_wait),
        cmocka_unit_test(work_gets_done_when_threads_cannot_start),
        cmocka_unit_test(exit_does_not_wait_for_queued_work),
        cmocka_unit_test(queued_work_gets_a_large_stack_whatever_other_threads_have),
        cmocka_unit_test(streams_that_compute_keep_to_the_thread_count),
        cmocka_unit_test(streams_that_spin_for_each_other_all_get_a_thread),
        cmocka_unit_test(a_child_sets_its_own_thread_count),
        cmocka_unit_test(a_child_of_a_busy_process_starts_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
