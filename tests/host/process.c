/* Exit, destructors, signals and affinity. */
#include <pthread.h>
#include <sched.h>

#include "host/busy.h"
#include "host/child.h"

static void select_device(void) { assert_ok(infinirtSetDevice(tested_device(), 0)); }

static void never_return(void *user) {
    (void)user;
    for (;;) {
        pause();
    }
}

static void leave_work_everywhere(void) {
    select_device();
    use_everything();
    infinirtStream_t stuck = new_queue();
    assert_ok(infinirtLaunchHostFunc(never_return, NULL, stuck));
    for (int i = 0; i < 100; i++) {
        queue_sleep(stuck, NULL);
    }
    assert_ok(infinirtRecordBegin(new_queue()));
    assert_ok(infinirtStreamBeginCapture(new_queue(), INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
}

TEST(exit_does_not_wait_for_queued_work) { assert_child_passes(leave_work_everywhere); }

static void leave_threads_calling(void) {
    keep_busy();
    keep_busy();
}

TEST(other_threads_may_be_inside_the_library_at_exit) {
    for (int round = 0; round < 3; round++) {
        assert_child_passes(leave_threads_calling);
    }
}

static bool calls_from_destructor;
static int exit_stages;

static void use_at_exit(void) {
    use_everything();
    exit_stages++;
}

__attribute__((destructor)) static void use_from_destructor(void) {
    if (calls_from_destructor) {
        use_at_exit();
        _exit(40 + exit_stages);
    }
}

/* Registered before the first call, so it runs after any handler that the library registers. */
static void register_then_use(void) {
    atexit(use_at_exit);
    calls_from_destructor = true;
    select_device();
    use_everything();
}

TEST(exit_handlers_and_static_destructors_may_call) {
    assert_int_equal(wait_for_child(start_child(register_then_use)), W_EXITCODE(42, 0));
}

static pthread_key_t key;
static atomic_int destructor_runs;

/* Asks for a second round, which comes after the library's own destructors whatever their order. */
static void use_from_thread_destructor(void *round) {
    use_everything();
    destructor_runs++;
    pthread_setspecific(key, (void *)((uintptr_t)round - 1));
}

static void *use_and_end(void *rounds) {
    pthread_setspecific(key, rounds);
    select_device();
    use_everything();
    return NULL;
}

static void end_threads(void) {
    assert_int_equal(pthread_key_create(&key, use_from_thread_destructor), 0);
    for (int i = 0; i < 5; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, use_and_end, (void *)2), 0);
        pthread_join(thread, NULL);
    }
    assert_int_equal(destructor_runs, 10);
}

TEST(thread_destructors_may_call) { assert_child_passes(end_threads); }

static atomic_int signals_taken;
static atomic_bool stop_signalling;

static void take_signal(int number) {
    (void)number;
    signals_taken++;
}

static void *keep_signalling(void *target) {
    while (!stop_signalling) {
        pthread_kill(*(pthread_t *)target, SIGUSR1);
        usleep(500);
    }
    return NULL;
}

static void wait_in_way(int way, infinirtStream_t stream) {
    infinirtEvent_t event = NULL;
    void *memory = NULL;
    if (way == 0) {
        assert_ok(infinirtStreamSynchronize(stream));
    } else if (way == 1) {
        assert_ok(infinirtDeviceSynchronize());
    } else if (way == 2) {
        assert_ok(infinirtMalloc(&memory, BYTES));
        assert_ok(infinirtFree(memory));
    } else {
        assert_ok(
            infinirtEventCreateWithFlags(&event, way == 3 ? 0 : INFINIRT_EVENT_BLOCKING_SYNC));
        assert_ok(infinirtEventRecord(event, stream));
        assert_ok(infinirtEventSynchronize(event));
    }
}

static void wait_under_signals(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = take_signal}, NULL); /* no SA_RESTART */
    select_device();
    infinirtStream_t stream = new_queue();
    pthread_t self = pthread_self();
    pthread_t signaller;
    assert_int_equal(pthread_create(&signaller, NULL, keep_signalling, &self), 0);
    for (int way = 0; way < 5 || signals_taken < 20; way++) {
        atomic_bool done = false;
        queue_sleep(stream, &done);
        usleep(1000); /* lets a worker take it, so that this thread has to wait */
        wait_in_way(way % 5, stream);
        assert_true(done);
    }
    stop_signalling = true;
    pthread_join(signaller, NULL);
}

TEST(a_signal_does_not_end_a_wait_early) { assert_child_passes(wait_under_signals); }

/* If a worker had SIGTERM unblocked, it would take it and the process would die. */
static void block_signal_after_workers_start(void) {
    atomic_bool done = false;
    queue_sleep(new_queue(), &done);
    while (!done) {
        usleep(1000);
    }
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGTERM);
    int taken = 0;
    assert_int_equal(sigwait(&set, &taken), 0);
}

TEST(workers_leave_signals_to_the_host) { assert_child_passes(block_signal_after_workers_start); }

static void use_on_one_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    select_device();
    keep_busy();
    for (int round = 0; round < 10; round++) {
        use_everything();
    }
    _exit(0);
}

TEST(everything_works_when_pinned_to_one_cpu) { assert_child_passes(use_on_one_cpu); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exit_does_not_wait_for_queued_work),
        cmocka_unit_test(other_threads_may_be_inside_the_library_at_exit),
        cmocka_unit_test(exit_handlers_and_static_destructors_may_call),
        cmocka_unit_test(thread_destructors_may_call),
        cmocka_unit_test(a_signal_does_not_end_a_wait_early),
        cmocka_unit_test(workers_leave_signals_to_the_host),
        cmocka_unit_test(everything_works_when_pinned_to_one_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
