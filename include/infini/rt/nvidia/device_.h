#ifndef INFINI_RT_NVIDIA_DEVICE_H
#define INFINI_RT_NVIDIA_DEVICE_H

#include "../cxx/device.hpp"

namespace infini::rt {
INFINI_RT_ENABLE_DEVICE(kNvidia);
} // namespace infini::rt

#endif
