/* NVTX ranges, for profilers such as Nsight Systems. */
#ifndef RT_NVTX_H
#define RT_NVTX_H

#include "base/compiler.h"

typedef struct {
    int (*push)(const char *name);
    int (*pop)(void);
} rt_nvtx_ranges;

/* Both members are set if a profiler is attached, and neither otherwise. */
rt_nvtx_ranges rt_nvtx_attach(void);

#endif
