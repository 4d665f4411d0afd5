/* MetaX MACA. */
#include "cuda_shaped.h"

static const cuda_shaped_vendor metax = {
    .vendor = "metax",
    .plain_name = "MetaX GPU",
    .shapes = {{.prefix = "mc", .attributes = METAX_ATTRIBUTES, .other_out_of_memory = 10007}},
};

CUDA_SHAPED_PLUGIN(metax)
