#include "model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"

static bool random_weights(void *state, const char *name __attribute__((unused)), matrix *m,
                           void **out) {
    m->type = BF16;
    if (!out) {
        return true;
    }
    uint64_t *seed = state;
    size_t count = (size_t)m->rows * m->width;
    uint16_t *values = *out = allocate(count, sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        *seed = *seed * 6364136223846793005U + 1442695040888963407U;
        float uniform = (float)(*seed >> 40) / (1 << 23) - 1;
        union {
            float value;
            uint32_t bits;
        } weight = {m->rows == 1 ? 1 + uniform / 4 : 2 * uniform / sqrtf((float)m->width)};
        values[i] = (uint16_t)(weight.bits >> 16);
    }
    return values != NULL;
}

bool matrix_upload(matrix m, const void *values) {
    void *panels = allocate(matrix_bytes(m), 1);
    size_t stream = STREAM_ELEMENTS(m.rows, m.width), width = m.width;
    for (size_t row = 0; panels && row < m.rows; row++) {
        size_t start = STREAM_ELEMENTS(row - row % PANEL, width) + place_in_line(m.type, row);
        for (size_t k = 0; k < width; k++) {
            size_t from = row * width + k, to = start + k % STREAMS * stream + k / STREAMS * PANEL;
            if (m.type == F32) {
                ((float *)panels)[to] = ((const float *)values)[from];
            } else {
                ((uint16_t *)panels)[to] = ((const uint16_t *)values)[from];
            }
        }
    }
    bool ok =
        panels && succeeded(infinirtMemcpy(m.data, panels, matrix_bytes(m), INFINIRT_MEMCPY_H2D));
    free(panels);
    return ok;
}

static bool load(weight_source *source, matrix *m, const char *suffix, uint32_t rows,
                 uint32_t width) {
    char name[160];
    snprintf(name, sizeof name, "%s%s.weight", source->prefix, suffix);
    matrix found = {source->memory ? source->memory + source->used : NULL, rows, width, F32};
    void *values = NULL;
    bool ok = source->read(source->state, name, &found, found.data ? &values : NULL);
    if (strstr(suffix, "norm")) { /* stored as a row, and used as a column */
        found = (matrix){found.data, width, 1, found.type};
    }
    if (ok && values) {
        ok = found.type == m->type ? matrix_upload(found, values)
                                   : FAIL("%s has changed its type since it was first read", name);
    }
    free(values);
    *m = ok ? found : *m;
    source->used += matrix_bytes(found);
    source->stored += (size_t)rows * width * ELEMENT_BYTES(found.type);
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
    layer->mlps = layer->mlps ? layer->mlps : allocate(mlp_count(c), sizeof *layer->mlps);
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

static bool load_all(model *m, weight_source *source) {
    const model_config *c = &m->config;
    bool ok = load(source, &m->embedding, "model.embed_tokens", c->vocab, c->hidden) &&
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

/* The first time, a pass that reads no values finds out how much memory they need. */
bool model_fill(model *m, weight_source *source) {
    if (!m->layers) {
        weight_source measured = *source;
        m->layers = allocate(m->config.layers, sizeof *m->layers);
        if (!m->layers || !load_all(m, &measured) || !region_reserve(&m->memory, measured.used)) {
            return false;
        }
        m->stored_bytes = measured.stored;
    }
    source->memory = m->memory.data;
    return region_grow(&m->memory, m->memory.size) && load_all(m, source);
}

static bool seed_weights(model *m) {
    return model_fill(m, &(weight_source){.read = random_weights, .state = &(uint64_t){1}});
}

bool model_seed(model *m, model_config config) {
    *m = (model){.config = config, .read_weights = seed_weights};
    return seed_weights(m);
}

model_config config_small(uint32_t layers, uint32_t experts) {
    return (model_config){.vocab = 256,
                          .hidden = 64,
                          .intermediate = 128,
                          .layers = layers,
                          .heads = 4,
                          .kv_heads = 2,
                          .head_dim = 16,
                          .experts = experts,
                          .top_k = 2,
                          .max_positions = 4096,
                          .epsilon = 1e-5F,
                          .rope_theta = 10000};
}

void model_free(model *m) {
    for (uint32_t i = 0; m->layers && i < m->config.layers; i++) {
        free(m->layers[i].mlps);
    }
    free(m->layers);
    infinirtFree(m->memory.data);
    *m = (model){0};
}
