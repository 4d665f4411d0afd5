/* The rows that have been measured, and how they are printed. */
#ifndef BENCH_RESULTS_H
#define BENCH_RESULTS_H

#include <stdbool.h>
#include <stddef.h>

enum { BENCH_MAX_SIDES = 8 };

typedef enum { BENCH_NO_GOAL, BENCH_MET, BENCH_MISSED, BENCH_SKIPPED } bench_verdict;

typedef struct {
    char name[128], unit[16], goal[32], skip_reason[160];
    bench_verdict verdict;
    size_t side_count; /* side 0 is ours */
    char side_names[BENCH_MAX_SIDES][32];
    double values[BENCH_MAX_SIDES];
    size_t best_peer; /* 0 if there is none */
    double speedup;
} bench_result;

/* Adds a row to the running group, and puts the group's name before its own. */
void bench_add_result(const char *name, bench_result *result);

void bench_print_heading(void);
void bench_print_row(const bench_result *result);
void bench_print_totals(const bench_result *results, size_t count);
void bench_print_json(const bench_result *results, size_t count);

#endif
