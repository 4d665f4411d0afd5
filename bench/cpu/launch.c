/* Launching empty tasks on a non-blocking stream. The time includes running them. */
#include <stdatomic.h>

#include "contenders.h"

/* The time until a worker has run a launch that nobody waits for through the library. */
static void set_flag(void *flag) { atomic_store((atomic_bool *)flag, true); }

static void launch_and_watch(void *stream, size_t repetitions) {
    static atomic_bool done;
    for (size_t i = 0; i < repetitions; i++) {
        done = false;
        BENCH_OK(infinirtLaunchHostFunc(set_flag, &done, stream));
        while (!done) {
        }
    }
}

BENCH_GROUP(launch) {
    static const size_t many = 2000, one = 1;
    bench_compete(
        &(bench_row){.name = "on a non-blocking stream", .per = (double)many, .speedup = 20},
        BENCH_LAUNCH, &many);
    bench_compete(&(bench_row){.name = "and synchronise", .speedup = 30}, BENCH_LAUNCH, &one);
    bench_compete(&(bench_row){.name = "p99, and synchronise", .mode = BENCH_P99, .speedup = 1},
                  BENCH_LAUNCH, &one);
    bench_compare(&(bench_row){.name = "until a worker has run it"},
                  &(bench_side){"infinirt", launch_and_watch, bench_make_stream(true), NULL}, 1);
}
