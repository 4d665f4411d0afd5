/* The model reader: the values that it must get right, and the files that it must refuse. */
#include <math.h>
#include <stdio.h>

#include "checkpoint.h"
#include "files.h"
#include "reference.h"
#include "scratch.h"

#define WEIGHTS "model.safetensors"
#define INDEX "model.safetensors.index.json"
#define TENSOR(name, dtype, shape, offsets)                                                        \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static char contents[1 << 17];

/* Into `contents`. */
static size_t read_file(const char *folder, const char *name) {
    uint64_t size = 0;
    FILE *file = file_open(folder, name, &size);
    assert_works(file);
    assert_in_range(size, 1, sizeof contents / 2);
    assert_int_equal(fread(contents, 1, size, file), size);
    fclose(file);
    return size;
}

static void write_text(const char *name, const char *text) {
    scratch_write(name, text, strlen(text));
}

/* The tiny Mixtral, with `members` added to the end of its config, where they override others. */
static void write_model(const char *members) {
    scratch_clear();
    scratch_write(WEIGHTS, contents, read_file(MODELS "/mixtral", WEIGHTS));
    char *end = memrchr(contents, '}', read_file(MODELS "/mixtral", "config.json"));
    snprintf(end, sizeof contents / 2, "%s%s}", *members ? "," : "", members);
    write_text("config.json", contents);
}

static void write_weights(const char *name, const char *header, const void *data, size_t size) {
    uint64_t length = strlen(header);
    memcpy(contents, &length, sizeof length);
    memcpy(mempcpy(contents + sizeof length, header, length), data, size);
    scratch_write(name, contents, sizeof length + length + size);
}

static void assert_refused(const char *text) {
    model m;
    assert_false(model_load(&m, scratch_folder()));
    model_free(&m);
    if (!strstr(last_error(), text)) {
        fail_msg("\"%s\" lacks \"%s\"", last_error(), text);
    }
}

/* Whether six elements of these bytes are read. If so, they must be unchanged. */
static bool is_read(const char *header, dtype expected, const void *data) {
    write_weights(WEIGHTS, header, data, 6 * ELEMENT_BYTES(expected));
    checkpoint *files = checkpoint_open(scratch_folder());
    assert_works(files);
    dtype type = DTYPE_COUNT;
    void *values = checkpoint_read(files, "x", 2, 3, &type);
    checkpoint_close(files);
    if (!values) {
        assert_string_equal(last_error(), WEIGHTS ": x holds an infinity or a NaN");
        return false;
    }
    assert_int_equal(type, expected);
    assert_memory_equal(values, data, 6 * ELEMENT_BYTES(type));
    free(values);
    return true;
}

TEST(every_type_is_kept_as_stored_if_it_is_finite) {
    const char *halves = "{" TENSOR("x", "F16", "2,3", "0,12") "}";
    assert_true(is_read(halves, F16, (uint16_t[]){0x3c00, 0xc100, 1, 0x03ff, 0x7bff, 0x8000}));
    assert_false(is_read(halves, F16, (uint16_t[6]){[5] = 0xfc00}));
    const char *brains = "{" TENSOR("x", "BF16", "2,3", "0,12") "}";
    assert_true(is_read(brains, BF16, (uint16_t[]){0x3f80, 0xc020, 1, 0x7c00, 0x7f7f, 0x8000}));
    assert_false(is_read(brains, BF16, (uint16_t[6]){0x7fc0}));
    const char *singles = "{" TENSOR("x", "F32", "2,3", "0,24") "}  ";
    assert_true(is_read(singles, F32, (uint32_t[6]){0x3f807f80, 0x7f7fffff}));
    assert_false(is_read(singles, F32, (float[6]){[5] = INFINITY}));
}

TEST(a_config_of_transformers_4_is_understood) {
    write_model("\"rope_parameters\":null, \"rope_scaling\":null, \"rope_theta\":1e5, "
                "\"hidden_size\":32.0, \"head_dim\":null, \"num_key_value_heads\":null");
    model_config config;
    assert_works(config_read(&config, scratch_folder()));
    assert_true(config.rope_theta == 100000);
    assert_int_equal(config.head_dim, 8);
    assert_int_equal(config.kv_heads, 4);
}

