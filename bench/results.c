#include "results.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *const verdict_names[] = {"", "met", "MISSED", "not measured"};

#define COLUMNS "%-58s %10s  %-18s %10s %8s  %-14s %s\n"

typedef struct {
    char text[32];
} cell;

static cell format_value(double value, const char *unit) {
    static const char *const time_units[] = {"ns", "us", "ms", "s"};
    if (strcmp(unit, "ns") == 0) {
        for (size_t i = 1; i < 4 && value >= 1000; i++) {
            value /= 1000;
            unit = time_units[i];
        }
    }
    cell result;
    int decimals = value < 10 ? 2 : value < 100;
    snprintf(result.text, sizeof result.text, "%.*f%s%s", decimals, value,
             strcmp(unit, "x") ? " " : "", unit);
    return result;
}

void bench_print_heading(void) {
    printf(COLUMNS, "row", "ours", "best peer", "its time", "speed-up", "goal", "");
}

void bench_print_row(const bench_result *result) {
    if (result->verdict == BENCH_SKIPPED) {
        printf("%-58s not measured: %s\n", result->name, result->skip_reason);
        return;
    }
    size_t peer = result->best_peer;
    cell ours = format_value(result->values[0], result->unit);
    cell theirs = format_value(result->values[peer], result->unit);
    cell speedup = format_value(result->speedup, "x");
    printf(COLUMNS, result->name, ours.text, peer ? result->side_names[peer] : "",
           peer ? theirs.text : "", peer ? speedup.text : "", result->goal,
           verdict_names[result->verdict]);
}

void bench_print_totals(const bench_result *results, size_t count) {
    size_t totals[BENCH_SKIPPED + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        totals[results[i].verdict]++;
    }
    printf("%zu rows: %zu goals met, %zu missed, %zu not measured\n", count, totals[BENCH_MET],
           totals[BENCH_MISSED], totals[BENCH_SKIPPED]);
}

/* JSON is written by hand so that the benchmarks build on a machine with no libraries. */
static void print_string(const char *before, const char *text) {
    printf("%s\"", before);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        printf(*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    }
    putchar('"');
}

static void print_number(const char *before, double value) {
    printf(isfinite(value) ? "%s%.15g" : "%snull", before, value);
}

static void print_measured(const bench_result *result) {
    print_string(", \"unit\": ", result->unit);
    print_number(", \"ours\": ", result->values[0]);
    printf(", \"peers\": {");
    for (size_t i = 1; i < result->side_count; i++) {
        print_string(i > 1 ? ", " : "", result->side_names[i]);
        print_number(": ", result->values[i]);
    }
    putchar('}');
    if (result->best_peer) {
        print_string(", \"best_peer\": ", result->side_names[result->best_peer]);
        print_number(", \"speedup\": ", result->speedup);
    }
    if (result->verdict != BENCH_NO_GOAL) {
        print_string(", \"goal\": ", result->goal);
        printf(", \"met\": %s", result->verdict == BENCH_MET ? "true" : "false");
    }
}

void bench_print_json(const bench_result *results, size_t count) {
    puts("[");
    for (size_t i = 0; i < count; i++) {
        print_string("  {\"name\": ", results[i].name);
        if (results[i].verdict == BENCH_SKIPPED) {
            print_string(", \"not_measured\": ", results[i].skip_reason);
        } else {
            print_measured(&results[i]);
        }
        puts(i + 1 < count ? "}," : "}");
    }
    puts("]");
}
