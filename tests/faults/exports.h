/* Keeps a sweep complete as the library grows. */
#ifndef TESTS_FAULTS_EXPORTS_H
#define TESTS_FAULTS_EXPORTS_H

#include <stdbool.h>
#include <stdio.h>

#include "support/testing.h"

/* Whether the text of a call, such as "infinirtInit()", calls the function `name`. */
static inline bool is_call_of(const char *call, const char *name) {
    size_t length = strlen(name);
    return strncmp(call, name, length) == 0 && call[length] == '(';
}

/* Every exported function that returns a status must be among the calls. */
static inline void assert_covers_exports(const char *const *calls, size_t call_count) {
    static const char without_status[] =
        " infinirtGetLastErrorMessage infinirtSetLastErrorMessage infinirtGetStatusName"
        " infinirtGetVersion infinirtGetVariable infinirtGetCalls ";
    /* These work on no device that is swept; tests/plugins/task_groups.c has them. */
    static const char ascend_only[] = "infinirtGraphTask";
    FILE *file = fopen(EXPORTS_PATH, "r");
    assert_non_null(file);
    size_t exported = 0, missing = 0;
    for (char name[128]; fscanf(file, "%127s%*[^\n]", name) == 1;) {
        char word[132];
        snprintf(word, sizeof word, " %s ", name);
        if (strncmp(name, "infinirt", 8) != 0 || strstr(without_status, word) ||
            strstr(name, ascend_only)) {
            continue;
        }
        size_t i = 0;
        while (i < call_count && !is_call_of(calls[i], name)) {
            i++;
        }
        if (i == call_count) {
            print_error("%s is exported, and missing from this sweep\n", name);
            missing++;
        }
        exported++;
    }
    fclose(file);
    assert_true(exported >= 35);
    assert_int_equal(missing, 0);
}

#endif
