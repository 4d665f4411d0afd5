#include "ops.h"

#include <string.h>

#include "failure.h"

/* Holds no device address: the runtime hands those to `run`, which lets it place temporaries. */
typedef struct {
    const backend *device;
    kernel_id kernel;
    uint32_t blocks, buffer_count;
    bool position_is_value;
    kernel_shape shape;
} op_args;

static infiniStatus_t run(void *const *buffers, const void *data, infinirtStream_t stream) {
    const op_args *op = data;
    kernel_args args = {.shape = op->shape};
    memcpy(args.buffers, buffers, op->buffer_count * sizeof *buffers);
    if (op->position_is_value) { /* a copy in host memory, which a GPU's kernel could not read */
        args.shape.position = *(const uint32_t *)buffers[1];
        args.buffers[1] = NULL;
    }
    return op->device->launch(op->kernel, op->blocks, &args, stream);
}

static void launch(op_queue *q, const char *name, kernel_id kernel, uint32_t blocks,
                   kernel_shape shape, const infinirtBuffer_t buffers[MAX_BUFFERS]) {
    /* Both promises hold: `run` does nothing but launch one kernel, which touches nothing but the
     * declared buffers. An operator that shared a BLAS handle could not promise CONCURRENT. */
    infinirtOp_t op = {name, run, NULL, INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT};
    op_args args = {q->device, kernel, blocks, 0, buffers[1].access == INFINIRT_ACCESS_VALUE,
                    shape};
    while (args.buffer_count < MAX_BUFFERS && buffers[args.buffer_count].ptr) {
        args.buffer_count++;
    }
    q->failed = q->failed || !succeeded(infinirtLaunchOp(&op, buffers, args.buffer_count, &args,
                                                         sizeof args, q->stream));
}

