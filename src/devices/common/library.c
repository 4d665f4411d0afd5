#include "library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOAD_FLAGS = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE, MAX_DEPENDENCIES = 64 };

static const char *const *const usual_folders = NAMES("lib64", "lib");

typedef struct {
    const library_search *search;
    library_options options;
    library *candidate;
    char first_refusal[PATH_MAX + 520];
    bool shadowed; /* the loader itself would take a file from a relative folder */
} hunt;

#define note(hunt, ...) ((hunt)->options.quiet ? (void)0 : plugin_host->note(__VA_ARGS__))

const char *path_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A path that does not fit becomes "", which names no file. */
__attribute__((format(printf, 2, 3))) static char *make_path(char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path, PATH_MAX, format, arguments) >= PATH_MAX) {
        path[0] = '\0';
    }
    va_end(arguments);
    return path;
}

static char *path_beside(char *path, const char *of, const char *folder, const char *file) {
    if (strcmp(folder, ".") == 0) {
        return make_path(path, "%.*s%s", (int)(path_file_name(of) - of), of, file);
    }
    int prefix = folder[0] == '/' ? 0 : (int)(path_file_name(of) - of);
    return make_path(path, "%.*s%s/%s", prefix, of, folder, file);
}

/* The variable's value without surrounding spaces and trailing slashes; false if that is empty. */
static bool read_root(const char *variable, char *root) {
    const char *value = secure_getenv(variable);
    if (!value) {
        return false;
    }
    while (isspace((unsigned char)*value)) {
        ++value;
    }
    size_t length = strnlen(value, PATH_MAX - 1);
    while (length && (isspace((unsigned char)value[length - 1]) || value[length - 1] == '/')) {
        --length;
    }
    make_path(root, "%.*s", (int)length, value);
    return length > 0;
}

bool library_refuse(library *candidate, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(candidate->refusal, sizeof candidate->refusal, format, arguments);
    va_end(arguments);
    return false;
}

bool library_has_beside(const library *of, const char *file) {
    char path[PATH_MAX];
    return strchr(of->path, '/') && access(path_beside(path, of->path, ".", file), F_OK) == 0;
}

void *library_open_beside(const library *of, const char *file) {
    char path[PATH_MAX];
    void *handle = library_has_beside(of, file)
                       ? dlopen(path_beside(path, of->path, ".", file), LOAD_FLAGS)
                       : NULL;
    return handle ? handle : dlopen(file, LOAD_FLAGS | RTLD_NOLOAD);
}

static bool find_dependency(const hunt *h, const char *file, char *path) {
    if (access(path_beside(path, h->candidate->path, ".", file), F_OK) == 0) {
        return true;
    }
    FOR_EACH_NAME(folder, h->search->dependency_folders) {
        if (access(path_beside(path, h->candidate->path, *folder, file), F_OK) == 0) {
            return true;
        }
    }
    return false;
}

/* Vendors' libraries rarely carry a run path, so without LD_LIBRARY_PATH the loader misses even a
 * dependency in the same folder. Its error starts with that file's name: load the file, and retry.
 */
static void *load(hunt *h, const char *path, int *attempts) {
    for (;;) {
        void *handle = dlopen(path, LOAD_FLAGS);
        if (handle) {
            return handle;
        }
        const char *error = dlerror();
        library_refuse(h->candidate, "%s", error);
        char missing[NAME_MAX + 1], dependency[PATH_MAX];
        snprintf(missing, sizeof missing, "%.*s", (int)strcspn(error, ":"), error);
        if (--*attempts < 0 || strchr(missing, '/') || !find_dependency(h, missing, dependency) ||
            !load(h, dependency, attempts)) {
            return NULL;
        }
    }
}

static bool load_candidate(hunt *h) {
    char path[PATH_MAX];
    int attempts = MAX_DEPENDENCIES;
    FOR_EACH_NAME(helper, h->search->helpers) {
        if (find_dependency(h, *helper, path) && !load(h, path, &attempts)) {
            note(h, "%s: %s", path, h->candidate->refusal);
        }
    }
    h->candidate->handle = load(h, h->candidate->path, &attempts);
    return h->candidate->handle != NULL;
}

