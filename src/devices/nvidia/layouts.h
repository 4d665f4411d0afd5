/* Where a kernel's parameters lie in a C struct of them, worked out from where the driver has them.
 *
 * The driver aligns parameters within a block that is itself aligned only to 16 bytes on most
 * devices. A parameter that is aligned to more, as every tensor map is, therefore lies elsewhere
 * than in a C struct, and so do those after it. The driver tells offsets and sizes, but no
 * alignments. Nothing here calls it. */
#ifndef NVIDIA_LAYOUTS_H
#define NVIDIA_LAYOUTS_H

#include <stdbool.h>
#include <stddef.h>

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_ALIGNMENT = 64 /* at least */ };

typedef struct {
    size_t offset, size;
} parameter;

/* Whether a parameter of this size can be aligned to more than 16 bytes. */
static inline bool may_be_shifted(size_t size) { return size % 32 == 0; }

typedef enum { NO_LAYOUT, ONE_LAYOUT, SEVERAL_LAYOUTS } layout_count;

/* Tries every choice of alignments that gives the driver's offsets and a struct of `struct_size`
 * bytes, with or without its trailing padding. If all agree, their offsets are the first `count` of
 * `offsets`, which has room for twice as many. `skew` is the device's parameter_skew. */
layout_count find_struct_layout(const parameter *parameters, size_t count, int skew,
                                size_t struct_size, size_t *offsets);

/* For drivers that cannot describe parameters: false if no kernel of this image, which is followed
 * by a 0, can take a tensor map. */
bool image_may_take_tensor_maps(const char *image, size_t size);

#endif
