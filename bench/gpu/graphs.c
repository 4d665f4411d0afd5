/* Replay beside CUDA graphs that are captured by hand, and beside eager launches. */
#include "gpu.h"

enum { CHAIN = 1000, LANES = 8, LANE_STEPS = 25, WORD_STRIDE = 256 };

/* `steps` increments of each of `lanes` words, each after `spin_ns` in a kernel of one thread. */
typedef struct {
    size_t lanes, steps;
    uint64_t spin_ns;
    infinirtKernel_t kernel;
    uint32_t launch_flags;
    char *words;
    infinirtRecording_t recording;
    CUgraphExec graph;
} program;

typedef struct {
    const program *program;
    void (*launch)(const program *);
} contender;

static infiniStatus_t run_step(void *const *buffers, const void *args, infinirtStream_t stream) {
    const program *p = args;
    const infinirtLaunchConfig_t one_thread = {.grid = {1}};
    if (p->spin_ns) {
        BENCH_OK(infinirtLaunchKernel(gpu.spin.ours, &one_thread, &p->spin_ns, 8, stream));
    }
    return add(p->kernel, p->launch_flags, buffers[0], 1, stream);
}

static void launch_eagerly(const program *p) {
    uint64_t ns = p->spin_ns;
    for (size_t i = 0; i < p->steps * p->lanes; i++) {
        if (ns) {
            DRIVER(cuLaunchKernel(gpu.spin.native, 1, 1, 1, 1, 1, 1, 0, gpu.stream, (void *[]){&ns},
                                  NULL));
        }
        add_natively(p->words + i % p->lanes * WORD_STRIDE, 1);
    }
}

static void launch_graph(const program *p) { DRIVER(cuGraphLaunch(p->graph, gpu.stream)); }

static void replay(const program *p) { BENCH_OK(infinirtReplay(p->recording, gpu.stream)); }

static program build(program p) {
    const infinirtOp_t step = {"step", run_step, NULL,
                               INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT};
    p.words = gpu_allocate(p.lanes * WORD_STRIDE);
    BENCH_OK(infinirtRecordBegin(gpu.stream));
    for (size_t i = 0; i < p.steps * p.lanes; i++) {
        const infinirtBuffer_t word = {p.words + i % p.lanes * WORD_STRIDE, 4,
                                       INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE};
        BENCH_OK(infinirtLaunchOp(&step, &word, 1, &p, sizeof p, gpu.stream));
    }
    BENCH_OK(infinirtRecordEnd(gpu.stream, &p.recording));
    replay(&p);
    BENCH_OK(infinirtRecordingPrepare(p.recording, INFINIRT_PREPARE_STRICT, gpu.stream));

    CUgraph graph;
    DRIVER(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    launch_eagerly(&p);
    DRIVER(cuStreamEndCapture(gpu.stream, &graph));
    DRIVER(cuGraphInstantiateWithFlags(&p.graph, graph, 0));
    gpu_wait();
    return p;
}

static void launch(void *state, size_t repetitions) {
    const contender *c = state;
    while (repetitions--) {
        c->launch(c->program);
    }
}

static double host_time(void *state, size_t repetitions) {
    return gpu_host_time(&(bench_side){.run = launch, .state = state}, repetitions);
}

static double device_time(void *state, size_t repetitions) {
    static infinirtEvent_t start, end;
    float ms;
    if (!start) {
        BENCH_OK(infinirtEventCreate(&start));
        BENCH_OK(infinirtEventCreate(&end));
    }
    BENCH_OK(infinirtEventRecord(start, gpu.stream));
    launch(state, repetitions);
    BENCH_OK(infinirtEventRecord(end, gpu.stream));
    BENCH_OK(infinirtEventSynchronize(end));
    BENCH_OK(infinirtEventElapsedTime(&ms, start, end));
    return ms * 1e6;
}

static void verify_counts(const bench_side *side) {
    const program *p = ((const contender *)side->state)->program;
    BENCH_OK(infinirtMemset(p->words, 0, p->lanes * WORD_STRIDE));
    run_once(side);
    for (size_t lane = 0; lane < p->lanes; lane++) {
        uint32_t count = gpu_read(p->words + lane * WORD_STRIDE);
        if (count != p->steps) {
            bench_fail("%s made %u steps of %zu", side->name, count, p->steps);
        }
    }
}

static void compare(bench_row row, const program *p, void (*peer)(const program *),
                    double (*clock)(void *, size_t)) {
    const char *name = peer == launch_graph ? "a CUDA graph" : "eager launches";
    gpu_compare(row, (bench_side){"infinirt", NULL, &(contender){p, replay}, clock},
                (bench_side){name, NULL, &(contender){p, peer}, clock}, verify_counts);
}

BENCH_GROUP(gpu_graphs) {
    if (!gpu_open()) {
        return;
    }
    program chain = build((program){1, CHAIN, .kernel = gpu.axpb.ours});
    compare((bench_row){"1,000 tiny kernels, host time", .max_ns = 5000}, &chain, launch_graph,
            host_time);
    compare((bench_row){"1,000 tiny kernels, device time", .max_ratio = 1.02}, &chain, launch_graph,
            device_time);
    compare((bench_row){"1,000 tiny kernels, beside eager", .speedup = 1.5}, &chain, launch_eagerly,
            device_time);

    program lanes = build((program){LANES, LANE_STEPS, 5000, .kernel = gpu.axpb.ours});
    compare((bench_row){"8 chains of one-thread kernels, 5 us a step", .speedup = 2}, &lanes,
            launch_graph, device_time);

    const bench_row row = {"1,000 tiny kernels, dependent launch", .speedup = 1.3};
    if (gpu.properties.architecture_major < 9) {
        bench_skip(row.name, "it needs compute capability 9.0");
        return;
    }
    program overlapped = build((program){1, CHAIN, 0, gpu_load(dependent_ptx, "axpb_u32").ours,
                                         .launch_flags = INFINIRT_LAUNCH_DEPENDENT});
    compare(row, &overlapped, launch_graph, device_time);
}
