/* Memory, copies and fills. */
#include <stdlib.h>

#include "common/rows.h"
#include "device.h"

enum { PAGE_BYTES = 4096 };

static infiniStatus_t memory_info(void *device UNUSED, size_t *free_bytes, size_t *total_bytes) {
    TRY(CALL_RELAXED(MemGetInfo, free_bytes, total_bytes));
    if (*free_bytes > *total_bytes) { /* T-Head's driver 1.6.3 */
        *free_bytes = *total_bytes;
    }
    return PLUGIN_OK;
}

/* The pool trims and retries only for "out of memory", so a code that nobody has identified must
 * count as that. The text still has the code. */
static infiniStatus_t check_allocation(const char *call, int code) {
    if (code == 0) {
        return PLUGIN_OK;
    }
    failure_text failure;
    infiniStatus_t status = describe_failure(call, code, &failure);
    if (status == INFINI_STATUS_INTERNAL_ERROR && !facts.error_name && !facts.error_text) {
        status = INFINI_STATUS_OUT_OF_MEMORY;
    }
    return plugin_fail(status, "%s", failure.text);
}

static infiniStatus_t allocate(void *device UNUSED, size_t size, void **ptr) {
    return check_allocation("Malloc", RELAXED(api.Malloc(ptr, size, 0)));
}

static infiniStatus_t free_memory(void *device UNUSED, void *ptr) {
    return CALL_RELAXED(Free, ptr);
}

static bool can_pin(void) { return api.MallocHost && api.FreeHost; }

static infiniStatus_t host_allocate(void *device UNUSED, size_t size, void **ptr) {
    if (can_pin()) {
        return check_allocation("MallocHost", RELAXED(api.MallocHost(ptr, size, 0)));
    }
    return posix_memalign(ptr, PAGE_BYTES, size) == 0 ? PLUGIN_OK : plugin_out_of_memory();
}

static infiniStatus_t host_free(void *device UNUSED, void *ptr) {
    if (can_pin()) {
        return CALL_RELAXED(FreeHost, ptr);
    }
    free(ptr);
    return PLUGIN_OK;
}

static infiniStatus_t host_register(void *device UNUSED, void *ptr, size_t size) {
    return CALL_RELAXED(HostRegister, ptr, size, 0);
}

static infiniStatus_t host_unregister(void *device UNUSED, void *ptr) {
    return CALL_RELAXED(HostUnregister, ptr);
}

static infiniStatus_t pointer_attributes(void *device, const void *ptr,
                                         infinirtPointerAttributes_t *attributes) {
    if (((adapter_device *)device)->misplaces_pointers) {
        return plugin_fail(
            INFINI_STATUS_NOT_IMPLEMENTED,
            "the vendor's library gave wrong answers about addresses in the self-test");
    }
    return CALL_RELAXED(PointerAttributes, ptr, attributes);
}

/* A vendor may make a copy with pageable memory a blocking one, which capture modes prohibit. */
static infiniStatus_t submit_copy(void *stream, void *dst, const void *src, size_t size,
                                  infinirtMemcpyKind_t kind) {
    int direction = facts.copy_kinds[kind];
    return kind == INFINIRT_MEMCPY_D2D
               ? CALL(MemcpyAsync, dst, src, size, direction, stream)
               : CALL_RELAXED(MemcpyAsync, dst, src, size, direction, stream);
}

static infiniStatus_t copy(void *device, void *dst, const void *src, size_t size,
                           infinirtMemcpyKind_t kind) {
    /* HIP's blocking copy breaks every capture in the process, whatever its stream or mode. */
    if (facts.default_stream_is_ordered && api.MemcpyAsync && can_pin()) {
        TRY(submit_copy(NULL, dst, src, size, kind));
        return wait_for_stream(device, NULL);
    }
    if (!facts.default_stream_is_ordered) {
        TRY(wait_for_blocking_streams(device));
        TRY(wait_for_stream(device, NULL));
    }
    TRY(CALL_RELAXED(Memcpy, dst, src, size, facts.copy_kinds[kind]));
    /* In CUDA only a copy to the host has arrived when the call returns. */
    return kind == INFINIRT_MEMCPY_D2H ? PLUGIN_OK : wait_for_stream(device, NULL);
}

static infiniStatus_t refuse_pageable_in_graph(adapter_device *device, void *stream,
                                               const void *host) {
    infinirtCaptureStatus_t capture;
    TRY(capture_status(device, stream, &capture));
    if (capture == INFINIRT_CAPTURE_NONE || !api.PointerAttributes || device->misplaces_pointers) {
        return PLUGIN_OK;
    }
    infinirtPointerAttributes_t attributes = {0};
    TRY(pointer_attributes(device, host, &attributes));
    return attributes.space != INFINIRT_MEMORY_UNKNOWN
               ? PLUGIN_OK
               : plugin_fail(
                     INFINI_STATUS_INVALID_STATE,
                     "this vendor's graphs cannot copy pageable memory; use infinirtMallocHost");
}

/* Without pinned memory, ours is pageable too and would be read at the call, out of order. */
static infiniStatus_t before_copy(void *device, void *stream, infinirtMemcpyKind_t kind) {
    return kind == INFINIRT_MEMCPY_H2D && !can_pin() ? wait_unless_capturing(device, stream)
                                                     : PLUGIN_OK;
}

