#include "base/settings.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"

enum { ROOT, DEVICES, THREADS, CHECK, TRACE, LOG, VARIABLE_COUNT };
enum { MAX_THREADS = 1024 };

static const infinirtVariable_t variables[VARIABLE_COUNT] = {
    [ROOT] = {"INFINI_RT_ROOT", "prefix whose lib/infinirt and lib64/infinirt hold the plugins"},
    [DEVICES] = {"INFINI_RT_DEVICES", "device types to allow, such as cpu,nvidia"},
    [THREADS] = {"INFINI_RT_THREADS", "threads that run a CPU kernel, from 1 to 1024"},
    [CHECK] = {"INFINI_RT_CHECK", "1 checks operations against what they declare"},
    [TRACE] = {"INFINI_RT_TRACE", "file that receives a timeline for Perfetto"},
    [LOG] = {"INFINI_RT_LOG", "off, error, warning, info or debug, written to stderr"},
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

/* An unset variable chooses the first word. */
static infiniStatus_t read_choice(int variable, const char *const *words, size_t count,
                                  size_t *choice) {
    rt_span value = value_of(variable);
    for (*choice = 0; *choice < count; ++*choice) {
        if (!value.length || rt_span_is(value, words[*choice])) {
            return RT_OK;
        }
    }
    return refuse(variable);
}

static infiniStatus_t read_threads(void) {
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
    static const char *const no_yes[] = {"0", "1", "off", "on", "false", "true", "no", "yes"};
    static const char *const levels[] = {"off", "error", "warning", "info", "debug"};
    size_t check = 0;
    size_t level = 0;
    RT_TRY(read_choice(CHECK, no_yes, RT_COUNT(no_yes), &check));
    RT_TRY(read_choice(LOG, levels, RT_COUNT(levels), &level));
    rt_settings.check = check % 2;
    rt_settings.log_level = (infinirtLogLevel_t)level;
    RT_TRY(read_threads());
    RT_TRY(read_text(ROOT, &rt_settings.root));
    RT_TRY(read_text(DEVICES, &rt_settings.devices));
    return read_text(TRACE, &rt_settings.trace_path);
}
