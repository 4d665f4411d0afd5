#include "threads/workers.h"

#include <stdlib.h>

#include "base/cgroup.h"
#include "base/fork.h"
#include "base/settings.h"
#include "base/thread.h"
#include "threads/loop_share.h"
#include "threads/spawn.h"

enum {
    MAX_THREADS = CPU_SETSIZE,
    NO_SEAT = 0,
    MIN_SPIN_NS = 300000,   /* bridges the serial gaps between the loops of one step */
    YIELD_EVERY_NS = 20000, /* an idle worker must not keep a CPU from a busy thread */
    NAP_NS = 50000,         /* in place of spinning, where there is only one CPU */
    STEERED_WAKES = 32,
    MOVE_EVERY_NS = 1000000,
    SURPLUS_LIFE_NS = 1000000000
};

typedef struct {
    unsigned seat, seats_wanted;
    rt_worker_task errand;
} assignment;

typedef struct {
    rt_loops_seen seen;
    uint64_t helped_at, spin_ns;
} loop_history;

typedef struct rt_worker {
    atomic_uint called; /* set once `task` says what for */
    assignment task;
    struct rt_worker *next_asleep;
    loop_history history;
    pid_t thread;
    uint64_t moved_at;
    unsigned wakes_to_steer;
    bool steered; /* away from the caller's CPU, out of `affinity` */
    cpu_set_t affinity;
} rt_worker;

RT_GLOBAL_MUTEX(crew_lock);
static struct {
    rt_worker *asleep;
    unsigned threads;
    uint64_t retry_start_at;
    bool seat_taken[MAX_THREADS + 1]; /* from 1 */
} crew;

static struct {
    _Alignas(RT_CACHE_SPAN) atomic_uint thread_count;
    atomic_uint seated; /* every seat up to this one is taken */
    atomic_uint alert;
    _Atomic(rt_worker_poll) chore;
} shown;

/* Who summoned last. The thread is known by the address of its rt_thread. */
static struct {
    _Alignas(RT_CACHE_SPAN) atomic_int cpu;
    _Atomic(const void *) thread;
} caller;

RT_IN_FORKED_CHILD(forget_workers) {
    crew = (__typeof__(crew)){0};
    shown.thread_count = shown.seated = shown.alert = 0;
    shown.chore = NULL;
}

unsigned rt_thread_count(void) {
    unsigned count = RT_PEEK(shown.thread_count);
    if (RT_LIKELY(count)) {
        return count;
    }
    count = rt_settings.threads ? rt_settings.threads
                                : rt_cgroup_limit_cpus(RT_PROC_SELF, rt_allowed_cpu_count());
    unsigned agreed = 0;
    count = RT_MIN(count, MAX_THREADS);
    return atomic_compare_exchange_strong(&shown.thread_count, &agreed, count) ? count : agreed;
}

/* Both are called with the lock held. Low seats go first: a short loop has parts only for those. */
static unsigned take_seat(void) {
    unsigned seat = RT_PEEK(shown.seated) + 1;
    if (seat >= RT_MAX(RT_PEEK(shown.thread_count), 2)) {
        return NO_SEAT;
    }
    crew.seat_taken[seat] = true;
    unsigned seated = seat;
    while (crew.seat_taken[seated + 1]) {
        seated++;
    }
    shown.seated = seated;
    return seat;
}

