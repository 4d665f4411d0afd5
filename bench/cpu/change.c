/* Steps that change between replays, and steps made of steps. Times are for one operation. */
#include "contenders.h"

enum { CELL = 64, VALUE_EVERY = 16, ADDRESSES = 4096 };

/* A chain in which operation i reads cell i and writes cell i + 1, and one in 16 has a value. */
typedef struct {
    size_t count;
    bool resizes, uses_temps;
    uint64_t *values;
    char *cells, *spare;
    infinirtBinding_t binding;
    size_t turn;
    infinirtStream_t stream;
    infinirtRecording_t recording;
} step;

static infiniStatus_t add(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)stream;
    *(uint64_t *)buffers[0] = *(const uint64_t *)buffers[1] + *(const uint64_t *)args;
    return INFINI_STATUS_SUCCESS;
}

static infiniStatus_t add_value(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)args;
    return add(buffers, buffers[2], stream);
}

static void launch(step *s, bool with_values) {
    static const infinirtOp_t ops[] = {{"add", add, NULL, INFINIRT_OP_CONCURRENT},
                                       {"add value", add_value, NULL, INFINIRT_OP_CONCURRENT}};
    const size_t size = s->resizes ? sizeof(uint64_t) * (1 + s->turn++ % 8) : sizeof(uint64_t);
    void *in = s->cells;
    for (uint64_t i = 0; i < s->count; i++) {
        const bool has_value = with_values && i % VALUE_EVERY == 0;
        infinirtBuffer_t buffers[] = {
            {s->cells + CELL * (i + 1), size, INFINIRT_ACCESS_WRITE},
            {in, size, INFINIRT_ACCESS_READ},
            {&s->values[i / VALUE_EVERY], sizeof *s->values, INFINIRT_ACCESS_VALUE}};
        if (s->uses_temps && i % 2 == 0) {
            BENCH_OK(infinirtMallocTemp(&buffers[0].ptr, size * CELL, s->stream));
        }
        BENCH_OK(
            infinirtLaunchOp(&ops[has_value], buffers, 2 + has_value, &i, sizeof i, s->stream));
        if (s->uses_temps && i % 2) {
            BENCH_OK(infinirtFreeAsync(in, s->stream));
        }
        in = buffers[0].ptr;
    }
}

static step *new_step(step settings, bool with_values) {
    step *s = bench_allocate(1, sizeof *s);
    *s = settings;
    s->values = bench_allocate(s->count / VALUE_EVERY + 1, sizeof *s->values);
    s->stream = bench_make_stream(false);
    BENCH_OK(infinirtMalloc((void **)&s->cells, CELL * (s->count + 1)));
    BENCH_OK(infinirtMalloc((void **)&s->spare, CELL * (s->count + 1 + ADDRESSES)));
    BENCH_OK(infinirtMemset(s->spare, 0, CELL * (s->count + 1 + ADDRESSES)));
    BENCH_OK(infinirtMemset(s->cells, 0, CELL));
    BENCH_OK(infinirtRecordBegin(s->stream));
    launch(s, with_values);
    BENCH_OK(infinirtRecordEnd(s->stream, &s->recording));
    return s;
}

static void replay(void *state, size_t repetitions) {
    const step *s = state;
    while (repetitions--) {
        BENCH_OK(infinirtReplay(s->recording, s->stream));
    }
}

static void replay_new_values(void *state, size_t repetitions) {
    step *s = state;
    while (repetitions--) {
        for (size_t i = 0; i <= s->count / VALUE_EVERY; i++) {
            s->values[i] = repetitions;
        }
        BENCH_OK(infinirtReplay(s->recording, s->stream));
    }
}

/* More addresses than a recording remembers, so that each set is new to it. */
static void replay_new_address(void *state, size_t repetitions) {
    step *s = state;
    while (repetitions--) {
        s->binding.actual = s->spare + CELL * (s->turn++ % ADDRESSES);
        BENCH_OK(infinirtReplayWith(s->recording, &s->binding, 1, s->stream));
    }
}

static void run_eagerly(void *state, size_t repetitions) {
    while (repetitions--) {
        launch(state, false);
    }
}

static void record_again(void *state, size_t repetitions) {
    step *s = state;
    while (repetitions--) {
        BENCH_OK(infinirtRecordBegin(s->stream));
        launch(s, false);
        BENCH_OK(infinirtRecordUpdate(s->stream, s->recording));
        BENCH_OK(infinirtReplay(s->recording, s->stream));
    }
}

static void compare(const char *what, step *s, double max_ratio, bench_side ours,
                    bench_side other) {
    bench_compare(&(bench_row){.name = bench_name("%zu operations, %s", s->count, what),
                               .per = (double)s->count,
                               .no_pause = true,
                               .max_ratio = max_ratio},
                  (bench_side[]){ours, other}, 2);
}

