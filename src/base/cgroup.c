#include "base/cgroup.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

#define UNLIMITED UINT64_MAX

typedef struct {
    char folder[PATH_MAX];
    size_t mount_length; /* of the part of `folder` above which nothing can be seen */
    bool version_1;
} group;

static FILE *open_in(const char *folder, const char *file) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, file);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* Reads the `column`th number, from 0, after `key`. */
static uint64_t read_column(const char *folder, const char *file, const char *key, int column,
                            uint64_t fallback) {
    FILE *stream = open_in(folder, file);
    if (!stream) {
        return fallback;
    }
    uint64_t value = fallback;
    char line[256];
    while (fgets(line, sizeof line, stream)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            char *text = line + strlen(key);
            for (int i = 0; i <= column; i++) {
                text += strspn(text, " \t");
                value = isdigit((unsigned char)*text) ? strtoull(text, &text, 10) : fallback;
            }
            break;
        }
    }
    fclose(stream);
    return value;
}

uint64_t rt_read_number(const char *folder, const char *file, const char *key, uint64_t fallback) {
    return read_column(folder, file, key, 0, fallback);
}

static bool list_contains(char *list, const char *word) {
    for (const char *item; (item = strsep(&list, ","));) {
        if (strcmp(item, word) == 0) {
            return true;
        }
    }
    return false;
}

/* mountinfo writes a space as \040. */
static void unescape(char *text) {
    char *out = text;
    while (*text) {
        if (text[0] == '\\' && strspn(text + 1, "01234567") >= 3) {
            *out++ = (char)((text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0'));
            text += 4;
        } else {
            *out++ = *text++;
        }
    }
    *out = '\0';
}

/* The group's path in its hierarchy. A controller that version 1 holds is absent from version 2. */
static bool find_membership(const char *proc, const char *controller, char path[PATH_MAX],
                            bool *version_1) {
    FILE *stream = open_in(proc, "cgroup");
    if (!stream) {
        return false;
    }
    bool found = false;
    char line[PATH_MAX];
    *version_1 = false;
    while (!*version_1 && fgets(line, sizeof line, stream)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && (!*controllers || list_contains(controllers, controller))) {
            *version_1 = *controllers;
            snprintf(path, PATH_MAX, "%s", strsep(&rest, "\n"));
            found = true;
        }
    }
    fclose(stream);
    return found;
}

/* Whether this line of mountinfo shows the group at `path`; if so it fills in the folder. */
static bool match_mount(char *line, const char *controller, const char *path, group *found) {
    char *tail = strstr(line, " - ");
    if (!tail) {
        return false;
    }
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (strcmp(type, found->version_1 ? "cgroup" : "cgroup2") != 0 ||
        (found->version_1 && !list_contains(strsep(&tail, "\n"), controller))) {
        return false;
    }
    for (int skipped = 0; skipped < 3; skipped++) {
        strsep(&line, " ");
    }
    char *root = strsep(&line, " ");
    char *mount = strsep(&line, " ");
    if (!mount) {
        return false;
    }
    unescape(root);
    unescape(mount);
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, hidden) != 0 || (path[hidden] && path[hidden] != '/')) {
        return false;
    }
    const char *below = strcmp(path + hidden, "/") == 0 ? "" : path + hidden;
    found->mount_length = strlen(mount);
    return snprintf(found->folder, PATH_MAX, "%s%s", mount, below) < PATH_MAX;
}

static bool find_group(const char *proc, const char *controller, group *found) {
    char path[PATH_MAX];
    if (!find_membership(proc, controller, path, &found->version_1)) {
        return false;
    }
    FILE *stream = open_in(proc, "mountinfo");
    if (!stream) {
        return false;
    }
    bool matched = false;
    char line[PATH_MAX];
    while (!matched && fgets(line, sizeof line, stream)) {
        matched = match_mount(line, controller, path, found);
    }
    fclose(stream);
    return matched;
}

static bool go_to_parent(group *at) {
    char *slash = strrchr(at->folder + at->mount_length, '/');
    if (slash) {
        *slash = '\0';
    }
    return slash;
}

unsigned rt_cgroup_limit_cpus(const char *proc, unsigned cpus) {
    group at;
    for (bool more = find_group(proc, "cpu", &at); more; more = go_to_parent(&at)) {
        uint64_t quota =
            rt_read_number(at.folder, at.version_1 ? "cpu.cfs_quota_us" : "cpu.max", "", UNLIMITED);
        if (quota == UNLIMITED) {
            continue;
        }
        uint64_t period = at.version_1 ? rt_read_number(at.folder, "cpu.cfs_period_us", "", 0)
                                       : read_column(at.folder, "cpu.max", "", 1, 0);
        /* Rounded down: one thread too many has the whole group throttled in every period. */
        if (period && quota / period < cpus) {
            cpus = (unsigned)RT_MAX(quota / period, 1);
        }
    }
    return cpus;
}

static uint64_t unreclaimable_bytes(const group *at) {
    static const char *const cache_keys[2][3] = {
        {"inactive_file ", "active_file ", "slab_reclaimable "},
        {"total_inactive_file ", "total_active_file "}};
    uint64_t used = rt_read_number(
        at->folder, at->version_1 ? "memory.usage_in_bytes" : "memory.current", "", 0);
    const char *const *keys = cache_keys[at->version_1];
    for (size_t i = 0; i < RT_COUNT(cache_keys[0]) && keys[i]; i++) {
        uint64_t cache = rt_read_number(at->folder, "memory.stat", keys[i], 0);
        used -= RT_MIN(used, cache);
    }
    return used;
}

void rt_cgroup_limit_memory(const char *proc, uint64_t *free_bytes, uint64_t *total_bytes) {
    const uint64_t host_bytes = *total_bytes;
    group at;
    for (bool more = find_group(proc, "memory", &at); more; more = go_to_parent(&at)) {
        uint64_t limit = rt_read_number(
            at.folder, at.version_1 ? "memory.limit_in_bytes" : "memory.max", "", UNLIMITED);
        if (limit < host_bytes) {
            uint64_t used = unreclaimable_bytes(&at);
            uint64_t left = limit - RT_MIN(limit, used);
            *total_bytes = RT_MIN(*total_bytes, limit);
            *free_bytes = RT_MIN(*free_bytes, left);
        }
    }
}
