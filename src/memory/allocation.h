/* The registry of all memory that this library has handed out. */
#ifndef RT_ALLOCATION_H
#define RT_ALLOCATION_H

#include "runtime/device.h"

typedef enum {
    RT_ALLOCATION_NONE,        /* not ours */
    RT_ALLOCATION_DEVICE,      /* infinirtMalloc, or a live block of the pool */
    RT_ALLOCATION_HOST,        /* infinirtMallocHost or infinirtHostRegister */
    RT_ALLOCATION_PLACEHOLDER, /* addresses that stand for a recording's temporaries */
    RT_ALLOCATION_FREED        /* still ours, but cached or held by a graph */
} rt_allocation_kind;

/* Immortal, so that a stale pointer to one can still be asked whether it has changed. */
typedef struct rt_allocation rt_allocation;

typedef struct {
    rt_allocation_kind kind;
    rt_device *device;
    uintptr_t base;
    size_t size; /* as the user asked for it */
    rt_allocation *allocation;
    uint64_t serial;
} rt_allocation_view;

/* Describes the allocation that holds `ptr`. */
void rt_allocation_describe(const void *ptr, rt_allocation_view *view);

static inline rt_allocation_view rt_allocation_find(const void *ptr) {
    rt_allocation_view view;
    rt_allocation_describe(ptr, &view);
    return view;
}

/* The same, and from now on freeing that allocation raises rt_free_epoch. */
rt_allocation_view rt_allocation_watch(const void *ptr);
/* False once it has been freed, even if the address is in use again. */
bool rt_allocation_is_live(const rt_allocation *allocation, uint64_t serial);

/* Whether it is the caller's own memory, from infinirtHostRegister. */
bool rt_allocation_is_registered(const rt_allocation_view *view);

/* Rises after a watched allocation stops being live, so one load shows that none has. */
extern _Atomic uint64_t rt_free_epoch RT_HIDDEN;

infiniStatus_t rt_placeholder_register(void *base, size_t size);
void rt_placeholder_unregister(void *base);

#endif
