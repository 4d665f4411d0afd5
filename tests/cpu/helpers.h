/* Small pieces of work for the CPU tests. A test that waits for something that never happens ends
 * at ctest's time limit. */
#ifndef TESTS_CPU_HELPERS_H
#define TESTS_CPU_HELPERS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "support/testing.h"

static inline infinirtStream_t new_queue(void) {
    infinirtStream_t stream;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    return stream;
}

static inline void await_count(atomic_int *counter, int value) {
    while (*counter < value) {
        usleep(50);
    }
}

/* Host functions. */
static inline void count(void *counter) { ++*(atomic_int *)counter; }

typedef struct {
    atomic_int arrived, open;
} barrier;

static inline void wait_at(void *pointer) {
    barrier *at = pointer;
    at->arrived++;
    await_count(&at->open, 1);
}

static inline void run_threads(size_t thread_count, void *(*run)(void *), void *argument) {
    pthread_t threads[16];
    for (size_t i = 0; i < thread_count; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, run, argument), 0);
    }
    for (size_t i = 0; i < thread_count; i++) {
        pthread_join(threads[i], NULL);
    }
}

#endif
