/* A Llama or Mixtral model's weights, as float32 in the current device's memory. */
#ifndef DECODE_MODEL_H
#define DECODE_MODEL_H

#include "config.h"
#include "ops.h"

typedef struct {
    tensor gate, up, down;
} mlp_weights;

typedef struct {
    tensor attention_norm, query, key, value, output;
    tensor mlp_norm, router;
    mlp_weights *mlps; /* one for each expert, or one in all */
} layer_weights;

typedef struct {
    model_config config;
    tensor embedding, norm, head;
    layer_weights *layers;
} model;

/* `read` returns the tensor of that name and shape, for free(). */
typedef struct {
    float *(*read)(void *state, const char *name, uint32_t rows, uint32_t width);
    void *state;
    char prefix[64]; /* of the names that are being read */
} weight_source;

/* These three leave the model for model_free, even when they fail. */
/* Reads the weights that the model's config calls for. */
bool model_fill(model *m, weight_source *source);
/* From a Hugging Face folder. */
bool model_load(model *m, const char *folder);
/* The same pseudo-random weights on every run. */
bool model_seed(model *m, model_config config);
void model_free(model *m);

#endif
