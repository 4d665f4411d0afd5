#include "graph/plan/extents.h"

#include <stdlib.h>

#include "base/compiler.h"

static int by_begin(const void *left, const void *right) {
    uintptr_t a = ((const rt_extent *)left)->begin;
    uintptr_t b = ((const rt_extent *)right)->begin;
    return (a > b) - (a < b);
}

size_t rt_extents_merge(rt_extent *extents, size_t count) {
    qsort(extents, count, sizeof *extents, by_begin);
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
