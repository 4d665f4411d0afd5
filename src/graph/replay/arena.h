/* The memory that the temporaries of one stream's recordings share, and the order of the replays
 * that use it. */
#ifndef RT_ARENA_H
#define RT_ARENA_H

#include <pthread.h>

#include "base/array.h"
#include "runtime/cleanup.h"

/* The latest replay of something that replays must take turns with. */
typedef struct {
    rt_event *fence; /* owned; NULL if none can be pending */
    const rt_stream *stream;
} rt_turn;

/* Its address never changes. Native graphs retain the block that they were captured with. */
typedef struct {
    rt_object object;
    rt_device *device;
    char *base;
    size_t size;
    size_t reserved; /* addresses that it can grow into; 0 for a plain allocation */
    RT_ARRAY(size_t) mappings;
    rt_cleanup cleanup;
} rt_arena_block;

/* Immortal. `mutex` guards `turn` and `block`, and is held while a replay is submitted. */
typedef struct rt_arena {
    pthread_mutex_t mutex;
    rt_turn turn;
    rt_arena_block *block;
    atomic_size_t users, wanted;
    unsigned stream_life; /* these two are the port's */
    struct rt_arena *next;
} rt_arena;

/* A program that needs `size` bytes uses the arena until it leaves. Allocates nothing. */
void rt_arena_join(rt_arena *arena, size_t size);
/* The program's replays have ended. The last to leave frees the memory. */
void rt_arena_leave(rt_arena *arena);

/* Makes `block` at least this large: in place where the device can map memory, and otherwise by
 * replacing it with one that is enough for every program that has joined. */
infiniStatus_t rt_arena_provide(rt_arena *arena, rt_device *device, size_t size);

#endif
