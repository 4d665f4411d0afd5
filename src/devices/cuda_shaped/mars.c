/* Mars HPCC: MetaX's API under another prefix, and a device type of its own. */
#include "cuda_shaped.h"

const cuda_shaped_vendor this_vendor = {
    .vendor = "mars",
    .plain_name = "Mars GPU",
    .shapes = {{.prefix = "hc", .attributes = METAX_ATTRIBUTES}},
};
