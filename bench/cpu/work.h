/* The work that every contender is given: arithmetic of a chosen duration. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include "harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A result, with cache lines to itself. */
typedef struct {
    uint64_t value;
    char padding[120];
} bench_cell;

/* Zeroed, and never freed. */
void *bench_allocate(size_t count, size_t size);

typedef struct {
    bench_cell *cells;
    uint32_t steps, extra_steps_per_block;
} bench_kernel_args;

void bench_kernel(const void *args, size_t first_block, size_t end_block);

typedef struct {
    bench_kernel_args args;
    size_t blocks;
    bool uneven; /* the cost of a block rises with its number, so peers should balance the load */
} bench_loop;

/* A launch of bench_kernel that takes `work_ns` on one thread. */
bench_loop bench_make_loop(double work_ns, size_t blocks, bool uneven);

enum { BENCH_MAX_INPUTS = 64 };

typedef struct {
    uint32_t steps, input_count;
} bench_node_args;

/* An operation that updates buffers[0] from the buffers after it, which are its inputs' results. */
typedef struct {
    infinirtOpFn_t run;
    void **buffers;
    bench_node_args args;
    const size_t *inputs; /* earlier nodes */
} bench_node;

typedef struct {
    bench_node *nodes;
    size_t count;
} bench_graph;

static inline void bench_run_node(const bench_node *node) {
    node->run(node->buffers, &node->args, NULL);
}

/* Each operation is one addition. */
bench_graph bench_make_chain(size_t length);
/* In each layer `width` operations of `op_ns` fork from one addition and join in the next. */
bench_graph bench_make_layers(size_t layers, size_t width, double op_ns);
/* Up to three inputs each from the `window` nodes before; costs spread evenly on a log scale. */
bench_graph bench_make_random(size_t count, size_t window, double least_ns, double most_ns);

/* Fails the run unless one repetition of `side` computes what running the nodes in order does. */
void bench_check_graph(const bench_graph *graph, const bench_side *side);

#ifdef __cplusplus
}
#endif

#endif
