/* A program under one set of bindings: the pointers that its operations get, and the native graphs
 * that were captured with them. */
#ifndef RT_VARIANT_H
#define RT_VARIANT_H

#include "graph/replay/arena.h"
#include "graph/replay/bindings.h"

/* Consecutive operations that are replayed alike. */
typedef struct {
    uint32_t first, end;
    void *exec;            /* NULL if they are replayed from the host */
    rt_holdings *holdings; /* what their `run` freed under capture */
} rt_segment;

/* Its cleanup destroys it, and is run once its launches have ended. */
typedef struct {
    rt_cleanup cleanup;
    rt_device *device;
    RT_ARRAY(rt_segment) segments;
    const char **host_reasons; /* for each operation; NULL where it is in a native segment */
    rt_holdings *texts;
    bool complete; /* every capturable operation is in a native segment */
    rt_arena_block *block;
} rt_native;

/* NULL if memory ran out. */
rt_native *rt_native_create(rt_device *device);

/* Its cleanup destroys it, and is run once its replays have ended. */
typedef struct {
    rt_cleanup cleanup;
    rt_program *program;
    rt_bindings bindings;
    void **pointers; /* for each use; NULL until it is first resolved */
    char *temp_base;
    uint64_t live_at; /* rt_free_epoch, plus one, when nothing it uses had been freed */
    rt_native *native;
} rt_variant;

/* Retains the program. NULL if memory ran out. */
rt_variant *rt_variant_create(rt_program *program);

infiniStatus_t rt_variant_find_stale(rt_variant *variant, uint64_t epoch);

/* Refuses it if memory that it would touch has been freed. */
static inline infiniStatus_t rt_variant_require_live(rt_variant *variant) {
    uint64_t epoch = atomic_load_explicit(&rt_free_epoch, memory_order_acquire) + 1;
    return RT_LIKELY(epoch == variant->live_at) ? RT_OK : rt_variant_find_stale(variant, epoch);
}

/* Sets `pointers`, with the temporaries at `temp_base`. */
infiniStatus_t rt_variant_resolve(rt_variant *variant, char *temp_base);

/* Calls one operation from the host, as rt_op_call does. */
infiniStatus_t rt_variant_call(const rt_variant *variant, size_t op, const rt_running *on);

#endif
