/* Where HIP departs from CUDA. Each function stands in for the sim_* one of the same name. The
 * source is hipamd/src of ROCm/clr at f9f995c6, and each rule names its place there. */
#ifndef TESTS_SIMULATOR_HIP_RULES_H
#define TESTS_SIMULATOR_HIP_RULES_H

#include "core/sim.h"

sim_status_t hip_stream_synchronize(void *stream);
sim_status_t hip_stream_wait(void *stream, void *event, unsigned flags);
sim_status_t hip_event_record(void *event, void *stream);
sim_status_t hip_event_synchronize(void *event);
sim_status_t hip_event_query(void *event);
sim_status_t hip_event_destroy(void *event);
sim_status_t hip_copy(sim_copy_t copy, sim_kind_t kind);
sim_status_t hip_copy_peer_async(sim_copy_t copy, int dst_device, int src_device, void *handle);
sim_status_t hip_capture_begin(void *handle, int mode);
sim_status_t hip_capture_end(void *handle, void **graph);
sim_status_t hip_instantiate(void **exec, void *graph);
sim_status_t hip_exec_update(void *exec, void *graph, int *result);
sim_status_t hip_exec_destroy(void *exec);
sim_status_t hip_launch(void *function, sim_launch_t launch, void **extra, uintptr_t end,
                        void *stream);

#endif
