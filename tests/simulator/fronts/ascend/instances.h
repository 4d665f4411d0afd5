/* Run instances, ACL's graphs, and their task groups. */
#ifndef TESTS_SIMULATOR_ASCEND_INSTANCES_H
#define TESTS_SIMULATOR_ASCEND_INSTANCES_H

#include "core/sim.h"

/* ACL's own codes, which `report` passes on. */
enum {
    GROUP_STATE = 107033,
    GROUP_INTERRUPTED = 107034,
    UPDATE_MISMATCH = 507000,
    NOT_A_KERNEL = 507009
};

sim_status_t instance_end_capture(void *stream, void **handle);
sim_status_t instance_launch(void *handle, void *stream_handle);
sim_status_t instance_destroy(void *handle);

sim_status_t group_begin(void *stream_handle);
sim_status_t group_end(void *stream_handle, void **handle);
sim_status_t update_begin(void *stream_handle, void *handle);
sim_status_t update_end(void *stream_handle);

/* Before any work but a kernel is put on a stream. */
sim_status_t admit_other_work(void *stream_handle);

/* A kernel is launched between these. The second follows only a first that succeeded, and passes
 * the launch's status on. */
sim_status_t before_kernel(void *stream_handle);
sim_status_t after_kernel(void *stream_handle, sim_status_t status);

#endif
