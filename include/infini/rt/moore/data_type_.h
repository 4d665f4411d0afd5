// Needs MUSA's headers.
#ifndef INFINI_RT_MOORE_DATA_TYPE_H
#define INFINI_RT_MOORE_DATA_TYPE_H

#include <musa_bf16.h>
#include <musa_fp16.h>

#include "../cxx/data_type.hpp"
#include "device_.h"

namespace infini::rt {

using cuda_bfloat16 = __mt_bfloat16;
using cuda_bfloat162 = __mt_bfloat162;

INFINI_RT_MAP_TYPE(kMoore, kFloat16, half);
INFINI_RT_MAP_TYPE(kMoore, kBFloat16, __mt_bfloat16);

} // namespace infini::rt

#endif
