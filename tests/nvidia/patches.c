/* Replacing one operation's work in an executable. */
#include <stdatomic.h>

#include "table.h"

typedef void (*operation)(CUstream on, uint32_t value);

static CUdeviceptr word, other_word;
static void *graph, *exec, *part;

static void *capture_part(operation run, CUstream on, uint32_t value) {
    void *captured = NULL;
    SLOT(part_begin, on, &captured);
    run(on, value);
    SLOT(part_end, on, &captured);
    return captured;
}

static infiniStatus_t patch(void *which, operation run, uint32_t value) {
    SLOT(patch_begin, stream, exec, which);
    run(stream, value);
    return TRY_SLOT(patch_end, stream, exec, which, true);
}

/* word = 10 * word + digit */
static void append_digit(CUstream on, uint32_t digit) {
    assert_cu(axpb(axpb_kernel, word, 10, digit, on));
}

/* Makes an executable that appends 1, does `run` with the value 2, and appends 3. */
static void prepare(operation run) {
    word = new_word(0);
    other_word = new_word(0);
    begin_capture();
    append_digit(stream, 1);
    part = capture_part(run, stream, 2);
    append_digit(stream, 3);
    graph = end_capture();
    SLOT(graph_instantiate, graph, &exec);
}

static void destroy(void) {
    SLOT(exec_destroy, exec);
    assert_cu(cuCtxSynchronize());
    plugin->part_destroy(device, part);
    SLOT(graph_destroy, graph);
}

static uint32_t replay(void) {
    assert_cu(cuMemsetD8Async(word, 0, 4, stream));
    SLOT(exec_launch, exec, stream);
    return settled_word(word);
}

TEST(a_patch_changes_later_launches_of_one_executable) {
    void *twin;
    prepare(append_digit);
    SLOT(graph_instantiate, graph, &twin);
    SLOT(exec_launch, exec, stream);
    assert_ok(patch(part, append_digit, 7));
    SLOT(exec_launch, exec, stream);
    SLOT(exec_launch, twin, stream);
    assert_int_equal(settled_word(word), 123173123);
    SLOT(exec_destroy, twin);
    destroy();
}

TEST(one_kernel_costs_at_most_11_calls_and_old_graphs_do_not_pile_up) {
    size_t graphs = sim->live().graphs;
    prepare(append_digit);
    for (uint32_t step = 0; step < 500; step++) {
        uint64_t calls = sim->calls(NULL);
        assert_ok(patch(part, append_digit, step % 10));
        assert_in_range(sim->calls(NULL) - calls - 1, 1, 11); /* the launch is the operation's */
        assert_int_equal(replay(), 103 + step % 10 * 10);
        assert_in_range(sim->live().graphs - graphs, 2, 40);
    }
    assert_int_equal(sim->calls("cuGraphInstantiateWithFlags"), 1);
    destroy();
    assert_int_equal(sim->live().graphs, graphs);
}

static atomic_bool released[100];
static atomic_int late_uses;

static void release(void *flag) { *(atomic_bool *)flag = true; }
static void use(void *flag) { late_uses += *(atomic_bool *)flag; }

/* As a library does that ties what its work reads to the graph. */
static void use_own_resource(CUstream on, uint32_t index) {
    SLOT(capture_attach, on, release, &released[index]);
    assert_cu(cuLaunchHostFunc(on, use, &released[index]));
}

TEST(what_a_patch_ties_to_its_graph_outlives_its_launches) {
    prepare(use_own_resource);
    sim->hold(true);
    size_t objects = sim->live().user_objects;
    for (uint32_t index = 3; index < COUNT_OF(released); index++) {
        assert_ok(patch(part, use_own_resource, index));
        SLOT(exec_launch, exec, stream);
        assert_int_equal(sim->live().user_objects, ++objects);
    }
    destroy();
    sim->drain();
    assert_int_equal(late_uses, 0);
    assert_true(released[3] && released[COUNT_OF(released) - 1]);
}

static void launch_with(CUfunction function, CUlaunchAttribute attribute, CUstream on,
                        uint32_t digit) {
    uint32_t ten = 10, one = 1;
    CUlaunchConfig config = {2, 1, 1, 1, 1, 1, .hStream = on, .attrs = &attribute, .numAttrs = 1};
    assert_cu(
        cuLaunchKernelEx(&config, function, (void *[]){&word, &word, &ten, &digit, &one}, NULL));
}

static const CUlaunchAttribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                        .value.programmaticStreamSerializationAllowed = 1};
static CUfunction other_kernel;
static CUstream side;
static uint32_t *pinned_five;

static void nothing(CUstream on UNUSED, uint32_t value UNUSED) {}
static void dependent(CUstream on, uint32_t digit) { launch_with(axpb_kernel, early, on, digit); }
static void another_kernel(CUstream on, uint32_t digit) {
    assert_cu(axpb(other_kernel, word, 10, digit, on));
}
static void fill(CUstream on, uint32_t value) { assert_cu(cuMemsetD8Async(word, value, 1, on)); }