/* The peers replay a chain of the same length in which nothing changes. */
static void compare_with_peers(const char *what, step *s, bench_side ours) {
    const bench_row row = {.name =
                               bench_name("%zu operations, %s, beside task graphs", s->count, what),
                           .per = (double)s->count,
                           .speedup = 10};
    if (!bench_wanted(row.name)) {
        return;
    }
    const bench_contender *contenders[BENCH_MAX_CONTENDERS];
    bench_side sides[BENCH_MAX_CONTENDERS] = {ours};
    bench_graph *chain = bench_allocate(1, sizeof *chain);
    *chain = bench_make_chain(s->count);
    size_t count = bench_contenders(BENCH_REPLAY, contenders);
    for (size_t i = 1; i < count; i++) {
        sides[i] = bench_prepare(contenders[i], BENCH_REPLAY, chain);
    }
    bench_compare(&row, sides, count);
}

static void compare_recording_again(const char *what, step settings, double max_ratio) {
    step *s = new_step(settings, false);
    compare(what, s, max_ratio, (bench_side){"infinirt", record_again, s, NULL},
            (bench_side){"eager", run_eagerly, s, NULL});
}

BENCH_GROUP(change) {
    for (size_t count = 100; count <= 10000; count *= 10) {
        step *plain = new_step((step){.count = count}, false);
        step *valued = new_step((step){.count = count}, true);
        step *bound = new_step((step){.count = count}, false);
        const bench_side unchanged = {"plain replay", replay, plain, NULL};
        const bench_side new_values = {"infinirt", replay_new_values, valued, NULL};
        const bench_side new_address = {"infinirt", replay_new_address, bound, NULL};
        compare("new values", valued, 1.5, new_values, unchanged);
        compare_with_peers("new values", valued, new_values);
        bound->binding = (infinirtBinding_t){bound->cells, CELL, NULL};
        compare("a new address", bound, 1.5, new_address, unchanged);
        compare_with_peers("a new address", bound, new_address);
        bound->binding.size = CELL * (count + 1);
        compare("every buffer moved", bound, 0, new_address, unchanged);
        compare_recording_again("recorded again", (step){.count = count}, 1.5);
        compare_recording_again("recorded again, resized", (step){.count = count, .resizes = true},
                                4);
        compare_recording_again("with temporaries, recorded again",
                                (step){.count = count, .uses_temps = true}, 1.5);
        compare_recording_again("with temporaries, recorded again, resized",
                                (step){.count = count, .resizes = true, .uses_temps = true}, 4);
    }
}

enum { PASSES = 1000 };

static void loop(void *state, size_t repetitions) {
    static const uint32_t go_on = 1;
    const step *s = state;
    while (repetitions--) {
        BENCH_OK(infinirtReplayWhile(s->recording, &go_on, PASSES, s->stream));
    }
}

static void nest(void *state, size_t repetitions) {
    const step *s = state;
    while (repetitions--) {
        infinirtRecording_t outer = NULL;
        BENCH_OK(infinirtRecordBegin(s->stream));
        replay(state, PASSES);
        BENCH_OK(infinirtRecordEnd(s->stream, &outer));
        BENCH_OK(infinirtRecordingDestroy(outer));
    }
}

static void time_each(void *state, size_t repetitions) {
    static float ms[PASSES];
    const step *s = state;
    while (repetitions--) {
        BENCH_OK(infinirtReplayTimed(s->recording, ms, s->count, s->stream));
    }
}

BENCH_GROUP(compose) {
    step *unrolled = new_step((step){.count = PASSES}, false);
    bench_compare(
        &(bench_row){
            .name = "a pass of a loop", .per = PASSES, .no_pause = true, .max_extra_ns = 10},
        (bench_side[]){{"infinirt", loop, new_step((step){.count = 1}, false), NULL},
                       {"unrolled", replay, unrolled, NULL}},
        2);
    bench_compare(&(bench_row){.name = "a timed replay", .per = PASSES, .no_pause = true},
                  &(bench_side){"infinirt", time_each, unrolled, NULL}, 1);
    for (size_t count = 10; count <= 1000; count *= 100) {
        bench_compare(
            &(bench_row){.name =
                             bench_name("nest and plan %d layers of %zu operations", PASSES, count),
                         .per = (double)(PASSES * count),
                         .rounds = 3,
                         .no_pause = true,
                         .max_ns = 1000},
            &(bench_side){"infinirt", nest,
                          new_step((step){.count = count, .uses_temps = true}, true), NULL},
            1);
    }
}
