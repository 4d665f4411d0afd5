// Needs MACA's headers.
#ifndef INFINI_RT_METAX_DATA_TYPE_H
#define INFINI_RT_METAX_DATA_TYPE_H

#include <common/maca_bfloat16.h>
#include <common/maca_fp16.h>
#include <mcr/mc_runtime.h>

#include "../cxx/data_type.hpp"
#include "device_.h"

namespace infini::rt {

using cuda_bfloat16 = __maca_bfloat16;
using cuda_bfloat162 = maca_bfloat162;

INFINI_RT_MAP_TYPE(kMetax, kFloat16, __half);
INFINI_RT_MAP_TYPE(kMetax, kBFloat16, __maca_bfloat16);

} // namespace infini::rt

#endif
