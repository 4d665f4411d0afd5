/* Finds each operation's predecessors from the declared ranges, as it is recorded.
 *
 * Operations are dealt to a few lanes, each a chain of dependencies. What precedes an operation is
 * then one number for each lane (a vector clock), which bounds the work and the edges for each
 * operation. Independent operations are ordered only when every lane is taken. */
#ifndef RT_DEPENDENCIES_H
#define RT_DEPENDENCIES_H

#include "graph/plan/program.h"
#include "graph/plan/ranges.h"

enum { RT_GPU_LANES = 8, RT_MAX_LANES = 64 };

/* An operation's index plus one; 0 stands for none. */
typedef uint32_t rt_tick;

typedef struct {
    rt_tick tick;
    uint32_t next;
} rt_reader;

typedef struct {
    unsigned lanes;
    rt_tick tails[RT_MAX_LANES], last_barrier;
    RT_ARRAY(rt_tick) clocks;
    rt_ranges ranges;
    RT_ARRAY(rt_reader) readers; /* index 0 ends a list */
    uint32_t first_free_reader;
} rt_dependencies;

void rt_dependencies_begin(rt_dependencies *state, const rt_device *device);
/* Frees all but the clocks, once the last operation has been added. */
void rt_dependencies_forget_ranges(rt_dependencies *state);
void rt_dependencies_end(rt_dependencies *state);

/* Sets the lane and edges of `op`, which is about to become the program's next operation. After a
 * failure the state is fit only to be ended. */
bool rt_dependencies_add(rt_dependencies *state, rt_program *program, rt_op *op);

/* For each lane, the latest operation that precedes this one. */
static inline const rt_tick *rt_clock_of(const rt_dependencies *state, size_t op) {
    return &state->clocks.items[op * state->lanes];
}

/* The first part of the range that has been written (or, with `written` false, has not); NULL if
 * there is none. */
const rt_fragment *rt_dependencies_find(rt_dependencies *state, uintptr_t address, size_t size,
                                        bool written);

#endif
