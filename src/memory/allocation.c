#include "memory/allocation.h"

#include <pthread.h>
#include <stdlib.h>

_Atomic uint64_t rt_free_epoch, rt_registry_version;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rt_tree records;
static rt_allocation *spares;

/* The record last found for an address, by its hash. */
enum { GUESS_BITS = 12 };
static _Atomic(rt_allocation *) guesses[1 << GUESS_BITS];

void rt_registry_lock(void) { pthread_mutex_lock(&lock); }
void rt_registry_unlock(void) { pthread_mutex_unlock(&lock); }

static void step_version(void) {
    atomic_store_explicit(&rt_registry_version,
                          atomic_load_explicit(&rt_registry_version, memory_order_relaxed) + 1,
                          memory_order_release);
}

static void begin_change(void) {
    rt_registry_lock();
    step_version();
}

static void end_change(void) {
    step_version();
    rt_registry_unlock();
}

static inline rt_allocation *last_at_or_before(uintptr_t address) {
    rt_tree_node *node = rt_tree_floor(&records, address);
    return node ? RT_CONTAINER(node, rt_allocation, by_address) : NULL;
}

static inline rt_allocation *covering(uintptr_t address) {
    rt_allocation *record = last_at_or_before(address);
    return record && address - rt_allocation_base(record) < rt_allocation_extent(record) ? record
                                                                                         : NULL;
}

rt_allocation *rt_allocation_at(const void *ptr) {
    uint64_t before = atomic_load_explicit(&rt_registry_version, memory_order_acquire);
    rt_allocation *record = covering((uintptr_t)ptr);
    if (RT_UNLIKELY((before & 1) ||
                    atomic_load_explicit(&rt_registry_version, memory_order_acquire) != before)) {
        rt_registry_lock();
        record = covering((uintptr_t)ptr);
        rt_registry_unlock();
    }
    return record;
}

/* False if the record does not cover the address, or changed while it was read. */
static inline bool read_record(rt_allocation *record, uintptr_t address, rt_allocation_view *view,
                               uint64_t *state) {
    *state = rt_allocation_state(record);
    rt_allocation_kind kind = (rt_allocation_kind)(*state & RT_STATE_KIND);
    rt_device *device = atomic_load_explicit(&record->device, memory_order_acquire);
    uintptr_t base = rt_allocation_base(record);
    size_t size = atomic_load_explicit(&record->size, memory_order_acquire);
    size_t extent = rt_allocation_extent(record);
    if (address - base >= extent || kind == RT_ALLOCATION_NONE ||
        rt_allocation_state(record) != *state) {
        return false;
    }
    bool unused = kind == RT_ALLOCATION_FREED || address - base >= size;
    view->kind = unused ? RT_ALLOCATION_FREED : kind;
    view->is_reserved = !unused && (*state & RT_STATE_ORIGIN) == RT_FROM_RESERVE;
    view->device = device;
    view->base = base;
    view->size = unused ? extent : size;
    view->allocation = record;
    view->serial = *state >> RT_STATE_SERIAL_SHIFT;
    return true;
}

static inline void describe(const void *ptr, rt_allocation_view *view, uint64_t *state) {
    _Atomic(rt_allocation *) *guess = &guesses[rt_hash((uintptr_t)ptr >> 8, GUESS_BITS)];
    rt_allocation *record = atomic_load_explicit(guess, memory_order_acquire);
    while (!record || !read_record(record, (uintptr_t)ptr, view, state)) {
        if (!(record = rt_allocation_at(ptr))) {
            *view = (rt_allocation_view){.kind = rt_is_placeholder((uintptr_t)ptr)
                                                     ? RT_ALLOCATION_PLACEHOLDER
                                                     : RT_ALLOCATION_NONE};
            return;
        }
        atomic_store_explicit(guess, record, memory_order_release);
    }
}

void rt_allocation_describe(const void *ptr, rt_allocation_view *view) {
    uint64_t state = 0;
    describe(ptr, view, &state);
}

rt_allocation_view rt_allocation_watch(const void *ptr) {
    rt_allocation_view view = rt_allocation_find(ptr);
    if ((view.kind == RT_ALLOCATION_DEVICE || view.kind == RT_ALLOCATION_HOST) &&
        !atomic_load_explicit(&view.allocation->watched, memory_order_relaxed)) {
        atomic_store(&view.allocation->watched, true);
    }
    return view;
}

bool rt_allocation_is_live(const rt_allocation *allocation, uint64_t serial) {
    uint64_t state = rt_allocation_state(allocation);
    return state >> RT_STATE_SERIAL_SHIFT == serial &&
           (state & RT_STATE_KIND) != RT_ALLOCATION_FREED;
}

bool rt_allocation_is_registered(const rt_allocation_view *view) {
    return (rt_allocation_state(view->allocation) & RT_STATE_ORIGIN) == RT_FROM_REGISTER;
}

