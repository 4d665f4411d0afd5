// Needs the CUDA toolkit's headers.
#ifndef INFINI_RT_NVIDIA_DATA_TYPE_H
#define INFINI_RT_NVIDIA_DATA_TYPE_H

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../cxx/data_type.hpp"
#include "device_.h"

namespace infini::rt {

using cuda_bfloat16 = __nv_bfloat16;
using cuda_bfloat162 = __nv_bfloat162;

template <>
struct TypeMap<Device::Type::kNvidia, DataType::kFloat16> {
    using type = __half;
};
template <>
struct TypeMap<Device::Type::kNvidia, DataType::kBFloat16> {
    using type = cuda_bfloat16;
};

} // namespace infini::rt

#endif
