#include "graph/extents.h"

#include <stdlib.h>

#include "base/compiler.h"

static int by_begin(const void *left, const void *right) {
    uintptr_t a = ((const rt_extent *)left)->begin;
    uintptr_t b = ((const rt_extent *)right)->begin;
    return (a > b) - (a < b);
}

void rt_extents_sort(rt_extent *extents, size_t count) {
    /* Placement sorts a handful for each temporary, where qsort's set-up would dominate. */
    if (count > 16) {
        qsort(extents, count, sizeof *extents, by_begin);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        rt_extent moved = extents[i];
        size_t place = i;
        for (; place && extents[place - 1].begin > moved.begin; place--) {
            extents[place] = extents[place - 1];
        }
        extents[place] = moved;
    }
}

size_t rt_extents_merge(rt_extent *extents, size_t count) {
    rt_extents_sort(extents, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && extents[i].begin < extents[kept - 1].end) {
            extents[kept - 1].end = RT_MAX(extents[kept - 1].end, extents[i].end);
        } else {
            extents[kept++] = extents[i];
        }
    }
    return kept;
}
