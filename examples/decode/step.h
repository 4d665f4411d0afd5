/* One decode step: every sequence of the batch moves on by one token. */
#ifndef DECODE_STEP_H
#define DECODE_STEP_H

#include "model.h"

typedef struct {
    batch_state batch;
    tensor caches; /* each layer's keys, then its values */
    tensor turns;  /* the rotary table */
} step_state;

/* Launches the step for the first `rows` sequences, or records it if the stream records. */
bool step_launch(op_queue *q, const model *m, const step_state *state, uint32_t rows);

#endif
