/* Making queues, and the chunks of memory that hold their tasks. */
#include "devices/cpu/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/fork.h"

enum { CHUNK_BYTES = 16 << 10, MAX_QUEUE_BYTES = 4 << 20 };

/* What ends a chunk: a task with no function, and where the next one is. */
typedef struct {
    rt_task header;
    rt_task *next;
} chunk_link;

typedef struct rt_chunk {
    struct rt_chunk *next;
    size_t size;
    uint64_t free_at; /* the position of the first task in the next chunk */
    _Alignas(16) char tasks[];
} rt_chunk;

RT_GLOBAL_MUTEX(list_mutex);
static _Atomic(rt_queue *) newest_queue;
static rt_queue *newest_of_all;
static atomic_bool lists_retired_queues;

rt_queue *rt_queues_made(void) { return newest_queue; }

/* The mutex is held. */
static void list(rt_queue *queue) {
    if (!queue->is_listed) {
        queue->is_listed = true;
        queue->next_made = (rt_queue *)newest_queue;
        newest_queue = queue;
    }
}

/* A queue that leaves keeps its link, so a walk that has come to it still finds the rest. */
void rt_queues_forget_ended(void) {
    if (!lists_retired_queues) {
        return;
    }
    pthread_mutex_lock(&list_mutex);
    lists_retired_queues = false;
    for (_Atomic(rt_queue *) *link = &newest_queue; *link;) {
        rt_queue *queue = *link;
        if (queue->retired && rt_queue_is_idle(queue) && !queue->failed) {
            queue->is_listed = false;
            *link = (rt_queue *)queue->next_made;
        } else {
            link = &queue->next_made;
        }
    }
    pthread_mutex_unlock(&list_mutex);
}

static void write_to(rt_queue *queue, rt_chunk *chunk) {
    chunk->next = NULL;
    queue->newest = chunk;
    queue->chunk_bytes += chunk->size;
    queue->write = chunk->tasks;
    for (size_t ahead = 0; ahead < RT_QUEUE_LOOK_AHEAD; ahead += 64) {
        rt_prefetch_to_write(chunk->tasks + ahead);
    }
    queue->write_limit = (char *)chunk + chunk->size - sizeof(chunk_link);
}

static void start_empty(rt_queue *queue, rt_chunk *chunk, uint64_t position) {
    *queue = (rt_queue){.submitted = position,
                        .completed = position,
                        .wake_at = UINT64_MAX,
                        .oldest = chunk,
                        .read = (rt_task *)chunk->tasks,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .is_listed = queue->is_listed,
                        .next_made = (rt_queue *)queue->next_made,
                        .next_of_all = queue->next_of_all};
    write_to(queue, chunk);
}

/* The parent's work is not the child's to run, but points on its timeline must be reached. */
RT_IN_FORKED_CHILD(empty_inherited_queues) {
    for (rt_queue *queue = newest_of_all; queue; queue = queue->next_of_all) {
        start_empty(queue, queue->newest, queue->submitted);
    }
}

static rt_chunk *new_chunk(size_t size) {
    rt_chunk *chunk = malloc(size);
    if (chunk) {
        chunk->size = size;
    }
    return chunk;
}

infiniStatus_t rt_queue_create(rt_queue **queue) {
    RT_TRY(rt_scheduler_start());
    rt_queue *made = aligned_alloc(_Alignof(rt_queue), sizeof *made);
    rt_chunk *chunk = new_chunk(CHUNK_BYTES);
    if (!made || !chunk) {
        free(made);
        free(chunk);
        return rt_fail_no_memory();
    }
    pthread_mutex_lock(&list_mutex);
    *made = (rt_queue){.next_of_all = newest_of_all};
    start_empty(made, chunk, 0);
    list(newest_of_all = made);
    pthread_mutex_unlock(&list_mutex);
    *queue = made;
    return RT_OK;
}

