/* Orders a program for the CPU. Unbranched runs of operations become branches, and a branch goes in
 * the first stage after all that it depends on. */
#ifndef RT_SCHEDULE_H
#define RT_SCHEDULE_H

#include "graph/plan/program.h"

/* Sets the program's steps and stages; false if memory ran out. */
bool rt_schedule(rt_program *program);

#endif
