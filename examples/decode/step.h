/* One pass through the model: a chunk of the prompts, or one new token for each sequence. */
#ifndef DECODE_STEP_H
#define DECODE_STEP_H

#include "model.h"

typedef struct {
    batch_state batch;
    region cache; /* page after page, each with every layer's keys and values */
    tensor turns; /* the rotary table */
    uint32_t fed; /* how many tokens of the prompts are in the cache */
} step_state;

/* All that a step's launches depend on: steps of one shape can share a recording. */
typedef struct {
    uint32_t sequences; /* the first ones of the batch */
    uint32_t chunk; /* tokens of each that are known and only fill the caches; 0 to predict one */
    uint32_t pages; /* the first ones of the cache, which are committed */
} step_shape;

/* The rows in a page of the cache, and their size. */
static inline uint32_t page_heads(const model_config *c) { return 2 * c->layers * c->kv_heads; }

static inline size_t page_bytes(const model_config *c) {
    return page_heads(c) * HEAD_PAGE_FLOATS(c->head_dim) * sizeof(float);
}

/* Launches the step, or records it if the stream records. */
bool step_launch(op_queue *q, const model *m, step_state *state, step_shape shape);

#endif
