/* Moore Threads MUSA. */
#include "cuda_shaped.h"

static const cuda_shaped_vendor moore = {
    .vendor = "moore",
    .plain_name = "Moore Threads GPU",
    .shapes = {{
        .prefix = "musa",
        .driver_files = NAMES("libmusa.so.1", "libmusa.so.4", "libmusa.so"),
        .driver_prefixes = NAMES("mu"),
        .attributes = CUDA_ATTRIBUTES,
    }},
};

CUDA_SHAPED_PLUGIN(moore)
