/* Every C call, without the C++ layer that <infini/rt.h> adds. */
#ifndef INFINI_RT_C_API_H
#define INFINI_RT_C_API_H

#include "bridge.h"
#include "capture.h"
#include "copy.h"
#include "device.h"
#include "diagnostics.h"
#include "kernel.h"
#include "memory.h"
#include "stream.h"

#endif
