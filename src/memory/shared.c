/* The CPU's shared memory lies in the ticket's own file. A vendor's is named by a key in the
 * ticket.
 */
#include "memory/shared.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "memory/direct.h"
#include "memory/pool/device_pool.h"
#include "memory/ticket.h"
#include "runtime/device_types.h"
#include "runtime/entry.h"

/* Vendors cut smaller allocations from one block, and would share all of it. */
enum { LEAST_VENDOR_BLOCK = 2 << 20 };

typedef struct rt_share {
    rt_deferred deferred;
    rt_device *device;
    void *base; /* NULL until it has memory */
    int file;   /* -1 until it has one */
    bool is_import, is_exported;
    rt_ticket ticket;
} rt_share;

static void destroy(rt_deferred *deferred) {
    rt_share *share = (rt_share *)deferred;
    rt_device *device = share->device;
    if (!share->base) {
        /* It has only the file, if that. */
    } else if (rt_is_cpu(device)) {
        munmap(share->base, share->ticket.size);
        rt_pool_count_unpooled(device, share->is_import ? 0 : -(ptrdiff_t)share->ticket.size);
    } else if (share->is_import) {
        RT_CALL(device, shared_close, share->ticket.key, share->base);
    } else if (share->file >= 0 && rt_ticket_has_importers(share->file)) {
        /* Vendors do not say what a free does to importers. It looks again after the next wait. */
        *deferred = (rt_deferred){.run = destroy, .kind = RT_VENDOR_FREE};
        rt_defer_until_idle(device, deferred);
        return;
    } else {
        if (share->is_exported) {
            RT_CALL(device, shared_close, share->ticket.key, NULL);
        }
        RT_CALL(device, free, share->base);
    }
    if (share->file >= 0) {
        close(share->file);
    }
    free(share);
}

void rt_shared_end_handle(rt_allocation *record) {
    const rt_share *share = record->share;
    if (!share->is_import && rt_ticket_is_own(&share->ticket)) {
        rt_ticket_end(share->file);
    }
}

void rt_shared_release(rt_allocation *record) {
    rt_share *share = record->share;
    record->share = NULL;
    rt_allocation_remove(record);
    destroy(&share->deferred);
}

static infiniStatus_t map_file(rt_share *share) {
    void *base = mmap(NULL, share->ticket.size, PROT_READ | PROT_WRITE, MAP_SHARED, share->file,
                      RT_TICKET_BYTES);
    RT_REQUIRE(base != MAP_FAILED, INFINI_STATUS_OUT_OF_MEMORY, "cannot map %zu shared bytes: %s",
               (size_t)share->ticket.size, strerror(errno));
    share->base = base;
    return RT_OK;
}

/* Hands the share out as an allocation if `status` is good, and otherwise undoes it. */
static infiniStatus_t finish(rt_share *share, infiniStatus_t status, void **ptr) {
    rt_allocation *record = NULL;
    if (status == RT_OK) {
        status = rt_allocation_add(share->device, share->base, share->ticket.size, &record);
    }
    if (status != RT_OK) {
        share->deferred = (rt_deferred){.run = destroy, .kind = RT_VENDOR_FREE};
        if (share->base) {
            rt_defer_due(share->device, &share->deferred);
        } else {
            destroy(&share->deferred);
        }
        return status;
    }
    record->share = share;
    record->made_during = 0;
    rt_allocation_begin(record, share->ticket.size, RT_ALLOCATION_DEVICE, RT_FROM_SHARED);
    *ptr = share->base;
    return RT_OK;
}

static infiniStatus_t require_sharing(rt_device *device) {
    return device->properties.capabilities & INFINIRT_CAP_SHARED_MEMORY
               ? rt_pool_check_process(device)
               : rt_fail_on(device, INFINI_STATUS_NOT_IMPLEMENTED,
                            "the device cannot share memory between processes");
}

static infiniStatus_t identify(const rt_device_type *type, int index, char *text, size_t size) {
    snprintf(text, size, "number %d", index);
    return type->ops.device_identity ? type->ops.device_identity(index, text, size) : RT_OK;
}

