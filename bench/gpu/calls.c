/* What the library adds to a call that it forwards to the driver. */
#include "gpu.h"

static char *words;
static infinirtEvent_t our_event;
static CUevent native_event;
static infinirtEventStatus_t status;

/* The stream is emptied between bursts, off the clock, so that no call waits for room in it. */
#define TIMED(name, call)                                                                          \
    static double name(void *state, size_t repetitions) {                                          \
        enum { BURST = 256 };                                                                      \
        uint64_t spent = 0;                                                                        \
        for ((void)state; repetitions; gpu_wait()) {                                               \
            size_t burst = repetitions < BURST ? repetitions : BURST;                              \
            repetitions -= burst;                                                                  \
            uint64_t started = bench_now_ns();                                                     \
            while (burst--) {                                                                      \
                call;                                                                              \
            }                                                                                      \
            spent += bench_now_ns() - started;                                                     \
        }                                                                                          \
        return (double)spent;                                                                      \
    }

/* clang-format off */
#define CALLS(X) \
    X(StreamQuery, infinirtStreamQuery(gpu.stream, &status), DRIVER(cuStreamQuery(gpu.stream))) \
    X(StreamSynchronize, infinirtStreamSynchronize(gpu.stream), gpu_wait()) \
    X(EventRecord, infinirtEventRecord(our_event, gpu.stream), \
      DRIVER(cuEventRecord(native_event, gpu.stream))) \
    X(EventQuery, infinirtEventQuery(our_event, &status), DRIVER(cuEventQuery(native_event))) \
    X(StreamWaitEvent, infinirtStreamWaitEvent(gpu.stream, our_event), \
      DRIVER(cuStreamWaitEvent(gpu.stream, native_event, 0))) \
    X(MemsetAsync, infinirtMemsetAsync(words, 0, 4, gpu.stream), \
      DRIVER(cuMemsetD8Async((CUdeviceptr)words, 0, 4, gpu.stream))) \
    X(MemcpyAsync, infinirtMemcpyAsync(words, words + 4, 4, INFINIRT_MEMCPY_D2D, gpu.stream), \
      DRIVER(cuMemcpyDtoDAsync((CUdeviceptr)words, (CUdeviceptr)words + 4, 4, gpu.stream))) \
    X(LaunchKernel, add(gpu.axpb.ours, 0, words, 1, gpu.stream), add_natively(words, 1))
/* clang-format on */

#define DEFINE_SIDES(call, ours, native)                                                           \
    TIMED(our_##call, BENCH_OK(ours))                                                              \
    TIMED(native_##call, native)
CALLS(DEFINE_SIDES)

BENCH_GROUP(gpu_calls) {
    if (!gpu_open()) {
        return;
    }
    words = gpu_allocate(8);
    BENCH_OK(infinirtEventCreateWithFlags(&our_event, INFINIRT_EVENT_DISABLE_TIMING));
    DRIVER(cuEventCreate(&native_event, CU_EVENT_DISABLE_TIMING));
    our_EventRecord(NULL, 1);
    native_EventRecord(NULL, 1);
#define COMPARE(call, ours, native)                                                                \
    gpu_compare((bench_row){.name = #call, .max_extra_ns = 30},                                    \
                (bench_side){"infinirt", .timed = our_##call},                                     \
                (bench_side){"the driver", .timed = native_##call}, NULL);
    CALLS(COMPARE)
}
