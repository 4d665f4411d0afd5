/* MetaX MACA. */
#include "cuda_shaped.h"

const cuda_shaped_vendor this_vendor = {
    .vendor = "metax",
    .plain_name = "MetaX GPU",
    .shapes = {{.prefix = "mc", .attributes = METAX_ATTRIBUTES, .shares_memory = true}},
};
