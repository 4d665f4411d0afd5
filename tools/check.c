/* `infinirt check`: hands the conformance cases to workers and counts what comes back. A worker
 * runs cases until one fails; the next starts afresh, so one failure cannot cause another. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "catalog.h"
#include "conformance/suite.h"
#include "text.h"
#include "tool.h"
#include "worker.h"

/* After so many, the rest of a device's cases would only cost their whole time limit each. */
enum { MAX_TIMEOUTS = 3 };

typedef struct {
    const tool_options *options;
    suite_image image;
    char type_name[NAME_MAX + 1]; /* empty: use `type` */
    infiniDevice_t type;
    int id;
    const suite_case *next;
    int passed, failed, skipped;
} check_run;

static bool matches(const char *name, const char *filter) {
    if (!filter) {
        return true;
    }
    while (*(filter += strspn(filter, ", "))) {
        size_t length = strcspn(filter, ", ");
        for (const char *rest = name; *rest; ++rest) {
            if (strncasecmp(rest, filter, length) == 0) {
                return true;
            }
        }
        filter += length;
    }
    return false;
}

static const suite_case *first_match(const check_run *run, const suite_case *from) {
    while (from && !matches(from->name, run->options->filter)) {
        from = from->next;
    }
    return from;
}

static void run_cases(const void *context) {
    const check_run *run = context;
    infiniDevice_t type = run->type;
    infinirtDeviceTypeInfo_t info = {.struct_size = sizeof info};
    if (*run->type_name && infinirtGetDeviceTypeByName(run->type_name, &type)) {
        worker_send(REPORT_BAD_NAME, "%s", infinirtGetLastErrorMessage());
        return;
    }
    if (infinirtGetDeviceTypeInfo(type, &info)) {
        worker_send(REPORT_FAILED, "%s", infinirtGetLastErrorMessage());
        return;
    }
    if (info.device_count == 0) {
        worker_send(REPORT_NO_DEVICE, "there is no %s device: %s", info.name, info.reason);
        return;
    }
    if (run->id >= info.device_count) {
        worker_send(REPORT_NO_DEVICE, "there is no %s:%d; the last is %s:%d", info.name, run->id,
                    info.name, info.device_count - 1);
        return;
    }
    const char *name = suite_open(type, run->id, run->image);
    worker_send(REPORT_DEVICE, "%s:%d  %s", info.name, run->id, name);
    for (const suite_case *test = run->next; test; test = first_match(run, test->next)) {
        suite_run(test);
    }
}

static void count(check_run *run, const char *name, const worker_report *report) {
    bool passed = report->kind == REPORT_PASSED, skipped = report->kind == REPORT_SKIPPED;
    run->passed += passed;
    run->skipped += skipped;
    run->failed += !passed && !skipped;
    if (!passed) {
        printf("  %s  %s: ", skipped ? "skip" : "FAIL", name);
        print_plain(report->text, "          ");
        putchar('\n');
    } else if (run->options->verbose) {
        printf("  pass  %s\n", name);
    }
    fflush(stdout);
}

/* Counts the worker's results until a case fails or none is left. Returns whether it hung. */
static bool follow(check_run *run, worker *child) {
    while (run->next) {
        worker_report report = worker_next(child, run->options->timeout_seconds);
        count(run, run->next->name, &report);
        run->next = first_match(run, run->next->next);
        if (report.kind != REPORT_PASSED && report.kind != REPORT_SKIPPED) {
            return report.kind == REPORT_TIMED_OUT;
        }
    }
    worker_report end = worker_next(child, run->options->timeout_seconds);
    if (end.kind != REPORT_EXITED) {
        count(run, "(leaving the process)", &end);
    }
    return false;
}

static void skip_rest(check_run *run, const char *why) {
    int left = 0;
    for (; run->next; run->next = first_match(run, run->next->next)) {
        ++left;
    }
    if (left) {
        printf("  skip  %d more: %s\n", left, why);
    }
    run->skipped += left;
}