static void clustered(CUstream on, uint32_t digit) {
    launch_with(
        axpb_kernel,
        (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {2, 1, 1}},
        on, digit);
}

static void cooperative(CUstream on, uint32_t digit) {
    launch_with(axpb_kernel,
                (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1}, on,
                digit);
}

static void in_turn(CUstream on, uint32_t digit) {
    assert_cu(axpb(axpb_kernel, other_word, 1, 1, on));
    append_digit(on, digit);
}

static void in_turn_early(CUstream on, uint32_t digit) {
    assert_cu(axpb(axpb_kernel, other_word, 1, 1, on));
    dependent(on, digit);
}

static void unjoined(CUstream on, uint32_t digit) {
    order_after(side, on);
    assert_cu(axpb(axpb_kernel, other_word, 1, 1, side));
    append_digit(on, digit);
}

static void side_by_side(CUstream on, uint32_t digit) {
    unjoined(on, digit);
    order_after(on, side);
}

static void upload_pinned(CUstream on, uint32_t value UNUSED) {
    assert_cu(cuMemcpyHtoDAsync(word, pinned_five, 4, on));
}

static void upload_pageable(CUstream on, uint32_t value) {
    assert_cu(cuMemcpyHtoDAsync(word, &value, 4, on));
}

TEST(other_work_is_refused_and_the_part_can_be_patched_again) {
    static const struct {
        operation old, new;
        uint32_t result;
    } cases[] = {
        {append_digit, nothing, 123},
        {nothing, append_digit, 13},
        {append_digit, in_turn, 123},
        {in_turn, append_digit, 123},
        {append_digit, fill, 123},
        {fill, append_digit, 23},
        {in_turn, side_by_side, 123},
        {side_by_side, in_turn, 123},
        {in_turn_early, in_turn, 123},
        {append_digit, clustered, 123},
        {clustered, append_digit, 123},
        {append_digit, cooperative, 123},
        {dependent, another_kernel, 123},
        {side_by_side, unjoined, 123},
        {upload_pinned, upload_pageable, 53},
    };
    size_t graphs = sim->live().graphs;
    side = new_stream(CU_STREAM_NON_BLOCKING);
    other_kernel = new_function("axpb_u32");
    pinned_five = new_pinned(5);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        prepare(cases[i].old);
        assert_non_null(part);
        assert_int_not_equal(patch(part, cases[i].new, 7), INFINI_STATUS_SUCCESS);
        assert_int_equal(sim->live().captures, 0);
        assert_ok(patch(part, cases[i].old, 2));
        assert_int_equal(replay(), cases[i].result);
        destroy();
    }
    assert_int_equal(sim->live().graphs, graphs);
}

TEST(an_ordinary_kernel_may_be_replaced_by_another) {
    other_kernel = new_function("axpb_u32");
    prepare(append_digit);
    assert_ok(patch(part, another_kernel, 7));
    assert_int_equal(replay(), 173);
    destroy();
}

TEST(a_refused_or_abandoned_patch_changes_nothing) {
    prepare(append_digit);
    SLOT(patch_begin, stream, exec, part);
    append_digit(stream, 7);
    SLOT(patch_end, stream, exec, part, false);
    sim->refuse_updates(true);
    assert_int_not_equal(patch(part, append_digit, 8), INFINI_STATUS_SUCCESS);
    assert_int_equal(replay(), 123);
    destroy();
}

static void copy_rows_2d(CUstream on, uint32_t value UNUSED) {
    SLOT(copy_2d_async, on, (void *)word, 2, (void *)other_word, 2, 1, 2, INFINIRT_MEMCPY_D2D);
}

/* Its first kernel does not follow the stream. */
static void starts_elsewhere(CUstream on, uint32_t digit) {
    assert_cu(axpb(axpb_kernel, other_word, 1, 1, side));
    append_digit(on, digit);
    order_after(on, side);
}

TEST(work_that_cannot_be_patched_leaves_the_capture_whole) {
    const operation cases[] = {copy_rows_2d, unjoined, starts_elsewhere};
    side = new_stream(CU_STREAM_NON_BLOCKING);
    word = new_word(0);
    other_word = new_word(0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin_capture();
        order_after(side, stream);
        append_digit(stream, 1);
        assert_null(capture_part(cases[i], stream, 2));
        order_after(stream, side);
        SLOT(graph_destroy, end_capture());
    }
}

TEST(finding_a_part_costs_the_same_in_a_large_graph) {
    enum { OPERATIONS = 10000 };
    static void *parts[OPERATIONS];
    uint64_t first_cost = 0;
    word = new_word(0);
    begin_capture();
    for (size_t i = 0; i < OPERATIONS; i++) {
        uint64_t calls = sim->calls(NULL);
        parts[i] = capture_part(append_digit, stream, 0);
        first_cost = i ? first_cost : sim->calls(NULL) - calls;
        assert_int_equal(sim->calls(NULL) - calls, first_cost);
    }
    assert_int_equal(sim->calls("cuGraphGetRootNodes"), 2);
    graph = end_capture();
    SLOT(graph_instantiate, graph, &exec);
    assert_ok(patch(parts[OPERATIONS - 3], append_digit, 4));
    assert_int_equal(replay(), 400);
    for (size_t i = 1; i < OPERATIONS; i++) {
        plugin->part_destroy(device, parts[i]);
    }
    part = parts[0];
    destroy();
}

