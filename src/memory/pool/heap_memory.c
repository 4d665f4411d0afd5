/* Getting the heap's memory from the device, and giving it back. */
#include <stdlib.h>

#include "memory/mapping.h"
#include "memory/pool/heap.h"

enum {
    /* Each granule is a mapping, so that any can go back. That takes a vendor three calls for each,
     * so a block with this many gets eight long mappings instead. */
    LEAST_GRANULES_FOR_LONG_MAPPINGS = 256,
    MOST_GRANULES_PER_MAPPING = 128,
    LEAST_GROWING_BLOCK = 16 << 20,
    REGION_GROWTH = 32
};

static void count_reserved(rt_heap *heap, const rt_region *region, ptrdiff_t bytes) {
    heap->reserved_bytes += (size_t)bytes;
    heap->small_reserved_bytes += region->small ? (size_t)bytes : 0;
}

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
        size_t granule = rt_heap_granule(heap);
        *size = rt_heap_is_virtual(heap) ? RT_MAX(least, *size / 4 / granule * granule) : least;
    }
}

static infiniStatus_t add_region(rt_heap *heap, const rt_request *request, size_t size,
                                 rt_allocation **whole) {
    size_t granule = rt_heap_granule(heap);
    size_t least = request->extent;
    bool is_virtual = rt_heap_is_virtual(heap);
    if (is_virtual) {
        size_t used =
            rt_request_is_small(request) ? heap->small_reserved_bytes : heap->reserved_bytes;
        least = size;
        size = rt_addresses_for(heap->device, RT_MAX(size, used / 8), REGION_GROWTH);
        size = rt_round_up(size, granule);
    }
    void *base = NULL;
    RT_TRY(obtain_region(heap, least, &size, &base));
    rt_region *region = calloc(1, sizeof *region + (is_virtual ? size / granule : 0));
    rt_allocation *block = NULL;
    infiniStatus_t status =
        region ? rt_allocation_add(heap->device, base, size, &block) : rt_fail_no_memory();
    if (status != RT_OK) {
        return_region(heap, base, size);
        free(region);
        return status;
    }
    *whole = block;
    heap->least_region = heap->least_region ? RT_MIN(heap->least_region, size) : size;
    region->base = (uintptr_t)base;
    region->small = rt_request_is_small(request);
    block->region = region;
    block->before = block->after = NULL;
    rt_block_enlist(block, is_virtual ? &heap->holes : &heap->idle, 0);
    count_reserved(heap, region, is_virtual ? 0 : (ptrdiff_t)size);
    return RT_OK;
}

static void note_mappings(const rt_heap *heap, rt_region *region, uintptr_t base, size_t count,
                          size_t length) {
    uint8_t *lengths = &region->mapping_length[(base - region->base) / rt_heap_granule(heap)];
    for (size_t i = 0; i < count; i += length) {
        lengths[i] = (uint8_t)length;
    }
    region->has_long_mappings |= length > 1;
}

/* Maps the hole's first `bytes`, in whole granules, which become idle as far as that works. */
static infiniStatus_t fill_hole(rt_heap *heap, rt_allocation *hole, size_t bytes) {
    const size_t granule = rt_heap_granule(heap), whole = bytes / granule;
    rt_region *region = hole->region;
    size_t length = whole >= LEAST_GRANULES_FOR_LONG_MAPPINGS && !rt_is_cpu(heap->device)
                        ? RT_MIN(whole / 8, MOST_GRANULES_PER_MAPPING)
                        : 1;
    for (size_t left = (bytes + granule - 1) / granule; left; length = 1) {
        const size_t count = length > 1 ? whole / length * length : left;
        uintptr_t base = rt_allocation_base(hole);
        if (!rt_block_delist_front(hole, count * granule)) {
            return rt_fail_no_memory();
        }
        infiniStatus_t status =
            rt_map_pieces(heap->device, (char *)base, count * granule, length * granule);
        if (status != RT_OK) {
            rt_heap_put(hole, &heap->holes, 0);
            return status;
        }
        note_mappings(heap, region, base, count, length);
        count_reserved(heap, region, (ptrdiff_t)(count * granule));
        hole = rt_heap_put(hole, &heap->idle, 0)->after;
        left -= count;
    }
    return RT_OK;
}

