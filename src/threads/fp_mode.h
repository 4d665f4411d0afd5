/* A thread's floating-point mode: rounding, flushing of denormals, and which exceptions trap. It
 * travels with work, so that a result does not depend on the thread that computed it. */
#ifndef RT_FP_MODE_H
#define RT_FP_MODE_H

#include "base/compiler.h"

typedef uint32_t rt_fp_mode;

/* For work that does no arithmetic. Reading the mode takes some CPUs twenty cycles. */
#define RT_ANY_FP_MODE UINT32_MAX

#if defined(__x86_64__)
/* The control bits of MXCSR, and above them the x87's, which `long double` and fegetround use. */
enum { RT_MXCSR_FLAGS = 0x3f };

static inline rt_fp_mode rt_fp_mode_get(void) {
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & 0xffff & ~(uint32_t)RT_MXCSR_FLAGS) | (uint32_t)x87 << 16;
}

/* The x87's flags are cleared, because unmasking one that is raised would trap. */
static inline void rt_fp_mode_set(rt_fp_mode mode) {
    uint32_t sse;
    const uint16_t x87 = (uint16_t)(mode >> 16);
    __asm__ volatile("stmxcsr %0" : "=m"(sse));
    sse = (sse & RT_MXCSR_FLAGS) | (mode & 0xffff);
    __asm__ volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(sse), "m"(x87) : "memory");
}
#elif defined(__aarch64__)
static inline rt_fp_mode rt_fp_mode_get(void) {
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return (rt_fp_mode)fpcr;
}

static inline void rt_fp_mode_set(rt_fp_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}
#else
static inline rt_fp_mode rt_fp_mode_get(void) { return 0; }
static inline void rt_fp_mode_set(rt_fp_mode mode) { (void)mode; }
#endif

/* Setting is slow, so it is done only for a change. Returns the mode that the thread had. */
static inline rt_fp_mode rt_fp_mode_adopt(rt_fp_mode mode) {
    const rt_fp_mode own = rt_fp_mode_get();
    if (RT_UNLIKELY(own != mode)) {
        rt_fp_mode_set(mode);
    }
    return own;
}

#endif
