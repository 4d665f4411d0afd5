#include "runtime/entry.h"

#include <pthread.h>

#include "base/fork.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/unwind.h"
#include "runtime/stream.h"
#include "trace/trace.h"

atomic_bool rt_entry_is_plain;
static atomic_bool initialised; /* in this process, and not only in its parent */
static bool is_open;

/* In place of the time at which a call started: it did so while its thread was exiting. */
#define WHILE_EXITING UINT64_MAX

/* Not held across fork, because initialising takes mutexes that are. */
static pthread_mutex_t init_mutex = PTHREAD_MUTEX_INITIALIZER;

RT_IN_FORKED_CHILD(initialise_again) {
    pthread_mutex_init(&init_mutex, NULL);
    initialised = rt_entry_is_plain = false;
}

static infiniStatus_t open_library(void) {
    RT_TRY(rt_settings_load());
    rt_log_configure(rt_settings.log_level, NULL, NULL);
    RT_TRY(rt_cpu_open());
    return rt_trace_start(rt_settings.trace_path);
}

/* A failure is not remembered, so a corrected variable or freed memory lets the next call in. */
static infiniStatus_t initialise(void) {
    if (atomic_load(&initialised)) {
        return RT_OK;
    }
    RT_TRY(is_open ? rt_settings_load_threads() : open_library());
    is_open = true;
    atomic_store(&initialised, true);
    atomic_store(&rt_entry_is_plain, !rt_tracing);
    return RT_OK;
}

infiniStatus_t rt_entry_begin(const char *call, uint64_t *started) {
    *started = rt_thread.is_exiting ? WHILE_EXITING : 0;
    RT_REQUIRE(!rt_thread.in_callback, INFINI_STATUS_INVALID_STATE,
               "a host function or log callback may not call this library");
    if (!atomic_load_explicit(&initialised, memory_order_acquire)) {
        pthread_mutex_lock(&init_mutex);
        infiniStatus_t status = initialise();
        pthread_mutex_unlock(&init_mutex);
        RT_TRY(status);
    }
    if (rt_tracing && !*started) {
        *started = rt_trace_begin(call);
    }
    return RT_OK;
}

infiniStatus_t rt_entry_end(const char *call, infiniStatus_t status, uint64_t started) {
    if (started && started != WHILE_EXITING) {
        rt_trace_end_call(call, started);
    }
    if (status != RT_OK) {
        rt_error_finish(call, rt_current_device()->name);
        if (!rt_thread.in_callback) {
            rt_log(INFINIRT_LOG_ERROR, "%s", rt_error_text());
        }
    }
    if (rt_thread.is_exiting && started != WHILE_EXITING) {
        rt_resume_exit();
    }
    return status;
}

infiniStatus_t infinirtInit(void) { RT_ENTRY(RT_OK); }
