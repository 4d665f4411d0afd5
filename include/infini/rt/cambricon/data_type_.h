// Needs Neuware's headers.
#ifndef INFINI_RT_CAMBRICON_DATA_TYPE_H
#define INFINI_RT_CAMBRICON_DATA_TYPE_H

#include <bang_bf16.h>
#include <bang_fp16.h>

#include "../cxx/data_type.hpp"
#include "device_.h"

namespace infini::rt {

INFINI_RT_MAP_TYPE(kCambricon, kFloat16, __half);
INFINI_RT_MAP_TYPE(kCambricon, kBFloat16, __bang_bfloat16);

} // namespace infini::rt

#endif
