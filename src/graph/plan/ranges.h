/* Cuts the address space into fragments that have each been accessed alike. A splay tree, because
 * recordings return to the same ranges and their neighbours. */
#ifndef RT_RANGES_H
#define RT_RANGES_H

#include "base/array.h"

typedef struct {
    uintptr_t begin, end;
    uint32_t child[2];
    uint32_t writer, readers; /* these are the user's; they start as 0 */
} rt_fragment;

/* Starts zeroed. Index 0 of `nodes` stands for no node. */
typedef struct {
    RT_ARRAY(rt_fragment) nodes;
    uint32_t root, first_free;
} rt_ranges;

/* Makes room for two cuts. Fragments move. */
bool rt_ranges_reserve(rt_ranges *ranges);
/* The fragment that holds `address`, once there has been a reserve. */
rt_fragment *rt_ranges_at(rt_ranges *ranges, uintptr_t address);
/* Splits the fragment last returned, which holds `address` but starts before it. Returns the upper
 * part, a copy of the lower one. */
rt_fragment *rt_ranges_cut(rt_ranges *ranges, uintptr_t address);
/* Extends the fragment last returned over the next one, and returns what that one was. */
rt_fragment rt_ranges_absorb_next(rt_ranges *ranges);

#endif
