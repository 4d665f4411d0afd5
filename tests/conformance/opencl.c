/* On PoCL: what is particular to the OpenCL plugin, and faults that only an asynchronous driver
 * lets the conformance suite show. */
#include <CL/cl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "run_tool.h"

static const char source[] =
    "typedef struct { int a; char b; } pair;\n"
    "kernel void by_value(pair p) {}\n"
    "kernel void mixed(char c, global long *out, unsigned short s, float3 v, local long *shared,\n"
    "                  constant int *in, uchar last) {\n"
    "    size_t me = get_local_id(0) + 2 * get_local_id(1);\n"
    "    shared[me] = c + s + (long)v.z + in[me] + last;\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    out[4 * get_group_id(2) + me] = shared[3 - me];\n"
    "}\n";

static infinirtModule_t module;

static int load(void **state __attribute__((unused))) {
    assert_ok(infinirtSetDevice(INFINIRT_DEVICE_OPENCL, 0));
    assert_ok(infinirtModuleLoad(&module, source, sizeof source));
    return 0;
}

TEST(arguments_are_unpacked_as_a_c_struct) {
    void *out = NULL, *in = NULL;
    const int32_t inputs[4] = {0, 1, 2, 3};
    assert_ok(infinirtMalloc(&out, 8 * sizeof(int64_t)));
    assert_ok(infinirtMalloc(&in, sizeof inputs));
    assert_ok(infinirtMemcpy(in, inputs, sizeof inputs, INFINIRT_MEMCPY_H2D));
    struct {
        int8_t c;
        void *out;
        uint16_t s;
        cl_float3 v;
        void *in;
        uint8_t last;
    } args = {-100, out, 50000, {{0, 0, 7000}}, in, 200};
    infinirtLaunchConfig_t config = {{1, 1, 2}, {2, 2}, .shared_bytes = 4 * sizeof(int64_t)};
    infinirtKernel_t kernel = NULL;
    assert_ok(infinirtModuleGetKernel(&kernel, module, "mixed"));
    assert_ok(infinirtLaunchKernel(kernel, &config, &args, sizeof args, NULL));
    int64_t results[8];
    assert_ok(infinirtMemcpy(results, out, sizeof results, INFINIRT_MEMCPY_D2H));
    for (int i = 0; i < 8; ++i) {
        assert_int_equal(results[i], 57100 + 3 - i % 4);
    }

    assert_fails(infinirtLaunchKernel(kernel, &config, &args, 56, NULL), INFINI_STATUS_BAD_PARAM,
                 "takes 57 bytes");
    config.block[0] = 1 << 20;
    assert_fails(infinirtLaunchKernel(kernel, &config, &args, sizeof args, NULL),
                 INFINI_STATUS_BAD_PARAM, "CL_INVALID_WORK_");
    assert_ok(infinirtKernelDestroy(kernel));
    assert_ok(infinirtFree(in));
    assert_ok(infinirtFree(out));
}

TEST(what_cannot_be_run_is_explained) {
    infinirtKernel_t kernel = NULL;
    infinirtModule_t bad = NULL;
    assert_fails(infinirtModuleGetKernel(&kernel, module, "by_value"),
                 INFINI_STATUS_NOT_IMPLEMENTED, "parameter 0 is of type pair");
    static const char typo[] = "kernel void f(global int *x) { *x = undeclared_name; }";
    assert_fails(infinirtModuleLoad(&bad, typo, strlen(typo)), INFINI_STATUS_BAD_PARAM,
                 "undeclared_name");
    assert_fails(infinirtModuleLoad(&bad, "\3\2#\7\0\0\1\0", 8), INFINI_STATUS_BAD_PARAM,
                 "not OpenCL C");
}

