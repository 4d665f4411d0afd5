#include "step.h"

/* From the layer's first row in the first page to its last in the last committed page. */
static kv_cache layer_cache(const model_config *c, region cache, uint32_t pages, uint32_t layer) {
    tensor all = {cache.data, pages * page_heads(c), HEAD_PAGE_FLOATS(c->head_dim)};
    uint32_t own = 2 * c->kv_heads;
    return (kv_cache){tensor_rows(all, layer * own, all.rows - page_heads(c) + own), c->kv_heads,
                      c->head_dim, page_heads(c)};
}

static void remember(op_queue *q, const layer_weights *layer, const step_state *state,
                     kv_cache cache, tensor normed) {
    tensor key = op_gemm(q, "key", normed, layer->key);
    tensor value = op_gemm(q, "value", normed, layer->value);
    op_rotary(q, key, &state->batch, state->turns);
    op_cache_write(q, cache, &state->batch, key, value);
    op_free(q, key);
    op_free(q, value);
}

/* Ends `normed`. */
static tensor attend(op_queue *q, const layer_weights *layer, const step_state *state,
                     kv_cache cache, tensor normed) {
    tensor query = op_gemm(q, "query", normed, layer->query);
    op_free(q, normed);
    op_rotary(q, query, &state->batch, state->turns);
    tensor mixed = op_attention(q, query, &state->batch, cache);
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

/* Ends `x`. */
static void predict(op_queue *q, const model *m, const batch_state *batch, tensor x) {
    tensor normed = op_rms_norm(q, x, m->norm, m->config.epsilon);
    op_free(q, x);
    tensor logits = op_gemm(q, "head", normed, m->head);
    op_free(q, normed);
    tensor next = op_argmax(q, logits);
    op_free(q, logits);
    op_advance(q, batch, next);
    op_free(q, next);
}

bool step_launch(op_queue *q, const model *m, step_state *all, step_shape shape) {
    const model_config *c = &m->config;
    step_state state = *all;
    batch_state *batch = &state.batch;
    batch->tokens.rows = batch->positions.rows = batch->pages.rows = shape.sequences;
    batch->fed = shape.chunk ? &all->fed : NULL;
    batch->chunk = shape.chunk ? shape.chunk : 1;

    tensor x = op_embedding(q, batch, m->embedding);
    for (uint32_t i = 0; i < c->layers; i++) {
        const layer_weights *layer = &m->layers[i];
        kv_cache cache = layer_cache(c, state.cache, shape.pages, i);
        tensor normed = op_rms_norm(q, x, layer->attention_norm, c->epsilon);
        remember(q, layer, &state, cache, normed);
        if (shape.chunk && i + 1 == c->layers) { /* the last cache is filled */
            op_free(q, normed);
            op_free(q, x);
            return !q->failed;
        }
        add_residual(q, x, attend(q, layer, &state, cache, normed));
        add_residual(q, x, (c->experts ? expert_mlps : dense_mlp)(q, c, layer, x));
    }
    predict(q, m, batch, x);
    return !q->failed;
}
