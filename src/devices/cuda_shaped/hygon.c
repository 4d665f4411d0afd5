/* Hygon DCU, through its HIP or its CUDA shim. Its HIP has attribute ids of its own. */
#include "cuda_shaped.h"

const cuda_shaped_vendor this_vendor = {
    .vendor = "hygon",
    .plain_name = "Hygon DCU",
    .shapes = {{
                   .prefix = "cuda",
                   .driver_files = NAMES("libcuda.so.1", "libcuda.so"),
                   .driver_prefixes = NAMES("cu"),
                   .attributes = CUDA_ATTRIBUTES,
                   .is_hip = true,
               },
               {
                   .prefix = "hip",
                   .attributes = {.processors = ATTRIBUTE(32),
                                  .warp_size = ATTRIBUTE(27),
                                  .max_shared_bytes = ATTRIBUTE(25),
                                  .major = ATTRIBUTE(36),
                                  .minor = ATTRIBUTE(37)},
                   .is_hip = true,
               }},
};
