/* Allocation. A device pointer is the vendor's own. A size of 0 gives NULL, and freeing NULL does
 * nothing. Freeing anything else but the start of a live allocation of ours is an error. */
#ifndef INFINI_RT_MEMORY_H
#define INFINI_RT_MEMORY_H

#include "types.h"

/* Not pooled. CPU memory is aligned to 64 bytes. */
INFINIRT_API infiniStatus_t infinirtMalloc(void **ptr, size_t size);
/* Waits for the device's pending work. During a capture, or inside an operation, it returns at once
 * and the memory is released later. The exception is a capture that another library began on a
 * stream of its own: that cannot be seen, and the wait breaks it, as cudaFree would. */
INFINIRT_API infiniStatus_t infinirtFree(void *ptr);

/* Pinned host memory for the current device, cached between uses. On the CPU either free takes
 * either kind of memory. */
INFINIRT_API infiniStatus_t infinirtMallocHost(void **ptr, size_t size);
INFINIRT_API infiniStatus_t infinirtFreeHost(void *ptr);
/* Makes the caller's memory count as pinned: asynchronous copies use it in place, and may be
 * recorded. */
INFINIRT_API infiniStatus_t infinirtHostRegister(void *ptr, size_t size);
INFINIRT_API infiniStatus_t infinirtHostUnregister(void *ptr);

/* From the device's pool, in stream order. Under capture or recording the block is allocated once,
 * at the call, and a block freed there belongs to the graph until its last launch has ended. */
INFINIRT_API infiniStatus_t infinirtMallocAsync(void **ptr, size_t size, infinirtStream_t stream);
INFINIRT_API infiniStatus_t infinirtFreeAsync(void *ptr, infinirtStream_t stream);

/* infinirtMallocAsync with a promise: the address, or an offset into it, is used only in declared
 * buffers, copies and memsets. While recording it is a placeholder that must not be dereferenced;
 * it ends at infinirtFreeAsync or with the recording, and its contents do not outlast a replay. */
INFINIRT_API infiniStatus_t infinirtMallocTemp(void **ptr, size_t size, infinirtStream_t stream);

typedef struct {
    size_t struct_size;
    size_t live_bytes, cached_bytes, graph_held_bytes, reserved_bytes, largest_free_bytes;
    size_t peak_live_bytes, peak_reserved_bytes;
    size_t cached_host_bytes;
} infinirtMemPoolStats_t;

/* These act on the current device's pool. */
INFINIRT_API infiniStatus_t infinirtMemPoolGetStats(infinirtMemPoolStats_t *stats);
/* Gives idle memory back to the device until at most `keep_bytes` is cached. */
INFINIRT_API infiniStatus_t infinirtMemPoolTrim(size_t keep_bytes);
/* Each synchronisation trims to `keep_bytes`. At first there is no limit. */
INFINIRT_API infiniStatus_t infinirtMemPoolSetReleaseThreshold(size_t keep_bytes);

typedef enum {
    INFINIRT_MEMORY_UNKNOWN = 0, /* pageable host memory, or nobody's */
    INFINIRT_MEMORY_DEVICE = 1,
    INFINIRT_MEMORY_PINNED = 2
} infinirtMemorySpace_t;

typedef struct {
    size_t struct_size;
    infinirtMemorySpace_t space;
    infiniDevice_t device_type;
    int device_id;
    void *base;
    size_t size;
} infinirtPointerAttributes_t;

/* Describes the allocation around `ptr`: ours, or one that the current device's vendor knows. */
INFINIRT_API infiniStatus_t infinirtPointerGetAttributes(const void *ptr,
                                                         infinirtPointerAttributes_t *attributes);

#endif
