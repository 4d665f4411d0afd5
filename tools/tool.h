/* The commands of the infinirt tool. Each returns the process's exit status. */
#ifndef TOOL_H
#define TOOL_H

#include <stdbool.h>

#include <infini/rt.h>

enum { EXIT_USAGE = 2, EXIT_NO_DEVICE = 3 };

typedef struct {
    bool json, verbose, list;
    const char *device, *filter, *module_path; /* NULL if not given */
    int timeout_seconds;
} tool_options;

int run_info(const tool_options *options);
int run_check(const tool_options *options);

/* Prints "infinirt: <text>" to stderr and returns `status`. */
int complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
