/* The memory that the decode example takes: in all, and for its temporaries. */
#include <math.h>
#include <sys/resource.h>

#include "decode.h"

/* Experts are branches, which may not share memory as they do in program order. The library's bound
 * is their goal: twice the peak, or 1 MiB more than it. */
static void report_plan(const char *name, model *m, uint32_t rows, size_t temp_limit) {
    decoder *d = bench_decoder(m, &cpu_backend, rows, 1);
    d->temp_limit = temp_limit;
    bench_record(d, &d->predicting, rows);
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    BENCH_OK(infinirtRecordingGetInfo(d->predicting.recording, &info));
    double peak = (double)d->predicting.live_peak, bound = fmax(2, 1 + (1 << 20) / peak);
    bench_report(bench_name("%s, batch %u: temp_bytes over live peak", name, rows),
                 (double)info.temp_bytes / peak, "x",
                 temp_limit          ? 0
                 : m->config.experts ? bound
                                     : 1.1);
    bench_decoder_destroy(d);
}

static size_t held_bytes(void) {
    infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
    BENCH_OK(infinirtDeviceSynchronize());
    BENCH_OK(infinirtMemPoolGetStats(&stats));
    return stats.graph_held_bytes;
}

/* A bucket is the recording for one batch size, as a serving engine keeps them. */
static double held_by_buckets(model *m, const uint32_t *sizes, size_t count) {
    if (held_bytes() != 0) {
        bench_fail("earlier recordings still hold %zu bytes", held_bytes());
    }
    decoder *d = bench_decoder(m, &cpu_backend, DECODE_MOST_ROWS, 1);
    recorded_step buckets[DECODE_MOST_ROWS] = {0};
    for (size_t i = 0; i < count; i++) {
        bench_record(d, &buckets[i], sizes[i]);
        BENCH_OK(infinirtRecordingPrepare(buckets[i].recording, 0, d->queue.stream));
    }
    size_t held = held_bytes();
    for (size_t i = 0; i < count; i++) {
        BENCH_OK(infinirtRecordingDestroy(buckets[i].recording));
    }
    bench_decoder_destroy(d);
    return (double)held;
}

static void report_buckets(void) {
    /* A real vocabulary, so that the temporaries span many pages, and little else to compute. */
    model_config shape = config_small(1, 0);
    shape.vocab = 49152, shape.hidden = 16;
    model m;
    DECODE_OK(model_seed(&m, shape));
    enum { COUNT = DECODE_MOST_ROWS };
    uint32_t sizes[3][COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        sizes[0][i] = 1 + i;
        sizes[1][i] = COUNT - i;
        sizes[2][i] = 1 + (5 + 29 * i) % COUNT;
    }
    double largest = held_by_buckets(&m, sizes[1], 1);
    bench_report("the largest bucket alone", largest / (1 << 20), "MiB", 0);
    static const char *const orders[] = {"ascending", "descending", "shuffled"};
    for (size_t i = 0; i < 3; i++) {
        bench_report(bench_name("%d buckets, %s, over the largest", COUNT, orders[i]),
                     held_by_buckets(&m, sizes[i], COUNT) / largest, "x", 1.25);
    }
    model_free(&m);
}

/* Of the whole process, loading included, so it must come first. */
static void report_resident(model *m) {
    uint32_t tokens[DECODE_NEW_TOKENS];
    decoder *d = bench_decoder(m, &cpu_backend, 1, DECODE_LONG_PROMPT);
    DECODE_OK(decoder_run(d, DECODE_REPLAY, tokens));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    bench_report(bench_name("%s: peak resident over weights", bench_large_name()),
                 1024.0 * (double)usage.ru_maxrss / (double)m->stored_bytes, "x", 1.2);
    bench_decoder_destroy(d);
}

BENCH_GROUP(decode_memory) {
    DECODE_OK(cpu_backend.open());
    model m;
    bench_large_model(&m);
    report_resident(&m);
    report_plan(bench_large_name(), &m, 1, 0);
    model_free(&m);
    for (uint32_t experts = 0; experts <= 8; experts += 8) {
        DECODE_OK(model_seed(&m, config_small(4, experts)));
        report_plan(experts ? "8 experts" : "dense", &m, 1, 0);
        report_plan(experts ? "8 experts" : "dense", &m, 16, 0);
        model_free(&m);
    }
    bench_wide_experts(&m);
    report_plan("8 wide experts", &m, DECODE_WIDE_ROWS, 0);
    report_plan("8 wide experts, no limit", &m, DECODE_WIDE_ROWS, SIZE_MAX);
    model_free(&m);
    report_buckets();
}
