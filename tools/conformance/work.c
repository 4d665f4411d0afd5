/* Work that every device can do, and ways to keep it pending. */
#include <pthread.h>
#include <time.h>

#include "case.h"

enum { DELAY_MS = 2, HOLD_LIMIT_MS = 10000, MAX_THREADS = 8 };

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void sleep_ms(int ms) {
    struct timespec left = {ms / 1000, ms % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0) {
    }
}

typedef struct {
    pthread_t thread;
    void (*body)(int index);
    int index;
} thread_job;

static void *run_job(void *context) {
    thread_job *job = context;
    job->body(job->index);
    return NULL;
}

void on_threads(int count, void (*body)(int index)) {
    thread_job jobs[MAX_THREADS];
    EXPECT(count <= MAX_THREADS);
    for (int i = 0; i < count; ++i) {
        jobs[i] = (thread_job){.body = body, .index = i};
        EXPECT_EQ(pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]), 0);
    }
    for (int i = 0; i < count; ++i) {
        pthread_join(jobs[i].thread, NULL);
    }
}

infiniStatus_t copy_buffer(void *dst, const void *src, infinirtStream_t stream) {
    return infinirtMemcpyAsync(dst, src, BYTES, INFINIRT_MEMCPY_D2D, stream);
}

void order_after(infinirtStream_t waiter, infinirtStream_t stream) {
    infinirtEvent_t event = new_event();
    OK(infinirtEventRecord(event, stream));
    OK(infinirtStreamWaitEvent(waiter, event));
}

static void doze(void *unused) {
    (void)unused;
    sleep_ms(DELAY_MS);
}

void delay(infinirtStream_t stream) {
    if (has(INFINIRT_CAP_HOST_FUNC)) {
        OK(infinirtLaunchHostFunc(doze, NULL, stream));
        return;
    }
    enum { SCRATCH_BYTES = MEBIBYTE };
    char *scratch = new_memory(2 * SCRATCH_BYTES);
    OK(infinirtMemcpyAsync(scratch, scratch + SCRATCH_BYTES, SCRATCH_BYTES, INFINIRT_MEMCPY_D2D,
                           stream));
}

static atomic_uintptr_t holds_begun, holds_ended;
static atomic_bool hold_expired;

static void wait_to_be_let_go(void *ticket) {
    for (int waited_ms = 0; holds_ended < (uintptr_t)ticket; ++waited_ms) {
        if (waited_ms == HOLD_LIMIT_MS) {
            hold_expired = true;
            return;
        }
        sleep_ms(1);
    }
}

void hold(infinirtStream_t stream) {
    OK(infinirtLaunchHostFunc(wait_to_be_let_go, (void *)++holds_begun, stream));
}

void let_go(void) {
    if (hold_expired) {
        fail_at(HERE, "a call that should return at once waited for the stream");
    }
    holds_ended = holds_begun;
}

void count_call(void *calls) { ++*(atomic_int *)calls; }

/* The first half holds n, n + 1, n + 2 and so on; a step shifts it down through the second. */
char *new_counter(void) {
    uint32_t words[2 * WORDS];
    for (uint32_t i = 0; i < 2 * WORDS; ++i) {
        words[i] = i;
    }
    char *counter = new_memory(COUNTER_BYTES);
    OK(infinirtMemcpy(counter, words, COUNTER_BYTES, INFINIRT_MEMCPY_H2D));
    return counter;
}

infiniStatus_t advance_counter(char *counter, infinirtStream_t stream) {
    infiniStatus_t status =
        infinirtMemcpyAsync(counter + BYTES, counter + sizeof(uint32_t), BYTES - sizeof(uint32_t),
                            INFINIRT_MEMCPY_D2D, stream);
    return status ? status : copy_buffer(counter, counter + BYTES, stream);
}

uint32_t counter_value(const char *counter) {
    uint32_t value = UINT32_MAX;
    OK(infinirtStreamSynchronize(subject.stream));
    OK(infinirtMemcpy(&value, counter, sizeof value, INFINIRT_MEMCPY_D2H));
    return value;
}
