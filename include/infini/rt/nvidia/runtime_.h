// Needs the CUDA toolkit's headers, but none of its libraries.
#ifndef INFINI_RT_NVIDIA_RUNTIME_H
#define INFINI_RT_NVIDIA_RUNTIME_H

#include <cuda_runtime.h>

#include "../cxx/runtime.hpp"
#include "device_.h"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kNvidia>
    : detail::FixedRuntime<Device::Type::kNvidia, cudaStream_t> {};

#endif