/* A block a little larger than the one before it is likely its successor, as with a cache that
 * grows by copying. With a gap between them each can grow in place when its turn comes. */
static bool outgrows(const rt_request *request, const rt_allocation *before) {
    size_t extent = before && !before->set ? rt_allocation_extent(before) : 0;
    return extent >= LEAST_GROWING_BLOCK && extent < request->extent &&
           request->extent <= extent + extent / 4;
}

/* Returns the hole where the block should start instead, or NULL. */
static rt_allocation *leave_gap(rt_heap *heap, const rt_request *request, rt_placement placement) {
    size_t whole = rt_round_up(request->extent, rt_heap_granule(heap));
    rt_allocation *first = placement.first;
    rt_allocation *hole = first->set == &heap->holes ? first : first->after;
    if (!outgrows(request, first->before) || whole - placement.new_bytes > rt_heap_granule(heap) ||
        hole->set != &heap->holes || rt_allocation_extent(hole) < 8 * whole ||
        !rt_block_delist_front(hole, 2 * whole)) {
        return NULL;
    }
    rt_block_enlist(hole, &heap->holes, 0);
    return hole->after;
}

infiniStatus_t rt_heap_grow(rt_heap *heap, const rt_request *request, rt_placement *placement) {
    rt_allocation *first = placement->first;
    if (first) {
        rt_allocation *later = leave_gap(heap, request, *placement);
        first = later ? later : first;
    } else {
        RT_TRY(add_region(heap, request, placement->new_bytes, &first));
    }
    /* Blocks merge as holes fill, so they are found by address. */
    uintptr_t start = rt_allocation_base(first);
    uintptr_t end = start + request->extent;
    for (uintptr_t at = start; at < end;) {
        rt_allocation *block = rt_allocation_at((void *)at);
        at = RT_MIN(rt_block_end(block), end);
        if (block->set == &heap->holes) {
            RT_TRY(fill_hole(heap, block, at - rt_allocation_base(block)));
        }
    }
    *placement = (rt_placement){rt_allocation_at((void *)start), 0};
    return RT_OK;
}

static bool is_whole_region(const rt_allocation *block) { return !block->before && !block->after; }

static size_t remove_region(rt_heap *heap, rt_allocation *block) {
    rt_region *region = block->region;
    size_t size = rt_allocation_extent(block);
    size_t memory = block->set == &heap->holes ? 0 : size;
    rt_block_delist(block);
    rt_allocation_remove(block);
    return_region(heap, (void *)region->base, size);
    count_reserved(heap, region, -(ptrdiff_t)memory);
    free(region);
    return memory;
}

/* Cuts a range out of an idle block, delisted. The block survives unless the range starts it. */
static rt_allocation *cut_out(rt_heap *heap, rt_allocation *block, uintptr_t base, size_t size) {
    if (base > rt_allocation_base(block)) {
        rt_block_delist(block);
        rt_allocation *tail = rt_block_split(block, base - rt_allocation_base(block));
        rt_block_enlist(block, &heap->idle, 0);
        if (!tail) {
            return NULL;
        }
        rt_block_enlist(block = tail, &heap->idle, 0);
    }
    if (!rt_block_delist_front(block, size)) {
        rt_block_delist(block);
        rt_heap_put(block, &heap->idle, 0);
        return NULL;
    }
    return block;
}

/* Unmaps the mapping that starts at granule `index`, inside an idle block. It returns those
 * addresses, delisted, or NULL if nothing has changed. */
