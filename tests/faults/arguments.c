/* Every public call, with each bad value of each argument in turn, and from a host function. */
#include "faults/exports.h"
#include "faults/spoil.h"

#define KIND ((infinirtMemcpyKind_t)a_choice(INFINIRT_MEMCPY_D2D))

/* clang-format off */
#define CALLS(X)                                                                                   \
    X(infinirtInit, ())                                                                            \
    X(infinirtSetLog, ((infinirtLogLevel_t)a_choice(INFINIRT_LOG_OFF), NULL, NULL))                \
    X(infinirtGetAllDeviceCount, (an_output()))                                                    \
    X(infinirtGetDeviceCount, (a_type(), an_output()))                                             \
    X(infinirtGetDeviceTypes, (an_output(), 8, an_output()))                                       \
    X(infinirtGetDeviceTypeByName, (a_name("cpu"), an_output()))                                   \
    X(infinirtGetDeviceTypeInfo, (a_type(), a_sized_output()))                                     \
    X(infinirtSetDevice, (a_type(), an_id()))                                                      \
    X(infinirtExchangeDevice, (&(infiniDevice_t){a_type()}, &(int){an_id()}))                      \
    X(infinirtGetDevice, (an_output(), NULL))                                                      \
    X(infinirtGetDeviceProperties, (a_type(), an_id(), a_sized_output()))                          \
    X(infinirtGetMemInfo, (a_type(), an_id(), an_output(), an_output()))                           \
    X(infinirtGetDeviceResourceSnapshot, (a_type(), an_id(), an_output()))                         \
    X(infinirtDeviceSynchronize, ())                                                               \
    X(infinirtStreamCreate, (an_output()))                                                         \
    X(infinirtStreamCreateWithFlags, (an_output(), some_flags()))                                  \
    X(infinirtStreamCreateWithPriority, (an_output(), some_flags(), INT32_MIN))                    \
    X(infinirtStreamGetPriority, (a_stream(), an_output()))                                        \
    X(infinirtStreamGetDevice, (a_stream(), NULL, an_output()))                                    \
    X(infinirtStreamDestroy, (a_stream()))                                                         \
    X(infinirtStreamSynchronize, (an_idle_stream()))                                               \
    X(infinirtStreamQuery, (an_idle_stream(), an_output()))                                        \
    X(infinirtStreamWaitEvent, (an_idle_stream(), an_event()))                                     \
    X(infinirtLaunchHostFunc, (a_host_function(), NULL, a_stream()))                               \
    X(infinirtEventCreate, (an_output()))                                                          \
    X(infinirtEventCreateWithFlags, (an_output(), some_flags()))                                   \
    X(infinirtEventRecord, (an_event(), an_idle_stream()))                                         \
    X(infinirtEventQuery, (an_event(), an_output()))                                               \
    X(infinirtEventSynchronize, (an_event()))                                                      \
    X(infinirtEventElapsedTime, (an_output(), an_event(), an_event()))                             \
    X(infinirtEventDestroy, (an_event()))                                                          \
    X(infinirtMalloc, (an_output(), a_size(0)))                                                    \
    X(infinirtFree, (an_allocation(FROM_MALLOC)))                                                  \
    X(infinirtMallocHost, (an_output(), a_size(0)))                                                \
    X(infinirtFreeHost, (an_allocation(FROM_HOST)))                                                \
    X(infinirtHostRegister, (unregistered_memory(), a_size(4096)))                                 \
    X(infinirtHostUnregister, (an_allocation(REGISTERED)))                                         \
    X(infinirtMallocAsync, (an_output(), a_size(BYTES), a_stream()))                               \
    X(infinirtFreeAsync, (an_allocation(FROM_POOL), a_stream()))                                   \
    X(infinirtMallocTemp, (an_output(), a_size(BYTES), a_stream()))                                \
    X(infinirtMemReserve, (an_output(), a_size(0)))                                                \
    X(infinirtMemCommit, (an_allocation(RESERVED), a_size(GRANULE)))                               \
    X(infinirtMemDecommit, (an_allocation(RESERVED), a_size(GRANULE)))                             \
    X(infinirtMemReleaseIdle, ())                                                                  \
    X(infinirtMallocShared, (an_output(), a_size(0), an_output()))                                 \
    X(infinirtMemImport, (an_output(), an_output(), a_shared_handle()))                            \
    X(infinirtMemPoolGetStats, (a_sized_output()))                                                 \
    X(infinirtMemPoolTrim, (SIZE_MAX))                                                             \
    X(infinirtMemPoolSetReleaseThreshold, (SIZE_MAX))                                              \
    X(infinirtPointerGetAttributes, ((void *)UINTPTR_MAX, a_sized_output()))                       \
    X(infinirtMemcpy, (a_destination(), a_source(), a_size(BYTES), KIND))                          \
    X(infinirtMemset, (a_destination(), -1, a_size(BYTES)))                                        \
    X(infinirtMemcpyAsync, (a_destination(), a_source(), a_size(BYTES), KIND, a_stream()))         \
    X(infinirtMemsetAsync, (a_destination(), -1, a_size(BYTES), a_stream()))                       \
    X(infinirtMemcpy2DAsync, (a_destination(), a_size(32), a_source(), a_size(32), at_most(32),    \
                              a_size(4), KIND, a_stream()))                                        \
    X(infinirtMemcpyBatchAsync, (a_copy(), a_size(1), KIND, a_stream()))                           \
    X(infinirtMemcpyPeerAsync, (a_destination(), a_type(), an_id(), a_source(), a_type(), an_id(), \
                                a_size(BYTES), a_stream()))                                        \
    X(infinirtModuleLoad, (an_output(), a_name(axpb_image()), a_size(strlen(axpb_image()))))       \
    X(infinirtModuleUnload, (a_module()))                                                          \
    X(infinirtModuleGetKernel, (an_output(), a_module(), a_name("axpb_u32")))                      \
    X(infinirtKernelCreateCpu, (an_output(), a_name("axpb"), a_cpu_kernel()))                      \
    X(infinirtKernelDestroy, (a_kernel()))                                                         \
    X(infinirtLaunchKernel, (a_kernel(), a_config(), some_args(),                                  \
                             at_most(INFINIRT_MAX_ARGS_BYTES), a_stream()))                        \
    X(infinirtLaunchKernelParams, (a_kernel(), a_config(), some_parameters(), a_stream()))         \
    X(infinirtStreamBeginCapture, (an_idle_stream(), (infinirtStreamCaptureMode_t)a_choice(2)))    \
    X(infinirtStreamEndCapture, (a_capturing_stream(), an_output()))                               \
    X(infinirtStreamGetCaptureStatus, (a_stream(), an_output()))                                   \
    X(infinirtGraphInstantiate, (an_output(), a_graph(), NULL, NULL, SIZE_MAX))                    \
    X(infinirtGraphLaunch, (an_exec(), a_stream()))                                                \
    X(infinirtGraphLuanch, (an_exec(), a_stream()))                                                \
    X(infinirtGraphDestroy, (a_graph()))                                                           \
    X(infinirtGraphExecDestroy, (an_exec()))                                                       \
    X(infinirtLaunchOp, (an_op(), some_buffers(), at_most(INFINIRT_MAX_BUFFERS), some_args(),      \
                         at_most(INFINIRT_MAX_ARGS_BYTES), a_stream()))                            \
    X(infinirtRecordBegin, (an_idle_stream()))                                                     \
    X(infinirtRecordEnd, (a_recording_stream(), an_output()))                                      \
    X(infinirtRecordAbort, (a_recording_stream()))                                                 \
    X(infinirtRecordUpdate, (a_recording_stream(), a_recording()))                                 \
    X(infinirtRecordingPrepare, (a_recording(), some_flags(), an_idle_stream()))                   \
    X(infinirtReplay, (a_recording(), a_stream()))                                                 \
    X(infinirtReplayWith, (a_recording(), a_binding(), a_size(1), a_stream()))                     \
    X(infinirtReplayWhile, (a_recording(), a_flag(), 2, a_stream()))                               \
    X(infinirtReplayTimed, (a_recording(), an_output(), at_most(1), an_idle_stream()))             \
    X(infinirtRecordingPrepareWith, (a_recording(), a_binding(), a_size(1), some_flags(),          \
                                     an_idle_stream()))                                            \
    X(infinirtRecordSetTempLimit, (a_recording_stream(), BYTES))                                   \
    X(infinirtRecordingGetInfo, (a_recording(), a_sized_output()))                                 \
    X(infinirtRecordingGetOpInfo, (a_recording(), at_most(0), a_sized_output()))                   \
    X(infinirtRecordingExportDot, (a_recording(), an_output(), 16, &(size_t){0}))                  \
    X(infinirtRecordingDestroy, (a_recording()))
