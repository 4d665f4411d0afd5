/* A program is what one recording holds: operations, the buffers that they declare, and where their
 * temporaries lie. It is constant once sealed. Its plan says in what order the operations may run.
 */
#ifndef RT_PROGRAM_H
#define RT_PROGRAM_H

#include "graph/plan/resources.h"
#include "work/operation.h"

typedef struct {
    infinirtOpFn_t run;
    void (*release)(void *args);
    const char *name;
    void *args;
    uint32_t first_use;
    uint32_t use_count : 24, flags : 8;
} rt_op;

typedef enum { RT_USE_MEMORY, RT_USE_TEMP, RT_USE_VALUE, RT_USE_NAME } rt_use_kind;

/* One declared buffer. */
typedef struct {
    uintptr_t address;
    size_t size;
    /* The index of its temporary or its value; for memory of ours, that of its watch plus one. */
    uint32_t owner;
    uint8_t access, kind;
    bool has_gaps; /* between the rows of a 2D copy */
    bool unused;   /* no padding, so that lists of uses can be compared as bytes */
} rt_use;

typedef struct {
    uintptr_t placeholder;
    size_t size, offset;
    bool ended;
} rt_temp;

/* A range that is copied at each replay. Uses of the same range mostly share one. */
typedef struct {
    uintptr_t address;
    uint32_t size, watch; /* as for a use of memory */
    size_t offset;        /* among the copies */
} rt_value;

typedef struct {
    uint32_t value, op;
} rt_value_user;

typedef struct {
    uint32_t use;
    rt_side side;
} rt_copy_use;

/* Operations that came from a nested replay. An outer part is listed before those inside it. */
typedef struct {
    uint32_t first, end;
} rt_part;

/* What the CPU's replay loop reads of an operation. */
typedef struct {
    infinirtOpFn_t run;
    const void *args;
    uint32_t first_use, op;
} rt_step;

typedef struct {
    rt_object object;
    rt_device *device;
    rt_resources *resources;
    RT_ARRAY(rt_op) ops;
    RT_ARRAY(rt_use) uses;
    RT_ARRAY(rt_copy_use) copy_uses;
    RT_ARRAY(rt_value) values;
    RT_ARRAY(rt_value_user) value_users;
    size_t value_bytes;
    RT_ARRAY(rt_part) parts;
    unsigned depth;    /* of nesting */
    size_t looped_ops; /* in the bodies of its loops, and of theirs */

    RT_ARRAY(rt_temp) temps;
    size_t temp_bytes;
    size_t temp_limit;    /* 0 for the default */
    rt_stream *stream;    /* whose arena holds the temporaries, */
    unsigned stream_life; /* in this life of it */

    struct rt_plan *plan;
    rt_step *steps; /* in the plan's order */
    bool has_releases;
    rt_deferred releasing;
} rt_program;

/* NULL if memory ran out. After the last rt_release, a call that may do so calls the operations'
 * `release`. */
rt_program *rt_program_create(rt_stream *stream);

/* The index of the operation that declared a buffer. */
uint32_t rt_program_user(const rt_program *program, size_t use);

/* Fails with INFINI_STATUS_STALE_MEMORY, and names the operation that declared the buffer. */
RT_COLD infiniStatus_t rt_program_fail_freed(const rt_program *program, size_t use);

/* A range of addresses. */
typedef struct {
    uintptr_t begin, end;
    bool written;
} rt_extent;

void rt_extents_sort(rt_extent *extents, size_t count);
/* Joins sorted ones that overlap, but not those that only touch. Returns the new count. */
size_t rt_extents_merge(rt_extent *extents, size_t count);

/* The uses of some kinds, in the order of their addresses. */
typedef struct {
    uintptr_t address;
    uint32_t use, op;
} rt_sorted_use;

/* `kinds` has a bit for each rt_use_kind. NULL if memory ran out. */
rt_sorted_use *rt_program_sort_uses(const rt_program *program, unsigned kinds, size_t *count);

#endif
