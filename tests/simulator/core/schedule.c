/* Runs queued work as late as is legal. Waiting for an op marks it and its ancestors as wanted;
 * the waiting thread then runs the wanted ops that are ready, in a seeded random order. Host
 * functions go to the one callback thread. */
#include <signal.h>
#include <time.h>

#include "state.h"

enum {
    SECOND = 1000000000,
    PATIENCE_NS = 20000000, /* before a host function runs though nobody waits for it */
    QUEUE_DEPTH = 8192,     /* a real queue is finite too */
};

static op_t *oldest, *newest;
static list_t ready, spinning, callbacks;
static size_t host_ops, pageable_writes, queued_since_relief;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER, host_work = PTHREAD_COND_INITIALIZER;
static _Thread_local bool is_callback_thread;

bool on_callback_thread(void) { return is_callback_thread; }

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time); /* the clock of pthread_cond_timedwait */
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t random_below(uint64_t bound) {
    uint64_t bits = sim.random += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (bits ^ (bits >> 31)) % bound;
}

bool op_pending(const op_t *op) { return op && !op->done; }

static bool writes_pageable(const op_t *op) {
    return op->work.kind == SIM_COPY && op->work.copy.dst_space == SIM_PAGEABLE;
}

op_t *op_writing_pageable(uintptr_t address, size_t size) {
    for (op_t *op = pageable_writes ? newest : NULL; op; op = op->older) {
        const sim_copy_t *copy = &op->work.copy;
        if (writes_pageable(op) && copy->dst < address + size &&
            address < copy->dst + copy->dst_pitch * copy->height) {
            return op;
        }
    }
    return NULL;
}

static void release(op_t *op) {
    if (op && !--op->references) {
        free(op);
    }
}

void op_set(op_t **slot, op_t *op) {
    if (op) {
        op->references++;
    }
    release(*slot);
    *slot = op;
}

static void want(op_t *target) {
    static list_t stack;
    list_push(&stack, target);
    while (stack.count) {
        op_t *op = stack.items[--stack.count];
        if (op->wanted) {
            continue;
        }
        op->wanted = true;
        if (!op->unfinished) {
            list_push(&ready, op);
        }
        for (size_t i = 0; i < op->edge_count; i++) {
            list_push(&stack, op->edges[i].from);
        }
    }
}

void op_hand_over(op_t *op, op_t *successor) {
    for (edge_t *edge = op->waiters; edge; edge = edge->next) {
        edge->from = successor;
        successor->references++;
        op->references--;
    }
    successor->waiters = op->waiters;
    op->waiters = NULL;
    want(successor);
}

static void follow(op_t *op, const op_t *earlier) {
    if (op->time < earlier->time) {
        op->time = earlier->time;
    }
}

static void finish(op_t *op) {
    op->done = true;
    for (edge_t *edge = op->waiters; edge; edge = edge->next) {
        follow(edge->to, op);
        if (!--edge->to->unfinished && edge->to->wanted) {
            list_push(&ready, edge->to);
        }
    }
    for (size_t i = 0; i < op->edge_count; i++) {
        release(op->edges[i].from);
    }
    *(op->older ? &op->older->newer : &oldest) = op->newer;
    *(op->newer ? &op->newer->older : &newest) = op->older;
    sim.pending--;
    host_ops -= op->work.kind == SIM_HOST;
    pageable_writes -= writes_pageable(op);
    free(op->staging);
    if (op->body) {
        body_release(op->body);
    }
    release(op);
    pthread_cond_broadcast(&progress);
}

static bool execute(op_t *op) {
    switch (op->work.kind) {
    case SIM_COPY:
        return copy_run(&op->work.copy);
    case SIM_FILL:
        return fill_run(&op->work.copy);
    case SIM_KERNEL:
        return kernel_run(op);
    case SIM_LOOP:
        loop_run(op);
        return true;
    case SIM_FREE:
        memory_release(op->work.copy.dst);
        return true;
    default:
        return true;
    }
}

static sim_status_t fault_of(int device) {
    return device == NO_DEVICE ? SIM_OK : sim.devices[device].fault;
}

void op_start_callback(op_t *op) {
    op->wanted = true;
    list_push(&callbacks, op);
    pthread_cond_signal(&host_work);
}

static void start(op_t *op) {
    bool lost = fault_of(op->device) != SIM_OK;
    uint64_t began = op->time;
    if (op->work.kind == SIM_HOST && (!lost || op->work.host.callback)) {
        op_start_callback(op);
        return;
    }
    if (!lost && !execute(op)) {
        sim.devices[op->device].fault = SIM_ILLEGAL_ADDRESS;
    }
    if (op->time > began) {
        list_push(&spinning, op);
    } else {
        finish(op);
    }
}

/* Runs what can run without blocking. Returns when the next spinning kernel ends, or 0. */
static uint64_t run_ready(void) {
    uint64_t next = 0;
    do {
        while (ready.count) {
            size_t pick = ready.count > 1 ? random_below(ready.count) : 0;
            op_t *op = ready.items[pick];
            ready.items[pick] = ready.items[--ready.count];
            start(op);
        }
        next = 0;
        for (size_t i = spinning.count; i-- > 0;) {
            op_t *op = spinning.items[i];
            if (op->time <= now()) {
                list_erase(&spinning, i);
                finish(op);
            } else if (!next || op->time < next) {
                next = op->time;
            }
        }
    } while (ready.count);
    return next;
}

