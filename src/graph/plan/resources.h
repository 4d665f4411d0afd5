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

typedef struct rt_text_block rt_text_block;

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
    rt_text_block *storage;
    const char *recent_names[32];
} rt_resources;

/* NULL if memory ran out. The last rt_release makes what is held due. */
rt_resources *rt_resources_create(rt_device *device);

/* Drops a reference after the work that is on the stream now. Only one such may be pending. */
void rt_resources_release_after(rt_resources *resources, rt_stream *stream);
/* Makes what is held due now, while the stored bytes stay. */
void rt_resources_let_go(rt_resources *resources);

/* Memory, aligned to 16, that lasts as long as the resources; NULL if it ran out. */
void *rt_resources_store(rt_resources *resources, const void *bytes, size_t size);
/* A copy of a name, shared with its recent equals. */
const char *rt_resources_name(rt_resources *resources, const char *name);

/* Notes that `user` refers to a live allocation. `view` is from rt_allocation_watch, and `user`
 * from rt_resources_name. `*watch` is its index plus one. */
infiniStatus_t rt_resources_watch(rt_resources *resources, const rt_allocation_view *view,
                                  const char *user, uint32_t *watch);

static inline bool rt_watch_is_stale(const rt_watch *watch) {
    return watch->allocation && !rt_allocation_is_live(watch->allocation, watch->serial);
}

/* NULL if nothing that the graph refers to has been freed. */
const rt_watch *rt_resources_first_stale(const rt_resources *resources);

/* See rt_sink.hold. */
void rt_resources_hold(rt_resources *resources, rt_deferred *deferred, rt_allocation *freed);

#endif
