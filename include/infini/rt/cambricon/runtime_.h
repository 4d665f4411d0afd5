// Needs Neuware's headers, but none of its libraries.
#ifndef INFINI_RT_CAMBRICON_RUNTIME_H
#define INFINI_RT_CAMBRICON_RUNTIME_H

#include <cnrt.h>

#include "../cxx/runtime.hpp"
#include "device_.h"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kCambricon>
    : detail::FixedRuntime<Device::Type::kCambricon, cnrtQueue_t> {};

#endif
