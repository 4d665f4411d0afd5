/* What the rest of the library needs of the stream-ordered pool. */
#ifndef RT_POOL_H
#define RT_POOL_H

#include "runtime/stream.h"

/* Stands for the frees made so far on one stream, or on a whole device. 0 stands for none. */
typedef uint64_t rt_pool_mark;

/* Taken before a wait or an event's record, because other threads may go on freeing during it.
 * `stream` is NULL for the whole device. It takes no lock. */
rt_pool_mark rt_pool_mark_frees(rt_device *device, rt_stream *stream);
/* The work before the mark has ended. */
void rt_pool_reached(rt_device *device, rt_pool_mark mark);
/* The same after a user's synchronisation, which also applies the release threshold. */
void rt_pool_synchronized(rt_device *device, rt_pool_mark mark);
/* `stream`, which is not capturing, now waits for the work before a mark of its own device. */
void rt_pool_ordered_after(rt_stream *stream, rt_pool_mark mark);

/* The stream is being destroyed, and has no sink. Its work may still be pending. */
void rt_pool_stream_retired(rt_stream *stream);
/* Waits for pending frees and gives all idle memory back, before an allocation is tried again. */
void rt_pool_make_room(rt_device *device);
/* Counts memory that graphs got straight from the device as reserved and graph-held. */
void rt_pool_count_arena(rt_device *device, ptrdiff_t bytes);
size_t rt_pool_reserved_bytes(rt_device *device);

#endif
