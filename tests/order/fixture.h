/* The device that TEST_DEVICE names, its kinds of stream, and another library that uses it too.
 * A test that waits for something that never happens ends at ctest's time limit. */
#ifndef TESTS_ORDER_FIXTURE_H
#define TESTS_ORDER_FIXTURE_H

#include "cpu/helpers.h"
#include "simulator/control.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };
enum { READ = INFINIRT_ACCESS_READ, WRITE = INFINIRT_ACCESS_WRITE };

extern infiniDevice_t device_type;
extern const sim_control_t *sim; /* NULL on the CPU */

/* Makes device 0 current and idle, with an empty pool and a simulator that has been reset. */
int start(void **state);
#define ORDER_TEST(name) cmocka_unit_test_setup(name, start)

bool device_has(uint64_t capability);

typedef enum { DEFAULT, BLOCKING, NON_BLOCKING, FOREIGN } stream_kind;

/* FOREIGN is a non-blocking stream of the other library's, and is the last where there is one. */
stream_kind last_kind(void);
#define FOR_EACH_KIND(kind, first) for (stream_kind kind = first; (kind) <= last_kind(); (kind)++)
infinirtStream_t open_stream(stream_kind kind);
void close_stream(stream_kind kind, infinirtStream_t stream);

/* The vendor's name for a call that is shaped like CUDA's, such as "StreamEndCapture". */
const char *vendor_call(const char *name);
/* The other library's capture, in the strictest mode. Ending it asserts that it is whole. */
void begin_their_capture(infinirtStream_t stream);
void end_their_capture(infinirtStream_t stream);

void begin_capture(infinirtStream_t stream);
infinirtGraphExec_t end_capture(infinirtStream_t stream);
infinirtRecording_t end_recording(infinirtStream_t stream);
infinirtEvent_t record_event(infinirtStream_t stream);

/* Holds back an asynchronous stream's later work: on the CPU until `resume`, and on a simulator
 * until then or until something waits for it. */
void stall(infinirtStream_t stream);
void resume(void);

/* Device memory, filled with zeroes. */
unsigned char *new_bytes(size_t size);
unsigned char byte_at(const void *device_byte);

/* An operation that only calls `fn(user, stream)`. */
typedef infiniStatus_t (*call_fn)(void *user, infinirtStream_t stream);
infiniStatus_t launch_call(call_fn fn, void *user, uint32_t flags, infinirtStream_t stream);

/* A capturable operation whose `release` asserts that its work has ended, and counts itself. */
void launch_released(infinirtStream_t stream);
extern atomic_int unreleased;

/* A call on another thread, with device `id` current. */
typedef struct {
    call_fn fn;
    void *user;
    infinirtStream_t stream;
    int id;
    infiniStatus_t status;
    atomic_int began, ended;
    pthread_t thread;
} side_call;

void start_side_call(side_call *self);
infiniStatus_t finish_side_call(side_call *self);
infiniStatus_t on_another_thread(call_fn fn, void *user, infinirtStream_t stream);

/* Calls for a side call or an operation. `fill_with_one` takes a device's byte. */
infiniStatus_t fill_with_one(void *byte, infinirtStream_t stream);
infiniStatus_t synchronize_device(void *unused, infinirtStream_t stream);
infiniStatus_t replay(void *recording, infinirtStream_t stream);

#endif
