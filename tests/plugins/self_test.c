/* Libraries that differ from what the plugin assumes. */
#include "scenario.h"

#define QUIRKS(names) NAMES("INFINIRT_SIM_QUIRKS=" names)

static void assert_nothing_is_alive(const sim_control_t *sim) {
    sim_live_t live = sim->live(), none = {0};
    assert_memory_equal(&live, &none, sizeof live);
}

TEST(wrong_copies_refuse_the_device) {
    infiniDevice_t current;
    assert_fails(infinirtSetDevice(type_of_front(front), 0), INFINI_STATUS_DEVICE_NOT_INITIALIZED,
                 "the self-test failed: ");
    assert_ok(infinirtGetDevice(&current, NULL));
    assert_int_equal(current, INFINI_DEVICE_CPU);
    assert_nothing_is_alive(sim_control(front));
}

TEST(broken_capture_is_withdrawn) {
    infiniDevice_t type = type_of_front(front);
    assert_true(capabilities(type) & INFINIRT_CAP_CAPTURE);
    assert_works(type);
    assert_false(capabilities(type) & (INFINIRT_CAP_CAPTURE | INFINIRT_CAP_GRAPH_UPDATE));
    assert_int_equal(sim_control(front)->live().graphs, 0);
}

TEST(capture_needs_no_thread_local_mode) {
    sim_control(front)->fail_call("cnrtQueueBeginCapture", 1, SIM_NOT_SUPPORTED);
    assert_works(type_of_front(front));
    assert_non_null(sim_control(front)->failed_call());
    assert_true(capabilities(type_of_front(front)) & INFINIRT_CAP_CAPTURE);
}

TEST(a_refused_update_is_withdrawn) {
    sim_control(front)->refuse_updates(true);
    assert_works(type_of_front(front));
    assert_int_equal(capabilities(type_of_front(front)) &
                         (INFINIRT_CAP_CAPTURE | INFINIRT_CAP_GRAPH_UPDATE),
                     INFINIRT_CAP_CAPTURE);
}

TEST(not_ready_is_found_out) {
    infinirtStream_t stream;
    infinirtEvent_t event;
    infinirtEventStatus_t status;
    assert_works(type_of_front(front));
    assert_ok(infinirtStreamCreate(&stream));
    assert_ok(infinirtEventCreate(&event));
    sim_control(front)->hold(true);
    assert_ok(infinirtEventRecord(event, stream));
    assert_ok(infinirtEventQuery(event, &status));
    assert_int_equal(status, INFINIRT_EVENT_NOT_READY);
    assert_ok(infinirtStreamQuery(stream, &status));
    assert_int_equal(status, INFINIRT_EVENT_NOT_READY);
    assert_ok(infinirtStreamSynchronize(stream));
    assert_ok(infinirtEventQuery(event, &status));
    assert_int_equal(status, INFINIRT_EVENT_COMPLETE);
}

TEST(out_of_memory_is_recognised) {
    void *memory;
    assert_works(type_of_front(front));
    sim_control(front)->cap_memory(0);
    assert_fails(infinirtMalloc(&memory, 1), INFINI_STATUS_OUT_OF_MEMORY, "10007");
}

TEST(every_kind_of_timed_event_can_be_timed) {
    infinirtEvent_t event;
    float ms = -1;
    assert_works(type_of_front(front));
    assert_ok(infinirtEventCreateWithFlags(&event, INFINIRT_EVENT_BLOCKING_SYNC));
    assert_ok(infinirtEventRecord(event, NULL));
    assert_ok(infinirtEventSynchronize(event));
    assert_ok(infinirtEventElapsedTime(&ms, event, event));
    assert_true(ms == 0);
}

TEST(free_memory_never_exceeds_the_total) {
    size_t free_bytes, total_bytes;
    assert_ok(infinirtGetMemInfo(type_of_front(front), 0, &free_bytes, &total_bytes));
    assert_int_equal(free_bytes, total_bytes);
}

/* Through the plugin's own table, because the core opens a device only once. */
TEST(a_failure_of_any_call_leaves_nothing_behind) {
    const sim_control_t *sim = sim_control(front);
    const infinirtPlugin_t *plugin = open_plugin(front);
    static void *devices[512]; /* they are never closed */
    size_t refusals = 0, nth = 0;
    do {
        infinirtDeviceProperties_t properties = {0};
        assert_true(++nth < COUNT_OF(devices));
        assert_int_equal(plugin->describe(0, &properties), INFINI_STATUS_SUCCESS);
        sim->fail_call(NULL, nth, SIM_UNKNOWN);
        refusals += plugin->open(0, &properties, &devices[nth]) != INFINI_STATUS_SUCCESS;
        assert_nothing_is_alive(sim);
    } while (sim->failed_call());
    assert_in_range(refusals, 1, nth / 2);
}

/* "Not ready" is learnt from a query, which must not mistake a failure for it. */
TEST(a_failed_query_is_not_taken_for_not_ready) {
    sim_control(front)->fail_call("hcEventQuery", 1, SIM_UNKNOWN);
    not_ready_is_found_out(NULL);
}

int main(int argc, char **argv) {
    const scenario scenarios[] = {
        SCENARIO(wrong_copies_refuse_the_device, "mars", QUIRKS("swapped_copy_kinds")),
        SCENARIO(wrong_copies_refuse_the_device, "cambricon", QUIRKS("swapped_copy_kinds")),
        SCENARIO(wrong_copies_refuse_the_device, "kunlun_minimal", QUIRKS("swapped_copy_kinds")),
        SCENARIO(broken_capture_is_withdrawn, "iluvatar", QUIRKS("no_capture")),
        SCENARIO(broken_capture_is_withdrawn, "ascend", QUIRKS("no_capture")),
        SCENARIO(broken_capture_is_withdrawn, "amd", QUIRKS("eager_capture")),
        SCENARIO(capture_needs_no_thread_local_mode, "cambricon"),
        SCENARIO(a_refused_update_is_withdrawn, "cambricon"),
        SCENARIO(not_ready_is_found_out, "qy", QUIRKS("other_not_ready")),
        SCENARIO(not_ready_is_found_out, "mars_minimal", QUIRKS("other_not_ready")),
        SCENARIO(not_ready_is_found_out, "kunlun"),
        SCENARIO(a_failed_query_is_not_taken_for_not_ready, "mars"),
        SCENARIO(a_failed_query_is_not_taken_for_not_ready, "mars_minimal"),
        SCENARIO(out_of_memory_is_recognised, "metax", QUIRKS("other_out_of_memory")),
        SCENARIO(out_of_memory_is_recognised, "mars", QUIRKS("other_out_of_memory")),
        SCENARIO(out_of_memory_is_recognised, "mars_minimal", QUIRKS("other_out_of_memory")),
        SCENARIO(every_kind_of_timed_event_can_be_timed, "moore", QUIRKS("swapped_event_flags")),
        SCENARIO(free_memory_never_exceeds_the_total, "ali", QUIRKS("free_above_total")),
        SCENARIO(a_failure_of_any_call_leaves_nothing_behind, "amd"),
        SCENARIO(a_failure_of_any_call_leaves_nothing_behind, "ascend"),
    };
    return run_scenarios(argc, argv, scenarios, COUNT_OF(scenarios));
}
