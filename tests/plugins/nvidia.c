/* What the NVIDIA plugin adds to the driver's calls. */
#include "scenario.h"

#define DRIVER(front) front, NAMES("LD_LIBRARY_PATH=" SIM_ROOT "/" front "/lib")

enum { WORDS = 16, BYTES = WORDS * sizeof(uint32_t), PARAMETER_BYTES = 28 };

static const sim_control_t *sim;
static infinirtStream_t stream;
static infinirtKernel_t kernel;
static uint32_t *words;

static void start(void) {
    infinirtModule_t module;
    sim = sim_control(front);
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
    assert_ok(infinirtStreamCreate(&stream));
    assert_ok(infinirtModuleLoad(&module, SIM_MODULE_IMAGE, strlen(SIM_MODULE_IMAGE)));
    assert_ok(infinirtModuleGetKernel(&kernel, module, "axpb_u32"));
    assert_ok(infinirtMalloc((void **)&words, BYTES));
    assert_ok(infinirtMemset(words, 0, BYTES));
}

static infiniStatus_t add_one(size_t args_size, uint32_t shared_bytes, uint32_t flags) {
    sim_axpb_args_t args[2] = {{words, words, 1, 1, WORDS}};
    infinirtLaunchConfig_t config = {{1}, {WORDS}, shared_bytes, flags};
    return infinirtLaunchKernel(kernel, &config, args, args_size, stream);
}

static uint32_t last_word(void) {
    uint32_t word = 0;
    assert_ok(infinirtMemcpy(&word, words + WORDS - 1, sizeof word, INFINIRT_MEMCPY_D2H));
    return word;
}

TEST(arguments_may_have_padding_and_nothing_else) {
    start();
    assert_ok(add_one(PARAMETER_BYTES, 0, 0));
    assert_ok(add_one(sizeof(sim_axpb_args_t), 0, 0));
    assert_fails(add_one(24, 0, 0), INFINI_STATUS_BAD_PARAM, "take 28 bytes, and 24 were given");
    assert_fails(add_one(40, 0, 0), INFINI_STATUS_BAD_PARAM, "take 28 bytes, and 40 were given");
    assert_int_equal(last_word(), 2);
}

TEST(an_older_driver_teaches_the_padding_once) {
    start();
    assert_ok(add_one(sizeof(sim_axpb_args_t), 0, INFINIRT_LAUNCH_DEPENDENT));
    sim->reset();
    assert_ok(add_one(sizeof(sim_axpb_args_t), 0, INFINIRT_LAUNCH_DEPENDENT));
    assert_int_equal(sim->calls("cuLaunchKernel"), 1);
    assert_int_equal(last_word(), 2);
}

TEST(large_shared_memory_is_asked_for_once) {
    infinirtDeviceProperties_t card = {.struct_size = sizeof card};
    start();
    assert_ok(infinirtGetDeviceProperties(INFINI_DEVICE_NVIDIA, 0, &card));
    assert_ok(add_one(PARAMETER_BYTES, 48 << 10, 0));
    assert_int_equal(sim->calls("cuFuncSetAttribute"), 0);
    assert_ok(add_one(PARAMETER_BYTES, 49 << 10, 0));
    assert_ok(add_one(PARAMETER_BYTES, card.max_shared_bytes, 0));
    assert_int_equal(sim->calls("cuFuncSetAttribute"), 1);
    assert_fails(add_one(PARAMETER_BYTES, card.max_shared_bytes + 1, 0), INFINI_STATUS_BAD_PARAM,
                 "shared");
    assert_int_equal(last_word(), 3);
}

TEST(a_dependent_launch_carries_its_attribute) {
    start();
    assert_ok(add_one(sizeof(sim_axpb_args_t), 0, INFINIRT_LAUNCH_DEPENDENT));
    assert_int_equal(sim->calls("cuLaunchKernelEx"), 1);
    assert_int_equal(last_word(), 1);
}

TEST(a_forwarded_call_only_asks_for_the_context) {
    start();
    sim->reset();
    assert_ok(add_one(PARAMETER_BYTES, 0, 0));
    assert_int_equal(sim->calls("cuCtxGetCurrent"), 1);
    assert_int_equal(sim->calls(NULL), 2);
}

