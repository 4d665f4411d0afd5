/* Device memory whose addresses stay the same while it grows, sleeps and wakes. */
#ifndef DECODE_REGION_H
#define DECODE_REGION_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *data;
    size_t size;
    size_t committed; /* how many of its first bytes have memory behind them */
    size_t granule;   /* 0 on a device with no virtual memory, where all of it is committed */
} region;

/* On the current device. infinirtFree(r->data) ends it. */
bool region_reserve(region *r, size_t bytes);
/* Commits at least the first `bytes` of its size, and keeps what they already hold. */
bool region_grow(region *r, size_t bytes);
/* Waits for the device, and gives all the memory back. */
bool region_release(region *r);

#endif
