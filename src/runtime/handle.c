#include "runtime/handle.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/fork.h"

_Static_assert(sizeof(uintptr_t) == 8, "a handle holds 32 bits of generation and 24 of slot");

_Atomic(rt_handle_slot *) rt_handle_pages[RT_HANDLE_PAGES];

RT_GLOBAL_MUTEX(table_mutex);
static uint32_t slots_made;
static uint32_t first_free; /* the slot's index plus one; 0 if there is none */
static uint32_t slots_inherited;

static rt_handle_slot *slot_at(uint32_t index) {
    return &atomic_load(
        &rt_handle_pages[index / RT_HANDLE_PAGE_SLOTS])[index % RT_HANDLE_PAGE_SLOTS];
}

/* The threads that inherited objects relied on are gone. Their slots are never used again. */
RT_IN_FORKED_CHILD(end_inherited_handles) {
    for (uint32_t index = slots_inherited; index < slots_made; index++) {
        atomic_store(&slot_at(index)->handle, 0);
    }
    slots_inherited = slots_made;
    first_free = 0;
}

static infiniStatus_t take_slot(uint32_t *index) {
    if (first_free) {
        *index = first_free - 1;
        first_free = slot_at(*index)->next_free;
        return RT_OK;
    }
    uint32_t page = slots_made / RT_HANDLE_PAGE_SLOTS;
    RT_REQUIRE(page < RT_HANDLE_PAGES, INFINI_STATUS_OUT_OF_MEMORY, "%u handles are open",
               slots_made);
    if (!atomic_load(&rt_handle_pages[page])) {
        static rt_handle_slot first_page[RT_HANDLE_PAGE_SLOTS]; /* calloc would touch all of it */
        rt_handle_slot *slots = page ? calloc(RT_HANDLE_PAGE_SLOTS, sizeof *slots) : first_page;
        if (!slots) {
            return rt_fail_no_memory();
        }
        atomic_store(&rt_handle_pages[page], slots);
    }
    *index = slots_made++;
    /* Another copy of the library in this process must not issue the same handles. */
    slot_at(*index)->generation = (uint32_t)rt_hash((uintptr_t)rt_handle_pages, 31);
    return RT_OK;
}

void *rt_handle_open(void *object, rt_handle_kind kind) {
    uint32_t index = 0;
    pthread_mutex_lock(&table_mutex);
    infiniStatus_t status = take_slot(&index);
    pthread_mutex_unlock(&table_mutex);
    if (status != RT_OK) {
        return NULL;
    }
    rt_handle_slot *slot = slot_at(index);
    slot->generation = slot->generation % UINT32_MAX + 1;
    uintptr_t handle = (uintptr_t)slot->generation << 32 | index << 8 | (unsigned)kind << 1 | 1;
    atomic_store_explicit(&slot->object, object, memory_order_relaxed);
    atomic_store_explicit(&slot->handle, handle, memory_order_release);
    return (void *)handle;
}

infiniStatus_t rt_handle_publish(void *object, rt_handle_kind kind, void *handle) {
    void *opened = rt_handle_open(object, kind);
    if (!opened) {
        rt_release(object);
        return INFINI_STATUS_OUT_OF_MEMORY;
    }
    memcpy(handle, &opened, sizeof opened);
    return RT_OK;
}

void *rt_handle_acquire(const void *handle, rt_handle_kind kind) {
    rt_handle_slot *slot = rt_handle_slot_of(handle, kind);
    void *object = NULL;
    if (slot) {
        rt_spin_lock(&slot->lock);
        if (atomic_load(&slot->handle) == (uintptr_t)handle) {
            object = rt_retain(atomic_load_explicit(&slot->object, memory_order_relaxed));
        }
        rt_spin_unlock(&slot->lock);
    }
    return object;
}

void *rt_handle_close(const void *handle, rt_handle_kind kind) {
    rt_handle_slot *slot = rt_handle_slot_of(handle, kind);
    uintptr_t expected = (uintptr_t)handle;
    if (!slot || !atomic_compare_exchange_strong(&slot->handle, &expected, 0)) {
        return NULL;
    }
    rt_spin_lock(&slot->lock); /* whoever takes it later sees that the handle has ended */
    rt_spin_unlock(&slot->lock);
    void *object = atomic_load_explicit(&slot->object, memory_order_relaxed);
    pthread_mutex_lock(&table_mutex);
    slot->next_free = first_free;
    first_free = ((uint32_t)(uintptr_t)handle >> 8) + 1;
    pthread_mutex_unlock(&table_mutex);
    return object;
}

infiniStatus_t rt_handle_destroy(const void *handle, rt_handle_kind kind) {
    void *object = rt_handle_close(handle, kind);
    if (!object) {
        return rt_handle_fail(handle, kind);
    }
    rt_release(object);
    return RT_OK;
}

void rt_handle_explain(const void *handle, rt_handle_kind kind) {
    static const char *const kinds[] = {"stream",           "event",    "module", "kernel", "graph",
                                        "graph executable", "recording"};
    uintptr_t bits = (uintptr_t)handle;
    if (!handle) {
        rt_error_set("the %s is NULL", kinds[kind]);
    } else if (!rt_is_handle(handle) || (bits & 0xff) >> 1 != kind) {
        rt_error_set("%p is no %s of this library's", handle, kinds[kind]);
    } else if ((uint32_t)bits >> 8 < slots_inherited) {
        rt_error_set("the %s was made before fork, and cannot be used in the child", kinds[kind]);
    } else {
        rt_error_set("the %s has been destroyed, or another copy of this library made it",
                     kinds[kind]);
    }
}
