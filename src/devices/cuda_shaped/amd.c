/* AMD HIP. Its graphs are never updated: hipGraphExecUpdate accepts a graph with other edges and
 * keeps the old ones, and each update leaks device memory. */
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
        .is_hip = true,
        .shares_memory = true,
        .has_hip_queries = true,
        .captures_copies_between_devices = true,
        .set_device_is_lazy = true,
    }},
};
