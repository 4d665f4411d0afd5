// Needs CANN's headers. Ascend's element types are TypeMap's defaults.
#ifndef INFINI_RT_ASCEND_DATA_TYPE_H
#define INFINI_RT_ASCEND_DATA_TYPE_H

#include <acl/acl.h>

#include "../cxx/data_type.hpp"
#include "device_.h"

namespace infini::rt::ascend {

constexpr aclDataType ToAclDtype(DataType type) {
    constexpr aclDataType kTypes[] = {ACL_INT8,    ACL_INT16,  ACL_INT32,  ACL_INT64,
                                      ACL_UINT8,   ACL_UINT16, ACL_UINT32, ACL_UINT64,
                                      ACL_FLOAT16, ACL_BF16,   ACL_FLOAT,  ACL_DOUBLE};
    const auto index = static_cast<std::uint8_t>(type);
    return index < std::size(kTypes) ? kTypes[index] : ACL_DT_UNDEFINED;
}

constexpr bool IsIntegerDtype(DataType type) {
    return type >= DataType::kInt8 && type <= DataType::kUInt64;
}

} // namespace infini::rt::ascend

#endif
