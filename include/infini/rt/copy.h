/* Copies and fills. Any memory may be used, ours or not. A size of 0 succeeds with any pointers.
 * A range that leaves an allocation of ours, or lies in a freed block of the pool, is refused.
 * So is reserved memory that is not committed, with INFINI_STATUS_STALE_MEMORY.
 * A D2D copy between allocations of two devices is a peer copy. */
#ifndef INFINI_RT_COPY_H
#define INFINI_RT_COPY_H

#include "types.h"

/* Complete on return, and ordered after the device's blocking streams. Within the host those
 * are also the current GPU's. Refused for a range that an operation in an unfinished recording
 * writes. While another library captures one of our blocking streams, it waits for the whole
 * device on NVIDIA, and is refused elsewhere. */
INFINIRT_API infiniStatus_t infinirtMemcpy(void *dst, const void *src, size_t size,
                                           infinirtMemcpyKind_t kind);
INFINIRT_API infiniStatus_t infinirtMemset(void *ptr, int value, size_t size);

/* An H2D copy has consumed a pageable source when it returns; under capture the graph keeps the
 * address instead, as CUDA's does, and Ascend and Cambricon refuse the copy. While recording, the
 * host side of an H2D or D2H copy must be memory that this library allocated or registered. */
INFINIRT_API infiniStatus_t infinirtMemcpyAsync(void *dst, const void *src, size_t size,
                                                infinirtMemcpyKind_t kind, infinirtStream_t stream);
INFINIRT_API infiniStatus_t infinirtMemsetAsync(void *ptr, int value, size_t size,
                                                infinirtStream_t stream);

/* `height` rows of `width` bytes; a pitch is the distance between rows. */
INFINIRT_API infiniStatus_t infinirtMemcpy2DAsync(void *dst, size_t dst_pitch, const void *src,
                                                  size_t src_pitch, size_t width, size_t height,
                                                  infinirtMemcpyKind_t kind,
                                                  infinirtStream_t stream);

typedef struct {
    void *dst;
    const void *src;
    size_t size;
} infinirtCopy_t;

/* Many copies of one kind, in no order among themselves. The list is consumed by the call, and
 * so is the source of an H2D copy if it is pageable. Pinned memory, whoever pinned it, is read
 * in stream order. All ranges are checked first. */
INFINIRT_API infiniStatus_t infinirtMemcpyBatchAsync(const infinirtCopy_t *copies, size_t count,
                                                     infinirtMemcpyKind_t kind,
                                                     infinirtStream_t stream);

/* Between any two devices; `stream` belongs to one of them. Without a direct path it goes through
 * the host, and the call waits. */
INFINIRT_API infiniStatus_t infinirtMemcpyPeerAsync(void *dst, infiniDevice_t dst_type, int dst_id,
                                                    const void *src, infiniDevice_t src_type,
                                                    int src_id, size_t size,
                                                    infinirtStream_t stream);

#endif
