/* What an event costs. Tracing cannot be switched off within a process, so the rows time whole
 * traced calls that do next to nothing else. */
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

static void make_calls(void *state, size_t repetitions) {
    (void)state;
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtStreamSynchronize(NULL));
    }
}

static infiniStatus_t do_nothing(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers;
    (void)args;
    (void)stream;
    return INFINI_STATUS_SUCCESS;
}

static void launch_ops(void *state, size_t repetitions) {
    (void)state;
    const infinirtOp_t op = {.name = "layers.17.attention.output", .run = do_nothing};
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtLaunchOp(&op, NULL, 0, NULL, 0, NULL));
    }
}

BENCH_GROUP(trace) {
    char path[] = "/tmp/infinirt-bench-trace-XXXXXX";
    int file = mkstemp(path);
    if (file < 0) {
        bench_fail("cannot create %s", path);
    }
    close(file);
    setenv("INFINI_RT_TRACE", path, 1);
    BENCH_OK(infinirtInit());
    unlink(path);

    bench_compare(&(bench_row){.name = "a call", .max_ns = 100, .no_pause = true},
                  &(bench_side){"infinirt", make_calls, NULL, NULL}, 1);
    /* Two events: the call and the operation. */
    bench_compare(
        &(bench_row){
            .name = "a named operation, per event", .per = 2, .max_ns = 100, .no_pause = true},
        &(bench_side){"infinirt", launch_ops, NULL, NULL}, 1);
}