static infiniStatus_t export_new(rt_share *share) {
    rt_device *device = share->device;
    rt_ticket *ticket = &share->ticket;
    rt_device_type *type = NULL;
    RT_TRY(rt_type_find(device->type, &type));
    snprintf(ticket->type_name, sizeof ticket->type_name, "%s", type->name);
    RT_TRY(identify(type, device->id, ticket->identity, sizeof ticket->identity));
    RT_TRY(rt_check_possible_size(device, ticket->size, SIZE_MAX / 4));
    if (rt_is_cpu(device)) {
        rt_pool_give_way(device, ticket->size);
        RT_TRY(rt_ticket_issue(ticket, ticket->size, &share->file));
        RT_TRY(map_file(share));
        rt_pool_count_unpooled(device, (ptrdiff_t)ticket->size);
        return RT_OK;
    }
    const size_t extent = rt_round_up(ticket->size, LEAST_VENDOR_BLOCK);
    void *base = NULL;
    RT_TRY(rt_direct_allocate(device, extent, &base));
    share->base = base;
    RT_TRY(RT_CALL(device, shared_export, base, extent, ticket->key));
    share->is_exported = true;
    return rt_ticket_issue(ticket, 0, &share->file);
}

static infiniStatus_t allocate(void **ptr, size_t size, infinirtSharedHandle_t *handle) {
    RT_REQUIRE_POINTER(ptr);
    RT_REQUIRE_POINTER(handle);
    *ptr = NULL;
    *handle = (infinirtSharedHandle_t){0};
    rt_device *device = rt_current_device();
    RT_TRY(require_sharing(device));
    if (size == 0) {
        return RT_OK;
    }
    rt_share *share = malloc(sizeof *share);
    if (!share) {
        return rt_fail_no_memory();
    }
    *share = (rt_share){.device = device, .file = -1, .ticket.size = size};
    RT_TRY(finish(share, export_new(share), ptr));
    *handle = share->ticket.handle;
    return RT_OK;
}

static infiniStatus_t find_device(const rt_ticket *ticket, rt_device **device) {
    rt_device_type *type = NULL;
    RT_TRY(rt_type_find_named(ticket->type_name, &type));
    const infiniDevice_t number = type->number;
    RT_TRY(rt_type_load(number, &type));
    RT_REQUIRE(number == INFINI_DEVICE_CPU || !type->device_count || type->process == getpid(),
               INFINI_STATUS_INVALID_STATE,
               "the vendor's library was started before fork, and cannot be used in the child");
    for (int index = 0; index < type->device_count; index++) {
        char identity[sizeof ticket->identity];
        RT_TRY(identify(type, index, identity, sizeof identity));
        if (strcmp(identity, ticket->identity) == 0) {
            return rt_device_find(number, index, device);
        }
    }
    return rt_fail(INFINI_STATUS_DEVICE_NOT_FOUND,
                   "the memory is on the %s device %s, which this process cannot see",
                   ticket->type_name, ticket->identity);
}

static infiniStatus_t open_import(rt_share *share, const infinirtSharedHandle_t *handle) {
    RT_TRY(rt_ticket_open(handle, &share->ticket, &share->file));
    RT_TRY(find_device(&share->ticket, &share->device));
    RT_TRY(require_sharing(share->device));
    if (rt_is_cpu(share->device)) {
        return map_file(share);
    }
    RT_REQUIRE(!rt_ticket_is_own(&share->ticket), INFINI_STATUS_BAD_PARAM,
               "a process cannot import its own memory of %s", share->device->name);
    void *base = NULL;
    RT_TRY(RT_CALL(share->device, shared_open, share->ticket.key, &base));
    share->base = base;
    return RT_OK;
}

static infiniStatus_t import(void **ptr, size_t *size, const infinirtSharedHandle_t *handle) {
    RT_REQUIRE_POINTER(ptr);
    RT_REQUIRE_POINTER(size);
    RT_REQUIRE_POINTER(handle);
    *ptr = NULL;
    *size = 0;
    rt_share *share = malloc(sizeof *share);
    if (!share) {
        return rt_fail_no_memory();
    }
    *share = (rt_share){.file = -1, .is_import = true};
    RT_TRY(finish(share, open_import(share, handle), ptr));
    *size = share->ticket.size;
    return RT_OK;
}

infiniStatus_t infinirtMallocShared(void **ptr, size_t size, infinirtSharedHandle_t *handle) {
    RT_ENTRY(allocate(ptr, size, handle));
}

infiniStatus_t infinirtMemImport(void **ptr, size_t *size, const infinirtSharedHandle_t *handle) {
    RT_ENTRY(import(ptr, size, handle));
}
