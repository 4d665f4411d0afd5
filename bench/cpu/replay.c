/* Replaying graphs. Times are for one operation. */
#include "contenders.h"

static void compete(bench_row row, bench_graph graph) {
    row.per = (double)graph.count;
    bench_compete(&row, BENCH_REPLAY, &graph);
}

static void run_bare_loop(void *state, size_t repetitions) {
    const bench_graph graph = *(const bench_graph *)state;
    for (size_t i = 0; i < repetitions; i++) {
        for (const bench_node *node = graph.nodes; node < graph.nodes + graph.count; node++) {
            bench_run_node(node);
        }
    }
}

BENCH_GROUP(replay) {
    bench_graph chain = bench_make_chain(1000);
    compete((bench_row){.name = "chain of tiny operations", .speedup = 18}, chain);
    bench_compare(&(bench_row){.name = "chain, beside a loop of indirect calls",
                               .per = (double)chain.count,
                               .no_pause = true,
                               .max_ratio = 3},
                  (bench_side[]){bench_prepare(&bench_ours, BENCH_REPLAY, &chain),
                                 {"bare loop", run_bare_loop, &chain, NULL}},
                  2);
    compete((bench_row){.name = "p99, chain", .mode = BENCH_P99, .speedup = 1}, chain);

    const size_t width = bench_threads() < 16 ? 4 * bench_threads() : BENCH_MAX_INPUTS;
    compete((bench_row){.name = "fork-join, 50 ns operations", .speedup = 3},
            bench_make_layers(64, width, 50));
    compete((bench_row){.name = "fork-join, 50 ns operations, 64 wide"},
            bench_make_layers(16, 64, 50));
    compete((bench_row){.name = "fork-join, 1 us operations", .speedup = 1.3},
            bench_make_layers(64, width, 1e3));
    compete((bench_row){.name = "fork-join, 15 us operations", .speedup = 0.97},
            bench_make_layers(16, width, 15e3));

    compete((bench_row){.name = "random graph, 10 ns to 1 us"},
            bench_make_random(1000, 4 * width, 10, 1e3));
    compete((bench_row){.name = "random graph, 100 ns to 30 us"},
            bench_make_random(500, 4 * width, 100, 3e4));
    compete((bench_row){.name = "narrow random graph, 1 us to 100 us"},
            bench_make_random(200, width / 2, 1e3, 1e5));
}
