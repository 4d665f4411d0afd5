/* A step of the decode example by replay, beside the same kernels under OpenMP and beside eager
 * launches. Every side first decodes the same tokens, then repeats the step at the last position.
 */
#include <stdatomic.h>
#include <string.h>

#include "decode.h"

typedef struct {
    infinirtCpuKernelFn_t fn;
    uint32_t blocks;
    kernel_args args;
} call;

/* The peers run a flat list of the step's kernels, with no call to the runtime. It is noted down
 * from one replay, whose temporaries stay where they are while the recording lives. */
static call calls[1 << 15];
static atomic_size_t call_count;

static infiniStatus_t note_call(kernel_id kernel, uint32_t blocks, const kernel_args *args,
                                infinirtStream_t stream __attribute__((unused))) {
    size_t index = call_count++;
    if (index >= sizeof calls / sizeof *calls) {
        return INFINI_STATUS_INSUFFICIENT_WORKSPACE;
    }
    calls[index] = (call){cpu_kernels()[kernel], blocks, *args};
    return INFINI_STATUS_SUCCESS;
}

static void one_thread(const call *c) { c->fn(&c->args, 0, c->blocks); }

#ifdef _OPENMP
#include <omp.h>

static void openmp_static(const call *c) {
#pragma omp parallel
    {
        size_t thread = (size_t)omp_get_thread_num(), threads = (size_t)omp_get_num_threads();
        c->fn(&c->args, c->blocks * thread / threads, c->blocks * (thread + 1) / threads);
    }
}

static void openmp_dynamic(const call *c) {
    size_t parts = 4 * (size_t)omp_get_max_threads();
#pragma omp parallel for schedule(dynamic)
    for (size_t part = 0; part < parts; part++) {
        c->fn(&c->args, c->blocks * part / parts, c->blocks * (part + 1) / parts);
    }
}
#else
static void (*const openmp_static)(const call *c), (*const openmp_dynamic)(const call *c);
#endif

typedef struct {
    void (*run)(const call *c);
} peer;

static void run_peer(void *state, size_t steps) {
    const peer *p = state;
    while (steps--) {
        for (const call *c = calls, *end = calls + call_count; c < end; c++) {
            (c->blocks > 1 ? p->run : one_thread)(c);
        }
    }
}

static void run_replay(void *state, size_t steps) {
    decoder *d = state;
    while (steps--) {
        BENCH_OK(infinirtReplay(d->predicting.recording, d->queue.stream));
    }
}

static void run_eager(void *state, size_t steps) {
    decoder *d = state;
    while (steps--) {
        DECODE_OK(step_launch(&d->queue, d->model, &d->state, d->predicting.shape));
    }
}

static bench_side checked_peer(const char *name, decoder *d, peer *p, const uint32_t *expected) {
    static uint32_t tokens[DECODE_MOST_ROWS * DECODE_NEW_TOKENS];
    if (!p->run) {
        return (bench_side){.name = name};
    }
    DECODE_OK(decoder_rewind(d));
    run_peer(p, DECODE_NEW_TOKENS);
    DECODE_OK(decoder_fetch(d, tokens));
    if (memcmp(tokens, expected, sizeof *tokens * d->count * DECODE_NEW_TOKENS) != 0) {
        bench_fail("a peer gave other tokens than the replay");
    }
    return (bench_side){name, run_peer, p, NULL};
}

static void compare(const char *name, model *m, uint32_t rows, double speedup) {
    static const backend noting = {.launch = note_call};
    static uint32_t tokens[DECODE_MOST_ROWS * DECODE_NEW_TOKENS];
    decoder *ours = bench_decoder(m, &cpu_backend, rows, 1);
    decoder *theirs = bench_decoder(m, &noting, rows, 1);
    DECODE_OK(decoder_run(ours, DECODE_REPLAY, tokens));
    call_count = 0;
    bench_record(theirs, &theirs->predicting, rows);
    peer split = {openmp_static}, shared = {openmp_dynamic}, serial = {one_thread};

    bench_side replay = {"replay", run_replay, ours, NULL};
    bench_compare(&(bench_row){.name = bench_name("%s: step", name), .speedup = speedup},
                  (bench_side[]){replay, checked_peer("OpenMP static", theirs, &split, tokens),
                                 checked_peer("OpenMP dynamic", theirs, &shared, tokens),
                                 checked_peer("one thread", theirs, &serial, tokens)},
                  4);
    bench_compare(&(bench_row){.name = bench_name("%s: against eager", name), .no_pause = true},
                  (bench_side[]){replay, {"eager", run_eager, ours, NULL}}, 2);
    bench_decoder_destroy(ours);
    bench_decoder_destroy(theirs);
}

static void compare_small(const char *name, uint32_t experts, uint32_t rows) {
    model m;
    DECODE_OK(model_seed(&m, config_small(4, experts)));
    compare(name, &m, rows, 0);
    model_free(&m);
}

