/* One pass through the model: a chunk of the prompts, or one new token for each sequence. */
#ifndef DECODE_STEP_H
#define DECODE_STEP_H

#include "model.h"

typedef struct {
    batch_state batch;
    tensor caches; /* each layer's keys, then its values */
    tensor turns;  /* the rotary table */
} step_state;

/* All that a step's launches depend on: steps of one shape can share a recording. */
typedef struct {
    uint32_t sequences; /* the first ones of the batch */
    uint32_t chunk; /* tokens of each that are known and only fill the caches; 0 to predict one */
} step_shape;

/* Launches the step, or records it if the stream records. */
bool step_launch(op_queue *q, const model *m, const step_state *state, step_shape shape);

#endif