TEST(the_end_of_text_is_one_token_or_a_list_or_none) {
    static const struct {
        const char *members;
        uint32_t count, ends[2];
    } cases[] = {{"\"eos_token_id\":7, \"next\":8", 1, {7}},
                 {"\"eos_token_id\":[0, 9]", 2, {0, 9}},
                 {"\"eos_token_id\":[]", 0, {0}},
                 {"\"eos_token_id\":-1", 0, {0}},
                 {"\"eos_token_id\":null", 0, {0}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_model(cases[i].members);
        model_config config;
        assert_works(config_read(&config, scratch_folder()));
        assert_int_equal(config.end_count, cases[i].count);
        assert_memory_equal(config.ends, cases[i].ends, sizeof cases[i].ends);
    }
}

TEST(weights_that_change_their_type_are_not_read_over_the_old_ones) {
    write_model("");
    model m;
    assert_works(model_load(&m, scratch_folder()));
    m.norm.type = BF16; /* as if the file had held half as many bytes for it */
    assert_false(m.read_weights(&m));
    assert_string_equal(last_error(),
                        "model.norm.weight has changed its type since it was first read");
    model_free(&m);
}

TEST(configs_that_would_give_wrong_tokens_are_refused) {
    static const char *const cases[][2] = {
        {"\"model_type\":\"qwen2\"", "model_type = \"qwen2\" is not supported"},
        {"\"model_type\":null", "model_type is missing"},
        {"\"rope_scaling\":{\"rope_type\":\"llama3\"}", "rope_scaling = {\"rope_type\":\"llama3"},
        {"\"rope_scaling\":{\"type\":\"linear\"}", "rope_scaling = {\"type\":\"linear"},
        {"\"rope_parameters\":{\"rope_type\":\"yarn\"}", "rope_parameters = "},
        {"\"partial_rotary_factor\":0.5", "partial_rotary_factor = 0.5"},
        {"\"rope_interleaved\":true", "rope_interleaved = true"},
        {"\"attention_bias\":true", "attention_bias = true"},
        {"\"mlp_bias\":true", "mlp_bias = true"},
        {"\"sliding_window\":8", "sliding_window = 8"},
        {"\"hidden_act\":\"gelu\"", "hidden_act = \"gelu\""},
        {"\"quantization_config\":{}", "quantization_config = {}"},
        {"\"tie_word_embeddings\":\"true\"", "only true or false"},
        {"\"tie_word_embeddings\":true", "lm_head.weight differs from the embeddings"},
        {"\"vocab_size\":null", "vocab_size is missing"},
        {"\"vocab_size\":\"47\"", "vocab_size must be a whole number"},
        {"\"vocab_size\":47.5", "vocab_size must be a whole number"},
        {"\"hidden_size\":1e300", "hidden_size must be a whole number"},
        {"\"num_attention_heads\":0", "num_attention_heads must be a whole number"},
        {"\"num_key_value_heads\":3", "must divide num_attention_heads"},
        {"\"num_experts_per_tok\":5", "num_experts_per_tok must be a whole number from 1 to 4"},
        {"\"head_dim\":7", "head_dim must be even"},
        {"\"eos_token_id\":\"</s>\"", "eos_token_id must be a token id"},
        {"\"eos_token_id\":[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16]", "a list of at most 16"},
        {"\"rms_norm_eps\":-1", "rms_norm_eps must be a positive number"},
        {"\"hidden_size\":16777216", "is 47 x 20, but config.json calls for 47 x 16777216"},
        {"\"num_hidden_layers\":3", "no tensor model.layers.2.input_layernorm.weight"},
        {"\"num_hidden_layers\":1", "the model in config.json has no use for it"},
        {"\"a\":1}{\"b\":2", "config.json: not valid JSON"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_model(cases[i][0]);
        assert_refused(cases[i][1]);
    }
}

TEST(malformed_headers_are_refused) {
    static const char *const cases[][2] = {
        {"[]", "not a JSON object"},
        {"{\"x\":", "not valid JSON"},
        {"{}", "too long"},
        {"{\"x\\u001b\":[1]}", "x? needs a dtype"},
        {"{" TENSOR("x", "I8", "8", "0,8") "}", "x is I8; only F32, F16 and BF16"},
        {"{" TENSOR("x", "F32", "2", "-8,0") "}", "two data_offsets"},
        {"{" TENSOR("x", "F32", "2", "0,1e30") "}", "two data_offsets"},
        {"{" TENSOR("x", "F32", "2", "8,0") "}", "do not fit its shape"},
        {"{" TENSOR("x", "F32", "3", "0,8") "}", "do not fit its shape"},
        {"{" TENSOR("x", "F32", "", "0,8") "}", "not a vector's or a matrix's"},
        {"{" TENSOR("x", "F32", "1,1,2", "0,8") "}", "not a vector's or a matrix's"},
        {"{" TENSOR("x", "F32", "4294967296,4294967296", "0,0") "}", "not a vector's"},
        {"{" TENSOR("x", "F32", "1", "4,8") "}", "follows a gap"},
        {"{" TENSOR("x", "F32", "2", "0,8") "," TENSOR("y", "F32", "1", "4,8") "}", "y overlaps"},
        {"{" TENSOR("x", "F32", "1", "0,4") "," TENSOR("x", "F32", "1", "4,8") "}", "stored twice"},
    };
    write_model("");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_weights(WEIGHTS, cases[i][0], "12345678", 8);
        assert_refused(cases[i][1]);
    }
}

TEST(truncated_and_damaged_weights_are_refused) {
    write_model("");
    size_t size = read_file(MODELS "/mixtral", WEIGHTS);
    const size_t lengths[] = {0, 7, 8, 100, size / 2, size - 1};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        scratch_write(WEIGHTS, contents, lengths[i]);
        assert_refused(WEIGHTS " is truncated");
    }
    memcpy(contents + size - sizeof(float), &(float){NAN}, sizeof(float));
    scratch_write(WEIGHTS, contents, size);
    assert_refused("model.norm.weight holds an infinity or a NaN");
    write_text(WEIGHTS, "version https://git-lfs.github.com/spec/v1\n");
    assert_refused("Git LFS pointer");
}

