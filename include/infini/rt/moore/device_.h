#ifndef INFINI_RT_MOORE_DEVICE_H
#define INFINI_RT_MOORE_DEVICE_H

#include "../cxx/switches.hpp"

template <>
struct infini::rt::detail::Included<infini::rt::Device::Type::kMoore> : std::true_type {};

#endif
