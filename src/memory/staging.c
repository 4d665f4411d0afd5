#include <stdlib.h>

#include "base/fork.h"
#include "memory/pool/device_pool.h"
#include "runtime/wait.h"

enum { MOST_BYTES_OF_ONE_SIZE = 64 << 20, MOST_OF_ONE_SIZE = 64 };

RT_GLOBAL_MUTEX(staging_mutex);

static size_t bytes_of(unsigned size_index) { return (size_t)RT_LEAST_STAGING_BYTES << size_index; }

static rt_staging *pop(rt_staging_cache *cache, unsigned size_index) {
    pthread_mutex_lock(&staging_mutex);
    rt_staging *buffer = cache->queues[size_index].oldest;
    if (buffer) {
        cache->queues[size_index].oldest = buffer->next;
    }
    pthread_mutex_unlock(&staging_mutex);
    return buffer;
}

void rt_staging_return(rt_device *device, rt_staging *buffer) {
    rt_staging_cache *cache = &rt_pool_if_any(device)->staging;
    rt_staging **oldest = &cache->queues[buffer->size_index].oldest;
    rt_staging **newest = &cache->queues[buffer->size_index].newest;
    buffer->next = NULL;
    pthread_mutex_lock(&staging_mutex);
    *(*oldest ? &(*newest)->next : oldest) = buffer;
    *newest = buffer;
    pthread_mutex_unlock(&staging_mutex);
}

static bool is_idle(rt_staging *buffer) {
    bool done = false;
    if (buffer->in_flight && rt_event_is_usable(buffer->fence) &&
        rt_event_query(buffer->fence, &done) == RT_OK && done) {
        buffer->in_flight = false;
    }
    return !buffer->in_flight;
}

/* Counts one more or one fewer, within the limits. */
static bool count(rt_staging_cache *cache, unsigned size_index, int change) {
    size_t bytes = bytes_of(size_index);
    pthread_mutex_lock(&staging_mutex);
    size_t made = cache->queues[size_index].made + (size_t)change;
    bool allowed = made <= MOST_OF_ONE_SIZE && made * bytes <= MOST_BYTES_OF_ONE_SIZE;
    if (allowed) {
        cache->queues[size_index].made = made;
        cache->bytes += bytes * (size_t)change;
    }
    pthread_mutex_unlock(&staging_mutex);
    return allowed;
}

static void destroy(rt_pool *pool, rt_staging *buffer) {
    if (buffer->memory) {
        RT_CALL(pool->heap.device, host_free, buffer->memory);
    }
    rt_release(buffer->fence);
    count(&pool->staging, buffer->size_index, -1);
    free(buffer);
}

static rt_staging *create(rt_pool *pool, unsigned size_index) {
    rt_device *device = pool->heap.device;
    rt_staging *buffer = calloc(1, sizeof *buffer);
    if (!buffer || !count(&pool->staging, size_index, 1)) {
        free(buffer);
        return NULL;
    }
    buffer->size_index = size_index;
    void *memory = NULL;
    if (rt_event_create(device, INFINIRT_EVENT_DISABLE_TIMING, &buffer->fence) != RT_OK ||
        RT_CALL(device, host_allocate, bytes_of(size_index), &memory) != RT_OK) {
        destroy(pool, buffer);
        return NULL;
    }
    buffer->memory = memory;
    return buffer;
}

rt_staging *rt_staging_take(rt_device *device, size_t size) {
    rt_pool *pool = NULL;
    if (size > RT_MOST_STAGING_BYTES || rt_pool_of(device, &pool) != RT_OK) {
        return NULL;
    }
    unsigned size_index = 0;
    while (bytes_of(size_index) < size) {
        size_index++;
    }
    /* A busy one goes to the back, so that one stalled stream does not hide the others' buffers. */
    for (int tries = 0; tries < 2; tries++) {
        rt_staging *buffer = pop(&pool->staging, size_index);
        if (!buffer) {
            break;
        }
        if (is_idle(buffer)) {
            return buffer;
        }
        rt_staging_return(device, buffer);
    }
    return create(pool, size_index);
}

infiniStatus_t rt_staging_hold(rt_staging *buffer, rt_stream *stream) {
    buffer->in_flight = rt_event_record(buffer->fence, stream) == RT_OK;
    return buffer->in_flight ? RT_OK : rt_stream_drain(stream);
}

infiniStatus_t rt_staging_wait(rt_staging *buffer) {
    if (buffer->in_flight) {
        RT_TRY(rt_event_synchronize(buffer->fence));
        buffer->in_flight = false;
    }
    return RT_OK;
}

void rt_staging_trim(rt_pool *pool, size_t keep_bytes) {
    for (unsigned size_index = RT_STAGING_SIZES; size_index-- > 0;) {
        rt_staging *buffer = NULL;
        for (int left = MOST_OF_ONE_SIZE; left > 0 && pool->staging.bytes > keep_bytes &&
                                          (buffer = pop(&pool->staging, size_index));
             left--) {
            if (is_idle(buffer)) {
                destroy(pool, buffer);
            } else {
                rt_staging_return(pool->heap.device, buffer);
            }
        }
    }
}
