/* The queue behind a non-blocking stream. Queues are immortal.
 *
 * Any thread appends, under a spin lock. One thread at a time, the owner, runs tasks: a worker that
 * the scheduler sent, or a thread that waits for them. A task's position is how many tasks have
 * completed once it has. */
#ifndef RT_CPU_QUEUE_H
#define RT_CPU_QUEUE_H

#include <pthread.h>

#include "base/spin.h"
#include "base/thread.h"
#include "devices/cpu/cpu.h"
#include "threads/fp_mode.h"

typedef struct rt_queue rt_queue;

/* Reached once `queue` has completed `position` tasks, or from the start if `queue` is NULL. */
typedef struct {
    rt_queue *queue;
    uint64_t position;
} rt_milestone;

/* The payload follows. The payload of a task that `waits` starts with a milestone that must come
 * first. */
typedef struct {
    _Alignas(16) rt_task_fn run; /* NULL: go on at the address in the payload */
    uint32_t size : 31;          /* with this header */
    uint32_t waits : 1;
    rt_fp_mode fp_mode; /* the launching thread's, if the task runs users' code */
} rt_task;

/* A failure's status and message. The message is owned, and NULL if memory ran out. */
typedef struct {
    infiniStatus_t status;
    char *message;
} rt_failure;

/* A line that a worker last read takes as long to fetch as dozens of launches. */
enum { RT_QUEUE_LOOK_AHEAD = 1536 };

/* Bits of `ownership`. */
enum {
    RT_QUEUE_OWNED = 1,
    RT_QUEUE_WANTED = 2,   /* a waiting thread would take over from the worker */
    RT_QUEUE_UNWATCHED = 4 /* the scheduler has let go, so the owner must hand the queue back */
};

struct rt_queue {
    /* The producers'. */
    _Alignas(RT_CACHE_SPAN) rt_spinlock append_lock;
    /* Whether someone will see new tasks: the scheduler, an owner that will hand the queue back to
     * it, or another queue on which this one is parked. Exactly one of them holds `next`. */
    bool attended;
    _Atomic(const void *) submitter; /* the thread that appended last */
    char *write, *write_limit;
    _Atomic uint64_t submitted;
    struct rt_chunk *oldest, *newest, *spare;
    size_t chunk_bytes; /* from `oldest` to `newest` */

    /* The owner's. */
    _Alignas(RT_CACHE_SPAN) atomic_uint ownership;
    atomic_bool failed, has_sleepers;
    _Atomic pid_t owner; /* the thread that ran tasks last */
    rt_task *read;
    _Atomic uint64_t completed;
    _Atomic uint64_t wake_at; /* the first position that a sleeper or a parked queue waits for */

    /* Seldom used. */
    _Alignas(RT_CACHE_SPAN) pthread_mutex_t lock;
    rt_failure failure;
    uint64_t told_device_at; /* `submitted`, plus one, when a bystander was told of the failure */
    rt_queue *parked;
    atomic_uint wakings; /* threads sleep on it */
    atomic_bool retired;
    bool is_listed;
    _Atomic(rt_queue *) next_made;
    rt_queue *next_of_all;

    /* Whoever attends to the queue. */
    _Alignas(RT_CACHE_SPAN) rt_queue *next;
    uint64_t parked_until, seen_submitted, seen_change_at, leave_until;

    /* The scheduler's, under its lock. */
    unsigned runners;    /* workers that were given the queue; two only while one is leaving */
    bool is_blocked;     /* when the supervisor last asked */
    uint64_t blocked_at; /* the supervisor's own: the position of the task that it found blocked */
};

static inline rt_milestone rt_queue_end(rt_queue *queue) {
    return (rt_milestone){queue, atomic_load_explicit(&queue->submitted, memory_order_acquire)};
}

static inline bool rt_milestone_reached(rt_milestone milestone) {
    return !milestone.queue || milestone.queue->completed >= milestone.position;
}

static inline bool rt_queue_is_idle(rt_queue *queue) {
    return rt_milestone_reached(rt_queue_end(queue));
}

