/* Turns a stream's work into a program, which is planned only when it is sealed. Callers serialise
 * their calls. */
#ifndef RT_BUILDER_H
#define RT_BUILDER_H

#include "graph/plan/ranges.h"
#include "graph/record/memo.h"

/* Placeholders that are handed out in rising order, to consecutive temporaries. */
typedef struct {
    uintptr_t base;
    size_t size, used;
    uint32_t first_temp;
} rt_placeholder_range;

typedef struct rt_builder {
    rt_program *program;
    rt_memo *memo; /* taken at the first operation, if there is one to be had */
    bool has_begun;
    RT_ARRAY(rt_placeholder_range) placeholders;
    /* What the first `tracked_ops` operations write. It is brought up to date only when asked. */
    rt_ranges written;
    size_t tracked_ops;
    uint32_t recent_values[32]; /* indices plus one, by a hash of the address */
} rt_builder;

infiniStatus_t rt_builder_begin(rt_builder *builder, rt_stream *stream);
/* Ends the builder, and gives its program, unsealed, to the caller. */
rt_program *rt_builder_end(rt_builder *builder);

/* A failure records nothing. */
infiniStatus_t rt_builder_add(rt_builder *builder, const rt_work *work);
/* The same for an operation of a program that this one keeps, and whose memory has been checked.
 * Its name and arguments are not copied, and its `release` stays that program's. */
infiniStatus_t rt_builder_borrow(rt_builder *builder, const rt_work *work);

/* Lets a caller take back everything that it adds from now on. */
typedef struct {
    size_t ops, uses, copy_uses, values, value_users, value_bytes, parts;
} rt_builder_mark;

rt_builder_mark rt_builder_mark_now(const rt_builder *builder);
void rt_builder_roll_back(rt_builder *builder, rt_builder_mark mark);

/* A placeholder is an address that stands for a temporary, and is never used for another. */
infiniStatus_t rt_builder_begin_temp(rt_builder *builder, size_t size, void **ptr);
infiniStatus_t rt_builder_end_temp(rt_builder *builder, void *ptr);

/* Refuses a range that an operation recorded so far writes. */
infiniStatus_t rt_builder_require_unwritten(rt_builder *builder, const void *ptr, size_t size);

/* Looks up and watches the memory of a buffer that is no temporary of this graph's. Refuses freed
 * memory, and other graphs' temporaries. `name` is from rt_resources_name.  */
infiniStatus_t rt_watch_buffer(rt_resources *resources, const char *name, const rt_work *work,
                               size_t index);

/* Refuses a copy whose host side is pageable. */
infiniStatus_t rt_require_pinned(const rt_work *work);
infiniStatus_t rt_require_pinned_range(uintptr_t address, size_t size);

#endif
