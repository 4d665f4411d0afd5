#include "threads/workers.h"

#include <stdlib.h>

#include "base/cgroup.h"
#include "base/fork.h"
#include "base/settings.h"
#include "base/unwind.h"
#include "threads/loop_share.h"
#include "threads/spawn.h"

enum {
    MAX_THREADS = CPU_SETSIZE,
    NO_SLOT = 0,
    MIN_SPIN_NS = 300000,   /* bridges the serial gaps between the loops of one step */
    YIELD_EVERY_NS = 20000, /* an idle worker must not keep a CPU from a busy thread */
    NAP_NS = 50000,         /* in place of spinning, where there is only one CPU */
    STEERED_WAKES = 32,
    MOVE_EVERY_NS = 1000000,
    SURPLUS_LIFE_NS = 1000000000
};

typedef struct {
    unsigned slot, slots_wanted;
    rt_worker_task task;
} assignment;

typedef struct {
    rt_loops_seen seen;
    uint64_t helped_at, spin_ns;
} loop_history;

typedef struct rt_worker {
    atomic_uint called; /* set once `job` says what for */
    assignment job;
    struct rt_worker *next_asleep;
    loop_history history;
    pid_t thread;
    uint64_t moved_at;
    unsigned wakes_to_steer;
    bool steered; /* away from the caller's CPU, out of `affinity` */
    cpu_set_t affinity;
} rt_worker;

RT_GLOBAL_MUTEX(workers_lock);
static struct {
    rt_worker *asleep;
    unsigned threads;
    uint64_t retry_start_at;
    bool slot_taken[MAX_THREADS + 1]; /* from 1 */
} workers;

static struct {
    _Alignas(RT_CACHE_SPAN) atomic_uint thread_count;
    atomic_uint slots_filled; /* every slot up to this one is taken */
    atomic_uint alert;
    atomic_uint computing; /* see rt_workers_set_computing */
    _Atomic(rt_worker_poll) poll;
} shown;

/* Who summoned last. The thread is known by the address of its rt_thread. */
static struct {
    _Alignas(RT_CACHE_SPAN) atomic_int cpu;
    _Atomic(const void *) thread;
} caller;

RT_IN_FORKED_CHILD(forget_workers) {
    workers = (__typeof__(workers)){0};
    shown.thread_count = shown.slots_filled = shown.alert = shown.computing = 0;
    shown.poll = NULL;
}

unsigned rt_thread_count(void) {
    unsigned count = RT_PEEK(shown.thread_count);
    if (RT_LIKELY(count)) {
        return count;
    }
    rt_find_openmp_cpus();
    count = rt_settings.threads ? rt_settings.threads
                                : rt_cgroup_limit_cpus(RT_PROC_SELF, rt_allowed_cpu_count());
    unsigned agreed = 0;
    count = RT_MIN(count, MAX_THREADS);
    return atomic_compare_exchange_strong(&shown.thread_count, &agreed, count) ? count : agreed;
}

static unsigned slot_count(void) {
    const unsigned threads = RT_MAX(RT_PEEK(shown.thread_count), 2);
    return threads - RT_MIN(RT_MAX(RT_PEEK(shown.computing), 1), threads);
}

void rt_workers_set_computing(unsigned count) {
    if (RT_PEEK(shown.computing) != count) {
        shown.computing = count;
    }
}

/* Both are called with the lock held. Low slots go first: a short loop has parts only for those. */
static unsigned take_slot(void) {
    unsigned slot = RT_PEEK(shown.slots_filled) + 1;
    if (slot > slot_count()) {
        return NO_SLOT;
    }
    workers.slot_taken[slot] = true;
    unsigned slots_filled = slot;
    while (workers.slot_taken[slots_filled + 1]) {
        slots_filled++;
    }
    shown.slots_filled = slots_filled;
    return slot;
}

