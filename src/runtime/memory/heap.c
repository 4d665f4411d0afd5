#include "runtime/memory/heap.h"

#include <stdlib.h>

enum {
    LEAST_GRANULE = 2 << 20,
    /* Memory goes back one mapping at a time, so a long one is cheap to make but easy to pin. */
    MOST_GRANULES_PER_MAPPING = 16,
    LEAST_GROWING_BLOCK = 16 << 20,
    SMALL_REGION_BYTES = 256 << 20
};

static const size_t LEAST_LARGE_REGION = (size_t)1 << 30;
static const size_t MOST_LARGE_REGION = (size_t)256 << 30;

typedef struct rt_region {
    uintptr_t base;
    bool small;
    /* With virtual memory, for each granule: how many the mapping that starts there has, or 0. */
    uint8_t mapping_length[];
} rt_region;

static bool is_small(const rt_request *request) {
    return request->extent <= RT_LARGEST_SMALL_BLOCK;
}

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static size_t granule_of(const rt_heap *heap) {
    return round_up(LEAST_GRANULE, RT_MAX(heap->device->properties.map_granularity, 1));
}

static uintptr_t end_of(const rt_allocation *block) {
    return rt_record_base(block) + rt_record_extent(block);
}

static void count_reserved(rt_heap *heap, const rt_region *region, ptrdiff_t bytes) {
    heap->reserved_bytes += (size_t)bytes;
    heap->small_reserved_bytes += region->small ? (size_t)bytes : 0;
}

/* Blocks. */

static rt_allocation *at_least(rt_tree *tree, size_t extent, uintptr_t base) {
    rt_tree_node *node = rt_tree_ceiling(tree, extent, base);
    return node ? RT_CONTAINER(node, rt_allocation, by_size) : NULL;
}

static rt_allocation *next_by_size(rt_tree *tree, const rt_allocation *block) {
    return at_least(tree, rt_record_extent(block), rt_record_base(block) + 1);
}

static void enlist(rt_allocation *block, rt_free_set *set, uint64_t ticket) {
    block->set = set;
    block->ticket = ticket;
    rt_tree_insert(&set->by_size[block->region->small], &block->by_size, rt_record_extent(block),
                   rt_record_base(block));
}

static void delist(rt_allocation *block) {
    rt_tree_remove(&block->set->by_size[block->region->small], &block->by_size);
    block->set = NULL;
}

/* Both parts of the delisted block come back delisted. */
static rt_allocation *split(rt_allocation *block, size_t offset) {
    rt_allocation *tail = rt_record_split(block, offset);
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
    rt_record_join(block, next);
}

/* Delists the first `bytes` of a free block, and leaves the rest in its set. */
static bool delist_front(rt_allocation *block, size_t bytes) {
    rt_free_set *set = block->set;
    delist(block);
    if (bytes >= rt_record_extent(block)) {
        return true;
    }
    rt_allocation *tail = split(block, bytes);
    enlist(tail ? tail : block, set, block->ticket);
    return tail != NULL;
}

static bool belongs_with(const rt_allocation *block, const rt_free_set *set, uint64_t ticket) {
    return block && block->set == set && block->ticket == ticket;
}

static rt_allocation *put_merged(rt_allocation *block, rt_free_set *set, uint64_t ticket) {
    if (belongs_with(block->after, set, ticket)) {
        delist(block->after);
        absorb_next(block);
    }
    if (belongs_with(block->before, set, ticket)) {
        block = block->before;
        delist(block);
        absorb_next(block);
    }
    enlist(block, set, ticket);
    return block;
}

void rt_heap_put(rt_allocation *block, rt_free_set *set, uint64_t ticket) {
    put_merged(block, set, ticket);
}

void rt_heap_settle(rt_heap *heap, rt_free_set *set, uint64_t done) {
    for (int small = 0; small < 2; small++) {
        rt_tree *tree = &set->by_size[small];
        for (rt_allocation *block = at_least(tree, 0, 0), *next = NULL; block; block = next) {
            next = next_by_size(tree, block);
            if (block->ticket <= done) {
                delist(block);
                put_merged(block, &heap->idle, 0);
            }
        }
    }
}

