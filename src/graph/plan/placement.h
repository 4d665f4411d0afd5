/* Gives temporaries their offsets in the arena. Two share memory only if the dependencies already
 * put every use of one before every use of the other. */
#ifndef RT_PLACEMENT_H
#define RT_PLACEMENT_H

#include "graph/plan/lifetimes.h"

/* Sets each temporary's `offset`, and the program's `temp_bytes`; false if memory ran out. */
bool rt_place_temps(rt_program *program, const rt_dependencies *dependencies);

/* The way for programs with too many conflicts to list: temporaries of about one size take turns in
 * slots. Linear in time, but sizes don't lend each other memory. Returns the bytes, or 0 if memory
 * ran out. */
size_t rt_place_in_slots(const rt_program *program, rt_lifetimes *lifetimes);

#endif
