/* Finds threads for queues that nobody is waiting for.
 *
 * A launch makes no system call and touches nothing that a worker is polling fast. Instead a queue
 * in use stays on a watch list, which a seated worker looks over every few microseconds. It takes
 * only work that was already there at its last look, so a caller that launches and then waits keeps
 * its work, and its cache lines, to itself.
 *
 * Tasks may block for as long as they like. A supervisor thread notices when nobody has looked at
 * the list for a while, and sends out more threads. */
#include <string.h>

#include "base/error.h"
#include "base/fork.h"
#include "devices/cpu/queue.h"
#include "threads/parallel_for.h"
#include "threads/spawn.h"
#include "threads/workers.h"

enum {
    /* Looking at a busy queue costs its producer cache misses; at a quiet one, nothing. */
    MIN_LOOK_GAP_NS = 1000,
    MAX_LOOK_GAP_NS = 32000,
    /* A task that ends sooner than this costs its producer more to hand over than to run. */
    TRIVIAL_TASK_NS = 60,
    LEAVE_TRIVIAL_NS = 200000,
    FORGET_AFTER_NS = 200000,
    TICK_NS = 500000,
    MAX_SENT_PER_TICK = 64
};

RT_GLOBAL_MUTEX(watch_lock);
static struct {
    rt_queue *first, *last;
    uint64_t look_gap_ns;
    unsigned runners;  /* workers that took a queue in this term */
    unsigned term;     /* ends when the supervisor gives up on them */
    bool looked, grew; /* since the last tick */
} watch;

static _Alignas(RT_CACHE_SPAN) _Atomic uint64_t next_look_at;
static atomic_uint supervisor_asleep;
static atomic_bool supervisor_started;

RT_IN_FORKED_CHILD(forget_watched_queues) {
    watch = (__typeof__(watch)){0};
    supervisor_asleep = 0;
    supervisor_started = false;
}

static rt_worker_task look_for_work(uint64_t now);

static void append(rt_queue *queue) {
    queue->next = NULL;
    *(watch.last ? &watch.last->next : &watch.first) = queue;
    watch.last = queue;
}

/* Releases the lock. With `summon`, it makes sure that a worker is looking, if one may. */
static void publish_and_unlock(bool summon) {
    const bool watching = watch.first;
    /* One CPU is left for the thread that launches. */
    const bool has_chore = watching && watch.runners + 1 < RT_MAX(rt_thread_count(), 2);
    rt_workers_set_poll(has_chore ? look_for_work : NULL);
    watch_lock_release();
    /* A worker that wakes will get here in turn, which spares the launch a second system call. */
    if (summon && has_chore && rt_workers_summon(1)) {
        return;
    }
    if (watching && supervisor_asleep && atomic_exchange(&supervisor_asleep, 0)) {
        rt_futex_wake(&supervisor_asleep);
    }
}

void rt_scheduler_attend(rt_queue *queue) {
    queue->seen_change_at = rt_rough_ns();
    watch_lock_acquire();
    append(queue);
    watch.grew = true;
    watch.look_gap_ns = MIN_LOOK_GAP_NS;
    RT_POKE(next_look_at, 0);
    publish_and_unlock(true);
}

static void run_queue(void *argument) {
    rt_queue *queue = argument;
    const unsigned term = queue->runner_term;
    const uint64_t started = rt_rough_ns(), completed = RT_PEEK(queue->completed);
    const bool still_ours = rt_queue_run_batch(queue);
    const uint64_t now = rt_rough_ns();
    watch_lock_acquire();
    watch.runners -= term == watch.term;
    if (still_ours) {
        bool trivial = now - started < (RT_PEEK(queue->completed) - completed) * TRIVIAL_TASK_NS;
        queue->leave_until = trivial ? now + LEAVE_TRIVIAL_NS : now;
        queue->seen_change_at = now;
        append(queue);
        watch.grew = true;
    }
    publish_and_unlock(false);
}

/* Stops attending to a queue that is empty, or leaves that to its owner. */
static bool try_let_go(rt_queue *queue) {
    unsigned ownership = queue->ownership;
    if (ownership) {
        return atomic_compare_exchange_strong(&queue->ownership, &ownership,
                                              ownership | RT_QUEUE_UNWATCHED);
    }
    if (!rt_spin_try_lock(&queue->append_lock)) {
        return false;
    }
    bool empty = rt_queue_is_idle(queue);
    queue->attended = !empty;
    rt_spin_unlock(&queue->append_lock);
    return empty;
}