TEST(streams_are_command_queues_and_others_are_accepted) {
    infinirtStream_t ours = NULL;
    void *word = NULL;
    cl_context context = NULL;
    cl_device_id device = NULL;
    assert_ok(infinirtStreamCreate(&ours));
    assert_ok(infinirtMalloc(&word, 4));
    assert_false(clGetCommandQueueInfo(ours, CL_QUEUE_CONTEXT, sizeof context, &context, NULL));
    assert_false(clGetCommandQueueInfo(ours, CL_QUEUE_DEVICE, sizeof device, &device, NULL));

    uint32_t value = 0x01020304, seen = 0;
    assert_false(clEnqueueSVMMemFill(ours, word, &value, 4, 4, 0, NULL, NULL));
    assert_ok(infinirtMemcpy(&seen, word, 4, INFINIRT_MEMCPY_D2H));
    assert_int_equal(seen, value);

    cl_command_queue theirs = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    assert_ok(infinirtMemsetAsync(word, 7, 4, theirs));
    assert_ok(infinirtStreamSynchronize(theirs));
    assert_ok(infinirtMemcpy(&seen, word, 4, INFINIRT_MEMCPY_D2H));
    assert_int_equal(seen, 0x07070707);
    assert_ok(infinirtFree(word));
    assert_ok(infinirtStreamDestroy(ours));
    clReleaseCommandQueue(theirs);
}

static atomic_int busy_answers;

static void *wait_and_ask(void *idle) {
    busy_answers += infinirtSetDevice(INFINIRT_DEVICE_OPENCL, 0) != INFINI_STATUS_SUCCESS;
    for (int i = 0; i < 200; ++i) {
        infinirtStream_t stream = i % 2 ? idle : NULL;
        infinirtEventStatus_t status = INFINIRT_EVENT_NOT_READY;
        busy_answers += infinirtStreamSynchronize(stream) || infinirtStreamQuery(stream, &status) ||
                        status != INFINIRT_EVENT_COMPLETE;
    }
    return NULL;
}

TEST(other_threads_waits_do_not_make_a_stream_busy) {
    infinirtStream_t idle = NULL;
    pthread_t threads[4];
    assert_ok(infinirtStreamCreate(&idle));
    for (int i = 0; i < 4; ++i) {
        assert_int_equal(pthread_create(&threads[i], NULL, wait_and_ask, idle), 0);
    }
    for (int i = 0; i < 4; ++i) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(busy_answers, 0);
    assert_ok(infinirtStreamDestroy(idle));
}

TEST(suite_takes_kernels_from_a_file) {
    run_tool(0, ALTERED(OPENCL_PLUGIN, "nothing"),
             LIST("check", "altered", "--filter", "kernel.computes"));
    assert_contains(tool_out, "pass --module\n0 passed, 0 failed, 1 skipped\n");
    run_tool(0, ALTERED(OPENCL_PLUGIN, "nothing"),
             LIST("check", "altered", "--filter", "kernel.computes", "--module", KERNELS));
    assert_contains(tool_out, "\n1 passed, 0 failed, 0 skipped\n");
}

/* Each list has several cases, as any one might win its race on a busy machine. */
TEST(suite_notices_missing_order_and_wrong_units) {
    run_tool(1, ALTERED(OPENCL_PLUGIN, "no_event_wait"),
             LIST("check", "altered", "--filter", "event.synchronising"));
    run_tool(1, ALTERED(OPENCL_PLUGIN, "no_stream_wait"),
             LIST("check", "altered", "--filter", "event.orders,event.wait_holds,event.two"));
    run_tool(1, ALTERED(OPENCL_PLUGIN, "never_blocking"),
             LIST("check", "altered", "--filter", "copy.blocking_copy_follows,stream.default"));
    run_tool(1, ALTERED(OPENCL_PLUGIN, "seconds"),
             LIST("check", "altered", "--filter", "event.time_is"));
    assert_contains(tool_out, "ms between the events");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_unpacked_as_a_c_struct),
        cmocka_unit_test(what_cannot_be_run_is_explained),
        cmocka_unit_test(streams_are_command_queues_and_others_are_accepted),
        cmocka_unit_test(other_threads_waits_do_not_make_a_stream_busy),
        cmocka_unit_test(suite_takes_kernels_from_a_file),
        cmocka_unit_test(suite_notices_missing_order_and_wrong_units),
    };
    return cmocka_run_group_tests(tests, load, NULL);
}
