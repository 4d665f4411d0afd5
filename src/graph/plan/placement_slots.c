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
                                      program->ops.items[items[old].last_op].lane];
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
