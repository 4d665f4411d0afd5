/* Iluvatar CoreX, whose libraries have NVIDIA's names. */
#include "cuda_shaped.h"

const cuda_shaped_vendor this_vendor = {
    .vendor = "iluvatar",
    .plain_name = "Iluvatar GPU",
    .shapes = {{
        .prefix = "cuda",
        .driver_files = NAMES("libcuda.so.1"),
        .driver_prefixes = NAMES("cu", "ixdrv"),
        .attributes = CUDA_ATTRIBUTES,
    }},
};
