/* The CPU's memory under a container's limit, an address limit, and the settings. */
#include <sys/resource.h>

#include "host/child.h"
#include "memory/helpers.h"

#define GIB ((size_t)1 << 30)

static bool is_contained;

/* A container of 1 GiB, in which the kernel has counted no page yet. */
__attribute__((visibility("default"))) FILE *fopen(const char *filename, const char *modes) {
    static const char *const files[][2] = {
        {"/proc/self/cgroup", "0::/\n"},
        {"/proc/self/mountinfo", "1 1 0:1 / /container rw - cgroup2 none rw\n"},
        {"/container/memory.max", "1073741824\n"}};
    for (size_t i = 0; is_contained && i < sizeof files / sizeof *files; i++) {
        if (strcmp(filename, files[i][0]) == 0) {
            return fmemopen((void *)files[i][1], strlen(files[i][1]), "r");
        }
    }
    return ((FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen"))(filename, modes);
}

static size_t kept_bytes(void) {
    return pool_stats().cached_bytes + pool_stats().cached_host_bytes;
}

static void fill_and_free_in_turn(void) {
    const size_t size = 600 * MIB;
    void *reserved = NULL, *pieces[10];
    is_contained = true;
    assert_ok(infinirtFreeAsync(take(size, NULL), NULL));
    assert_ok(infinirtFree(device_memory(32 * MIB)));
    assert_int_equal(kept_bytes(), 0); /* it was more than what was left */
    assert_ok(infinirtFreeAsync(take(64 * MIB, NULL), NULL));
    assert_ok(infinirtFree(device_memory(32 * MIB)));
    assert_int_equal(kept_bytes(), 64 * MIB);

    assert_ok(infinirtFreeHost(pinned_memory(size)));
    char *block = take(size, NULL);
    assert_int_equal(kept_bytes(), 0);
    assert_ok(infinirtFreeAsync(block, NULL));
    assert_ok(infinirtMemReserve(&reserved, 4 * GIB));
    assert_ok(infinirtMemCommit(reserved, size));
    assert_int_equal(kept_bytes(), 0);
    assert_ok(infinirtFree(reserved));

    assert_ok(infinirtFreeAsync(take(200 * MIB, NULL), NULL));
    for (size_t i = 0; i < 10; i++) {
        pieces[i] = device_memory(90 * MIB);
        assert_true(kept_bytes() + (i + 1) * 90 * MIB <= GIB);
    }
    for (size_t i = 0; i < 10; i++) {
        assert_ok(infinirtFree(pieces[i]));
    }
}

TEST(caches_give_way_before_the_containers_limit) { assert_child_passes(fill_and_free_in_turn); }

static size_t address_bytes(void) {
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_true(file && fgets(text, sizeof text, file));
    fclose(file);
    return strtoull(text, NULL, 10) * (size_t)getpagesize();
}

static size_t addresses_for_a_block_and_an_arena(void) {
    infinirtRecording_t recording;
    void *temp = NULL;
    assert_ok(infinirtRecordBegin(NULL));
    assert_ok(infinirtMallocTemp(&temp, KIB, NULL));
    assert_ok(infinirtMemsetAsync(temp, 0, KIB, NULL));
    assert_ok(infinirtRecordEnd(NULL, &recording));
    const size_t before = address_bytes();
    char *block = take(MIB, NULL);
    assert_ok(infinirtReplay(recording, NULL));
    const size_t taken = address_bytes() - before;
    assert_ok(infinirtFree(block));
    assert_ok(infinirtRecordingDestroy(recording));
    return taken;
}

static void reserve_freely(void) { assert_true(addresses_for_a_block_and_an_arena() < 80 * MIB); }

static void reserve_under_a_limit(void) {
    const rlim_t limit = address_bytes() + 64 * GIB;
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}), 0);
    assert_true(addresses_for_a_block_and_an_arena() < 16 * MIB);
}

TEST(addresses_follow_need) {
    assert_child_passes(reserve_freely);
    assert_child_passes(reserve_under_a_limit);
}

static bool asks_for_huge_pages(const void *ptr) {
    FILE *file = fopen("/proc/self/smaps", "r");
    bool inside = false, asks = false;
    for (char line[512], *rest = NULL; file && fgets(line, sizeof line, file);) {
        const uintptr_t start = strtoull(line, &rest, 16);
        if (*rest == '-') {
            inside = start <= (uintptr_t)ptr && (uintptr_t)ptr < strtoull(rest + 1, NULL, 16);
        }
        asks |= inside && strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " hg");
    }
    assert_true(file && fclose(file) == 0);
    return asks;
}

static void assert_huge_pages(bool expected) {
    char *direct = device_memory(8 * MIB), *block = take(8 * MIB, NULL);
    assert_int_equal(asks_for_huge_pages(direct), expected);
    assert_int_equal(asks_for_huge_pages(block), expected);
    assert_ok(infinirtFree(direct));
    assert_ok(infinirtFree(block));
}

static void by_default(void) {
    assert_huge_pages(access("/sys/kernel/mm/transparent_hugepage", F_OK) == 0);
}

static void turned_off(void) {
    void *ptr = NULL;
    setenv("INFINI_RT_HUGE_PAGES", "Off", 1);
    setenv("INFINI_RT_VIRTUAL_MEMORY", " 0", 1);
    assert_huge_pages(false);
    assert_false(device_has(INFINIRT_CAP_VIRTUAL_MEMORY));
    assert_fails(infinirtMemReserve(&ptr, MIB), INFINI_STATUS_NOT_IMPLEMENTED,
                 "INFINI_RT_VIRTUAL_MEMORY");
}

TEST(settings_turn_huge_pages_and_virtual_memory_off) {
    assert_child_passes(by_default);
    assert_child_passes(turned_off);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(caches_give_way_before_the_containers_limit),
        cmocka_unit_test(addresses_follow_need),
        cmocka_unit_test(settings_turn_huge_pages_and_virtual_memory_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