/* `handle` is the file's if it is loaded already. */
static bool try_file(hunt *h, const char *file, const char *path, void *handle) {
    library *candidate = h->candidate;
    candidate->file = file;
    candidate->handle = handle;
    make_path(candidate->path, "%s", path);
    if ((!h->options.before_loading || h->options.before_loading(candidate)) &&
        (handle || load_candidate(h)) &&
        (!h->options.after_loading || h->options.after_loading(candidate))) {
        note(h, "%s: loaded", path);
        return true;
    }
    note(h, "%s: %s", path, candidate->refusal);
    if (!h->first_refusal[0]) {
        snprintf(h->first_refusal, sizeof h->first_refusal, "%s: %s", candidate->path,
                 candidate->refusal);
    }
    return false;
}

static bool exists(const hunt *h, const char *path) {
    if (access(path, F_OK) == 0) {
        return true;
    }
    const char *why = errno == ENOENT ? "not found" : strerror(errno);
    note(h, "%s: %s", path, why);
    return false;
}

/* The files that one place lacks share a line of the log. */
typedef struct {
    char text[256];
} missing_files;

static void add_missing(missing_files *missing, const char *file) {
    size_t used = strlen(missing->text);
    snprintf(missing->text + used, sizeof missing->text - used, "%s%s", used ? ", " : "", file);
}

static void note_missing(const hunt *h, const char *place, const missing_files *missing) {
    if (missing->text[0]) {
        note(h, "%s: has no %s", place, missing->text);
    }
}

static bool try_folder(hunt *h, const char *folder) {
    char path[PATH_MAX];
    missing_files missing = {""};
    if (!exists(h, folder)) {
        return false;
    }
    FOR_EACH_NAME(file, h->search->files) {
        if (access(make_path(path, "%s/%s", folder, *file), F_OK) != 0 && errno == ENOENT) {
            add_missing(&missing, *file);
        } else if (try_file(h, *file, path, NULL)) {
            return true;
        }
    }
    note_missing(h, folder, &missing);
    return false;
}

static bool try_folders(hunt *h, const char *root, const char *const *folders) {
    char path[PATH_MAX];
    FOR_EACH_NAME(folder, folders) {
        if (try_folder(h, make_path(path, "%s/%s", root, *folder))) {
            return true;
        }
    }
    return false;
}

static bool try_root(hunt *h, const char *root) {
    return exists(h, root) &&
           (try_folders(h, root, h->search->folders) || try_folders(h, root, usual_folders));
}

static bool try_variables(hunt *h) {
    char root[PATH_MAX];
    FOR_EACH_NAME(variable, h->search->variables) {
        if (!read_root(*variable, root)) {
            note(h, "%s: not set", *variable);
        } else if (root[0] != '/') {
            note(h, "%s=%s: ignored, because it is not an absolute path", *variable, root);
        } else if (try_root(h, root)) {
            return true;
        }
    }
    return false;
}

static bool try_default_roots(hunt *h) {
    FOR_EACH_NAME(root, h->search->default_roots) {
        if (try_root(h, *root)) {
            return true;
        }
    }
    return false;
}

typedef struct {
    const char *file;
    int skip;
    char path[PATH_MAX];
} loaded_query;

static bool is_version_of(const char *file, const char *path) {
    return strncmp(path_file_name(path), file, strlen(file)) == 0;
}

static int match_loaded(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    loaded_query *query = data;
    if (!is_version_of(query->file, object->dlpi_name) || query->skip-- > 0) {
        return 0;
    }
    make_path(query->path, "%s", object->dlpi_name);
    return 1;
}

/* The loader also knows a library by the name that it gives itself. */
static bool try_loaded_under_other_name(hunt *h, const char *file) {
    void *handle = dlopen(file, LOAD_FLAGS | RTLD_NOLOAD);
    struct link_map *map = NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) {
        dlerror();
        return false;
    }
    return !is_version_of(file, map->l_name) && try_file(h, file, map->l_name, handle);
}

static bool try_loaded(hunt *h) {
    FOR_EACH_NAME(file, h->search->files) {
        for (int index = 0;; ++index) {
            loaded_query query = {.file = *file, .skip = index};
            if (!dl_iterate_phdr(match_loaded, &query)) {
                break;
            }
            void *handle = dlopen(query.path, LOAD_FLAGS | RTLD_NOLOAD);
            if (handle && try_file(h, *file, query.path, handle)) {
                return true;
            }
        }
        if (try_loaded_under_other_name(h, *file)) {
            return true;
        }
    }
    return false;
}

static void skip_relative_folder(hunt *h, const char *folder) {
    char path[PATH_MAX];
    FOR_EACH_NAME(file, h->search->files) {
        if (access(make_path(path, "%s/%s", folder, *file), F_OK) == 0) {
            note(h, "%s: ignored, because it is relative to the working directory", path);
            h->shadowed = true;
        }
    }
}