infiniStatus_t rt_heap_take(rt_allocation *first, size_t extent) {
    uintptr_t end = rt_record_base(first) + extent;
    rt_allocation *last = first;
    while (end_of(last) < end) {
        last = last->after;
    }
    if (!delist_front(last, end - rt_record_base(last))) {
        return rt_fail_no_memory();
    }
    while (last != first) {
        last = last->before;
        delist(last);
        absorb_next(last);
    }
    return RT_OK;
}

/* Finding room. */

static bool may_use(const rt_heap *heap, const rt_request *request, const rt_allocation *block) {
    if (!block || !block->set) {
        return false;
    }
    for (size_t i = 0; i < request->grant_count; i++) {
        if (block->set == request->grants[i].set) {
            return block->ticket <= request->grants[i].up_to;
        }
    }
    return block->set == &heap->idle || block->set == &heap->holes;
}

rt_allocation *rt_heap_best_fit(rt_heap *heap, const rt_request *request) {
    rt_allocation *best = at_least(&heap->idle.by_size[is_small(request)], request->extent, 0);
    for (size_t i = 0; i < request->grant_count; i++) {
        rt_allocation *block =
            at_least(&request->grants[i].set->by_size[is_small(request)], request->extent, 0);
        /* On a tie the idle block is left for streams that could use no other. */
        if (may_use(heap, request, block) &&
            (!best || rt_record_extent(block) <= rt_record_extent(best))) {
            best = block;
        }
    }
    return best;
}

static size_t hole_bytes(const rt_heap *heap, const rt_allocation *block) {
    return block->set == &heap->holes ? rt_record_extent(block) : 0;
}

