#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/unwind.h"

static _Atomic infinirtLogLevel_t wanted_level;
static infinirtLogFn_t sink;
static void *sink_user;

/* Read-locked around each callback, so that the user may free what the old one uses as soon as it
 * has been replaced. A fork doesn't wait for callbacks, only for `sink` and its user to match. */
static pthread_rwlock_t calls = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
RT_GLOBAL_MUTEX(change_mutex);

RT_IN_FORKED_CHILD(forget_calls) {
    calls = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

void rt_log_configure(infinirtLogLevel_t level, infinirtLogFn_t fn, void *user) {
    pthread_rwlock_wrlock(&calls);
    pthread_mutex_lock(&change_mutex);
    sink = fn;
    sink_user = user;
    atomic_store(&wanted_level, level);
    pthread_mutex_unlock(&change_mutex);
    pthread_rwlock_unlock(&calls);
}

static bool is_wanted(infinirtLogLevel_t level) {
    return level <= atomic_load_explicit(&wanted_level, memory_order_relaxed);
}

typedef struct {
    infinirtLogLevel_t level;
    const char *message;
} log_entry;

static void call_sink(void *argument) {
    const log_entry *entry = argument;
    sink(entry->level, entry->message, sink_user);
}

static void deliver(infinirtLogLevel_t level, const char *message) {
    static const char *const level_names[] = {"", "error", "warning", "info", "debug"};
    if (!sink) {
        fprintf(stderr, "infinirt %s: %s\n", level_names[level], message);
        return;
    }
    /* A call that the callback makes is refused, which must not replace the caller's message. */
    rt_saved_error saved;
    rt_error_save(&saved);
    unsigned serial = rt_error_serial();
    rt_call_host_func(call_sink, &(log_entry){level, message});
    if (serial != rt_error_serial()) {
        rt_error_restore(&saved);
    }
}

void rt_log(infinirtLogLevel_t level, const char *format, ...) {
    if (!is_wanted(level) || rt_thread.in_callback) {
        return;
    }
    char message[RT_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    pthread_rwlock_rdlock(&calls);
    if (is_wanted(level)) {
        deliver(level, message);
    }
    pthread_rwlock_unlock(&calls);
}
