/* Choosing where in the heap a block goes. */
#include "memory/pool/heap.h"

/* Runs with no hole are only looked for so far, or a heap of many fragments would be slow to grow.
 * Those that are missed merge into single blocks once their frees have finished. */
enum { MOST_ANCHORS = 128, MOST_PIECES = 64 };

static bool may_use(const rt_heap *heap, const rt_request *request, const rt_allocation *block) {
    if (!block || !block->set) {
        return false;
    }
    if (request->only_holes) {
        return block->set == &heap->holes;
    }
    for (size_t i = 0; i < request->grant_count; i++) {
        if (block->set == request->grants[i].set) {
            return block->ticket <= request->grants[i].up_to;
        }
    }
    return block->set == &heap->idle || block->set == &heap->holes;
}

rt_allocation *rt_heap_best_fit(rt_heap *heap, const rt_request *request) {
    rt_allocation *best =
        rt_block_at_least(&heap->idle.by_size[rt_request_is_small(request)], request->extent, 0);
    for (size_t i = 0; i < request->grant_count; i++) {
        rt_allocation *block = rt_block_at_least(
            &request->grants[i].set->by_size[rt_request_is_small(request)], request->extent, 0);
        /* On a tie the idle block is left for streams that could use no other. */
        if (may_use(heap, request, block) &&
            (!best || rt_allocation_extent(block) <= rt_allocation_extent(best))) {
            best = block;
        }
    }
    return best;
}

static size_t hole_bytes(const rt_heap *heap, const rt_allocation *block) {
    return block->set == &heap->holes ? rt_allocation_extent(block) : 0;
}

/* Slides a window of the request's size over the usable blocks around `anchor`. */
static void place_around(const rt_heap *heap, const rt_request *request, rt_allocation *anchor,
                         rt_placement *best) {
    rt_allocation *first = anchor;
    while (rt_allocation_base(anchor) - rt_allocation_base(first) < request->extent &&
           may_use(heap, request, first->before)) {
        first = first->before;
    }
    rt_allocation *last = first;
    size_t holes_before_last = 0;
    for (;;) {
        uintptr_t end = rt_allocation_base(first) + request->extent;
        while (rt_block_end(last) < end) {
            holes_before_last += hole_bytes(heap, last);
            last = last->after;
            if (!may_use(heap, request, last)) {
                return;
            }
        }
        size_t new_bytes = holes_before_last;
        if (last->set == &heap->holes) {
            new_bytes += rt_round_up(end - rt_allocation_base(last), rt_heap_granule(heap));
        }
        if (!best->first || new_bytes < best->new_bytes ||
            (new_bytes == best->new_bytes &&
             rt_allocation_base(first) < rt_allocation_base(best->first))) {
            *best = (rt_placement){first, new_bytes};
        }
        if (first == anchor) {
            return;
        }
        if (first != last) {
            holes_before_last -= hole_bytes(heap, first);
        } else if (!may_use(heap, request, last = last->after)) {
            return;
        }
        first = first->after;
    }
}

static void place_in_set(const rt_heap *heap, const rt_request *request, rt_free_set *set,
                         rt_placement *best) {
    rt_tree *tree = &set->by_size[rt_request_is_small(request)];
    bool holes = set == &heap->holes;
    size_t left = holes ? SIZE_MAX : MOST_ANCHORS;
    for (rt_allocation *block =
             rt_block_at_least(tree, holes ? 0 : request->extent / MOST_PIECES, 0);
         block && left-- > 0; block = rt_block_next_by_size(tree, block)) {
        if (may_use(heap, request, block)) {
            place_around(heap, request, block, best);
        }
    }
}

/* Without virtual memory, blocks of about one granule share a region so as to waste less of it. */
static size_t memory_for_new_region(const rt_heap *heap, const rt_request *request) {
    size_t granule = rt_heap_granule(heap);
    bool shares =
        !rt_heap_is_virtual(heap) && !rt_request_is_small(request) && request->extent < 2 * granule;
    return rt_round_up(request->extent * (shares ? 4 : 1), granule);
}

rt_placement rt_heap_place(rt_heap *heap, const rt_request *request) {
    rt_placement best = {NULL, memory_for_new_region(heap, request)};
    place_in_set(heap, request, &heap->idle, &best);
    place_in_set(heap, request, &heap->holes, &best);
    for (size_t i = 0; i < request->grant_count; i++) {
        place_in_set(heap, request, request->grants[i].set, &best);
    }
    return best;
}

static bool is_free_memory(const rt_heap *heap, const rt_allocation *block) {
    return block && block->set && block->set != &heap->holes;
}

static size_t run_around(const rt_heap *heap, const rt_allocation *block) {
    const rt_allocation *first = block, *last = block;
    for (int left = MOST_PIECES; left-- && is_free_memory(heap, first->before);) {
        first = first->before;
    }
    for (int left = MOST_PIECES; left-- && is_free_memory(heap, last->after);) {
        last = last->after;
    }
    return rt_block_end(last) - rt_allocation_base(first);
}

size_t rt_heap_longest_run(rt_heap *heap, rt_free_set *set) {
    enum { MOST_SIZES = 8 };
    size_t longest = 0;
    for (int small = 0; small < 2; small++) {
        rt_tree_node *node = rt_tree_floor(&set->by_size[small], UINTPTR_MAX);
        for (int left = MOST_SIZES; node && left--;
             node = rt_tree_floor(&set->by_size[small], rt_tree_key(node) - 1)) {
            size_t run = run_around(heap, RT_CONTAINER(node, rt_allocation, by_size));
            longest = RT_MAX(longest, run);
        }
    }
    return longest;
}
