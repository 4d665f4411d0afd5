/* The pool's memory: regions of addresses, tiled by blocks that split and merge.
 *
 * With virtual memory a region is reserved addresses, and what is not mapped is a hole. Without, it
 * is one allocation of the device. Small and large blocks have regions of their own, so that small
 * long-lived blocks don't pin large ranges. The caller holds the pool's lock. */
#ifndef RT_HEAP_H
#define RT_HEAP_H

#include "memory/allocation.h"

enum { RT_BLOCK_ALIGNMENT = 256, RT_LARGEST_SMALL_BLOCK = 256 << 10 };

/* Free blocks, by size. Neighbours in one set with one ticket are always merged. */
typedef struct rt_free_set {
    rt_tree by_size[2]; /* large, small */
    rt_tree by_ticket;  /* those whose ticket is not 0 */
} rt_free_set;

typedef struct {
    rt_device *device;
    rt_free_set idle, holes;
    _Atomic size_t reserved_bytes;
    size_t small_reserved_bytes;
    size_t least_region; /* no region has been smaller; 0 before the first */
} rt_heap;

/* Permission to reuse the blocks of a set that were freed at or before the point `up_to`. */
typedef struct {
    rt_free_set *set;
    uint64_t up_to;
} rt_grant;

enum { RT_MAX_GRANTS = RT_MOST_FOLLOWED + 1 };

/* Idle blocks need no grant. */
typedef struct {
    size_t extent;
    rt_grant grants[RT_MAX_GRANTS];
    size_t grant_count;
    bool only_holes;
} rt_request;

/* The run of neighbours that serves a request with the least new memory. */
typedef struct {
    rt_allocation *first; /* NULL if it takes a new region */
    size_t new_bytes;
} rt_placement;

/* Returns the block that it has become part of. */
rt_allocation *rt_heap_put(rt_allocation *block, rt_free_set *set, uint64_t ticket);
/* Makes idle the blocks of `set` whose ticket is at most `done`. */
void rt_heap_settle(rt_heap *heap, rt_free_set *set, uint64_t done);

/* The smallest single block that is large enough, or NULL. */
rt_allocation *rt_heap_best_fit(rt_heap *heap, const rt_request *request);
/* For a request that no single block serves. */
rt_placement rt_heap_place(rt_heap *heap, const rt_request *request);
/* Gets the placement's new memory from the device, and updates it. */
infiniStatus_t rt_heap_grow(rt_heap *heap, const rt_request *request, rt_placement *placement);
/* Memory goes back one mapping at a time, so a long mapping must stay within one block. This says
 * whether a block of `extent` bytes at `first` would end inside one. */
bool rt_heap_cuts_mapping(const rt_heap *heap, const rt_allocation *first, size_t extent);
/* Maps that one again granule by granule, if it is idle. Placements must then be found again. */
bool rt_heap_divide_mapping(rt_heap *heap, const rt_allocation *first, size_t extent);
/* Makes one block of the `extent` free bytes that start at `first`, and takes it out. */
infiniStatus_t rt_heap_take(rt_allocation *first, size_t extent);

/* Gives at least `bytes` of idle memory back if it can, but none of the `kept_bytes` at `kept`.
 * Returns how much it gave. */
size_t rt_heap_release(rt_heap *heap, size_t bytes, uintptr_t kept, size_t kept_bytes);
/* The longest run of free blocks around the largest of `set`, whoever may use them. */
size_t rt_heap_longest_run(rt_heap *heap, rt_free_set *set);

static inline bool rt_heap_is_virtual(const rt_heap *heap) { return heap->device->ops.map != NULL; }

/* The rest is for the files that make up the heap. */

enum { RT_LEAST_GRANULE = 2 << 20 };

typedef struct rt_region {
    uintptr_t base;
    bool small, has_long_mappings;
    /* With virtual memory, for each granule: how many the mapping that starts there has, or 0. */
    uint8_t mapping_length[];
} rt_region;

static inline bool rt_request_is_small(const rt_request *request) {
    return request->extent <= RT_LARGEST_SMALL_BLOCK;
}

static inline size_t rt_round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static inline size_t rt_heap_granule(const rt_heap *heap) {
    return rt_round_up(RT_LEAST_GRANULE, RT_MAX(heap->device->properties.map_granularity, 1));
}

static inline uintptr_t rt_block_end(const rt_allocation *block) {
    return rt_allocation_base(block) + rt_allocation_extent(block);
}

static inline rt_allocation *rt_block_at_least(rt_tree *tree, size_t extent, uintptr_t base) {
    rt_tree_node *node = rt_tree_ceiling(tree, extent, base);
    return node ? RT_CONTAINER(node, rt_allocation, by_size) : NULL;
}

static inline rt_allocation *rt_block_next_by_size(rt_tree *tree, const rt_allocation *block) {
    return rt_block_at_least(tree, rt_allocation_extent(block), rt_allocation_base(block) + 1);
}

/* Adds a block to a set without merging it. */
void rt_block_enlist(rt_allocation *block, rt_free_set *set, uint64_t ticket);
void rt_block_delist(rt_allocation *block);
/* Returns the part of a delisted block from `offset` on, delisted too; NULL if memory ran out. */
rt_allocation *rt_block_split(rt_allocation *block, size_t offset);
/* Delists the first `bytes` of a free block, and leaves the rest in its set. */
bool rt_block_delist_front(rt_allocation *block, size_t bytes);

#endif
