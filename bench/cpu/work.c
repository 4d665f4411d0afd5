#include "work.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void *bench_allocate(size_t count, size_t size) {
    size_t bytes = (count * size / sizeof(bench_cell) + 1) * sizeof(bench_cell);
    void *memory = aligned_alloc(sizeof(bench_cell), bytes);
    if (!memory) {
        bench_fail("out of memory");
    }
    return memset(memory, 0, bytes);
}

/* Each step waits for the one before. */
static inline uint64_t churn(uint64_t value, uint32_t steps) {
    for (uint32_t i = 0; i < steps; i++) {
        value = value * 0x9e3779b97f4a7c15U + 1;
        __asm__("" : "+r"(value));
    }
    return value;
}

__attribute__((noinline)) void bench_kernel(const void *args, size_t first_block,
                                            size_t end_block) {
    const bench_kernel_args kernel = *(const bench_kernel_args *)args;
    for (size_t block = first_block; block < end_block; block++) {
        uint32_t steps = kernel.steps + (uint32_t)block * kernel.extra_steps_per_block;
        kernel.cells[block].value = churn(kernel.cells[block].value, steps);
    }
}

/* The least of several timings, since anything else on the machine only adds to them. */
static double time_loop(const bench_loop *loop, size_t repetitions) {
    double best_ns = INFINITY;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t started = bench_now_ns();
        for (size_t i = 0; i < repetitions; i++) {
            bench_kernel(&loop->args, 0, loop->blocks);
        }
        best_ns = fmin(best_ns, (double)(bench_now_ns() - started) / (double)repetitions);
    }
    return best_ns;
}

bench_loop bench_make_loop(double work_ns, size_t blocks, bool uneven) {
    bench_loop loop = {{bench_allocate(blocks, sizeof(bench_cell)), 1, uneven}, blocks, uneven};
    uint32_t *scale = uneven ? &loop.args.extra_steps_per_block : &loop.args.steps;
    for (int pass = 0; pass < 8; pass++) {
        double measured_ns = time_loop(&loop, (size_t)(20000 / work_ns) + 1);
        *scale = (uint32_t)fmax(1, round(*scale * work_ns / measured_ns));
    }
    return loop;
}

static infiniStatus_t add(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)args, (void)stream;
    *(uint64_t *)buffers[0] = *(const uint64_t *)buffers[1] + 1;
    return INFINI_STATUS_SUCCESS;
}

static infiniStatus_t compute(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)stream;
    const bench_node_args *node = args;
    uint64_t sum = 1;
    for (uint32_t i = 0; i <= node->input_count; i++) {
        sum += *(const uint64_t *)buffers[i];
    }
    *(uint64_t *)buffers[0] = churn(sum, node->steps);
    return INFINI_STATUS_SUCCESS;
}

typedef struct {
    bench_graph graph;
    bench_cell *cells;
    void **free_pointers;
} builder;

static builder start_graph(size_t capacity, size_t total_inputs) {
    return (builder){{bench_allocate(capacity, sizeof(bench_node)), 0},
                     bench_allocate(capacity, sizeof(bench_cell)),
                     bench_allocate(capacity + total_inputs, sizeof(void *))};
}

static size_t add_node(builder *made, uint32_t steps, const size_t *inputs, size_t input_count) {
    size_t index = made->graph.count++;
    size_t *kept = bench_allocate(input_count, sizeof *kept);
    void **buffers = made->free_pointers;
    made->free_pointers += 1 + input_count;
    buffers[0] = &made->cells[index];
    for (size_t i = 0; i < input_count; i++) {
        kept[i] = inputs[i];
        buffers[1 + i] = &made->cells[inputs[i]];
    }
    made->graph.nodes[index] = (bench_node){
        !steps && input_count == 1 ? add : compute, buffers, {steps, (uint32_t)input_count}, kept};
    return index;
}

bench_graph bench_make_chain(size_t length) {
    builder made = start_graph(length, length);
    for (size_t last = add_node(&made, 0, NULL, 0); last + 1 < length;) {
        last = add_node(&made, 0, &last, 1);
    }
    return made.graph;
}

bench_graph bench_make_layers(size_t layers, size_t width, double op_ns) {
    const uint32_t steps = bench_make_loop(op_ns * (double)width, width, false).args.steps;
    builder made = start_graph(1 + layers * (width + 1), 2 * layers * width);
    size_t fork = add_node(&made, 0, NULL, 0);
    for (size_t layer = 0; layer < layers; layer++) {
        size_t branches[BENCH_MAX_INPUTS];
        for (size_t i = 0; i < width; i++) {
            branches[i] = add_node(&made, steps, &fork, 1);
        }
        fork = add_node(&made, 0, branches, width);
    }
    return made.graph;
}

bench_graph bench_make_random(size_t count, size_t window, double least_ns, double most_ns) {
    const double steps_per_ns = bench_make_loop(10000, 1, false).args.steps / 10000.0;
    unsigned short seed[3] = {1, 2, 3};
    builder made = start_graph(count, 3 * count);
    for (size_t index = 0; index < count; index++) {
        size_t inputs[3], input_count = 0;
        for (size_t back = 0; input_count < 3; input_count++) {
            back += 1 + (size_t)nrand48(seed) % window;
            if (back > index || back > window) {
                break;
            }
            inputs[input_count] = index - back;
        }
        double op_ns = least_ns * pow(most_ns / least_ns, erand48(seed));
        add_node(&made, (uint32_t)(op_ns * steps_per_ns), inputs, input_count);
    }
    return made.graph;
}

/* Sums up the results, and clears them. */
static uint64_t take_results(const bench_graph *graph) {
    uint64_t digest = 0;
    for (size_t i = 0; i < graph->count; i++) {
        uint64_t *result = graph->nodes[i].buffers[0];
        digest = churn(digest ^ *result, 1);
        *result = 0;
    }
    return digest;
}

void bench_check_graph(const bench_graph *graph, const bench_side *side) {
    take_results(graph);
    for (size_t i = 0; i < graph->count; i++) {
        bench_run_node(&graph->nodes[i]);
    }
    uint64_t expected = take_results(graph);
    side->run(side->state, 1);
    if (take_results(graph) != expected) {
        bench_fail("%s computed a graph wrongly", side->name);
    }
}
