/* What recording and planning cost as programs grow, and how tightly temporaries are placed. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

enum { READ = INFINIRT_ACCESS_READ, WRITE = INFINIRT_ACCESS_WRITE, CELL = 64, LARGEST = 1000000 };

static char *memory;
static uint64_t seed = 1;

static size_t draw(size_t bound) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 32) * bound >> 32;
}

static infiniStatus_t do_nothing(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    return INFINI_STATUS_SUCCESS;
}

static void launch(uint32_t flags, void *in, size_t in_size, void *out, size_t out_size) {
    infinirtOp_t op = {"op", do_nothing, NULL, flags};
    infinirtBuffer_t buffers[] = {{in, in_size, READ}, {out, out_size, WRITE}};
    BENCH_OK(infinirtLaunchOp(&op, buffers, 2, &in_size, sizeof in_size, NULL));
}

static void launch_cells(size_t in, size_t in_cells, size_t out, size_t out_cells) {
    launch(INFINIRT_OP_CONCURRENT, memory + CELL * in, CELL * in_cells, memory + CELL * out,
           CELL * out_cells);
}

static void chain(size_t count) {
    for (size_t i = 0; i < count; i++) {
        launch_cells(i, 1, i + 1, 1);
    }
}

static void layers(size_t count) {
    for (size_t i = 0; i < count; i++) {
        launch_cells(i % 9 == 8, i % 9 == 8 ? 8 : 1, (i + 1) % 9, 1);
    }
}

static void random_overlaps(size_t count) {
    for (size_t i = 0; i < count; i++) {
        launch_cells(draw(4096), 1 + draw(8), draw(4096), 1 + draw(8));
    }
}

static void wide_reads(size_t count) {
    for (size_t i = 0; i < count; i++) {
        launch_cells(0, i < count / 2 ? 0 : count / 2, i, 1);
    }
}

/* Each operation replaces one of `width` temporaries. Returns the most bytes live at once. */
static size_t churn_temps(size_t count, size_t width, bool heavy_tailed) {
    struct {
        void *ptr;
        size_t size;
    } kept[32] = {{0}};
    size_t live = 0;
    size_t peak = 0;
    for (size_t i = 0; i < count + width; i++) {
        size_t slot = i < count ? draw(width) : i - count;
        size_t size = i >= count     ? 0
                      : heavy_tailed ? CELL * (1 + draw(8)) << draw(7)
                                     : CELL * (1 + draw(64));
        void *made = NULL;
        BENCH_OK(infinirtMallocTemp(&made, size, NULL));
        launch(0, kept[slot].ptr, kept[slot].size, made, size);
        BENCH_OK(infinirtFreeAsync(kept[slot].ptr, NULL));
        peak = live + size > peak ? live + size : peak;
        live += size - kept[slot].size;
        kept[slot].ptr = made;
        kept[slot].size = size;
    }
    return peak;
}

static void temporaries(size_t count) { churn_temps(count, 3, false); }

/* Nothing orders one layer's zeroing after the layer before, so the planner has to. */
static void zeroed_scratch(size_t count) {
    enum { SCRATCH = 1 << 20 };
    for (size_t i = 0; i < count / 2; i++) {
        void *scratch = NULL;
        BENCH_OK(infinirtMallocTemp(&scratch, SCRATCH, NULL));
        launch(INFINIRT_OP_CONCURRENT, NULL, 0, scratch, SCRATCH);
        launch(INFINIRT_OP_CONCURRENT, scratch, SCRATCH, memory, CELL);
        BENCH_OK(infinirtFreeAsync(scratch, NULL));
    }
}

typedef struct {
    const char *name;
    void (*launch)(size_t count);
    size_t count;
} shape;

static infinirtRecording_t record(const shape *program) {
    infinirtRecording_t recording = NULL;
    BENCH_OK(infinirtRecordBegin(NULL));
    program->launch(program->count);
    BENCH_OK(infinirtRecordEnd(NULL, &recording));
    BENCH_OK(infinirtRecordingPrepare(recording, 0, NULL));
    return recording;
}

static void record_repeatedly(void *program, size_t repetitions) {
    while (repetitions--) {
        BENCH_OK(infinirtRecordingDestroy(record(program)));
    }
}

static double status_bytes(const char *field) {
    char text[4096] = "";
    FILE *status = fopen("/proc/self/status", "r");
    if (!status || !fread(text, 1, sizeof text - 1, status) || !strstr(text, field)) {
        bench_fail("cannot read %s from /proc/self/status", field);
    }
    fclose(status);
    return 1024 * strtod(strstr(text, field) + strlen(field), NULL);
}

static void report_peak_memory(const shape *program) {
    const char *name = bench_name("%s, 1000000: peak resident", program->name);
    if (!bench_wanted(name)) {
        return;
    }
    malloc_trim(0);
    FILE *reset = fopen("/proc/self/clear_refs", "w");
    if (!reset || fputs("5", reset) < 0 || fclose(reset) != 0) {
        bench_fail("cannot reset the peak resident size");
    }
    double before = status_bytes("VmRSS:");
    infinirtRecording_t recording = record(program);
    bench_report(name, (status_bytes("VmHWM:") - before) / LARGEST, "B/op", 300);
    BENCH_OK(infinirtRecordingDestroy(recording));
}

BENCH_GROUP(record) {
    /* Left to adapt, malloc would copy growing arrays where it otherwise remaps them, and the peak
     * would depend on the rows that ran before. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    BENCH_OK(infinirtMalloc((void **)&memory, (size_t)CELL * (LARGEST + 1)));
    shape shapes[] = {{"chain", chain, 0},
                      {"fork-join layers", layers, 0},
                      {"random overlaps", random_overlaps, 0},
                      {"wide reads", wide_reads, 0},
                      {"a temporary each", temporaries, 0},
                      {"zeroed scratch", zeroed_scratch, 0}};
    for (shape *program = shapes; program < shapes + sizeof shapes / sizeof *shapes; program++) {
        for (size_t count = LARGEST / 1000; count <= LARGEST; count *= 1000) {
            program->count = count;
            bench_compare(
                &(bench_row){.name = bench_name("%s, %zu: record and plan", program->name, count),
                             .per = (double)count,
                             .rounds = 3,
                             .no_pause = true,
                             .max_ns = 1000},
                &(bench_side){"infinirt", record_repeatedly, program, NULL}, 1);
        }
        report_peak_memory(program);
    }
}

BENCH_GROUP(placement) {
    enum { PROGRAMS = 300 };
    double worst = 0;
    double sum = 0;
    for (size_t i = 0; i < PROGRAMS; i++) {
        infinirtRecording_t recording = NULL;
        infinirtRecordingInfo_t info = {.struct_size = sizeof info};
        BENCH_OK(infinirtRecordBegin(NULL));
        size_t peak = churn_temps(20 + draw(500), 1 + draw(24), i % 2);
        BENCH_OK(infinirtRecordEnd(NULL, &recording));
        BENCH_OK(infinirtRecordingGetInfo(recording, &info));
        BENCH_OK(infinirtRecordingDestroy(recording));
        double ratio = (double)info.temp_bytes / (double)peak;
        worst = ratio > worst ? ratio : worst;
        sum += ratio;
    }
    bench_report("random chains: bytes over live peak, mean", sum / PROGRAMS, "x", 1.1);
    bench_report("random chains: bytes over live peak, worst", worst, "x", 1.1);
}