static infiniStatus_t fail_freed(uintptr_t address) {
    return rt_fail(INFINI_STATUS_BAD_PARAM, "%p has already been freed", (void *)address);
}

infiniStatus_t rt_allocation_find_start(const void *ptr, rt_allocation **record, uint64_t *state) {
    rt_allocation_view view;
    describe(ptr, &view, state);
    RT_REQUIRE(view.kind != RT_ALLOCATION_NONE, INFINI_STATUS_BAD_PARAM,
               "%p is not an allocation of this library, or has already been freed", ptr);
    if (view.kind == RT_ALLOCATION_FREED) {
        return fail_freed((uintptr_t)ptr);
    }
    RT_REQUIRE(view.kind != RT_ALLOCATION_PLACEHOLDER, INFINI_STATUS_BAD_PARAM,
               "%p is a placeholder for a recording's temporary, which ends with infinirtFreeAsync "
               "on the stream that is recording it, or with the recording",
               ptr);
    RT_REQUIRE(view.base == (uintptr_t)ptr, INFINI_STATUS_BAD_PARAM,
               "%p is not the start of an allocation: it is %zu bytes inside the one at %p", ptr,
               (size_t)((uintptr_t)ptr - view.base), (void *)view.base);
    *record = view.allocation;
    return RT_OK;
}

infiniStatus_t rt_allocation_claim(rt_allocation *record, uint64_t state) {
    bool won = !(state & RT_STATE_CLAIMED) &&
               atomic_compare_exchange_strong(&record->state, &state, state | RT_STATE_CLAIMED);
    return won ? RT_OK : fail_freed(rt_allocation_base(record));
}

void rt_allocation_unclaim(rt_allocation *record) {
    atomic_fetch_and(&record->state, ~(uint64_t)RT_STATE_CLAIMED);
}

void rt_allocation_end(rt_allocation *record, uint64_t state) {
    uint64_t claimed = state | RT_STATE_CLAIMED;
    uint64_t ended = rt_state_next(state, RT_ALLOCATION_FREED | (state & RT_STATE_ORIGIN));
    /* Read first: once it has ended, another thread may hand the record out again. */
    bool watched = atomic_load_explicit(&record->watched, memory_order_relaxed);
    if ((state & RT_STATE_KIND) == RT_ALLOCATION_FREED || rt_allocation_state(record) != claimed) {
        return;
    }
    if (atomic_compare_exchange_strong(&record->state, &claimed, ended) && watched) {
        atomic_fetch_add(&rt_free_epoch, 1);
    }
}

static void set_kind(rt_allocation *record, rt_allocation_kind kind) {
    atomic_store_explicit(&record->state, rt_state_next(rt_allocation_state(record), kind),
                          memory_order_release);
}

static rt_allocation *insert(rt_device *device, uintptr_t base, size_t extent) {
    rt_allocation *record = spares;
    if (record) {
        spares = record->next;
    } else if (!(record = calloc(1, sizeof *record))) {
        return NULL;
    }
    atomic_store_explicit(&record->device, device, memory_order_release);
    atomic_store_explicit(&record->extent, extent, memory_order_release);
    atomic_store_explicit(&record->watched, false, memory_order_relaxed);
    rt_tree_insert(&records, &record->by_address, base, 0);
    set_kind(record, RT_ALLOCATION_FREED);
    return record;
}

static void erase(rt_allocation *record) {
    set_kind(record, RT_ALLOCATION_NONE);
    rt_tree_remove(&records, &record->by_address);
    record->next = spares;
    spares = record;
}

infiniStatus_t rt_allocation_add(rt_device *device, void *base, size_t extent,
                                 rt_allocation **record) {
    begin_change();
    rt_allocation *other = last_at_or_before((uintptr_t)base + extent - 1);
    uintptr_t other_base = other ? rt_allocation_base(other) : 0;
    bool overlaps = other && other_base + rt_allocation_extent(other) > (uintptr_t)base;
    *record = overlaps ? NULL : insert(device, (uintptr_t)base, extent);
    end_change();
    RT_REQUIRE(!overlaps, INFINI_STATUS_BAD_PARAM,
               "the %zu bytes at %p overlap memory at %p that is already allocated or registered",
               extent, base, (void *)other_base);
    return *record ? RT_OK : rt_fail_no_memory();
}

void rt_allocation_remove(rt_allocation *record) {
    begin_change();
    erase(record);
    end_change();
}

rt_allocation *rt_allocation_split(rt_allocation *record, size_t offset) {
    begin_change();
    rt_allocation *tail = insert(record->device, rt_allocation_base(record) + offset,
                                 rt_allocation_extent(record) - offset);
    if (tail) {
        atomic_store_explicit(&record->extent, offset, memory_order_release);
    }
    end_change();
    return tail;
}

void rt_allocation_join(rt_allocation *record, rt_allocation *next) {
    begin_change();
    atomic_store_explicit(&record->extent,
                          rt_allocation_extent(record) + rt_allocation_extent(next),
                          memory_order_release);
    erase(next);
    end_change();
}
