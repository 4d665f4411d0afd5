/* What the memory tests share. Most run on whichever device INFINI_RT_DEVICES names first. */
#ifndef TESTS_MEMORY_HELPERS_H
#define TESTS_MEMORY_HELPERS_H

#include <stdio.h>

#include "cpu/helpers.h"
#include "simulator/control.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define H2H INFINIRT_MEMCPY_H2H
#define H2D INFINIRT_MEMCPY_H2D
#define D2H INFINIRT_MEMCPY_D2H
#define D2D INFINIRT_MEMCPY_D2D
#define BAD_PARAM INFINI_STATUS_BAD_PARAM

static inline const char *tested_name(void) {
    static _Thread_local char name[32];
    const char *names = getenv("INFINI_RT_DEVICES");
    names = names ? names : "cpu";
    snprintf(name, sizeof name, "%.*s", (int)strcspn(names, ","), names);
    return name;
}

static inline infiniDevice_t tested_type(void) {
    infiniDevice_t type;
    assert_ok(infinirtGetDeviceTypeByName(tested_name(), &type));
    return type;
}

static inline bool device_has(uint64_t capability) {
    infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
    assert_ok(infinirtGetDeviceProperties(tested_type(), 0, &properties));
    return (properties.capabilities & capability) == capability;
}

static inline infinirtMemPoolStats_t pool_stats(void) {
    infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
    assert_ok(infinirtMemPoolGetStats(&stats));
    return stats;
}

/* Runs before and after each test, which must have freed everything. */
static inline int empty_pool(void **state) {
    (void)state;
    assert_ok(infinirtSetDevice(tested_type(), 0));
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtMemPoolTrim(0));
    infinirtMemPoolStats_t stats = pool_stats();
    assert_int_equal(stats.live_bytes, 0);
    assert_int_equal(stats.reserved_bytes, 0);
    assert_int_equal(stats.cached_host_bytes, 0);
    return 0;
}

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, empty_pool, empty_pool)

static inline char *take(size_t size, infinirtStream_t stream) {
    void *ptr = NULL;
    assert_ok(infinirtMallocAsync(&ptr, size, stream));
    return ptr;
}

static inline char *device_memory(size_t size) {
    void *ptr = NULL;
    assert_ok(infinirtMalloc(&ptr, size));
    return ptr;
}

static inline char *pinned_memory(size_t size) {
    void *ptr = NULL;
    assert_ok(infinirtMallocHost(&ptr, size));
    return ptr;
}

static inline bool overlap(const char *a, size_t a_size, const char *b, size_t b_size) {
    return (uintptr_t)a < (uintptr_t)b + b_size && (uintptr_t)b < (uintptr_t)a + a_size;
}

/* Bytes that differ by position and seed, in new pageable memory. */
static inline char *new_pattern(size_t size, unsigned seed) {
    uint64_t *words = malloc(size + sizeof *words);
    assert_non_null(words);
    for (size_t i = 0; words && i <= size / sizeof *words; i++) {
        words[i] = (i + ((uint64_t)seed << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return (char *)words;
}

/* The device's memory, whose work has been waited for, equals `expected`. */
static inline void assert_holds(const void *ptr, const void *expected, size_t size) {
    char *found = malloc(size);
    assert_ok(infinirtMemcpy(found, ptr, size, D2H));
    bool same = found && memcmp(found, expected, size) == 0;
    free(found);
    assert_true(same);
}

static inline void assert_filled(const void *ptr, int value, size_t size) {
    char *expected = malloc(size);
    assert_non_null(expected);
    if (expected) {
        assert_holds(ptr, memset(expected, value, size), size);
    }
    free(expected);
}

/* Keeps later work on the stream from running until `resume` or, on a simulated device, until it is
 * waited for. */
static inline void stall(infinirtStream_t stream, barrier *at) {
    at->open = 0;
    if (tested_type() == INFINI_DEVICE_CPU) {
        assert_ok(infinirtLaunchHostFunc(wait_at, at, stream));
    } else {
        sim_control(tested_name())->hold(true);
    }
}

static inline void resume(barrier *at) {
    at->open = 1;
    if (tested_type() != INFINI_DEVICE_CPU) {
        sim_control(tested_name())->hold(false);
    }
}

static inline void finish(infinirtStream_t stream) {
    assert_ok(infinirtStreamSynchronize(stream));
    assert_ok(infinirtStreamDestroy(stream));
}

#endif
