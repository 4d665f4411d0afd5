/* Gives temporaries their offsets in the arena. */
#ifndef RT_PLACEMENT_H
#define RT_PLACEMENT_H

#include "graph/plan/lifetimes.h"

typedef enum {
    RT_PLACE_FAILED,     /* memory ran out */
    RT_PLACED,           /* two share memory only if the plan already puts one before the other */
    RT_PLACE_NEEDS_ORDER /* that would pass the program's limit */
} rt_placed;

/* Sets each temporary's `offset`, and the program's `temp_bytes`. With `is_new_plan` it tries
 * harder, and RT_PLACE_NEEDS_ORDER comes with offsets that are right for the recorded order. */
rt_placed rt_place_temps(rt_program *program, const rt_clocks *clocks, bool is_new_plan);

/* Two ways for programs with too many conflicts to list. Each returns the bytes, or 0 if memory ran
 * out. In the first, temporaries of about one size take turns in slots, so sizes don't lend each
 * other memory. The second is an ordinary best-fit allocator, run in the recorded order,
 * that frees each temporary `distance` operations late. */
size_t rt_place_in_slots(const rt_program *program, rt_lifetimes *lifetimes);
size_t rt_place_in_order(rt_lifetimes *lifetimes);

#endif
