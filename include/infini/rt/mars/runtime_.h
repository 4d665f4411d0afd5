// Needs HPCC's headers, but none of its libraries.
#ifndef INFINI_RT_MARS_RUNTIME_H
#define INFINI_RT_MARS_RUNTIME_H

#include <hcr/hc_runtime.h>

#include "../cxx/runtime.hpp"
#include "device_.h"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kMars>
    : detail::FixedRuntime<Device::Type::kMars, hcStream_t> {};

#endif
