// Needs CANN's headers, but none of its libraries.
#ifndef INFINI_RT_ASCEND_RUNTIME_H
#define INFINI_RT_ASCEND_RUNTIME_H

#include <acl/acl.h>

#include "../cxx/runtime.hpp"
#include "device_.h"

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kAscend>
    : detail::FixedRuntime<Device::Type::kAscend, aclrtStream> {};

#endif
