/* Moore Threads MUSA. */
#include "cuda_shaped.h"

const cuda_shaped_vendor this_vendor = {
    .vendor = "moore",
    .plain_name = "Moore Threads GPU",
    .shapes = {{
        .prefix = "musa",
        .driver_files = NAMES("libmusa.so.1", "libmusa.so.4", "libmusa.so"),
        .driver_prefixes = NAMES("mu"),
        .attributes = CUDA_ATTRIBUTES,
        .shares_memory = true,
        .most_executables = 2048,
    }},
};
