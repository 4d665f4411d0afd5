// Needs MACA's headers, but none of its libraries.
#ifndef INFINI_RT_METAX_RUNTIME_H
#define INFINI_RT_METAX_RUNTIME_H

#include <mcr/mc_runtime.h>

#include "../cxx/runtime.hpp"
#include "device_.h"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kMetax>
    : detail::FixedRuntime<Device::Type::kMetax, mcStream_t> {};

#endif
