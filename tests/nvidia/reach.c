/* Who can reach which memory, and work beside a green context. */
#include <sys/mman.h>

#include "table.h"

enum { GRANULE = 2 << 20 };

static CUdeviceptr new_mapping(void) {
    void *address = NULL;
    SLOT(address_reserve, GRANULE, &address);
    SLOT(map, address, GRANULE);
    assert_cu(cuMemsetD8((CUdeviceptr)address, 0, 4));
    assert_cu(cuCtxSynchronize());
    return (CUdeviceptr)address;
}

/* It comes first, while device 1 has never been opened. */
TEST(a_peers_kernel_reaches_old_and_new_mappings) {
    void *peer;
    CUdeviceptr mappings[4] = {new_mapping(), new_mapping(), new_mapping()}, gone = new_mapping();
    SLOT(unmap, (void *)gone, GRANULE);
    sim->reset();
    open_again(1, &peer);
    assert_int_equal(sim->calls("cuMemSetAccess"), 3);
    mappings[3] = new_mapping();
    use_device(1);
    CUfunction kernel = new_function("axpb_u32");
    for (size_t i = 0; i < COUNT_OF(mappings); i++) {
        assert_cu(axpb(kernel, mappings[i], 1, 7, NULL));
        assert_int_equal(settled_word(mappings[i]), 7);
    }
}

TEST(a_refused_peer_does_not_cost_the_owner_its_memory) {
    void *peer;
    open_again(1, &peer);
    sim->reset();
    sim->set_quirks(SIM_QUIRK_NO_PEER_ACCESS);
    assert_int_equal(read_word(new_mapping()), 0);
    assert_int_equal(sim->calls("cuMemSetAccess"), 2);
}

static CUmemAllocationProp kind_of(CUdeviceptr mapping) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp kind;
    assert_cu(cuMemRetainAllocationHandle(&handle, (void *)mapping));
    assert_cu(cuMemGetAllocationPropertiesFromHandle(&kind, handle));
    assert_cu(cuMemRelease(handle));
    return kind;
}

TEST(mapped_memory_is_shareable_unless_the_system_refuses) {
    CUmemAllocationProp kind = kind_of(new_mapping());
    assert_int_equal(kind.requestedHandleTypes, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    assert_true(kind.allocFlags.gpuDirectRDMACapable);
    sim->fail_call("cuMemCreate", 1, SIM_NOT_SUPPORTED);
    assert_int_equal(kind_of(new_mapping()).requestedHandleTypes, CU_MEM_HANDLE_TYPE_NONE);
}

TEST(peer_copies_ask_for_access_once_and_can_be_captured) {
    void *peer, *exec;
    CUdeviceptr near = new_word(5), back = new_word(0);
    open_again(1, &peer);
    CUcontext far_context = use_device(1);
    CUdeviceptr far = new_word(0);
    CUcontext near_context = use_device(0);

    begin_capture();
    assert_cu_fails(cuMemcpyPeerAsync(far, far_context, near, near_context, 4, stream),
                    STREAM_CAPTURE_UNSUPPORTED);
    assert_int_equal(TRY_SLOT(capture_end, stream, &exec), INFINI_STATUS_INVALID_STATE);

    begin_capture();
    SLOT(copy_peer_async, stream, (void *)far, peer, (void *)near, device, 4);
    SLOT(graph_instantiate, end_capture(), &exec);
    SLOT(exec_launch, exec, stream);
    SLOT(exec_destroy, exec);
    SLOT(copy_peer_async, stream, (void *)back, device, (void *)far, peer, 4);
    assert_int_equal(settled_word(back), 5);
    assert_int_equal(sim->calls("cuCtxEnablePeerAccess"), 1);
    assert_cu_fails(cuCtxEnablePeerAccess(far_context, 0), PEER_ACCESS_ALREADY_ENABLED);
}

TEST(a_read_only_mapping_can_be_registered) {
    void *checkpoint = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CUdeviceptr word = new_word(5);
    assert_cu_fails(cuMemHostRegister(checkpoint, 4096, 0), INVALID_VALUE);
    SLOT(host_register, checkpoint, 4096);
    assert_int_equal(TRY_SLOT(host_register, checkpoint, 4096), INFINI_STATUS_BAD_PARAM);
    SLOT(copy_async, stream, (void *)word, checkpoint, 4, INFINIRT_MEMCPY_H2D);
    assert_int_equal(settled_word(word), 0);
    SLOT(host_unregister, checkpoint);
    munmap(checkpoint, 4096);
}

TEST(a_pitch_that_the_driver_refuses_is_copied_by_rows) {
    CUdeviceptr from = new_word(0x04030201), to = new_word(0);
    sim->set_quirks(SIM_QUIRK_STRICT_PITCHES);
    SLOT(copy_2d_async, stream, (void *)to, 1, (void *)from, 2, 1, 2, INFINIRT_MEMCPY_D2D);
    assert_int_equal(settled_word(to), 0x0301);
    assert_int_equal(sim->calls("cuMemcpyDtoDAsync"), 2);
}

TEST(work_on_null_keeps_its_order_with_a_green_contexts) {
    CUgreenCtx green;
    CUcontext partition, popped;
    CUdeviceptr word = new_word(0);
    uintptr_t previous;
    size_t events = sim->live().events;
    assert_cu(cuGreenCtxCreate(&green, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    assert_cu(cuCtxFromGreenCtx(&partition, green));
    assert_cu(cuCtxPushCurrent(partition));
    for (uint32_t digit = 1; digit < 9; digit += 2) {
        assert_cu(axpb(axpb_kernel, word, 10, digit, NULL));
        SLOT(enter, &previous);
        assert_cu(axpb(axpb_kernel, word, 10, digit + 1, NULL));
        plugin->leave(device, previous);
    }
    assert_int_equal(read_word(word), 12345678);
    assert_cu(cuCtxPopCurrent(&popped));
    assert_ptr_equal(popped, partition);
    assert_int_equal(sim->live().events, events);

    stream = new_stream(0);
    begin_capture();
    assert_cu(cuCtxPushCurrent(partition));
    SLOT(enter, &previous);
    plugin->leave(device, previous);
    assert_cu(cuCtxPopCurrent(&popped));
    end_capture();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_peers_kernel_reaches_old_and_new_mappings),
        TABLE_TEST(a_refused_peer_does_not_cost_the_owner_its_memory),
        TABLE_TEST(mapped_memory_is_shareable_unless_the_system_refuses),
        TABLE_TEST(peer_copies_ask_for_access_once_and_can_be_captured),
        TABLE_TEST(a_read_only_mapping_can_be_registered),
        TABLE_TEST(a_pitch_that_the_driver_refuses_is_copied_by_rows),
        TABLE_TEST(work_on_null_keeps_its_order_with_a_green_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
