/* Where a vendor departs from CUDA. Each rule, with its source, is in the vendor's front. */
#include <pthread.h>

#include "scenario.h"

enum { BYTES = 4096, GLOBAL = INFINIRT_STREAM_CAPTURE_MODE_GLOBAL };

static const sim_control_t *sim;
static infinirtStream_t stream;
static char *memory;

static void start(void) {
    sim = sim_control(front);
    assert_works(type_of_front(front));
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(infinirtMalloc((void **)&memory, BYTES));
}

static void assert_first_byte(const void *ptr, char expected) {
    char found = (char)~expected;
    assert_ok(infinirtMemcpy(&found, ptr, 1, INFINIRT_MEMCPY_D2H));
    assert_int_equal(found, expected);
}

static void begin_capture(void) {
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
}

/* A graph without the work that was refused would be wrong. */
static void end_refused_capture(void) {
    infinirtGraph_t graph;
    assert_int_not_equal(infinirtStreamEndCapture(stream, &graph), INFINI_STATUS_SUCCESS);
    assert_int_equal(sim->live().captures + sim->live().graphs, 0);
}

static infinirtKernel_t load_empty_kernel(void) {
    infinirtModule_t module;
    infinirtKernel_t kernel;
    assert_ok(infinirtModuleLoad(&module, SIM_MODULE_IMAGE, sizeof SIM_MODULE_IMAGE));
    assert_ok(infinirtModuleGetKernel(&kernel, module, "empty"));
    assert_ok(infinirtModuleUnload(module));
    return kernel;
}

static void count_call(void *calls) { ++*(_Atomic int *)calls; }

/* ---- HIP ---- */

TEST(a_broken_capture_is_ended_once_and_leaves_nothing) {
    infinirtStream_t side;
    infinirtEvent_t fork;
    infinirtGraph_t graph;
    start();
    assert_ok(infinirtStreamCreate(&side));
    assert_ok(infinirtEventCreate(&fork));
    begin_capture();
    assert_ok(infinirtEventRecord(fork, stream));
    assert_ok(infinirtStreamWaitEvent(side, fork));
    assert_ok(infinirtMemsetAsync(memory, 1, BYTES, side));
    sim->reset();
    assert_fails(infinirtStreamEndCapture(stream, &graph), INFINI_STATUS_INVALID_STATE, "Unjoined");
    assert_int_equal(sim->calls("hipStreamEndCapture"), 1 + sim->calls("hipStreamBeginCapture"));
    assert_int_equal(sim->live().captures + sim->live().graphs, 0);
    assert_ok(infinirtMemsetAsync(memory, 2, BYTES, side));
    assert_ok(infinirtStreamSynchronize(side));
    assert_first_byte(memory, 2);
}

TEST(a_callers_mistake_is_no_lost_device) {
    start();
    infinirtKernel_t kernel = load_empty_kernel();
    infinirtLaunchConfig_t above_its_bound = {.grid = {1}, .block = {1024}};
    assert_fails(infinirtLaunchKernel(kernel, &above_its_bound, NULL, 0, stream),
                 INFINI_STATUS_BAD_PARAM, "719");
    static uint64_t not_a_stream[8];
    assert_fails(infinirtStreamSynchronize(not_a_stream), INFINI_STATUS_BAD_PARAM, "");
    sim->fail_call("hipStreamSynchronize", 1, (sim_status_t)719);
    assert_fails(infinirtStreamSynchronize(NULL), INFINI_STATUS_DEVICE_LOST, "719");
}

TEST(a_blocking_copy_spares_another_librarys_capture) {
    int (*create)(void **, unsigned), (*begin)(void *, int), (*end)(void *, void **);
    void *theirs, *graph;
    bind_front("hipStreamCreateWithFlags", &create);
    bind_front("hipStreamBeginCapture", &begin);
    bind_front("hipStreamEndCapture", &end);
    start();
    assert_int_equal(create(&theirs, INFINIRT_STREAM_NON_BLOCKING), 0);
    assert_int_equal(begin(theirs, GLOBAL), 0);
    assert_ok(infinirtMemcpy(memory, "x", 1, INFINIRT_MEMCPY_H2D));
    assert_first_byte(memory, 'x');
    assert_int_equal(end(theirs, &graph), 0);
}

