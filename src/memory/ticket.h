/* The file behind a shared handle.
 *
 * The exporter keeps an anonymous file, which starts with a ticket that describes the memory. The
 * handle says where that file is open, and has the random name that shows it to be the right one.
 * An importer opens it through /proc, and holds a lock on it. So the kernel checks the user, tells
 * the exporter whether importers remain, and cleans up after a process that is killed. */
#ifndef RT_TICKET_H
#define RT_TICKET_H

#include "runtime/device.h"

/* The file's own memory starts here, which is on a page of any size. */
enum { RT_TICKET_BYTES = 64 << 10 };

typedef struct {
    infinirtSharedHandle_t handle; /* zeroed once it has ended */
    uint64_t size;
    char type_name[64], identity[64];
    _Alignas(8) unsigned char key[INFINIRT_SHARED_KEY_BYTES];
} rt_ticket;

/* Makes the file, with room for `data_bytes` after the ticket, and fills in the ticket's handle. */
infiniStatus_t rt_ticket_issue(rt_ticket *ticket, size_t data_bytes, int *file);
/* Whether this process issued it. A forked child did not. */
bool rt_ticket_is_own(const rt_ticket *ticket);
/* These two are for the process that did. */
void rt_ticket_end(int file);
bool rt_ticket_has_importers(int file);

/* The caller counts as an importer until it closes the file. */
infiniStatus_t rt_ticket_open(const infinirtSharedHandle_t *handle, rt_ticket *ticket, int *file);

#endif
