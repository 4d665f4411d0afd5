/* The registry of all memory that this library has handed out.
 *
 * Each range has a record, which is live or not. A free first claims it, so that of two racing
 * frees one fails, and then ends it. Records are read with no lock, which is why so much here is
 * atomic. */
#ifndef RT_ALLOCATION_H
#define RT_ALLOCATION_H

#include "memory/tree.h"
#include "runtime/deferred.h"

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
    bool is_reserved; /* live, and perhaps not committed: see reserved.h */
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

/* Rises after a watched allocation stops being live, and after each decommit, so one load shows
 * that neither has happened. */
extern _Atomic uint64_t rt_free_epoch RT_HIDDEN;
/* Rises whenever a range is added or removed, and is odd meanwhile. Readers take no lock. */
extern _Atomic uint64_t rt_registry_version RT_HIDDEN;

/* Placeholders are addresses that no processor can map, so they need no record. Arm ignores the top
 * byte of an address, which is why the tag goes on below it. */
enum { RT_PLACEHOLDER_BITS = 54, RT_PLACEHOLDER_TAG = 0x7e << 2 | 1 };

static inline bool rt_is_placeholder(uintptr_t address) {
    return address >> RT_PLACEHOLDER_BITS == RT_PLACEHOLDER_TAG;
}

/* The rest is for the allocators that own records. */

/* A record's state is a serial number above these bits. */
enum {
    RT_STATE_KIND = 0x07, /* an rt_allocation_kind */
    RT_STATE_ORIGIN = 0x38,
    RT_STATE_CLAIMED = 0x80,
    RT_STATE_SERIAL_SHIFT = 8
};

typedef enum {
    RT_FROM_MALLOC = 0x00,
    RT_FROM_POOL = 0x08,
    RT_FROM_MALLOC_HOST = 0x10,
    RT_FROM_REGISTER = 0x18,
    RT_FROM_RESERVE = 0x20,
    RT_FROM_SHARED = 0x28
} rt_origin;

struct rt_allocation {
    _Atomic uint64_t state;
    _Atomic size_t size;   /* as asked for */
    _Atomic size_t extent; /* as set aside */
    /* The cache that may take this live block back. Set and cleared under that cache's lock. */
    _Atomic(struct rt_stream_cache *) cache;
    struct rt_allocation *next;
    uint64_t ticket; /* the number of the point where it was freed */
    uint16_t bin;
    atomic_bool watched;
    rt_tree_node by_address;
    _Atomic(rt_device *) device;

    /* The heap's, or the pinned cache's. */
    rt_tree_node by_size, by_ticket;
    struct rt_allocation *before, *after;
    struct rt_region *region;
    struct rt_free_set *set; /* NULL unless the heap has it as free */

    /* While a free is deferred. */
    rt_deferred deferred;
    rt_timeline *earlier_work; /* with `ticket`, what came before a free under capture */
    struct rt_stream_cache *freed_on;

    /* A pool block's capture, or another allocation's rt_cpu_activity, when it was handed out. */
    uint64_t made_during;
    bool is_temp;
    bool lent_to_graph; /* whose temporaries take turns in it; the heap does not get it meanwhile */
    struct rt_last_uses *last_uses;     /* check mode's */
    struct rt_share *share;             /* shared.c's */
    struct rt_reservation *reservation; /* reserved.c's, under the registry's lock */
};

static inline uintptr_t rt_allocation_base(const rt_allocation *record) {
    return rt_tree_key(&record->by_address);
}

static inline size_t rt_allocation_extent(const rt_allocation *record) {
    return atomic_load_explicit(&record->extent, memory_order_acquire);
}

static inline uint64_t rt_allocation_state(const rt_allocation *record) {
    return atomic_load_explicit(&record->state, memory_order_acquire);
}

static inline uint64_t rt_state_next(uint64_t state, unsigned kind_and_origin) {
    return ((state | 0xff) + 1) | kind_and_origin;
}

/* Hands out a record that is not live and that the caller owns. */
static inline void rt_allocation_begin(rt_allocation *record, size_t size, rt_allocation_kind kind,
                                       rt_origin origin) {
    atomic_store_explicit(&record->size, size, memory_order_release);
    atomic_store_explicit(&record->state, rt_state_next(rt_allocation_state(record), kind | origin),
                          memory_order_release);
}

/* Follows the change of state that ends a record. */
static inline void rt_allocation_tell_watchers(rt_allocation *record) {
    if (RT_UNLIKELY(atomic_load_explicit(&record->watched, memory_order_relaxed))) {
        atomic_store_explicit(&record->watched, false, memory_order_relaxed);
        atomic_fetch_add(&rt_free_epoch, 1);
    }
}

/* The record that covers `ptr`, live or not; NULL if there is none. */
rt_allocation *rt_allocation_at(const void *ptr);
/* The live record that starts at `ptr`, and its state; or an error that says what `ptr` is. */
infiniStatus_t rt_allocation_find_start(const void *ptr, rt_allocation **record, uint64_t *state);

/* Fails if the record is no longer in `state`. It stays live. */
infiniStatus_t rt_allocation_claim(rt_allocation *record, uint64_t state);
void rt_allocation_unclaim(rt_allocation *record);
/* Ends a record that was claimed in `state`. A second call does nothing. */
void rt_allocation_end(rt_allocation *record, uint64_t state);

/* Adds a record that is not yet live. Fails if the range overlaps another. */
infiniStatus_t rt_allocation_add(rt_device *device, void *base, size_t extent,
                                 rt_allocation **record);
/* The rest take records that are not live. */
void rt_allocation_remove(rt_allocation *record);
/* Returns the part from `offset` on as a new record; NULL if memory ran out. */
rt_allocation *rt_allocation_split(rt_allocation *record, size_t offset);
/* Removes `next`, which follows `record` directly, and gives its addresses to `record`. */
void rt_allocation_join(rt_allocation *record, rt_allocation *next);

/* It is taken after the pool's locks. */
void rt_registry_lock(void);
void rt_registry_unlock(void);

#endif
