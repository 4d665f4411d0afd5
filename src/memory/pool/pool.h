/* What the rest of the library needs of the stream-ordered pool. */
#ifndef RT_POOL_H
#define RT_POOL_H

#include "runtime/stream.h"

/* infinirtMallocAsync or infinirtMallocTemp, and infinirtFreeAsync. */
infiniStatus_t rt_pool_allocate(void **ptr, size_t size, rt_stream *stream, bool temporary);
infiniStatus_t rt_pool_free(void *ptr, rt_stream *stream);

/* After a user's synchronisation: trims to the release threshold. */
void rt_pool_apply_threshold(rt_device *device);

/* The stream has been destroyed. Its work may still be pending. */
void rt_pool_stream_retired(rt_stream *stream);
/* Waits for pending frees and gives all idle memory back, before an allocation is tried again. */
void rt_pool_make_room(rt_device *device);
/* Called before `size` bytes are taken from the device. On the CPU it gives cached memory back if
 * the host or the container is short, and may then wait for pending frees. */
void rt_pool_give_way(rt_device *device, size_t size);
/* Counts, for that, memory that is neither the pool's nor an arena's. */
void rt_pool_count_unpooled(rt_device *device, ptrdiff_t bytes);
/* Gives back all that is cached and idle, pinned memory included. */
void rt_pool_release_idle(rt_device *device);
/* Counts memory that graphs got straight from the device as reserved and graph-held. */
void rt_pool_count_arena(rt_device *device, ptrdiff_t bytes);
size_t rt_pool_reserved_bytes(rt_device *device);

#endif
