/* The device that TEST_DEVICE names (the CPU by default), and operations that run on any. */
#ifndef TESTS_GRAPH_FIXTURE_H
#define TESTS_GRAPH_FIXTURE_H

#include <stdbool.h>

#include "support/testing.h"

enum { READ = INFINIRT_ACCESS_READ, WRITE = INFINIRT_ACCESS_WRITE, VALUE = INFINIRT_ACCESS_VALUE };
enum { STRICT = INFINIRT_PREPARE_STRICT, PATCH = INFINIRT_PREPARE_PATCH };
enum { PROMISES = INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT };

extern bool on_cpu;
extern uint64_t capabilities;

/* For cmocka_run_group_tests. */
int open_device(void **state);

/* A bare kernel launch: dst[i] = a * src[i] + b. */
infiniStatus_t launch_axpb(void *dst, const void *src, uint32_t a, uint32_t b, size_t count,
                           infinirtStream_t stream);
/* The same as an operation that declares both ranges. */
infiniStatus_t axpb_op(const char *name, uint32_t flags, void *dst, const void *src, uint32_t a,
                       uint32_t b, size_t count, infinirtStream_t stream);
/* An operation with a value, which adds a decimal digit to the word. */
infiniStatus_t append_op(uint32_t *word, const uint32_t *digit, infinirtStream_t stream);

infinirtStream_t new_stream(uint32_t flags);
/* Device memory, filled with zeroes. */
uint32_t *new_words(size_t count);
uint32_t word_at(const uint32_t *device_word);
infinirtRecording_t end_recording(infinirtStream_t stream);
infinirtRecordingInfo_t info_of(infinirtRecording_t recording);
infinirtOpInfo_t op_info(infinirtRecording_t recording, size_t index);
/* For the caller to free. */
char *dot_of(infinirtRecording_t recording);

/* A seeded number below `bound`. */
static inline uint32_t draw(uint64_t *seed, uint32_t bound) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*seed >> 32) * bound >> 32);
}

#endif
