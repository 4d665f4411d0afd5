/* AMD HIP. */
#include "cuda_shaped.h"

const cuda_shaped_vendor this_vendor = {
    .vendor = "amd",
    .plain_name = "AMD GPU",
    .shapes = {{
        .prefix = "hip",
        .attributes = {ATTRIBUTE(63), ATTRIBUTE(87), ATTRIBUTE(56), ATTRIBUTE(74), ATTRIBUTE(23),
                       ATTRIBUTE(61)},
        .has_cuda_codes = true,
        .launch_end = ENDS_AS_HIP,
        .updates_graphs = true,
        .set_device_is_lazy = true,
    }},
};
