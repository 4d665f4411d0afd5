/* QY (Denglin), whose libcurt has the CUDA runtime's names. No driver library is known. */
#include "cuda_shaped.h"

static const cuda_shaped_vendor qy = {
    .vendor = "qy",
    .plain_name = "QY GPU",
    .shapes = {{.prefix = "cuda", .attributes = CUDA_ATTRIBUTES}},
};

CUDA_SHAPED_PLUGIN(qy)