/* Slides a window of the request's size along the run of usable blocks that starts at `first`. */
static void place_in_run(const rt_heap *heap, const rt_request *request, rt_allocation *first,
                         rt_placement *best) {
    rt_allocation *last = first;
    size_t holes_before_last = 0;
    for (;;) {
        uintptr_t end = rt_record_base(first) + request->extent;
        while (end_of(last) < end) {
            holes_before_last += hole_bytes(heap, last);
            last = last->after;
            if (!may_use(heap, request, last)) {
                return;
            }
        }
        size_t new_bytes = holes_before_last;
        if (last->set == &heap->holes) {
            new_bytes += round_up(end - rt_record_base(last), granule_of(heap));
        }
        if (!best->first || new_bytes < best->new_bytes ||
            (new_bytes == best->new_bytes && rt_record_base(first) < rt_record_base(best->first))) {
            *best = (rt_placement){first, new_bytes};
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
    rt_tree *tree = &set->by_size[is_small(request)];
    for (rt_allocation *block = at_least(tree, 0, 0); block; block = next_by_size(tree, block)) {
        if (may_use(heap, request, block) && !may_use(heap, request, block->before)) {
            place_in_run(heap, request, block, best);
        }
    }
}

/* Without virtual memory, blocks of about one granule share a region so as to waste less of it. */
static size_t memory_for_new_region(const rt_heap *heap, const rt_request *request) {
    size_t granule = granule_of(heap);
    bool shares = !rt_heap_is_virtual(heap) && !is_small(request) && request->extent < 2 * granule;
    return round_up(request->extent * (shares ? 4 : 1), granule);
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

size_t rt_heap_longest_run(rt_heap *heap, rt_free_set *set) {
    size_t longest = 0;
    for (int small = 0; small < 2; small++) {
        rt_tree *tree = &set->by_size[small];
        for (rt_allocation *first = at_least(tree, 0, 0); first;
             first = next_by_size(tree, first)) {
            if (is_free_memory(heap, first->before)) {
                continue;
            }
            const rt_allocation *last = first;
            while (is_free_memory(heap, last->after)) {
                last = last->after;
            }
            longest = RT_MAX(longest, end_of(last) - rt_record_base(first));
        }
    }
    return longest;
}

/* Getting memory from the device. */

static void return_region(rt_heap *heap, void *base, size_t size) {
    if (rt_heap_is_virtual(heap)) {
        RT_CALL(heap->device, address_free, base, size);
    } else {
        RT_CALL(heap->device, free, base);
    }
}

/* Asks for `*size` bytes, and for fewer, down to `least`, while the device refuses. */
static infiniStatus_t obtain_region(rt_heap *heap, size_t least, size_t *size, void **base) {
    for (;;) {
        infiniStatus_t status = rt_heap_is_virtual(heap)
                                    ? RT_CALL(heap->device, address_reserve, *size, base)
                                    : RT_CALL(heap->device, allocate, *size, base);
        if (status != INFINI_STATUS_OUT_OF_MEMORY || *size == least) {
            return status;
        }
        size_t granule = granule_of(heap);
        *size = rt_heap_is_virtual(heap) ? RT_MAX(least, *size / 4 / granule * granule) : least;
    }
}

static infiniStatus_t add_region(rt_heap *heap, const rt_request *request, size_t size) {
    size_t granule = granule_of(heap);
    size_t least = request->extent;
    bool is_virtual = rt_heap_is_virtual(heap);
    if (is_virtual) {
        size_t roomy = RT_MAX(heap->device->properties.total_bytes * 2, LEAST_LARGE_REGION);
        roomy = is_small(request) ? SMALL_REGION_BYTES : RT_MIN(roomy, MOST_LARGE_REGION);
        least = size;
        size = RT_MAX(least, round_up(roomy, granule));
    }
    void *base = NULL;
    RT_TRY(obtain_region(heap, least, &size, &base));
    rt_region *region = calloc(1, sizeof *region + (is_virtual ? size / granule : 0));
    rt_allocation *block = NULL;
    infiniStatus_t status =
        region ? rt_record_add(heap->device, base, size, &block) : rt_fail_no_memory();
    if (status != RT_OK) {
        return_region(heap, base, size);
        free(region);
        return status;
    }
    region->base = (uintptr_t)base;
    region->small = is_small(request);
    block->region = region;
    block->before = block->after = NULL;
    enlist(block, is_virtual ? &heap->holes : &heap->idle, 0);
    count_reserved(heap, region, is_virtual ? 0 : (ptrdiff_t)size);
    return RT_OK;
}

/* Maps the first `count` granules of the hole, which become an idle block as far as that works. */
static infiniStatus_t fill_hole(rt_heap *heap, rt_allocation *hole, size_t count) {
    size_t granule = granule_of(heap);
    size_t step = RT_MIN(RT_MAX(count / 8, 1), MOST_GRANULES_PER_MAPPING);
    rt_region *region = hole->region;
    while (count) {
        size_t length = RT_MIN(step, count);
        uintptr_t base = rt_record_base(hole);
        if (!delist_front(hole, length * granule)) {
            return rt_fail_no_memory();
        }
        infiniStatus_t status = RT_CALL(heap->device, map, (void *)base, length * granule);
        if (status != RT_OK) {
            put_merged(hole, &heap->holes, 0);
            return status;
        }
        region->mapping_length[(base - region->base) / granule] = (uint8_t)length;
        count_reserved(heap, region, (ptrdiff_t)(length * granule));
        hole = put_merged(hole, &heap->idle, 0)->after;
        count -= length;
    }
    return RT_OK;
}

/* A block a little larger than the one before it is likely its successor, as with a cache that
 * grows by copying. With a gap between them each can grow in place when its turn comes. */
static bool outgrows(const rt_request *request, const rt_allocation *before) {
    size_t extent = before && !before->set ? rt_record_extent(before) : 0;
    return extent >= LEAST_GROWING_BLOCK && extent < request->extent &&
           request->extent <= extent + extent / 4;
}

infiniStatus_t rt_heap_grow(rt_heap *heap, const rt_request *request, rt_placement placement) {
    if (!placement.first) {
        return add_region(heap, request, placement.new_bytes);
    }
    rt_allocation *hole = placement.first;
    while (hole->set != &heap->holes) {
        hole = hole->after;
    }
    size_t whole = round_up(request->extent, granule_of(heap));
    if (outgrows(request, placement.first->before) &&
        whole - placement.new_bytes <= granule_of(heap) && rt_record_extent(hole) >= 8 * whole &&
        delist_front(hole, 2 * whole)) {
        enlist(hole, &heap->holes, 0);
        return fill_hole(heap, hole->after, whole / granule_of(heap));
    }
    size_t bytes = RT_MIN(placement.new_bytes, rt_record_extent(hole));
    return fill_hole(heap, hole, bytes / granule_of(heap));
}

/* Giving memory back. */

static bool is_whole_region(const rt_allocation *block) { return !block->before && !block->after; }

static size_t remove_region(rt_heap *heap, rt_allocation *block) {
    rt_region *region = block->region;
    size_t size = rt_record_extent(block);
    size_t memory = block->set == &heap->holes ? 0 : size;
    delist(block);
    rt_record_remove(block);
    return_region(heap, (void *)region->base, size);
    count_reserved(heap, region, -(ptrdiff_t)memory);
    free(region);
    return memory;
}

/* Turns one mapping inside the idle block into a hole. The block survives unless it starts there.
 */
static bool unmap_inside(rt_heap *heap, rt_allocation *block, uintptr_t base, size_t size) {
    if (base > rt_record_base(block)) {
        delist(block);
        rt_allocation *tail = split(block, base - rt_record_base(block));
        enlist(block, &heap->idle, 0);
        if (!tail) {
            return false;
        }
        enlist(block = tail, &heap->idle, 0);
    }
    if (!delist_front(block, size)) {
        delist(block);
        put_merged(block, &heap->idle, 0);
        return false;
    }
    bool unmapped = RT_CALL(heap->device, unmap, (void *)base, size) == RT_OK;
    put_merged(block, unmapped ? &heap->holes : &heap->idle, 0);
    return unmapped;
}

/* Works from the block's end to `floor`, so that holes gather at the ends of regions. */
static size_t unmap_block(rt_heap *heap, rt_allocation *block, uintptr_t floor, size_t bytes) {
    size_t granule = granule_of(heap);
    rt_region *region = block->region;
    size_t first = (floor - region->base + granule - 1) / granule;
    size_t end = (end_of(block) - region->base) / granule;
    size_t released = 0;
    for (size_t index = end; index > first && released < bytes;) {
        size_t length = region->mapping_length[--index];
        if (length == 0 || index + length > end) {
            continue;
        }
        if (!unmap_inside(heap, block, region->base + index * granule, length * granule)) {
            break;
        }
        region->mapping_length[index] = 0;
        count_reserved(heap, region, -(ptrdiff_t)(length * granule));
        released += length * granule;
    }
    return released;
}

/* Small fragments go first, as the least likely to serve a request. */
static size_t release_from(rt_heap *heap, rt_tree *idle, size_t bytes, uintptr_t kept,
                           uintptr_t kept_end) {
    size_t released = 0;
    size_t extent = rt_heap_is_virtual(heap) ? granule_of(heap) : 0;
    uintptr_t base = 0;
    for (rt_allocation *block = NULL;
         released < bytes && (block = at_least(idle, extent, base + 1));) {
        extent = rt_record_extent(block);
        base = rt_record_base(block);
        uintptr_t floor = base < kept_end && kept < base + extent ? kept_end : base;
        if (rt_heap_is_virtual(heap)) {
            released += unmap_block(heap, block, floor, bytes - released);
        } else if (floor == base && is_whole_region(block)) {
            released += remove_region(heap, block);
        }
    }
    return released;
}

size_t rt_heap_release(rt_heap *heap, size_t bytes, uintptr_t kept, size_t kept_bytes) {
    size_t released = 0;
    for (int small = 0; small < 2; small++) {
        if (released < bytes) {
            released += release_from(heap, &heap->idle.by_size[small], bytes - released, kept,
                                     kept + kept_bytes);
        }
        rt_tree *holes = &heap->holes.by_size[small];
        for (rt_allocation *hole = at_least(holes, 0, 0), *next = NULL; hole; hole = next) {
            next = next_by_size(holes, hole);
            if (kept_bytes == 0 && is_whole_region(hole)) {
                remove_region(heap, hole);
            }
        }
    }
    return released;
}
