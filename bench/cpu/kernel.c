/* Parallel kernels on a plain stream. */
#include "contenders.h"

static void compete(bench_row row, double work_ns, size_t blocks, bool uneven) {
    if (bench_wanted(row.name)) {
        bench_loop loop = bench_make_loop(work_ns, blocks, uneven);
        bench_compete(&row, BENCH_LOOP, &loop);
    }
}

BENCH_GROUP(kernel) {
    const size_t blocks = 32 * bench_threads();
    compete((bench_row){.name = "30 ns of work", .speedup = 20}, 30, 8, false);
    compete((bench_row){.name = "200 ns of work", .speedup = 2.5}, 200, 16, false);
    compete((bench_row){.name = "1 us of work"}, 1e3, 32, false);
    compete((bench_row){.name = "4 us of work", .speedup = 1}, 4e3, blocks, false);
    compete((bench_row){.name = "20 us of work", .speedup = 1}, 2e4, blocks, false);
    compete((bench_row){.name = "200 us of work", .speedup = 1}, 2e5, blocks, false);
    compete((bench_row){.name = "4 ms of work", .speedup = 1}, 4e6, blocks, false);
    compete((bench_row){.name = "20 us, uneven blocks", .speedup = 1}, 2e4, blocks, true);
    compete((bench_row){.name = "1 ms, uneven blocks", .speedup = 1}, 1e6, blocks, true);
    compete((bench_row){.name = "p99, 200 ns of work", .mode = BENCH_P99, .speedup = 1}, 200, 16,
            false);
    compete((bench_row){.name = "p99, 20 us of work", .mode = BENCH_P99, .speedup = 1}, 2e4, blocks,
            false);
}
