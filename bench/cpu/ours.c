/* This library as a contender, through its public interface. */
#include "contenders.h"

infinirtStream_t bench_make_stream(bool non_blocking) {
    infinirtStream_t stream;
    BENCH_OK(
        infinirtStreamCreateWithFlags(&stream, non_blocking ? INFINIRT_STREAM_NON_BLOCKING : 0));
    return stream;
}

void bench_launch_graph(const bench_graph *graph, infinirtStream_t stream) {
    for (const bench_node *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        infinirtBuffer_t buffers[1 + BENCH_MAX_INPUTS];
        for (size_t i = 0; i <= node->args.input_count; i++) {
            buffers[i] = (infinirtBuffer_t){node->buffers[i], sizeof(uint64_t),
                                            INFINIRT_ACCESS_READ | (i ? 0 : INFINIRT_ACCESS_WRITE)};
        }
        const infinirtOp_t op = {"node", node->run, NULL, INFINIRT_OP_CONCURRENT};
        BENCH_OK(infinirtLaunchOp(&op, buffers, 1 + node->args.input_count, &node->args,
                                  sizeof node->args, stream));
    }
}

typedef struct {
    infinirtRecording_t recording;
    infinirtStream_t stream;
} replay_state;

static void *prepare_replay(const void *graph) {
    replay_state *state = bench_allocate(1, sizeof *state);
    state->stream = bench_make_stream(false);
    BENCH_OK(infinirtRecordBegin(state->stream));
    bench_launch_graph(graph, state->stream);
    BENCH_OK(infinirtRecordEnd(state->stream, &state->recording));
    BENCH_OK(infinirtRecordingPrepare(state->recording, 0, state->stream));
    return state;
}

static void run_replay(void *prepared, size_t repetitions) {
    const replay_state *state = prepared;
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtReplay(state->recording, state->stream));
    }
}

typedef struct {
    infinirtKernel_t kernel;
    infinirtStream_t stream;
    infinirtLaunchConfig_t config;
    bench_kernel_args args;
    size_t batch;
} launch_state;

static void *prepare_loop(const void *work) {
    const bench_loop *loop = work;
    launch_state *state = bench_allocate(1, sizeof *state);
    *state = (launch_state){.stream = bench_make_stream(false),
                            .config.grid = {(uint32_t)loop->blocks},
                            .args = loop->args};
    BENCH_OK(infinirtKernelCreateCpu(&state->kernel, "loop", bench_kernel));
    return state;
}

static inline void launch(const launch_state *state) {
    BENCH_OK(infinirtLaunchKernel(state->kernel, &state->config, &state->args, sizeof state->args,
                                  state->stream));
}

static void run_loop(void *prepared, size_t repetitions) {
    for (size_t i = 0; i < repetitions; i++) {
        launch(prepared);
    }
}

static void do_nothing(const void *args, size_t first_block, size_t end_block) {
    (void)args, (void)first_block, (void)end_block;
}

infinirtKernel_t bench_make_empty_kernel(void) {
    infinirtKernel_t kernel;
    BENCH_OK(infinirtKernelCreateCpu(&kernel, "empty", do_nothing));
    return kernel;
}

static void *prepare_launch(const void *batch) {
    launch_state *state = bench_allocate(1, sizeof *state);
    *state = (launch_state){.kernel = bench_make_empty_kernel(),
                            .stream = bench_make_stream(true),
                            .config.grid = {1},
                            .batch = *(const size_t *)batch};
    return state;
}

static void run_launch(void *prepared, size_t repetitions) {
    const launch_state *state = prepared;
    for (size_t i = 0; i < repetitions; i++) {
        run_loop(prepared, state->batch);
        BENCH_OK(infinirtStreamSynchronize(state->stream));
    }
}

const bench_contender bench_ours = {"infinirt",
                                    {[BENCH_REPLAY] = {prepare_replay, run_replay},
                                     [BENCH_LOOP] = {prepare_loop, run_loop},
                                     [BENCH_LAUNCH] = {prepare_launch, run_launch}}};
