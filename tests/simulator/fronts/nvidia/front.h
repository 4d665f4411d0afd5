/* NVIDIA's libcuda.so.1. Each function is defined under its name in cuda.h, whose macros give the
 * versioned symbol and whose prototypes check the signature. */
#ifndef TESTS_SIMULATOR_NVIDIA_FRONT_H
#define TESTS_SIMULATOR_NVIDIA_FRONT_H

#include <string.h>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "core/sim.h"

/* Defines a call whose result is that of `action`. */
#define CALL(name, parameters, rules, action)                                                      \
    SIM_EXPORT CUresult name parameters {                                                          \
        SIM_RUN(status, rules, action);                                                            \
        return (CUresult)status;                                                                   \
    }

CUcontext context_of(int device);
int device_of(CUcontext context); /* -1 if it is none of ours */

#endif