/* queue.c: making queues and appending to them. */

infiniStatus_t rt_queue_create(rt_queue **queue);
/* The newest queue; follow `next_made`. */
rt_queue *rt_queues_made(void);
/* Takes retired queues with no work or failure off that list, until they are revived. */
void rt_queues_forget_ended(void);

/* Called with the lock held, which a failure releases. */
RT_COLD infiniStatus_t rt_queue_make_room(rt_queue *queue, size_t size);
void rt_scheduler_attend(rt_queue *queue);

/* See the host table's `reserve` and `commit`. */
static inline infiniStatus_t rt_queue_reserve(rt_queue *queue, rt_task_fn run, size_t size,
                                              rt_task **task) {
    size = sizeof(rt_task) + rt_align_up(size, _Alignof(rt_task));
    rt_spin_lock(&queue->append_lock);
    if (RT_UNLIKELY(size > (size_t)(queue->write_limit - queue->write))) {
        infiniStatus_t status = rt_queue_make_room(queue, size);
        if (status != INFINI_STATUS_SUCCESS) {
            return status;
        }
    }
    *task = (rt_task *)queue->write;
    queue->write += size;
    rt_prefetch_to_write(queue->write + RT_QUEUE_LOOK_AHEAD);
    **task = (rt_task){.run = run, .size = (uint32_t)size, .fp_mode = RT_ANY_FP_MODE};
    return INFINI_STATUS_SUCCESS;
}

static inline uint64_t rt_queue_commit(rt_queue *queue) {
    const uint64_t position = RT_PEEK(queue->submitted) + 1;
    atomic_store_explicit(&queue->submitted, position, memory_order_release);
    RT_POKE(queue->submitter, &rt_thread);
    bool attended = queue->attended;
    queue->attended = true;
    rt_spin_unlock(&queue->append_lock);
    if (RT_UNLIKELY(!attended)) {
        rt_scheduler_attend(queue);
    }
    return position;
}

/* Appends a task whose payload is a copy of `payload`. */
infiniStatus_t rt_queue_submit(rt_queue *queue, rt_task_fn run, const void *payload, size_t size);

/* drain.c: running tasks and waiting for them. */

/* Runs the tasks that the milestone needs, or waits for whoever does. False, at once, if that could
 * never end because one of them is the task that this thread is inside. */
bool rt_milestone_wait(rt_milestone milestone);
/* The same, with that as an error. */
infiniStatus_t rt_milestone_require(rt_milestone milestone);

/* For the worker that attends to the queue: runs a batch of tasks, if no other thread is doing so.
 * False if it has parked the queue, which goes back to the scheduler when what it waits for is
 * reached. */
bool rt_queue_run_batch(rt_queue *queue);

/* failure.c */

/* Keeps this thread's message as the queue's failure, unless it has one. */
RT_COLD void rt_queue_fail(rt_queue *queue, infiniStatus_t status);
/* A copy of the queue's failure, if it has one. */
rt_failure rt_queue_copy_failure(rt_queue *queue);
/* Returns the failure, with its message set, and lets the queue work again. */
RT_COLD infiniStatus_t rt_queue_take_failure(rt_queue *queue);
/* Leaves the failure of a retired queue for the device to report, so that the queue can be reused.
 */
void rt_queue_bequeath_failure(rt_queue *queue);
/* A device synchronisation's report. It takes only the failures of this thread's own streams and of
 * destroyed ones. Another thread's stream keeps its failure for that thread to see. */
infiniStatus_t rt_queues_report(void);
/* Sets this thread's message, and returns the status. */
infiniStatus_t rt_failure_raise(const rt_failure *failure);

static inline infiniStatus_t rt_queue_report(rt_queue *queue) {
    return RT_UNLIKELY(RT_PEEK(queue->failed)) ? rt_queue_take_failure(queue)
                                               : INFINI_STATUS_SUCCESS;
}

/* scheduler.c, and rt_scheduler_attend above, which takes over attending to a queue. */

/* Starts the thread that guarantees progress, unless it is running. */
infiniStatus_t rt_scheduler_start(void);

#endif
