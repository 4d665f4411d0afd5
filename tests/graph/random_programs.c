/* Seeded programs over overlapping ranges and temporaries leave the same bytes by replay as when
 * run eagerly: on both kinds of stream, prepared and not, with and without bindings. */
#include "graph/fixture.h"

enum { WORDS = 1024, TEMPS = 6, SEEDS = 40, ROUNDS = 3 };

typedef struct {
    uint32_t *base;
    uint32_t words;
} region;

typedef struct {
    uint64_t seed;
    infinirtStream_t stream;
    region regions[1 + TEMPS]; /* the program's memory, then its live temporaries */
} generator;

static region *any_region(generator *g) {
    region *chosen = &g->regions[draw(&g->seed, 1 + TEMPS)];
    return chosen->base ? chosen : &g->regions[0];
}

static uint32_t *any_place(generator *g, const region *in, uint32_t count) {
    return in->base + draw(&g->seed, in->words - count + 1);
}

static void begin_or_end_temp(generator *g) {
    region *temp = &g->regions[1 + draw(&g->seed, TEMPS)];
    if (temp->base) {
        assert_ok(axpb_op("keep", PROMISES, any_place(g, g->regions, temp->words), temp->base, 3, 1,
                          temp->words, g->stream));
        assert_ok(infinirtFreeAsync(temp->base, g->stream));
        temp->base = NULL;
        return;
    }
    temp->words = 1 + draw(&g->seed, 200);
    assert_ok(infinirtMallocTemp((void **)&temp->base, 4 * temp->words, g->stream));
    assert_ok(axpb_op("start", PROMISES, temp->base, any_place(g, g->regions, temp->words), 5, 7,
                      temp->words, g->stream));
}

static void launch_one(generator *g) {
    static const uint32_t flags[] = {0, INFINIRT_OP_CAPTURABLE, INFINIRT_OP_CONCURRENT};
    region *to = any_region(g);
    region *from = any_region(g);
    uint32_t most = to->words < from->words ? to->words : from->words;
    uint32_t count = draw(&g->seed, 1 + (most < 64 || draw(&g->seed, 16) == 0 ? most : 64));
    uint32_t *dst = any_place(g, to, count);
    uint32_t *src = any_place(g, from, count);
    bool overlap = to == from && dst < src + count && src < dst + count;
    uint32_t kind = draw(&g->seed, 64);
    uint32_t value = draw(&g->seed, 1 << 30);
    if (kind < 12) {
        begin_or_end_temp(g);
    } else if (kind < 16) {
        assert_ok(infinirtMemsetAsync(dst, (int)value, 4 * count, g->stream));
    } else if (kind < 24 && !overlap) {
        assert_ok(infinirtMemcpyAsync(dst, src, 4 * count, INFINIRT_MEMCPY_D2D, g->stream));
    } else {
        assert_ok(axpb_op("axpb", kind < 27 ? flags[kind % 3] : PROMISES, dst, overlap ? dst : src,
                          value | 1, kind, count, g->stream));
    }
}

static void launch_program(uint64_t seed, uint32_t *memory, infinirtStream_t stream) {
    generator g = {seed, stream, {{memory, WORDS}}};
    for (uint32_t left = draw(&g.seed, 150); left--;) {
        launch_one(&g);
    }
    for (size_t i = 1; i <= TEMPS; i++) {
        assert_ok(infinirtFreeAsync(g.regions[i].base, stream));
    }
}

static uint32_t *new_memory(void) {
    uint32_t values[WORDS];
    for (uint32_t i = 0; i < WORDS; i++) {
        values[i] = i * 2654435761U;
    }
    uint32_t *memory = new_words(WORDS);
    assert_ok(infinirtMemcpy(memory, values, sizeof values, INFINIRT_MEMCPY_H2D));
    return memory;
}

static void assert_same_then_free(uint32_t *const memories[3]) {
    uint32_t values[3][WORDS];
    assert_ok(infinirtDeviceSynchronize());
    for (size_t i = 0; i < 3; i++) {
        assert_ok(infinirtMemcpy(values[i], memories[i], sizeof values[i], INFINIRT_MEMCPY_D2H));
        assert_memory_equal(values[i], values[0], sizeof values[0]);
        assert_ok(infinirtFree(memories[i]));
    }
}

/* Each round replays one seed's program, as an update of the last, on alternate streams. */
static void compare_with_eager(uint32_t stream_flags) {
    infinirtStream_t streams[] = {new_stream(stream_flags), new_stream(stream_flags)};
    assert_ok(infinirtRecordBegin(streams[0]));
    infinirtRecording_t recording = end_recording(streams[0]);
    for (uint64_t seed = 1 + SEEDS * stream_flags, end = seed + SEEDS; seed < end; seed++) {
        uint32_t *eager = new_memory();
        uint32_t *recorded = new_memory();
        uint32_t *bound = new_memory();
        infinirtBinding_t binding = {recorded, 4 * WORDS, bound};
        assert_ok(infinirtRecordBegin(streams[0]));
        launch_program(seed, recorded, streams[0]);
        assert_ok(infinirtRecordUpdate(streams[0], recording));
        for (int round = 0; round < ROUNDS; round++) {
            launch_program(seed, eager, streams[1]);
            assert_ok(infinirtReplay(recording, streams[round % 2]));
            assert_ok(infinirtReplayWith(recording, &binding, 1, streams[round / 2]));
            if (round == 0) {
                assert_ok(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, streams[0]));
            }
        }
        assert_same_then_free((uint32_t *[]){eager, recorded, bound});
    }
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtStreamDestroy(streams[0]));
    assert_ok(infinirtStreamDestroy(streams[1]));
}

TEST(replay_matches_eager_on_plain_streams) { compare_with_eager(0); }

TEST(replay_matches_eager_on_non_blocking_streams) {
    compare_with_eager(INFINIRT_STREAM_NON_BLOCKING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replay_matches_eager_on_plain_streams),
        cmocka_unit_test(replay_matches_eager_on_non_blocking_streams),
    };
    return cmocka_run_group_tests(tests, open_device, NULL);
}
