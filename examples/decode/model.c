#include "model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checkpoint.h"
#include "failure.h"

/* Weights come from `files` or, without any, from `seed`. */
typedef struct {
    checkpoint *files;
    uint64_t seed;
    char prefix[64]; /* of the names */
} weight_source;

static float *random_weights(uint64_t *seed, uint32_t rows, uint32_t width) {
    size_t count = (size_t)rows * width;
    float *values = allocate(count, sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        *seed = *seed * 6364136223846793005U + 1442695040888963407U;
        float uniform = (float)(*seed >> 40) / (1 << 23) - 1;
        values[i] = rows == 1 ? 1 + uniform / 4 : 2 * uniform / sqrtf((float)width);
    }
    return values;
}

static bool load(weight_source *source, tensor *t, const char *suffix, uint32_t rows,
                 uint32_t width) {
    char name[160];
    snprintf(name, sizeof name, "%s%s.weight", source->prefix, suffix);
    float *values = source->files ? checkpoint_read(source->files, name, rows, width)
                                  : random_weights(&source->seed, rows, width);
    *t = (tensor){NULL, rows, width};
    bool ok = values && succeeded(infinirtMalloc(&t->data, tensor_bytes(*t))) &&
              succeeded(infinirtMemcpy(t->data, values, tensor_bytes(*t), INFINIRT_MEMCPY_H2D));
    free(values);
    return ok;
}

static uint32_t mlp_count(const model_config *c) { return c->experts ? c->experts : 1; }

static bool load_mlp(weight_source *source, const model_config *c, mlp_weights *mlp) {
    return load(source, &mlp->gate, c->experts ? "w1" : "gate_proj", c->intermediate, c->hidden) &&
           load(source, &mlp->up, c->experts ? "w3" : "up_proj", c->intermediate, c->hidden) &&
           load(source, &mlp->down, c->experts ? "w2" : "down_proj", c->hidden, c->intermediate);
}

static bool load_layer(weight_source *source, const model_config *c, uint32_t index,
                       layer_weights *layer) {
    uint32_t q_width = c->heads * c->head_dim, kv_width = c->kv_heads * c->head_dim;
    snprintf(source->prefix, sizeof source->prefix, "model.layers.%u.", index);
    layer->mlps = allocate(mlp_count(c), sizeof *layer->mlps);
    bool ok = layer->mlps &&
              load(source, &layer->attention_norm, "input_layernorm", 1, c->hidden) &&
              load(source, &layer->query, "self_attn.q_proj", q_width, c->hidden) &&
              load(source, &layer->key, "self_attn.k_proj", kv_width, c->hidden) &&
              load(source, &layer->value, "self_attn.v_proj", kv_width, c->hidden) &&
              load(source, &layer->output, "self_attn.o_proj", c->hidden, q_width) &&
              load(source, &layer->mlp_norm, "post_attention_layernorm", 1, c->hidden) &&
              (!c->experts ||
               load(source, &layer->router, "block_sparse_moe.gate", c->experts, c->hidden));
    for (uint32_t i = 0; ok && i < mlp_count(c); i++) {
        if (c->experts) {
            snprintf(source->prefix, sizeof source->prefix,
                     "model.layers.%u.block_sparse_moe.experts.%u.", index, i);
        } else {
            snprintf(source->prefix, sizeof source->prefix, "model.layers.%u.mlp.", index);
        }
        ok = load_mlp(source, c, &layer->mlps[i]);
    }
    return ok;
}

static bool load_weights(weight_source *source, model *m) {
    const model_config *c = &m->config;
    m->layers = allocate(c->layers, sizeof *m->layers);
    bool ok = m->layers && load(source, &m->embedding, "model.embed_tokens", c->vocab, c->hidden) &&
              load(source, &m->norm, "model.norm", 1, c->hidden) &&
              (c->tied || load(source, &m->head, "lm_head", c->vocab, c->hidden));
    if (c->tied) {
        m->head = m->embedding;
    }
    for (uint32_t i = 0; ok && i < c->layers; i++) {
        ok = load_layer(source, c, i, &m->layers[i]);
    }
    return ok;
}

/* Some tied checkpoints store the head as well. If it differs, there is no telling which holds. */
static bool check_tied_head(checkpoint *files, const model_config *c) {
    if (!c->tied || !checkpoint_has(files, "lm_head.weight")) {
        return true;
    }
    float *head = checkpoint_read(files, "lm_head.weight", c->vocab, c->hidden);
    float *table =
        head ? checkpoint_read(files, "model.embed_tokens.weight", c->vocab, c->hidden) : NULL;
    bool ok = table && (!memcmp(head, table, (size_t)c->vocab * c->hidden * sizeof *head) ||
                        FAIL("config.json sets tie_word_embeddings, but lm_head.weight differs "
                             "from the embeddings"));
    free(head);
    free(table);
    return ok;
}

bool model_load(model *m, const char *folder) {
    *m = (model){0};
    checkpoint *files = config_read(&m->config, folder) ? checkpoint_open(folder) : NULL;
    bool ok = files && load_weights(&(weight_source){.files = files}, m) &&
              check_tied_head(files, &m->config) && checkpoint_all_read(files);
    checkpoint_close(files);
    return ok;
}

bool model_seed(model *m, model_config config) {
    *m = (model){.config = config};
    return load_weights(&(weight_source){.seed = 1}, m);
}

static void free_layer(layer_weights *layer, uint32_t mlps) {
    tensor own[] = {layer->attention_norm, layer->query,    layer->key,   layer->value,
                    layer->output,         layer->mlp_norm, layer->router};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++) {
        infinirtFree(own[i].data);
    }
    for (uint32_t i = 0; layer->mlps && i < mlps; i++) {
        infinirtFree(layer->mlps[i].gate.data);
        infinirtFree(layer->mlps[i].up.data);
        infinirtFree(layer->mlps[i].down.data);
    }
    free(layer->mlps);
}

void model_free(model *m) {
    for (uint32_t i = 0; m->layers && i < m->config.layers; i++) {
        free_layer(&m->layers[i], mlp_count(&m->config));
    }
    free(m->layers);
    infinirtFree(m->embedding.data);
    infinirtFree(m->norm.data);
    if (!m->config.tied) {
        infinirtFree(m->head.data);
    }
    *m = (model){0};
}
