/* The command line, and running each group in its own process. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"
#include "results.h"

enum { MAX_GROUPS = 64, MAX_RESULTS = 2048 };

static const char usage[] =
    "Usage: infinirt-bench [--json] [GROUP[/TEXT]]...\n"
    "Runs every benchmark, or the groups named, or their rows whose names contain TEXT.\n"
    "GROUP may be the start of a name. The groups:\n";

typedef struct {
    const char *name;
    void (*run)(void);
} group;

static group groups[MAX_GROUPS];
static size_t group_count;
static const char *running_group = "infinirt-bench";

static char **filters;
static size_t filter_count;
static bool as_json;

/* Shared with the groups' processes. */
static struct {
    size_t count;
    bench_result rows[MAX_RESULTS];
} * results;

void bench_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", running_group);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void bench_register(const char *name, void (*run)(void)) {
    if (group_count == MAX_GROUPS) {
        bench_fail("too many groups");
    }
    size_t at = group_count++;
    for (; at > 0 && strcmp(groups[at - 1].name, name) > 0; at--) {
        groups[at] = groups[at - 1];
    }
    groups[at] = (group){name, run};
}

const char *bench_name(const char *format, ...) {
    char *name;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&name, format, arguments);
    va_end(arguments);
    if (length < 0) {
        bench_fail("out of memory");
    }
    return name;
}

/* With a NULL `name`: whether any row of the group may be wanted. */
bool bench_wanted(const char *name) {
    for (size_t i = 0; i < filter_count; i++) {
        size_t length = strcspn(filters[i], "/");
        if (strncasecmp(running_group, filters[i], length) == 0 &&
            (!name || !filters[i][length] || strcasestr(name, filters[i] + length + 1))) {
            return true;
        }
    }
    return !filter_count;
}

void bench_add_result(const char *name, bench_result *result) {
    if (!bench_wanted(name)) {
        return;
    }
    if (results->count == MAX_RESULTS) {
        bench_fail("too many rows");
    }
    snprintf(result->name, sizeof result->name, "%s/%s", running_group, name);
    results->rows[results->count++] = *result;
    if (!as_json) {
        bench_print_row(result);
    }
}

static bool run_group(const group *chosen) {
    running_group = chosen->name;
    if (!bench_wanted(NULL)) {
        return true;
    }
    pid_t child = fork();
    if (child == 0) {
        chosen->run();
        _exit(EXIT_SUCCESS); /* peers' threads are still running */
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) {
        bench_fail("cannot start a process: %m");
    }
    if (WIFSIGNALED(status)) {
        fprintf(stderr, "%s: %s\n", chosen->name, strsignal(WTERMSIG(status)));
    }
    return status == 0;
}

static void print_usage(FILE *stream) {
    fputs(usage, stream);
    for (size_t i = 0; i < group_count; i++) {
        fprintf(stream, "  %s\n", groups[i].name);
    }
}

int main(int argc, char **argv) {
    filters = argv + 1;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--json") == 0) {
            as_json = true;
        } else if (argv[i][0] == '-') {
            bool asked = strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0;
            print_usage(asked ? stdout : stderr);
            return asked ? EXIT_SUCCESS : 2;
        } else {
            filters[filter_count++] = argv[i];
        }
    }
    results =
        mmap(NULL, sizeof *results, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (results == MAP_FAILED) {
        bench_fail("out of memory");
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!as_json) {
        bench_print_heading();
    }
    bool ok = true;
    for (size_t i = 0; i < group_count; i++) {
        ok &= run_group(&groups[i]);
    }
    if (ok && !results->count) {
        fputs("No row matches.\n", stderr);
        print_usage(stderr);
        return 2;
    }
    (as_json ? bench_print_json : bench_print_totals)(results->rows, results->count);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
