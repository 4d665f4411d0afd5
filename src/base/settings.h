/* The environment variables, read once, at the first call. */
#ifndef RT_SETTINGS_H
#define RT_SETTINGS_H

#include <stdbool.h>

#include <infini/rt/diagnostics.h>

#include "base/compiler.h"

/* Strings are trimmed, and NULL where the variable is unset or blank. */
typedef struct {
    const char *root, *devices, *trace_path;
    unsigned threads; /* 0: follow the affinity mask and the cgroup */
    bool check, no_virtual_memory, no_huge_pages;
    infinirtLogLevel_t log_level;
} rt_settings_values;

extern rt_settings_values rt_settings RT_HIDDEN;

/* Fails, naming the variable, if one has a value that makes no sense. */
infiniStatus_t rt_settings_load(void);
/* The one that a forked child reads again. */
infiniStatus_t rt_settings_load_threads(void);

#endif
