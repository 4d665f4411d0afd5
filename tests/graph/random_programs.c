/* A seeded program leaves the same bytes by replay as when it is run eagerly, while its values,
 * bindings and sizes change between replays that are still queued. SEEDS sets how many to try. */
#include "graph/generator.h"
#include "simulator/control.h"

enum { BLOCKS = 5, STEPS = 24, MEBIBYTE = 1 << 20 };

/* There are two: one for the eager runs and one for the replays. */
typedef struct {
    block *blocks[BLOCKS];
    uint32_t *handles;
} memory;

typedef struct {
    uint64_t seed;
    program what;
    memory eager, replayed;
    uint32_t values[2][VALUES];
    uint32_t prepare_flags;
    bool sets_limit;
    infinirtStream_t eager_stream, stream, other_stream;
    infinirtRecording_t recording;
} trial;

/* Indices of two blocks, and of a set of values. */
typedef struct {
    uint32_t first, second, values;
} choice;

static const choice as_recorded = {0, 1, 0};
static const sim_control_t *sim;
static parameters stand_ins;
static infinirtRecordingInfo_t totals;

static int set_up(void **state) {
    static uint32_t values[VALUES];
    open_device(state);
    sim = on_cpu ? NULL : sim_control(getenv("TEST_DEVICE"));
    stand_ins = (parameters){
        {(block *)new_words(sizeof(block) / 4), (block *)new_words(sizeof(block) / 4)}, values};
    return 0;
}

static memory new_memory(void) {
    memory made = {.handles = new_words(HANDLES)};
    for (uint32_t i = 0; i < BLOCKS; i++) {
        block initial = {0};
        for (uint32_t word = 0; word < DATA_WORDS; word++) {
            initial.data[word] = (word + i * DATA_WORDS) * 2654435761U;
        }
        made.blocks[i] = (block *)new_words(sizeof initial / 4);
        assert_ok(infinirtMemcpy(made.blocks[i], &initial, sizeof initial, INFINIRT_MEMCPY_H2D));
    }
    return made;
}

static void compare_then_free(const trial *test, void *eager, void *replayed, size_t size) {
    block found[2];
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtMemcpy(&found[0], eager, size, INFINIRT_MEMCPY_D2H));
    assert_ok(infinirtMemcpy(&found[1], replayed, size, INFINIRT_MEMCPY_D2H));
    if (memcmp(&found[0], &found[1], size) != 0) {
        fail_msg("the replays of seed %zu left other bytes", (size_t)test->what.seed);
    }
    assert_ok(infinirtFree(eager));
    assert_ok(infinirtFree(replayed));
}

static parameters pick(trial *test, const memory *from, choice chosen) {
    return (parameters){{from->blocks[chosen.first], from->blocks[chosen.second]},
                        test->values[chosen.values]};
}

static choice any_choice(trial *test, uint32_t lowest_block) {
    const uint32_t count = BLOCKS - lowest_block, first = draw(&test->seed, count);
    return (choice){lowest_block + first,
                    lowest_block + (first + 1 + draw(&test->seed, count - 1)) % count,
                    test->what.is_capturable ? 0 : draw(&test->seed, 2)};
}

static void run_eagerly(trial *test, choice chosen) {
    program what = test->what;
    what.given = pick(test, &test->eager, chosen);
    what.handles = test->eager.handles;
    what.stream = test->eager_stream;
    launch_program(what);
}

static void record_again(trial *test) {
    program what = test->what;
    what.given = pick(test, &test->replayed, as_recorded);
    what.handles = test->replayed.handles;
    what.stream = test->stream;
    what.stand_ins = &stand_ins;
    assert_ok(infinirtRecordBegin(what.stream));
    const size_t peak = launch_program(what);
    size_t limit = peak + (peak > MEBIBYTE ? peak : MEBIBYTE);
    if (test->sets_limit) {
        assert_ok(infinirtRecordSetTempLimit(what.stream, limit = 1 + peak + peak / 2));
    }
    assert_ok(infinirtRecordUpdate(what.stream, test->recording));
    assert_in_range(info_of(test->recording).temp_bytes, 0, limit);
}

