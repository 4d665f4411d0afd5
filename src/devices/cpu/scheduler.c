/* Finds threads for queues that nobody is waiting for.
 *
 * A launch makes no system call and touches nothing that a worker is polling fast. Instead a queue
 * in use stays on a watch list, which a worker with a slot looks over every few microseconds. It
 * takes only work that was already there at its last look, so a caller that launches and then waits
 * keeps its work, and its cache lines, to itself.
 *
 * Tasks may block for as long as they like. When nobody has looked at the list for a while, a
 * supervisor thread asks the kernel which of the threads that run queues are still computing, and
 * sends out more until the thread count is reached. */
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
    /* A task that is blocked is mostly still so at the next tick. */
    TICKS_BETWEEN_FULL_COUNTS = 16,
    /* A task that spins until another stream has run looks like one that computes. If no task ends
     * for this long one more thread is sent, and each further one takes that much longer. */
    STALL_NS = 200000000
};

RT_GLOBAL_MUTEX(watch_lock);
static struct {
    rt_queue *first, *last;
    uint64_t look_gap_ns;
    unsigned computing; /* workers that have a queue, and are not known to be blocked */
    /* One CPU is left for the thread that launches, until streams go short and no user's thread is
     * running one. */
    bool takes_last_cpu;
    bool is_ready;     /* the supervisor has found the thread count, which reads several files */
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

static void count_runners(rt_queue *queue, unsigned runners, bool is_blocked) {
    watch.computing -= queue->is_blocked ? 0 : queue->runners;
    watch.computing += is_blocked ? 0 : runners;
    queue->runners = runners;
    queue->is_blocked = is_blocked;
}

/* Releases the lock. With `summon`, it makes sure that a worker is looking, if one may. */
static void publish_and_unlock(bool summon) {
    const bool watching = watch.first;
    const bool needs_supervisor = watching || watch.computing > 1;
    watch.takes_last_cpu &= watching || watch.computing;
    const bool polls = watching && watch.is_ready &&
                       watch.computing < RT_MAX(rt_thread_count() - !watch.takes_last_cpu, 1);
    rt_workers_set_computing(watch.computing);
    rt_workers_set_poll(polls ? look_for_work : NULL);
    watch_lock_release();
    /* A worker that wakes will get here in turn, which spares the launch a second system call. */
    if (summon && polls && rt_workers_summon(1)) {
        return;
    }
    if (needs_supervisor && supervisor_asleep && atomic_exchange(&supervisor_asleep, 0)) {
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
    const uint64_t started = rt_rough_ns(), completed = RT_PEEK(queue->completed);
    const bool still_ours = rt_queue_run_batch(queue);
    const uint64_t now = rt_rough_ns();
    watch_lock_acquire();
    count_runners(queue, queue->runners - 1, false);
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
        count_runners(found, found->runners + 1, false);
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

typedef struct {
    unsigned users;     /* users' threads that compute in a queue's task while they wait for it */
    uint64_t completed; /* changes when a worker that computes gets to another task */
} census;

static census take_census(bool is_full) {
    census found = {0};
    for (rt_queue *queue = rt_queues_made(); queue; queue = queue->next_made) {
        const uint64_t completed = RT_PEEK(queue->completed);
        if (!RT_PEEK(queue->ownership)) {
            continue;
        }
        const bool is_blocked = (!is_full && queue->blocked_at == completed + 1) ||
                                rt_thread_is_blocked(RT_PEEK(queue->owner));
        queue->blocked_at = is_blocked ? completed + 1 : 0;
        watch_lock_acquire();
        count_runners(queue, queue->runners, is_blocked);
        found.completed += queue->runners && !is_blocked ? completed + (uintptr_t)queue : 0;
        found.users += !queue->runners && !is_blocked;
        watch_lock_release();
    }
    return found;
}

/* Sends threads to queues that need one, until `limit` workers are computing. */
static void relieve(unsigned limit, bool takes_last_cpu) {
    for (;;) {
        watch_lock_acquire();
        rt_queue *queue = watch.computing < limit ? look(rt_rough_ns(), false) : NULL;
        watch.takes_last_cpu = takes_last_cpu;
        publish_and_unlock(false);
        if (!queue) {
            return;
        }
        if (!rt_workers_send((rt_worker_task){run_queue, queue})) {
            run_queue(queue);
            rt_thread.is_exiting = false; /* no other thread could take this one's place */
        }
    }
}

static void *supervise(void *unused) {
    rt_thread_settle("infinirt-watch");
    rt_thread_count();
    watch_lock_acquire();
    watch.is_ready = watch.looked = true;
    publish_and_unlock(true);
    uint64_t completed = 0, progress_at = 0;
    for (unsigned tick = 0, extra = 0;; tick++) {
        watch_lock_acquire();
        const bool is_full = tick % TICKS_BETWEEN_FULL_COUNTS == 0;
        const bool neglected = watch.first && !watch.looked;
        const bool crowded = watch.computing > 1; /* so loops have fewer slots */
        const bool idle = !watch.first && !watch.grew && !crowded;
        watch.looked = watch.grew = false;
        supervisor_asleep = idle;
        watch_lock_release();
        const uint64_t now = rt_now_ns();
        if (neglected || (crowded && is_full)) {
            const census found = take_census(is_full);
            if (found.completed != completed || !neglected) {
                completed = found.completed;
                progress_at = now;
                extra = 0;
            } else if (now - progress_at > (uint64_t)STALL_NS * (extra + 1)) {
                progress_at = now;
                extra++;
            }
            const unsigned threads = rt_thread_count() + extra;
            relieve(neglected ? threads - RT_MIN(found.users, threads) : 0,
                    neglected && !found.users);
        }
        const uint64_t spent_ns = rt_now_ns() - now;
        while (supervisor_asleep) {
            rt_futex_wait(&supervisor_asleep, 1, 0);
        }
        rt_nap(TICK_NS + RT_MIN(4 * spent_ns, 8 * TICK_NS));
    }
    return unused;
}

infiniStatus_t rt_scheduler_start(void) {
    if (supervisor_started) {
        return RT_OK;
    }
    rt_find_openmp_cpus();
    watch_lock_acquire();
    int error = supervisor_started ? 0 : rt_thread_start(supervise, NULL);
    supervisor_started = !error;
    watch_lock_release();
    RT_REQUIRE(!error, INFINI_STATUS_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(error));
    return RT_OK;
}
