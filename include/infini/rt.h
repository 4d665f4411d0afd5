/* libinfinirt: memory, copies, streams, events and graphs for every device.
 *
 * Rules for every call:
 * - It is thread-safe, initialises what it needs, and never prints, aborts or exits.
 * - A failure returns a specific status and leaves a text for infinirtGetLastErrorMessage.
 * - It goes to the device that owns its handle or allocation. The thread's current device decides
 *   only for new objects, the NULL stream and streams that this library did not make.
 * - Unknown flags and stale handles are refused.
 * - A struct that the library fills starts with `struct_size`, which the caller sets first.
 * - Where a header says nothing, the call behaves as the CUDA runtime's call of that name. */
#ifndef INFINI_RT_H
#define INFINI_RT_H

#include "rt/c_api.h"
#include "rt/calls.h"

/* From C++17 on, also InfiniRT's infini::rt, as a header-only layer over the C calls. */
#if defined(__cplusplus) && __cplusplus >= 201703L
extern "C++" {
#include "rt/cpu/runtime_.h"
#include "rt/cxx/operation.hpp"
#if defined(ENABLE_NVIDIA_API) || defined(WITH_NVIDIA)
#include "rt/cxx/nvidia.hpp"
#endif
}
#endif

#endif
