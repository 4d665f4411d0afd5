/* Loading a renamed copy of the library, as a wheel carries one. */
#ifndef TESTS_HOST_LIBRARY_COPY_H
#define TESTS_HOST_LIBRARY_COPY_H

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "support/testing.h"

#define FUNCTION_IN(library, name) ((__typeof__(name) *)dlsym(library, #name))

/* Beside the original, so that it finds the same plugins. */
#define LIBRARY_COPY_TEMPLATE LIBRARY_PATH ".copy-XXXXXX"

static inline void copy_library(char *path) {
    int from = open(LIBRARY_PATH, O_RDONLY);
    int to = mkstemp(path);
    assert_true(from >= 0 && to >= 0);
    while (sendfile(to, from, NULL, 1 << 30) > 0) {
    }
    close(from);
    close(to);
}

static inline void *open_library_copy(void) {
    char path[] = LIBRARY_COPY_TEMPLATE;
    copy_library(path);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    unlink(path);
    if (!library) {
        fail_msg("%s", dlerror());
    }
    return library;
}

#endif