static rt_allocation *unmap_inside(rt_heap *heap, rt_allocation *block, size_t index) {
    rt_region *region = block->region;
    const size_t granule = rt_heap_granule(heap), size = region->mapping_length[index] * granule;
    void *base = (void *)(region->base + index * granule);
    if (!(block = cut_out(heap, block, (uintptr_t)base, size))) {
        return NULL;
    }
    /* After a failure the memory may be gone or not. Mapping it again fails harmlessly if not. */
    if (RT_CALL(heap->device, unmap, base, size) != RT_OK &&
        RT_CALL(heap->device, map, base, size) != INFINI_STATUS_OUT_OF_MEMORY) {
        rt_heap_put(block, &heap->idle, 0);
        return NULL;
    }
    region->mapping_length[index] = 0;
    count_reserved(heap, region, -(ptrdiff_t)size);
    return block;
}

/* The first granule of the long mapping that has bytes on both sides of `address`, or SIZE_MAX. */
static size_t mapping_across(const rt_heap *heap, const rt_region *region, uintptr_t address) {
    const size_t granule = rt_heap_granule(heap), offset = address - region->base;
    for (size_t index = (offset - 1) / granule, left = MOST_GRANULES_PER_MAPPING;
         region->has_long_mappings && index != SIZE_MAX && left--; index--) {
        const size_t length = region->mapping_length[index];
        if (length) {
            return length > 1 && (index + length) * granule > offset ? index : SIZE_MAX;
        }
    }
    return SIZE_MAX;
}

bool rt_heap_cuts_mapping(const rt_heap *heap, const rt_allocation *first, size_t extent) {
    return first->region->has_long_mappings &&
           mapping_across(heap, first->region, rt_allocation_base(first) + extent) != SIZE_MAX;
}

bool rt_heap_divide_mapping(rt_heap *heap, const rt_allocation *first, size_t extent) {
    rt_region *region = first->region;
    const size_t index = mapping_across(heap, region, rt_allocation_base(first) + extent);
    const size_t granule = rt_heap_granule(heap), count = region->mapping_length[index];
    const uintptr_t base = region->base + index * granule;
    rt_allocation *block = rt_allocation_at((void *)base);
    if (block->set != &heap->idle || rt_block_end(block) < base + count * granule ||
        !(block = unmap_inside(heap, block, index))) {
        return false;
    }
    bool mapped = rt_map_pieces(heap->device, (char *)base, count * granule, granule) == RT_OK;
    if (mapped) {
        note_mappings(heap, region, base, count, 1);
        count_reserved(heap, region, (ptrdiff_t)(count * granule));
    }
    rt_heap_put(block, mapped ? &heap->idle : &heap->holes, 0);
    return true;
}

/* Works from the block's end to `floor`, so that holes gather at the ends of regions. */
static size_t unmap_block(rt_heap *heap, rt_allocation *block, uintptr_t floor, size_t bytes) {
    size_t granule = rt_heap_granule(heap);
    rt_region *region = block->region;
    size_t first = (floor - region->base + granule - 1) / granule;
    size_t end = (rt_block_end(block) - region->base) / granule;
    size_t released = 0;
    for (size_t index = end; index > first && released < bytes;) {
        size_t length = region->mapping_length[--index];
        if (length == 0 || index + length > end) {
            continue;
        }
        rt_allocation *hole = unmap_inside(heap, block, index);
        if (!hole) {
            break;
        }
        rt_heap_put(hole, &heap->holes, 0);
        released += length * granule;
    }
    return released;
}

/* Small fragments go first, as the least likely to serve a request. */
static size_t release_from(rt_heap *heap, rt_tree *idle, size_t bytes, uintptr_t kept,
                           uintptr_t kept_end) {
    size_t released = 0;
    size_t extent = rt_heap_is_virtual(heap) ? rt_heap_granule(heap) : heap->least_region;
    uintptr_t base = 0;
    for (rt_allocation *block = NULL;
         released < bytes && (block = rt_block_at_least(idle, extent, base + 1));) {
        extent = rt_allocation_extent(block);
        base = rt_allocation_base(block);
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
        for (rt_allocation *hole = rt_block_at_least(holes, heap->least_region, 0), *next = NULL;
             hole; hole = next) {
            next = rt_block_next_by_size(holes, hole);
            if (kept_bytes == 0 && is_whole_region(hole)) {
                remove_region(heap, hole);
            }
        }
    }
    return released;
}
