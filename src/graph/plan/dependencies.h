/* Finds each operation's predecessors from the declared ranges.
 *
 * Operations are dealt to a few lanes, each a chain of dependencies. What precedes an operation is
 * then one number for each lane (a vector clock), which bounds the work and the edges for each
 * operation. Independent operations are ordered only when every lane is taken. */
#ifndef RT_DEPENDENCIES_H
#define RT_DEPENDENCIES_H

#include "graph/plan/plan.h"

/* An operation's index plus one; 0 stands for none. */
typedef uint32_t rt_tick;

typedef struct {
    unsigned lanes;
    rt_tick *ticks; /* the caller frees them, even after a failure */
} rt_clocks;

/* For each lane, the latest operation that precedes this one. */
static inline const rt_tick *rt_clock_of(const rt_clocks *clocks, size_t op) {
    return &clocks->ticks[op * clocks->lanes];
}

/* Sets the nodes and edges of the program's plan. If that `orders_temps`, temporaries conflict
 * where their offsets overlap. False if memory ran out. */
bool rt_find_dependencies(const rt_program *program, rt_clocks *clocks);
/* The clocks of a plan that has its edges already. */
bool rt_recall_clocks(const rt_program *program, rt_clocks *clocks);

#endif
