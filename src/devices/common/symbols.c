#include "symbols.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

bool symbol_bind(void *handle, const char *prefix, const char *name, void *pointer) {
    char full_name[128];
    snprintf(full_name, sizeof full_name, "%s%s", prefix, name);
    void *address = handle ? dlsym(handle, full_name) : NULL;
    if (!address) {
        dlerror(); /* or the program's next dlerror would report our lookup */
    }
    memcpy(pointer, &address, sizeof address);
    return address != NULL;
}

bool symbols_bind(library *from, const char *prefix, const symbol *symbols, size_t count) {
    for (const symbol *s = symbols; s < symbols + count; ++s) {
        if (!symbol_bind(from->handle, prefix, s->name, s->pointer) && s->need == REQUIRED) {
            return library_refuse(from, "it does not export %s%s", prefix, s->name);
        }
    }
    return true;
}
