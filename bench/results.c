#include "results.h"

#include <cJSON.h>
#include <stdio.h>
#include <string.h>

#include "harness.h"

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

static cJSON *row_to_json(const bench_result *result) {
    cJSON *row = cJSON_CreateObject();
    cJSON_AddStringToObject(row, "name", result->name);
    if (result->verdict == BENCH_SKIPPED) {
        cJSON_AddStringToObject(row, "not_measured", result->skip_reason);
        return row;
    }
    cJSON_AddStringToObject(row, "unit", result->unit);
    cJSON_AddNumberToObject(row, "ours", result->values[0]);
    cJSON *peers = cJSON_AddObjectToObject(row, "peers");
    for (size_t i = 1; i < result->side_count; i++) {
        cJSON_AddNumberToObject(peers, result->side_names[i], result->values[i]);
    }
    if (result->best_peer) {
        cJSON_AddStringToObject(row, "best_peer", result->side_names[result->best_peer]);
        cJSON_AddNumberToObject(row, "speedup", result->speedup);
    }
    if (result->verdict != BENCH_NO_GOAL) {
        cJSON_AddStringToObject(row, "goal", result->goal);
        cJSON_AddBoolToObject(row, "met", result->verdict == BENCH_MET);
    }
    return row;
}

void bench_print_json(const bench_result *results, size_t count) {
    cJSON *rows = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        cJSON_AddItemToArray(rows, row_to_json(&results[i]));
    }
    char *text = cJSON_Print(rows);
    if (!text) {
        bench_fail("out of memory");
    }
    puts(text);
    cJSON_free(text);
    cJSON_Delete(rows);
}