/* Returns an exit status if the device that the user named is not there, and otherwise 0. */
static int check_device(check_run *run) {
    run->next = first_match(run, suite_cases());
    bool announced = false;
    for (int timeouts = 0; run->next && timeouts < MAX_TIMEOUTS;) {
        worker child = worker_start(run_cases, run);
        worker_report opened = worker_next(&child, run->options->timeout_seconds);
        if (!announced && (opened.kind == REPORT_NO_DEVICE || opened.kind == REPORT_BAD_NAME)) {
            worker_stop(&child);
            int status = opened.kind == REPORT_BAD_NAME ? EXIT_USAGE : EXIT_NO_DEVICE;
            return run->options->device ? complain(status, "%s", opened.text) : 0;
        }
        if (!announced) {
            if (opened.kind == REPORT_DEVICE || run->options->device) {
                print_plain(opened.kind == REPORT_DEVICE ? opened.text : run->options->device, "");
            } else {
                printf("device type %d", (int)run->type);
            }
            printf("  (infinirt %s)\n", infinirtGetVersion());
            announced = true;
        }
        if (opened.kind == REPORT_DEVICE) {
            timeouts += follow(run, &child);
        } else {
            count(run, "(opening the device)", &opened);
            skip_rest(run, "the device did not open");
        }
        worker_stop(&child);
    }
    skip_rest(run, "the device keeps hanging");
    return 0;
}

static int check_named_device(check_run *run) {
    const char *device = run->options->device;
    size_t length = strcspn(device, ":");
    bool valid = length > 0 && length < sizeof run->type_name;
    if (device[length]) {
        const char *digits = device + length + 1;
        char *end;
        long id = strtol(digits, &end, 10);
        valid = valid && end != digits && !end[strspn(end, " ")] && id >= 0 && id <= INT_MAX;
        run->id = (int)id;
    }
    if (!valid) {
        return complain(EXIT_USAGE, "'%s' is not a device such as nvidia or nvidia:1", device);
    }
    memcpy(run->type_name, device, length);
    return check_device(run);
}

static int check_every_type(check_run *run) {
    size_t type_count;
    infiniDevice_t *types = list_device_types(&type_count);
    if (!types) {
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < type_count; ++i) {
        run->type = types[i];
        check_device(run);
    }
    free(types);
    return 0;
}

static int read_image(const char *path, suite_image *image) {
    struct stat facts;
    const char *problem = NULL;
    if (stat(path, &facts) != 0) {
        problem = strerror(errno);
    } else if (!S_ISREG(facts.st_mode) || facts.st_size == 0) {
        problem = "it is empty or not a regular file";
    } else {
        image->size = (size_t)facts.st_size;
        image->bytes = malloc(image->size);
        FILE *file = image->bytes ? fopen(path, "rb") : NULL;
        if (!file || fread(image->bytes, 1, image->size, file) != image->size) {
            problem = strerror(errno);
        }
        if (file) {
            fclose(file);
        }
    }
    return problem ? complain(EXIT_USAGE, "cannot read the module '%s': %s", path, problem) : 0;
}

int run_check(const tool_options *options) {
    check_run run = {.options = options};
    const suite_case *test = first_match(&run, suite_cases());
    if (!test) {
        return complain(EXIT_USAGE, "no case matches '%s'; see 'infinirt check --list'",
                        options->filter);
    }
    if (options->list) {
        for (; test; test = first_match(&run, test->next)) {
            puts(test->name);
        }
        return EXIT_SUCCESS;
    }
    if (options->module_path && !options->device) {
        return complain(EXIT_USAGE, "--module needs the DEVICE that the image was built for");
    }
    unsetenv("INFINI_RT_CHECK"); /* check mode replays in its own way, and cases count runs */
    int status = options->module_path ? read_image(options->module_path, &run.image) : 0;
    if (status == 0) {
        status = options->device ? check_named_device(&run) : check_every_type(&run);
    }
    free(run.image.bytes);
    if (status != 0) {
        return status;
    }
    printf("%d passed, %d failed, %d skipped\n", run.passed, run.failed, run.skipped);
    return run.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
