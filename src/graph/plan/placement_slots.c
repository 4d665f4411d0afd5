#include "graph/plan/placement.h"

/* Sizes are rounded up to one of 32 steps for each power of two. */
enum { STEP_BITS = 5, SIZE_CLASSES = 64 << STEP_BITS };

static size_t size_class(size_t size, size_t *rounded) {
    int shift = 63 - __builtin_clzll(size) - STEP_BITS;
    *rounded = rt_align_up(size, (size_t)1 << shift);
    return ((size_t)shift << STEP_BITS) + (*rounded >> shift);
}

/* Items whose slots are vacant, oldest first. Links are indices plus one. */
typedef struct {
    uint32_t first, last;
} vacancies;

size_t rt_place_in_slots(const rt_program *program, rt_lifetimes *lifetimes) {
    rt_lifetime *items = lifetimes->items;
    unsigned lanes = lifetimes->lanes;
    vacancies *vacant = RT_NEW_ITEMS(vacancies, (size_t)SIZE_CLASSES * lanes);
    uint32_t *next = RT_NEW_ITEMS(uint32_t, lifetimes->count);
    size_t total = 0;
    size_t rounded = 0;
    for (size_t item = 0, ended = 0; vacant && next && item < lifetimes->count; item++) {
        for (; items[lifetimes->by_end[ended]].last_op < items[item].first_op; ended++) {
            uint32_t old = lifetimes->by_end[ended];
            vacancies *list = &vacant[size_class(items[old].size, &rounded) * lanes +
                                      program->plan->nodes[items[old].last_op].lane];
            *(list->first ? &next[list->last - 1] : &list->first) = old + 1;
            list->last = old + 1;
        }
        vacancies *lists = &vacant[size_class(items[item].size, &rounded) * lanes];
        unsigned lane = 0;
        while (lane < lanes && !(lists[lane].first &&
                                 rt_lifetime_precedes(lifetimes, lists[lane].first - 1, item))) {
            lane++;
        }
        if (lane < lanes) {
            items[item].offset = items[lists[lane].first - 1].offset;
            lists[lane].first = next[lists[lane].first - 1];
        } else {
            items[item].offset = total;
            total += rounded;
        }
    }
    free(vacant);
    free(next);
    return total;
}

/* A free range, which takes the place of the item that was last there. */
typedef struct {
    rt_tree_node by_offset, by_size;
} gap;

typedef struct {
    rt_tree by_offset, by_size;
    size_t top;
} gaps;

static void open_gap(gaps *all, gap *opened, size_t offset, size_t size) {
    rt_tree_insert(&all->by_offset, &opened->by_offset, offset, 0);
    rt_tree_insert(&all->by_size, &opened->by_size, size, offset);
}

/* Returns its size. */
static size_t close_gap(gaps *all, gap *closed) {
    rt_tree_remove(&all->by_offset, &closed->by_offset);
    rt_tree_remove(&all->by_size, &closed->by_size);
    return rt_tree_key(&closed->by_size);
}

static void vacate(gaps *all, gap *spare, size_t offset, size_t size) {
    gap *after = (gap *)rt_tree_ceiling(&all->by_offset, offset, 0);
    gap *before = (gap *)rt_tree_floor(&all->by_offset, offset);
    if (after && rt_tree_key(&after->by_offset) == offset + size) {
        size += close_gap(all, after);
    }
    if (before && rt_tree_key(&before->by_offset) + rt_tree_key(&before->by_size) == offset) {
        offset = rt_tree_key(&before->by_offset);
        size += close_gap(all, before);
    }
    if (offset + size == all->top) {
        all->top = offset;
    } else {
        open_gap(all, spare, offset, size);
    }
}

size_t rt_place_in_order(rt_lifetimes *lifetimes) {
    rt_lifetime *items = lifetimes->items;
    gap *spares = RT_NEW_ITEMS(gap, lifetimes->count);
    gaps all = {.by_size = {NULL}};
    size_t height = 0;
    for (size_t item = 0, ended = 0; spares && item < lifetimes->count; item++) {
        for (; rt_lifetime_is_far_behind(lifetimes, lifetimes->by_end[ended], item); ended++) {
            const uint32_t old = lifetimes->by_end[ended];
            vacate(&all, &spares[old], items[old].offset, items[old].size);
        }
        const size_t size = items[item].size;
        rt_tree_node *fit = rt_tree_ceiling(&all.by_size, size, 0);
        items[item].offset = fit ? fit->tie : all.top;
        all.top += fit ? 0 : size;
        size_t left = fit ? close_gap(&all, RT_CONTAINER(fit, gap, by_size)) - size : 0;
        if (left) {
            open_gap(&all, RT_CONTAINER(fit, gap, by_size), items[item].offset + size, left);
        }
        height = RT_MAX(height, all.top);
    }
    free(spares);
    return height;
}