static void sleep_on(pthread_cond_t *condition, uint64_t deadline) {
    if (deadline) {
        struct timespec time = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
        pthread_cond_timedwait(condition, &sim.lock, &time);
    } else {
        pthread_cond_wait(condition, &sim.lock);
    }
}

static void run_callback(void) {
    op_t *op = callbacks.items[0];
    list_erase(&callbacks, 0);
    sim_status_t fault = fault_of(op->device);
    pthread_mutex_unlock(&sim.lock);
    if (op->work.host.callback) {
        op->work.host.callback(op->work.host.stream, (int)fault, op->work.host.user);
    } else {
        op->work.host.fn(op->work.host.user);
    }
    pthread_mutex_lock(&sim.lock);
    op->time = now();
    finish(op);
}

/* A program may wait for a host function by its own means, so these cannot be put off for ever. */
static void want_overdue_host_ops(void) {
    uint64_t cutoff = now() - PATIENCE_NS;
    for (op_t *op = oldest; op && !sim.held; op = op->newer) {
        if (op->work.kind == SIM_HOST && op->time <= cutoff) {
            want(op);
        }
    }
}

static void *serve_callbacks(void *unused) {
    is_callback_thread = true;
    pthread_mutex_lock(&sim.lock);
    for (uint64_t next_look = 0;;) {
        if (now() >= next_look) {
            want_overdue_host_ops();
            next_look = now() + PATIENCE_NS;
        }
        run_ready();
        if (callbacks.count) {
            run_callback();
        } else {
            sleep_on(&host_work, host_ops ? next_look : 0);
        }
    }
    return unused;
}

static void wake_callback_thread(void) {
    static bool started;
    if (!started) {
        sigset_t all, previous;
        pthread_t thread;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &previous);
        if (pthread_create(&thread, NULL, serve_callbacks, NULL)) {
            abort();
        }
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
        pthread_detach(thread);
        started = true;
    }
    pthread_cond_signal(&host_work);
}

op_t *op_queue(const work_t *work, int device, op_t *const *after, size_t count) {
    op_t *op = sim_new(sizeof *op + count * sizeof(edge_t));
    op->work = *work;
    op->device = device;
    op->references = 1;
    op->time = now();
    for (size_t i = 0; i < count; i++) {
        if (op_pending(after[i])) {
            edge_t *edge = &op->edges[op->edge_count++];
            *edge = (edge_t){after[i], op, after[i]->waiters};
            after[i]->waiters = edge;
            after[i]->references++;
        }
    }
    op->unfinished = op->edge_count;
    op->older = newest;
    *(newest ? &newest->newer : &oldest) = op;
    newest = op;
    sim.pending++;
    pageable_writes += writes_pageable(op);
    queued_since_relief++;
    if (work->kind == SIM_HOST && !host_ops++) {
        wake_callback_thread();
    }
    return op;
}

static sim_status_t surface_fault(int device) {
    if (device != NO_DEVICE && sim.devices[device].doomed) {
        sim.devices[device].fault = SIM_ILLEGAL_ADDRESS;
    }
    return fault_of(device);
}

sim_status_t op_wait(op_t *op, int device) {
    surface_fault(device);
    if (op_pending(op)) {
        op->references++;
        want(op);
        for (uint64_t next = run_ready(); !op->done; next = run_ready()) {
            sleep_on(&progress, next);
        }
        release(op);
    }
    return fault_of(device);
}

sim_status_t op_poll(op_t *op, int device, unsigned *polls) {
    SIM_TRY(surface_fault(device));
    bool done = !op_pending(op);
    if (!done && !sim.held && ++*polls > 1 + random_below(2)) {
        op->references++;
        want(op);
        run_ready();
        done = op->done;
        release(op);
    }
    *polls = done ? 0 : *polls;
    SIM_TRY(fault_of(device));
    return done ? SIM_OK : SIM_NOT_READY;
}

/* With NO_DEVICE, for all work. */
sim_status_t device_wait(int device) {
    list_t last = {0};
    sim.device_waits += device != NO_DEVICE;
    for (op_t *op = oldest; op; op = op->newer) {
        if (device == NO_DEVICE || op->device == device) {
            list_push(&last, op);
        }
    }
    op_t *all = op_queue(&(work_t){.kind = SIM_MARKER}, device, (op_t **)last.items, last.count);
    list_free(&last);
    return op_wait(all, device);
}

sim_status_t device_wait_implicitly(int device) {
    bool waits = !sim_traits.blocking_calls_race && !sim_quirk(SIM_QUIRK_FREES_DO_NOT_WAIT);
    return waits ? device_wait(device) : SIM_OK;
}

void schedule_drain(void) {
    while (sim.pending) {
        device_wait(NO_DEVICE);
    }
}

void schedule_relieve(void) {
    if (queued_since_relief < QUEUE_DEPTH / 2 || sim.held) {
        return;
    }
    queued_since_relief = 0;
    op_t *op = oldest;
    for (size_t left = sim.pending; left > QUEUE_DEPTH / 2; left--, op = op->newer) {
        want(op);
    }
    run_ready();
}
