#include "runtime/gate.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/fork.h"

enum { GRACE_MS = 100, PATIENCE_MS = 10000 };

struct rt_capture_gate {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned quiet_calls, brief_captures, captures_waiting;
    rt_gate_pass *captures;
    uint64_t entered_ms; /* by the latest quiet call */
    struct rt_capture_gate *next;
};

static _Atomic(rt_capture_gate *) gates;

static void reset(rt_capture_gate *gate) {
    *gate = (rt_capture_gate){.next = gate->next};
    pthread_mutex_init(&gate->mutex, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&gate->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

/* The child's calls must get as far as being refused. */
RT_IN_FORKED_CHILD(open_gates) {
    for (rt_capture_gate *gate = atomic_load(&gates); gate; gate = gate->next) {
        reset(gate);
    }
}

rt_capture_gate *rt_gate_create(void) {
    rt_capture_gate *gate = calloc(1, sizeof *gate);
    if (gate) {
        gate->next = atomic_load(&gates);
        reset(gate);
        atomic_store(&gates, gate);
    }
    return gate;
}

static uint64_t now_ms(void) { return rt_now_ns() / 1000000; }

/* False once the time has passed. */
static bool wait_until(rt_capture_gate *gate, uint64_t ms) {
    struct timespec end = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000};
    return pthread_cond_timedwait(&gate->changed, &gate->mutex, &end) == 0;
}

static bool only_others_capture(const rt_device *device) {
    const rt_gate_pass *pass = device->gate->captures;
    while (pass && pass->device != device && !pthread_equal(pass->thread, pthread_self())) {
        pass = pass->next;
    }
    return device->gate->captures && !pass;
}

/* `until_ms` is how long to wait for captures that are not brief; 0 for not at all. */
static bool enter_quietly(rt_device *device, bool wait, uint64_t until_ms) {
    rt_capture_gate *gate = device->gate;
    if (!gate) {
        return true;
    }
    pthread_mutex_lock(&gate->mutex);
    /* A thread that is itself inside the gate must not wait for those that wait for it. */
    while (wait && !rt_thread.gate_depth) {
        if (gate->brief_captures || gate->captures_waiting) {
            pthread_cond_wait(&gate->changed, &gate->mutex);
        } else {
            wait = until_ms && only_others_capture(device) && wait_until(gate, until_ms);
        }
    }
    bool open = !gate->captures;
    if (open) {
        gate->quiet_calls++;
        device->quiet_calls++;
        gate->entered_ms = now_ms();
    }
    pthread_mutex_unlock(&gate->mutex);
    rt_thread.gate_depth += open;
    return open;
}

bool rt_quiet_begin(rt_device *device) { return enter_quietly(device, true, 0); }

bool rt_quiet_await(rt_device *device) {
    return !device->gate || enter_quietly(device, true, now_ms() + PATIENCE_MS);
}

bool rt_quiet_try(rt_device *device) { return enter_quietly(device, false, 0); }

void rt_quiet_end(rt_device *device) {
    rt_capture_gate *gate = device->gate;
    if (gate) {
        rt_thread.gate_depth--;
        pthread_mutex_lock(&gate->mutex);
        gate->quiet_calls--;
        if (--device->quiet_calls == 0 && gate->captures_waiting) {
            pthread_cond_broadcast(&gate->changed);
        }
        pthread_mutex_unlock(&gate->mutex);
    }
}

void rt_gate_capture_begin(rt_gate_pass *pass, rt_device *device, bool brief) {
    rt_capture_gate *gate = device->gate;
    pthread_mutex_lock(&gate->mutex);
    gate->captures_waiting++;
    for (uint64_t until_ms = gate->entered_ms + GRACE_MS; gate->quiet_calls;) {
        if (device->quiet_calls) {
            pthread_cond_wait(&gate->changed, &gate->mutex);
        } else if (!wait_until(gate, until_ms) && !device->quiet_calls) {
            break;
        }
    }
    gate->captures_waiting--;
    *pass = (rt_gate_pass){device, pthread_self(), brief, gate->captures};
    gate->captures = pass;
    gate->brief_captures += brief;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->mutex);
    rt_thread.gate_depth += brief;
}

void rt_gate_capture_end(rt_gate_pass *pass) {
    rt_capture_gate *gate = pass->device->gate;
    rt_thread.gate_depth -= pass->brief;
    pthread_mutex_lock(&gate->mutex);
    rt_gate_pass **link = &gate->captures;
    while (*link && *link != pass) {
        link = &(*link)->next;
    }
    if (*link) { /* a forked child has forgotten it */
        *link = pass->next;
        gate->brief_captures -= pass->brief;
    }
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->mutex);
}
