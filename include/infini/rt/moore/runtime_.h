// Needs MUSA's headers, but none of its libraries.
#ifndef INFINI_RT_MOORE_RUNTIME_H
#define INFINI_RT_MOORE_RUNTIME_H

#include <musa_runtime.h>

#include "../cxx/runtime.hpp"
#include "device_.h"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kMoore>
    : detail::FixedRuntime<Device::Type::kMoore, musaStream_t> {};

#endif
