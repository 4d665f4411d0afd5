#include "base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Stands in, read-only, for a thread whose own could not be allocated. */
static rt_saved_error no_memory = {.text = "out of host memory"};

static pthread_key_t error_key;
static bool has_error_key;

static void free_error(void *error) {
    rt_thread.error = NULL;
    free(error);
}

__attribute__((constructor)) static void create_error_key(void) {
    has_error_key = pthread_key_create(&error_key, free_error) == 0;
}

static rt_saved_error *writable_error(void) {
    if (!rt_thread.error || rt_thread.error == &no_memory) {
        rt_saved_error *error = calloc(1, sizeof *error);
        rt_thread.error = error ? error : &no_memory;
        if (error && has_error_key) {
            pthread_setspecific(error_key, error);
        }
        return error;
    }
    return rt_thread.error;
}

void rt_error_vset(const char *format, va_list arguments) {
    char text[RT_ERROR_CAPACITY];
    vsnprintf(text, sizeof text, format, arguments);
    rt_saved_error *error = writable_error();
    if (error) {
        memcpy(error->text, text, strlen(text) + 1);
        error->blamed = NULL;
    }
    rt_thread.error_serial++;
}

void rt_error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    rt_error_vset(format, arguments);
    va_end(arguments);
}

const char *rt_error_text(void) { return rt_thread.error ? rt_thread.error->text : ""; }

void rt_error_blame(const char *name) {
    if (rt_thread.error && rt_thread.error != &no_memory) {
        rt_thread.error->blamed = name;
    }
}

void rt_error_finish(const char *call, const char *device_name) {
    const char *blamed = rt_thread.error ? rt_thread.error->blamed : NULL;
    rt_error_set("%s (%s): %s", call, blamed ? blamed : device_name, rt_error_text());
}

void rt_error_save(rt_saved_error *saved) {
    const char *text = rt_error_text();
    memcpy(saved->text, text, strlen(text) + 1);
    saved->blamed = rt_thread.error ? rt_thread.error->blamed : NULL;
}

void rt_error_restore(const rt_saved_error *saved) {
    if (strcmp(rt_error_text(), saved->text) != 0) {
        rt_error_set("%s", saved->text);
    }
    rt_error_blame(saved->blamed);
}

infiniStatus_t rt_fill_sized(void *out, const void *value, size_t size) {
    RT_REQUIRE(out, INFINI_STATUS_NULL_POINTER, "the struct to fill is NULL");
    size_t theirs = *(size_t *)out;
    RT_REQUIRE(theirs > sizeof(size_t) && theirs <= 4096, INFINI_STATUS_BAD_PARAM,
               "`struct_size` is %zu; set it to the size of the struct first", theirs);
    size_t filled = RT_MIN(theirs, size);
    memcpy(out, value, filled);
    *(size_t *)out = filled;
    return RT_OK;
}
