/* What a conformance case is written with.
 *
 * A case may assume only what the public headers promise, and CUDA where they are silent. Timing
 * may help it find a fault, but must never make it fail on a correct device. A failed expectation
 * ends the worker process, so a case cleans up only on its way to passing. */
#ifndef CONFORMANCE_CASE_H
#define CONFORMANCE_CASE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "suite.h"

#define NEEDS_CPU (UINT64_C(1) << 56)
#define NEEDS_VENDOR (UINT64_C(1) << 57) /* any device but the CPU */
#define NEEDS_KERNELS (UINT64_C(1) << 58)
#define NEEDS_PEER (UINT64_C(1) << 59) /* a second device of the same type */
/* The case runs twice: new_stream() makes non-blocking streams, and then plain ones. */
#define BOTH_STREAMS (UINT64_C(1) << 60)
#define NEEDS_NATIVE_GRAPHS (NEEDS_VENDOR | INFINIRT_CAP_CAPTURE)

void suite_add(suite_case *test);

#define CASE(group, name, needs)                                                                   \
    static void group##_##name(void);                                                              \
    __attribute__((constructor)) static void add_##group##_##name(void) {                          \
        static suite_case test = {#group "." #name, group##_##name, needs, NULL};                  \
        suite_add(&test);                                                                          \
    }                                                                                              \
    static void group##_##name(void)

/* Reports the case as skipped once it returns, for a lack that no capability shows. */
void skip_case(const char *why);

/* The device under test. */
typedef struct {
    infiniDevice_t type;
    int id, peer_id;
    bool is_cpu;
    infinirtDeviceProperties_t properties;
    suite_image image;
    uint32_t stream_flags;
    infinirtStream_t stream; /* fresh from new_stream() for each case */
} suite_subject;

extern suite_subject subject;

static inline bool has(uint64_t capabilities) {
    return (subject.properties.capabilities & capabilities) == capabilities;
}

/* What a wrong use of a capability gives: `status`, if the device has the capability at all. */
static inline infiniStatus_t unless_lacking(uint64_t capability, infiniStatus_t status) {
    return has(capability) ? status : INFINI_STATUS_NOT_IMPLEMENTED;
}

/* ---- Expectations (expect.c), for any thread ---- */

#define LINE_TEXT_(line) #line
#define LINE_TEXT(line) LINE_TEXT_(line)
#define HERE __FILE__ ":" LINE_TEXT(__LINE__)

