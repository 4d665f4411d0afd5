/* A child process that does everything that touches a plugin, so that a crash or a hang there is a
 * result and not the end of the tool. */
#ifndef TOOL_WORKER_H
#define TOOL_WORKER_H

#include <sys/types.h>

typedef enum {
    REPORT_PASSED,
    REPORT_SKIPPED,
    REPORT_FAILED,
    REPORT_DEVICE,    /* the text names the device, which is open */
    REPORT_NO_DEVICE, /* the text says why */
    REPORT_BAD_NAME,
    /* These three come from worker_next itself, and the worker is gone. */
    REPORT_EXITED, /* with status 0 */
    REPORT_CRASHED,
    REPORT_TIMED_OUT
} report_kind;

typedef struct {
    report_kind kind;
    char text[2040]; /* small enough for a pipe to keep a report in one piece */
} worker_report;

typedef struct {
    pid_t pid; /* 0 once it is gone */
    int reports;
} worker;

/* Runs `body` in a new process, which then exits normally. The caller must have no threads. Ends
 * the tool if there can be no such process. */
worker worker_start(void (*body)(const void *context), const void *context);
worker_report worker_next(worker *self, int timeout_seconds);
/* Kills the worker unless it is gone. */
void worker_stop(worker *self);

/* From any thread of the worker. */
void worker_send(report_kind kind, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
