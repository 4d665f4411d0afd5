/* The interface of a device plugin: <libdir>/infinirt/<name>.so, which exports infinirtPluginInit
 * and never links to libinfinirt. That library is called the core here. A plugin fills in a table
 * of functions, called slots, that translate requests into its vendor's calls. The core does the
 * pooling, recording and checking.
 *
 * Rules for every slot:
 * - It may be called from any thread, with arguments that the core has checked and sizes above 0.
 * - One that takes `device` is called between `enter` and `leave`.
 * - A failure returns host->fail(...), with the vendor's own error in the text, and clears the
 *   vendor's last-error slot. A device fault is INFINI_STATUS_DEVICE_LOST.
 * - Allocation, creation, loading, queries and event waits must not disturb a capture on any
 *   thread, where the vendor offers a way (CUDA's relaxed mode).
 * - An optional slot may be NULL. The words after "Optional:" in its comment say what happens then.
 *   Slots that are optional "together" must all be given, or all be left out.
 *
 * Both tables only grow at the end; slots beyond a table's `struct_size` count as NULL. */
#ifndef INFINI_RT_PLUGIN_H
#define INFINI_RT_PLUGIN_H

#include <stdbool.h>

#include "capture.h"
#include "copy.h"
#include "device.h"
#include "kernel.h"
#include "memory.h"
#include "stream.h"

enum { INFINIRT_PLUGIN_ABI = 1 };
enum { INFINIRT_SHARED_KEY_BYTES = 256 };

/* `enter` stores this in `*previous` if there is nothing to restore. `leave` is then not called. */
#define INFINIRT_ALREADY_CURRENT UINTPTR_MAX

/* Facts about a vendor, for a plugin's `rules`. */
enum {
    /* A device-wide wait, a free or a use of the default stream can break only the captures of
     * that device. Without this, the core assumes that it breaks those of the vendor's others. */
    INFINIRT_RULE_CAPTURES_PER_DEVICE = 1 << 0,
    /* `exec_destroy` may be called while launches are pending, and during any capture. */
    INFINIRT_RULE_DESTROYS_RUNNING_GRAPHS = 1 << 1,
    /* An event cannot be queried or waited for while the stream of its latest record is being
     * captured, even if that record came before the capture. */
    INFINIRT_RULE_CAPTURE_LOCKS_EVENTS = 1 << 2,
    /* After a fault the device may go on with later work, so INFINI_STATUS_DEVICE_LOST does not
     * show that memory is out of use. */
    INFINIRT_RULE_RUNS_AFTER_FAULT = 1 << 3
};

