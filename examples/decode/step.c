#include "step.h"

static tensor cache(const model *m, const step_state *state, uint32_t index) {
    uint32_t slots = state->caches.rows / (2 * m->config.layers);
    return tensor_rows(state->caches, index * slots, slots);
}

static tensor attention(op_queue *q, const model *m, const step_state *state, uint32_t index,
                        tensor x) {
    const layer_weights *layer = &m->layers[index];
    const batch_state *batch = &state->batch;
    tensor keys = cache(m, state, 2 * index), values = cache(m, state, 2 * index + 1);

    tensor normed = op_rms_norm(q, x, layer->attention_norm, m->config.epsilon);
    tensor query = op_gemm(q, "query", normed, layer->query);
    tensor key = op_gemm(q, "key", normed, layer->key);
    tensor value = op_gemm(q, "value", normed, layer->value);
    op_free(q, normed);
    op_rotary(q, query, batch, state->turns);
    op_rotary(q, key, batch, state->turns);
    op_cache_write(q, keys, batch, key);
    op_free(q, key);
    op_cache_write(q, values, batch, value);
    op_free(q, value);
    tensor mixed = op_attention(q, query, batch, keys, values, m->config.head_dim);
    op_free(q, query);
    tensor out = op_gemm(q, "output", mixed, layer->output);
    op_free(q, mixed);
    return out;
}

/* The first half of an MLP. */
static tensor gated(op_queue *q, const mlp_weights *mlp, tensor x, row_filter filter) {
    tensor gate = op_temp(q, x.rows, mlp->gate.rows), up = op_temp(q, x.rows, mlp->up.rows);
    op_gemm_into(q, "gate", gate, x, mlp->gate, filter);
    op_gemm_into(q, "up", up, x, mlp->up, filter);
    op_swiglu(q, gate, up);
    op_free(q, up);
    return gate;
}

static tensor dense_mlp(op_queue *q, const model_config *c, const layer_weights *layer, tensor x) {
    tensor normed = op_rms_norm(q, x, layer->mlp_norm, c->epsilon);
    tensor hidden = gated(q, layer->mlps, normed, (row_filter){0});
    op_free(q, normed);
    tensor out = op_gemm(q, "down", hidden, layer->mlps->down);
    op_free(q, hidden);
    return out;
}

/* Routing changes with every token and a recording cannot, so every expert is launched and its
 * GEMMs skip the rows that are not its own. Each writes its own part of `results`, from which the
 * runtime sees that the experts are independent branches. */
static tensor expert_mlps(op_queue *q, const model_config *c, const layer_weights *layer,
                          tensor x) {
    tensor normed = op_rms_norm(q, x, layer->mlp_norm, c->epsilon);
    tensor logits = op_gemm(q, "router", normed, layer->router);
    tensor routes = op_route(q, logits, c->top_k);
    op_free(q, logits);
    tensor results = op_temp(q, c->experts * x.rows, x.width);
    for (uint32_t i = 0; i < c->experts; i++) {
        row_filter filter = {routes, i};
        tensor hidden = gated(q, &layer->mlps[i], normed, filter);
        op_gemm_into(q, "down", tensor_rows(results, i * x.rows, x.rows), hidden,
                     layer->mlps[i].down, filter);
        op_free(q, hidden);
    }
    op_free(q, normed);
    tensor out = op_combine(q, routes, results);
    op_free(q, routes);
    op_free(q, results);
    return out;
}

static void add_residual(op_queue *q, tensor x, tensor change) {
    op_add(q, x, change);
    op_free(q, change);
}

bool step_launch(op_queue *q, const model *m, const step_state *all, uint32_t rows) {
    const model_config *c = &m->config;
    step_state state = *all;
    batch_state *batch = &state.batch;
    batch->tokens.rows = batch->positions.rows = rows;
    batch->prompt_lengths.rows = batch->pages.rows = rows;

    tensor x = op_embedding(q, batch, m->embedding);
    for (uint32_t i = 0; i < c->layers; i++) {
        add_residual(q, x, attention(q, m, &state, i, x));
        add_residual(q, x, (c->experts ? expert_mlps : dense_mlp)(q, c, &m->layers[i], x));
    }
    tensor normed = op_rms_norm(q, x, m->norm, c->epsilon);
    op_free(q, x);
    tensor logits = op_gemm(q, "head", normed, m->head);
    op_free(q, normed);
    tensor next = op_argmax(q, logits);
    op_free(q, logits);
    op_advance(q, batch, next);
    op_free(q, next);
    return !q->failed;
}
