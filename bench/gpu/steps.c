/* Steps that change, and steps that repeat, beside the ways to write them with the driver alone. */
#include "gpu.h"

enum { CHAIN = 1000, CHANGED = 30, BODY = 10, PASSES = 100 };

static uint32_t *total, *passes_left; /* in device memory */
static uint32_t amount = 1;           /* what the changed kernels add; the others add 1 */
static infinirtRecording_t recording;
static CUgraphExec graph;

static infiniStatus_t run_add(void *const *buffers, const void *args, infinirtStream_t stream) {
    const uint32_t *fixed = args;
    return add(gpu.axpb.ours, 0, buffers[0], *fixed ? *fixed : *(uint32_t *)buffers[1], stream);
}

/* Adds `fixed` or, if that is 0, whatever `amount` holds at each replay. */
static void record_add(uint32_t *word, uint32_t fixed) {
    const infinirtOp_t op = {"add", run_add, NULL, INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT};
    const infinirtBuffer_t buffers[] = {
        {word, sizeof *word, INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE},
        {&amount, sizeof amount, INFINIRT_ACCESS_VALUE}};
    BENCH_OK(infinirtLaunchOp(&op, buffers, fixed ? 1 : 2, &fixed, sizeof fixed, gpu.stream));
}

static void end_and_prepare(uint32_t flags) {
    BENCH_OK(infinirtRecordEnd(gpu.stream, &recording));
    BENCH_OK(infinirtReplay(recording, gpu.stream));
    BENCH_OK(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT | flags, gpu.stream));
}

static CUgraph capture(void (*launch)(void *, size_t)) {
    CUgraph captured;
    DRIVER(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    launch(NULL, 1);
    DRIVER(cuStreamEndCapture(gpu.stream, &captured));
    return captured;
}

static void expect_total(const bench_side *side, uint32_t before, uint32_t added) {
    uint32_t found = gpu_read(total) - before;
    if (found != added) {
        bench_fail("%s added %u, not %u", side->name, found, added);
    }
}

/* The changed kernels are spread evenly along the chain. */
static bool is_changed(size_t kernel) { return kernel * CHANGED % CHAIN < CHANGED; }

static void replay_changed(void *state __attribute__((unused)), size_t repetitions) {
    while (repetitions--) {
        amount++;
        BENCH_OK(infinirtReplay(recording, gpu.stream));
    }
}

static void launch_changed(void *state __attribute__((unused)), size_t repetitions) {
    while (repetitions--) {
        amount++;
        for (size_t i = 0; i < CHAIN; i++) {
            add_natively(total, is_changed(i) ? amount : 1);
        }
    }
}

static void capture_and_update(void *state __attribute__((unused)), size_t repetitions) {
    while (repetitions--) {
        CUgraph captured = capture(launch_changed);
#if CUDA_VERSION >= 12000
        DRIVER(cuGraphExecUpdate(graph, captured, &(CUgraphExecUpdateResultInfo){0}));
#else
        DRIVER(
            cuGraphExecUpdate(graph, captured, &(CUgraphNode){0}, &(CUgraphExecUpdateResult){0}));
#endif
        DRIVER(cuGraphLaunch(graph, gpu.stream));
        DRIVER(cuGraphDestroy(captured));
    }
}

static void verify_changed(const bench_side *side) {
    uint32_t before = gpu_read(total);
    run_once(side);
    expect_total(side, before, CHAIN - CHANGED + CHANGED * amount);
}

static void compare_host_time(bench_row row, bench_side peer) {
    bench_side ours = {"infinirt", replay_changed, NULL, NULL};
    gpu_compare(row, (bench_side){ours.name, NULL, &ours, gpu_host_time},
                (bench_side){peer.name, NULL, &peer, gpu_host_time}, verify_changed);
}

BENCH_GROUP(gpu_patches) {
    if (!gpu_open()) {
        return;
    }
    total = gpu_allocate(sizeof *total);
    BENCH_OK(infinirtRecordBegin(gpu.stream));
    for (size_t i = 0; i < CHAIN; i++) {
        record_add(total, !is_changed(i));
    }
    end_and_prepare(INFINIRT_PREPARE_PATCH);
    DRIVER(cuGraphInstantiateWithFlags(&graph, capture(launch_changed), 0));

    compare_host_time((bench_row){"30 of 1,000 changed, beside eager", .speedup = 5},
                      (bench_side){"eager launches", .run = launch_changed});
    compare_host_time((bench_row){"30 of 1,000 changed, beside a new capture", .speedup = 3},
                      (bench_side){"a whole-graph update", .run = capture_and_update});
    /* A plain replay takes 6. */
    gpu_count_calls("30 of 1,000 changed, driver calls", (bench_side){.run = replay_changed},
                    6 + 15 * CHANGED);
}

/* Each pass counts `passes_left` down, which is how the loop ends. */
static void launch_pass(void *state __attribute__((unused)), size_t repetitions) {
    while (repetitions--) {
        for (size_t i = 1; i < BODY; i++) {
            add_natively(total, 1);
        }
        add_natively(passes_left, UINT32_MAX);
    }
}

static void loop_on_device(void *state __attribute__((unused)), size_t repetitions) {
    for (; repetitions--; gpu_wait()) {
        add_natively(passes_left, PASSES);
        BENCH_OK(infinirtReplayWhile(recording, passes_left, 2 * PASSES, gpu.stream));
    }
}

static void loop_on_host(void *state __attribute__((unused)), size_t repetitions) {
    while (repetitions--) {
        add_natively(passes_left, PASSES);
        do {
            DRIVER(cuGraphLaunch(graph, gpu.stream));
        } while (gpu_read(passes_left));
    }
}

static void verify_passes(const bench_side *side) {
    uint32_t before = gpu_read(total);
    run_once(side);
    expect_total(side, before, PASSES * (BODY - 1));
}

BENCH_GROUP(gpu_loops) {
    if (!gpu_open()) {
        return;
    }
    total = gpu_allocate(sizeof *total);
    passes_left = gpu_allocate(sizeof *passes_left);
    add_natively(passes_left, 1); /* for the replay that comes before the prepare */
    BENCH_OK(infinirtRecordBegin(gpu.stream));
    for (size_t i = 1; i < BODY; i++) {
        record_add(total, 1);
    }
    record_add(passes_left, UINT32_MAX);
    end_and_prepare(0);
    DRIVER(cuGraphInstantiateWithFlags(&graph, capture(launch_pass), 0));

    bench_side ours = {"infinirt", .run = loop_on_device};
    gpu_compare((bench_row){"100 passes of 10 tiny kernels, a pass", .per = PASSES, .speedup = 1},
                ours, (bench_side){"the host reads the flag", .run = loop_on_host}, verify_passes);
    gpu_count_calls("100 passes of 10 tiny kernels, driver calls", ours, 0);
}
