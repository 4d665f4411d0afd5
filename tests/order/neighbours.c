/* Another library in the process: its captures stay whole, and its streams keep their device. */
#include "order/fixture.h"

static infinirtKernel_t new_kernel(void) {
    infinirtModule_t module = NULL;
    infinirtKernel_t kernel = NULL;
    assert_ok(infinirtModuleLoad(&module, SIM_MODULE_IMAGE, strlen(SIM_MODULE_IMAGE)));
    assert_ok(infinirtModuleGetKernel(&kernel, module, "empty"));
    assert_ok(infinirtModuleUnload(module));
    return kernel;
}

/* Leaves a release, a block, a direct free and a recording waiting for the stream's work. */
static void leave_things_pending(infinirtStream_t stream) {
    void *pooled = NULL, *temp = NULL;
    assert_ok(infinirtFreeAsync(new_bytes(KIB), stream));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, KIB, stream));
    assert_ok(fill_with_one(temp, stream));
    infinirtRecording_t recording = end_recording(stream);
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    sim->hold(true);
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtMallocAsync(&pooled, (size_t)2 * MIB, stream));
    assert_ok(infinirtFreeAsync(pooled, stream));
    launch_released(stream);
    sim->hold(false);
}

static infiniStatus_t work_and_wait(void *size, infinirtStream_t stream) {
    void *block = NULL;
    infinirtEventStatus_t done = INFINIRT_EVENT_NOT_READY;
    assert_ok(infinirtMallocAsync(&block, *(size_t *)size, stream));
    for (int i = 0; i < 70; i++) {
        launch_released(stream);
    }
    assert_ok(infinirtFreeAsync(block, stream));
    infinirtEvent_t event = record_event(stream);
    assert_ok(infinirtEventQuery(event, &done));
    assert_ok(infinirtEventSynchronize(event));
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtStreamQuery(stream, &done));
    return infinirtStreamSynchronize(stream);
}

TEST(what_is_pending_on_a_stream_does_not_break_their_capture_of_it) {
    infinirtStream_t ours = open_stream(NON_BLOCKING);
    FOR_EACH_KIND(kind, BLOCKING) {
        infinirtStream_t stream = open_stream(kind);
        void *block = NULL;
        leave_things_pending(stream);
        sim->reset();
        begin_their_capture(stream);
        assert_ok(on_another_thread(work_and_wait, &(size_t){(size_t)5 * MIB}, ours));
        assert_ok(infinirtMallocAsync(&block, (size_t)7 * MIB, stream));
        end_their_capture(stream);
        assert_int_equal(sim->device_waits(), 0);
        assert_ok(infinirtFree(block));
        close_stream(kind, stream);
        start(NULL);
    }
    close_stream(NON_BLOCKING, ours);
}

TEST(what_is_pending_on_the_default_stream_does_not_break_their_capture) {
    infinirtStream_t ours = open_stream(NON_BLOCKING), theirs = open_stream(BLOCKING);
    launch_released(NULL);
    begin_their_capture(theirs);
    assert_ok(on_another_thread(work_and_wait, &(size_t){MIB}, ours));
    end_their_capture(theirs);
    close_stream(BLOCKING, theirs);
    close_stream(NON_BLOCKING, ours);
}

static infiniStatus_t read_a_one(void *byte, infinirtStream_t stream) {
    (void)stream;
    unsigned char found = 0;
    infiniStatus_t status = infinirtMemcpy(&found, byte, 1, INFINIRT_MEMCPY_D2H);
    assert_int_equal(found, status == INFINI_STATUS_SUCCESS);
    return status;
}

TEST(a_blocking_copy_never_overtakes_the_work_before_their_capture) {
    infinirtStream_t stream = open_stream(BLOCKING), ours = open_stream(NON_BLOCKING);
    unsigned char *byte = new_bytes(1);
    sim->hold(true);
    assert_ok(fill_with_one(byte, stream));
    begin_capture(ours); /* which keeps the copy from the vendor's blocking call everywhere */
    begin_their_capture(stream);
    assert_int_equal(on_another_thread(read_a_one, byte, NULL), device_type == INFINI_DEVICE_NVIDIA
                                                                    ? INFINI_STATUS_SUCCESS
                                                                    : INFINI_STATUS_INVALID_STATE);
    end_their_capture(stream);
    assert_ok(infinirtGraphExecDestroy(end_capture(ours)));
    close_stream(NON_BLOCKING, ours);
    assert_ok(read_a_one(byte, NULL));
    assert_ok(infinirtFree(byte));
    close_stream(BLOCKING, stream);
}

static void begin_on(void *stream) { begin_their_capture(stream); }

