/* A Llama or Mixtral model's weights, in the current device's memory and in the types that they
 * came in. */
#ifndef DECODE_MODEL_H
#define DECODE_MODEL_H

#include "config.h"
#include "ops.h"
#include "region.h"

typedef struct {
    matrix gate, up, down;
} mlp_weights;

typedef struct {
    matrix attention_norm, query, key, value, output;
    matrix mlp_norm, router;
    mlp_weights *mlps; /* one for each expert, or one in all */
} layer_weights;

typedef struct model {
    model_config config;
    matrix embedding, norm, head;
    layer_weights *layers;
    region memory;       /* all the matrices, one after another */
    size_t stored_bytes; /* of the weights as they came, with no padding */

    /* Fills the matrices from where they first came. It wakes a model whose memory was released. */
    bool (*read_weights)(struct model *m);
    const char *folder;
} model;

/* `read` finds the tensor of that name and of the matrix's shape, and sets the matrix's type.
 * Unless `values` is NULL it also gives the elements, row by row, for free(). */
typedef struct {
    bool (*read)(void *state, const char *name, matrix *m, void **values);
    void *state;
    char prefix[64];     /* of the names that are being read */
    char *memory;        /* where the matrices go; NULL while they are only measured */
    size_t used, stored; /* their bytes so far, with padding and without */
} weight_source;

/* Lays `values` out in panels, in the matrix's memory. They are given row by row. */
bool matrix_upload(matrix m, const void *values);

/* These three leave the model for model_free, even when they fail. */
/* Reads the weights that the model's config calls for. */
bool model_fill(model *m, weight_source *source);
/* From a Hugging Face folder, whose name must outlive the model. */
bool model_load(model *m, const char *folder);
/* The same pseudo-random weights on every run. */
bool model_seed(model *m, model_config config);
void model_free(model *m);

#endif
