/* Which of the vendor's functions serves each call, and its errors under that name. */
#include <stdio.h>
#include <string.h>

#include "device.h"

struct runtime_calls api;
struct runtime_facts facts;

#define CALL_ENTRY(need, name, parameters) {#name, &api.name, need},
static const symbol calls[] = {RUNTIME_CALLS(CALL_ENTRY) SPECIAL_CALLS(CALL_ENTRY)};
static char exported_names[COUNT_OF(calls)][64]; /* "" if unbound */

void adapter_unbind(void) {
    api = (struct runtime_calls){0};
    memset(exported_names, 0, sizeof exported_names);
}

void adapter_bind(void *handle, const char *prefix, const binding *bindings, size_t count) {
    for (const binding *b = bindings; b < bindings + count; ++b) {
        size_t index = b->offset / sizeof api.Free;
        void *pointer = calls[index].pointer;
        if (exported_names[index][0] ||
            !symbol_bind(handle, prefix, b->name, b->through ? b->native : pointer)) {
            continue;
        }
        if (b->through) {
            memcpy(pointer, &b->through, sizeof b->through);
        }
        snprintf(exported_names[index], sizeof exported_names[index], "%s%s", prefix, b->name);
    }
}

bool adapter_has_required(library *candidate) {
    for (size_t i = 0; i < COUNT_OF(calls); ++i) {
        if (calls[i].need == REQUIRED && !exported_names[i][0]) {
            return library_refuse(candidate, "it exports no function for %s", calls[i].name);
        }
    }
    return true;
}

/* If the slot holds something else, that is another caller's error, and it stays. */
static void forget_error(int code) {
    if (api.GetLastError && (!api.PeekAtLastError || api.PeekAtLastError() == code)) {
        api.GetLastError();
    }
}

bool succeeds(int code) {
    if (code != 0) {
        forget_error(code);
    }
    return code == 0;
}

static const char *exported_name(const char *call) {
    for (size_t i = 0; i < COUNT_OF(calls); ++i) {
        if (strcmp(calls[i].name, call) == 0) {
            return exported_names[i];
        }
    }
    return call;
}

infiniStatus_t describe_failure(const char *call, int code, failure_text *out) {
    const char *name = facts.error_name ? facts.error_name(code) : NULL;
    const char *text = facts.error_text ? facts.error_text(code) : NULL;
    snprintf(out->text, sizeof out->text, "%s: %s (%d%s%s)", exported_name(call),
             name ? name : "error", code, text ? ", " : "", text ? text : "");
    forget_error(code);
    return facts.status_of(call, code);
}

infiniStatus_t vendor_failure(const char *call, int code) {
    failure_text failure;
    infiniStatus_t status = describe_failure(call, code, &failure);
    return plugin_fail(status, "%s", failure.text);
}
