/* Mars HPCC: MetaX's API under another prefix, and a device type of its own. */
#include "cuda_shaped.h"

static const cuda_shaped_vendor mars = {
    .vendor = "mars",
    .plain_name = "Mars GPU",
    .shapes = {{.prefix = "hc", .attributes = METAX_ATTRIBUTES}},
};

CUDA_SHAPED_PLUGIN(mars)
