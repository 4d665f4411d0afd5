/* T-Head PPU, through its CUDA shim or its own runtime. */
#include "cuda_shaped.h"

const cuda_shaped_vendor this_vendor = {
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
