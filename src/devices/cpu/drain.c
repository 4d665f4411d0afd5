/* Running a queue's tasks, on a worker or on the thread that waits for them. */
#include "base/error.h"
#include "base/thread.h"
#include "devices/cpu/queue.h"
#include "threads/parallel_for.h"
#include "threads/spawn.h"

enum {
    WAIT_SPIN_NS = 30000,
    MAX_WAIT_DEPTH = 64 /* of queues waiting for queues; beyond it the workers take over */
};

static bool try_own(rt_queue *queue) {
    unsigned unowned = 0;
    return atomic_compare_exchange_strong(&queue->ownership, &unowned, RT_QUEUE_OWNED);
}

static bool is_inside(const rt_queue *queue) {
    const rt_frame *frame = rt_thread.frame;
    while (frame && frame->queue != queue) {
        frame = frame->outer;
    }
    return frame != NULL;
}

/* Wakes every sleeper, since each says again what it waits for, and unparks what is due. */
RT_COLD static void wake_waiters(rt_queue *queue) {
    rt_queue *due = NULL;
    pthread_mutex_lock(&queue->lock);
    const uint64_t completed = queue->completed;
    uint64_t wake_at = UINT64_MAX;
    for (rt_queue **link = &queue->parked; *link;) {
        rt_queue *parked = *link;
        if (parked->parked_until <= completed) {
            *link = parked->next;
            parked->next = due;
            due = parked;
        } else {
            wake_at = RT_MIN(wake_at, parked->parked_until);
            link = &parked->next;
        }
    }
    queue->wake_at = wake_at;
    bool has_sleepers = queue->has_sleepers;
    queue->has_sleepers = false;
    queue->wakings++;
    pthread_mutex_unlock(&queue->lock);
    if (has_sleepers) {
        rt_futex_wake(&queue->wakings);
    }
    while (due) {
        rt_queue *next = due->next;
        rt_scheduler_attend(due);
        due = next;
    }
}

static void disown(rt_queue *queue) {
    unsigned ownership = atomic_exchange(&queue->ownership, 0);
    if (RT_UNLIKELY(queue->has_sleepers)) {
        wake_waiters(queue);
    }
    if (RT_UNLIKELY(ownership & RT_QUEUE_UNWATCHED)) {
        rt_scheduler_attend(queue);
    }
}

/* Runs tasks up to `position`, or until one of the `yield_to` bits of the ownership is set. Returns
 * the milestone that it must wait for, if one stopped it.
 *
 * The thread may be a user's that is waiting for the queue. Its device, its recording of the
 * NULL stream and its floating-point mode are put aside: tasks must neither see nor change them. */
static inline rt_milestone run_tasks(rt_queue *queue, uint64_t position, unsigned yield_to) {
    rt_milestone awaited = {0};
    const rt_frame frame = {.outer = rt_thread.frame, .queue = queue};
    struct rt_device *device = rt_thread.device;
    struct rt_stream *null_stream = rt_thread.null_stream;
    rt_thread.frame = &frame;
    rt_thread.entered = NULL;
    rt_thread.null_stream = NULL;
    RT_POKE(queue->owner, rt_thread.id);
    rt_fp_mode own_mode = RT_ANY_FP_MODE, mode = RT_ANY_FP_MODE;
    rt_task *task = queue->read;
    uint64_t completed = RT_PEEK(queue->completed);
    while (completed < position && !(RT_PEEK(queue->ownership) & yield_to) &&
           !rt_thread.is_exiting) {
        if (RT_UNLIKELY(!task->run)) {
            task = *(rt_task **)(task + 1);
        }
        if (RT_UNLIKELY(task->waits) && !rt_milestone_reached(*(rt_milestone *)(task + 1))) {
            awaited = *(rt_milestone *)(task + 1);
            break;
        }
        if (task->fp_mode != mode && task->fp_mode != RT_ANY_FP_MODE) {
            const rt_fp_mode before = rt_fp_mode_adopt(mode = task->fp_mode);
            own_mode = own_mode == RT_ANY_FP_MODE ? before : own_mode;
        }
        rt_thread.device = NULL;
        infiniStatus_t status = task->run(task + 1, RT_PEEK(queue->failed));
        if (RT_UNLIKELY(status != RT_OK)) {
            rt_queue_fail(queue, status);
        }
        task = (rt_task *)((char *)task + task->size);
        queue->completed = ++completed;
        if (RT_UNLIKELY(completed >= queue->wake_at)) {
            wake_waiters(queue);
        }
    }
    queue->read = task;
    if (RT_UNLIKELY(mode != own_mode)) {
        rt_fp_mode_set(own_mode);
    }
    rt_thread.frame = frame.outer;
    rt_thread.device = device;
    rt_thread.null_stream = null_stream;
    return awaited;
}

