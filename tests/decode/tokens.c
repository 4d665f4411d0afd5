/* The decoder against transformers, which decoded each prompt alone and without a cache. */
#include <stdatomic.h>

#include "reference.h"

static void assert_matches(const char *folder, uint32_t stream_flags) {
    infinirtStream_t stream;
    assert_ok(infinirtStreamCreateWithFlags(&stream, stream_flags));
    reference r;
    reference_load(&r, folder);
    assert_decodes(&r, &cpu_backend, stream, DECODE_REPLAY, 1, NEW_TOKENS);
    assert_decodes(&r, &cpu_backend, stream, DECODE_REPLAY, PROMPTS, NEW_TOKENS);
    assert_decodes(&r, &cpu_backend, stream, DECODE_EAGER, PROMPTS, NEW_TOKENS);
    model_free(&r.model);
    assert_ok(infinirtStreamDestroy(stream));
}

TEST(llama_in_float16_shards) { assert_matches(MODELS "/llama", 0); }

TEST(mixtral_in_float32) { assert_matches(MODELS "/mixtral", 0); }

TEST(mixtral_on_a_non_blocking_stream) {
    assert_matches(MODELS "/mixtral", INFINIRT_STREAM_NON_BLOCKING);
}

/* Each prompt is lengthened with the tokens that should follow it, so those after must come next.
 */
static void assert_continues(const char *folder) {
    reference r;
    reference_load(&r, folder);
    for (uint32_t given = 0; given < NEW_TOKENS - 1; given++) {
        uint32_t ids[PROMPTS][2 * NEW_TOKENS], out[PROMPTS][2];
        prompt prompts[PROMPTS];
        for (size_t i = 0; i < PROMPTS; i++) {
            memcpy(mempcpy(ids[i], r.ids[i], r.prompts[i].length * sizeof **ids), r.expected[i],
                   given * sizeof **ids);
            prompts[i] = (prompt){ids[i], r.prompts[i].length + given};
        }
        uint32_t count = 1 + given % PROMPTS;
        decoder *d = decoder_create(&r.model, &cpu_backend, NULL, prompts, count, 2);
        assert_works(d && decoder_run(d, DECODE_REPLAY, *out));
        for (size_t i = 0; i < count; i++) {
            assert_memory_equal(out[i], r.expected[i] + given, sizeof *out);
        }
        decoder_destroy(d);
    }
    model_free(&r.model);
}

TEST(prompts_of_any_length_give_the_tokens_of_transformers) {
    assert_continues(MODELS "/llama");
    assert_continues(MODELS "/mixtral");
}

TEST(several_chunks_fill_the_caches_as_single_steps_do) {
    enum { LENGTH = 2 * CHUNK_TOKENS + 9 };
    model m;
    assert_works(model_seed(&m, config_small(2, 0)));
    uint32_t ids[LENGTH + 1] = {7}, last = 0;
    prompt first = {ids, 1}, whole = {ids, LENGTH};
    decoder *stepped = decoder_create(&m, &cpu_backend, NULL, &first, 1, LENGTH);
    assert_works(stepped && decoder_run(stepped, DECODE_REPLAY, ids + 1));
    decoder *chunked = decoder_create(&m, &cpu_backend, NULL, &whole, 1, 1);
    assert_works(chunked && decoder_run(chunked, DECODE_REPLAY, &last));
    assert_int_equal(last, ids[LENGTH]);
    assert_same_caches(stepped, chunked);
    decoder_destroy(stepped);
    decoder_destroy(chunked);
    model_free(&m);
}

static atomic_uint steps_taken;

static infiniStatus_t count_steps(kernel_id kernel, uint32_t blocks, const kernel_args *args,
                                  infinirtStream_t stream) {
    steps_taken += kernel == KERNEL_advance;
    return cpu_backend.launch(kernel, blocks, args, stream);
}

