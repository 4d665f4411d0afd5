/* Keeping process-wide state whole across fork. */
#ifndef RT_FORK_H
#define RT_FORK_H

#include <pthread.h>

/* Defines a file's mutex, which is held across fork so that the child finds what it guards whole.
 * Take no other such mutex while holding it: they are locked for a fork in no particular order. */
#define RT_GLOBAL_MUTEX(name)                                                                      \
    static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER;                                       \
    static void name##_acquire(void) { pthread_mutex_lock(&(name)); }                              \
    static void name##_release(void) { pthread_mutex_unlock(&(name)); }                            \
    __attribute__((constructor)) static void name##_guard_fork(void) {                             \
        pthread_atfork(name##_acquire, name##_release, name##_release);                            \
    }                                                                                              \
    extern int rt_semicolon_follows

/* Starts the definition of a function that runs in the child after each fork. */
#define RT_IN_FORKED_CHILD(name)                                                                   \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void name##_register(void) {                               \
        pthread_atfork(NULL, NULL, name);                                                          \
    }                                                                                              \
    static void name(void)

#endif
