/* Expectations, and the report of one that fails. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../worker.h"
#include "case.h"

enum { PATIENCE_MS = 5000 };

void fail_at(const char *where, const char *format, ...) {
    char text[1800];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    bool plain = subject.stream && !subject.stream_flags;
    worker_send(REPORT_FAILED, "%s%s: %s", where, plain ? ", on plain streams" : "", text);
    _exit(EXIT_FAILURE);
}

void expect_ok(const char *where, const char *call, infiniStatus_t status) {
    if (status != INFINI_STATUS_SUCCESS) {
        fail_at(where, "%s\ngave %s: %s", call, infinirtGetStatusName(status),
                infinirtGetLastErrorMessage());
    }
}

void expect_failure(const char *where, const char *call, infiniStatus_t status,
                    infiniStatus_t expected, const char *text) {
    if (status == INFINI_STATUS_SUCCESS) {
        fail_at(where, "%s\nsucceeded, but should have failed", call);
    }
    const char *message = infinirtGetLastErrorMessage();
    if (status != expected || !*message || !strstr(message, text)) {
        fail_at(where, "%s\ngave %s: %s\nexpected %s, with \"%s\" in the message", call,
                infinirtGetStatusName(status), message, infinirtGetStatusName(expected), text);
    }
}

void expect_equal(const char *where, const char *what, uint64_t actual, uint64_t expected) {
    if (actual != expected) {
        fail_at(where, "%s is %" PRId64 ", expected %" PRId64, what, (int64_t)actual,
                (int64_t)expected);
    }
}

static void compare(const char *where, const uint8_t *actual, const uint8_t *expected,
                    size_t size) {
    if (memcmp(actual, expected, size) == 0) {
        return;
    }
    size_t i = 0;
    while (i + 1 < size && actual[i] == expected[i]) {
        ++i;
    }
    fail_at(where, "byte %zu of %zu is 0x%02x, expected 0x%02x", i, size, actual[i], expected[i]);
}

void expect_memory(const char *where, const void *memory, const void *expected, size_t size) {
    uint8_t *actual = calloc(1, size);
    EXPECT(actual);
    expect_ok(where, "synchronising the stream", infinirtStreamSynchronize(subject.stream));
    expect_ok(where, "reading the result",
              infinirtMemcpy(actual, memory, size, INFINIRT_MEMCPY_D2H));
    compare(where, actual, expected, size);
    free(actual);
}

void expect_pattern(const char *where, const void *memory, uint32_t seed) {
    uint8_t expected[BYTES];
    write_pattern(expected, BYTES, seed);
    expect_memory(where, memory, expected, BYTES);
}

void expect_filled(const char *where, const void *memory, int value) {
    uint8_t expected[BYTES];
    memset(expected, value, BYTES);
    expect_memory(where, memory, expected, BYTES);
}

void expect_host_pattern(const char *where, const void *host, uint32_t seed) {
    uint8_t expected[BYTES];
    write_pattern(expected, BYTES, seed);
    compare(where, host, expected, BYTES);
}

void expect_eventually(const char *where, const char *what, bool (*holds)(void)) {
    for (int attempt = 0; !holds(); ++attempt) {
        if (attempt == PATIENCE_MS) {
            fail_at(where, "%s is still false after %d ms", what, PATIENCE_MS);
        }
        sleep_ms(attempt > 0);
        expect_ok(where, "synchronising the device", infinirtDeviceSynchronize());
    }
}
