/* The decoder's calls to the runtime on the simulated NVIDIA driver, which cannot run the example's
 * kernels: each is launched as an empty one, so this checks the graph's shape and no tokens. */
#include "reference.h"
#include "simulator/control.h"

static infinirtKernel_t empty;

static infiniStatus_t launch_empty(kernel_id kernel __attribute__((unused)), uint32_t blocks,
                                   const kernel_args *args __attribute__((unused)),
                                   infinirtStream_t stream) {
    return infinirtLaunchKernel(empty, &(infinirtLaunchConfig_t){.grid = {blocks}}, NULL, 0,
                                stream);
}

static sim_shape_t native_shape(uint32_t experts, infinirtStream_t stream) {
    static const backend device = {.launch = launch_empty};
    static uint32_t ids[2 * CHUNK_TOKENS + 4], out[2 * 4];
    /* The long one is fed in two whole chunks, which are prepared, and then a shorter one. */
    prompt prompts[] = {{ids, 1}, {ids, sizeof ids / sizeof *ids}};
    model m;
    assert_works(model_seed(&m, config_small(1, experts)));
    decoder *d = decoder_create(&m, &device, stream, prompts, 2, 4);
    assert_works(d && decoder_run(d, DECODE_EAGER, out) && decoder_run(d, DECODE_REPLAY, out));

    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordingGetInfo(d ? d->predicting.recording : NULL, &info));
    assert_int_equal(info.segment_count, 1);
    assert_int_equal(info.native_segment_count, 1);
    sim_shape_t shape = sim_control("nvidia")->last_graph();
    assert_int_equal(shape.nodes, info.op_count);
    decoder_destroy(d);
    model_free(&m);
    return shape;
}

TEST(a_step_is_one_native_graph_that_more_experts_make_no_longer) {
    infinirtModule_t module;
    infinirtStream_t stream;
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
    assert_ok(infinirtModuleLoad(&module, SIM_MODULE_IMAGE, sizeof SIM_MODULE_IMAGE));
    assert_ok(infinirtModuleGetKernel(&empty, module, "empty"));
    assert_ok(infinirtStreamCreate(&stream));

    /* Four experts, each with two GEMMs side by side, fill the eight branches of a GPU graph. */
    sim_shape_t two = native_shape(2, stream), four = native_shape(4, stream);
    assert_true(four.nodes > two.nodes);
    assert_int_equal(four.longest_path, two.longest_path);

    assert_ok(infinirtStreamDestroy(stream));
    assert_ok(infinirtKernelDestroy(empty));
    assert_ok(infinirtModuleUnload(module));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_is_one_native_graph_that_more_experts_make_no_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
