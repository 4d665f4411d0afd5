/* Rings of binding sets, on devices with and without patches and with their limits on graphs. */
#include "graph/fixture.h"
#include "simulator/control.h"

enum { LAPS = 3, ASCENDS_LIMIT = 120, SETS_REMEMBERED = 256 };

static const sim_control_t *sim;
static infinirtStream_t stream;
static size_t most_graphs = SIZE_MAX;

static int set_up(void **state) {
    const char *front = getenv("TEST_DEVICE");
    open_device(state);
    sim = front ? sim_control(front) : NULL;
    most_graphs = front && strcmp(front, "ascend") == 0 ? ASCENDS_LIMIT : most_graphs;
    stream = new_stream(INFINIRT_STREAM_NON_BLOCKING);
    return 0;
}

typedef enum { SEEN, PREPARED_WITH, UNANNOUNCED } introduction;

/* Returns the recording's figures, with the replays of the laps after the prepare. */
static infinirtRecordingInfo_t go_round(size_t sets, introduction how, uint32_t flags) {
    uint32_t *words = new_words(2 + sets), *total = words + 1, *slots = words + 2;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("slot", PROMISES, words, words, 1, 1, 1, stream));
    assert_ok(axpb_op("total", PROMISES, total, total, 1, 1, 1, stream));
    infinirtRecording_t recording = end_recording(stream);
    for (size_t i = 0; how != UNANNOUNCED && i < sets; i++) {
        infinirtBinding_t binding = {words, 4, slots + i};
        assert_ok(how == SEEN
                      ? infinirtReplayWith(recording, &binding, 1, stream)
                      : infinirtRecordingPrepareWith(recording, &binding, 1, flags, stream));
    }
    assert_ok(infinirtRecordingPrepare(recording, flags, stream));
    for (size_t i = 0; i < LAPS * sets; i++) {
        assert_ok(infinirtReplayWith(recording, &(infinirtBinding_t){words, 4, slots + i % sets}, 1,
                                     stream));
    }
    for (size_t i = 0; i < sets; i++) {
        assert_int_equal(word_at(slots + i), LAPS + (how == SEEN));
    }
    assert_int_equal(word_at(total), (LAPS + (how == SEEN)) * sets);
    assert_true(!sim || sim->live().execs <= most_graphs);
    infinirtRecordingInfo_t info = info_of(recording);
    info.host_replays -= how == SEEN ? sets : 0;
    assert_int_equal(info.native_replays + info.patched_replays + info.host_replays, LAPS * sets);
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtFree(words));
    return info;
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static const size_t ring_sizes[] = {9, 64, 300};

TEST(prepared_sets_stay_native_up_to_the_devices_limit) {
    for (size_t i = 0; i < 3; i++) {
        const infinirtRecordingInfo_t info = go_round(ring_sizes[i], PREPARED_WITH, 0);
        assert_int_equal(info.native_replays,
                         on_cpu ? 0 : LAPS * least(ring_sizes[i], most_graphs));
        assert_int_equal(info.rebuilds, 0);
    }
}

/* The recorded addresses have a graph too. */
TEST(sets_seen_before_a_prepare_stay_native) {
    for (size_t i = 0; i < 3; i++) {
        const size_t native = least(least(ring_sizes[i], SETS_REMEMBERED), most_graphs - 1);
        const infinirtRecordingInfo_t info = go_round(ring_sizes[i], SEEN, 0);
        assert_int_equal(info.native_replays, on_cpu ? 0 : LAPS * native);
        assert_int_equal(info.rebuilds, 0);
    }
}

/* A device that cannot patch builds again once, and calls only the bound operation. */
TEST(with_patching_no_set_falls_to_the_host) {
    const bool patches = capabilities & INFINIRT_CAP_GRAPH_PATCH;
    for (introduction how = SEEN; how <= UNANNOUNCED; how++) {
        const infinirtRecordingInfo_t info = go_round(300, how, PATCH);
        assert_int_equal(info.host_replays, on_cpu ? LAPS * 300 : 0);
        assert_int_equal(info.rebuilds, !on_cpu && !patches && how != PREPARED_WITH);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prepared_sets_stay_native_up_to_the_devices_limit),
        cmocka_unit_test(sets_seen_before_a_prepare_stay_native),
        cmocka_unit_test(with_patching_no_set_falls_to_the_host),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