static infiniStatus_t replay(trial *test, choice chosen) {
    return replay_bound(test->recording, pick(test, &test->replayed, as_recorded),
                        pick(test, &test->replayed, chosen), test->stream);
}

/* Replays take turns, so a change of stream needs no event. */
static void step_by_replay(trial *test, choice chosen) {
    if (draw(&test->seed, 3) == 0) {
        infinirtStream_t other = test->other_stream;
        test->other_stream = test->stream;
        test->stream = other;
    }
    assert_ok(replay(test, chosen));
    run_eagerly(test, chosen);
}

static void step_by_loop(trial *test) {
    const uint32_t passes = draw(&test->seed, MOST_PASSES + 1), most = draw(&test->seed, 5);
    block *first = test->replayed.blocks[0];
    set_passes(first, 0, passes, test->stream);
    assert_ok(infinirtReplayWhile(test->recording, first->counters[0], most, test->stream));
    set_passes(test->eager.blocks[0], 0, passes, test->eager_stream);
    for (uint32_t pass = 0; pass < passes && pass < most; pass++) {
        run_eagerly(test, as_recorded);
    }
}

static void step_by_timing(trial *test) {
    const size_t count = info_of(test->recording).op_count;
    float *ms = calloc(count, sizeof *ms);
    assert_ok(infinirtReplayTimed(test->recording, ms, count, test->stream));
    free(ms);
    run_eagerly(test, as_recorded);
}