TEST(a_capture_that_begins_just_before_our_fence_is_not_taken_for_finished_work) {
    infinirtStream_t stream = open_stream(NON_BLOCKING), other = open_stream(NON_BLOCKING);
    sim->hold(true);
    launch_released(stream);
    sim->before_call(vendor_call("EventRecord"), begin_on, stream);
    for (int i = 0; i < 4; i++) {
        assert_ok(infinirtStreamSynchronize(other));
    }
    end_their_capture(stream);
    assert_ok(infinirtStreamSynchronize(other));
    assert_int_equal(unreleased, 1);
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(unreleased, 0);
    close_stream(NON_BLOCKING, stream);
    close_stream(NON_BLOCKING, other);
}

typedef struct {
    infinirtKernel_t kernel;
    infinirtRecording_t recording;
    infinirtGraphExec_t exec;
    infinirtEvent_t event;
    void *pinned;
} garbage;

static infiniStatus_t collect(void *argument, infinirtStream_t stream) {
    const garbage *all = argument;
    assert_ok(infinirtKernelDestroy(all->kernel));
    assert_ok(infinirtRecordingDestroy(all->recording));
    assert_ok(infinirtGraphExecDestroy(all->exec));
    assert_ok(infinirtEventDestroy(all->event));
    assert_ok(infinirtFreeHost(all->pinned));
    return infinirtStreamDestroy(stream);
}

TEST(a_garbage_collector_leaves_their_capture_whole) {
    infinirtStream_t theirs = open_stream(FOREIGN), ours = open_stream(BLOCKING);
    garbage all = {.kernel = new_kernel()};
    void *temp = NULL;
    assert_ok(infinirtMallocHost(&all.pinned, KIB));
    assert_ok(infinirtRecordBegin(ours));
    assert_ok(infinirtMallocTemp(&temp, KIB, ours));
    assert_ok(fill_with_one(temp, ours));
    all.recording = end_recording(ours);
    assert_ok(infinirtRecordingPrepare(all.recording, 0, ours));
    assert_ok(infinirtReplay(all.recording, ours));
    begin_capture(ours);
    assert_ok(
        infinirtLaunchKernel(all.kernel, &(infinirtLaunchConfig_t){.grid = {1}}, NULL, 0, ours));
    all.exec = end_capture(ours);
    assert_ok(infinirtGraphLaunch(all.exec, ours));
    all.event = record_event(ours);
    begin_their_capture(theirs);
    assert_ok(on_another_thread(collect, &all, ours));
    end_their_capture(theirs);
    close_stream(FOREIGN, theirs);
}

TEST(freed_pinned_memory_levels_off_and_is_not_reused_under_their_work) {
    infinirtStream_t theirs = open_stream(FOREIGN);
    unsigned char *source = new_bytes(1);
    const size_t before = sim->live().host_bytes;
    sim->hold(true);
    for (int round = 0; round < 40; round++) {
        unsigned char *pinned = NULL;
        assert_ok(infinirtMallocHost((void **)&pinned, (size_t)32 * MIB));
        *pinned = 1;
        assert_ok(infinirtStreamSynchronize(theirs));
        assert_int_equal(*pinned, 1);
        assert_ok(infinirtMemcpyAsync(pinned, source, 1, INFINIRT_MEMCPY_D2H, theirs));
        assert_ok(infinirtFreeHost(pinned));
    }
    assert_in_range(sim->live().host_bytes, 0, before + (size_t)320 * MIB);
    assert_ok(infinirtFree(source));
    close_stream(FOREIGN, theirs);
}

TEST(their_stream_keeps_its_own_device) {
    assert_ok(infinirtSetDevice(device_type, 1));
    infinirtStream_t stream = open_stream(FOREIGN);
    assert_ok(infinirtSetDevice(device_type, 0));
    int id = -1;
    void *block = NULL;
    infinirtPointerAttributes_t found = {.struct_size = sizeof found};
    assert_ok(infinirtStreamGetDevice(stream, NULL, &id));
    if (device_type == INFINI_DEVICE_MOORE && id == 0) { /* its library cannot tell */
        close_stream(FOREIGN, stream);
        skip();
    }
    assert_int_equal(id, 1);
    assert_ok(infinirtMallocAsync(&block, KIB, stream));
    assert_ok(infinirtPointerGetAttributes(block, &found));
    assert_int_equal(found.device_id, 1);
    assert_ok(fill_with_one(block, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(byte_at(block), 1);
    assert_ok(infinirtFreeAsync(block, stream));
    close_stream(FOREIGN, stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ORDER_TEST(what_is_pending_on_a_stream_does_not_break_their_capture_of_it),
        ORDER_TEST(what_is_pending_on_the_default_stream_does_not_break_their_capture),
        ORDER_TEST(a_blocking_copy_never_overtakes_the_work_before_their_capture),
        ORDER_TEST(a_capture_that_begins_just_before_our_fence_is_not_taken_for_finished_work),
        ORDER_TEST(their_stream_keeps_its_own_device),
        ORDER_TEST(freed_pinned_memory_levels_off_and_is_not_reused_under_their_work),
        ORDER_TEST(a_garbage_collector_leaves_their_capture_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
