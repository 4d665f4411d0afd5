/* Running the infinirt tool as a user does. */
#ifndef TESTS_RUN_TOOL_H
#define TESTS_RUN_TOOL_H

#include <cjson/cJSON.h>

#include "support/testing.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Settings under which the device `altered` is the plugin at `base` with a change. */
#define ALTERED(base, change)                                                                      \
    LIST("INFINI_RT_ROOT=" PREFIX, "ALTERED_BASE=" base, "ALTERED_BY=" change)
#define SKELETON_PLUGIN PREFIX "/lib/infinirt/skeleton.so"
#define CPU_ONLY LIST("INFINI_RT_DEVICES=cpu")

/* What the latest run wrote. */
extern char tool_out[], tool_err[];

/* Fails the test unless the tool exits with `status`. Its environment has `settings` (NAME=value)
 * in place of any INFINI_RT_* variable. */
void run_tool(int status, const char *const *settings, const char *const *arguments);

/* `infinirt info --json --verbose`, parsed; it lives until the next call. */
const cJSON *run_info_json(const char *const *settings);
/* The first object in `report[list]` whose `key` is `value`. It must exist. */
const cJSON *json_find(const cJSON *report, const char *list, const char *key, const char *value);
const char *json_text(const cJSON *object, const char *key);

void check_contains(const char *text, const char *part, const char *file, int line);
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

#endif