typedef struct {
    size_t struct_size;
    uint32_t abi;
    /* Keeps the text as this thread's failure and returns `status`. */
    infiniStatus_t (*fail)(infiniStatus_t status, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
    /* Adds a line to the type's search log. Only during infinirtPluginInit and `device_count`. */
    void (*note)(const char *format, ...) __attribute__((format(printf, 1, 2)));
} infinirtHost_t;

typedef struct {
    size_t struct_size;
    uint32_t abi;

    /* Devices. The first two must not create a context. */
    infiniStatus_t (*device_count)(int *count);
    /* Fills in `properties`, which arrives zeroed. The core drops each capability whose slots are
     * NULL, and ignores the slots of a capability that is not set. */
    infiniStatus_t (*describe)(int index, infinirtDeviceProperties_t *properties);
    /* Called once, at the device's first use; a device is never closed. What it stores in `*device`
     * is passed to the other slots. It may correct `properties`, and must leave the vendor's
     * current device as it found it. */
    infiniStatus_t (*open)(int index, infinirtDeviceProperties_t *properties, void **device);
    /* Optional, as a pair. `enter` makes the device the vendor's current one, and stores in
     * `*previous` whatever `leave` needs to undo that. infinirtSetDevice calls `enter` without
     * `leave`. */
    infiniStatus_t (*enter)(void *device, uintptr_t *previous);
    void (*leave)(void *device, uintptr_t previous);
    /* Waits for all the device's work. Optional: the core synchronises each stream that it made. */
    infiniStatus_t (*synchronize)(void *device);
    /* Optional: infinirtGetMemInfo is unsupported. */
    infiniStatus_t (*memory_info)(void *device, size_t *free_bytes, size_t *total_bytes);
    /* Fills in the utilisation fields that it can, and sets their bits in `valid_fields`. Optional:
     * they are not reported. */
    void (*utilization)(void *device, infinirtDeviceResourceSnapshot_t *snapshot);

    /* Streams. A stream is the vendor's own, at an even address; NULL is the default stream. The
     * core keeps the streams that it made for reuse, so there is no slot to destroy one. */
    infiniStatus_t (*stream_create)(void *device, uint32_t flags, int priority, void **stream);
    infiniStatus_t (*stream_synchronize)(void *device, void *stream);
    /* Optional (INFINIRT_CAP_QUERY): the core waits. */
    infiniStatus_t (*stream_query)(void *device, void *stream, bool *done);
    /* The event may be of any device of this plugin. Optional: the core waits for the event. */
    infiniStatus_t (*stream_wait_event)(void *device, void *stream, void *event);
    /* Optional (INFINIRT_CAP_HOST_FUNC): the core waits for the stream and calls `fn`. */
    infiniStatus_t (*launch_host_func)(void *device, void *stream, void (*fn)(void *), void *user);

    /* Events. `flags` is an or of infinirtEventFlags_t. The core never waits for, queries or times
     * an event before its first record, but may record again, or destroy, one that is pending. */
    infiniStatus_t (*event_create)(void *device, uint32_t flags, void **event);
    infiniStatus_t (*event_destroy)(void *device, void *event);
    infiniStatus_t (*event_record)(void *device, void *event, void *stream);
    infiniStatus_t (*event_synchronize)(void *device, void *event);
    /* Optional (INFINIRT_CAP_QUERY): the core waits. */
    infiniStatus_t (*event_query)(void *device, void *event, bool *done);
    /* Optional (INFINIRT_CAP_EVENT_TIMING). */
    infiniStatus_t (*event_elapsed)(void *device, void *start, void *end, float *ms);

    /* Memory. The core frees only what the device has finished with. */
    infiniStatus_t (*allocate)(void *device, size_t size, void **ptr);
    infiniStatus_t (*free)(void *device, void *ptr);
    infiniStatus_t (*host_allocate)(void *device, size_t size, void **ptr);
    infiniStatus_t (*host_free)(void *device, void *ptr);
    /* Optional, as a pair (INFINIRT_CAP_HOST_REGISTER): the memory stays pageable. */
    infiniStatus_t (*host_register)(void *device, void *ptr, size_t size);
    infiniStatus_t (*host_unregister)(void *device, void *ptr);
    /* Fills in `space`, `device_id`, `base` and `size` if the vendor knows the address. Optional:
     * the core knows only its own allocations. */
    infiniStatus_t (*pointer_attributes)(void *device, const void *ptr,
                                         infinirtPointerAttributes_t *attributes);
    /* Optional, together (INFINIRT_CAP_VIRTUAL_MEMORY), in multiples of `map_granularity`. `map`
     * backs reserved addresses with new memory; `unmap` gets exactly the range of one `map`. */
    infiniStatus_t (*address_reserve)(void *device, size_t size, void **ptr);
    infiniStatus_t (*address_free)(void *device, void *ptr, size_t size);
    infiniStatus_t (*map)(void *device, void *ptr, size_t size);
    infiniStatus_t (*unmap)(void *device, void *ptr, size_t size);

    /* Copies; `kind` is H2H only on the CPU. `copy` is complete on return, and ordered after the
     * default stream and every stream made without INFINIRT_STREAM_NON_BLOCKING. */
    infiniStatus_t (*copy)(void *device, void *dst, const void *src, size_t size,
                           infinirtMemcpyKind_t kind);
    /* Outside capture it has consumed a pageable source on return. Optional: the core waits for the
     * stream and calls `copy`. */
    infiniStatus_t (*copy_async)(void *device, void *stream, void *dst, const void *src,
                                 size_t size, infinirtMemcpyKind_t kind);
    /* Optional: the core copies row by row. */
    infiniStatus_t (*copy_2d_async)(void *device, void *stream, void *dst, size_t dst_pitch,
                                    const void *src, size_t src_pitch, size_t width, size_t height,
                                    infinirtMemcpyKind_t kind);
    /* Makes all `copies` with one launch. The list, and any host memory that it names, is from
     * `host_allocate` and stays until the work has ended. Optional: the core copies one by one. */
    infiniStatus_t (*copy_list_async)(void *device, void *stream, const infinirtCopy_t *copies,
                                      size_t count);
    /* `device` is one of the two. Optional: the core goes through the host. */
    infiniStatus_t (*copy_peer_async)(void *device, void *stream, void *dst, void *dst_device,
                                      const void *src, void *src_device, size_t size);
    /* Optional: the core copies a pattern from the host. */
    infiniStatus_t (*fill_async)(void *device, void *stream, void *ptr, uint8_t value, size_t size);

    /* Optional, together (INFINIRT_CAP_MODULES). `image[size]` is 0, and the image stays until the
     * module is unloaded. Kernels end with their module. No dimension of `config` is 0. */
    infiniStatus_t (*module_load)(void *device, const void *image, size_t size, void **module);
    infiniStatus_t (*module_unload)(void *device, void *module);
    infiniStatus_t (*module_get_kernel)(void *device, void *module, const char *name,
                                        void **kernel);
    infiniStatus_t (*launch_kernel)(void *device, void *stream, void *kernel,
                                    const infinirtLaunchConfig_t *config, const void *args,
                                    size_t args_size);

    /* Optional, together (INFINIRT_CAP_CAPTURE): the core replays from the host. A failed
     * `capture_end` leaves nothing to destroy. A graph and its executables are destroyed in any
     * order, once their launches have ended. */
    infiniStatus_t (*capture_begin)(void *device, void *stream, infinirtStreamCaptureMode_t mode);
    infiniStatus_t (*capture_end)(void *device, void *stream, void **graph);
    infiniStatus_t (*graph_destroy)(void *device, void *graph);
    infiniStatus_t (*graph_instantiate)(void *device, void *graph, void **exec);
    infiniStatus_t (*exec_launch)(void *device, void *exec, void *stream);
    infiniStatus_t (*exec_destroy)(void *device, void *exec);
    /* Tells whether the stream is being captured, by anyone. For the NULL stream, ACTIVE means that
     * using it would break a capture. Optional: the core knows only of the captures that it
     * began. */
    infiniStatus_t (*capture_status)(void *device, void *stream, infinirtCaptureStatus_t *status);
    /* Arranges for `fn` to be called, on any thread, once the graph that is being captured on
     * `stream` and its executables have been destroyed and their launches have ended. The core
     * frees what the graph used then. Optional: calls that need this are refused in other
     * libraries' captures. */
    infiniStatus_t (*capture_attach)(void *device, void *stream, void (*fn)(void *), void *user);
    /* Tells whether the graph copies to or from pageable memory, which may be gone by the next
     * launch. Optional: the core trusts that capturable operations make no such copy. */
    infiniStatus_t (*graph_copies_pageable)(void *device, void *graph, bool *found);
    /* Makes `exec` do the work of `graph` from its next launch on; earlier launches must not
     * change. After a failure the core destroys `exec`. Optional (INFINIRT_CAP_GRAPH_UPDATE): the
     * core instantiates the graph instead. */
    infiniStatus_t (*exec_update)(void *device, void *exec, void *graph);

    /* The index of the device that the vendor has current on this thread, or 0 if there is none.
     * Creates no context. Optional: 0. */
    int (*current_device)(void);

    /* An or of INFINIRT_RULE_*. */
    uint64_t rules;
    /* Bytes that must follow each block that the core cuts from a larger allocation. */
    size_t block_padding;
    /* How many executables the core may keep on one device for recordings. 0: the core chooses. */
    size_t most_executables;

    /* Waits for all the device's work, as `synchronize` does, but leaves every capture whole.
     * INFINI_STATUS_NOT_IMPLEMENTED says that it could not. Optional: the core calls
     * `synchronize`. */
    infiniStatus_t (*drain)(void *device);
    /* The index of the device that owns another library's stream, which may be capturing. It leaves
     * `*index` alone for a handle that stands for a default stream. No device has been entered.
     * Optional: the stream is taken to be the current device's. */
    infiniStatus_t (*stream_device)(void *stream, int *index);
    /* Gives a number for the capture that `stream` is in. It is never 0, and no other capture in
     * the process has it. Optional: temporaries do not share memory in another library's
     * capture. */
    infiniStatus_t (*capture_id)(void *device, void *stream, uint64_t *id);
    /* Copies a kernel's parameters, given as one pointer for each, into the form that
     * `launch_kernel` takes. `*args_size` is the room at `args`, and then the bytes used. Optional:
     * infinirtLaunchKernelParams is unsupported. */
    infiniStatus_t (*pack_parameters)(void *device, void *kernel, void *const *parameters,
                                      void *args, size_t *args_size);
    /* Does now, in stream order, the set-up that the executable's first launch would otherwise do.
     * Optional: that launch is slower. */
    infiniStatus_t (*exec_upload)(void *device, void *exec, void *stream);

    /* Optional, together (INFINIRT_CAP_GRAPH_PATCH): changed operations run from the host.
     *
     * A part is the work that one operation puts on a capturing stream, between `part_begin` and
     * `part_end`. `part_end` gives a NULL part, and leaves the capture whole, for work that cannot
     * be patched. The core keeps the graph, and then destroys the parts before it, once the
     * launches that follow their patches have ended. */
    infiniStatus_t (*part_begin)(void *device, void *stream, void **part);
    infiniStatus_t (*part_end)(void *device, void *stream, void **part);
    void (*part_destroy)(void *device, void *part);
    /* Work that this thread puts on `stream` between these two does not run. Instead it replaces
     * the part in `exec`, for later launches. The stream is not capturing before or after.
     *
     * `patch_end` fails if the new work has another number, kind or order of launches, or copies
     * pageable memory. With `apply` false it only ends the patch. In both cases the core does not
     * launch `exec` again unless it has first patched that part successfully. */
    infiniStatus_t (*patch_begin)(void *device, void *stream, void *exec, void *part);
    infiniStatus_t (*patch_end)(void *device, void *stream, void *exec, void *part, bool apply);

    /* Optional, together (INFINIRT_CAP_GRAPH_LOOPS): the host reads the flag before each pass.
     *
     * `loop_create` makes an executable loop from a graph, which stays the core's. It fails if a
     * loop cannot hold that graph. `loop_launch` has the device run the graph while `*flag` is not
     * 0, at most `max_passes` times, and does not wait. The core orders the launches of one loop,
     * and destroys it once they have ended. */
    infiniStatus_t (*loop_create)(void *device, void *graph, void **loop);
    infiniStatus_t (*loop_launch)(void *device, void *loop, void *stream, const uint32_t *flag,
                                  uint32_t max_passes);
    void (*loop_destroy)(void *device, void *loop);

    /* Optional, together: infinirtGraphTaskGroupBegin and its three companions are unsupported.
     * They are those calls, and a group ends with its graph. */
    infiniStatus_t (*task_group_begin)(void *device, void *stream);
    infiniStatus_t (*task_group_end)(void *device, void *stream, void **group);
    infiniStatus_t (*task_update_begin)(void *device, void *stream, void *group);
    infiniStatus_t (*task_update_end)(void *device, void *stream);

    /* Does what `map` would for each `piece` bytes of the range, or nothing at all. Optional: the
     * core calls `map` for each. */
    infiniStatus_t (*map_pieces)(void *device, void *ptr, size_t size, size_t piece);
    /* Whether `copy_list_async` may name this pinned memory, which is not from `host_allocate`, and
     * the rest of its range. Optional: it may not. */
    bool (*reaches_pinned)(void *device, const void *ptr);
    /* A number, never 0, that no other stream of the process has had. It leaves `*id` alone for a
     * handle that stands for a default stream. No device has been entered, and for a stream with a
     * number the core also tries `capture_status` that way first. Optional: another library's
     * handle may be a new stream at each call. */
    infiniStatus_t (*stream_id)(void *stream, uint64_t *id);

    /* Optional, together (INFINIRT_CAP_SHARED_MEMORY). `shared_export` writes, into zeroed room for
     * INFINIRT_SHARED_KEY_BYTES, what another process passes to `shared_open`. `ptr` is a whole
     * block from `allocate`, which the core frees only after every importer has closed it. The core
     * passes on only keys that are whole and current. The exporter calls `shared_close` too, with a
     * NULL `ptr`. */
    infiniStatus_t (*shared_export)(void *device, void *ptr, size_t size, void *key);
    infiniStatus_t (*shared_open)(void *device, const void *key, void **ptr);
    infiniStatus_t (*shared_close)(void *device, const void *key, void *ptr);
    /* Text that is the same for one physical device in every process, such as its PCI address.
     * Creates no context. Optional: processes are taken to number the devices alike. */
    infiniStatus_t (*device_identity)(int index, char *text, size_t size);
} infinirtPlugin_t;

/* Called when the device type is first asked for: once by each copy of the core in the process.
 * Opens the vendor's library and points `*plugin` at a table, which the core copies. `host` lives
 * as long as the process. */
INFINIRT_API infiniStatus_t infinirtPluginInit(const infinirtHost_t *host,
                                               const infinirtPlugin_t **plugin);

#endif
