/* Timing the sides of a row in turns, and judging the row. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"
#include "results.h"

enum {
    DEFAULT_ROUNDS = 9,
    MAX_ROUNDS = 101,
    TURN_NS = 8000000,
    SHORT_TURN_NS = 2000000, /* where turns follow each other with no pause */
    PAUSE_US = 30000,        /* OpenMP's threads spin for 12 ms after their last loop */
    COLD_PAUSE_US = 100000,
    MIN_P99_SAMPLES = 200,
    MAX_P99_SAMPLES = 20000
};

uint64_t bench_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double percentile(const double *values, size_t count, size_t percent) {
    static double sorted[MAX_P99_SAMPLES];
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    return sorted[count * percent / 100];
}

static double time_side(const bench_side *side, size_t repetitions) {
    if (side->timed) {
        return side->timed(side->state, repetitions);
    }
    uint64_t started = bench_now_ns();
    side->run(side->state, repetitions);
    return (double)(bench_now_ns() - started);
}

/* How many repetitions fill a turn, set-up included. Doubles as the warm-up. */
static size_t calibrate(const bench_side *side, uint64_t turn_ns) {
    time_side(side, 1);
    for (size_t repetitions = 1;; repetitions *= 4) {
        uint64_t started = bench_now_ns();
        time_side(side, repetitions);
        uint64_t spent = bench_now_ns() - started;
        if (spent > turn_ns / 4 || repetitions > 1U << 28) {
            return repetitions * turn_ns / (spent + 1) + 1;
        }
    }
}

static double time_p99(const bench_side *side, size_t repetitions) {
    static double samples[MAX_P99_SAMPLES];
    size_t count = repetitions < MIN_P99_SAMPLES ? MIN_P99_SAMPLES : repetitions;
    count = count > MAX_P99_SAMPLES ? MAX_P99_SAMPLES : count;
    for (size_t i = 0; i < count; i++) {
        samples[i] = time_side(side, 1);
    }
    return percentile(samples, count, 99);
}

static double take_turn(bench_mode mode, const bench_side *side, size_t repetitions, bool pause) {
    if (mode == BENCH_COLD) {
        usleep(COLD_PAUSE_US);
        return time_side(side, 1);
    }
    if (pause) {
        usleep(PAUSE_US);
    }
    if (repetitions >= 4) {
        time_side(side, repetitions / 4); /* wakes the side's threads */
    }
    return mode == BENCH_P99 ? time_p99(side, repetitions)
                             : time_side(side, repetitions) / (double)repetitions;
}

static void set_goal(bench_result *result, bool met, const char *prefix, double goal,
                     const char *suffix) {
    snprintf(result->goal, sizeof result->goal, "%s%g%s", prefix, goal, suffix);
    result->verdict = met ? BENCH_MET : BENCH_MISSED;
}

static void judge(const bench_row *row, double extra_ns, bench_result *result) {
    if (row->max_ns > 0) {
        set_goal(result, result->values[0] <= row->max_ns, "<= ", row->max_ns, " ns");
    } else if (!result->best_peer) {
        bool needs_peer = row->speedup > 0 || row->max_ratio > 0 || row->max_extra_ns > 0;
        snprintf(result->goal, sizeof result->goal, "%s", needs_peer ? "(no peer built)" : "");
    } else if (row->speedup > 0) {
        set_goal(result, result->speedup >= row->speedup, ">= ", row->speedup, "x");
    } else if (row->max_ratio > 0) {
        set_goal(result, result->speedup * row->max_ratio >= 1, "<= ", row->max_ratio,
                 "x its time");
    } else if (row->max_extra_ns > 0) {
        set_goal(result, extra_ns <= row->max_extra_ns, "<= +", row->max_extra_ns, " ns");
    }
}

static void summarise(const bench_row *row, double times[][MAX_ROUNDS], size_t rounds,
                      bench_result *result) {
    for (size_t side = 0; side < result->side_count; side++) {
        result->values[side] = percentile(times[side], rounds, 50);
        if (!result->best_peer || result->values[side] < result->values[result->best_peer]) {
            result->best_peer = side;
        }
    }
    double ratios[MAX_ROUNDS], extras[MAX_ROUNDS];
    for (size_t round = 0; round < rounds; round++) {
        ratios[round] = times[result->best_peer][round] / times[0][round];
        extras[round] = times[0][round] - times[result->best_peer][round];
    }
    result->speedup = percentile(ratios, rounds, 50);
    judge(row, percentile(extras, rounds, 50), result);
}

void bench_compare(const bench_row *row, const bench_side *sides, size_t side_count) {
    if (!bench_wanted(row->name)) {
        return;
    }
    const size_t rounds = row->rounds ? row->rounds : DEFAULT_ROUNDS;
    if (side_count > BENCH_MAX_SIDES || rounds > MAX_ROUNDS) {
        bench_fail("%s has too many sides or rounds", row->name);
    }
    bench_result result = {.unit = "ns"};
    const bench_side *built[BENCH_MAX_SIDES];
    size_t count = 0;
    for (size_t i = 0; i < side_count; i++) {
        if (sides[i].run || sides[i].timed) {
            snprintf(result.side_names[count], sizeof *result.side_names, "%s", sides[i].name);
            built[count++] = &sides[i];
        }
    }
    if (!count || built[0] != sides) {
        bench_fail("%s has no side of ours", row->name);
    }
    result.side_count = count;

    const bool pause = count > 1 && !row->no_pause;
    size_t repetitions[BENCH_MAX_SIDES];
    for (size_t side = 0; side < count; side++) {
        repetitions[side] = calibrate(built[side], pause ? TURN_NS : SHORT_TURN_NS);
        usleep(pause ? PAUSE_US : 0);
    }
    double times[BENCH_MAX_SIDES][MAX_ROUNDS] = {{0}};
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < count; turn++) {
            size_t side = (round + turn) % count;
            times[side][round] = take_turn(row->mode, built[side], repetitions[side], pause) /
                                 (row->per > 0 ? row->per : 1);
        }
    }
    summarise(row, times, rounds, &result);
    bench_add_result(row->name, &result);
}

void bench_report(const char *name, double value, const char *unit, double limit) {
    bench_result result = {.side_count = 1, .values = {value}};
    snprintf(result.unit, sizeof result.unit, "%s", unit);
    if (limit > 0) {
        set_goal(&result, value <= limit, "<= ", limit, "");
    }
    bench_add_result(name, &result);
}

void bench_skip(const char *name, const char *reason) {
    bench_result result = {.verdict = BENCH_SKIPPED};
    snprintf(result.skip_reason, sizeof result.skip_reason, "%s", reason);
    bench_add_result(name, &result);
}
