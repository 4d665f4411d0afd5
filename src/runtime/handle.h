/* Reference-counted objects, and the handles that users hold for them. A handle is an odd number
 * made of a slot, a kind and a generation, so a stale or foreign one is known without following it.
 */
#ifndef RT_HANDLE_H
#define RT_HANDLE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/spin.h"

typedef struct rt_object {
    atomic_size_t references;
    void (*destroy)(struct rt_object *object);
} rt_object;

static inline void rt_object_init(rt_object *object, void (*destroy)(rt_object *)) {
    atomic_init(&object->references, 1);
    object->destroy = destroy;
}

/* Both take NULL, or a struct that starts with an rt_object. */
static inline void *rt_retain(void *object) {
    if (object) {
        atomic_fetch_add_explicit(&((rt_object *)object)->references, 1, memory_order_relaxed);
    }
    return object;
}

static inline void rt_release(void *object) {
    rt_object *header = object;
    if (header && atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) == 1) {
        header->destroy(header);
    }
}

typedef enum {
    RT_HANDLE_STREAM,
    RT_HANDLE_EVENT,
    RT_HANDLE_MODULE,
    RT_HANDLE_KERNEL,
    RT_HANDLE_GRAPH,
    RT_HANDLE_EXEC,
    RT_HANDLE_RECORDING
} rt_handle_kind;

typedef struct {
    _Atomic uintptr_t handle; /* 0 while the slot is free */
    _Atomic(void *) object;
    rt_spinlock lock; /* keeps the handle open while the object is being retained */
    uint32_t generation, next_free;
} rt_handle_slot;

enum { RT_HANDLE_PAGE_SLOTS = 4096, RT_HANDLE_PAGES = 4096 };
extern _Atomic(rt_handle_slot *) rt_handle_pages[RT_HANDLE_PAGES] RT_HIDDEN;

static inline bool rt_is_handle(const void *handle) {
    return ((uintptr_t)handle & 1) && (uintptr_t)handle >> 32;
}

/* NULL unless the handle is live and of this kind. */
static inline rt_handle_slot *rt_handle_slot_of(const void *handle, rt_handle_kind kind) {
    uintptr_t bits = (uintptr_t)handle;
    uint32_t index = (uint32_t)bits >> 8;
    rt_handle_slot *page =
        atomic_load_explicit(&rt_handle_pages[index / RT_HANDLE_PAGE_SLOTS], memory_order_acquire);
    if (RT_UNLIKELY((bits & 0xff) != ((unsigned)kind << 1 | 1) || !page)) {
        return NULL;
    }
    rt_handle_slot *slot = &page[index % RT_HANDLE_PAGE_SLOTS];
    return atomic_load_explicit(&slot->handle, memory_order_acquire) == bits ? slot : NULL;
}

/* The object, borrowed and with no write to shared memory; NULL for a bad handle. */
static inline void *rt_handle_peek(const void *handle, rt_handle_kind kind) {
    rt_handle_slot *slot = rt_handle_slot_of(handle, kind);
    return slot ? atomic_load_explicit(&slot->object, memory_order_relaxed) : NULL;
}

/* Says what is wrong with a bad handle. */
RT_COLD void rt_handle_explain(const void *handle, rt_handle_kind kind);
#define rt_handle_fail(handle, kind)                                                               \
    (rt_handle_explain(handle, kind),                                                              \
     (handle) ? INFINI_STATUS_BAD_PARAM : INFINI_STATUS_NULL_POINTER)

/* A new handle, which takes over a reference; NULL, with the message set, if memory ran out. */
void *rt_handle_open(void *object, rt_handle_kind kind);
/* The same, into `*handle`, whatever its pointer type. A failure drops the reference. */
infiniStatus_t rt_handle_publish(void *object, rt_handle_kind kind, void *handle);
/* A new reference, safe against a close on another thread; NULL for a bad handle. */
void *rt_handle_acquire(const void *handle, rt_handle_kind kind);
/* Ends the handle and gives its reference to the caller; NULL for a bad handle. */
void *rt_handle_close(const void *handle, rt_handle_kind kind);
/* Ends the handle and drops its reference. */
infiniStatus_t rt_handle_destroy(const void *handle, rt_handle_kind kind);

/* The status of `expression`, evaluated with `type *name` retained for it. */
#define RT_WITH_HANDLE(type, name, handle, kind, expression)                                       \
    __extension__({                                                                                \
        __typeof__(type) *(name) = rt_handle_acquire(handle, kind);                                \
        infiniStatus_t outcome_ = (name) ? (expression) : rt_handle_fail(handle, kind);            \
        rt_release(name);                                                                          \
        outcome_;                                                                                  \
    })

#endif
