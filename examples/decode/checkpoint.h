/* The tensors in a folder's model.safetensors, or in the shards that its index names. */
#ifndef DECODE_CHECKPOINT_H
#define DECODE_CHECKPOINT_H

#include <stdbool.h>
#include <stdint.h>

#include "panel.h"

typedef struct checkpoint checkpoint;

/* Reads and checks the headers. `folder` must outlive the checkpoint. */
checkpoint *checkpoint_open(const char *folder);
void checkpoint_close(checkpoint *c);

bool checkpoint_has(const checkpoint *c, const char *name);
/* The tensor must have this shape; a vector is one row. */
bool checkpoint_type(const checkpoint *c, const char *name, uint32_t rows, uint32_t width,
                     dtype *type);
/* The same, and the tensor as it is stored, for free(). */
void *checkpoint_read(checkpoint *c, const char *name, uint32_t rows, uint32_t width, dtype *type);
/* Fails if a tensor was never read: a bias, say, which the result would silently lack. */
bool checkpoint_all_read(const checkpoint *c);

#endif
