/* The conformance suite, as the tool sees it. */
#ifndef CONFORMANCE_SUITE_H
#define CONFORMANCE_SUITE_H

#include <infini/rt.h>

typedef struct suite_case {
    const char *name;
    void (*body)(void);
    uint64_t needs; /* INFINIRT_CAP_* and the flags in case.h */
    struct suite_case *next;
} suite_case;

typedef struct {
    void *bytes; /* NULL: the built-in kernels, where there are some for the device */
    size_t size;
} suite_image;

const suite_case *suite_cases(void);

/* These two run in a worker. A failure is reported and ends the process. */

/* Selects the device and returns its name. */
const char *suite_open(infiniDevice_t type, int id, suite_image image);
/* Sends one report. */
void suite_run(const suite_case *test);

#endif
