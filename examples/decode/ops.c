#include "ops.h"

#include <string.h>

#include "failure.h"

/* Holds no device address: the runtime hands those to `run`, which lets it place temporaries. */
typedef struct {
    const backend *device;
    kernel_id kernel;
    uint32_t blocks, buffer_count;
    kernel_shape shape;
} op_args;

static infiniStatus_t run(void *const *buffers, const void *data, infinirtStream_t stream) {
    const op_args *op = data;
    kernel_args args = {.shape = op->shape};
    memcpy(args.buffers, buffers, op->buffer_count * sizeof *buffers);
    return op->device->launch(op->kernel, op->blocks, &args, stream);
}

static void launch(op_queue *q, const char *name, kernel_id kernel, uint32_t blocks,
                   kernel_shape shape, const infinirtBuffer_t buffers[MAX_BUFFERS]) {
    /* Both promises hold: `run` does nothing but launch one kernel, which touches nothing but the
     * declared buffers. An operator that shared a BLAS handle could not promise CONCURRENT. */
    infinirtOp_t op = {name, run, NULL, INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT};
    op_args args = {q->device, kernel, blocks, 0, shape};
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

tensor op_embedding(op_queue *q, const batch_state *batch, tensor table) {
    tensor out = op_temp(q, batch->tokens.rows, table.width);
    kernel_shape shape = {.width = out.width, .depth = table.rows, .context = batch->tokens.width};
    LAUNCH(q, embedding, out.rows, shape, writes(out), reads(batch->positions),
           reads(batch->tokens), reads(table));
    return out;
}

void op_add(op_queue *q, tensor x, tensor y) {
    LAUNCH(q, add, x.rows, SHAPE(.width = x.width), updates(x), reads(y));
}

void op_gemm_into(op_queue *q, const char *name, tensor out, tensor x, tensor weight,
                  row_filter filter) {
    kernel_shape shape = {.rows = x.rows,
                          .width = out.width,
                          .depth = x.width,
                          .experts = filter.routes.width,
                          .expert = filter.expert};
    launch(q, name, KERNEL_gemm, out.width, shape,
           BUFFERS(writes(out), reads(x), reads(weight), reads(filter.routes)));
}

tensor op_gemm(op_queue *q, const char *name, tensor x, tensor weight) {
    tensor out = op_temp(q, x.rows, weight.rows);
    op_gemm_into(q, name, out, x, weight, (row_filter){0});
    return out;
}

tensor op_rms_norm(op_queue *q, tensor x, tensor weight, float epsilon) {
    tensor out = op_temp(q, x.rows, x.width);
    LAUNCH(q, rms_norm, x.rows, SHAPE(.width = x.width, .epsilon = epsilon), writes(out), reads(x),
           reads(weight));
    return out;
}

void op_swiglu(op_queue *q, tensor gate, tensor up) {
    LAUNCH(q, swiglu, gate.rows, SHAPE(.width = gate.width), updates(gate), reads(up));
}

void op_rotary(op_queue *q, tensor x, const batch_state *batch, tensor turns) {
    LAUNCH(q, rotary, x.rows, SHAPE(.heads = x.width / turns.width, .head_dim = turns.width),
           updates(x), reads(batch->positions), reads(turns));
}

void op_cache_write(op_queue *q, tensor cache, const batch_state *batch, tensor x) {
    kernel_shape shape = {.kv_heads = 1, .head_dim = x.width, .context = batch->tokens.width};
    LAUNCH(q, cache_write, x.rows, shape, updates(cache), reads(batch->positions),
           reads(batch->pages), reads(x));
}

tensor op_attention(op_queue *q, tensor queries, const batch_state *batch, tensor keys,
                    tensor values, uint32_t head_dim) {
    kernel_shape shape = {.heads = queries.width / head_dim,
                          .kv_heads = keys.width / head_dim,
                          .head_dim = head_dim,
                          .context = batch->tokens.width};
    tensor scores = op_temp(q, queries.rows * shape.heads, shape.context);
    LAUNCH(q, attention_scores, scores.rows, shape, writes(scores), reads(batch->positions),
           reads(batch->pages), reads(keys), reads(queries));
    LAUNCH(q, causal_softmax, scores.rows, shape, updates(scores), reads(batch->positions));
    tensor out = op_temp(q, queries.rows, queries.width);
    LAUNCH(q, attention_mix, scores.rows, shape, writes(out), reads(batch->positions),
           reads(batch->pages), reads(values), reads(scores));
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
    LAUNCH(q, advance, next.rows, SHAPE(.context = batch->tokens.width), updates(batch->tokens),
           updates(batch->positions), reads(batch->prompt_lengths), reads(next));
}
