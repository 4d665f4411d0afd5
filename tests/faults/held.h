#ifndef TESTS_FAULTS_HELD_H
#define TESTS_FAULTS_HELD_H

#include "faults/wrap.h"
#include "load/axpb.h"
#include "simulator/control.h"

/* The library's heap blocks, and everything that it has from the simulated vendor. */
static inline long objects_held(void) {
    sim_live_t live = testing_cpu() ? (sim_live_t){0} : sim_control("nvidia")->live();
    return wrap_live_blocks() +
           (long)(live.streams + live.events + live.modules + live.graphs + live.execs +
                  live.user_objects + live.captures + live.allocations + live.reservations +
                  live.mappings + live.host_allocations + live.registrations);
}

#endif