/* clang-format on */

#define DEFINE(name, arguments)                                                                    \
    static infiniStatus_t call_##name(void) { return name arguments; }
CALLS(DEFINE)

#define ADDRESS(name, arguments) call_##name,
static infiniStatus_t (*const calls[])(void) = {CALLS(ADDRESS)};
#define TEXT(name, arguments) #name "()",
static const char *const texts[] = {CALLS(TEXT)};
enum { CALL_COUNT = sizeof calls / sizeof *calls };

static size_t faults;

static void expect(bool holds, size_t call, const char *given, infiniStatus_t status) {
    if (!holds) {
        print_error("%s with %s gave %s \"%s\"\n", texts[call], given,
                    infinirtGetStatusName(status), status ? infinirtGetLastErrorMessage() : "");
        faults++;
    }
}

/* A message is "call (device): cause". */
static bool is_explained(size_t call) {
    const char *message = infinirtGetLastErrorMessage();
    const char *cause = strstr(message, "): ");
    const char *name =
        calls[call] == call_infinirtGraphLuanch ? "infinirtGraphLaunch" : texts[call];
    return strncmp(message, name, strcspn(name, "(")) == 0 && cause && strlen(cause) > 10 &&
           !strstr(cause, "an earlier message");
}

static void sweep(size_t call) {
    for (size_t index = 0;; index++) {
        infinirtSetLastErrorMessage("an earlier message");
        spoil_choose(index);
        infiniStatus_t status = calls[call]();
        if (!spoil_chosen()) {
            bool is_offered =
                !testing_cpu() || !(strstr(texts[call], "Module") || strstr(texts[call], "Params"));
            expect((status == INFINI_STATUS_SUCCESS) == is_offered, call, "good values", status);
            return;
        }
        expect(status != INFINI_STATUS_SUCCESS && status != INFINI_STATUS_INTERNAL_ERROR &&
                   status != INFINI_STATUS_DEVICE_LOST && is_explained(call),
               call, spoil_chosen(), status);
    }
}