static void reclaim_chunks(rt_queue *queue) {
    const uint64_t completed = queue->completed;
    while (queue->oldest != queue->newest && queue->oldest->free_at <= completed) {
        rt_chunk *chunk = queue->oldest;
        queue->oldest = chunk->next;
        queue->chunk_bytes -= chunk->size;
        if (chunk->size == CHUNK_BYTES) {
            chunk->next = queue->spare;
            queue->spare = chunk;
        } else {
            free(chunk);
        }
    }
}

static bool has_room(const rt_queue *queue, size_t size) {
    return size <= (size_t)(queue->write_limit - queue->write);
}

infiniStatus_t rt_queue_make_room(rt_queue *queue, size_t size) {
    reclaim_chunks(queue);
    /* A task or a replay is let past the bound, since the queue's tasks may be waiting for it. */
    const rt_frame *frame = rt_thread.frame;
    for (bool can_wait = !frame || !(frame->queue || frame->in_replay);
         can_wait && queue->chunk_bytes >= MAX_QUEUE_BYTES && queue->oldest != queue->newest;) {
        rt_milestone room = {queue, queue->oldest->free_at};
        rt_spin_unlock(&queue->append_lock);
        can_wait = rt_milestone_wait(room);
        rt_spin_lock(&queue->append_lock);
        if (has_room(queue, size)) {
            return RT_OK;
        }
        reclaim_chunks(queue);
    }
    size_t needed = sizeof(rt_chunk) + size + sizeof(chunk_link);
    rt_chunk *chunk = needed <= CHUNK_BYTES ? queue->spare : NULL;
    if (chunk) {
        queue->spare = chunk->next;
    } else {
        chunk = new_chunk(RT_MAX(needed, CHUNK_BYTES));
    }
    if (!chunk) {
        rt_spin_unlock(&queue->append_lock);
        return rt_fail_no_memory();
    }
    *(chunk_link *)queue->write = (chunk_link){.next = (rt_task *)chunk->tasks};
    queue->newest->free_at = RT_PEEK(queue->submitted) + 1;
    queue->newest->next = chunk;
    write_to(queue, chunk);
    return RT_OK;
}

infiniStatus_t rt_cpu_task_reserve(void *queue, rt_task_fn fn, size_t size, void **payload) {
    RT_REQUIRE(size <= INT32_MAX / 2, INFINI_STATUS_BAD_PARAM, "a task of %zu bytes is too large",
               size);
    rt_task *task;
    RT_TRY(rt_queue_reserve(queue, fn, size, &task));
    task->fp_mode = rt_fp_mode_get();
    *payload = task + 1;
    return RT_OK;
}

uint64_t rt_cpu_task_commit(void *queue) { return rt_queue_commit(queue); }

infiniStatus_t rt_queue_submit(rt_queue *queue, rt_task_fn run, const void *payload, size_t size) {
    rt_task *task;
    RT_TRY(rt_queue_reserve(queue, run, size, &task));
    memcpy(task + 1, payload, size);
    rt_queue_commit(queue);
    return RT_OK;
}

static void free_spare_chunks(rt_queue *queue) {
    rt_spin_lock(&queue->append_lock);
    reclaim_chunks(queue);
    rt_chunk *spare = queue->spare;
    queue->spare = NULL;
    rt_spin_unlock(&queue->append_lock);
    while (spare) {
        rt_chunk *next = spare->next;
        free(spare);
        spare = next;
    }
}

void rt_cpu_queue_retire(void *queue) {
    ((rt_queue *)queue)->retired = true;
    lists_retired_queues = true;
    free_spare_chunks(queue);
}

bool rt_cpu_queue_revive(void *retired) {
    rt_queue *queue = retired;
    if (!rt_queue_is_idle(queue) || rt_scheduler_start() != RT_OK) {
        return false;
    }
    rt_queue_bequeath_failure(queue);
    pthread_mutex_lock(&list_mutex);
    queue->retired = false;
    list(queue);
    pthread_mutex_unlock(&list_mutex);
    return true;
}