static void free_seat(unsigned seat) {
    if (seat != NO_SEAT) {
        crew.seat_taken[seat] = false;
        shown.seated = RT_MIN(RT_PEEK(shown.seated), seat - 1);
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
static bool call_worker(assignment task) {
    rt_worker *worker = crew.asleep;
    if (worker) {
        crew.asleep = worker->next_asleep;
        worker->task = task;
        worker->steered = worker->wakes_to_steer &&
                          rt_thread_ban(worker->thread, RT_PEEK(caller.cpu), &worker->affinity);
        worker->called = 1;
        crew_lock_release();
        rt_futex_wake(&worker->called);
        return true;
    }
    bool may_start = rt_now_ns() >= crew.retry_start_at;
    crew.threads++;
    crew_lock_release();
    worker = may_start ? malloc(sizeof *worker) : NULL;
    if (worker) {
        *worker = (rt_worker){.called = 1, .task = task};
        if (rt_thread_start(work, worker) == 0) {
            return true;
        }
        free(worker);
    }
    crew_lock_acquire();
    crew.threads--;
    free_seat(task.seat);
    if (may_start) {
        crew.retry_start_at = rt_now_ns() + 1000000; /* or every loop would pay for a failure */
    }
    crew_lock_release();
    return false;
}

/* Wakes one worker only; each passes the call on to two more. */
static bool fill_seat(unsigned wanted) {
    crew_lock_acquire();
    unsigned seat = RT_PEEK(shown.seated) < wanted ? take_seat() : NO_SEAT;
    if (seat == NO_SEAT) {
        crew_lock_release();
        return false;
    }
    return call_worker((assignment){.seat = seat, .seats_wanted = wanted});
}

bool rt_workers_summon(unsigned wanted) {
    note_caller();
    return shown.seated < wanted && fill_seat(wanted);
}

bool rt_workers_send(rt_worker_task errand) {
    crew_lock_acquire();
    return call_worker((assignment){.errand = errand});
}

bool rt_workers_is_alert(void) { return RT_PEEK(shown.alert) > 0; }

void rt_workers_set_poll(rt_worker_poll chore) {
    if (RT_PEEK(shown.chore) != chore) {
        shown.chore = chore;
    }
}

/* Waking takes tens of microseconds, so it stays up through gaps like the recent ones. */
static void note_loop(loop_history *history, uint64_t began, uint64_t ended) {
    const uint64_t gap_ns = began - history->helped_at;
    const uint64_t shrunk_ns = history->spin_ns - history->spin_ns / 256;
    const uint64_t spin_ns = gap_ns > RT_WORKERS_MAX_SPIN_NS ? 0 : RT_MAX(2 * gap_ns, shrunk_ns);
    history->spin_ns = RT_MAX(RT_MIN(spin_ns, RT_WORKERS_MAX_SPIN_NS), MIN_SPIN_NS);
    history->helped_at = ended;
}

/* Returns the chore's errand, or none once the worker has been idle for long enough. */
static rt_worker_task search(rt_worker *self, unsigned seat) {
    loop_history *history = &self->history;
    const bool alone = rt_thread_count() == 1;
    uint64_t now = rt_rough_ns();
    uint64_t yielded_at = now;
    for (bool watched = false;;) {
        rt_worker_poll chore = RT_PEEK(shown.chore);
        rt_worker_task errand = chore ? chore(now) : (rt_worker_task){0};
        if (errand.run ||
            (!chore && (alone || (watched && now - history->helped_at > history->spin_ns)))) {
            return errand;
        }
        bool helped = false;
        if (alone) {
            rt_nap(NAP_NS);
        } else if (now - yielded_at > YIELD_EVERY_NS) {
            sched_yield();
            yielded_at = now;
        } else {
            helped = rt_loop_help(seat, &history->seen);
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
}

/* Called with the lock held, which it releases. False if the thread is surplus and should end. */
static bool sleep_until_called(rt_worker *self) {
    self->called = 0;
    self->next_asleep = crew.asleep;
    crew.asleep = self;
    const unsigned kept = RT_PEEK(shown.thread_count);
    const uint64_t deadline = rt_now_ns() + SURPLUS_LIFE_NS;
    while (!self->called) {
        bool surplus = crew.threads > kept;
        if (surplus && rt_now_ns() >= deadline) {
            rt_worker **link = &crew.asleep;
            while (*link != self) {
                link = &(*link)->next_asleep;
            }
            *link = self->next_asleep;
            crew.threads--;
            crew_lock_release();
            return false;
        }
        crew_lock_release();
        rt_futex_wait(&self->called, 0, surplus ? SURPLUS_LIFE_NS : 0);
        crew_lock_acquire();
    }
    crew_lock_release();
    return true;
}

/* Works until there is nothing left for this thread. Returns with the lock held. */
static void serve(rt_worker *self, unsigned seat, rt_worker_task errand) {
    do {
        if (seat != NO_SEAT) {
            shown.alert++;
            errand = search(self, seat);
            shown.alert--;
            crew_lock_acquire();
            free_seat(seat);
            crew_lock_release();
        }
        if (errand.run) {
            errand.run(errand.argument);
        }
        crew_lock_acquire();
        /* Whoever set a chore or posted a loop just now may have counted on this worker's seat. */
        seat = errand.run || shown.chore || rt_loop_is_new(&self->history.seen) ? take_seat()
                                                                                : NO_SEAT;
        if (seat != NO_SEAT) {
            crew_lock_release();
        }
    } while (seat != NO_SEAT);
}

static void *work(void *worker) {
    rt_worker *self = worker;
    self->thread = (pid_t)syscall(SYS_gettid);
    rt_thread_settle("infinirt-worker");
    do {
        const assignment task = self->task;
        if (self->steered) {
            rt_thread_readmit(&self->affinity);
            self->wakes_to_steer--;
        }
        leave_callers_cpu(self);
        for (int i = 0; i < 2 && shown.seated < task.seats_wanted; i++) {
            fill_seat(task.seats_wanted);
        }
        serve(self, task.seat, task.errand);
    } while (sleep_until_called(self));
    free(self);
    return NULL;
}