static void free_slot(unsigned slot) {
    if (slot != NO_SLOT) {
        workers.slot_taken[slot] = false;
        shown.slots_filled = RT_MIN(RT_PEEK(shown.slots_filled), slot - 1);
    }
}

/* The kernel likes to wake a thread on its waker's CPU, where it waits for its turn, and takes
 * milliseconds to part the two. A worker that finds itself there moves, and for a while is then
 * woken with that CPU out of its mask. */
static bool leave_callers_cpu(rt_worker *self) {
    const int cpu = RT_PEEK(caller.cpu);
    cpu_set_t affinity;
    if (sched_getcpu() != cpu || RT_PEEK(caller.thread) == &rt_thread || rt_thread_count() == 1 ||
        !rt_thread_ban(0, cpu, &affinity)) {
        return false;
    }
    rt_thread_readmit(&affinity);
    self->wakes_to_steer = STEERED_WAKES;
    return true;
}

static void note_caller(void) {
    const int cpu = sched_getcpu();
    if (RT_PEEK(caller.cpu) != cpu || RT_PEEK(caller.thread) != &rt_thread) {
        RT_POKE(caller.cpu, cpu);
        RT_POKE(caller.thread, &rt_thread);
    }
}

static void *work(void *worker);

/* Wakes or starts a worker. Called with the lock held, which it releases. */
static bool call_worker(assignment job) {
    rt_worker *worker = workers.asleep;
    if (worker) {
        workers.asleep = worker->next_asleep;
        worker->job = job;
        worker->steered = worker->wakes_to_steer &&
                          rt_thread_ban(worker->thread, RT_PEEK(caller.cpu), &worker->affinity);
        worker->called = 1;
        workers_lock_release();
        rt_futex_wake(&worker->called);
        return true;
    }
    bool may_start = rt_now_ns() >= workers.retry_start_at;
    workers.threads++;
    workers_lock_release();
    worker = may_start ? malloc(sizeof *worker) : NULL;
    if (worker) {
        *worker = (rt_worker){.called = 1, .job = job};
        if (rt_thread_start(work, worker) == 0) {
            return true;
        }
        free(worker);
    }
    workers_lock_acquire();
    workers.threads--;
    free_slot(job.slot);
    if (may_start) {
        workers.retry_start_at = rt_now_ns() + 1000000; /* or every loop would pay for a failure */
    }
    workers_lock_release();
    return false;
}

/* Wakes one worker only; each passes the call on to two more. */
static bool fill_slot(unsigned wanted) {
    workers_lock_acquire();
    unsigned slot = RT_PEEK(shown.slots_filled) < wanted ? take_slot() : NO_SLOT;
    if (slot == NO_SLOT) {
        workers_lock_release();
        return false;
    }
    return call_worker((assignment){.slot = slot, .slots_wanted = wanted});
}

bool rt_workers_summon(unsigned wanted) {
    note_caller();
    return shown.slots_filled < RT_MIN(wanted, slot_count()) && fill_slot(wanted);
}

bool rt_workers_send(rt_worker_task task) {
    workers_lock_acquire();
    return call_worker((assignment){.task = task});
}

bool rt_workers_are_alert(void) { return RT_PEEK(shown.alert) > 0; }

void rt_workers_set_poll(rt_worker_poll poll) {
    if (RT_PEEK(shown.poll) != poll) {
        shown.poll = poll;
    }
}

/* Waking takes tens of microseconds, so it stays up through gaps like the recent ones. One
 * long pause does not make it forget them. */
static void note_loop(loop_history *history, uint64_t began, uint64_t ended) {
    const uint64_t gap_ns = began - history->helped_at;
    const uint64_t shrunk_ns = history->spin_ns - history->spin_ns / 256;
    const uint64_t spin_ns =
        gap_ns > RT_WORKERS_MAX_SPIN_NS ? history->spin_ns / 4 * 3 : RT_MAX(2 * gap_ns, shrunk_ns);
    history->spin_ns = RT_MAX(RT_MIN(spin_ns, RT_WORKERS_MAX_SPIN_NS), MIN_SPIN_NS);
    history->helped_at = ended;
}

