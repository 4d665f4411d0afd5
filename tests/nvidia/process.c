/* What can happen only once in a process: first use, a fault, fork and exit. Each case runs in a
 * child of a process that has never called the library or the driver. */
#include "driver.h"

#define CASE(name)                                                                                 \
    static void name##_body(void);                                                                 \
    TEST(name) { assert_int_equal(status_of_child(name##_body), 0); }                              \
    static void name##_body(void)

static infinirtStream_t stream;
static void *block;

static void queue_work_on(int id) {
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, id));
    assert_ok(infinirtStreamCreate(&stream));
    assert_ok(infinirtMalloc(&block, 4));
    assert_ok(infinirtMemsetAsync(block, 1, 4, stream));
}

CASE(the_cpu_needs_no_driver_call) {
    assert_ok(infinirtInit());
    assert_ok(infinirtMalloc(&block, 4));
    assert_ok(infinirtMemset(block, 0, 4));
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtFree(block));
    assert_int_equal(sim->calls(NULL), 0);
}

CASE(counting_and_describing_make_no_context) {
    int counts[11];
    infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
    assert_ok(infinirtGetAllDeviceCount(counts));
    assert_int_equal(counts[INFINI_DEVICE_NVIDIA], SIM_DEVICE_COUNT);
    assert_ok(infinirtGetDeviceProperties(INFINI_DEVICE_NVIDIA, 1, &properties));
    assert_int_equal(properties.warp_size, 32);
    assert_false(sim->has_context(0) || sim->has_context(1));
}

static void *clean_up(void *unused) {
    assert_ok(infinirtStreamSynchronize(stream));
    assert_ok(infinirtFree(block));
    assert_ok(infinirtStreamDestroy(stream));
    return unused;
}

CASE(using_the_second_device_leaves_the_first_untouched) {
    void *pooled = NULL, *pinned = NULL;
    queue_work_on(1);
    assert_ok(infinirtMallocHost(&pinned, 4));
    assert_ok(infinirtMallocAsync(&pooled, 4, stream));
    assert_ok(infinirtMemcpyAsync(pinned, pooled, 4, INFINIRT_MEMCPY_D2H, stream));
    on_another_thread(clean_up, NULL);
    assert_true(sim->has_context(1));
    assert_false(sim->has_context(0));
}

CASE(a_driver_without_devices_says_so) {
    int count = -1;
    sim->set_quirks(SIM_QUIRK_NO_DEVICES);
    assert_ok(infinirtGetDeviceCount(INFINI_DEVICE_NVIDIA, &count));
    assert_int_equal(count, 0);
    assert_int_not_equal(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0), INFINI_STATUS_SUCCESS);
    assert_non_null(strstr(infinirtGetLastErrorMessage(), "CUDA_ERROR_NO_DEVICE"));
}

CASE(a_device_that_fails_to_open_is_not_chosen_and_can_be_tried_again) {
    infiniDevice_t type = INFINI_DEVICE_NVIDIA;
    sim->fail_call("cuDevicePrimaryCtxRetain", 1, SIM_OUT_OF_MEMORY);
    assert_fails(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0), INFINI_STATUS_OUT_OF_MEMORY,
                 "CUDA_ERROR_OUT_OF_MEMORY");
    assert_ok(infinirtGetDevice(&type, NULL));
    assert_int_equal(type, INFINI_DEVICE_CPU);
    queue_work_on(0);
}

CASE(a_fault_is_device_lost_from_then_on_and_only_there) {
    infinirtEvent_t event = NULL;
    infinirtEventStatus_t status;
    void *more = NULL;
    queue_work_on(0);
    assert_ok(infinirtEventCreate(&event));
    assert_cu(axpb(new_function("axpb_u32"), 16, 1, 1, stream));
    assert_ok(infinirtEventRecord(event, stream));
#define assert_lost(call) assert_fails(call, INFINI_STATUS_DEVICE_LOST, "ILLEGAL_ADDRESS")
    assert_lost(infinirtStreamSynchronize(stream));
    assert_lost(infinirtStreamSynchronize(stream));
    assert_lost(infinirtEventQuery(event, &status));
    assert_lost(infinirtDeviceSynchronize());
    assert_lost(infinirtMemsetAsync(block, 0, 4, stream));
    assert_lost(infinirtMalloc(&more, 4));
    assert_lost(infinirtMallocAsync(&more, 4, stream));
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtStreamDestroy(stream));
    queue_work_on(1);
    clean_up(NULL);
}

static void after_fork(void) {
    assert_fails(infinirtStreamSynchronize(stream), INFINI_STATUS_INVALID_STATE, "fork");
    assert_fails(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 1), INFINI_STATUS_INVALID_STATE, "fork");
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    assert_ok(infinirtMalloc(&block, 4));
    assert_ok(infinirtMemset(block, 7, 4));
    assert_int_equal(*(char *)block, 7);
}

CASE(a_forked_child_gets_a_clear_error_and_the_cpu) {
    queue_work_on(0);
    assert_int_equal(status_of_child(after_fork), 0);
    assert_int_equal(read_word((CUdeviceptr)block), 0x01010101);
}

static void clean_up_at_exit(void) { clean_up(NULL); }

CASE(exit_handlers_may_still_call) {
    atexit(clean_up_at_exit); /* runs after any that the library might add */
    queue_work_on(0);
    exit(0);
}

CASE(exit_with_work_queued_is_clean) {
    queue_work_on(0);
    assert_int_not_equal(sim->pending(), 0);
    exit(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cpu_needs_no_driver_call),
        cmocka_unit_test(counting_and_describing_make_no_context),
        cmocka_unit_test(using_the_second_device_leaves_the_first_untouched),
        cmocka_unit_test(a_driver_without_devices_says_so),
        cmocka_unit_test(a_device_that_fails_to_open_is_not_chosen_and_can_be_tried_again),
        cmocka_unit_test(a_fault_is_device_lost_from_then_on_and_only_there),
        cmocka_unit_test(a_forked_child_gets_a_clear_error_and_the_cpu),
        cmocka_unit_test(exit_handlers_may_still_call),
        cmocka_unit_test(exit_with_work_queued_is_clean),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
