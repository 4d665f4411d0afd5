/* Keeps calls that would break a vendor's capture (a device-wide wait, a free, the default stream)
 * apart from the captures that this library began. On the CPU the gate is always open. */
#ifndef RT_GATE_H
#define RT_GATE_H

#include <pthread.h>

#include "runtime/device.h"

typedef struct rt_capture_gate rt_capture_gate;

/* A capture's place in the gate. */
typedef struct rt_gate_pass {
    rt_device *device;
    pthread_t thread;
    bool brief; /* it ends within the call that began it */
    struct rt_gate_pass *next;
} rt_gate_pass;

rt_capture_gate *rt_gate_create(void);

/* True if no capture is under way; none then begins until rt_quiet_end. It first waits out the
 * brief captures of other threads. May be nested. */
bool rt_quiet_begin(rt_device *device);
/* The same, but for some seconds it also waits for other threads' captures on other devices. */
bool rt_quiet_await(rt_device *device);
/* The same, but it never waits. */
bool rt_quiet_try(rt_device *device);
void rt_quiet_end(rt_device *device);

/* Waits for the device's quiet calls to end. One on another device may be waiting for a collective
 * that this thread has yet to join, so it only gets the time to reach the vendor. */
void rt_gate_capture_begin(rt_gate_pass *pass, rt_device *device, bool brief);
void rt_gate_capture_end(rt_gate_pass *pass);

#endif
