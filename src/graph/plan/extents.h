/* Sorted, disjoint ranges of addresses. */
#ifndef RT_EXTENTS_H
#define RT_EXTENTS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uintptr_t begin, end;
} rt_extent;

/* Sorts them and joins those that overlap, but not those that only touch. Returns the new count. */
size_t rt_extents_merge(rt_extent *extents, size_t count);

#endif
