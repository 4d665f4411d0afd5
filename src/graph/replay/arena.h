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
typedef struct rt_arena_block {
    rt_object object;
    struct rt_arena *arena;
    char *base;
    size_t size;
    size_t reserved; /* addresses that it can grow into; 0 for a plain allocation */
    RT_ARRAY(size_t) mappings;
    atomic_bool asleep; /* infinirtMemReleaseIdle has taken its memory */
    struct rt_arena_block *older;
    rt_deferred freeing;
} rt_arena_block;

/* Immortal. */
typedef struct rt_arena {
    rt_turn turn;
    rt_device *device;
    pthread_mutex_t mutex; /* guards what follows */
    rt_arena_block *block;
    rt_arena_block *newest; /* all that its users may still have, without references */
    size_t wanted;
    atomic_size_t users;
    bool is_emptying;
    rt_deferred emptying;
    unsigned stream_life; /* these two are under the stream's sink lock */
    struct rt_arena *next;
    struct rt_arena *next_made;
} rt_arena;

/* A program that needs `size` bytes uses the arena of this life of the stream until it leaves.
 * Allocates no device memory. NULL if host memory ran out. */
rt_arena *rt_arena_join(rt_stream *stream, unsigned stream_life, size_t size);
/* After the last user has left, the memory goes back at the first call that may free memory. */
void rt_arena_leave(rt_arena *arena);

/* A new reference to a block at least this large. It grows in place where the device can map
 * memory, and is otherwise replaced by one that is enough for every program that has joined. A
 * replay calls it with the arena's turn, which keeps the block awake. */
infiniStatus_t rt_arena_provide(rt_arena *arena, size_t size, rt_arena_block **block);

/* A plain allocation cannot come back at its address. */
static inline bool rt_arena_block_is_gone(const rt_arena_block *block) {
    return block->asleep && !block->reserved;
}

infiniStatus_t rt_arena_map_again(rt_arena_block *block);

/* Makes sure that a block which is not gone has its memory. The caller has the arena's turn. */
static inline infiniStatus_t rt_arena_wake(rt_arena_block *block) {
    return RT_UNLIKELY(block->asleep) ? rt_arena_map_again(block) : RT_OK;
}

/* Takes the memory from each of the device's arenas that no replay is using. The caller is inside
 * rt_guard_enter. */
void rt_arenas_sleep(rt_device *device);

#endif
