// Needs DTK's CUDA headers.
#ifndef INFINI_RT_HYGON_DATA_TYPE_H
#define INFINI_RT_HYGON_DATA_TYPE_H

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../cxx/data_type.hpp"
#include "device_.h"

namespace infini::rt {

using cuda_bfloat16 = __nv_bfloat16;
using cuda_bfloat162 = __nv_bfloat162;

INFINI_RT_MAP_TYPE(kHygon, kFloat16, __half);
INFINI_RT_MAP_TYPE(kHygon, kBFloat16, __nv_bfloat16);

} // namespace infini::rt

#endif
