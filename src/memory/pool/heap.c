/* Splitting and merging the heap's blocks. */
#include "memory/pool/heap.h"

void rt_block_enlist(rt_allocation *block, rt_free_set *set, uint64_t ticket) {
    block->set = set;
    block->ticket = ticket;
    rt_tree_insert(&set->by_size[block->region->small], &block->by_size,
                   rt_allocation_extent(block), rt_allocation_base(block));
    if (ticket) {
        rt_tree_insert(&set->by_ticket, &block->by_ticket, ticket, rt_allocation_base(block));
    }
}

void rt_block_delist(rt_allocation *block) {
    rt_tree_remove(&block->set->by_size[block->region->small], &block->by_size);
    if (block->ticket) {
        rt_tree_remove(&block->set->by_ticket, &block->by_ticket);
    }
    block->set = NULL;
}

rt_allocation *rt_block_split(rt_allocation *block, size_t offset) {
    rt_allocation *tail = rt_allocation_split(block, offset);
    if (tail) {
        tail->region = block->region;
        tail->set = NULL;
        tail->before = block;
        tail->after = block->after;
        if (block->after) {
            block->after->before = tail;
        }
        block->after = tail;
    }
    return tail;
}

static void absorb_next(rt_allocation *block) {
    rt_allocation *next = block->after;
    block->after = next->after;
    if (next->after) {
        next->after->before = block;
    }
    rt_allocation_join(block, next);
}

bool rt_block_delist_front(rt_allocation *block, size_t bytes) {
    rt_free_set *set = block->set;
    rt_block_delist(block);
    if (bytes >= rt_allocation_extent(block)) {
        return true;
    }
    rt_allocation *tail = rt_block_split(block, bytes);
    rt_block_enlist(tail ? tail : block, set, block->ticket);
    return tail != NULL;
}

static bool belongs_with(const rt_allocation *block, const rt_free_set *set, uint64_t ticket) {
    return block && block->set == set && block->ticket == ticket;
}

rt_allocation *rt_heap_put(rt_allocation *block, rt_free_set *set, uint64_t ticket) {
    if (belongs_with(block->after, set, ticket)) {
        rt_block_delist(block->after);
        absorb_next(block);
    }
    if (belongs_with(block->before, set, ticket)) {
        block = block->before;
        rt_block_delist(block);
        absorb_next(block);
    }
    rt_block_enlist(block, set, ticket);
    return block;
}

void rt_heap_settle(rt_heap *heap, rt_free_set *set, uint64_t done) {
    for (rt_tree_node *node; (node = rt_tree_floor(&set->by_ticket, done));) {
        rt_allocation *block = RT_CONTAINER(node, rt_allocation, by_ticket);
        rt_block_delist(block);
        rt_heap_put(block, &heap->idle, 0);
    }
}

infiniStatus_t rt_heap_take(rt_allocation *first, size_t extent) {
    uintptr_t end = rt_allocation_base(first) + extent;
    rt_allocation *last = first;
    while (rt_block_end(last) < end) {
        last = last->after;
    }
    if (!rt_block_delist_front(last, end - rt_allocation_base(last))) {
        return rt_fail_no_memory();
    }
    while (last != first) {
        last = last->before;
        rt_block_delist(last);
        absorb_next(last);
    }
    return RT_OK;
}