#define BUFFERS(...) ((infinirtBuffer_t[MAX_BUFFERS]){__VA_ARGS__})
#define LAUNCH(q, kernel, blocks, shape, ...)                                                      \
    launch(q, #kernel, KERNEL_##kernel, blocks, shape, BUFFERS(__VA_ARGS__))
#define SHAPE(...) ((kernel_shape){__VA_ARGS__})

static infinirtBuffer_t reads(tensor t) {
    return (infinirtBuffer_t){t.data, tensor_bytes(t), INFINIRT_ACCESS_READ};
}

static infinirtBuffer_t writes(tensor t) {
    return (infinirtBuffer_t){t.data, tensor_bytes(t), INFINIRT_ACCESS_WRITE};
}

static infinirtBuffer_t updates(tensor t) {
    return (infinirtBuffer_t){t.data, tensor_bytes(t),
                              INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE};
}

static infinirtBuffer_t reads_weights(matrix m) {
    return (infinirtBuffer_t){m.data, matrix_bytes(m), INFINIRT_ACCESS_READ};
}

static infinirtBuffer_t positions(const batch_state *batch) {
    return batch->fed ? (infinirtBuffer_t){batch->fed, sizeof *batch->fed, INFINIRT_ACCESS_VALUE}
                      : reads(batch->positions);
}

/* What a kernel needs to find a row's position, its page and its heads. */
static kernel_shape batch_shape(const batch_state *batch, uint32_t width, kv_cache cache) {
    return (kernel_shape){.heads = width / cache.head_dim,
                          .kv_heads = cache.kv_heads,
                          .head_dim = cache.head_dim,
                          .context = batch->tokens.width,
                          .chunk = batch->chunk,
                          .page_heads = cache.page_heads};
}

tensor op_temp(op_queue *q, uint32_t rows, uint32_t width) {
    tensor t = {NULL, rows, width};
    q->failed = q->failed || !succeeded(infinirtMallocTemp(&t.data, tensor_bytes(t), q->stream));
    q->live_bytes += tensor_bytes(t);
    q->peak_bytes = q->live_bytes > q->peak_bytes ? q->live_bytes : q->peak_bytes;
    return t;
}

void op_free(op_queue *q, tensor t) {
    infiniStatus_t status = infinirtFreeAsync(t.data, q->stream);
    q->failed = q->failed || !succeeded(status);
    q->live_bytes -= tensor_bytes(t);
}

tensor op_embedding(op_queue *q, const batch_state *batch, matrix table) {
    tensor out = op_temp(q, batch->tokens.rows * batch->chunk, table.width);
    kernel_shape shape = {.width = out.width,
                          .depth = table.rows,
                          .context = batch->tokens.width,
                          .chunk = batch->chunk,
                          .type = table.type};
    LAUNCH(q, embedding, out.rows, shape, writes(out), positions(batch), reads(batch->tokens),
           reads_weights(table));
    return out;
}

void op_add(op_queue *q, tensor x, tensor y) {
    LAUNCH(q, add, x.rows, SHAPE(.width = x.width), updates(x), reads(y));
}

void op_gemm_into(op_queue *q, const char *name, tensor out, tensor x, matrix weight,
                  row_filter filter) {
    kernel_shape shape = {.rows = x.rows,
                          .width = out.width,
                          .depth = x.width,
                          .experts = filter.routes.width,
                          .expert = filter.expert,
                          .type = weight.type};
    launch(q, name, KERNEL_gemm, PIECES(out.width, PANEL) * PIECES(x.rows, TILE), shape,
           BUFFERS(writes(out), reads(x), reads_weights(weight), reads(filter.routes)));
}

tensor op_gemm(op_queue *q, const char *name, tensor x, matrix weight) {
    tensor out = op_temp(q, x.rows, weight.rows);
    op_gemm_into(q, name, out, x, weight, (row_filter){0});
    return out;
}

tensor op_rms_norm(op_queue *q, tensor x, matrix weight, float epsilon) {
    tensor out = op_temp(q, x.rows, x.width);
    kernel_shape shape = {.width = x.width, .type = weight.type, .epsilon = epsilon};
    LAUNCH(q, rms_norm, x.rows, shape, writes(out), reads(x), reads_weights(weight));
    return out;
}

void op_swiglu(op_queue *q, tensor gate, tensor up) {
    LAUNCH(q, swiglu, gate.rows, SHAPE(.width = gate.width), updates(gate), reads(up));
}

void op_rotary(op_queue *q, tensor x, const batch_state *batch, tensor turns) {
    kernel_shape shape = batch_shape(batch, x.width, (kv_cache){.head_dim = turns.width});
    LAUNCH(q, rotary, x.rows, shape, updates(x), positions(batch), reads(turns));
}

void op_cache_write(op_queue *q, kv_cache cache, const batch_state *batch, tensor key,
                    tensor value) {
    LAUNCH(q, cache_write, key.rows, batch_shape(batch, key.width, cache), reads(key),
           positions(batch), reads(batch->pages), updates(cache.heads), reads(value));
}

tensor op_attention(op_queue *q, tensor queries, const batch_state *batch, kv_cache cache) {
    kernel_shape shape = batch_shape(batch, queries.width, cache);
    uint32_t blocks = batch->tokens.rows * shape.heads * PIECES(batch->chunk, TILE);
    tensor scores = op_temp(q, queries.rows * shape.heads, shape.context);
    LAUNCH(q, attention_scores, blocks, shape, writes(scores), positions(batch),
           reads(batch->pages), reads(cache.heads), reads(queries));
    LAUNCH(q, causal_softmax, scores.rows, shape, updates(scores), positions(batch));
    tensor out = op_temp(q, queries.rows, queries.width);
    LAUNCH(q, attention_mix, blocks, shape, writes(out), positions(batch), reads(batch->pages),
           reads(cache.heads), reads(scores));
    op_free(q, scores);
    return out;
}

tensor op_route(op_queue *q, tensor logits, uint32_t top_k) {
    tensor routes = op_temp(q, logits.rows, logits.width);
    LAUNCH(q, route, logits.rows, SHAPE(.experts = logits.width, .top_k = top_k), writes(routes),
           reads(logits));
    return routes;
}

tensor op_combine(op_queue *q, tensor routes, tensor results) {
    tensor out = op_temp(q, routes.rows, results.width);
    kernel_shape shape = {.rows = out.rows, .width = out.width, .experts = routes.width};
    LAUNCH(q, combine, out.rows, shape, writes(out), reads(routes), reads(results));
    return out;
}

tensor op_argmax(op_queue *q, tensor x) {
    tensor out = op_temp(q, x.rows, 1);
    LAUNCH(q, argmax, x.rows, SHAPE(.width = x.width), writes(out), reads(x));
    return out;
}

void op_advance(op_queue *q, const batch_state *batch, tensor next) {
    kernel_shape shape = {
        .rows = next.rows, .width = batch->ends.width, .context = batch->tokens.width};
    LAUNCH(q, advance, 1, shape, updates(batch->tokens), updates(batch->positions), reads(next),
           updates(batch->left), writes(batch->going), reads(batch->ends));
}