/* We walk the loader's folders ourselves: it would stop at a stub or a look-alike, and it takes an
 * empty entry of LD_LIBRARY_PATH for the working directory. */
static bool try_loader_folders(hunt *h) {
    void *program = dlopen(NULL, RTLD_NOW);
    Dl_serinfo size = {0};
    Dl_serinfo *folders =
        dlinfo(program, RTLD_DI_SERINFOSIZE, &size) ? NULL : malloc(size.dls_size);
    if (!folders) {
        note(h, "the dynamic loader's folders: cannot be listed");
        h->shadowed = true;
        return false;
    }
    folders->dls_size = size.dls_size;
    folders->dls_cnt = size.dls_cnt;
    dlinfo(program, RTLD_DI_SERINFO, folders);
    const Dl_serpath *entries = folders->dls_serpath;
    bool found = false;
    for (unsigned i = 0; i < size.dls_cnt && !found; ++i) {
        if (entries[i].dls_name[0] == '/') {
            found = try_folder(h, entries[i].dls_name);
        } else {
            skip_relative_folder(h, entries[i].dls_name);
        }
    }
    free(folders);
    return found;
}

static bool try_loader_cache(hunt *h) {
    if (h->shadowed) {
        note(h, "the dynamic loader's cache: skipped, because it might load a relative path");
        return false;
    }
    missing_files missing = {""};
    FOR_EACH_NAME(file, h->search->files) {
        h->candidate->handle = NULL;
        h->candidate->file = *file;
        make_path(h->candidate->path, "%s", *file);
        if (h->options.before_loading && !h->options.before_loading(h->candidate)) {
            continue;
        }
        void *handle = dlopen(*file, LOAD_FLAGS);
        struct link_map *map = NULL;
        if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) {
            const char *error = dlerror();
            if (strncmp(error, *file, strlen(*file)) == 0) {
                add_missing(&missing, *file);
            } else {
                note(h, "%s, from the dynamic loader's cache: %s", *file, error);
            }
        } else if (try_file(h, *file, map->l_name, handle)) {
            return true;
        }
    }
    note_missing(h, "the dynamic loader's cache", &missing);
    return false;
}

infiniStatus_t library_open(const library_search *search, library_options options, library *found) {
    hunt h = {.search = search, .options = options, .candidate = found};
    if (try_loaded(&h) || try_variables(&h) || try_loader_folders(&h) || try_default_roots(&h) ||
        try_loader_cache(&h)) {
        return PLUGIN_OK;
    }
    found->handle = NULL;
    if (options.quiet) {
        return INFINI_STATUS_DEVICE_NOT_FOUND;
    }
    if (h.first_refusal[0]) {
        return plugin_fail(INFINI_STATUS_DEVICE_NOT_FOUND, "%s", h.first_refusal);
    }
    if (!search->variables) {
        return plugin_fail(INFINI_STATUS_DEVICE_NOT_FOUND, "%s was not found", search->files[0]);
    }
    return plugin_fail(INFINI_STATUS_DEVICE_NOT_FOUND,
                       "%s was not found; if it is installed, set %s to its root's absolute path",
                       search->files[0], search->variables[0]);
}

static bool is_in_folders(const struct stat *wanted, const char *root, const char *const *folders) {
    char path[PATH_MAX];
    struct stat status;
    FOR_EACH_NAME(folder, folders) {
        if (stat(make_path(path, "%s/%s", root, *folder), &status) == 0 &&
            status.st_dev == wanted->st_dev && status.st_ino == wanted->st_ino) {
            return true;
        }
    }
    return false;
}

static bool is_under(const struct stat *wanted, const char *root, const char *const *folders) {
    return is_in_folders(wanted, root, folders) || is_in_folders(wanted, root, usual_folders);
}

bool library_is_under_root(const library_search *search, const char *const *folders,
                           const char *path) {
    char buffer[PATH_MAX];
    struct stat wanted;
    if (stat(path_beside(buffer, path, ".", ""), &wanted) != 0) {
        return false;
    }
    FOR_EACH_NAME(variable, search->variables) {
        if (read_root(*variable, buffer) && buffer[0] == '/' &&
            is_under(&wanted, buffer, folders)) {
            return true;
        }
    }
    FOR_EACH_NAME(root, search->default_roots) {
        if (is_under(&wanted, *root, folders)) {
            return true;
        }
    }
    return false;
}
