#include "runtime/guard.h"

#include <stdlib.h>

#include "base/fork.h"

typedef struct rt_guard {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned calls, internal_captures, captures_waiting;
    atomic_uint captures, devices;
    struct rt_guard *next;
} rt_guard;

static _Atomic(rt_guard *) guards;

static void reset(rt_guard *guard, rt_guard *next) {
    *guard = (rt_guard){
        .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .next = next};
}

/* The child's calls must get as far as being refused. */
RT_IN_FORKED_CHILD(open_guards) {
    for (rt_guard *guard = guards; guard; guard = guard->next) {
        reset(guard, guard->next);
    }
}

infiniStatus_t rt_guard_attach(rt_device *device, const rt_device *sibling) {
    if (sibling && !(device->ops.rules & INFINIRT_RULE_CAPTURES_PER_DEVICE)) {
        device->guard = sibling->guard;
    } else if ((device->guard = malloc(sizeof *device->guard))) {
        reset(device->guard, guards);
        guards = device->guard;
    } else {
        return rt_fail_no_memory();
    }
    device->guard->devices++;
    return RT_OK;
}

bool rt_guard_is_shared(const rt_device *device) {
    return device->guard && device->guard->devices > 1 && device->ops.capture_begin;
}

bool rt_guard_is_capturing(const rt_device *device) {
    return device->guard && device->guard->captures;
}

static bool enter(rt_guard *guard, bool wait) {
    pthread_mutex_lock(&guard->mutex);
    while (wait && (guard->internal_captures || guard->captures_waiting)) {
        pthread_cond_wait(&guard->changed, &guard->mutex);
    }
    bool entered = !guard->captures;
    guard->calls += entered;
    pthread_mutex_unlock(&guard->mutex);
    rt_thread.guard_depth += entered;
    return entered;
}

bool rt_guard_try_enter(rt_device *device) { return !device->guard || enter(device->guard, false); }

/* A thread that is itself inside a guard must not wait for those that wait for it. */
bool rt_guard_enter(rt_device *device) {
    return !device->guard || enter(device->guard, !rt_thread.guard_depth);
}

void rt_guard_leave(rt_device *device) {
    rt_guard *guard = device->guard;
    if (guard) {
        rt_thread.guard_depth--;
        pthread_mutex_lock(&guard->mutex);
        if (--guard->calls == 0 && guard->captures_waiting) {
            pthread_cond_broadcast(&guard->changed);
        }
        pthread_mutex_unlock(&guard->mutex);
    }
}

void rt_guard_begin_capture(rt_device *device, bool internal) {
    rt_guard *guard = device->guard;
    pthread_mutex_lock(&guard->mutex);
    guard->captures_waiting++;
    while (guard->calls) {
        pthread_cond_wait(&guard->changed, &guard->mutex);
    }
    guard->captures_waiting--;
    guard->captures++;
    guard->internal_captures += internal;
    pthread_cond_broadcast(&guard->changed);
    pthread_mutex_unlock(&guard->mutex);
    rt_thread.guard_depth += internal;
}

void rt_guard_end_capture(rt_device *device, bool internal) {
    rt_guard *guard = device->guard;
    rt_thread.guard_depth -= internal;
    pthread_mutex_lock(&guard->mutex);
    if (guard->captures) { /* a forked child has forgotten them */
        guard->captures--;
        guard->internal_captures -= internal;
    }
    pthread_cond_broadcast(&guard->changed);
    pthread_mutex_unlock(&guard->mutex);
}
