// Needs HPCC's headers.
#ifndef INFINI_RT_MARS_DATA_TYPE_H
#define INFINI_RT_MARS_DATA_TYPE_H

#include <common/hpcc_bfloat16.h>
#include <common/hpcc_fp16.h>
#include <hcr/hc_runtime.h>

#include "../cxx/data_type.hpp"
#include "device_.h"

namespace infini::rt {

using cuda_bfloat16 = __hpcc_bfloat16;
using cuda_bfloat162 = __hpcc_bfloat162;

INFINI_RT_MAP_TYPE(kMars, kFloat16, __half);
INFINI_RT_MAP_TYPE(kMars, kBFloat16, __hpcc_bfloat16);

} // namespace infini::rt

#endif
