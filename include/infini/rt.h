/* libinfinirt: memory, copies, streams, events and graphs for every device.
 *
 * Rules for every call:
 * - It is thread-safe and initialises what it needs. It never aborts or exits, and prints only a
 *   log that was asked for.
 * - A failure returns a specific status and leaves a text for infinirtGetLastErrorMessage.
 * - It goes to the device that owns its handle or allocation. The thread's current device decides
 *   only for new objects, the NULL stream and streams that this library did not make.
 * - Unknown flags, and handles that have been destroyed, are refused. "Refused" always means that
 *   the call returns a failure.
 * - If the library fills in a struct that starts with `struct_size`, the caller first sets that
 *   field to the size of the struct.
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
