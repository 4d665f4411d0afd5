// Needs the CUDA toolkit's headers, but none of its libraries.
#ifndef INFINI_RT_NVIDIA_RUNTIME_H
#define INFINI_RT_NVIDIA_RUNTIME_H

#include <cuda_runtime.h>

#include "../cxx/nvidia.hpp"
#include "device_.h"

#endif
