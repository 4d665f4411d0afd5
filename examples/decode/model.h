/* A Llama or Mixtral model's weights, in the current device's memory and in the types that they
 * came in. */
#ifndef DECODE_MODEL_H
#define DECODE_MODEL_H

#include "config.h"
#include "ops.h"

typedef struct {
    matrix gate, up, down;
} mlp_weights;

typedef struct {
    matrix attention_norm, query, key, value, output;
    matrix mlp_norm, router;
    mlp_weights *mlps; /* one for each expert, or one in all */
} layer_weights;

typedef struct {
    model_config config;
    matrix embedding, norm, head;
    layer_weights *layers;
    size_t stored_bytes; /* of the weights as they came, with no padding */
} model;

/* `read` returns the tensor of that name and shape, row by row, for free(). */
typedef struct {
    void *(*read)(void *state, const char *name, uint32_t rows, uint32_t width, dtype *type);
    void *state;
    char prefix[64]; /* of the names that are being read */
    size_t bytes;    /* read so far */
} weight_source;

/* Lays `values` out in panels, in new memory for infinirtFree. They are given row by row. */
bool matrix_upload(matrix *m, const void *values);

/* These three leave the model for model_free, even when they fail. */
/* Reads the weights that the model's config calls for. */
bool model_fill(model *m, weight_source *source);
/* From a Hugging Face folder. */
bool model_load(model *m, const char *folder);
/* The same pseudo-random weights on every run. */
bool model_seed(model *m, model_config config);
void model_free(model *m);

#endif
