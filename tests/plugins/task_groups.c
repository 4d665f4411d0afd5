/* Ascend's patches, through the plugin's own table and through the core, and InfiniCore's calls for
 * its task groups. */
#include "scenario.h"

enum { WORDS = 16, BYTES = WORDS * sizeof(uint32_t) };

#define assert_slot(slot, ...)                                                                     \
    assert_int_equal(plugin->slot(device, __VA_ARGS__), INFINI_STATUS_SUCCESS)

static const infinirtPlugin_t *plugin;
static const sim_control_t *sim;
static void *device, *kernel, *streams[2], *graph, *exec, *part;
static uint32_t *total;

static void start(void) {
    void *module;
    plugin = open_plugin(front);
    sim = sim_control(front);
    sim->refuse_updates(getenv("REFUSE") != NULL);
    device = open_plugin_device(plugin, 0);
    assert_slot(module_load, SIM_MODULE_IMAGE, sizeof SIM_MODULE_IMAGE, &module);
    assert_slot(module_get_kernel, module, "axpb_u32", &kernel);
    assert_slot(allocate, BYTES, (void **)&total);
    for (int i = 0; i < 2; ++i) {
        assert_slot(stream_create, 0, 0, &streams[i]);
    }
    assert_slot(fill_async, streams[0], total, 0, BYTES);
    assert_slot(stream_synchronize, streams[0]);
}

/* Adds a decimal digit to the total, which so lists the kernels that have run. */
static infiniStatus_t append(uint32_t digit, void *stream) {
    sim_axpb_args_t args = {total, total, 10, digit, WORDS};
    infinirtLaunchConfig_t config = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
    return plugin->launch_kernel(device, stream, kernel, &config, &args, sizeof args);
}

static void assert_total(uint32_t expected) {
    uint32_t found = 0;
    assert_slot(copy, &found, total, sizeof found, INFINIRT_MEMCPY_D2H);
    assert_int_equal(found, expected);
}

