/* Unpooled and host memory, frees of the wrong thing, and what is known of a pointer. */
#include "memory/helpers.h"

static infinirtPointerAttributes_t attributes_of(const void *ptr) {
    infinirtPointerAttributes_t attributes = {.struct_size = sizeof attributes};
    assert_ok(infinirtPointerGetAttributes(ptr, &attributes));
    return attributes;
}

static void assert_described(const char *base, size_t size, infinirtMemorySpace_t space) {
    infinirtPointerAttributes_t attributes = attributes_of(base + size - 1);
    assert_int_equal(attributes.space, space);
    assert_int_equal(attributes.device_type, tested_type());
    assert_int_equal(attributes.device_id, 0);
    assert_ptr_equal(attributes.base, base);
    assert_int_equal(attributes.size, size);
}

TEST(nothing_is_allocated_and_freed_as_null) {
    assert_null(device_memory(0));
    assert_null(pinned_memory(0));
    assert_null(take(0, NULL));
    assert_ok(infinirtFree(NULL));
    assert_ok(infinirtFreeHost(NULL));
    assert_ok(infinirtFreeAsync(NULL, NULL));
    assert_fails(infinirtMalloc(NULL, 1), INFINI_STATUS_NULL_POINTER, "`ptr`");
    assert_fails(infinirtMallocAsync(NULL, 1, NULL), INFINI_STATUS_NULL_POINTER, "`ptr`");
}

TEST(a_wrong_free_is_an_error_and_changes_nothing) {
    char local = 0;
    char *blocks[] = {device_memory(1000), take(1000, NULL)};
    size_t live = pool_stats().live_bytes;
    assert_fails(infinirtFree(&local), BAD_PARAM, "not an allocation");
    assert_fails(infinirtFreeHost(&local), BAD_PARAM, "not an allocation");
    assert_fails(infinirtFreeAsync(&local, NULL), BAD_PARAM, "not an allocation");
    for (size_t i = 0; i < 2; i++) {
        assert_fails(infinirtFree(blocks[i] + 256), BAD_PARAM, "256 bytes inside");
        assert_fails(infinirtFreeAsync(blocks[i] + 1, NULL), BAD_PARAM, "1 bytes inside");
        assert_described(blocks[i], 1000, INFINIRT_MEMORY_DEVICE);
    }
    assert_int_equal(pool_stats().live_bytes, live);
    for (size_t i = 0; i < 2; i++) {
        assert_ok(infinirtFreeAsync(blocks[i], NULL));
        assert_fails(infinirtFreeAsync(blocks[i], NULL), BAD_PARAM, "already been freed");
        assert_fails(infinirtFree(blocks[i]), BAD_PARAM, "already been freed");
        assert_int_equal(attributes_of(blocks[i]).space, INFINIRT_MEMORY_UNKNOWN);
    }
}

TEST(the_two_waiting_frees_mix_only_on_the_cpu) {
    char *device = device_memory(KIB), *host = pinned_memory(KIB);
    assert_fails(infinirtFreeAsync(host, NULL), BAD_PARAM, "host memory");
    if (tested_type() == INFINI_DEVICE_CPU) {
        assert_ok(infinirtFreeHost(device));
        assert_ok(infinirtFree(host));
        return;
    }
    assert_fails(infinirtFreeHost(device), BAD_PARAM, "use infinirtFree");
    assert_fails(infinirtFree(host), BAD_PARAM, "use infinirtFreeHost");
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    assert_fails(infinirtFreeAsync(device, NULL), BAD_PARAM, "the stream belongs to cpu");
    assert_ok(infinirtFree(device));
    assert_ok(infinirtFreeHost(host));
}

TEST(every_free_outlasts_the_work_that_uses_the_memory) {
    infinirtStream_t stream = new_queue();
    char *out = device_memory(4 * KIB);
    char *sources[] = {device_memory(3 * MIB), take(3 * MIB, stream), pinned_memory(3 * MIB),
                       device_memory(3 * MIB)};
    for (int i = 0; i < 4; i++) {
        if (i == 2) {
            memset(sources[i], i + 1, KIB);
        } else {
            assert_ok(infinirtMemsetAsync(sources[i], i + 1, 3 * MIB, stream));
        }
        assert_ok(infinirtMemcpyAsync(out + i * KIB, sources[i], KIB, i == 2 ? H2D : D2D, stream));
        assert_ok(i < 2    ? infinirtFree(sources[i])
                  : i == 2 ? infinirtFreeHost(sources[i])
                           : infinirtFreeAsync(sources[i], stream));
        char *block = take(3 * MIB, NULL), *host = pinned_memory(3 * MIB);
        assert_ok(infinirtMemset(block, 0, KIB));
        memset(host, 0, KIB);
        assert_ok(infinirtFreeAsync(block, NULL));
        assert_ok(infinirtFreeHost(host));
    }
    finish(stream);
    for (int i = 0; i < 4; i++) {
        assert_filled(out + i * KIB, i + 1, KIB);
    }
    assert_ok(infinirtFree(out));
}

TEST(pinned_memory_is_kept_between_uses) {
    char *first = pinned_memory(MIB);
    assert_described(first, MIB, INFINIRT_MEMORY_PINNED);
    assert_ok(infinirtFreeHost(first));
    assert_fails(infinirtFreeHost(first), BAD_PARAM, "already been freed");
    assert_int_equal(pool_stats().cached_host_bytes, MIB);
    char *small = pinned_memory(KIB);
    assert_ptr_not_equal(small, first);
    assert_ptr_equal(pinned_memory(MIB - 5000), first);
    assert_described(first, MIB - 5000, INFINIRT_MEMORY_PINNED);
    assert_ok(infinirtFreeHost(first));
    assert_ok(infinirtFreeHost(small));
}

TEST(registered_memory_is_known_until_it_is_unregistered) {
    char *host = aligned_alloc(64 * KIB, 128 * KIB);
    assert_int_equal(attributes_of(host).space, INFINIRT_MEMORY_UNKNOWN);
    assert_fails(infinirtHostRegister(host, 0), BAD_PARAM, "0 bytes");
    assert_fails(infinirtHostRegister(host, SIZE_MAX), BAD_PARAM, "cannot register");
    for (int round = 0; round < 2; round++) {
        assert_ok(infinirtHostRegister(host + 64 * KIB, 64 * KIB));
        assert_described(host + 64 * KIB, 64 * KIB, INFINIRT_MEMORY_PINNED);
        assert_fails(infinirtHostRegister(host, 64 * KIB + 1), BAD_PARAM, "overlap");
        assert_fails(infinirtHostUnregister(host + 65 * KIB), BAD_PARAM, "not the start");
        assert_fails(infinirtFreeHost(host + 64 * KIB), BAD_PARAM, "infinirtHostUnregister");
        assert_ok(infinirtHostUnregister(host + 64 * KIB));
    }
    assert_fails(infinirtHostUnregister(host + 64 * KIB), BAD_PARAM, "registered");
    assert_int_equal(attributes_of(host + 64 * KIB).space, INFINIRT_MEMORY_UNKNOWN);
    free(host);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(nothing_is_allocated_and_freed_as_null),
        POOL_TEST(a_wrong_free_is_an_error_and_changes_nothing),
        POOL_TEST(the_two_waiting_frees_mix_only_on_the_cpu),
        POOL_TEST(every_free_outlasts_the_work_that_uses_the_memory),
        POOL_TEST(pinned_memory_is_kept_between_uses),
        POOL_TEST(registered_memory_is_known_until_it_is_unregistered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
