/* Arguments for the sweep. Each function gives a good value, except that one of them in each
 * attempt gives one of its bad values. */
#ifndef TESTS_FAULTS_SPOIL_H
#define TESTS_FAULTS_SPOIL_H

#include "load/axpb.h"

/* Make and destroy the objects that the values refer to. */
void spoil_open(void);
void spoil_close(void);
/* The call that follows gets its `index`th bad value, or only good ones if it has fewer. */
void spoil_choose(size_t index);
/* What the bad value was; NULL if all were good. */
const char *spoil_chosen(void);

void *an_output(void);
void *a_sized_output(void);
const char *a_name(const char *good);
size_t a_size(size_t good);
size_t at_most(size_t limit);
uint32_t some_flags(void);
/* One of an enum of fewer than 8 values. */
int a_choice(int good);
infiniDevice_t a_type(void);
int an_id(void);

infinirtStream_t a_stream(void);
infinirtStream_t a_recording_stream(void);
infinirtStream_t a_capturing_stream(void);
/* Refused while it records. */
infinirtStream_t an_idle_stream(void);
infinirtEvent_t an_event(void);
infinirtKernel_t a_kernel(void);
infinirtModule_t a_module(void);
infinirtGraph_t a_graph(void);
infinirtGraphExec_t an_exec(void);
infinirtRecording_t a_recording(void);

void *a_source(void);
void *a_destination(void);
const uint32_t *a_flag(void);
void *unregistered_memory(void);
enum { GRANULE = 2 << 20 };
typedef enum { FROM_MALLOC, FROM_POOL, FROM_HOST, REGISTERED, RESERVED, OWNER_KINDS } owner_kind;
const infinirtSharedHandle_t *a_shared_handle(void);
void *an_allocation(owner_kind kind);

typedef void (*host_function)(void *user);
host_function a_host_function(void);
infinirtCpuKernelFn_t a_cpu_kernel(void);
const infinirtLaunchConfig_t *a_config(void);
/* Zeroed, and as large as the limit. */
const void *some_args(void);
/* Zeroes, for each parameter of the kernel. */
void *const *some_parameters(void);
const infinirtOp_t *an_op(void);
/* As many as the limit. */
const infinirtBuffer_t *some_buffers(void);
const infinirtBinding_t *a_binding(void);
const infinirtCopy_t *a_copy(void);

#endif
