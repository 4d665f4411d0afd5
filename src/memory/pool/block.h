/* Regions and blocks, for the files that make up the heap. */
#ifndef RT_BLOCK_H
#define RT_BLOCK_H

#include "memory/pool/heap.h"

enum { RT_LEAST_GRANULE = 2 << 20 };

typedef struct rt_region {
    uintptr_t base;
    bool small;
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
    return rt_record_base(block) + rt_record_extent(block);
}

static inline rt_allocation *rt_block_at_least(rt_tree *tree, size_t extent, uintptr_t base) {
    rt_tree_node *node = rt_tree_ceiling(tree, extent, base);
    return node ? RT_CONTAINER(node, rt_allocation, by_size) : NULL;
}

static inline rt_allocation *rt_block_next_by_size(rt_tree *tree, const rt_allocation *block) {
    return rt_block_at_least(tree, rt_record_extent(block), rt_record_base(block) + 1);
}

/* Adds a block to a set without merging it. */
void rt_block_enlist(rt_allocation *block, rt_free_set *set, uint64_t ticket);
void rt_block_delist(rt_allocation *block);
/* Returns the part of a delisted block from `offset` on, delisted too; NULL if memory ran out. */
rt_allocation *rt_block_split(rt_allocation *block, size_t offset);
/* Delists the first `bytes` of a free block, and leaves the rest in its set. */
bool rt_block_delist_front(rt_allocation *block, size_t bytes);

#endif