TEST(utilisation_comes_from_nvml) {
    infinirtDeviceResourceSnapshot_t first, second;
    assert_ok(infinirtGetDeviceResourceSnapshot(INFINI_DEVICE_NVIDIA, 0, &first));
    assert_ok(infinirtGetDeviceResourceSnapshot(INFINI_DEVICE_NVIDIA, 1, &second));
    assert_true(first.valid_fields & INFINIRT_RESOURCE_FIELD_COMPUTE_UTILIZATION);
    assert_int_equal(first.estimated_fields, INFINIRT_RESOURCE_FIELD_KERNEL_TIME_RATIO);
    assert_true(first.compute_utilization > 0 && first.compute_utilization <= 1);
    assert_true(first.compute_utilization != second.compute_utilization);
}

/* The rest call the plugin's table, for cases that the core would hide. */
static const infinirtPlugin_t *plugin;
static void *device;

#define SLOT(name, ...) assert_int_equal(plugin->name(device, __VA_ARGS__), INFINI_STATUS_SUCCESS)

static void open_again(void) {
    infinirtDeviceProperties_t properties = {0};
    plugin = open_plugin(front);
    assert_int_equal(plugin->describe(0, &properties), INFINI_STATUS_SUCCESS);
    assert_int_equal(plugin->open(0, &properties, &device), INFINI_STATUS_SUCCESS);
    sim->reset();
}

static void start_plugin(void) {
    start();
    open_again();
}

