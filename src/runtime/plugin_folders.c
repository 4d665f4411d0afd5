#include "runtime/plugin_folders.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"

/* Found at load, because a relative path means something else after chdir. Empty if unknown. */
static char file_folder[PATH_MAX], link_folder[PATH_MAX];

static void keep_folder(char *path, bool is_known) {
    char *slash = is_known ? strrchr(path, '/') : NULL;
    *(slash ? slash : path) = '\0';
}

__attribute__((constructor)) static void find_library(void) {
    Dl_info self;
    if (!dladdr(file_folder, &self)) {
        return;
    }
    const char *path = self.dli_fname;
    keep_folder(file_folder, realpath(path, file_folder));
    char here[PATH_MAX] = "";
    bool is_absolute = path[0] == '/';
    keep_folder(link_folder, (is_absolute || getcwd(here, sizeof here)) &&
                                 snprintf(link_folder, PATH_MAX, "%s%s%s", here,
                                          is_absolute ? "" : "/", path) < PATH_MAX);
}

static bool under_root(const char *lib, char folder[PATH_MAX]) {
    const char *root = rt_settings.root;
    if (!root) {
        return false;
    }
    int length = (int)strlen(root);
    while (length && root[length - 1] == '/') {
        length--;
    }
    return snprintf(folder, PATH_MAX, "%.*s/%s/infinirt", length, root, lib) < PATH_MAX;
}

static bool beside(const char *parent, char folder[PATH_MAX]) {
    return parent[0] && snprintf(folder, PATH_MAX, "%s/infinirt", parent) < PATH_MAX;
}

bool rt_plugin_folder(size_t index, char folder[PATH_MAX]) {
    if (index < RT_ROOT_FOLDERS) {
        return under_root(index ? "lib64" : "lib", folder);
    }
    if (index == RT_ROOT_FOLDERS) {
        return beside(file_folder, folder);
    }
    char resolved[PATH_MAX];
    return realpath(link_folder, resolved) && strcmp(resolved, file_folder) != 0 &&
           beside(resolved, folder);
}
