/* Runs each case in its own process, since a broken capture or a fault spoils the context. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

enum { CASE_SECONDS = 30 };

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(1);
}

void skip(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    _exit(SKIPPED);
}

void check_theirs(int status, const char *call) {
    if (status != 0) {
        fail("%s returned %d", call, status);
    }
}

void need_two_gpus(void) {
    int count = 0;
    OURS(infinirtGetDeviceCount(INFINI_DEVICE_NVIDIA, &count));
    if (count < 2) {
        skip("it needs two GPUs");
    }
}

int architecture(void) {
    infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
    OURS(infinirtGetDeviceProperties(INFINI_DEVICE_NVIDIA, 0, &properties));
    return 10 * properties.architecture_major + properties.architecture_minor;
}

static int run_in_child(const guest *g, const sharing_case *c) {
    pid_t child = fork();
    if (child == 0) {
        alarm(CASE_SECONDS);
        OURS(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
        if (g->open) {
            g->open();
        }
        c->run();
        if (g->close) {
            g->close();
        }
        _exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child) {
        fail("cannot start a process: %m");
    }
    if (WIFSIGNALED(status)) {
        fprintf(stderr, "%s\n",
                WTERMSIG(status) == SIGALRM ? "It hangs" : strsignal(WTERMSIG(status)));
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int run_cases(const guest *g, const char *filter) {
    static const char *const verdicts[] = {"passed", "FAILED", "skipped"};
    const sharing_case *const lists[] = {common_cases, g->own_cases, disturbances};
    int totals[3] = {0};
    current_guest = g;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (const sharing_case *c = lists[i]; c && c->name; c++) {
            if (!filter || strstr(c->name, filter)) {
                int status = run_in_child(g, c);
                int verdict = status == SKIPPED ? 2 : status != 0;
                totals[verdict]++;
                fprintf(stderr, "%s: %s\n", verdicts[verdict], c->name);
            }
        }
    }
    fprintf(stderr, "%d passed, %d failed, %d skipped\n", totals[0], totals[1], totals[2]);
    return totals[1] ? 1 : totals[0] ? 0 : SKIPPED;
}
