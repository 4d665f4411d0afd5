/* Allocation. A device pointer is the vendor's own. A size of 0 gives NULL, and freeing NULL does
 * nothing. Freeing anything else but the start of a live allocation of ours is an error.
 *
 * Any call that takes new memory and finds the device full waits for the whole device, gives cached
 * memory back and tries again. On the CPU it may wait for pending frees when memory is short. */
#ifndef INFINI_RT_MEMORY_H
#define INFINI_RT_MEMORY_H

#include "types.h"

/* Not pooled. CPU memory is aligned to 64 bytes. It completes earlier infinirtFreeAsync calls of
 * such memory, for which a vendor may wait for the whole device. */
INFINIRT_API infiniStatus_t infinirtMalloc(void **ptr, size_t size);
/* Waits for the device's pending work. During a capture, or for CPU memory inside an operation, it
 * returns at once and the memory is released later. Another library's capture of its own stream
 * cannot be seen: on NVIDIA it stays whole, and elsewhere the wait may break it. */
INFINIRT_API infiniStatus_t infinirtFree(void *ptr);

/* Pinned host memory for the current device, cached between uses. On the CPU either free takes
 * either kind of memory. */
INFINIRT_API infiniStatus_t infinirtMallocHost(void **ptr, size_t size);
/* Waits as infinirtFree does. Where that may break another library's capture, it waits only for
 * this library's streams, until 256 MiB (or 1,024 blocks) await a wait for the whole device. */
INFINIRT_API infiniStatus_t infinirtFreeHost(void *ptr);
/* Makes the caller's memory count as pinned: asynchronous copies use it in place, and may be
 * recorded. It may be a read-only mapping. A GPU's copy must stay within one registered range. */
INFINIRT_API infiniStatus_t infinirtHostRegister(void *ptr, size_t size);
/* Waits for the whole device. That cannot be put off, so during a capture it is refused, except on
 * NVIDIA. */
INFINIRT_API infiniStatus_t infinirtHostUnregister(void *ptr);

/* From the device's pool, in stream order. Under capture or recording the block is allocated once,
 * at the call, and a block freed there belongs to the graph until its last launch has ended.
 * Without INFINIRT_CAP_VIRTUAL_MEMORY, a pool that would grow well past its peak first waits for
 * the stream and frees idle memory, and the vendor's free may wait for the whole device. */
INFINIRT_API infiniStatus_t infinirtMallocAsync(void **ptr, size_t size, infinirtStream_t stream);
INFINIRT_API infiniStatus_t infinirtFreeAsync(void *ptr, infinirtStream_t stream);

/* infinirtMallocAsync with a promise: the address, or an offset into it, is used only in declared
 * buffers, copies and memsets. While recording it is a placeholder that must not be dereferenced;
 * it ends at infinirtFreeAsync or with the recording, and its contents do not outlast a replay.
 * Under capture it is real memory, which later temporaries of that stream and capture reuse. */
INFINIRT_API infiniStatus_t infinirtMallocTemp(void **ptr, size_t size, infinirtStream_t stream);

/* Reserved memory, which needs INFINIRT_CAP_VIRTUAL_MEMORY. It is an allocation on the current
 * device that has addresses and, at first, no memory, so it may be larger than the device. The size
 * is rounded up to `map_granularity`. infinirtFree ends it, committed or not. */
INFINIRT_API infiniStatus_t infinirtMemReserve(void **ptr, size_t size);
/* Puts memory behind a range whose offset and size are multiples of `map_granularity`. Parts that
 * are committed already keep their contents, and the rest hold anything. A failure changes nothing.
 */
INFINIRT_API infiniStatus_t infinirtMemCommit(void *ptr, size_t size);
/* Gives the memory behind such a range back, and waits as infinirtFree does. Until it is committed
 * again, a copy, fill or replay that would use any of it fails with INFINI_STATUS_STALE_MEMORY. */
INFINIRT_API infiniStatus_t infinirtMemDecommit(void *ptr, size_t size);

/* Waits for the current device, and gives back all that the library keeps for later: the pool's
 * cache, cached pinned memory, and the memory of recordings' temporaries. A recording takes that
 * again at its next replay. Without virtual memory it then has other addresses, and is replayed
 * from the host until it is prepared again. Refused during a capture. */
INFINIRT_API infiniStatus_t infinirtMemReleaseIdle(void);

/* Plain bytes, which may be sent to another process in any way. */
typedef struct {
    unsigned char bytes[256];
} infinirtSharedHandle_t;

/* infinirtMalloc, for memory that other processes can import. It needs INFINIRT_CAP_SHARED_MEMORY,
 * and keeps a file descriptor open. infinirtFree ends the handle; the memory stays for as long as
 * an importer has it. */
INFINIRT_API infiniStatus_t infinirtMallocShared(void **ptr, size_t size,
                                                 infinirtSharedHandle_t *handle);
/* Opens the memory on the same physical device, whichever device is current, until infinirtFree.
 * The exporter is a running process of the same user, machine and PID namespace. Any other handle
 * is refused with INFINI_STATUS_BAD_PARAM. The caller orders the two processes' work. */
INFINIRT_API infiniStatus_t infinirtMemImport(void **ptr, size_t *size,
                                              const infinirtSharedHandle_t *handle);

typedef struct {
    size_t struct_size;
    size_t live_bytes, cached_bytes, graph_held_bytes, reserved_bytes, largest_free_bytes;
    size_t peak_live_bytes, peak_reserved_bytes;
    size_t cached_host_bytes;
} infinirtMemPoolStats_t;

/* These act on the current device's pool. */
INFINIRT_API infiniStatus_t infinirtMemPoolGetStats(infinirtMemPoolStats_t *stats);
/* Gives idle memory back to the device until at most `keep_bytes` is cached. It leaves blocks whose
 * work is pending, but a vendor's free may wait for the whole device. */
INFINIRT_API infiniStatus_t infinirtMemPoolTrim(size_t keep_bytes);
/* Each synchronisation then trims to `keep_bytes`, in the same way. At first there is no limit. */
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
