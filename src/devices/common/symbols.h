/* A vendor's functions, listed once, and calls to them.
 *
 *   #define CALLS(X) X(REQUIRED, fooInit, (unsigned flags)) X(OPTIONAL, fooTrim, (void))
 *   struct { CALLS(SYMBOL_FIELD) } api;
 *   static const symbol symbols[] = {CALLS(SYMBOL_ENTRY)};
 *
 * Listed functions return an int that is 0 on success. */
#ifndef DEVICES_SYMBOLS_H
#define DEVICES_SYMBOLS_H

#include "library.h"

typedef enum { OPTIONAL, REQUIRED } symbol_need;

typedef struct {
    const char *name;
    void *pointer; /* the address of the function pointer to set */
    symbol_need need;
} symbol;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define SYMBOL_FIELD(need, name, parameters) int(*name) parameters;
#define SYMBOL_ENTRY(need, name, parameters) {#name, &api.name, need},

/* Sets `*pointer` to the export `prefix` + `name`, or to NULL, and says which. */
bool symbol_bind(void *handle, const char *prefix, const char *name, void *pointer);

/* Sets every pointer, and refuses the library if it lacks a required function. */
bool symbols_bind(library *from, const char *prefix, const symbol *symbols, size_t count);

/* A plugin that uses CALL defines this. It reports `code` and clears the vendor's last error. */
PLUGIN_LOCAL __attribute__((cold)) infiniStatus_t vendor_failure(const char *call, int code);

static inline infiniStatus_t vendor_check(const char *call, int code) {
    if (__builtin_expect(code == 0, 1)) {
        return PLUGIN_OK;
    }
    infiniStatus_t status = vendor_failure(call, code);
    return status == PLUGIN_OK ? INFINI_STATUS_INTERNAL_ERROR : status;
}

#define CALL(name, ...) vendor_check(#name, api.name(__VA_ARGS__))

#endif
