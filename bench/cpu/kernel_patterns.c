/* Launches that defeat a simple rule for going parallel: costs that change with the arguments, and
 * serial gaps in which workers may fall asleep. Times are for one round of the pattern. */
#include "contenders.h"

typedef struct {
    bench_side heavy, light;
    size_t light_count;
    uint64_t gap_ns; /* of serial work before the launches, which is not timed */
} pattern;

static double time_pattern(void *state, size_t repetitions) {
    const pattern *self = state;
    uint64_t total_ns = 0;
    for (size_t i = 0; i < repetitions; i++) {
        uint64_t started = bench_now_ns();
        for (const uint64_t until = started + self->gap_ns; started < until;) {
            started = bench_now_ns();
        }
        self->heavy.run(self->heavy.state, 1);
        self->light.run(self->light.state, self->light_count);
        total_ns += bench_now_ns() - started;
    }
    return (double)total_ns;
}

/* Both launches are of one kernel, on one grid. */
static void compete(const char *name, double heavy_ns, double light_ns, size_t light_count,
                    uint64_t gap_ns) {
    if (!bench_wanted(name)) {
        return;
    }
    const size_t blocks = 16 * bench_threads();
    const bench_loop heavy = bench_make_loop(heavy_ns, blocks, false);
    const bench_loop light = bench_make_loop(light_ns, blocks, false);
    const bench_contender *contenders[BENCH_MAX_CONTENDERS];
    pattern patterns[BENCH_MAX_CONTENDERS];
    bench_side sides[BENCH_MAX_CONTENDERS];
    const size_t count = bench_contenders(BENCH_LOOP, contenders);
    for (size_t i = 0; i < count; i++) {
        patterns[i] =
            (pattern){bench_prepare(contenders[i], BENCH_LOOP, &heavy),
                      bench_prepare(contenders[i], BENCH_LOOP, &light), light_count, gap_ns};
        sides[i] = (bench_side){contenders[i]->name, NULL, &patterns[i],
                                patterns[i].heavy.run ? time_pattern : NULL};
    }
    bench_compare(&(bench_row){.name = name, .speedup = 1}, sides, count);
}

BENCH_GROUP(kernel_patterns) {
    compete("10 us, then 100 ns", 1e4, 100, 1, 0);
    compete("20 us, then 4 us", 2e4, 4e3, 1, 0);
    compete("20 us, then 10 of 100 ns", 2e4, 100, 10, 0);
    compete("100 us, then 10 of 100 ns", 1e5, 100, 10, 0);
    compete("1 ms, then 100 of 100 ns", 1e6, 100, 100, 0);
    compete("1 ms, then 2000 of 100 ns", 1e6, 100, 2000, 0);
    compete("10 us after a gap of 100 us", 1e4, 100, 0, 100000);
    compete("10 us after a gap of 1 ms", 1e4, 100, 0, 1000000);
    compete("50 us after a gap of 1 ms", 5e4, 100, 0, 1000000);
}
