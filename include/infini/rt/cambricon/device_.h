#ifndef INFINI_RT_CAMBRICON_DEVICE_H
#define INFINI_RT_CAMBRICON_DEVICE_H

#include "../cxx/switches.hpp"

template <>
struct infini::rt::detail::Included<infini::rt::Device::Type::kCambricon> : std::true_type {};

#endif