/* The order that keeps temporaries within their bound should cost the experts little. */
static void compare_limits(const char *name, model *m, uint32_t rows) {
    static uint32_t tokens[2][DECODE_MOST_ROWS * DECODE_NEW_TOKENS];
    decoder *bounded = bench_decoder(m, &cpu_backend, rows, 1);
    decoder *unbounded = bench_decoder(m, &cpu_backend, rows, 1);
    unbounded->temp_limit = SIZE_MAX;
    DECODE_OK(decoder_run(bounded, DECODE_REPLAY, tokens[0]) &&
              decoder_run(unbounded, DECODE_REPLAY, tokens[1]));
    if (memcmp(tokens[0], tokens[1], sizeof *tokens) != 0) {
        bench_fail("the limit on temporaries changed the tokens");
    }
    bench_side replay = {"replay", run_replay, bounded, NULL};
    bench_compare(&(bench_row){.name = bench_name("%s: against eager", name), .no_pause = true},
                  (bench_side[]){replay, {"eager", run_eager, bounded, NULL}}, 2);
    bench_compare(&(bench_row){.name = bench_name("%s: against unbounded temporaries", name),
                               .no_pause = true,
                               .rounds = 31,
                               .speedup = 0.95},
                  (bench_side[]){replay, {"no limit", run_replay, unbounded, NULL}}, 2);
    bench_decoder_destroy(bounded);
    bench_decoder_destroy(unbounded);
}

BENCH_GROUP(decode_small) {
    DECODE_OK(cpu_backend.open());
    compare_small("dense", 0, 1);
    compare_small("8 experts", 8, 1);
    compare_small("8 experts, batch 16", 8, 16);
    model m;
    bench_wide_experts(&m);
    compare_limits(bench_name("8 wide experts, batch %d", DECODE_WIDE_ROWS), &m, DECODE_WIDE_ROWS);
    model_free(&m);
}

/* The machine's read bandwidth: one launch that loads a word of each cache line and computes
 * nothing. Each thread reads `streams` places side by side, since that decides what it gets. */
typedef struct {
    const uint64_t *words;
    size_t bytes, streams;
    infinirtKernel_t kernel;
} reader;

enum { READ_BLOCKS = 256, LINE_WORDS = 8 };

static void read_lines(const void *args, size_t first, size_t end) {
    const reader *r = args;
    size_t block = PIECES(r->bytes / sizeof *r->words, READ_BLOCKS * r->streams);
    uint64_t sum = 0;
    for (size_t i = first * block; i < end * block; i += LINE_WORDS) {
        for (size_t stream = 0; stream < r->streams; stream++) {
            sum += r->words[stream * READ_BLOCKS * block + i];
        }
    }
    __asm__ volatile("" : : "r"(sum));
}

static void run_reader(void *state, size_t passes) {
    const reader *r = state;
    const infinirtLaunchConfig_t config = {.grid = {READ_BLOCKS}};
    while (passes--) {
        BENCH_OK(infinirtLaunchKernel(r->kernel, &config, r, sizeof *r, NULL));
    }
}

/* A step reads every weight once, but only one row of an embedding that is not also the head. */
static void compare_with_bandwidth(model *m) {
    size_t bytes = m->stored_bytes - (m->config.tied ? 0 : matrix_bytes(m->embedding));
    size_t count = bytes / sizeof(uint64_t) + (size_t)8 * READ_BLOCKS;
    uint64_t *words;
    infinirtKernel_t kernel;
    BENCH_OK(infinirtMalloc((void **)&words, count * sizeof *words));
    BENCH_OK(infinirtKernelCreateCpu(&kernel, "read_lines", read_lines));
    for (size_t i = 0; i < count; i++) {
        words[i] = i; /* a hypervisor may merge pages that are equal */
    }
    uint32_t tokens[DECODE_NEW_TOKENS];
    decoder *d = bench_decoder(m, &cpu_backend, 1, 1);
    DECODE_OK(decoder_run(d, DECODE_REPLAY, tokens));
    bench_compare(
        &(bench_row){.name = bench_name("%s: step, beside the read bandwidth", bench_large_name()),
                     .rounds = 41,
                     .no_pause = true,
                     .speedup = 0.8},
        (bench_side[]){{"replay", run_replay, d, NULL},
                       {"1 stream", run_reader, &(reader){words, bytes, 1, kernel}, NULL},
                       {"4 streams", run_reader, &(reader){words, bytes, 4, kernel}, NULL},
                       {"8 streams", run_reader, &(reader){words, bytes, 8, kernel}, NULL}},
        4);
    bench_decoder_destroy(d);
    BENCH_OK(infinirtKernelDestroy(kernel));
    BENCH_OK(infinirtFree(words));
}

static void run_prompt(void *state, size_t prompts) {
    while (prompts--) {
        DECODE_OK(decoder_rewind(state) && decoder_feed(state, DECODE_REPLAY));
    }
}

/* The last token of a prompt is not fed, so it has one more. */
static void time_prompt(model *m) {
    decoder *d = bench_decoder(m, &cpu_backend, 1, DECODE_LONG_PROMPT + 1);
    bench_compare(&(bench_row){.name = bench_name("%s: a token of a prompt of %d",
                                                  bench_large_name(), DECODE_LONG_PROMPT),
                               .per = DECODE_LONG_PROMPT,
                               .rounds = 3},
                  &(bench_side){"replay", run_prompt, d, NULL}, 1);
    bench_decoder_destroy(d);
}

BENCH_GROUP(decode_large) {
    DECODE_OK(cpu_backend.open());
    model m;
    bench_large_model(&m);
    compare(bench_large_name(), &m, 1, 1);
    compare_with_bandwidth(&m);
    time_prompt(&m);
    model_free(&m);
}
