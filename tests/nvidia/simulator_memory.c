/* The simulator's memory, copies and faults. */
#include <signal.h>

#include "driver.h"

static const uint32_t poison = SIM_POISON * 0x01010101U;
static CUdeviceptr touched;

static void touch(void) {
    signal(SIGSEGV, SIG_DFL);
    *(volatile uint32_t *)touched = 1;
}

TEST(the_host_cannot_touch_device_memory) {
    touched = new_word(0);
    int status = status_of_child(touch);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

TEST(a_freed_address_comes_back_poisoned) {
    CUdeviceptr word = new_word(5), again = 0;
    assert_cu(cuMemFree(word));
    assert_cu_fails(cuMemFree(word), INVALID_VALUE);
    assert_cu(cuMemAlloc(&again, 4));
    assert_int_equal(again, word);
    assert_int_equal(read_word(again), poison);
}

TEST(pageable_sources_are_read_at_the_call_and_pinned_ones_late) {
    CUdeviceptr early = new_word(0), late = new_word(0);
    uint32_t pageable = 1, *pinned = new_pinned(1);
    assert_cu(cuMemcpyHtoDAsync(early, &pageable, 4, NULL));
    assert_cu(cuMemcpyHtoDAsync(late, pinned, 4, NULL));
    pageable = *pinned = 2;
    assert_int_equal(read_word(early), 1);
    assert_int_equal(read_word(late), pageable);
}

TEST(stream_order_holds_through_pageable_memory) {
    CUdeviceptr from = new_word(3), to = new_word(0);
    uint32_t between = 0;
    assert_cu(cuMemcpyDtoHAsync(&between, from, 4, NULL));
    assert_cu(cuMemcpyHtoDAsync(to, &between, 4, NULL));
    assert_int_equal(read_word(to), 3);
}

TEST(a_blocking_upload_may_return_before_it_has_arrived) {
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = new_word(1);
    uint32_t value = 2, *seen = new_pinned(0);
    assert_cu(cuMemcpyHtoD(word, &value, 4));
    assert_cu(cuMemcpyDtoHAsync(seen, word, 4, other));
    assert_cu(cuStreamSynchronize(other));
    assert_int_equal(*seen, 1);
}

TEST(copies_of_the_wrong_kind_or_size_are_refused) {
    CUdeviceptr word = new_word(0);
    uint64_t host = 0;
    assert_cu_fails(cuMemcpyHtoD((CUdeviceptr)&host, &host, 4), INVALID_VALUE);
    assert_cu_fails(cuMemcpyDtoH(&host, word, 8), INVALID_VALUE);
    assert_cu_fails(cuMemsetD8(word + 1, 0, 4), INVALID_VALUE);
}

TEST(a_bad_address_faults_late_and_sticks_to_its_device) {
    CUdeviceptr word = new_word(0);
    assert_cu(axpb(new_function("axpb_u32"), word + 4, 1, 1, NULL));
    assert_cu(cuMemsetD8(word, 0, 4));
    assert_cu_fails(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    assert_cu_fails(cuMemAlloc(&word, 4), ILLEGAL_ADDRESS);
    use_device(1);
    assert_int_equal(read_word(new_word(4)), 4);
}

TEST(a_kernel_cannot_outlive_its_module) {
    CUmodule module = NULL;
    CUfunction function = NULL;
    assert_cu(cuModuleLoadData(&module, ".entry empty()"));
    assert_cu_fails(cuModuleGetFunction(&function, module, "spin_ns"), NOT_FOUND);
    assert_cu(cuModuleGetFunction(&function, module, "empty"));
    assert_cu(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    sim->set_quirks(SIM_QUIRK_FREES_DO_NOT_WAIT);
    assert_cu(cuModuleUnload(module));
    assert_cu_fails(cuCtxSynchronize(), ILLEGAL_ADDRESS);
}

TEST(whatever_is_taken_away_waits_for_the_device) {
    static char registered[64];
    CUmodule module = NULL;
    CUdeviceptr word = new_word(0), spare = new_word(0);
    uint32_t *pinned = new_pinned(0);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    assert_cu(cuModuleLoadData(&module, ".entry empty()"));
    assert_cu(cuMemHostRegister(registered, sizeof registered, 0));
    sim->reset();
    for (uint64_t call = 1; call <= 4; call++) {
        assert_cu(cuMemsetD8Async(word, 0, 4, other));
        assert_cu(call == 1   ? cuMemFree(spare)
                  : call == 2 ? cuMemFreeHost(pinned)
                  : call == 3 ? cuMemHostUnregister(registered)
                              : cuModuleUnload(module));
        assert_int_equal(sim->pending(), 0);
        assert_int_equal(sim->device_waits(), call);
    }
}

TEST(a_mapping_needs_access_and_unmapping_does_not_wait) {
    const size_t size = 2 << 20;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = access.location};
    CUmemGenericAllocationHandle memory = 0;
    CUdeviceptr base = 0;
    size_t bytes = sim->live().device_bytes;
    assert_cu(cuMemAddressReserve(&base, 2 * size, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        assert_cu(cuMemCreate(&memory, size, &kind, 0));
        assert_cu(cuMemMap(base + i * size, size, 0, memory, 0));
        assert_cu(cuMemRelease(memory));
    }
    assert_cu_fails(cuMemsetD8(base, 1, 4), INVALID_VALUE);
    assert_cu(cuMemSetAccess(base, 2 * size, &access, 1));
    assert_cu(cuMemsetD8(base + size - 1, 1, 2));
    assert_int_equal(read_word(base + size - 2), 0xa50101a5);
    assert_int_equal(sim->live().device_bytes, bytes + 2 * size);

    assert_cu(cuMemsetD8(base, 1, 4));
    assert_cu_fails(cuMemUnmap(base, size / 2), INVALID_VALUE);
    assert_cu_fails(cuMemAddressFree(base, 2 * size), INVALID_VALUE);
    assert_cu(cuMemUnmap(base, 2 * size));
    assert_int_equal(sim->live().device_bytes, bytes);
    assert_cu_fails(cuCtxSynchronize(), ILLEGAL_ADDRESS);
}

TEST(memory_can_be_capped) {
    CUdeviceptr block = 0;
    size_t available = 0, total = 0;
    sim->cap_memory(1 << 20);
    assert_cu(cuMemGetInfo(&available, &total));
    assert_int_equal(total, 1 << 20);
    assert_cu_fails(cuMemAlloc(&block, available + 1), OUT_OF_MEMORY);
    assert_cu(cuMemAlloc(&block, available));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DRIVER_TEST(the_host_cannot_touch_device_memory),
        DRIVER_TEST(a_freed_address_comes_back_poisoned),
        DRIVER_TEST(pageable_sources_are_read_at_the_call_and_pinned_ones_late),
        DRIVER_TEST(stream_order_holds_through_pageable_memory),
        DRIVER_TEST(a_blocking_upload_may_return_before_it_has_arrived),
        DRIVER_TEST(copies_of_the_wrong_kind_or_size_are_refused),
        DRIVER_TEST(a_bad_address_faults_late_and_sticks_to_its_device),
        DRIVER_TEST(a_kernel_cannot_outlive_its_module),
        DRIVER_TEST(whatever_is_taken_away_waits_for_the_device),
        DRIVER_TEST(a_mapping_needs_access_and_unmapping_does_not_wait),
        DRIVER_TEST(memory_can_be_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
