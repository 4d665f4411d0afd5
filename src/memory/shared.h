/* Allocations that other processes import, and imports of theirs. */
#ifndef RT_SHARED_H
#define RT_SHARED_H

#include "memory/allocation.h"

/* The allocation is being freed, so nobody may import it from now on. */
void rt_shared_end_handle(rt_allocation *record);
/* The device has finished with it. */
void rt_shared_release(rt_allocation *record);

#endif