TEST(a_bad_value_is_refused_with_its_cause_and_the_good_call_then_works) {
    faults = 0;
    for (size_t call = 0; call < CALL_COUNT; call++) {
        spoil_open();
        sweep(call);
        spoil_close();
    }
    assert_int_equal(faults, 0);
}

static void make_every_call(void *made) {
    for (size_t call = 0; call < CALL_COUNT; call++, ++*(size_t *)made) {
        spoil_choose(SIZE_MAX);
        infiniStatus_t status = calls[call]();
        expect(status == INFINI_STATUS_INVALID_STATE || calls[call] == call_infinirtGetDevice, call,
               "a host function as the caller", status);
    }
}

TEST(every_call_from_a_host_function_is_refused) {
    size_t made = faults = 0;
    spoil_open();
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    assert_ok(infinirtLaunchHostFunc(make_every_call, &made, NULL));
    assert_ok(infinirtSetDevice(tested_device(), 0));
    spoil_close();
    assert_int_equal(made, CALL_COUNT);
    assert_int_equal(faults, 0);
}

TEST(functions_without_a_status_take_any_value) {
    assert_non_null(infinirtGetStatusName((infiniStatus_t)-1));
    assert_null(infinirtGetVariable(SIZE_MAX));
    infinirtSetLastErrorMessage(NULL);
    assert_non_null(infinirtGetLastErrorMessage());
    static char text[100000];
    infinirtSetLastErrorMessage(memset(text, '%', sizeof text - 1));
    infinirtSetLastErrorMessage(infinirtGetLastErrorMessage() + 1);
    assert_memory_equal(infinirtGetLastErrorMessage(), text, 1000);
}

TEST(no_exported_function_is_left_out) { assert_covers_exports(texts, CALL_COUNT); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_value_is_refused_with_its_cause_and_the_good_call_then_works),
        cmocka_unit_test(every_call_from_a_host_function_is_refused),
        cmocka_unit_test(functions_without_a_status_take_any_value),
        cmocka_unit_test(no_exported_function_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
