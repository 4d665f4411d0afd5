/* T-Head PPU, through its CUDA shim or its own runtime. */
#include "cuda_shaped.h"

static const cuda_shaped_vendor ali = {
    .vendor = "ali",
    .plain_name = "T-Head PPU",
    .shapes = {{
                   .prefix = "cuda",
                   .driver_files = NAMES("libcuda.so.1", "libcuda.so"),
                   .driver_prefixes = NAMES("cu"),
                   .attributes = CUDA_ATTRIBUTES,
               },
               {
                   .prefix = "hggc",
                   .driver_files = NAMES("libhggc.so"),
                   .driver_prefixes = NAMES("hg"),
                   .attributes = CUDA_ATTRIBUTES,
               }},
};

CUDA_SHAPED_PLUGIN(ali)