TEST(missing_files_and_bad_indexes_are_refused) {
    scratch_clear();
    assert_refused("config.json: No such file");
    scratch_write("config.json", contents, read_file(MODELS "/mixtral", "config.json"));
    assert_refused(WEIGHTS ": No such file");
    static const char *const cases[][2] = {
        {"{}", "names no files"},
        {"{\"weight_map\":{\"x\":1}}", "the model's own folder"},
        {"{\"weight_map\":{\"x\":\"../other\"}}", "the model's own folder"},
        {"{\"weight_map\":{\"x\":\".\"}}", "not a regular file"},
        {"{\"weight_map\":{\"x\":\"part-2\"}}", "part-2: No such file"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_text(INDEX, cases[i][0]);
        assert_refused(cases[i][1]);
    }
}

TEST(a_bias_that_the_config_does_not_mention_is_refused) {
    scratch_clear();
    scratch_write("config.json", contents, read_file(MODELS "/mixtral", "config.json"));
    scratch_write("main", contents, read_file(MODELS "/mixtral", WEIGHTS));
    write_text(INDEX, "{\"weight_map\":{\"a\":\"main\",\"b\":\"extra\"}}");
    write_weights("extra", "{" TENSOR("q_proj.bias", "F16", "1", "0,2") "}", "00", 2);
    assert_refused("extra: q_proj.bias is not supported");

    write_weights("extra", "{" TENSOR("rotary_emb.inv_freq", "F16", "1", "0,2") "}", "00", 2);
    model m;
    assert_works(model_load(&m, scratch_folder()));
    model_free(&m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_is_kept_as_stored_if_it_is_finite),
        cmocka_unit_test(a_config_of_transformers_4_is_understood),
        cmocka_unit_test(the_end_of_text_is_one_token_or_a_list_or_none),
        cmocka_unit_test(weights_that_change_their_type_are_not_read_over_the_old_ones),
        cmocka_unit_test(configs_that_would_give_wrong_tokens_are_refused),
        cmocka_unit_test(malformed_headers_are_refused),
        cmocka_unit_test(truncated_and_damaged_weights_are_refused),
        cmocka_unit_test(missing_files_and_bad_indexes_are_refused),
        cmocka_unit_test(a_bias_that_the_config_does_not_mention_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