/* Looks over the list, with the lock held, and takes off it the first queue that needs a thread.
 * A `patient` look leaves new work until the next one, and a flood of trivial tasks for longer. */
static rt_queue *look(uint64_t now, bool patient) {
    bool changed = false;
    rt_queue *found = NULL, *previous = NULL;
    for (rt_queue *queue = watch.first, *next; queue && !found; queue = next) {
        next = queue->next;
        const uint64_t submitted = RT_PEEK(queue->submitted);
        const uint64_t due = patient ? queue->seen_submitted : submitted;
        const bool quiet = submitted == queue->seen_submitted;
        if (!quiet) {
            queue->seen_submitted = submitted;
            queue->seen_change_at = now;
            changed = true;
        }
        const bool left_alone = patient && !quiet && queue->leave_until - now <= LEAVE_TRIVIAL_NS;
        if (!left_alone && RT_PEEK(queue->completed) < due && !RT_PEEK(queue->ownership)) {
            found = queue;
        } else if (!quiet || (int64_t)(now - queue->seen_change_at) < FORGET_AFTER_NS ||
                   !try_let_go(queue)) {
            previous = queue;
            continue;
        }
        *(previous ? &previous->next : &watch.first) = next;
        watch.last = next ? watch.last : previous;
    }
    watch.look_gap_ns = changed ? RT_MIN(2 * watch.look_gap_ns, MAX_LOOK_GAP_NS) : MIN_LOOK_GAP_NS;
    if (found) {
        found->runner_term = watch.term;
        watch.runners++;
    }
    return found;
}

static void hand_on_and_run(void *queue) {
    watch_lock_acquire();
    publish_and_unlock(true);
    run_queue(queue);
}

static rt_worker_task look_for_work(uint64_t now) {
    /* Written so that a clock that has jumped back also makes a look due. */
    if (RT_PEEK(next_look_at) - now <= MAX_LOOK_GAP_NS || pthread_mutex_trylock(&watch_lock) != 0) {
        return (rt_worker_task){0};
    }
    rt_queue *queue = look(now, rt_thread_count() > 1);
    watch.looked = true;
    /* The rest of the list has not been looked at, so it is due as soon as a worker is free. */
    RT_POKE(next_look_at, queue && watch.first ? 0 : now + watch.look_gap_ns);
    publish_and_unlock(false);
    return (rt_worker_task){queue ? hand_on_and_run : NULL, queue};
}

/* Sends a thread to each of at most `limit` queues. Returns how many there were. */
static unsigned relieve(unsigned limit) {
    unsigned sent = 0;
    for (; sent < limit; sent++) {
        watch_lock_acquire();
        rt_queue *queue = look(rt_rough_ns(), false);
        watch.term++;
        watch.runners = 0;
        publish_and_unlock(false);
        if (!queue) {
            break;
        }
        if (!rt_workers_send((rt_worker_task){run_queue, queue})) {
            run_queue(queue);
        }
    }
    return sent;
}

static void *supervise(void *unused) {
    rt_thread_settle("infinirt-watch");
    for (unsigned limit = 1;;) {
        watch_lock_acquire();
        const bool neglected = watch.first && !watch.looked;
        const bool idle = !watch.first && !watch.grew;
        watch.looked = watch.grew = false;
        supervisor_asleep = idle;
        watch_lock_release();
        limit = neglected && relieve(limit) == limit ? RT_MIN(2 * limit, MAX_SENT_PER_TICK) : 1;
        while (supervisor_asleep) {
            rt_futex_wait(&supervisor_asleep, 1, 0);
        }
        rt_nap(TICK_NS);
    }
    return unused;
}

infiniStatus_t rt_scheduler_start(void) {
    if (supervisor_started) {
        return RT_OK;
    }
    rt_thread_count(); /* reads files the first time, which no launch should wait for */
    watch_lock_acquire();
    int error = supervisor_started ? 0 : rt_thread_start(supervise, NULL);
    supervisor_started = !error;
    watch_lock_release();
    RT_REQUIRE(!error, INFINI_STATUS_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(error));
    return RT_OK;
}
