/* The benchmark harness. A source file defines groups, and a group measures rows:
 *
 *     BENCH_GROUP(copy) {
 *         bench_compare(&(bench_row){.name = "4 KiB", .speedup = 0.95},
 *                       (bench_side[]){{"infinirt", run_ours, &state, NULL},
 *                                      {"memcpy", run_libc, &state, NULL}}, 2);
 *     }
 *
 * Each group runs in a process of its own, which has not yet called the library. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <infini/rt.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One contender. The harness times `run`; a side that must leave out its set-up, or that reads a
 * device's clock, gives `timed` instead, which returns the nanoseconds of all its repetitions. A
 * side with neither is a peer that was not built, and is left out. */
typedef struct {
    const char *name;
    void (*run)(void *state, size_t repetitions);
    void *state;
    double (*timed)(void *state, size_t repetitions);
} bench_side;

typedef enum {
    BENCH_WARM, /* the mean of many repetitions, after a warm-up */
    BENCH_COLD, /* one repetition, after 100 ms of idleness */
    BENCH_P99   /* the 99th percentile of repetitions that are timed one by one */
} bench_mode;

/* A field that is 0 takes its default. At most one goal is set. */
typedef struct {
    const char *name;
    bench_mode mode;
    double per;      /* times are divided by this, such as the operations in one repetition */
    unsigned rounds; /* 9 */
    bool no_pause;   /* no side leaves threads spinning, so turns need no 30 ms between them */

    double speedup;      /* goal: the best peer's time over ours is at least this */
    double max_ratio;    /* goal: our time over the best peer's is at most this */
    double max_extra_ns; /* goal: our time less the best peer's is at most this */
    double max_ns;       /* goal: our time is at most this */
} bench_row;

/* sides[0] is ours. The sides take turns in short rounds, and the row shows the median over the
 * rounds of our ratio to the peer whose median is best. Does nothing unless the row is wanted. */
void bench_compare(const bench_row *row, const bench_side *sides, size_t side_count);

/* A figure that is not a time, such as bytes. Less is better; `limit` is its goal, or 0. */
void bench_report(const char *name, double value, const char *unit, double limit);
/* Lists the row as not measured. */
void bench_skip(const char *name, const char *reason);
/* Whether the command line asks for this row of the running group: lets costly set-up be skipped.
 */
bool bench_wanted(const char *name);
/* A formatted row name, which lasts as long as the group. */
const char *bench_name(const char *format, ...) __attribute__((format(printf, 1, 2)));

uint64_t bench_now_ns(void);

/* Ends the group, and makes the whole run fail. A missed goal does not. */
void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));

#define BENCH_OK(call)                                                                             \
    ((call) == INFINI_STATUS_SUCCESS ? (void)0                                                     \
                                     : bench_fail("%s: %s", #call, infinirtGetLastErrorMessage()))

void bench_register(const char *name, void (*run)(void));

#define BENCH_GROUP(name)                                                                          \
    static void bench_group_##name(void);                                                          \
    __attribute__((constructor)) static void bench_register_##name(void) {                         \
        bench_register(#name, bench_group_##name);                                                 \
    }                                                                                              \
    static void bench_group_##name(void)

#ifdef __cplusplus
}
#endif

#endif
