/* The registry's records, for the allocators that own them.
 *
 * A record is live or not. A free first claims it, so that of two racing frees one fails, and then
 * ends it. Records are read with no lock, which is why so much here is atomic. */
#ifndef RT_RECORD_H
#define RT_RECORD_H

#include "memory/allocation.h"
#include "memory/tree.h"
#include "runtime/cleanup.h"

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
    RT_FROM_RECORDING = 0x20
} rt_origin;

struct rt_allocation {
    _Atomic uint64_t state;
    _Atomic size_t size;   /* as asked for */
    _Atomic size_t extent; /* as set aside */
    /* The cache that may take this live block back. Set and cleared under that cache's lock. */
    _Atomic(struct rt_stream_cache *) cache;
    struct rt_allocation *next;
    uint64_t ticket; /* when it was freed; see cache.h */
    uint16_t bin;
    atomic_bool watched;
    rt_tree_node by_address;
    _Atomic(rt_device *) device;

    /* The heap's, or the pinned cache's. */
    rt_tree_node by_size;
    struct rt_allocation *before, *after;
    struct rt_region *region;
    struct rt_free_set *set; /* NULL unless the heap has it as free */

    /* While a free is deferred. */
    rt_cleanup cleanup;
    rt_event *earlier_work;
    struct rt_stream_cache *freed_on;
};

static inline uintptr_t rt_record_base(const rt_allocation *record) {
    return rt_tree_key(&record->by_address);
}

static inline size_t rt_record_extent(const rt_allocation *record) {
    return atomic_load_explicit(&record->extent, memory_order_acquire);
}

static inline uint64_t rt_record_state(const rt_allocation *record) {
    return atomic_load_explicit(&record->state, memory_order_acquire);
}

static inline uint64_t rt_state_next(uint64_t state, unsigned kind_and_origin) {
    return ((state | 0xff) + 1) | kind_and_origin;
}

/* Hands out a record that is not live and that the caller owns. */
static inline void rt_record_begin(rt_allocation *record, size_t size, rt_allocation_kind kind,
                                   rt_origin origin) {
    atomic_store_explicit(&record->size, size, memory_order_release);
    atomic_store_explicit(&record->state, rt_state_next(rt_record_state(record), kind | origin),
                          memory_order_release);
}

/* Follows the change of state that ends a record. */
static inline void rt_record_tell_watchers(rt_allocation *record) {
    if (RT_UNLIKELY(atomic_load_explicit(&record->watched, memory_order_relaxed))) {
        atomic_store_explicit(&record->watched, false, memory_order_relaxed);
        atomic_fetch_add(&rt_free_epoch, 1);
    }
}

/* The record that covers `ptr`, live or not; NULL if there is none. */
rt_allocation *rt_record_find(const void *ptr);
/* The live record that starts at `ptr`, and its state; or an error that says what `ptr` is. */
infiniStatus_t rt_record_find_start(const void *ptr, rt_allocation **record, uint64_t *state);

/* Fails if the record is no longer in `state`. It stays live. */
infiniStatus_t rt_record_claim(rt_allocation *record, uint64_t state);
void rt_record_unclaim(rt_allocation *record);
/* Ends a record that was claimed in `state`. A second call does nothing. */
void rt_record_end(rt_allocation *record, uint64_t state);

/* Adds a record that is not yet live. Fails if the range overlaps another. */
infiniStatus_t rt_record_add(rt_device *device, void *base, size_t extent, rt_allocation **record);
/* The rest take records that are not live. */
void rt_record_remove(rt_allocation *record);
/* Gives up its addresses, but keeps the record until rt_record_remove. */
void rt_record_withdraw(rt_allocation *record);
/* Returns the part from `offset` on as a new record; NULL if memory ran out. */
rt_allocation *rt_record_split(rt_allocation *record, size_t offset);
/* Removes `next`, which follows `record` directly, and gives its addresses to `record`. */
void rt_record_join(rt_allocation *record, rt_allocation *next);

/* For fork, which must take this lock after the pool's. */
void rt_registry_lock(void);
void rt_registry_unlock(void);

#endif
