/* The C++ layer's table. The library is linked so that its own references never bind elsewhere. */
#include <infini/rt/calls.h>

#include "base/thread.h"
#include "runtime/device.h"

/* An operation on the CPU has the CPU chosen for it, whichever thread runs it. */
static void *save_device(void) {
    return rt_thread.frame && rt_thread.frame->runs_in_place ? rt_current_device()
                                                             : rt_thread.device;
}

static void restore_device(void *saved) { rt_thread.device = saved; }

const infinirtCalls_t *infinirtGetCalls(void) {
#define ADDRESS_OF(name) infinirt##name,
    static const infinirtCalls_t calls = {save_device, restore_device, INFINIRT_CALLS(ADDRESS_OF)};
    return &calls;
}
