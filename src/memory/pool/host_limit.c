/* Keeping the CPU's caches within the memory that the process may use.
 *
 * A full GPU refuses an allocation, and the caches then give way. The kernel refuses nothing: it
 * kills the process when a page past a container's limit is touched. So the CPU has to look first.
 */
#include "memory/pool/device_pool.h"
#include "runtime/host.h"

/* A look reads several files, so it is made once for this much growth, and for no smaller cache. */
enum { BYTES_PER_LOOK = 16 << 20 };
/* Nor for a cache that is less than this part of the limit. */
enum { HARMLESS_PART = 32 };

static _Atomic size_t unpooled_bytes, bytes_since_look;

void rt_pool_count_unpooled(rt_device *device, ptrdiff_t bytes) {
    if (rt_is_cpu(device)) {
        atomic_fetch_add_explicit(&unpooled_bytes, (size_t)bytes, memory_order_relaxed);
    }
}

/* What is left after `size` more bytes. The kernel's figure leaves out pages that we have handed
 * out and nobody has touched yet, and ours leaves out the rest of the process. */
static size_t room_after(size_t size) {
    size_t available = SIZE_MAX, limit = SIZE_MAX;
    RT_CALL(&rt_cpu, memory_info, &available, &limit);
    size_t held = unpooled_bytes + rt_pool_reserved_bytes(&rt_cpu);
    size_t room = RT_MIN(available, limit - RT_MIN(limit, held));
    return room - RT_MIN(room, size);
}

static bool is_in_the_way(rt_device *device, size_t size) {
    rt_pool *pool = &rt_cpu_pool;
    if (!rt_is_cpu(device) || pool->heap.reserved_bytes + pool->pinned.bytes < BYTES_PER_LOOK ||
        atomic_fetch_add(&bytes_since_look, size) + size < BYTES_PER_LOOK) {
        return false;
    }
    bytes_since_look = 0;
    /* The program allocates too, unseen, so it is left at least as much as the caches keep. */
    size_t cached = rt_pool_cached_bytes(pool) + pool->pinned.bytes;
    return cached >= RT_MAX(BYTES_PER_LOOK, rt_host.memory_limit() / HARMLESS_PART) &&
           room_after(size) < cached;
}

void rt_pool_give_way(rt_device *device, size_t size) {
    if (!is_in_the_way(device, size)) {
        return;
    }
    rt_pool *pool = &rt_cpu_pool;
    rt_pool_trim(pool, 0);
    if (rt_pool_cached_bytes(pool) >= BYTES_PER_LOOK && room_after(size) < BYTES_PER_LOOK) {
        rt_pool_reclaim(pool, false);
    }
}
