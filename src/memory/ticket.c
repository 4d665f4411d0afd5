#include "memory/ticket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

/* What a handle starts with. The rest of it is zero. */
typedef struct {
    char format[8];
    int32_t process, file;
    uint64_t name[2];
} locator;

static const char FORMAT[8] = "infirt1";

#define NAME_FORMAT "infinirt-%016" PRIx64 "%016" PRIx64

static locator locator_of(const infinirtSharedHandle_t *handle) {
    locator found;
    memcpy(&found, handle, sizeof found);
    return found;
}

infiniStatus_t rt_ticket_issue(rt_ticket *ticket, size_t data_bytes, int *file) {
    locator made = {.process = getpid()};
    char name[64];
    memcpy(made.format, FORMAT, sizeof FORMAT);
    bool ok = TEMP_FAILURE_RETRY(getrandom(made.name, sizeof made.name, 0)) == sizeof made.name;
    snprintf(name, sizeof name, NAME_FORMAT, made.name[0], made.name[1]);
    made.file = ok ? memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    memcpy(&ticket->handle, &made, sizeof made);
    /* With its size sealed, no process can take pages from under another's mapping. */
    if (made.file >= 0 && fchmod(made.file, S_IRUSR | S_IWUSR) == 0 &&
        ftruncate(made.file, (off_t)(RT_TICKET_BYTES + data_bytes)) == 0 &&
        fcntl(made.file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        pwrite(made.file, ticket, sizeof *ticket, 0) == sizeof *ticket) {
        *file = made.file;
        return RT_OK;
    }
    rt_error_set("cannot make the file behind a shared handle: %s", strerror(errno));
    if (made.file >= 0) {
        close(made.file);
    }
    return INFINI_STATUS_OUT_OF_MEMORY;
}

bool rt_ticket_is_own(const rt_ticket *ticket) {
    return locator_of(&ticket->handle).process == getpid();
}

/* The page exists, so the write cannot fail. */
void rt_ticket_end(int file) {
    const infinirtSharedHandle_t ended = {0};
    (void)!pwrite(file, &ended, sizeof ended, 0);
}

bool rt_ticket_has_importers(int file) { return flock(file, LOCK_EX | LOCK_NB) != 0; }

static infiniStatus_t refuse(locator where, int error) {
    if (error == EMFILE || error == ENFILE || error == ENOMEM) {
        return rt_fail(INFINI_STATUS_OUT_OF_MEMORY, "cannot open the handle: %s", strerror(error));
    }
    return rt_fail(INFINI_STATUS_BAD_PARAM,
                   error == EACCES || error == EPERM
                       ? "the handle's process, %d, is another user's, or may not be inspected"
                       : "the handle is damaged, its memory has been freed, or its process, %d, "
                         "has ended or is on another machine or in another PID namespace",
                   where.process);
}

/* O_PATH opens nothing, so whatever else a bad handle points at never notices. */
static int open_if_named(locator where) {
    char path[64], expected[96], found[96] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", where.process, where.file);
    const int pin = open(path, O_PATH | O_CLOEXEC);
    if (pin < 0) {
        return -errno;
    }
    snprintf(path, sizeof path, "/proc/self/fd/%d", pin);
    snprintf(expected, sizeof expected, "/memfd:" NAME_FORMAT " (deleted)", where.name[0],
             where.name[1]);
    struct stat status;
    int file = -ENOENT;
    if (readlink(path, found, sizeof found - 1) > 0 && strcmp(found, expected) == 0 &&
        fstat(pin, &status) == 0) {
        errno = EACCES;
        file = status.st_uid == geteuid() ? open(path, O_RDWR | O_CLOEXEC) : -1;
        file = file < 0 ? -errno : file;
    }
    close(pin);
    return file;
}

infiniStatus_t rt_ticket_open(const infinirtSharedHandle_t *handle, rt_ticket *ticket, int *file) {
    const locator where = locator_of(handle);
    RT_REQUIRE(memcmp(where.format, FORMAT, sizeof FORMAT) == 0, INFINI_STATUS_BAD_PARAM,
               "the handle is damaged, or is not from infinirtMallocShared");
    const int opened = open_if_named(where);
    if (opened < 0) {
        return refuse(where, -opened);
    }
    /* The lock comes first, because the exporter ends the handle before it looks for locks. */
    if (flock(opened, LOCK_SH | LOCK_NB) != 0 ||
        pread(opened, ticket, sizeof *ticket, 0) != sizeof *ticket ||
        memcmp(&ticket->handle, handle, sizeof *handle) != 0) {
        close(opened);
        return refuse(where, ENOENT);
    }
    ticket->type_name[sizeof ticket->type_name - 1] = '\0';
    ticket->identity[sizeof ticket->identity - 1] = '\0';
    *file = opened;
    return RT_OK;
}
