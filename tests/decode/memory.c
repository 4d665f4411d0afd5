/* The decoder's memory on the CPU: a cache that grows with its tokens, and a model that sleeps. */
#include <sys/mman.h>
#include <unistd.h>

#include "reference.h"

static size_t resident_bytes(region r) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), pages = PIECES(r.size, page), resident = 0;
    unsigned char *states = test_malloc(pages);
    assert_int_equal(mincore(r.data, r.size, states), 0);
    for (size_t i = 0; i < pages; i++) {
        resident += states[i] & 1;
    }
    test_free(states);
    return resident * page;
}

/* One wide head makes the pages large, so that a few loops outgrow a granule, at little cost. */
static void seed_wide_head(model *m) {
    model_config shape = config_small(1, 0);
    shape.hidden = shape.intermediate = 8, shape.heads = shape.kv_heads = 1, shape.head_dim = 2048;
    assert_works(model_seed(m, shape));
}

/* The last token is also predicted by a decoder that commits its whole cache at the start. */
TEST(the_cache_keeps_its_tokens_while_it_grows) {
    enum { LENGTH = 2 * LOOP_TOKENS + 9 };
    model m;
    seed_wide_head(&m);
    uint32_t ids[LENGTH + 1] = {7}, last = 0;
    decoder *grown = decoder_create(&m, &cpu_backend, NULL, &(prompt){ids, 1}, 1, LENGTH);
    assert_works(grown && decoder_rewind(grown));
    assert_in_range(grown->state.cache.committed, 1, grown->state.cache.size - 1);
    assert_works(decoder_run(grown, DECODE_REPLAY, ids + 1));

    decoder *whole = decoder_create(&m, &cpu_backend, NULL, &(prompt){ids, LENGTH}, 1, 1);
    assert_works(whole && decoder_run(whole, DECODE_REPLAY, &last));
    assert_int_equal(last, ids[LENGTH]);
    assert_same_caches(grown, whole);
    decoder_destroy(grown);
    decoder_destroy(whole);
    model_free(&m);
}

TEST(an_early_end_leaves_most_of_the_cache_uncommitted) {
    static uint32_t out[4000];
    model m;
    seed_wide_head(&m);
    prompt p = {&(uint32_t){7}, 1};
    decoder *d = decoder_create(&m, &cpu_backend, NULL, &p, 1, 1);
    assert_works(d && decoder_run(d, DECODE_EAGER, m.config.ends));
    decoder_destroy(d);
    m.config.end_count = 1;

    d = decoder_create(&m, &cpu_backend, NULL, &p, 1, sizeof out / sizeof *out);
    assert_works(d && decoder_run(d, DECODE_REPLAY, out));
    assert_memory_equal(out, ((uint32_t[]){m.config.ends[0], NO_TOKEN}), 2 * sizeof *out);
    assert_in_range(resident_bytes(d->state.cache), 1, d->state.cache.size / 10);
    decoder_destroy(d);
    model_free(&m);
}

TEST(two_wide_experts_fit_side_by_side_within_the_bound_on_temporaries) {
    enum { ROWS = 32 };
    model_config shape = config_small(1, 8);
    shape.intermediate = 4096;
    model m;
    assert_works(model_seed(&m, shape));
    uint32_t id = 7;
    prompt prompts[ROWS];
    for (size_t i = 0; i < ROWS; i++) {
        prompts[i] = (prompt){&id, 1};
    }
    decoder *d = decoder_create(&m, &cpu_backend, NULL, prompts, ROWS, 1);
    assert_works(d && decoder_rewind(d) &&
                 decoder_record(d, &d->predicting, (step_shape){ROWS, 0, d->pages}));
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordingGetInfo(d->predicting.recording, &info));
    size_t expert = 2 * tensor_bytes((tensor){NULL, ROWS, shape.intermediate});
    assert_in_range(info.temp_bytes, 2 * expert, 2 * d->predicting.live_peak);
    decoder_destroy(d);
    model_free(&m);
}

static size_t temporaries_held(void) {
    infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
    assert_ok(infinirtMemPoolGetStats(&stats));
    return stats.graph_held_bytes;
}

TEST(a_model_that_has_slept_gives_the_same_tokens_from_the_same_recordings) {
    reference r;
    reference_load(&r, MODELS "/llama");
    uint32_t out[NEW_TOKENS];
    decoder *d = decoder_create(&r.model, &cpu_backend, NULL, r.prompts, 1, NEW_TOKENS);
    assert_works(d && decoder_run(d, DECODE_REPLAY, out) && decoder_run(d, DECODE_REPLAY, out));
    for (int night = 0; night < 2; night++) {
        const recorded_step feeding = d->feeding, predicting = d->predicting;
        assert_true(resident_bytes(r.model.memory) && resident_bytes(d->state.cache) &&
                    temporaries_held());
        assert_works(decoder_sleep(d));
        assert_int_equal(resident_bytes(r.model.memory), 0);
        assert_int_equal(resident_bytes(d->state.cache), 0);
        assert_int_equal(temporaries_held(), 0);
        assert_fails(infinirtReplay(predicting.recording, NULL), INFINI_STATUS_STALE_MEMORY,
                     "embedding");

        assert_works(decoder_wake(d) && decoder_run(d, DECODE_REPLAY, out));
        assert_memory_equal(out, r.expected[0], sizeof out);
        /* To record again would have begun these counts again. */
        assert_int_equal(d->feeding.replays, feeding.replays + 1);
        assert_int_equal(d->predicting.replays, predicting.replays + 1);
    }
    decoder_destroy(d);
    model_free(&r.model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cache_keeps_its_tokens_while_it_grows),
        cmocka_unit_test(an_early_end_leaves_most_of_the_cache_uncommitted),
        cmocka_unit_test(two_wide_experts_fit_side_by_side_within_the_bound_on_temporaries),
        cmocka_unit_test(a_model_that_has_slept_gives_the_same_tokens_from_the_same_recordings),
    };
    int failures = cpu_backend.open() ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    cpu_backend.close();
    return failures;
}
