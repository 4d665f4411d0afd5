#include <taskflow/taskflow.hpp>
#include <vector>

#include "contenders.h"

namespace {

/* The caller only waits, so all the threads are workers. */
tf::Executor &executor() {
    static auto *made = new tf::Executor(bench_threads());
    return *made;
}

void *prepare_replay(const void *work) {
    executor();
    const auto &graph = *static_cast<const bench_graph *>(work);
    auto *flow = new tf::Taskflow;
    std::vector<tf::Task> tasks;
    for (const bench_node *node = graph.nodes; node < graph.nodes + graph.count; node++) {
        tasks.push_back(flow->emplace([node] { bench_run_node(node); }));
        for (size_t i = 0; i < node->args.input_count; i++) {
            tasks.back().succeed(tasks[node->inputs[i]]);
        }
    }
    return flow;
}

void run_replay(void *flow, size_t repetitions) {
    executor().run_n(*static_cast<tf::Taskflow *>(flow), repetitions).wait();
}

void *prepare_launch(const void *batch) {
    executor();
    return const_cast<void *>(batch);
}

void launch_batch(tf::Executor &pool, const void *batch) {
    for (size_t launched = 0; launched < *static_cast<const size_t *>(batch); launched++) {
        pool.silent_async([] {});
    }
}

void run_launch(void *batch, size_t repetitions) {
    for (size_t i = 0; i < repetitions; i++) {
        launch_batch(executor(), batch);
        executor().wait_for_all();
    }
}

/* A caller that keeps a CPU and spins sees a lone task end much sooner than one that sleeps. */
tf::Executor &smaller_executor() {
    static auto *made = new tf::Executor(bench_threads() - 1);
    return *made;
}

void *prepare_spinning(const void *batch) {
    return bench_threads() > 1 && smaller_executor().num_workers() ? const_cast<void *>(batch)
                                                                   : nullptr;
}

void run_spinning(void *batch, size_t repetitions) {
    tf::Executor &pool = smaller_executor();
    for (size_t i = 0; i < repetitions; i++) {
        launch_batch(pool, batch);
        while (pool.num_topologies() != 0) {
        }
    }
}

__attribute__((constructor)) void add_peers() {
    static bench_contender peer = {"Taskflow", {}}, spinning = {"Taskflow, spinning", {}};
    peer.methods[BENCH_REPLAY] = {prepare_replay, run_replay};
    peer.methods[BENCH_LAUNCH] = {prepare_launch, run_launch};
    spinning.methods[BENCH_LAUNCH] = {prepare_spinning, run_spinning};
    bench_add_peer(&peer);
    bench_add_peer(&spinning);
}

} // namespace
