/* What the simulated NVIDIA driver is left holding as memory is mapped and given back. */
#include "memory/helpers.h"

#define GRANULE (2 * MIB)

static const sim_control_t *sim;

static void free_every_second_granule_of(size_t size, bool is_pending) {
    static char *granules[512];
    const size_t count = size / GRANULE, before = sim->live().device_bytes;
    infinirtStream_t stream = new_queue();
    char *whole = take(size, stream);
    sim->hold(is_pending);
    assert_ok(infinirtMemsetAsync(whole, 1, KIB, stream));
    assert_ok(infinirtFreeAsync(whole, stream));
    assert_ok(is_pending ? INFINI_STATUS_SUCCESS : infinirtStreamSynchronize(stream));
    for (size_t i = 0; i < count; i++) {
        granules[i] = take(GRANULE, stream);
        assert_ok(infinirtMemsetAsync(granules[i], (int)i, KIB, stream));
    }
    assert_true(is_pending || pool_stats().reserved_bytes == size);
    for (size_t i = 0; i < count; i += 2) {
        assert_ok(infinirtFreeAsync(granules[i], stream));
    }
    sim->hold(false);
    assert_ok(infinirtMemReleaseIdle());
    assert_int_equal(sim->live().device_bytes - before, size / 2);
    for (size_t i = 1; i < count; i += 2) {
        assert_filled(granules[i], (int)i, KIB);
        assert_ok(infinirtFreeAsync(granules[i], stream));
    }
    finish(stream);
    empty_pool(NULL);
}

TEST(every_idle_granule_goes_back) {
    for (int is_pending = 0; is_pending < 2; is_pending++) {
        free_every_second_granule_of(200 * MIB, is_pending);
        free_every_second_granule_of(1024 * MIB, is_pending);
    }
}

TEST(huge_and_small_blocks_in_turn_stop_mapping) {
    infinirtStream_t stream = new_queue();
    uint64_t mapped = 0;
    for (int round = 0; round < 4; round++) {
        mapped = sim->calls("cuMemMap");
        assert_ok(infinirtFreeAsync(take(1024 * MIB, stream), stream));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_ok(infinirtFreeAsync(take(3 * MIB, stream), stream));
    }
    assert_int_equal(sim->calls("cuMemMap"), mapped);
    finish(stream);
}

TEST(a_commit_that_fails_changes_nothing) {
    char *memory = NULL;
    assert_ok(infinirtMemReserve((void **)&memory, 64 * GRANULE));
    assert_ok(infinirtMemCommit(memory + GRANULE, GRANULE));
    assert_ok(infinirtMemset(memory + GRANULE, 5, GRANULE));
    const size_t before = sim->live().device_bytes;
    sim->cap_memory(before + 8 * GRANULE);
    assert_fails(infinirtMemCommit(memory, 64 * GRANULE), INFINI_STATUS_OUT_OF_MEMORY, "memory");
    sim->reset();
    assert_int_equal(sim->live().device_bytes, before);
    assert_fails(infinirtMemset(memory, 0, 1), INFINI_STATUS_STALE_MEMORY, "not committed");
    assert_filled(memory + GRANULE, 5, GRANULE);
    assert_ok(infinirtFree(memory));
    assert_int_equal(sim->live().device_bytes, before - GRANULE);
}

TEST(a_decommit_during_a_capture_is_put_off_and_a_commit_undoes_it) {
    char *memory = NULL;
    infinirtGraph_t graph;
    infinirtStream_t stream = new_queue();
    const size_t before = sim->live().device_bytes;
    assert_ok(infinirtMemReserve((void **)&memory, 2 * GRANULE));
    assert_ok(infinirtMemCommit(memory, 2 * GRANULE));
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(infinirtMemDecommit(memory, 2 * GRANULE));
    assert_ok(infinirtMemCommit(memory, GRANULE));
    assert_fails(infinirtMemReleaseIdle(), INFINI_STATUS_INVALID_STATE, "capture");
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphDestroy(graph));
    assert_ok(infinirtDeviceSynchronize());
    assert_int_equal(sim->live().device_bytes, before + GRANULE);
    assert_ok(infinirtMemset(memory, 5, GRANULE));
    assert_filled(memory, 5, GRANULE);
    assert_ok(infinirtFree(memory));
    finish(stream);
}

TEST(a_copy_across_two_registered_ranges_names_the_boundary) {
    char *host = aligned_alloc(64 * KIB, 128 * KIB), *block = device_memory(128 * KIB), at[32];
    snprintf(at, sizeof at, "%p", (void *)(host + 64 * KIB));
    assert_ok(infinirtHostRegister(host, 64 * KIB));
    assert_ok(infinirtHostRegister(host + 64 * KIB, 64 * KIB));
    assert_fails(infinirtMemcpy(block, host, 128 * KIB, H2D), BAD_PARAM, at);
    assert_fails(infinirtMemcpyAsync(host + 1, block, 64 * KIB, D2H, NULL), BAD_PARAM, at);
    assert_ok(infinirtHostUnregister(host));
    assert_ok(infinirtHostUnregister(host + 64 * KIB));
    assert_ok(infinirtFree(block));
    free(host);
}

int main(void) {
    sim = sim_control("nvidia");
    const struct CMUnitTest tests[] = {
        POOL_TEST(every_idle_granule_goes_back),
        POOL_TEST(huge_and_small_blocks_in_turn_stop_mapping),
        POOL_TEST(a_commit_that_fails_changes_nothing),
        POOL_TEST(a_decommit_during_a_capture_is_put_off_and_a_commit_undoes_it),
        POOL_TEST(a_copy_across_two_registered_ranges_names_the_boundary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