/* Called with the lock held. False if the milestone has been reached, so no waking may come. */
static bool ask_for_waking(rt_milestone milestone) {
    rt_queue *queue = milestone.queue;
    queue->wake_at = RT_MIN(RT_PEEK(queue->wake_at), milestone.position);
    return queue->completed < milestone.position;
}

static bool park(rt_queue *queue, rt_milestone awaited) {
    pthread_mutex_lock(&awaited.queue->lock);
    bool parked = ask_for_waking(awaited);
    if (parked) {
        queue->parked_until = awaited.position;
        queue->next = awaited.queue->parked;
        awaited.queue->parked = queue;
    }
    pthread_mutex_unlock(&awaited.queue->lock);
    return parked;
}

bool rt_queue_run_batch(rt_queue *queue) {
    if (!try_own(queue)) {
        return true;
    }
    rt_milestone awaited = run_tasks(queue, rt_queue_end(queue).position, RT_QUEUE_WANTED);
    disown(queue);
    return !awaited.queue || !park(queue, awaited);
}

/* May end early; it does so when the queue has no owner, if the caller `can_own` it. */
static void sleep_towards(rt_milestone milestone, bool can_own) {
    rt_queue *queue = milestone.queue;
    pthread_mutex_lock(&queue->lock);
    queue->has_sleepers = true;
    bool pending = ask_for_waking(milestone);
    unsigned wakings = queue->wakings;
    pthread_mutex_unlock(&queue->lock);
    if (pending && (!can_own || queue->ownership)) {
        rt_futex_wait(&queue->wakings, wakings, 0);
    }
}

/* Taking over from a worker saves being woken, and frees the worker to help with loops. A sleeper
 * withdraws the offer: it could not take over before the worker was back. */
RT_COLD static void wait_for_owner(rt_milestone milestone) {
    rt_queue *queue = milestone.queue;
    const uint64_t started = rt_rough_ns();
    const uint64_t spin_ns = rt_thread_count() > 1 ? WAIT_SPIN_NS : 0;
    for (unsigned ownership; (ownership = queue->ownership) && !rt_milestone_reached(milestone);) {
        if (rt_rough_ns() - started >= spin_ns) {
            queue->ownership &= ~(unsigned)RT_QUEUE_WANTED;
            sleep_towards(milestone, true);
        } else if (ownership & RT_QUEUE_WANTED) {
            rt_back_off(1);
        } else {
            atomic_compare_exchange_weak(&queue->ownership, &ownership,
                                         ownership | RT_QUEUE_WANTED);
        }
    }
}

RT_COLD static void wait_for_workers(rt_milestone milestone) {
    const uint64_t started = rt_rough_ns();
    while (!rt_milestone_reached(milestone)) {
        if (rt_thread_count() > 1 && rt_rough_ns() - started < WAIT_SPIN_NS) {
            rt_back_off(2);
        } else {
            sleep_towards(milestone, false);
        }
    }
}

static bool wait_at_depth(rt_milestone milestone, unsigned depth) {
    rt_queue *queue = milestone.queue;
    while (!rt_milestone_reached(milestone)) {
        if (RT_UNLIKELY(depth == MAX_WAIT_DEPTH || !rt_may_run_others_work())) {
            if (is_inside(queue)) {
                return false;
            }
            wait_for_workers(milestone);
        } else if (RT_LIKELY(try_own(queue))) {
            rt_milestone awaited = run_tasks(queue, milestone.position, 0);
            disown(queue);
            if (RT_UNLIKELY(awaited.queue) && !wait_at_depth(awaited, depth + 1)) {
                return false;
            }
        } else if (is_inside(queue)) {
            return false;
        } else {
            wait_for_owner(milestone);
        }
    }
    return true;
}

bool rt_milestone_wait(rt_milestone milestone) { return wait_at_depth(milestone, 0); }

infiniStatus_t rt_milestone_require(rt_milestone milestone) {
    RT_REQUIRE(wait_at_depth(milestone, 0), INFINI_STATUS_INVALID_STATE,
               "an operation cannot wait for work that waits for that operation");
    return RT_OK;
}
