/* Check mode's test that a free in stream order comes after the memory's uses on other streams. */
#ifndef RT_LAST_USE_H
#define RT_LAST_USE_H

#include "memory/allocation.h"

/* The work that was just put on the stream, which is running, uses the allocation around `ptr`. */
void rt_note_last_use(rt_stream *stream, const void *ptr);
/* It may wait for the stream. A use that is still pending then cannot be ordered before the free.
 */
infiniStatus_t rt_check_free_order(rt_allocation *allocation, rt_stream *stream);
void rt_forget_last_uses(rt_allocation *allocation);

#endif
