/* The memory that the temporaries of one stream's recordings share, and the order of the replays
 * that use it. */
#ifndef RT_ARENA_H
#define RT_ARENA_H

#include "base/array.h"
#include "runtime/deferred.h"

/* Replays that share a recording, or an arena, take turns. */
typedef struct {
    rt_token submitting; /* held while one is submitted or, on an inline stream, runs */
    /* The latest one. On a GPU the token guards this; on the CPU the lock does. */
    rt_event *fence;
    const rt_stream *stream;
    rt_spinlock lock;
    atomic_bool is_queued; /* `point` may not have been reached */
    rt_point point;
} rt_turn;

/* Its address never changes. Whatever may still use it retains it. */
typedef struct {
    rt_object object;
    rt_device *device;
    char *base;
    size_t size;
    size_t reserved; /* addresses that it can grow into; 0 for a plain allocation */
    RT_ARRAY(size_t) mappings;
    rt_deferred freeing;
} rt_arena_block;

/* Immortal. */
typedef struct rt_arena {
    rt_turn turn;
    rt_device *device;
    pthread_mutex_t mutex; /* guards what follows */
    rt_arena_block *block;
    size_t wanted;
    atomic_size_t users;
    bool is_emptying;
    rt_deferred emptying;
    unsigned stream_life; /* these two are under the stream's sink lock */
    struct rt_arena *next;
} rt_arena;

/* A program that needs `size` bytes uses the arena of this life of the stream until it leaves.
 * Allocates no device memory. NULL if host memory ran out. */
rt_arena *rt_arena_join(rt_stream *stream, unsigned stream_life, size_t size);
/* After the last user has left, the memory goes back at the first call that may free memory. */
void rt_arena_leave(rt_arena *arena);

/* A new reference to a block at least this large. It grows in place where the device can map
 * memory, and is otherwise replaced by one that is enough for every program that has joined. */
infiniStatus_t rt_arena_provide(rt_arena *arena, size_t size, rt_arena_block **block);

#endif
