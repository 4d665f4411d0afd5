/* Reading the clock is most of what an event costs, so where it can, a trace reads the processor's
 * counter, and turns ticks into CLOCK_MONOTONIC only when it is written. */
#ifndef RT_TRACE_CLOCK_H
#define RT_TRACE_CLOCK_H

#include <stdbool.h>

#include "base/clock.h"
#include "base/compiler.h"

extern bool rt_trace_counts_cycles RT_HIDDEN;

static inline uint64_t rt_trace_ticks(void) {
#if defined(__x86_64__)
    if (RT_LIKELY(rt_trace_counts_cycles)) {
        return __builtin_ia32_rdtsc();
    }
#endif
    return rt_now_ns();
}

void rt_trace_clock_start(void);
/* Measures the rate since the start, for rt_trace_ticks_to_ns. */
void rt_trace_clock_calibrate(void);
uint64_t rt_trace_ticks_to_ns(uint64_t ticks);

#endif
