/* Iluvatar CoreX, whose libraries have NVIDIA's names. */
#include "cuda_shaped.h"

static const cuda_shaped_vendor iluvatar = {
    .vendor = "iluvatar",
    .plain_name = "Iluvatar GPU",
    .shapes = {{
        .prefix = "cuda",
        .driver_files = NAMES("libcuda.so.1"),
        .driver_prefixes = NAMES("cu", "ixdrv"),
        .attributes = CUDA_ATTRIBUTES,
    }},
};

CUDA_SHAPED_PLUGIN(iluvatar)
