/* The memory that a graph refers to, and the things that it keeps alive. */
#ifndef RT_HOLDINGS_H
#define RT_HOLDINGS_H

#include "base/array.h"
#include "memory/allocation.h"
#include "runtime/cleanup.h"

typedef struct {
    rt_allocation *allocation; /* NULL once it has been freed into the graph's keeping */
    uint64_t serial;
    const char *first_user;
} rt_watch;

typedef struct rt_text_block rt_text_block;

typedef struct {
    rt_object object;
    rt_device *device;
    RT_ARRAY(rt_watch) watches;
    uint32_t *watch_table; /* hashed by allocation: an index into `watches`, plus one */
    size_t watch_table_size;
    rt_cleanup *held;
    rt_text_block *storage;
    const char *recent_names[32];
} rt_holdings;

/* NULL if memory ran out. The last rt_release runs what is held. */
rt_holdings *rt_holdings_create(rt_device *device);

/* Memory, aligned to 16, that lasts as long as the holdings; NULL if it ran out. */
void *rt_holdings_store(rt_holdings *holdings, const void *bytes, size_t size);
/* A copy of a name, shared with its recent equals. */
const char *rt_holdings_name(rt_holdings *holdings, const char *name);

/* Notes that `user` refers to a live allocation. `view` is from rt_allocation_watch, and `user`
 * from rt_holdings_name. */
infiniStatus_t rt_holdings_watch(rt_holdings *holdings, const rt_allocation_view *view,
                                 const char *user, uint32_t *watch);

static inline bool rt_watch_is_stale(const rt_watch *watch) {
    return watch->allocation && !rt_allocation_is_live(watch->allocation, watch->serial);
}

/* NULL if nothing that the graph refers to has been freed. */
const rt_watch *rt_holdings_first_stale(const rt_holdings *holdings);

/* See rt_sink_ops.hold. */
void rt_holdings_hold(rt_holdings *holdings, rt_cleanup *cleanup, rt_allocation *freed);

#endif
