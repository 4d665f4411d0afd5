/* Virtual memory, as the pool, arenas and reserved memory all use it. */
#ifndef RT_MAPPING_H
#define RT_MAPPING_H

#include "runtime/device.h"

/* How many addresses to reserve for `size` bytes that may grow in place to `growth` times that. */
size_t rt_addresses_for(const rt_device *device, size_t size, size_t growth);

/* Backs reserved addresses with one mapping for each `piece` bytes. A failure maps nothing. */
infiniStatus_t rt_map_pieces(rt_device *device, char *ptr, size_t size, size_t piece);

#endif
