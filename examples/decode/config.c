#include "config.h"

#include <float.h>
#include <string.h>

#include "failure.h"
#include "files.h"

/* A `fallback` of 0 makes the key required. */
static bool read_count(const cJSON *json, const char *key, uint32_t fallback, uint32_t most,
                       uint32_t *count) {
    const cJSON *item = json_member(json, key);
    uint64_t value = fallback;
    if (!item && !fallback) {
        return FAIL("config.json: %s is missing", key);
    }
    if ((item && !json_whole(item, most, &value)) || value == 0 || value > most) {
        return FAIL("config.json: %s must be a whole number from 1 to %u", key, most);
    }
    *count = (uint32_t)value;
    return true;
}

/* Leaves `value` as it is if the key is absent. */
static bool read_real(const cJSON *json, const char *key, float *value) {
    const cJSON *item = json_member(json, key);
    double number = item ? cJSON_GetNumberValue(item) : *value;
    if (!(number >= FLT_MIN && number <= FLT_MAX)) {
        return FAIL("config.json: %s must be a positive number", key);
    }
    *value = (float)number;
    return true;
}

static bool is_text(const cJSON *item, const char *text) {
    return cJSON_IsString(item) && !strcmp(item->valuestring, text);
}

static bool unsupported(const cJSON *item, const char *supported) {
    char *value = cJSON_PrintUnformatted(item);
    set_error("config.json: %s = %.200s is not supported, only %s", item->string,
              value ? value : "?", supported);
    cJSON_free(value);
    return false;
}

static bool only_text(const cJSON *json, const char *key, const char *text) {
    const cJSON *item = json_member(json, key);
    return !item || is_text(item, text) || unsupported(item, text);
}

static bool only_off(const cJSON *json, const char *key) {
    const cJSON *item = json_member(json, key);
    return !item || cJSON_IsFalse(item) || unsupported(item, "null or false");
}

static bool read_rope_base(const cJSON *json, model_config *c) {
    const cJSON *share = json_member(json, "partial_rotary_factor");
    return (!share || cJSON_GetNumberValue(share) == 1 || unsupported(share, "1")) &&
           read_real(json, "rope_theta", &c->rope_theta);
}

/* transformers 4 writes rope_theta and rope_scaling; 5 puts both into rope_parameters. */
static bool read_rope(const cJSON *json, const char *key, model_config *c) {
    const cJSON *rope = json_member(json, key);
    if (!rope) {
        return true;
    }
    const cJSON *type = json_member(rope, "rope_type");
    return (is_text(type ? type : json_member(rope, "type"), "default") ||
            unsupported(rope, "the rope_type \"default\"")) &&
           read_rope_base(rope, c);
}

static bool read_sizes(const cJSON *json, model_config *c) {
    bool ok = read_count(json, "vocab_size", 0, MAX_WIDTH, &c->vocab) &&
              read_count(json, "hidden_size", 0, MAX_WIDTH, &c->hidden) &&
              read_count(json, "intermediate_size", 0, MAX_WIDTH, &c->intermediate) &&
              read_count(json, "num_hidden_layers", 0, MAX_COUNT, &c->layers) &&
              read_count(json, "num_attention_heads", 0, MAX_COUNT, &c->heads) &&
              read_count(json, "num_key_value_heads", c->heads, c->heads, &c->kv_heads) &&
              read_count(json, "head_dim", c->hidden / c->heads, MAX_COUNT, &c->head_dim) &&
              read_count(json, "max_position_embeddings", 2048, MAX_WIDTH, &c->max_positions);
    if (ok && c->heads % c->kv_heads) {
        return FAIL("config.json: num_key_value_heads must divide num_attention_heads");
    }
    return ok && (c->head_dim % 2 == 0 || FAIL("config.json: head_dim must be even"));
}

static bool read_family(const cJSON *json, model_config *c) {
    const cJSON *type = json_member(json, "model_type");
    if (is_text(type, "llama")) {
        *c = (model_config){.epsilon = 1e-6F, .rope_theta = 1e4F};
        return true;
    }
    if (is_text(type, "mixtral")) {
        *c = (model_config){.epsilon = 1e-5F, .rope_theta = 1e6F};
        return read_count(json, "num_local_experts", 8, MAX_COUNT, &c->experts) &&
               read_count(json, "num_experts_per_tok", 2, c->experts, &c->top_k);
    }
    return type ? unsupported(type, "llama or mixtral")
                : FAIL("config.json: model_type is missing");
}

static bool read_tied(const cJSON *json, model_config *c) {
    const cJSON *tied = json_member(json, "tie_word_embeddings");
    c->tied = cJSON_IsTrue(tied);
    return !tied || cJSON_IsBool(tied) || unsupported(tied, "true or false");
}

/* One id, or a list. Some configs say -1 for none. */
static bool read_ends(const cJSON *json, model_config *c) {
    const cJSON *ends = json_member(json, "eos_token_id");
    bool is_list = cJSON_IsArray(ends);
    for (const cJSON *id = is_list ? ends->child : ends; id; id = is_list ? id->next : NULL) {
        uint64_t value;
        if (c->end_count < MAX_ENDS && json_whole(id, MAX_WIDTH, &value)) {
            c->ends[c->end_count++] = (uint32_t)value;
        } else if (cJSON_GetNumberValue(id) != -1) {
            return FAIL("config.json: eos_token_id must be a token id, or a list of at most %d",
                        MAX_ENDS);
        }
    }
    return true;
}

bool config_read(model_config *c, const char *folder) {
    cJSON *json = json_load(folder, "config.json");
    bool ok = json && read_family(json, c) && read_sizes(json, c) && read_tied(json, c) &&
              read_ends(json, c) && read_real(json, "rms_norm_eps", &c->epsilon) &&
              read_rope_base(json, c) && read_rope(json, "rope_parameters", c) &&
              read_rope(json, "rope_scaling", c) && only_text(json, "hidden_act", "silu") &&
              only_off(json, "attention_bias") && only_off(json, "mlp_bias") &&
              only_off(json, "sliding_window") && only_off(json, "rope_interleaved") &&
              only_off(json, "quantization_config");
    cJSON_Delete(json);
    return ok;
}