_Noreturn void fail_at(const char *where, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void expect_ok(const char *where, const char *call, infiniStatus_t status);
void expect_failure(const char *where, const char *call, infiniStatus_t status,
                    infiniStatus_t expected, const char *text);
void expect_equal(const char *where, const char *what, uint64_t actual, uint64_t expected);
/* Waits for `subject.stream`, and then compares device memory. */
void expect_memory(const char *where, const void *memory, const void *expected, size_t size);
void expect_pattern(const char *where, const void *memory, uint32_t seed);
void expect_filled(const char *where, const void *memory, int value);
void expect_host_pattern(const char *where, const void *host, uint32_t seed);
/* Synchronises the device until `holds`, for effects that a driver's thread may deliver late. */
void expect_eventually(const char *where, const char *what, bool (*holds)(void));

#define EXPECT(condition) ((condition) ? (void)0 : fail_at(HERE, "expected %s", #condition))
#define EXPECT_EQ(actual, expected)                                                                \
    expect_equal(HERE, #actual, (uint64_t)(actual), (uint64_t)(expected))
#define OK(call) expect_ok(HERE, #call, call)
/* The call returns `status`, and its message contains `text`. */
#define FAILS(call, status, text) expect_failure(HERE, #call, call, status, text)
/* The call returns INFINI_STATUS_<name>, with any message. */
#define REFUSED_AS(name, call) expect_failure(HERE, #call, call, INFINI_STATUS_##name, "")
#define EXPECT_MEMORY(memory, expected, size) expect_memory(HERE, memory, expected, size)
#define EXPECT_PATTERN(memory, seed) expect_pattern(HERE, memory, seed)
#define EXPECT_FILLED(memory, value) expect_filled(HERE, memory, value)
#define EXPECT_HOST_PATTERN(host, seed) expect_host_pattern(HERE, host, seed)
#define EVENTUALLY(holds) expect_eventually(HERE, #holds, holds)

/* ---- Objects (fixture.c). Those from new_* end with the case. ---- */

/* The size of a buffer, unless a case says otherwise. */
enum { WORDS = 1024, BYTES = WORDS * 4, MEBIBYTE = 1 << 20 };

infinirtStream_t new_stream(void);
infinirtStream_t new_stream_with(uint32_t flags);
infinirtEvent_t new_event(void);
void *new_memory(size_t size);
void *new_pinned(size_t size);
void *new_pageable(size_t size);
/* Device memory that holds the pattern of `seed`. */
char *new_buffer(uint32_t seed);
/* Ends the recording on `stream`. */
infinirtRecording_t new_recording(infinirtStream_t stream);
/* Ends the capture on `stream`, instantiates the graph and destroys it. */
infinirtGraphExec_t new_exec(infinirtStream_t stream);
void fixture_release_all(void);

/* Bytes that differ from place to place and from seed to seed. */
void write_pattern(void *host, size_t size, uint32_t seed);
void upload_pattern(void *memory, uint32_t seed);
infinirtMemPoolStats_t pool_stats(void);
infinirtCaptureStatus_t capture_status(infinirtStream_t stream);

/* ---- Work (work.c) ---- */

uint64_t now_ns(void);
void sleep_ms(int ms);
/* Calls `body` on `count` threads at once, and waits for them. */
void on_threads(int count, void (*body)(int index));

infiniStatus_t copy_buffer(void *dst, const void *src, infinirtStream_t stream);
/* Orders later work on `waiter` after what `stream` has been given so far. */
void order_after(infinirtStream_t waiter, infinirtStream_t stream);
/* Keeps the stream busy for a moment, so that work which fails to wait for it runs too early. */
void delay(infinirtStream_t stream);
/* Stops an asynchronous stream until let_go(), which fails if a call in between waited for it.
 * Needs INFINIRT_CAP_HOST_FUNC. Until then, only enqueue and query: a driver may make allocations,
 * and work on other streams, wait for this one.
 */
void hold(infinirtStream_t stream);
void let_go(void);
/* A host function that adds 1 to an atomic_int. */
void count_call(void *calls);

/* Device memory that counts with copies alone, as not every device has kernels. */
enum { COUNTER_BYTES = 2 * BYTES };
char *new_counter(void);
infiniStatus_t advance_counter(char *counter, infinirtStream_t stream);
/* Waits for `subject.stream`. */
uint32_t counter_value(const char *counter);

/* ---- Operations (operations.c) ---- */

enum { BOTH_PROMISES = INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT };
#define OP_FAILURE INFINI_STATUS_INSUFFICIENT_WORKSPACE

/* How often the operations below have been launched with success, run and released in this case. */
extern atomic_int op_launches, op_runs, op_releases;
bool all_ops_released(void);

/* Named "copy_op", "fill_op", "count_op" and "failing_op". */
infiniStatus_t copy_op(uint32_t flags, void *dst, const void *src, size_t size,
                       infinirtStream_t stream);
infiniStatus_t fill_op(uint32_t flags, void *dst, int value, size_t size, infinirtStream_t stream);
infiniStatus_t count_op(uint32_t flags, char *counter, infinirtStream_t stream);
/* Declares that it writes `dst`, and returns OP_FAILURE while `*armed`. */
infiniStatus_t failing_op(uint32_t flags, void *dst, const atomic_bool *armed,
                          infinirtStream_t stream);
/* Launches `body` under `name`, with one buffer that it reads and writes. */
infiniStatus_t custom_op(const char *name, infinirtOpFn_t body, uint32_t flags, void *memory,
                         size_t size, infinirtStream_t stream);

/* A recording, on `subject.stream`, of one count_op or of one copy_op with both promises. */
infinirtRecording_t record_count(uint32_t flags, char *counter);
infinirtRecording_t record_copy(void *dst, const void *src);
infinirtRecordingInfo_t recording_info(infinirtRecording_t recording);
infinirtOpInfo_t op_info(infinirtRecording_t recording, size_t index);

/* For a loop that must hold before and after a prepare: prepares before round 1. */
enum { ROUNDS = 3 };
void prepare_for_round(infinirtRecording_t recording, int round);

/* ---- Kernels (kernels.c) ---- */

typedef struct {
    uint32_t *dst;
    const uint32_t *src;
    uint32_t a, b, count;
} axpb_args;

enum { AXPB_BLOCK = 64, AXPB_ARGS_BYTES = offsetof(axpb_args, count) + sizeof(uint32_t) };

/* The image for the device; its `bytes` is NULL if there is none. */
suite_image kernel_image(void);
/* A handle for the caller to destroy, of "axpb_u32" or "spin_ns". */
infinirtKernel_t load_kernel(const char *name);
/* Loads both for the two calls below, which may then be used under capture. */
void load_shared_kernels(void);
infiniStatus_t launch_axpb(axpb_args args, infinirtStream_t stream);
infiniStatus_t launch_spin(uint64_t ns, infinirtStream_t stream);

#endif
