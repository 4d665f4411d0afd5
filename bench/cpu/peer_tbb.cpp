#include <deque>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <vector>

#include "contenders.h"

namespace {

namespace flow = oneapi::tbb::flow;
using Node = flow::continue_node<flow::continue_msg>;

struct Replay {
    flow::graph graph;
    std::deque<Node> nodes;
    std::vector<Node *> roots;
};

void *prepare(const void *work) {
    using oneapi::tbb::global_control;
    static const global_control threads(global_control::max_allowed_parallelism, bench_threads());
    const auto &graph = *static_cast<const bench_graph *>(work);
    auto *replay = new Replay;
    for (const bench_node *node = graph.nodes; node < graph.nodes + graph.count; node++) {
        Node &added = replay->nodes.emplace_back(
            replay->graph, [node](const flow::continue_msg &) { bench_run_node(node); });
        for (size_t i = 0; i < node->args.input_count; i++) {
            flow::make_edge(replay->nodes[node->inputs[i]], added);
        }
        if (node->args.input_count == 0) {
            replay->roots.push_back(&added);
        }
    }
    return replay;
}

void run(void *prepared, size_t repetitions) {
    auto &replay = *static_cast<Replay *>(prepared);
    for (size_t i = 0; i < repetitions; i++) {
        for (Node *root : replay.roots) {
            root->try_put({});
        }
        replay.graph.wait_for_all();
    }
}

__attribute__((constructor)) void add_peer() {
    static bench_contender peer = {"oneTBB", {}};
    peer.methods[BENCH_REPLAY] = {prepare, run};
    bench_add_peer(&peer);
}

} // namespace
