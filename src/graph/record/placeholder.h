/* The unmapped addresses that stand for a program's temporaries. None is used twice while the
 * program lives, so an address says which temporary is meant. */
#ifndef RT_PLACEHOLDER_H
#define RT_PLACEHOLDER_H

#include "graph/plan/program.h"

infiniStatus_t rt_placeholder_add(rt_program *program, size_t size, void **ptr);
/* The temporary that starts at or last before `address`; NULL if the address is not the program's.
 */
rt_temp *rt_placeholder_find(const rt_program *program, uintptr_t address);
void rt_placeholders_end(rt_program *program);

#endif
