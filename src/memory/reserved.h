/* Allocations that have addresses first, and memory only where it is committed. */
#ifndef RT_RESERVED_H
#define RT_RESERVED_H

#include "memory/allocation.h"

static inline bool rt_allocation_is_reserved(const rt_allocation *record) {
    return (rt_allocation_state(record) & RT_STATE_ORIGIN) == RT_FROM_RESERVE;
}

/* `size` bytes, of which the first `width` in each `pitch` are used. A pitch of 0 uses them all. */
typedef struct {
    uintptr_t address;
    size_t size, width, pitch;
} rt_rows;

/* The first byte that has no memory behind it, or NULL. The rows start in the reserved allocation,
 * and whatever lies past its end is ignored. */
void *rt_first_uncommitted(const rt_allocation *record, rt_rows rows);

/* Ends an allocation that has been freed, and that the device has finished with. */
void rt_reserved_release(rt_allocation *record);

#endif
