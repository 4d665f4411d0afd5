/* The operator library. Each call launches one operation that declares its buffers, so the same
 * code runs eagerly or is recorded. An operator that returns a tensor makes a temporary, which the
 * caller ends with op_free; the others work in place on their first tensor. */
#ifndef DECODE_OPS_H
#define DECODE_OPS_H

#include "backend.h"

/* Device memory of 4-byte elements, row by row. */
typedef struct {
    void *data;
    uint32_t rows, width;
} tensor;

static inline size_t tensor_bytes(tensor t) { return (size_t)t.rows * t.width * sizeof(float); }

static inline tensor tensor_rows(tensor t, uint32_t first, uint32_t count) {
    size_t offset = tensor_bytes((tensor){NULL, first, t.width});
    return (tensor){t.data ? (char *)t.data + offset : NULL, count, t.width};
}

/* Device memory in panels (see panel.h). A norm's weights are a single column. */
typedef struct {
    void *data;
    uint32_t rows, width;
    dtype type;
} matrix;

static inline size_t matrix_bytes(matrix m) {
    return STREAMS * STREAM_ELEMENTS(m.rows, m.width) * ELEMENT_BYTES(m.type);
}

/* After a failure later operators launch nothing, so a caller checks `failed` once, at the end. */
typedef struct {
    const backend *device;
    infinirtStream_t stream;
    bool failed;
    size_t live_bytes, peak_bytes; /* of temporaries */
} op_queue;

/* The state of a batch, a row for each sequence. A step that predicts finds all of it in device
 * memory, so it can be repeated with no help from the host. */
typedef struct {
    tensor tokens, positions;
    tensor pages; /* for each PAGE_TOKENS tokens of a row, their page in the cache */
    tensor left;  /* how many more tokens each sequence may get */
    tensor ends;  /* one row of the tokens that end a text */
    tensor going; /* one word, which is 0 once no sequence has a token left */

    uint32_t chunk; /* how many tokens of each sequence this step takes */
    /* While prompts are fed, the host's count of the tokens so far takes the place of `positions`.
     * Each launch or replay reads it anew. */
    uint32_t *fed;
} batch_state;

/* One layer's part of the cache, a row for each head: in each page its keys and then its values,
 * with the other layers' rows between one page and the next. */
typedef struct {
    tensor heads;
    uint32_t kv_heads, head_dim, page_heads;
} kv_cache;

/* One expert's share of a batch. All zeros stands for every row. */
typedef struct {
    tensor routes;
    uint32_t expert;
} row_filter;

tensor op_temp(op_queue *q, uint32_t rows, uint32_t width);
void op_free(op_queue *q, tensor t);

tensor op_embedding(op_queue *q, const batch_state *batch, matrix table);
void op_add(op_queue *q, tensor x, tensor y);
/* x times the transposed weight. */
tensor op_gemm(op_queue *q, const char *name, tensor x, matrix weight);
void op_gemm_into(op_queue *q, const char *name, tensor out, tensor x, matrix weight,
                  row_filter filter);
tensor op_rms_norm(op_queue *q, tensor x, matrix weight, float epsilon);
void op_swiglu(op_queue *q, tensor gate, tensor up);
void op_rotary(op_queue *q, tensor x, const batch_state *batch, tensor turns);
void op_cache_write(op_queue *q, kv_cache cache, const batch_state *batch, tensor key,
                    tensor value);
/* Three operations: scores, causal softmax, and the mix of values. */
tensor op_attention(op_queue *q, tensor queries, const batch_state *batch, kv_cache cache);
tensor op_route(op_queue *q, tensor logits, uint32_t top_k);
/* `results` has every expert's rows, one expert after another. */
tensor op_combine(op_queue *q, tensor routes, tensor results);
tensor op_argmax(op_queue *q, tensor x);
/* `next` has a token for each sequence. */
void op_advance(op_queue *q, const batch_state *batch, tensor next);

#endif
