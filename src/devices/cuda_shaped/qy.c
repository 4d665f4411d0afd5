/* QY (Denglin), whose libcurt has the CUDA runtime's names. No driver library is known. */
#include "cuda_shaped.h"

const cuda_shaped_vendor this_vendor = {
    .vendor = "qy",
    .plain_name = "QY GPU",
    .shapes = {{.prefix = "cuda", .attributes = CUDA_ATTRIBUTES}},
};
