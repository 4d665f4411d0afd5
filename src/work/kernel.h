/* Modules, and the kernels that keep them loaded. */
#ifndef RT_KERNEL_H
#define RT_KERNEL_H

#include "runtime/deferred.h"

typedef struct {
    rt_object object;
    rt_device *device;
    void *native;
    rt_deferred unloading;
    _Alignas(16) char image[];
} rt_module;

typedef struct {
    rt_object object;
    rt_device *device;
    void *native;
    rt_module *module; /* NULL on the CPU */
    char name[];
} rt_kernel;

#endif
