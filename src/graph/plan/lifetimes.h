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
} rt_lifetimes;

/* `lifetimes` needs rt_lifetimes_end, even after a failure. */
bool rt_lifetimes_find(const rt_program *program, const rt_dependencies *dependencies,
                       rt_lifetimes *lifetimes);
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

/* Whether the two may share memory without adding any order. */
static inline bool rt_lifetime_precedes(const rt_lifetimes *lifetimes, size_t first,
                                        size_t second) {
    return rt_lifetime_ended_by(lifetimes, first, &lifetimes->after[second * lifetimes->lanes]);
}

/* The most bytes that are live at once in the recorded order. No placement needs less. */
size_t rt_lifetimes_peak(const rt_lifetimes *lifetimes);

#endif
