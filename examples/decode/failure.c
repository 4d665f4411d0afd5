#include "failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static char message[1024];

void set_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    /* Messages quote names from the model's files, which must not drive the terminal. */
    for (char *c = message; *c; c++) {
        if ((unsigned char)*c < ' ' && *c != '\n') {
            *c = '?';
        }
    }
}

const char *last_error(void) { return message; }

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        set_error("out of host memory for %zu items of %zu bytes", count, size);
    }
    return memory;
}
