// Needs DTK's CUDA headers, but none of its libraries.
#ifndef INFINI_RT_HYGON_RUNTIME_H
#define INFINI_RT_HYGON_RUNTIME_H

#include <cuda_runtime.h>

#include "../cxx/runtime.hpp"
#include "device_.h"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kHygon>
    : detail::FixedRuntime<Device::Type::kHygon, cudaStream_t> {};

#endif
