/* When each temporary is in use, in terms of the program's dependencies. */
#ifndef RT_LIFETIMES_H
#define RT_LIFETIMES_H

#include "graph/plan/dependencies.h"

typedef struct {
    size_t size, offset; /* the size is aligned */
    uint32_t temp, first_op, last_op;
} rt_lifetime;

/* Of the temporaries that are used, in the order of their first uses. */
typedef struct {
    rt_lifetime *items;
    size_t count;
    unsigned lanes;
    rt_tick *after;   /* for each item and lane, the latest operation that precedes all its uses */
    rt_tick *last;    /* for each item and lane, its last use */
    uint32_t *by_end; /* the items, in the order of their last uses */
    /* Items may also share memory, at the price of more order, if more than this many operations
     * lie between them. */
    size_t distance;
} rt_lifetimes;

#define RT_NEVER_ADD_ORDER ((size_t)UINT32_MAX)

/* `lifetimes` needs rt_lifetimes_end, even after a failure. */
bool rt_lifetimes_find(const rt_program *program, const rt_clocks *clocks, rt_lifetimes *lifetimes);
void rt_lifetimes_end(rt_lifetimes *lifetimes);

/* Whether every use of item `index` has ended by the time of `clock`. */
static inline bool rt_lifetime_ended_by(const rt_lifetimes *lifetimes, size_t index,
                                        const rt_tick *clock) {
    for (unsigned lane = 0; lane < lifetimes->lanes; lane++) {
        if (lifetimes->last[index * lifetimes->lanes + lane] > clock[lane]) {
            return false;
        }
    }
    return true;
}

static inline bool rt_lifetime_is_far_behind(const rt_lifetimes *lifetimes, size_t first,
                                             size_t second) {
    return lifetimes->items[first].last_op + lifetimes->distance <
           lifetimes->items[second].first_op;
}

/* Whether the two may share memory. */
static inline bool rt_lifetime_precedes(const rt_lifetimes *lifetimes, size_t first,
                                        size_t second) {
    return rt_lifetime_is_far_behind(lifetimes, first, second) ||
           rt_lifetime_ended_by(lifetimes, first, &lifetimes->after[second * lifetimes->lanes]);
}

/* The most bytes that are live at once in the recorded order, if each item lives on for `extra`
 * operations. No placement needs less than with 0. */
size_t rt_lifetimes_peak(const rt_lifetimes *lifetimes, size_t extra);

/* Fewer bytes than this cannot do without more order; 0 if memory ran out. */
size_t rt_lifetimes_least_unordered(const rt_lifetimes *lifetimes, size_t op_count);

#endif