static void begin_graph_and_part(void) {
    assert_slot(capture_begin, streams[0], INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    assert_slot(part_begin, streams[0], &part);
    assert_int_equal(append(1, streams[0]), 0);
}

static void end_part_and_graph(void) {
    assert_slot(part_end, streams[0], &part);
    assert_int_equal(append(2, streams[0]), 0);
    assert_slot(capture_end, streams[0], &graph);
    assert_slot(graph_instantiate, graph, &exec);
}

static void make_graph(void) {
    start();
    begin_graph_and_part();
    end_part_and_graph();
}

static void patch(uint32_t digit, void *stream) {
    assert_slot(patch_begin, stream, exec, part);
    assert_int_equal(append(digit, stream), 0);
    assert_slot(patch_end, stream, exec, part, true);
}

TEST(queued_launches_keep_what_they_had_on_any_stream) {
    make_graph();
    sim->hold(true);
    assert_slot(exec_launch, exec, streams[0]);
    patch(3, streams[0]);
    assert_slot(exec_launch, exec, streams[0]);
    patch(4, streams[1]);
    assert_slot(exec_launch, exec, streams[0]);
    assert_slot(exec_launch, exec, NULL);
    assert_total(12324242);

    plugin->part_destroy(device, part);
    assert_slot(exec_destroy, exec);
    assert_slot(graph_destroy, graph);
    sim_live_t live = sim->live();
    assert_true(live.events + live.execs + live.graphs == 0 && live.allocations == 1 &&
                live.streams == 2);
}

TEST(work_of_another_shape_is_refused_and_the_part_patched_again) {
    make_graph();
    assert_slot(patch_begin, streams[0], exec, part);
    assert_int_not_equal(plugin->patch_end(device, streams[0], exec, part, true), 0);

    assert_slot(patch_begin, streams[0], exec, part);
    assert_int_equal(append(5, streams[0]), 0);
    assert_int_not_equal(append(6, streams[0]), 0);
    assert_slot(patch_end, streams[0], exec, part, false);

    patch(7, streams[0]);
    assert_slot(exec_launch, exec, streams[0]);
    assert_total(72);
}

TEST(a_pageable_copy_in_a_patch_does_not_run) {
    uint32_t host = 9;
    make_graph();
    assert_slot(patch_begin, streams[0], exec, part);
    assert_int_equal(append(5, streams[0]), 0);
    assert_int_equal(
        plugin->copy_async(device, streams[0], total, &host, sizeof host, INFINIRT_MEMCPY_H2D),
        INFINI_STATUS_NOT_IMPLEMENTED);
    assert_int_equal(plugin->patch_end(device, streams[0], exec, part, true),
                     INFINI_STATUS_NOT_IMPLEMENTED);
    assert_total(0);
}

TEST(work_with_a_fill_is_captured_without_a_part) {
    start();
    begin_graph_and_part();
    assert_slot(fill_async, streams[0], total + 1, 0, sizeof *total);
    end_part_and_graph();
    assert_null(part);
    assert_slot(exec_launch, exec, streams[0]);
    assert_total(12);
}

TEST(a_capture_may_end_inside_a_part) {
    start();
    begin_graph_and_part();
    assert_slot(capture_end, streams[0], &graph);
    assert_slot(graph_destroy, graph);
    begin_graph_and_part();
    end_part_and_graph();
    assert_non_null(part);
}

TEST(a_graph_with_two_executables_is_not_patched) {
    void *second;
    make_graph();
    assert_slot(graph_instantiate, graph, &second);
    assert_int_equal(plugin->patch_begin(device, streams[0], exec, part),
                     INFINI_STATUS_NOT_IMPLEMENTED);
    assert_slot(exec_destroy, second);
}

TEST(patches_that_fail_their_trial_are_withdrawn) {
    make_graph();
    assert_null(part);
    assert_int_equal(sim->calls("aclmdlRICaptureTaskUpdateBegin"), 1);
    assert_slot(exec_launch, exec, streams[0]);
    assert_total(12);
    assert_true(sim->live().allocations == 1 && sim->live().execs == 1);
}

TEST(only_ascend_offers_patches) {
    FOR_EACH_NAME(name, NAMES("ascend", "amd", "cambricon", "moore")) {
        assert_int_equal(!(capabilities(use_front(*name)) & INFINIRT_CAP_GRAPH_PATCH),
                         strcmp(*name, "ascend") != 0);
    }
}

static infinirtKernel_t axpb;

static void launch_digit(uint32_t digit, infinirtStream_t stream) {
    sim_axpb_args_t args = {total, total, 10, digit, WORDS};
    assert_ok(infinirtLaunchKernel(axpb, &(infinirtLaunchConfig_t){.grid = {1}}, &args, sizeof args,
                                   stream));
}

static infinirtStream_t start_with_core(void) {
    infinirtStream_t stream;
    infinirtModule_t module;
    assert_ok(infinirtSetDevice(type_of_front(front), 0));
    assert_ok(infinirtStreamCreate(&stream));
    assert_ok(infinirtMalloc((void **)&total, BYTES));
    assert_ok(infinirtMemset(total, 0, BYTES));
    assert_ok(infinirtModuleLoad(&module, SIM_MODULE_IMAGE, sizeof SIM_MODULE_IMAGE));
    assert_ok(infinirtModuleGetKernel(&axpb, module, "axpb_u32"));
    assert_ok(infinirtModuleUnload(module));
    return stream;
}

static uint32_t read_total(void) {
    uint32_t found = 0;
    assert_ok(infinirtMemcpy(&found, total, sizeof found, INFINIRT_MEMCPY_D2H));
    return found;
}

static int (*fill_directly)(void *, size_t, int, size_t, void *);

static infiniStatus_t run_digit(void *const *buffers, const void *args UNUSED,
                                infinirtStream_t stream) {
    launch_digit(*(const uint32_t *)buffers[1], stream);
    return fill_directly && fill_directly(total + 1, 4, 0, 4, stream) ? INFINI_STATUS_INTERNAL_ERROR
                                                                      : INFINI_STATUS_SUCCESS;
}

static uint32_t next_digit;

static infinirtRecording_t record_digit(infinirtStream_t stream) {
    const infinirtOp_t op = {"digit", run_digit, NULL, INFINIRT_OP_CAPTURABLE};
    infinirtBuffer_t buffers[] = {{total, BYTES, INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE},
                                  {&next_digit, sizeof next_digit, INFINIRT_ACCESS_VALUE}};
    infinirtRecording_t recording;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtLaunchOp(&op, buffers, 2, NULL, 0, stream));
    assert_ok(infinirtRecordEnd(stream, &recording));
    return recording;
}

/* Five queued replays, on two streams in turn, each with a digit of its own. */
static infinirtRecordingInfo_t replay_digits(infinirtStream_t stream) {
    infinirtRecording_t recording = record_digit(stream);
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    infinirtStream_t other;
    assert_ok(infinirtStreamCreate(&other));
    assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_PATCH, stream));
    sim_control(front)->hold(true);
    for (next_digit = 1; next_digit <= 5; ++next_digit) {
        assert_ok(infinirtReplay(recording, next_digit % 2 ? stream : other));
    }
    assert_int_equal(read_total(), 12345);
    assert_ok(infinirtRecordingGetInfo(recording, &info));
    assert_ok(infinirtRecordingDestroy(recording));
    return info;
}

TEST(a_recording_is_patched) {
    assert_int_equal(replay_digits(start_with_core()).patched_replays, 5);
}

