/* Loops on the device, and the tests that a device runs when it opens. */
#include "table.h"

enum { TESTED = INFINIRT_CAP_GRAPH_PATCH | INFINIRT_CAP_GRAPH_LOOPS };

/* Each pass takes 1 from `flag` and adds 1 to `passes`. */
static void *countdown(CUdeviceptr flag, CUdeviceptr passes) {
    void *loop = NULL;
    begin_capture();
    assert_cu(axpb(axpb_kernel, flag, 1, UINT32_MAX, stream));
    assert_cu(axpb(axpb_kernel, passes, 1, 1, stream));
    void *graph = end_capture();
    SLOT(loop_create, graph, &loop);
    SLOT(graph_destroy, graph);
    return loop;
}

TEST(a_loop_ends_at_its_flag_or_its_limit) {
    static const struct {
        uint32_t flag, limit, passes;
    } cases[] = {
        {0, 5, 0}, {3, 5, 3}, {5, 5, 5}, {9, 5, 5}, {9, 1, 1}, {9, 0, 0}, {256, UINT32_MAX, 256}};
    CUdeviceptr flag = new_word(0), passes = new_word(0);
    void *loop = countdown(flag, passes);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_cu(axpb(axpb_kernel, flag, 0, cases[i].flag, stream));
        assert_cu(axpb(axpb_kernel, passes, 0, 0, stream));
        SLOT(loop_launch, loop, stream, (const uint32_t *)flag, cases[i].limit);
        assert_int_equal(settled_word(passes), cases[i].passes);
    }
    plugin->loop_destroy(device, loop);
}

TEST(queued_launches_keep_their_own_flag_and_limit_and_nothing_waits) {
    CUdeviceptr flag = new_word(4), always = new_word(1), passes = new_word(0),
                other_passes = new_word(0);
    sim_live_t before = sim->live();
    sim->reset();
    sim->hold(true);
    void *loop = countdown(flag, passes), *other = countdown(always, other_passes);
    size_t pending = sim->pending();
    SLOT(loop_launch, loop, stream, (const uint32_t *)flag, 100);
    SLOT(loop_launch, loop, stream, (const uint32_t *)always, 7);
    SLOT(loop_launch, other, stream, (const uint32_t *)always, 7);
    assert_true(sim->pending() > pending);
    assert_int_equal(read_word(passes), 0);
    assert_cu(cuStreamSynchronize(stream));
    assert_int_equal(read_word(passes), 4 + 7);
    assert_int_equal(read_word(other_passes), 1);
    plugin->loop_destroy(device, loop);
    plugin->loop_destroy(device, other);
    assert_int_equal(sim->device_waits(), 0);
    sim_live_t after = sim->live();
    assert_memory_equal(&before, &after, sizeof before);
}

static void do_nothing(void *unused UNUSED) {}

TEST(a_loop_cannot_hold_a_host_function_or_pageable_memory) {
    CUdeviceptr word = new_word(0);
    uint32_t pageable = 0;
    size_t graphs = sim->live().graphs;
    for (int copies = 0; copies < 2; copies++) {
        void *loop = NULL;
        begin_capture();
        assert_cu(copies ? cuMemcpyDtoHAsync(&pageable, word, 4, stream)
                         : cuLaunchHostFunc(stream, do_nothing, NULL));
        void *graph = end_capture();
        assert_int_not_equal(TRY_SLOT(loop_create, graph, &loop), INFINI_STATUS_SUCCESS);
        SLOT(graph_destroy, graph);
    }
    assert_int_equal(sim->live().graphs, graphs);
}

TEST(loops_are_limited_and_their_room_comes_back) {
    static void *loops[4097];
    size_t count = 0;
    begin_capture();
    void *graph = end_capture();
    while (count < COUNT_OF(loops) &&
           TRY_SLOT(loop_create, graph, &loops[count]) == INFINI_STATUS_SUCCESS) {
        count++;
    }
    assert_int_equal(count, COUNT_OF(loops) - 1);
    plugin->loop_destroy(device, loops[7]);
    SLOT(loop_create, graph, &loops[7]);
    while (count) {
        plugin->loop_destroy(device, loops[--count]);
    }
}

TEST(a_wrong_result_withdraws_only_its_capability) {
    void *opened;
    assert_int_equal(open_again(0, &opened) & TESTED, TESTED);
    sim->set_quirks(SIM_QUIRK_LOST_PATCHES);
    assert_int_equal(open_again(0, &opened) & TESTED, INFINIRT_CAP_GRAPH_LOOPS);
    sim->set_quirks(SIM_QUIRK_SINGLE_PASS_LOOPS);
    assert_int_equal(open_again(0, &opened) & TESTED, INFINIRT_CAP_GRAPH_PATCH);
    sim->set_quirks(SIM_QUIRK_EAGER_CAPTURE);
    assert_int_equal(open_again(0, &opened) & TESTED, 0);
}

TEST(opening_spares_captures_and_leaves_nothing_behind_whichever_call_fails) {
    begin_capture();
    for (uint64_t nth = 1; nth == 1 || sim->failed_call(); nth++) {
        infinirtDeviceProperties_t properties = {.capabilities = TESTED};
        sim_live_t before = sim->live();
        void *opened;
        sim->fail_call(NULL, nth, SIM_UNKNOWN);
        plugin->open(0, &properties, &opened);
        sim_live_t after = sim->live();
        after.modules = before.modules;
        assert_memory_equal(&before, &after, sizeof before);
    }
    sim->reset();
    end_capture();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_loop_ends_at_its_flag_or_its_limit),
        TABLE_TEST(queued_launches_keep_their_own_flag_and_limit_and_nothing_waits),
        TABLE_TEST(a_loop_cannot_hold_a_host_function_or_pageable_memory),
        TABLE_TEST(loops_are_limited_and_their_room_comes_back),
        TABLE_TEST(a_wrong_result_withdraws_only_its_capability),
        TABLE_TEST(opening_spares_captures_and_leaves_nothing_behind_whichever_call_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
