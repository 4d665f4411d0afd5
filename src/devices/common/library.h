/* Finding and loading a vendor's library.
 *
 * The order is: a copy that the process has loaded (its streams and pointers must be shared), the
 * roots that variables name, the dynamic loader's folders, the default roots, the loader's cache.
 * No relative path is used, nothing is loaded RTLD_GLOBAL, and nothing is ever unloaded, because
 * vendors' exit handlers crash after that. */
#ifndef DEVICES_LIBRARY_H
#define DEVICES_LIBRARY_H

#include <limits.h>

#include "host.h"

/* A list of strings that ends with NULL. A list that is left out is empty. */
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FOR_EACH_NAME(name, list)                                                                  \
    for (const char *const *(name) = (list); (name) && *(name); ++(name))

typedef struct {
    const char *const *files;
    const char *const *variables, *const *default_roots;
    const char *const *folders; /* under each root, before lib64 and lib */
    /* Loaded first if they lie beside the library, which may ask for them by name later. */
    const char *const *helpers;
    /* Where else its dependencies may be: absolute, or relative to the library's folder. */
    const char *const *dependency_folders;
} library_search;

typedef struct {
    void *handle;
    const char *file; /* the name in the search that led here */
    char path[PATH_MAX];
    char refusal[512];
} library;

/* Returns true, or library_refuse(...), and the search then goes on. */
typedef bool (*library_judge)(library *candidate);

typedef struct {
    /* Each may be NULL. Before the loader's cache is asked, the path is only a file name. */
    library_judge before_loading, after_loading;
    bool quiet; /* for use after infinirtPluginInit: no notes, and no failure text */
} library_options;

/* Notes each path tried with what came of it. A failure names the first file that was refused. */
infiniStatus_t library_open(const library_search *search, library_options options, library *found);

/* Opens `file` from the folder of `of`, or takes a copy that is loaded. NULL if there is none. */
void *library_open_beside(const library *of, const char *file);

bool library_has_beside(const library *of, const char *file);

/* Keeps the reason and returns false. */
bool library_refuse(library *candidate, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Whether `path` is directly in one of `folders`, lib64 or lib, under a root of `search`. */
bool library_is_under_root(const library_search *search, const char *const *folders,
                           const char *path);

const char *path_file_name(const char *path);

#endif
