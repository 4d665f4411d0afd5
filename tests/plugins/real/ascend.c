/* The Ascend plugin against Huawei's real headers, and the exports of the real libacl_rt.so. That
 * library cannot be loaded without the rest of the toolkit, so its exports are read from the file.
 */
#include <acl/acl.h>
#include <acl/error_codes/rt_error_codes.h>

#include "ascend/plugin.c" /* NOLINT(bugprone-suspicious-include): its facts are static */
#include "support/testing.h"

/* The cast is refused unless the arguments agree in number and in how they are passed. */
#define SAME_SHAPE(ours, theirs) (void)(__typeof__(ours))(theirs)

/* Never called, so that the library need not be linked. */
UNUSED static void declarations_agree(void) {
    SAME_SHAPE(native.init, aclInit);
    SAME_SHAPE(native.recent_message, aclGetRecentErrMsg);
    SAME_SHAPE(native.chip_name, aclrtGetSocName);
    SAME_SHAPE(native.device_info, aclrtGetDeviceInfo);
    SAME_SHAPE(native.forget_error, aclrtGetLastError);
    SAME_SHAPE(native.peek_at_error, aclrtPeekAtLastError);
    SAME_SHAPE(native.locate, aclrtPointerGetAttributes);
    SAME_SHAPE(native.address_range, aclrtMemGetAddressRange);
    SAME_SHAPE(native.query_stream, aclrtStreamQuery);
    SAME_SHAPE(native.query_event, aclrtQueryEventStatus);
    SAME_SHAPE(native.memory_info, aclrtGetMemInfo);
    SAME_SHAPE(native.copy, aclrtMemcpy);
    SAME_SHAPE(native.copy_async, aclrtMemcpyAsync);
    SAME_SHAPE(native.fill_async, aclrtMemsetAsync);
    SAME_SHAPE(native.end_capture, aclmdlRICaptureEnd);
    SAME_SHAPE(native.is_capturing, aclmdlRICaptureGetInfo);
    SAME_SHAPE(native.launch_graph, aclmdlRIExecuteAsync);
    SAME_SHAPE(native.release_graph, aclmdlRIDestroy);
    SAME_SHAPE(native.load_module, aclrtBinaryLoadFromData);
    SAME_SHAPE(native.get_kernel, aclrtBinaryGetFunction);
    SAME_SHAPE(native.launch, aclrtLaunchKernelWithHostArgs);
    SAME_SHAPE(api.GetDeviceCount, aclrtGetDeviceCount);
    SAME_SHAPE(api.GetDevice, aclrtGetDevice);
    SAME_SHAPE(api.SetDevice, aclrtSetDevice);
    SAME_SHAPE(api.GetCurrentContext, aclrtGetCurrentContext);
    SAME_SHAPE(api.SetCurrentContext, aclrtSetCurrentContext);
    SAME_SHAPE(api.DeviceSynchronize, aclrtSynchronizeDevice);
    SAME_SHAPE(api.StreamCreate, aclrtCreateStream);
    SAME_SHAPE(api.StreamDestroy, aclrtDestroyStream);
    SAME_SHAPE(api.StreamSynchronize, aclrtSynchronizeStream);
    SAME_SHAPE(api.LaunchHostFunc, aclrtLaunchHostFunc);
    SAME_SHAPE(api.EventCreate, aclrtCreateEvent);
    SAME_SHAPE(api.EventCreateWithFlags, aclrtCreateEventExWithFlag);
    SAME_SHAPE(api.EventDestroy, aclrtDestroyEvent);
    SAME_SHAPE(api.EventRecord, aclrtRecordEvent);
    SAME_SHAPE(api.EventSynchronize, aclrtSynchronizeEvent);
    SAME_SHAPE(api.EventElapsedTime, aclrtEventElapsedTime);
    SAME_SHAPE(api.Malloc, aclrtMalloc);
    SAME_SHAPE(api.Free, aclrtFree);
    SAME_SHAPE(api.FreeHost, aclrtFreeHost);
    SAME_SHAPE(api.ThreadExchangeStreamCaptureMode, aclmdlRICaptureThreadExchangeMode);
    SAME_SHAPE(api.StreamBeginCapture, aclmdlRICaptureBegin);
    SAME_SHAPE(api.TaskGroupBegin, aclmdlRICaptureTaskGrpBegin);
    SAME_SHAPE(api.TaskGroupEnd, aclmdlRICaptureTaskGrpEnd);
    SAME_SHAPE(api.TaskUpdateBegin, aclmdlRICaptureTaskUpdateBegin);
    SAME_SHAPE(api.TaskUpdateEnd, aclmdlRICaptureTaskUpdateEnd);
    SAME_SHAPE(api.ModuleUnload, aclrtBinaryUnLoad);
    /* These two ignore the 0 that the adapter passes last. */
    SAME_SHAPE(int (*)(void *, void *), aclrtStreamWaitEvent);
    SAME_SHAPE(int (*)(void **, size_t), aclrtMallocHost);
}

