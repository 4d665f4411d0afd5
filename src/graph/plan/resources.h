/* The memory that a graph refers to, and the things that it keeps alive. */
#ifndef RT_RESOURCES_H
#define RT_RESOURCES_H

#include "base/array.h"
#include "memory/reserved.h"

typedef struct {
    rt_allocation *allocation; /* NULL once it has been freed into the graph's keeping */
    uint64_t serial;
    const char *first_user;
} rt_watch;

/* A buffer in reserved memory, which must be committed whenever the graph runs. */
typedef struct {
    const rt_allocation *allocation;
    rt_rows rows;
    const char *user;
} rt_reserved_use;

enum { RT_RECENT_NAME_BITS = 5 };

typedef struct rt_storage_block rt_storage_block;

typedef struct {
    rt_object object;
    rt_device *device;
    RT_ARRAY(rt_watch) watches;
    uint32_t *watch_table; /* hashed by allocation: an index into `watches`, plus one */
    size_t watch_table_size;
    RT_ARRAY(rt_reserved_use) reserved_uses; /* only for a vendor's graph, which has no `uses` */
    rt_deferred *held;
    size_t held_bytes;
    RT_ARRAY(rt_object *) kept; /* references that end with it */
    rt_deferred deferred;       /* for whoever has to put off releasing it */
    rt_storage_block *storage;
    char *unused; /* the last `room` bytes of the newest block */
    size_t room;
    const char *recent_names[1 << RT_RECENT_NAME_BITS];
} rt_resources;

/* NULL if memory ran out. The last rt_release makes what is held due. */
rt_resources *rt_resources_create(rt_device *device);

/* Drops a reference after the work that is on the stream now. Only one such may be pending. */
void rt_resources_release_after(rt_resources *resources, rt_stream *stream);
/* Makes what is held due now, while the stored bytes stay. */
void rt_resources_let_go(rt_resources *resources);

RT_COLD char *rt_resources_add_block(rt_resources *resources, size_t size);

/* Memory, aligned to 16, that lasts as long as the resources; NULL if it ran out. */
static inline char *rt_resources_allocate(rt_resources *resources, size_t size) {
    size = rt_align_up(size, 16);
    if (RT_UNLIKELY(size >= resources->room)) {
        return rt_resources_add_block(resources, size);
    }
    resources->room -= size;
    resources->unused += size;
    return resources->unused - size;
}

static inline void *rt_resources_store(rt_resources *resources, const void *bytes, size_t size) {
    char *copy = rt_resources_allocate(resources, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

const char *rt_resources_add_name(rt_resources *resources, const char *name, const char **recent);

/* A copy of a name, shared with its recent equals. Names are short, and a call of strcmp would be a
 * fifth of the cost of recording an operation. */
static inline const char *rt_resources_name(rt_resources *resources, const char *name) {
    const char **recent = &resources->recent_names[rt_hash((uintptr_t)name, RT_RECENT_NAME_BITS)];
    const char *copy = *recent;
    for (size_t i = 0; copy && copy[i] == name[i]; i++) {
        if (!name[i]) {
            return copy;
        }
    }
    return rt_resources_add_name(resources, name, recent);
}

/* Notes that `user` refers to a live allocation. `view` is from rt_allocation_watch, and `user`
 * from rt_resources_name. `*watch` is its index plus one. */
infiniStatus_t rt_resources_watch(rt_resources *resources, const rt_allocation_view *view,
                                  const char *user, uint32_t *watch);

/* Replaces its watches with as many or more, but for their `first_user`. False, with no change, if
 * memory ran out. */
bool rt_resources_copy_watches(rt_resources *resources, const rt_resources *from);

static inline bool rt_watch_is_stale(const rt_watch *watch) {
    return watch->allocation && !rt_allocation_is_live(watch->allocation, watch->serial);
}

/* NULL if nothing that the graph refers to has been freed. */
const rt_watch *rt_resources_first_stale(const rt_resources *resources);

/* See rt_sink.hold. */
void rt_resources_hold(rt_resources *resources, rt_deferred *deferred, rt_allocation *freed);

#endif