static infiniStatus_t after_copy(adapter_device *device, void *stream, infinirtMemcpyKind_t kind) {
    return kind == INFINIRT_MEMCPY_H2D && device->reads_pageable_late
               ? wait_unless_capturing(device, stream)
               : PLUGIN_OK;
}

static infiniStatus_t copy_async(void *device, void *stream, void *dst, const void *src,
                                 size_t size, infinirtMemcpyKind_t kind) {
    if (facts.graphs_need_pinned_memory && kind != INFINIRT_MEMCPY_D2D) {
        TRY(refuse_pageable_in_graph(device, stream, kind == INFINIRT_MEMCPY_H2D ? src : dst));
    }
    TRY(before_copy(device, stream, kind));
    TRY(ENQUEUE(device, stream, submit_copy(stream, dst, src, size, kind)));
    return after_copy(device, stream, kind);
}

static infiniStatus_t copy_2d_async(void *device, void *stream, void *dst, size_t dst_pitch,
                                    const void *src, size_t src_pitch, size_t width, size_t height,
                                    infinirtMemcpyKind_t kind) {
    if (dst_pitch > INT_MAX || src_pitch > INT_MAX) {
        return copy_rows(copy_async, device, stream, dst, dst_pitch, src, src_pitch, width, height,
                         kind);
    }
    TRY(ENQUEUE(device, stream,
                CALL(Memcpy2DAsync, dst, dst_pitch, src, src_pitch, width, height,
                     facts.copy_kinds[kind], stream)));
    return after_copy(device, stream, kind);
}

static infiniStatus_t require_access(const adapter_device *from, const adapter_device *to) {
    unsigned can = 1;
    TRY(api.CanAccessPeer ? CALL(CanAccessPeer, &can, from->index, to->index) : PLUGIN_OK);
    return can ? PLUGIN_OK
               : plugin_fail(INFINI_STATUS_NOT_IMPLEMENTED, "device %d cannot reach device %d",
                             from->index, to->index);
}

/* MemcpyPeerAsync never meets a capture: HIP runs it at once, and leaves it out of the graph. */
static infiniStatus_t copy_peer_async(void *device, void *stream, void *dst, void *dst_device,
                                      const void *src, void *src_device, size_t size) {
    const adapter_device *to = dst_device, *from = src_device;
    infinirtCaptureStatus_t capture;
    TRY(capture_status(device, stream, &capture));
    if (capture != INFINIRT_CAPTURE_NONE) {
        return facts.captures_copies_between_devices
                   ? submit_copy(stream, dst, src, size, INFINIRT_MEMCPY_D2D)
                   : plugin_fail(INFINI_STATUS_NOT_IMPLEMENTED,
                                 "this vendor is not known to capture a copy between devices");
    }
    TRY(require_access(from, to));
    TRY(require_access(to, from));
    return ENQUEUE(device, stream,
                   CALL(MemcpyPeerAsync, dst, to->index, src, from->index, size, stream));
}

static infiniStatus_t fill_async(void *device, void *stream, void *ptr, uint8_t value,
                                 size_t size) {
    return ENQUEUE(device, stream, CALL(MemsetAsync, ptr, value, size, stream));
}

static infiniStatus_t shared_export(void *device UNUSED, void *ptr, size_t size, void *key) {
    return CALL_RELAXED(SharedExport, key, ptr, size);
}

static infiniStatus_t shared_open(void *device UNUSED, const void *key, void **ptr) {
    return CALL_RELAXED(SharedOpen, ptr, key);
}

static infiniStatus_t shared_close(void *device UNUSED, const void *key, void *ptr) {
    if (ptr) {
        return CALL_RELAXED(SharedClose, ptr, key);
    }
    return api.SharedEnd ? CALL_RELAXED(SharedEnd, key) : PLUGIN_OK;
}

static infiniStatus_t device_identity(int index, char *text, size_t size) {
    return CALL(DeviceIdentity, text, (int)size, index);
}

void adapter_add_memory(infinirtPlugin_t *plugin) {
    if (can_share()) {
        plugin->shared_export = shared_export;
        plugin->shared_open = shared_open;
        plugin->shared_close = shared_close;
        plugin->device_identity = device_identity;
    }
    plugin->memory_info = api.MemGetInfo ? memory_info : NULL;
    plugin->allocate = allocate;
    plugin->free = free_memory;
    plugin->host_allocate = host_allocate;
    plugin->host_free = host_free;
    plugin->host_register = api.HostRegister ? host_register : NULL;
    plugin->host_unregister = api.HostUnregister ? host_unregister : NULL;
    plugin->pointer_attributes = api.PointerAttributes ? pointer_attributes : NULL;
    plugin->copy = copy;
    plugin->copy_async = api.MemcpyAsync ? copy_async : NULL;
    plugin->copy_2d_async =
        api.MemcpyAsync && api.Memcpy2DAsync && can_pin() ? copy_2d_async : NULL;
    plugin->copy_peer_async = api.MemcpyPeerAsync ? copy_peer_async : NULL;
    plugin->fill_async = api.MemsetAsync ? fill_async : NULL;
}