TEST(values_are_the_headers) {
    assert_int_equal(ACL_ERROR_REPEAT_INITIALIZE, ALREADY_INITIALIZED);
    assert_int_equal(ACL_ERROR_BAD_ALLOC, NO_HOST_MEMORY);
    assert_int_equal(ACL_HBM_MEM, HBM);
    assert_int_equal(ACL_DDR_MEM, 0);
    assert_int_equal(ACL_MEM_MALLOC_HUGE_FIRST, 0);
    assert_int_equal(ACL_RT_THREAD_LEVEL, 0);
    assert_int_equal(ACL_STREAM_STATUS_COMPLETE, 0);
    assert_int_equal(ACL_EVENT_RECORDED_STATUS_NOT_READY, 0);
    assert_int_equal(ACL_DEV_ATTR_AICORE_CORE_NUM, AI_CORES);
    assert_int_equal(ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE, TOTAL_MEMORY);
    assert_int_equal(ACL_EVENT_SYNC, EVENT_FOR_WAITS);
    assert_int_equal(ACL_EVENT_TIME_LINE, EVENT_FOR_TIMING);
    assert_int_equal(ACL_MEM_LOCATION_TYPE_HOST, ON_HOST);
    assert_int_equal(ACL_MEM_LOCATION_TYPE_DEVICE, ON_DEVICE);
    assert_int_equal(ACL_MEM_LOCATION_TYPE_UNREGISTERED, UNREGISTERED);
    assert_int_equal(ACL_INT32, INT32);
    assert_int_equal(ACL_FORMAT_ND, PLAIN_FORMAT);
    assert_int_equal(ACL_MEMCPY_HOST_TO_DEVICE, INFINIRT_MEMCPY_H2D);
    assert_int_equal(ACL_MEMCPY_DEVICE_TO_HOST, INFINIRT_MEMCPY_D2H);
    assert_int_equal(ACL_MEMCPY_DEVICE_TO_DEVICE, INFINIRT_MEMCPY_D2D);
    assert_int_equal(ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    assert_int_equal(ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
                     INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    assert_int_equal(ACL_MODEL_RI_CAPTURE_MODE_RELAXED, INFINIRT_STREAM_CAPTURE_MODE_RELAXED);
    assert_int_equal(ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE, INFINIRT_CAPTURE_ACTIVE);
    assert_int_equal(ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED, INFINIRT_CAPTURE_INVALIDATED);
    assert_int_equal(sizeof(aclrtPtrAttributes), sizeof(acl_pointer));
    assert_int_equal(offsetof(aclrtPtrAttributes, location.id), offsetof(acl_pointer, device));
    assert_int_equal(offsetof(aclrtPtrAttributes, location.type), offsetof(acl_pointer, place));
}

#define assert_means(code, status)                                                                 \
    assert_int_equal(status_of("", ACL_ERROR_RT_##code), INFINI_STATUS_##status)

TEST(errors_mean_what_the_header_says) {
    assert_means(MEMORY_ALLOCATION, OUT_OF_MEMORY);
    assert_means(NO_STREAM_RESOURCE, OUT_OF_MEMORY);
    assert_means(NO_MODEL_RESOURCE, OUT_OF_MEMORY);
    assert_means(INVALID_DEVICEID, DEVICE_NOT_FOUND);
    assert_means(PARAM_INVALID, BAD_PARAM);
    assert_means(FEATURE_NOT_SUPPORT, NOT_IMPLEMENTED);
    assert_means(TASK_TYPE_NOT_SUPPORT, NOT_IMPLEMENTED);
    assert_means(STREAM_CAPTURED, INVALID_STATE);
    assert_means(STREAM_CAPTURE_INVALIDATED, INVALID_STATE);
    assert_means(MODEL_EXECUTE, DEVICE_LOST);
    assert_means(SYS_DMA, DEVICE_LOST);
    assert_means(AICORE_EXCEPTION, DEVICE_LOST);
    assert_means(VECTOR_CORE_TRAP_WRITE_OVERFLOW, DEVICE_LOST);
    assert_means(FFTS_PLUS_EXCEPTION, DEVICE_LOST);
    assert_means(LINK_ERROR, DEVICE_LOST);
    assert_means(STREAM_SYNC_TIMEOUT, INTERNAL_ERROR);
}

static void assert_exported(const char *exports, const char *name) {
    char line[128];
    snprintf(line, sizeof line, " T acl%s\n", name);
    if (!strstr(exports, line)) {
        fail_msg("acl%s is not exported", name);
    }
}

TEST(the_library_exports_the_calls) {
    static char exports[1 << 18];
    FILE *listing = fopen(EXPORTS, "r");
    assert_non_null(listing);
    assert_in_range(fread(exports, 1, sizeof exports - 1, listing), 1, sizeof exports - 2);
    assert_int_equal(fclose(listing), 0);
    for (size_t i = 0; i < COUNT_OF(calls); ++i) {
        assert_exported(exports, calls[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(other_calls); ++i) {
        assert_exported(exports, other_calls[i].name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_the_headers),
        cmocka_unit_test(errors_mean_what_the_header_says),
        cmocka_unit_test(the_library_exports_the_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