TEST(host_functions_are_kept_from_a_capture_that_they_would_break) {
    _Atomic int calls = 0;
    sim_control(front)->fail_call("hipLaunchHostFunc", 2, SIM_STREAM_CAPTURE_UNSUPPORTED);
    start();
    assert_non_null(sim->failed_call());
    begin_capture();
    assert_fails(infinirtLaunchHostFunc(count_call, &calls, stream), INFINI_STATUS_NOT_IMPLEMENTED,
                 "cannot capture a host function");
    assert_int_equal(sim->calls("hipLaunchHostFunc"), 2);
    end_refused_capture();
    assert_ok(infinirtLaunchHostFunc(count_call, &calls, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(calls, 1);
}

TEST(a_stream_tells_its_device) {
    const infinirtPlugin_t *plugin = open_plugin(front);
    void *device = open_plugin_device(plugin, 1), *made;
    int index = -1;
    assert_int_equal(plugin->stream_create(device, 0, 0, &made), 0);
    open_plugin_device(plugin, 0);
    assert_int_equal(plugin->stream_device((void *)2, &index), 0);
    assert_int_equal(index, -1);
    assert_int_equal(plugin->stream_device(made, &index), 0);
    assert_int_equal(index, 1);
}

TEST(each_capture_has_its_own_number) {
    const infinirtPlugin_t *plugin = open_plugin(front);
    void *device = open_plugin_device(plugin, 0), *made, *graph;
    uint64_t ids[2] = {0}, again = 0;
    assert_int_equal(plugin->stream_create(device, 0, 0, &made), 0);
    for (int i = 0; i < 2; ++i) {
        assert_int_equal(plugin->capture_begin(device, made, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL),
                         0);
        assert_int_equal(plugin->capture_id(device, made, &ids[i]), 0);
        assert_int_equal(plugin->capture_id(device, made, &again), 0);
        assert_true(ids[i] && ids[i] == again);
        assert_int_equal(plugin->capture_end(device, made, &graph), 0);
    }
    assert_int_not_equal(ids[0], ids[1]);
}

TEST(an_attachment_lasts_as_long_as_the_executable) {
    const infinirtPlugin_t *plugin = open_plugin(front);
    void *device = open_plugin_device(plugin, 0), *made, *graph, *exec;
    _Atomic int calls = 0;
    sim = sim_control(front);
    assert_int_equal(plugin->stream_create(device, 0, 0, &made), 0);
    assert_int_equal(plugin->capture_begin(device, made, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL), 0);
    sim->fail_call("hipGraphRetainUserObject", 1, SIM_OUT_OF_MEMORY);
    assert_int_equal(plugin->capture_attach(device, made, count_call, &calls),
                     INFINI_STATUS_OUT_OF_MEMORY);
    assert_int_equal(plugin->capture_attach(device, made, count_call, &calls), 0);
    assert_int_equal(plugin->capture_end(device, made, &graph), 0);
    assert_int_equal(plugin->graph_instantiate(device, graph, &exec), 0);
    assert_int_equal(plugin->graph_destroy(device, graph), 0);
    sim->drain();
    assert_int_equal(calls, 0);
    assert_int_equal(plugin->exec_destroy(device, exec), 0);
    sim->drain();
    assert_int_equal(calls, 1);
}

TEST(old_hip_is_not_trusted_with_attachments_or_addresses) {
    const infinirtPlugin_t *plugin = open_plugin(front);
    assert_true(!plugin->capture_attach && !plugin->pointer_attributes && plugin->capture_id);
}

/* ---- Several vendors ---- */

TEST(another_librarys_memory_is_described) {
    int (*allocate)(char **, size_t, int), (*allocate_host)(char **, size_t, int);
    char *theirs, *pinned, pageable;
    infinirtPointerAttributes_t found = {.struct_size = sizeof found};
    bind_front(getenv("MALLOC"), &allocate);
    bind_front(getenv("MALLOC_HOST"), &allocate_host);
    assert_ok(infinirtSetDevice(type_of_front(front), 1));
    assert_int_equal(allocate(&theirs, BYTES, 0), 0);
    assert_int_equal(allocate_host(&pinned, BYTES, 0), 0);
    assert_ok(infinirtPointerGetAttributes(theirs + 100, &found));
    assert_true(found.space == INFINIRT_MEMORY_DEVICE && found.device_id == 1);
    assert_true(found.base == theirs && found.size == BYTES);
    assert_ok(infinirtPointerGetAttributes(pinned + 100, &found));
    assert_int_equal(found.space, INFINIRT_MEMORY_PINNED);
    assert_ok(infinirtPointerGetAttributes(&pageable, &found));
    assert_int_equal(found.space, INFINIRT_MEMORY_UNKNOWN);
}

TEST(a_graph_is_refused_pageable_memory) {
    char host[8] = "";
    start();
    begin_capture();
    assert_fails(infinirtMemcpyAsync(host, memory, sizeof host, INFINIRT_MEMCPY_D2H, stream),
                 INFINI_STATUS_INVALID_STATE, "use infinirtMallocHost");
    end_refused_capture();
}

typedef struct {
    int code;
    infiniStatus_t status;
} meaning;

static void assert_meanings(const char *call, const meaning *meanings, size_t count) {
    const infinirtPlugin_t *plugin = open_plugin(front);
    void *device = open_plugin_device(plugin, 0);
    for (size_t i = 0; i < count; ++i) {
        sim_control(front)->fail_call(call, 1, (sim_status_t)meanings[i].code);
        assert_int_equal(plugin->stream_synchronize(device, NULL), meanings[i].status);
    }
}

TEST(ascends_faults_are_known) {
    const infiniStatus_t lost = INFINI_STATUS_DEVICE_LOST;
    const meaning meanings[] = {{507011, lost}, {507013, lost}, {507042, lost}, {507045, lost},
                                {507048, lost}, {507050, lost}, {507057, lost}};
    assert_meanings("aclrtSynchronizeStream", meanings, COUNT_OF(meanings));
}

TEST(metaxs_own_codes_are_known) {
    static const meaning meanings[] = {
        {32, INFINI_STATUS_BAD_PARAM},          {701, INFINI_STATUS_BAD_PARAM},
        {10002, INFINI_STATUS_DEVICE_LOST},     {10007, INFINI_STATUS_OUT_OF_MEMORY},
        {10010, INFINI_STATUS_NOT_IMPLEMENTED}, {10012, INFINI_STATUS_OUT_OF_MEMORY},
        {10030, INFINI_STATUS_DEVICE_LOST},     {10032, INFINI_STATUS_DEVICE_LOST},
    };
    assert_meanings("mcStreamSynchronize", meanings, COUNT_OF(meanings));
}

/* Each recording fills two halves at once, so that its graph has two branches. */
TEST(recordings_leave_room_for_other_graphs) {
    enum { RECORDINGS = 600 };
    static infinirtRecording_t recordings[RECORDINGS];
    start();
    for (int i = 0; i < RECORDINGS; ++i) {
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(infinirtMemsetAsync(memory, i % 100, BYTES / 2, stream));
        assert_ok(infinirtMemsetAsync(memory + BYTES / 2, 0, BYTES / 2, stream));
        assert_ok(infinirtRecordEnd(stream, &recordings[i]));
        assert_ok(infinirtRecordingPrepare(recordings[i], 0, stream));
    }
    assert_in_range(sim->live().execs, 1, strtoul(getenv("MOST"), NULL, 10));
    for (int i = 0; i < RECORDINGS; ++i) {
        assert_ok(infinirtReplay(recordings[i], stream));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_first_byte(memory, (char)(i % 100));
        assert_ok(infinirtRecordingDestroy(recordings[i]));
    }
}

static void load_driver(void *unused UNUSED) { sim_control("moore_driver"); }

TEST(a_driver_that_the_runtime_loads_late_is_found) {
    sim_control(front)->before_call("musaGetDeviceCount", load_driver, NULL);
    assert_true(capabilities(type_of_front(front)) & INFINIRT_CAP_MODULES);
}

/* ---- Ascend ---- */

static infiniStatus_t expect_spare_bytes(void *const *buffers, const void *args UNUSED,
                                         infinirtStream_t on UNUSED) {
    return labs((char *)buffers[0] - (char *)buffers[1]) >= BYTES + 32 ? INFINI_STATUS_SUCCESS
                                                                       : INFINI_STATUS_CHECK_FAILED;
}

static void use_two_blocks(void) {
    const infinirtOp_t op = {"neighbours", expect_spare_bytes, NULL, 0};
    infinirtBuffer_t blocks[2] = {{NULL, BYTES, INFINIRT_ACCESS_WRITE},
                                  {NULL, BYTES, INFINIRT_ACCESS_WRITE}};
    for (int i = 0; i < 2; ++i) {
        assert_ok(infinirtMallocTemp(&blocks[i].ptr, BYTES, stream));
    }
    assert_ok(infinirtLaunchOp(&op, blocks, 2, NULL, 0, stream));
    for (int i = 0; i < 2; ++i) {
        assert_ok(infinirtFreeAsync(blocks[i].ptr, stream));
    }
}

/* The rule is in ACL's manual, under aclrtMalloc. */
TEST(blocks_and_temporaries_have_spare_bytes) {
    infinirtRecording_t recording;
    start();
    use_two_blocks();
    assert_ok(infinirtRecordBegin(stream));
    use_two_blocks();
    assert_ok(infinirtRecordEnd(stream, &recording));
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(a_kernel_needs_no_arguments) {
    start();
    assert_ok(infinirtLaunchKernel(load_empty_kernel(), &(infinirtLaunchConfig_t){.grid = {1}},
                                   NULL, 0, stream));
    assert_ok(infinirtStreamSynchronize(stream));
}

TEST(a_device_wait_covers_the_callers_own_context) {
    int (*create_context)(void **, int), (*get_context)(void **), (*create_stream)(void **);
    int (*fill)(void *, size_t, int, size_t, void *);
    void *context, *after, *theirs;
    bind_front("aclrtCreateContext", &create_context);
    bind_front("aclrtGetCurrentContext", &get_context);
    bind_front("aclrtCreateStream", &create_stream);
    bind_front("aclrtMemsetAsync", &fill);
    start();
    sim->hold(true);
    assert_int_equal(create_context(&context, 0), 0);
    assert_int_equal(create_stream(&theirs), 0);
    assert_int_equal(fill(memory, BYTES, 9, BYTES, theirs), 0);
    assert_ok(infinirtDeviceSynchronize());
    assert_first_byte(memory, 9);
    assert_int_equal(get_context(&after), 0);
    assert_ptr_equal(after, context);
}

TEST(a_query_leaves_another_callers_error) {
    int (*last_error)(int), (*set_device)(int);
    infinirtEventStatus_t status;
    bind_front("aclrtGetLastError", &last_error);
    bind_front("aclrtSetDevice", &set_device);
    start();
    sim->hold(true);
    assert_ok(infinirtMemsetAsync(memory, 1, BYTES, stream));
    int theirs = set_device(SIM_DEVICE_COUNT);
    assert_ok(infinirtStreamQuery(stream, &status));
    assert_int_equal(status, INFINIRT_EVENT_NOT_READY);
    assert_true(theirs != 0 && last_error(0) == theirs);
}

/* ---- Cambricon ---- */

static infinirtEvent_t record_before_fault(void) {
    infinirtEvent_t event;
    start();
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtMemsetAsync(memory, 1, BYTES, stream));
    assert_ok(infinirtEventRecord(event, stream));
    sim->inject_fault(0);
    return event;
}

TEST(a_wait_for_an_event_reports_a_fault) {
    infinirtEvent_t event = record_before_fault();
    assert_fails(infinirtEventSynchronize(event), INFINI_STATUS_DEVICE_LOST, "100060");
    assert_fails(infinirtEventSynchronize(event), INFINI_STATUS_DEVICE_LOST, "");
    assert_fails(infinirtDeviceSynchronize(), INFINI_STATUS_DEVICE_LOST, "");
}

TEST(a_query_of_an_event_reports_a_fault) {
    infinirtEventStatus_t status;
    assert_fails(infinirtEventQuery(record_before_fault(), &status), INFINI_STATUS_DEVICE_LOST, "");
}

TEST(a_query_of_a_stream_reports_a_fault) {
    infinirtEventStatus_t status;
    start();
    assert_ok(infinirtMemsetAsync(memory, 1, BYTES, stream));
    sim->inject_fault(0);
    assert_fails(infinirtStreamQuery(stream, &status), INFINI_STATUS_DEVICE_LOST, "");
}

TEST(a_wait_for_an_event_leaves_later_work_pending) {
    infinirtEvent_t event;
    start();
    sim->hold(true);
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtEventRecord(event, stream));
    assert_ok(infinirtMemsetAsync(memory, 1, BYTES, stream));
    assert_ok(infinirtEventSynchronize(event));
    assert_int_not_equal(sim->pending(), 0);
}

TEST(devices_that_cannot_reach_each_other_copy_through_the_host) {
    const infiniDevice_t type = INFINI_DEVICE_CAMBRICON;
    infinirtRecording_t recording;
    void *far;
    start();
    assert_ok(infinirtSetDevice(type, 1));
    assert_ok(infinirtMalloc(&far, BYTES));
    assert_ok(infinirtMemset(far, 1, BYTES));
    assert_ok(infinirtMemcpy(memory, far, BYTES, INFINIRT_MEMCPY_D2D));
    assert_first_byte(memory, 1);
    assert_ok(infinirtMemset(far, 2, BYTES));
    assert_ok(infinirtMemcpyPeerAsync(memory, type, 0, far, type, 1, BYTES, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_first_byte(memory, 2);

    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMemcpyPeerAsync(memory, type, 0, far, type, 1, BYTES, stream));
    assert_ok(infinirtRecordEnd(stream, &recording));
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_ok(infinirtMemset(far, 3, BYTES));
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_first_byte(memory, 3);
    assert_int_equal(sim->calls("cnrtMemcpyPeerAsync"), 0);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(an_urgent_stream_is_above_an_ordinary_one) {
    int (*priority_of)(void *, int *), ordinary = 0, urgent = 0, idle = 0;
    infinirtStream_t above, below;
    bind_front("cnrtQueueGetPriority", &priority_of);
    start();
    assert_ok(infinirtStreamCreateWithPriority(&above, 0, -1));
    assert_ok(infinirtStreamCreateWithPriority(&below, 0, 1));
    assert_false(priority_of(above, &urgent) || priority_of(stream, &ordinary) ||
                 priority_of(below, &idle));
    assert_true(urgent < ordinary && ordinary < idle);
}

static void *fill_on_default_stream(void *unused UNUSED) {
    return (void *)(uintptr_t)(infinirtSetDevice(type_of_front(front), 0) ||
                               infinirtMemsetAsync(memory, 6, BYTES, NULL));
}

TEST(threads_share_the_default_stream) {
    pthread_t thread;
    void *failed;
    start();
    sim->hold(true);
    assert_int_equal(pthread_create(&thread, NULL, fill_on_default_stream, NULL), 0);
    assert_int_equal(pthread_join(thread, &failed), 0);
    assert_null(failed);
    assert_first_byte(memory, 6);
}

int main(int argc, char **argv) {
    const scenario scenarios[] = {
        SCENARIO(a_broken_capture_is_ended_once_and_leaves_nothing, "amd"),
        SCENARIO(a_callers_mistake_is_no_lost_device, "amd"),
        SCENARIO(a_callers_mistake_is_no_lost_device, "hygon"),
        SCENARIO(a_blocking_copy_spares_another_librarys_capture, "amd"),
        SCENARIO(host_functions_are_kept_from_a_capture_that_they_would_break, "amd"),
        SCENARIO(a_stream_tells_its_device, "amd"),
        SCENARIO(each_capture_has_its_own_number, "amd"),
        SCENARIO(each_capture_has_its_own_number, "cambricon"),
        SCENARIO(an_attachment_lasts_as_long_as_the_executable, "amd"),
        SCENARIO(old_hip_is_not_trusted_with_attachments_or_addresses, "amd_hip5"),
        SCENARIO(another_librarys_memory_is_described, "amd",
                 NAMES("MALLOC=hipMalloc", "MALLOC_HOST=hipHostMalloc")),
        SCENARIO(another_librarys_memory_is_described, "ascend",
                 NAMES("MALLOC=aclrtMalloc", "MALLOC_HOST=aclrtMallocHost")),
        SCENARIO(another_librarys_memory_is_described, "cambricon",
                 NAMES("MALLOC=cnrtMalloc", "MALLOC_HOST=cnrtHostMalloc")),
        SCENARIO(a_graph_is_refused_pageable_memory, "ascend"),
        SCENARIO(a_graph_is_refused_pageable_memory, "cambricon"),
        SCENARIO(ascends_faults_are_known, "ascend"),
        SCENARIO(metaxs_own_codes_are_known, "metax"),
        SCENARIO(a_driver_that_the_runtime_loads_late_is_found, "moore_apart"),
        SCENARIO(recordings_leave_room_for_other_graphs, "ascend", NAMES("MOST=120")),
        SCENARIO(recordings_leave_room_for_other_graphs, "moore", NAMES("MOST=512")),
        SCENARIO(blocks_and_temporaries_have_spare_bytes, "ascend"),
        SCENARIO(devices_that_cannot_reach_each_other_copy_through_the_host, "cambricon",
                 NAMES("INFINIRT_SIM_QUIRKS=no_peer_access")),
        SCENARIO(a_kernel_needs_no_arguments, "ascend"),
        SCENARIO(a_device_wait_covers_the_callers_own_context, "ascend"),
        SCENARIO(a_query_leaves_another_callers_error, "ascend"),
        SCENARIO(a_wait_for_an_event_reports_a_fault, "cambricon"),
        SCENARIO(a_query_of_an_event_reports_a_fault, "cambricon"),
        SCENARIO(a_query_of_a_stream_reports_a_fault, "cambricon"),
        SCENARIO(a_wait_for_an_event_leaves_later_work_pending, "cambricon"),
        SCENARIO(an_urgent_stream_is_above_an_ordinary_one, "cambricon"),
        SCENARIO(threads_share_the_default_stream, "cambricon"),
    };
    return run_scenarios(argc, argv, scenarios, COUNT_OF(scenarios));
}
