#include "base/settings.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"

enum { ROOT, DEVICES, THREADS, CHECK, TRACE, LOG, VIRTUAL_MEMORY, HUGE_PAGES, VARIABLE_COUNT };
enum { MAX_THREADS = 1024 };

static const infinirtVariable_t variables[VARIABLE_COUNT] = {
    [ROOT] = {"INFINI_RT_ROOT", "prefix whose lib/infinirt and lib64/infinirt hold the plugins"},
    [DEVICES] = {"INFINI_RT_DEVICES", "device types to allow, such as cpu,nvidia"},
    [THREADS] = {"INFINI_RT_THREADS", "threads that run a CPU kernel, from 1 to 1024"},
    [CHECK] = {"INFINI_RT_CHECK", "1 checks operations against what they declare"},
    [TRACE] = {"INFINI_RT_TRACE", "file that receives a timeline for Perfetto"},
    [LOG] = {"INFINI_RT_LOG", "off, error, warning, info or debug, written to stderr"},
    [VIRTUAL_MEMORY] = {"INFINI_RT_VIRTUAL_MEMORY",
                        "0 makes pool blocks and temporaries parts of plain allocations"},
    [HUGE_PAGES] = {"INFINI_RT_HUGE_PAGES",
                    "0 stops asking for huge pages for large CPU allocations"},
};

rt_settings_values rt_settings;

const infinirtVariable_t *infinirtGetVariable(size_t index) {
    return index < VARIABLE_COUNT ? &variables[index] : NULL;
}

static rt_span value_of(int variable) {
    const char *value = secure_getenv(variables[variable].name);
    return value ? rt_trim(value, strlen(value)) : (rt_span){"", 0};
}

static infiniStatus_t refuse(int variable) {
    rt_span value = value_of(variable);
    return rt_fail(INFINI_STATUS_BAD_PARAM, "%s is \"%.*s\"; expected: %s",
                   variables[variable].name, (int)value.length, value.start,
                   variables[variable].help);
}

static infiniStatus_t read_text(int variable, const char **text) {
    rt_span value = value_of(variable);
    if (value.length && !*text && !(*text = strndup(value.start, value.length))) {
        return rt_fail_no_memory();
    }
    return RT_OK;
}

static bool is_one_of(int variable, const char *words) {
    for (rt_span word; (word = rt_next_word(&words)).length;) {
        rt_span value = value_of(variable);
        if (value.length == word.length && strncasecmp(value.start, word.start, word.length) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_off(int variable) {
    return !value_of(variable).length || is_one_of(variable, "0 off false no none");
}

static bool is_on(int variable) { return is_one_of(variable, "1 on true yes"); }

/* For a feature that is on unless the variable says otherwise. */
static infiniStatus_t read_turned_off(int variable, bool *turned_off) {
    *turned_off = value_of(variable).length && is_off(variable);
    return is_on(variable) || is_off(variable) ? RT_OK : refuse(variable);
}

static infiniStatus_t read_log_level(void) {
    static const char *const names[] = {[INFINIRT_LOG_ERROR] = "error errors",
                                        [INFINIRT_LOG_WARNING] = "warning warnings warn",
                                        [INFINIRT_LOG_INFO] = "info on true yes 1",
                                        [INFINIRT_LOG_DEBUG] = "debug"};
    rt_settings.log_level = INFINIRT_LOG_OFF;
    for (size_t level = INFINIRT_LOG_ERROR; level < RT_COUNT(names); level++) {
        if (is_one_of(LOG, names[level])) {
            rt_settings.log_level = (infinirtLogLevel_t)level;
        }
    }
    return rt_settings.log_level || is_off(LOG) ? RT_OK : refuse(LOG);
}

infiniStatus_t rt_settings_load_threads(void) {
    rt_span value = value_of(THREADS);
    char *end = NULL;
    long threads = strtol(value.start, &end, 10);
    if (value.length &&
        (end != value.start + value.length || threads < 1 || threads > MAX_THREADS)) {
        return refuse(THREADS);
    }
    rt_settings.threads = (unsigned)threads;
    return RT_OK;
}

infiniStatus_t rt_settings_load(void) {
    rt_settings.check = is_on(CHECK);
    RT_TRY(rt_settings.check || is_off(CHECK) ? RT_OK : refuse(CHECK));
    RT_TRY(read_log_level());
    RT_TRY(read_turned_off(VIRTUAL_MEMORY, &rt_settings.no_virtual_memory));
    RT_TRY(read_turned_off(HUGE_PAGES, &rt_settings.no_huge_pages));
    RT_TRY(rt_settings_load_threads());
    RT_TRY(read_text(ROOT, &rt_settings.root));
    RT_TRY(read_text(DEVICES, &rt_settings.devices));
    return is_off(TRACE) ? RT_OK : read_text(TRACE, &rt_settings.trace_path);
}