static void step_by_capture(trial *test, choice chosen) {
    infinirtGraph_t graph = NULL;
    infinirtGraphExec_t exec = NULL;
    assert_ok(infinirtStreamBeginCapture(test->stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(replay(test, chosen));
    assert_ok(infinirtStreamEndCapture(test->stream, &graph));
    assert_ok(infinirtGraphInstantiate(&exec, graph, NULL, NULL, 0));
    assert_ok(infinirtGraphLaunch(exec, test->stream));
    assert_ok(infinirtGraphDestroy(graph));
    assert_ok(infinirtGraphExecDestroy(exec));
    assert_ok(infinirtStreamSynchronize(test->stream));
    run_eagerly(test, chosen);
}

static void prepare_with(trial *test, choice chosen, uint32_t flags) {
    block **blocks = test->replayed.blocks;
    infinirtBinding_t bindings[] = {{blocks[0], sizeof(block), blocks[chosen.first]},
                                    {blocks[1], sizeof(block), blocks[chosen.second]}};
    assert_ok(infinirtRecordingPrepareWith(test->recording, bindings, 2, flags, test->stream));
}

static void take_step(trial *test, bool can_capture) {
    for (uint32_t changes = draw(&test->seed, 3); changes--;) {
        test->values[draw(&test->seed, 2)][draw(&test->seed, VALUES)] = draw(&test->seed, 1 << 20);
    }
    const uint32_t kind = draw(&test->seed, 20);
    const choice chosen = draw(&test->seed, 2) ? any_choice(test, 0) : as_recorded;
    const uint32_t flags = test->prepare_flags ^ (draw(&test->seed, 8) ? 0 : PATCH);
    if (kind < 2) {
        test->what.shrink = kind ? test->what.shrink : draw(&test->seed, 4);
        record_again(test);
    }
    if (kind < 3 && draw(&test->seed, 4)) {
        assert_ok(infinirtRecordingPrepare(test->recording, flags, test->stream));
    } else if (kind < 5) {
        prepare_with(test, chosen, flags);
    }
    if (sim) { /* only now, since a device that is refused at first use gives up patching */
        sim->refuse_updates(kind == 5 && totals.patched_replays);
    }
    if (kind == 6 || kind == 7) {
        step_by_loop(test);
    } else if (kind == 8) {
        step_by_timing(test);
    } else if (kind > 16 && can_capture) {
        step_by_capture(test, chosen);
    } else {
        step_by_replay(test, chosen);
    }
}

/* With its first block gone, it can still be replayed with that bound to another. */
static void end_with_freed_memory(trial *test) {
    compare_then_free(test, test->eager.blocks[0], test->replayed.blocks[0], sizeof(block));
    assert_fails(replay(test, as_recorded), INFINI_STATUS_STALE_MEMORY, "has been freed");
    step_by_replay(test, any_choice(test, 1));
    for (size_t i = 1; i < BLOCKS; i++) {
        compare_then_free(test, test->eager.blocks[i], test->replayed.blocks[i], sizeof(block));
    }
    compare_then_free(test, test->eager.handles, test->replayed.handles, 4 * HANDLES);
}

static void try_seed(uint64_t seed, uint32_t stream_flags) {
    trial test = {.seed = seed,
                  .what = {.seed = seed,
                           .shrink = seed % 3,
                           .is_capturable = seed % 5 == 0,
                           .uses_handles = seed % 2},
                  .eager = new_memory(),
                  .replayed = new_memory(),
                  .values = {{1, 2, 3, 4}, {5, 6, 7, 9}},
                  .prepare_flags = seed % 4 ? PATCH : 0,
                  .sets_limit = seed % 7 < 2,
                  .eager_stream = new_stream(stream_flags),
                  .stream = new_stream(stream_flags),
                  .other_stream = new_stream(stream_flags)};
    const bool can_capture =
        test.what.is_capturable && capabilities & INFINIRT_CAP_CAPTURE && (!on_cpu || stream_flags);
    assert_ok(infinirtRecordBegin(test.stream));
    test.recording = end_recording(test.stream);
    record_again(&test);
    step_by_replay(&test, any_choice(&test, 0));
    assert_ok(infinirtRecordingPrepare(test.recording, test.prepare_flags | STRICT, test.stream));
    for (int step = 0; step < STEPS; step++) {
        take_step(&test, can_capture);
    }
    end_with_freed_memory(&test);
    const infinirtRecordingInfo_t info = info_of(test.recording);
    totals.native_replays += info.native_replays;
    totals.patched_replays += info.patched_replays;
    totals.rebuilds += info.rebuilds;
    assert_ok(infinirtRecordingDestroy(test.recording));
    assert_ok(infinirtStreamDestroy(test.eager_stream));
    assert_ok(infinirtStreamDestroy(test.stream));
    assert_ok(infinirtStreamDestroy(test.other_stream));
}

static void try_seeds(uint32_t stream_flags) {
    const char *wanted = getenv("SEEDS");
    const uint64_t count = wanted ? strtoul(wanted, NULL, 10) : 16;
    for (uint64_t i = 1; i <= count; i++) {
        if (sim) {
            sim->reset();
            sim->seed(i);
            sim->hold(i % 2);
        }
        try_seed(i + count * stream_flags, stream_flags);
    }
    if (sim && capabilities & INFINIRT_CAP_CAPTURE) {
        assert_true(totals.native_replays && totals.rebuilds);
        assert_int_equal(totals.patched_replays > 0, (capabilities & INFINIRT_CAP_GRAPH_PATCH) > 0);
        assert_ok(infinirtDeviceSynchronize());
        assert_int_equal(sim->live().graphs + sim->live().execs, 0);
    }
}

TEST(replay_matches_eager_on_plain_streams) { try_seeds(0); }

TEST(replay_matches_eager_on_non_blocking_streams) { try_seeds(INFINIRT_STREAM_NON_BLOCKING); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replay_matches_eager_on_plain_streams),
        cmocka_unit_test(replay_matches_eager_on_non_blocking_streams),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
