#include "trace/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"

enum { MOST_NAMES = 100 };

static char wanted_path[PATH_MAX]; /* absolute, since the host may change directory */
static int descriptor = -1;
static struct stat identity;

/* A host may close every descriptor, and the number may since have gone to one of its files. */
static bool holds_file(void) {
    struct stat now;
    return descriptor >= 0 && fstat(descriptor, &now) == 0 && now.st_dev == identity.st_dev &&
           now.st_ino == identity.st_ino;
}

static void let_go(void) {
    if (holds_file()) {
        close(descriptor);
    }
    descriptor = -1;
}

static bool is_forked_child;

RT_IN_FORKED_CHILD(leave_file_to_parent) {
    let_go();
    is_forked_child = true;
}

static infiniStatus_t cannot_write(const char *path, const char *reason) {
    infiniStatus_t status =
        rt_fail(INFINI_STATUS_BAD_PARAM, "INFINI_RT_TRACE: cannot write \"%s\": %s", path, reason);
    let_go();
    return status;
}

/* trace.json, then trace.PID.json, then trace.PID-2.json and so on. */
static void make_name(char *name, size_t capacity, int attempt) {
    const char *extension = strrchr(strrchr(wanted_path, '/'), '.');
    char tag[32] = "";
    if (attempt == 1) {
        snprintf(tag, sizeof tag, ".%d", getpid());
    } else if (attempt > 1) {
        snprintf(tag, sizeof tag, ".%d-%d", getpid(), attempt);
    }
    int stem = (int)(extension ? (size_t)(extension - wanted_path) : strlen(wanted_path));
    snprintf(name, capacity, "%.*s%s%s", stem, wanted_path, tag, wanted_path + stem);
}

static infiniStatus_t open_free_name(void) {
    char name[PATH_MAX + 32];
    for (int attempt = is_forked_child; attempt < MOST_NAMES; attempt++) {
        make_name(name, sizeof name, attempt);
        /* Without O_NONBLOCK, opening a pipe would wait for a reader. */
        descriptor = open(name, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
        if (descriptor < 0 || fstat(descriptor, &identity) != 0) {
            return cannot_write(name, strerror(errno));
        }
        if (!S_ISREG(identity.st_mode)) {
            return cannot_write(name, "not a regular file");
        }
        /* Any other failure means a file system without locks. */
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
            return RT_OK;
        }
        let_go();
    }
    return cannot_write(wanted_path, "it is in use");
}

infiniStatus_t rt_trace_file_claim(const char *path) {
    static const char empty[] =
        "{\"traceEvents\":[],\"otherData\":{\"note\":\"events are written at a normal exit\"}}\n";
    char folder[PATH_MAX] = "";
    let_go();
    if (path[0] != '/' && !getcwd(folder, sizeof folder)) {
        return cannot_write(path, strerror(errno));
    }
    if (snprintf(wanted_path, PATH_MAX, "%s%s%s", folder, folder[0] ? "/" : "", path) >= PATH_MAX) {
        return cannot_write(path, strerror(ENAMETOOLONG));
    }
    is_forked_child = false;
    RT_TRY(open_free_name());
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, empty, sizeof empty - 1, 0) < 0) {
        return cannot_write(wanted_path, strerror(errno));
    }
    return RT_OK;
}

infiniStatus_t rt_trace_file_take(FILE **file) {
    if (!holds_file()) {
        RT_TRY(open_free_name());
    }
    /* The stream gets a copy, so that the lock lasts while other copies of the library exit. */
    int copy = ftruncate(descriptor, 0) == 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    *file = copy < 0 ? NULL : fdopen(copy, "w");
    if (!*file) {
        infiniStatus_t status = cannot_write(wanted_path, strerror(errno));
        if (copy >= 0) {
            close(copy);
        }
        return status;
    }
    return RT_OK;
}
