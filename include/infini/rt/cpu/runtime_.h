#ifndef INFINI_RT_CPU_RUNTIME_H
#define INFINI_RT_CPU_RUNTIME_H

#include "../cxx/runtime.hpp"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kCpu>
    : detail::FixedRuntime<Device::Type::kCpu, void *> {};

#endif
