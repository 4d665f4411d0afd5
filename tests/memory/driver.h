/* For tests that call the simulated NVIDIA driver themselves. */
#ifndef TESTS_MEMORY_DRIVER_H
#define TESTS_MEMORY_DRIVER_H

#include <cuda.h>

#include "memory/helpers.h"

static const sim_control_t *sim;

#define assert_cuda(call) assert_int_equal(call, CUDA_SUCCESS)

static inline int start(void **state) {
    sim->reset();
    sim->drain();
    empty_pool(state);
    assert_int_equal(sim->live().device_bytes, 0);
    assert_int_equal(sim->live().host_bytes, 0);
    assert_int_equal(sim->live().reservations, 0);
    sim->reset();
    sim->hold(true);
    return 0;
}

#define DRIVER_TEST(name) cmocka_unit_test_setup_teardown(name, start, start)

/* Leaves out those that only read the thread's current context. */
static inline uint64_t calls(void) { return sim->calls(NULL) - sim->calls("cuCtxGetCurrent"); }

#endif