/* Returns the poll's task, or none once the worker has been idle for long enough. */
static rt_worker_task search(rt_worker *self, unsigned slot) {
    loop_history *history = &self->history;
    const bool alone = rt_thread_count() == 1;
    uint64_t now = rt_rough_ns();
    uint64_t yielded_at = now;
    for (bool watched = false; slot <= slot_count() && !rt_thread.is_exiting;) {
        rt_worker_poll poll = RT_PEEK(shown.poll);
        rt_worker_task task = poll ? poll(now) : (rt_worker_task){0};
        if (task.run ||
            (!poll && (alone || (watched && now - history->helped_at > history->spin_ns)))) {
            return task;
        }
        bool helped = false;
        if (alone) {
            rt_nap(NAP_NS);
        } else if (now - yielded_at > YIELD_EVERY_NS) {
            sched_yield();
            yielded_at = now;
        } else {
            helped = rt_loop_help(slot, &history->seen);
            watched = true;
        }
        const uint64_t began = now;
        now = rt_rough_ns();
        if (helped) {
            note_loop(history, began, now);
            yielded_at = now;
            if (now - self->moved_at > MOVE_EVERY_NS && leave_callers_cpu(self)) {
                self->moved_at = now;
            }
        }
    }
    return (rt_worker_task){0};
}

/* Called with the lock held, which it releases. False if the thread is surplus and should end. */
static bool sleep_until_called(rt_worker *self) {
    self->called = 0;
    self->next_asleep = workers.asleep;
    workers.asleep = self;
    const unsigned kept = RT_PEEK(shown.thread_count);
    const uint64_t deadline = rt_now_ns() + SURPLUS_LIFE_NS;
    while (!self->called) {
        bool surplus = workers.threads > kept;
        if (surplus && rt_now_ns() >= deadline) {
            rt_worker **link = &workers.asleep;
            while (*link != self) {
                link = &(*link)->next_asleep;
            }
            *link = self->next_asleep;
            workers.threads--;
            workers_lock_release();
            return false;
        }
        workers_lock_release();
        rt_futex_wait(&self->called, 0, surplus ? SURPLUS_LIFE_NS : 0);
        workers_lock_acquire();
    }
    workers_lock_release();
    return true;
}

/* Works until there is nothing left for this thread. Returns with the lock held. */
static void serve(rt_worker *self, unsigned slot, rt_worker_task task) {
    do {
        if (slot != NO_SLOT) {
            shown.alert++;
            task = search(self, slot);
            shown.alert--;
            workers_lock_acquire();
            free_slot(slot);
            workers_lock_release();
        }
        if (task.run) {
            task.run(task.argument);
        }
        workers_lock_acquire();
        /* Whoever set a poll function or posted a loop just now may have counted on this worker's
         * slot. */
        const bool is_needed = task.run || shown.poll || rt_loop_is_new(&self->history.seen);
        slot = is_needed && !rt_thread.is_exiting ? take_slot() : NO_SLOT;
        if (slot != NO_SLOT) {
            workers_lock_release();
        }
    } while (slot != NO_SLOT);
}

static void *work(void *worker) {
    rt_worker *self = worker;
    rt_thread_settle("infinirt-worker");
    self->thread = rt_thread.id;
    do {
        const assignment job = self->job;
        if (self->steered) {
            rt_thread_readmit(&self->affinity);
            self->wakes_to_steer--;
        }
        leave_callers_cpu(self);
        for (int i = 0; i < 2 && shown.slots_filled < job.slots_wanted; i++) {
            fill_slot(job.slots_wanted);
        }
        serve(self, job.slot, job.task);
    } while (!rt_thread.is_exiting && sleep_until_called(self));
    free(self);
    if (rt_thread.is_exiting) {
        workers.threads--;
        workers_lock_release();
        rt_resume_exit();
    }
    return NULL;
}
