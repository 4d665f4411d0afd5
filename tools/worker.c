#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool.h"

static int report_pipe = -1;

worker worker_start(void (*body)(const void *context), const void *context) {
    int ends[2];
    fflush(stdout);
    signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, exit statuses would be lost */
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0) {
        exit(complain(EXIT_FAILURE, "cannot start a process: %s", strerror(errno)));
    }
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO); /* keeps a driver's chatter out of the results */
        close(ends[0]);
        report_pipe = ends[1];
        body(context);
        exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    return (worker){pid, ends[0]};
}

void worker_send(report_kind kind, const char *format, ...) {
    worker_report report = {kind, ""};
    va_list args;
    va_start(args, format);
    vsnprintf(report.text, sizeof report.text, format, args);
    va_end(args);
    if (TEMP_FAILURE_RETRY(write(report_pipe, &report, sizeof report)) != sizeof report) {
        _exit(EXIT_FAILURE);
    }
}

/* A process that is stuck inside a driver may outlive even SIGKILL, so no wait is unbounded. */
static bool reap(worker *self, int timeout_seconds, int *status) {
    for (int waited_ms = 0; waited_ms < timeout_seconds * 1000; ++waited_ms) {
        if (waitpid(self->pid, status, WNOHANG) == self->pid) {
            return true;
        }
        poll(NULL, 0, 1);
    }
    return false;
}

static void forget(worker *self) {
    close(self->reports);
    self->pid = 0;
}

void worker_stop(worker *self) {
    if (self->pid) {
        kill(self->pid, SIGKILL);
        reap(self, 2, NULL);
        forget(self);
    }
}

worker_report worker_next(worker *self, int timeout_seconds) {
    worker_report report = {REPORT_CRASHED, ""};
    struct pollfd input = {self->reports, POLLIN, 0};
    bool ready = TEMP_FAILURE_RETRY(poll(&input, 1, timeout_seconds * 1000)) > 0;
    if (ready && read(self->reports, &report, sizeof report) == sizeof report) {
        return report;
    }
    int status = 0;
    if (!ready || !reap(self, timeout_seconds, &status)) {
        worker_stop(self);
        report.kind = REPORT_TIMED_OUT;
        snprintf(report.text, sizeof report.text, "no answer within %d s", timeout_seconds);
        return report;
    }
    forget(self);
    report.kind = status == 0 ? REPORT_EXITED : REPORT_CRASHED;
    if (WIFSIGNALED(status)) {
        snprintf(report.text, sizeof report.text, "the process was killed by signal %d (%s)",
                 WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else {
        snprintf(report.text, sizeof report.text, "the process exited with status %d",
                 WEXITSTATUS(status));
    }
    return report;
}