TEST(a_recording_is_right_without_patches) {
    infinirtStream_t stream = start_with_core();
    if (getenv("FILL")) { /* which ACL refuses in a group, and the plugin never sees */
        bind_front("aclrtMemsetAsync", &fill_directly);
    }
    assert_int_equal(replay_digits(stream).patched_replays, 0);
}

TEST(an_operation_that_a_group_refuses_is_still_native) {
    infinirtStream_t stream = start_with_core();
    bind_front("aclrtMemsetAsync", &fill_directly);
    infinirtRecording_t recording = record_digit(stream);
    assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_PATCH | INFINIRT_PREPARE_STRICT,
                                       stream));
    infinirtOpInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordingGetOpInfo(recording, 0, &info));
    assert_null(info.host_reason);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(infinicores_calls_update_a_captured_kernel) {
    infinirtStream_t stream = start_with_core();
    infinirtGraphTaskGroup_t group = NULL;
    assert_fails(infinirtGraphTaskGroupBegin(stream), INFINI_STATUS_INVALID_STATE, "capture");

    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED));
    assert_ok(infinirtGraphTaskGroupBegin(stream));
    launch_digit(1, stream);
    assert_ok(infinirtGraphTaskGroupEnd(stream, &group));
    launch_digit(2, stream);
    assert_fails(infinirtGraphTaskUpdateBegin(stream, group), INFINI_STATUS_INVALID_STATE,
                 "capturing");
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphInstantiate(&exec, graph, NULL, NULL, 0));

    assert_ok(infinirtGraphLuanch(exec, stream));
    for (uint32_t digit = 3; digit < 5; ++digit) {
        assert_ok(infinirtGraphTaskUpdateBegin(stream, group));
        launch_digit(digit, stream);
        assert_ok(infinirtGraphTaskUpdateEnd(stream));
        assert_ok(infinirtGraphLuanch(exec, stream));
    }
    assert_int_equal(read_total(), 123242);
    assert_fails(infinirtGraphTaskUpdateEnd(stream), INFINI_STATUS_INVALID_STATE, "107033");
    assert_fails(infinirtGraphTaskUpdateBegin(NULL, group), INFINI_STATUS_BAD_PARAM,
                 "default stream");
    assert_ok(infinirtGraphExecDestroy(exec));
    assert_ok(infinirtGraphDestroy(graph));
}

TEST(other_devices_have_no_task_groups) {
    const infiniStatus_t lacking = INFINI_STATUS_NOT_IMPLEMENTED;
    infinirtGraphTaskGroup_t group = &group;
    assert_ok(infinirtSetDevice(front ? type_of_front(front) : INFINI_DEVICE_CPU, 0));
    assert_fails(infinirtGraphTaskGroupBegin(NULL), lacking, "no task groups");
    assert_fails(infinirtGraphTaskGroupEnd(NULL, &group), lacking, "no task groups");
    assert_fails(infinirtGraphTaskUpdateBegin(NULL, group), lacking, "no task groups");
    assert_fails(infinirtGraphTaskUpdateEnd(NULL), lacking, "no task groups");
}

int main(int argc, char **argv) {
    const scenario scenarios[] = {
        SCENARIO(queued_launches_keep_what_they_had_on_any_stream, "ascend"),
        SCENARIO(work_of_another_shape_is_refused_and_the_part_patched_again, "ascend"),
        SCENARIO(a_pageable_copy_in_a_patch_does_not_run, "ascend"),
        SCENARIO(work_with_a_fill_is_captured_without_a_part, "ascend"),
        SCENARIO(a_capture_may_end_inside_a_part, "ascend"),
        SCENARIO(a_graph_with_two_executables_is_not_patched, "ascend"),
        SCENARIO(patches_that_fail_their_trial_are_withdrawn, "ascend",
                 NAMES("INFINIRT_SIM_QUIRKS=lost_patches")),
        SCENARIO(patches_that_fail_their_trial_are_withdrawn, "ascend", NAMES("REFUSE=1")),
        SCENARIO(a_recording_is_patched, "ascend"),
        SCENARIO(a_recording_is_right_without_patches, "ascend", NAMES("FILL=1")),
        SCENARIO(a_recording_is_right_without_patches, "ascend",
                 NAMES("INFINIRT_SIM_QUIRKS=lost_patches")),
        SCENARIO(an_operation_that_a_group_refuses_is_still_native, "ascend"),
        SCENARIO(infinicores_calls_update_a_captured_kernel, "ascend"),
        SCENARIO(other_devices_have_no_task_groups, "amd"),
        SCENARIO(other_devices_have_no_task_groups, NULL),
        SCENARIO(only_ascend_offers_patches, NULL),
    };
    return run_scenarios(argc, argv, scenarios, COUNT_OF(scenarios));
}