static bool captured_copy_is_pageable(void *host, infinirtMemcpyKind_t kind) {
    void *graph;
    bool found;
    bool up = kind == INFINIRT_MEMCPY_H2D;
    SLOT(capture_begin, stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    SLOT(fill_async, stream, words, 0, BYTES);
    SLOT(copy_async, stream, up ? words : host, up ? host : words, BYTES, kind);
    SLOT(copy_async, stream, words, words + 1, sizeof *words, INFINIRT_MEMCPY_D2D);
    SLOT(capture_end, stream, &graph);
    SLOT(graph_copies_pageable, graph, &found);
    SLOT(graph_destroy, graph);
    return found;
}

TEST(pageable_copies_in_a_graph_are_found) {
    char pageable[BYTES];
    void *pinned;
    start_plugin();
    SLOT(host_allocate, BYTES, &pinned);
    assert_true(captured_copy_is_pageable(pageable, INFINIRT_MEMCPY_H2D));
    assert_true(captured_copy_is_pageable(pageable, INFINIRT_MEMCPY_D2H));
    assert_false(captured_copy_is_pageable(pinned, INFINIRT_MEMCPY_H2D));
    assert_false(captured_copy_is_pageable(pinned, INFINIRT_MEMCPY_D2H));
}

static void count(void *calls) { ++*(int *)calls; }

TEST(only_an_attachment_that_succeeded_is_called) {
    int failed = 0, attached = 0;
    void *graph;
    start_plugin();
    SLOT(capture_begin, stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    SLOT(capture_attach, stream, count, &attached);
    sim->fail_call("cuGraphRetainUserObject", 1, SIM_OUT_OF_MEMORY);
    assert_int_equal(plugin->capture_attach(device, stream, count, &failed),
                     INFINI_STATUS_OUT_OF_MEMORY);
    SLOT(capture_end, stream, &graph);
    sim->drain();
    assert_int_equal(attached, 0);
    SLOT(graph_destroy, graph);
    sim->drain();
    assert_int_equal(attached, 1);
    assert_int_equal(failed, 0);
    assert_int_equal(sim->live().user_objects, 0);
}

static void copy_two_words_by_list(void) {
    infinirtCopy_t *list;
    SLOT(host_allocate, 2 * sizeof *list, (void **)&list);
    SLOT(fill_async, stream, words, 1, sizeof *words);
    list[0] = (infinirtCopy_t){words + WORDS - 1, words, 1};
    list[1] = (infinirtCopy_t){(char *)(words + WORDS - 1) + 2, words, 2};
    SLOT(copy_list_async, stream, list, 2);
    assert_int_equal(last_word(), 0x01010001);
}

TEST(a_list_of_copies_is_one_launch) {
    start_plugin();
    copy_two_words_by_list();
    assert_int_equal(sim->calls("cuLaunchKernel"), 1);
    assert_int_equal(sim->device_waits(), 0); /* as loading the kernel now would have made */
}

TEST(without_the_drivers_compiler_a_list_is_copied_one_by_one) {
    enum { JIT_COMPILER_NOT_FOUND = 221 };
    start();
    sim->fail_call("cuModuleLoadDataEx", 1, (sim_status_t)JIT_COMPILER_NOT_FOUND);
    open_again();
    copy_two_words_by_list();
    assert_int_equal(sim->calls("cuLaunchKernel"), 0);
}

TEST(a_pitch_beyond_the_drivers_limit_is_copied_by_rows) {
    const size_t pitch = (size_t)3 << 30;
    char *far;
    start_plugin();
    SLOT(allocate, pitch + 2, (void **)&far);
    SLOT(copy_2d_async, stream, far, pitch, "\1\2\3\4", 2, 2, 2, INFINIRT_MEMCPY_H2D);
    SLOT(copy_2d_async, stream, words + WORDS - 1, 2, far, pitch, 2, 2, INFINIRT_MEMCPY_D2D);
    assert_int_equal(last_word(), 0x04030201);
}

TEST(a_failed_mapping_keeps_no_memory) {
    enum { GRANULE = 2 << 20 };
    void *addresses;
    start_plugin();
    SLOT(address_reserve, GRANULE, &addresses);
    size_t before = sim->live().device_bytes;
    FOR_EACH_NAME(call, NAMES("cuMemCreate", "cuMemMap", "cuMemSetAccess")) {
        sim->fail_call(*call, 1, SIM_OUT_OF_MEMORY);
        assert_int_equal(plugin->map(device, addresses, GRANULE), INFINI_STATUS_OUT_OF_MEMORY);
        assert_int_equal(sim->live().device_bytes, before);
    }
}

static void *new_stream(void) {
    void *made;
    SLOT(stream_create, INFINIRT_STREAM_NON_BLOCKING, 0, &made);
    return made;
}

/* Drains while one stream is busy and another captures. */
static void assert_drains(infiniStatus_t expected) {
    void *busy = new_stream(), *graph;
    bool done;
    sim->hold(true);
    SLOT(fill_async, busy, words, 0, BYTES);
    SLOT(capture_begin, stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    sim_live_t before = sim->live();
    uint64_t waits = sim->device_waits();
    assert_int_equal(plugin->drain(device), expected);
    sim_live_t after = sim->live();
    assert_memory_equal(&before, &after, sizeof before);
    SLOT(capture_end, stream, &graph);
    SLOT(stream_query, busy, &done);
    if (expected == INFINI_STATUS_SUCCESS) {
        assert_true(done);
        assert_int_equal(sim->device_waits(), waits + 1);
    }
}

TEST(a_drain_waits_for_everything_and_spares_captures) {
    start_plugin();
    for (int full = 0; full < 2; ++full) {
        sim->reset();
        sim->cap_memory(full ? 0 : SIZE_MAX);
        assert_drains(INFINI_STATUS_SUCCESS);
        assert_drains(INFINI_STATUS_SUCCESS);
        assert_int_equal(sim->calls("cuLaunchHostFunc"), 1);
    }
    sim->inject_fault(0);
    assert_int_equal(plugin->drain(device), INFINI_STATUS_DEVICE_LOST);
    assert_int_equal(plugin->drain(device), INFINI_STATUS_DEVICE_LOST);
}

TEST(a_drain_is_withdrawn_if_frees_do_not_wait) {
    start_plugin();
    sim->set_quirks(SIM_QUIRK_FREES_DO_NOT_WAIT);
    assert_drains(INFINI_STATUS_NOT_IMPLEMENTED);
    assert_drains(INFINI_STATUS_NOT_IMPLEMENTED);
    assert_int_equal(sim->calls("cuLaunchHostFunc"), 1);
}

TEST(a_drain_that_could_not_be_checked_is_checked_next_time) {
    start_plugin();
    FOR_EACH_NAME(call, NAMES("cuStreamCreateWithPriority", "cuLaunchHostFunc", "cuStreamQuery")) {
        sim->fail_call(*call, 1, SIM_OUT_OF_MEMORY);
        assert_int_equal(plugin->drain(device), INFINI_STATUS_NOT_IMPLEMENTED);
    }
    assert_drains(INFINI_STATUS_SUCCESS);
}

TEST(a_streams_device_is_found_while_it_captures) {
    int (*retain)(void **, int), (*set_current)(void *), (*create)(void **, unsigned);
    void *context, *foreign = NULL, *graph;
    int index = -1;
    start_plugin();
    assert_ok(plugin->stream_device((void *)2, &index));
    assert_int_equal(index, -1);
    SLOT(capture_begin, stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    sim->reset();
    assert_ok(plugin->stream_device(stream, &index));
    assert_int_equal(index, 0);
    assert_int_equal(sim->calls(NULL), 1);
    assert_false(sim->has_context(1));
    SLOT(capture_end, stream, &graph);

    bind_front("cuDevicePrimaryCtxRetain", &retain);
    bind_front("cuCtxSetCurrent", &set_current);
    bind_front("cuStreamCreate", &create);
    assert_int_equal(retain(&context, 1) || set_current(context) || create(&foreign, 0), 0);
    assert_int_equal(set_current(NULL), 0);
    assert_ok(plugin->stream_device(foreign, &index));
    assert_int_equal(index, 1);
    assert_int_equal(plugin->current_device(), 0);
}

TEST(each_capture_has_its_own_number) {
    uint64_t first, again, second;
    void *graph;
    start_plugin();
    SLOT(capture_begin, stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    SLOT(capture_id, stream, &first);
    SLOT(capture_id, stream, &again);
    SLOT(capture_end, stream, &graph);
    SLOT(capture_begin, stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    SLOT(capture_id, stream, &second);
    assert_true(first && second && first == again && first != second);
}

TEST(a_blocking_copy_spares_a_global_capture) {
    uint32_t word = 7;
    void *graph;
    start_plugin();
    void *capturing = new_stream();
    SLOT(capture_begin, capturing, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    SLOT(copy, words, &word, sizeof word, INFINIRT_MEMCPY_H2D);
    SLOT(copy, words + WORDS - 1, words, sizeof word, INFINIRT_MEMCPY_D2D);
    assert_int_equal(last_word(), 7);
    SLOT(capture_end, capturing, &graph);
}

static void destroy_exec(void *exec) { SLOT(exec_destroy, exec); }

TEST(an_executable_may_be_destroyed_while_it_runs) {
    void *graph, *exec;
    start_plugin();
    SLOT(capture_begin, stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL);
    SLOT(fill_async, stream, words, 1, BYTES);
    SLOT(capture_end, stream, &graph);
    SLOT(graph_instantiate, graph, &exec);
    SLOT(graph_destroy, graph);
    SLOT(exec_upload, exec, stream);
    SLOT(exec_launch, exec, stream);
    sim->before_call("cuMemcpyDtoH", destroy_exec, exec);
    assert_int_equal(last_word(), 0x01010101);
    assert_int_equal(last_word(), 0x01010101);
    assert_int_equal(sim->calls("cuGraphExecDestroy"), 1);
}

static const char map_image[] = ".entry map_between(.param .u64 dst, .param .align 64 .b8 "
                                "map[128], .param .u32 last)\n" SIM_MODULE_IMAGE;
static const infinirtLaunchConfig_t one_warp = {{1, 1, 1}, {32, 1, 1}, 0, 0};

typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): the kernel's order */
    void *dst;
    _Alignas(64) char map[128];
    uint32_t last;
} map_args;

static void *kernel_named(const char *name) {
    static void *module;
    void *found;
    if (!module) {
        SLOT(module_load, map_image, strlen(map_image), &module);
    }
    SLOT(module_get_kernel, module, name, &found);
    return found;
}

static void assert_map_arrived(const map_args *args) {
    char seen[sizeof args->map + sizeof args->last];
    SLOT(copy, seen, args->dst, sizeof seen, INFINIRT_MEMCPY_D2H);
    assert_memory_equal(seen, args->map, sizeof args->map);
    assert_memory_equal(seen + sizeof args->map, &args->last, sizeof args->last);
}

TEST(a_tensor_map_arrives_from_a_struct_or_from_pointers) {
    map_args args = {.map = "a tensor map", .last = 1};
    char packed[256];
    size_t size = sizeof packed;
    start_plugin();
    void *between = kernel_named("map_between");
    SLOT(allocate, sizeof args, &args.dst);
    SLOT(launch_kernel, stream, between, &one_warp, &args, sizeof args);
    assert_map_arrived(&args);
    ++args.last;
    SLOT(launch_kernel, stream, between, &one_warp, &args,
         offsetof(map_args, last) + sizeof args.last);
    assert_map_arrived(&args);
    /* The size of the driver's layout, which is no struct's. */
    assert_int_equal(plugin->launch_kernel(device, stream, between, &one_warp, &args, 180),
                     INFINI_STATUS_BAD_PARAM);

    ++args.last;
    SLOT(pack_parameters, between, (void *[]){&args.dst, args.map, &args.last}, packed, &size);
    SLOT(launch_kernel, stream, between, &one_warp, packed, size);
    assert_map_arrived(&args);
}

TEST(parameters_are_packed_or_refused) {
    uint32_t one = 1, seven = 7, all = WORDS;
    void *parameters[] = {&words, &words, &one, &seven, &all};
    char packed[PARAMETER_BYTES];
    size_t size = sizeof packed - 1;
    start_plugin();
    void *axpb = kernel_named("axpb_u32");
    assert_int_equal(plugin->pack_parameters(device, axpb, parameters, packed, &size),
                     INFINI_STATUS_BAD_PARAM);
    ++size;
    SLOT(pack_parameters, axpb, parameters, packed, &size);
    SLOT(launch_kernel, stream, axpb, &one_warp, packed, size);
    assert_int_equal(last_word(), 7);
    parameters[4] = NULL;
    assert_int_equal(plugin->pack_parameters(device, axpb, parameters, packed, &size),
                     INFINI_STATUS_NULL_POINTER);
    SLOT(pack_parameters, kernel_named("empty"), NULL, packed, &size);
    assert_int_equal(size, 0);
}

TEST(an_older_driver_refuses_a_tensor_map_and_runs_its_neighbours) {
    map_args args = {0};
    start_plugin();
    assert_null(plugin->pack_parameters);
    assert_int_equal(plugin->launch_kernel(device, stream, kernel_named("map_between"), &one_warp,
                                           &args, sizeof args),
                     INFINI_STATUS_NOT_IMPLEMENTED);
    sim_axpb_args_t plain = {words, words, 1, 7, WORDS};
    SLOT(launch_kernel, stream, kernel_named("axpb_u32"), &one_warp, &plain, sizeof plain);
    assert_int_equal(last_word(), 7);
}

int main(int argc, char **argv) {
    const scenario scenarios[] = {
        SCENARIO(arguments_may_have_padding_and_nothing_else, DRIVER("nvidia")),
        SCENARIO(an_older_driver_teaches_the_padding_once, DRIVER("nvidia_older")),
        SCENARIO(large_shared_memory_is_asked_for_once, DRIVER("nvidia")),
        SCENARIO(a_dependent_launch_carries_its_attribute, DRIVER("nvidia")),
        SCENARIO(a_forwarded_call_only_asks_for_the_context, DRIVER("nvidia")),
        SCENARIO(utilisation_comes_from_nvml, DRIVER("nvidia")),
        SCENARIO(pageable_copies_in_a_graph_are_found, DRIVER("nvidia")),
        SCENARIO(only_an_attachment_that_succeeded_is_called, DRIVER("nvidia")),
        SCENARIO(a_list_of_copies_is_one_launch, DRIVER("nvidia")),
        SCENARIO(without_the_drivers_compiler_a_list_is_copied_one_by_one, DRIVER("nvidia")),
        SCENARIO(a_pitch_beyond_the_drivers_limit_is_copied_by_rows, DRIVER("nvidia")),
        SCENARIO(a_failed_mapping_keeps_no_memory, DRIVER("nvidia")),
        SCENARIO(a_drain_waits_for_everything_and_spares_captures, DRIVER("nvidia")),
        SCENARIO(a_drain_is_withdrawn_if_frees_do_not_wait, DRIVER("nvidia")),
        SCENARIO(a_drain_that_could_not_be_checked_is_checked_next_time, DRIVER("nvidia")),
        SCENARIO(a_streams_device_is_found_while_it_captures, DRIVER("nvidia")),
        SCENARIO(each_capture_has_its_own_number, DRIVER("nvidia")),
        SCENARIO(a_blocking_copy_spares_a_global_capture, DRIVER("nvidia")),
        SCENARIO(an_executable_may_be_destroyed_while_it_runs, DRIVER("nvidia")),
        SCENARIO(a_tensor_map_arrives_from_a_struct_or_from_pointers, DRIVER("nvidia")),
        SCENARIO(parameters_are_packed_or_refused, DRIVER("nvidia")),
        SCENARIO(an_older_driver_refuses_a_tensor_map_and_runs_its_neighbours,
                 DRIVER("nvidia_older")),
    };
    return run_scenarios(argc, argv, scenarios, COUNT_OF(scenarios));
}
