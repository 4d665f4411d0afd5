/* Running a scenario as a process of its own, from its first call to its exit. */
#ifndef TESTS_HOST_CHILD_H
#define TESTS_HOST_CHILD_H

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/testing.h"

enum { CHILD_SECONDS = 60 };

/* In the child a failed assertion, on any thread, a crash or a hang ends the process. */
static inline pid_t start_child(void (*scenario)(void)) {
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        signal(SIGILL, SIG_DFL);
        signal(SIGFPE, SIG_DFL);
        alarm(CHILD_SECONDS);
        scenario();
        exit(0);
    }
    return child;
}

/* As waitpid gives it: 0 for a clean exit. */
static inline int wait_for_child(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0) {
        assert_int_equal(errno, EINTR);
    }
    return status;
}

#define assert_child_passes(scenario) assert_int_equal(wait_for_child(start_child(scenario)), 0)

#endif
