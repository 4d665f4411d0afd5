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

static const backend device = {.launch = launch_empty};
static infinirtStream_t stream;

static infinirtRecordingInfo_t info_of(const recorded_step *step) {
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordingGetInfo(step->recording, &info));
    return info;
}

static sim_shape_t native_shape(uint32_t experts) {
    static uint32_t ids[2 * CHUNK_TOKENS + 4], out[2 * 4];
    /* The long one is fed in two whole chunks, which are prepared, and then a shorter one. */
    prompt prompts[] = {{ids, 1}, {ids, sizeof ids / sizeof *ids}};
    model m;
    assert_works(model_seed(&m, config_small(1, experts)));
    decoder *d = decoder_create(&m, &device, stream, prompts, 2, 4);
    assert_works(d && decoder_run(d, DECODE_EAGER, out) && decoder_run(d, DECODE_REPLAY, out));
    /* The last graph was the loop around the step. */
    d->predicting.shape = (step_shape){0};
    assert_works(decoder_record(d, &d->predicting, (step_shape){2, 0, d->pages}));
    assert_ok(infinirtRecordingPrepare(d->predicting.recording, 0, stream));

    infinirtRecordingInfo_t info = info_of(&d->predicting);
    assert_int_equal(info.segment_count, 1);
    assert_int_equal(info.native_segment_count, 1);
    sim_shape_t shape = sim_control("nvidia")->last_graph();
    assert_int_equal(shape.nodes, info.op_count);
    decoder_destroy(d);
    model_free(&m);
    return shape;
}

/* Four experts, each with two GEMMs side by side, fill the eight branches of a GPU graph. */
TEST(a_step_is_one_native_graph_that_more_experts_make_no_longer) {
    sim_shape_t two = native_shape(2), four = native_shape(4);
    assert_true(four.nodes > two.nodes);
    assert_int_equal(four.longest_path, two.longest_path);
}

TEST(chunks_patch_one_graph_and_the_host_waits_once_for_each_loop) {
    enum { CHUNKS = 5 };
    static uint32_t ids[CHUNKS * CHUNK_TOKENS + 1], out[LOOP_TOKENS];
    const sim_control_t *sim = sim_control("nvidia");
    prompt p = {ids, sizeof ids / sizeof *ids};
    model m;
    assert_works(model_seed(&m, config_small(2, 0)));
    decoder *d = decoder_create(&m, &device, stream, &p, 1, LOOP_TOKENS);
    assert_works(d && decoder_run(d, DECODE_REPLAY, out));
    infinirtRecordingInfo_t feeding = info_of(&d->feeding);
    assert_int_equal(feeding.segment_count, 1);
    assert_int_equal(feeding.host_replays, 1);
    assert_int_equal(feeding.native_replays, 1);
    assert_int_equal(feeding.patched_replays, CHUNKS - 2);
    assert_int_equal(feeding.rebuilds, 0);

    assert_works(decoder_rewind(d));
    uint64_t launched = sim->calls("cuGraphLaunch"), calls = sim->calls(NULL);
    assert_works(decoder_predict(d, DECODE_REPLAY));
    assert_int_equal(sim->calls("cuGraphLaunch") - launched, 1);
    assert_in_range(sim->calls(NULL) - calls, 1, LOOP_TOKENS / 2);
    decoder_destroy(d);
    model_free(&m);
}

TEST(the_loop_is_native_again_after_the_cache_has_grown) {
    static uint32_t out[3 * LOOP_TOKENS];
    const sim_control_t *sim = sim_control("nvidia");
    model_config shape = config_small(1, 0);
    shape.head_dim = 2048; /* so that each loop needs more memory */
    model m;
    assert_works(model_seed(&m, shape));
    prompt p = {&(uint32_t){7}, 1};
    decoder *d = decoder_create(&m, &device, stream, &p, 1, sizeof out / sizeof *out);
    assert_works(d && decoder_rewind(d));
    bool grows = d->state.cache.committed < d->state.cache.size;
    assert_int_equal(grows, !getenv("INFINIRT_SIM_QUIRKS"));
    uint64_t launched = sim->calls("cuGraphLaunch");
    assert_works(decoder_run(d, DECODE_REPLAY, out));
    assert_int_equal(sim->calls("cuGraphLaunch") - launched, 3);
    assert_int_equal(info_of(&d->predicting).host_replays, grows ? 3 : 1);
    decoder_destroy(d);
    model_free(&m);
}

TEST(the_native_graphs_outlast_a_sleep_in_which_the_memory_goes) {
    static uint32_t ids[2 * CHUNK_TOKENS + 1], out[4];
    const sim_control_t *sim = sim_control("nvidia");
    prompt p = {ids, sizeof ids / sizeof *ids};
    model m;
    assert_works(model_seed(&m, config_small(2, 0)));
    decoder *d = decoder_create(&m, &device, stream, &p, 1, 4);
    assert_works(d && decoder_run(d, DECODE_REPLAY, out));
    infinirtRecordingInfo_t feeding = info_of(&d->feeding), predicting = info_of(&d->predicting);
    size_t awake = sim->live().device_bytes, held = m.memory.committed + d->state.cache.committed;
    uint64_t instantiated = sim->calls("cuGraphInstantiateWithFlags");
    uint64_t launched = sim->calls("cuGraphLaunch");
    assert_true(instantiated > 0);

    if (getenv("INFINIRT_SIM_QUIRKS")) { /* no virtual memory: it stays awake, and usable */
        assert_false(decoder_sleep(d));
        assert_string_equal(last_error(), "a model can sleep only on a device with virtual memory");
    } else {
        assert_works(decoder_sleep(d));
        assert_true(sim->live().device_bytes + held + feeding.temp_bytes <= awake);
        assert_works(decoder_wake(d));
    }
    assert_works(decoder_run(d, DECODE_REPLAY, out));
    assert_int_equal(sim->calls("cuGraphLaunch") - launched, 3); /* two chunks and a loop */
    assert_int_equal(sim->calls("cuGraphInstantiateWithFlags"), instantiated);
    assert_int_equal(info_of(&d->feeding).host_replays, feeding.host_replays);
    assert_int_equal(info_of(&d->predicting).host_replays, predicting.host_replays);
    decoder_destroy(d);
    model_free(&m);
}

static infinirtModule_t module;

static int open_device(void **state __attribute__((unused))) {
    return infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0) ||
           infinirtModuleLoad(&module, SIM_MODULE_IMAGE, sizeof SIM_MODULE_IMAGE) ||
           infinirtModuleGetKernel(&empty, module, "empty") || infinirtStreamCreate(&stream);
}

static int close_device(void **state __attribute__((unused))) {
    return infinirtStreamDestroy(stream) || infinirtKernelDestroy(empty) ||
           infinirtModuleUnload(module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_is_one_native_graph_that_more_experts_make_no_longer),
        cmocka_unit_test(chunks_patch_one_graph_and_the_host_waits_once_for_each_loop),
        cmocka_unit_test(the_loop_is_native_again_after_the_cache_has_grown),
        cmocka_unit_test(the_native_graphs_outlast_a_sleep_in_which_the_memory_goes),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