/* Token 2 ends the first prompt, which must not stop it, and is also its third new token. */
TEST(each_sequence_stops_at_its_end_of_text_and_the_loop_with_the_last) {
    static const backend counting = {.launch = count_steps};
    static const uint32_t ends[] = {2, 40, 37}, lengths[PROMPTS] = {3, 15, 11, 8, 9};
    reference r;
    reference_load(&r, MODELS "/mixtral");
    memcpy(r.model.config.ends, ends, sizeof ends);
    r.model.config.end_count = sizeof ends / sizeof *ends;
    for (size_t i = 0; i < PROMPTS; i++) {
        memset(r.expected[i] + lengths[i], 0xff, (NEW_TOKENS - lengths[i]) * sizeof **r.expected);
    }
    for (decode_mode mode = DECODE_EAGER; mode <= DECODE_REPLAY; mode++) {
        steps_taken = 0;
        assert_decodes(&r, &counting, NULL, mode, PROMPTS, NEW_TOKENS);
        assert_int_equal(steps_taken, 15);
    }
    model_free(&r.model);
}

TEST(replays_past_the_end_leave_the_tokens_alone) {
    reference r;
    reference_load(&r, MODELS "/llama");
    uint32_t out[4];
    decoder *d = decoder_create(&r.model, &cpu_backend, NULL, r.prompts, 1, 4);
    assert_works(d && decoder_run(d, DECODE_REPLAY, out));
    for (int i = 0; i < 2 * PAGE_TOKENS; i++) {
        assert_ok(infinirtReplay(d->predicting.recording, NULL));
    }
    assert_works(decoder_fetch(d, out));
    assert_memory_equal(out, r.expected[0], sizeof out);
    decoder_destroy(d);
    model_free(&r.model);
}

TEST(an_overflow_is_an_error_and_not_a_token) {
    reference r;
    reference_load(&r, MODELS "/mixtral");
    assert_ok(infinirtMemset(r.model.norm.data, 0x7f, matrix_bytes(r.model.norm))); /* 3.4e38 */
    uint32_t out[4];
    decoder *d = decoder_create(&r.model, &cpu_backend, NULL, r.prompts, 1, 4);
    assert_works(d);
    assert_false(decoder_run(d, DECODE_REPLAY, out));
    assert_string_equal(last_error(), "the model overflows float32 at new token 0 of prompt 0");
    decoder_destroy(d);
    model_free(&r.model);
}

static void assert_refused(model *m, prompt p, uint32_t new_tokens, const char *message) {
    assert_null(decoder_create(m, &cpu_backend, NULL, &p, 1, new_tokens));
    assert_string_equal(last_error(), message);
}

TEST(prompts_that_the_model_cannot_take_are_refused) {
    model m;
    assert_works(model_load(&m, MODELS "/llama"));
    uint32_t ids[] = {46, 47};
    assert_refused(&m, (prompt){ids, 2}, 1, "token 47 is not in the model's vocabulary of 47");
    assert_refused(&m, (prompt){ids, 0}, 1, "a prompt needs at least one token");
    assert_refused(&m, (prompt){ids, 1}, 64,
                   "1 prompt tokens and 64 new ones exceed the model's 64 positions");
    model_free(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(llama_in_float16_shards),
        cmocka_unit_test(mixtral_in_float32),
        cmocka_unit_test(mixtral_on_a_non_blocking_stream),
        cmocka_unit_test(prompts_of_any_length_give_the_tokens_of_transformers),
        cmocka_unit_test(several_chunks_fill_the_caches_as_single_steps_do),
        cmocka_unit_test(each_sequence_stops_at_its_end_of_text_and_the_loop_with_the_last),
        cmocka_unit_test(replays_past_the_end_leave_the_tokens_alone),
        cmocka_unit_test(an_overflow_is_an_error_and_not_a_token),
        cmocka_unit_test(prompts_that_the_model_cannot_take_are_refused),
    };
    int failures = cpu_backend.open() ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    cpu_backend.close();
    return failures;
}
