// Needs the PPU SDK's CUDA headers, but none of its libraries.
#ifndef INFINI_RT_THEAD_RUNTIME_H
#define INFINI_RT_THEAD_RUNTIME_H

#include <cuda_runtime.h>

#include "../cxx/runtime.hpp"
#include "device_.h"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kThead>
    : detail::FixedRuntime<Device::Type::kThead, cudaStream_t> {};

#endif
