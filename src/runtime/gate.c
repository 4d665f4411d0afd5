#include "runtime/gate.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/fork.h"

struct rt_capture_gate {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned quiet_calls, captures, brief_captures;
    unsigned captures_waiting;
    struct rt_capture_gate *next;
};

static _Atomic(rt_capture_gate *) gates;

static void reset(rt_capture_gate *gate) {
    *gate = (rt_capture_gate){.next = gate->next};
    pthread_mutex_init(&gate->mutex, NULL);
    pthread_cond_init(&gate->changed, NULL);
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

static bool enter_quietly(rt_capture_gate *gate, bool wait) {
    if (!gate) {
        return true;
    }
    pthread_mutex_lock(&gate->mutex);
    /* A thread that is itself inside the gate must not wait for those that wait for it. */
    while (wait && !rt_thread.gate_depth && (gate->brief_captures || gate->captures_waiting)) {
        pthread_cond_wait(&gate->changed, &gate->mutex);
    }
    bool open = !gate->captures;
    gate->quiet_calls += open;
    pthread_mutex_unlock(&gate->mutex);
    rt_thread.gate_depth += open;
    return open;
}

bool rt_quiet_begin(rt_device *device) { return enter_quietly(device->gate, true); }

bool rt_quiet_try(rt_device *device) { return enter_quietly(device->gate, false); }

void rt_quiet_end(rt_device *device) {
    rt_capture_gate *gate = device->gate;
    if (gate) {
        rt_thread.gate_depth--;
        pthread_mutex_lock(&gate->mutex);
        if (--gate->quiet_calls == 0 && gate->captures_waiting) {
            pthread_cond_broadcast(&gate->changed);
        }
        pthread_mutex_unlock(&gate->mutex);
    }
}

void rt_gate_capture_begin(rt_device *device, bool brief) {
    rt_capture_gate *gate = device->gate;
    pthread_mutex_lock(&gate->mutex);
    gate->captures_waiting++;
    while (gate->quiet_calls) {
        pthread_cond_wait(&gate->changed, &gate->mutex);
    }
    gate->captures_waiting--;
    gate->captures++;
    gate->brief_captures += brief;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->mutex);
    rt_thread.gate_depth += brief;
}

void rt_gate_capture_end(rt_device *device, bool brief) {
    rt_capture_gate *gate = device->gate;
    rt_thread.gate_depth -= brief;
    pthread_mutex_lock(&gate->mutex);
    gate->captures--;
    gate->brief_captures -= brief;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->mutex);
}
