/* NVIDIA's own runtime, never installed: it lets an NVIDIA GPU run the code that the other vendors
 * share. Its error codes and launch lists are left unstated, so that finding them out runs too. */
#include "cuda_shaped.h"

static const library_search toolkit = {
    .files = NAMES("libcudart.so", "libcudart.so.13", "libcudart.so.12"),
    .variables = NAMES("CUDA_HOME", "CUDA_PATH"),
    .default_roots = NAMES("/usr/local/cuda"),
};

const cuda_shaped_vendor this_vendor = {
    .vendor = "nvidia",
    .plain_name = "NVIDIA GPU",
    .search = &toolkit,
    .shapes = {{
        .prefix = "cuda",
        .driver_files = NAMES("libcuda.so.1"),
        .driver_prefixes = NAMES("cu"),
        .attributes = CUDA_ATTRIBUTES,
        .updates_graphs = true,
        .captures_copies_between_devices = true,
    }},
};