/* Random operations on two lanes, which share a library's two side streams. Each of an operation's
 * three streams works on words of its own, in pinned memory. */
enum { LANES = 2, STREAMS = 3, RANDOM_OPERATIONS = 24 };
static uint32_t (*cells)[STREAMS][2];
static CUstream library_streams[STREAMS];
static unsigned program;
static size_t running;

static void count_on_host(void *cell) { *(uint32_t *)cell += 1000; }

static void random_operation(CUstream on, uint32_t value) {
    unsigned seed = program * RANDOM_OPERATIONS + (unsigned)running;
    bool forked[STREAMS] = {true};
    library_streams[0] = on;
    for (int steps = rand_r(&seed) % 9; steps > 0; steps--) {
        int which = rand_r(&seed) % STREAMS, kind = rand_r(&seed) % 5;
        CUstream s = library_streams[which];
        uint32_t *mine = cells[running][which];
        CUdeviceptr cell = (CUdeviceptr)&mine[value % 2],
                    beside = (CUdeviceptr)&mine[1 - value % 2];
        if (!forked[which]) {
            order_after(s, on);
            forked[which] = true;
        }
        if (kind == 0 && which) {
            order_after(on, s);
        } else if (kind == 1) {
            assert_cu(cuMemsetD8Async(cell, value + steps, 1, s));
        } else if (kind == 2) {
            assert_cu(cuMemcpyAsync(beside, cell, 4, s));
        } else if (kind == 3) {
            assert_cu(cuLaunchHostFunc(s, count_on_host, (void *)cell));
        } else {
            assert_cu(axpb(axpb_kernel, cell, 3, value + steps, s));
        }
    }
    for (int which = 1; which < STREAMS; which++) {
        if (forked[which]) {
            order_after(on, library_streams[which]);
        }
    }
}

static void check_random_program(const CUstream lanes[LANES]) {
    void *parts[RANDOM_OPERATIONS] = {0};
    uint32_t values[RANDOM_OPERATIONS] = {0}, eager[RANDOM_OPERATIONS][STREAMS][2];
    unsigned seed = program;
    begin_capture();
    append_digit(stream, 0);
    order_after(lanes[1], stream);
    for (running = 0; running < RANDOM_OPERATIONS; running++) {
        CUstream lane = lanes[rand_r(&seed) % LANES];
        if (rand_r(&seed) % 4 == 0) {
            order_after(lane, lanes[lane == stream]);
        }
        parts[running] = capture_part(random_operation, lane, 0);
        assert_non_null(parts[running]);
    }
    order_after(stream, lanes[1]);
    graph = end_capture();
    SLOT(graph_instantiate, graph, &exec);
    for (int round = 0; round < 3; round++) {
        memset(cells, 0, sizeof eager);
        for (running = 0; running < RANDOM_OPERATIONS; running++) {
            if (rand_r(&seed) % 2) {
                assert_ok(patch(parts[running], random_operation, values[running] = rand_r(&seed)));
            }
            random_operation(stream, values[running]);
        }
        assert_cu(cuCtxSynchronize());
        memcpy(eager, cells, sizeof eager);
        memset(cells, 0, sizeof eager);
        replay();
        assert_memory_equal(cells, eager, sizeof eager);
    }
    for (size_t i = 1; i < RANDOM_OPERATIONS; i++) {
        plugin->part_destroy(device, parts[i]);
    }
    part = parts[0];
    destroy();
}

TEST(patched_random_programs_do_what_eager_ones_do) {
    const CUstream lanes[LANES] = {stream, new_stream(CU_STREAM_NON_BLOCKING)};
    library_streams[1] = new_stream(CU_STREAM_NON_BLOCKING);
    library_streams[2] = new_stream(CU_STREAM_NON_BLOCKING);
    word = new_word(0);
    assert_cu(cuMemHostAlloc((void **)&cells, RANDOM_OPERATIONS * sizeof *cells, 0));
    for (program = 0; program < 40; program++) {
        sim->seed(program);
        check_random_program(lanes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_patch_changes_later_launches_of_one_executable),
        TABLE_TEST(one_kernel_costs_at_most_11_calls_and_old_graphs_do_not_pile_up),
        TABLE_TEST(what_a_patch_ties_to_its_graph_outlives_its_launches),
        TABLE_TEST(other_work_is_refused_and_the_part_can_be_patched_again),
        TABLE_TEST(an_ordinary_kernel_may_be_replaced_by_another),
        TABLE_TEST(a_refused_or_abandoned_patch_changes_nothing),
        TABLE_TEST(work_that_cannot_be_patched_leaves_the_capture_whole),
        TABLE_TEST(finding_a_part_costs_the_same_in_a_large_graph),
        TABLE_TEST(patched_random_programs_do_what_eager_ones_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
