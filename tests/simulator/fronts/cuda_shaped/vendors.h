/* What sets apart the runtimes that follow CUDA's. The build defines one SHAPE_*. Where a vendor's
 * number is not known, CUDA's stands in; an attribute whose id is not known is refused. */
#ifndef TESTS_SIMULATOR_VENDORS_H
#define TESTS_SIMULATOR_VENDORS_H

/* PREFIX             of the runtime's names
 * DRIVER             of the driver's; without it the runtime has the module calls itself
 * ATTRIBUTE_IDS      processors, warp size, major, minor, threads per block, shared bytes
 * HIP                HIP's own calls, the rules of hip_rules.h, and a SetDevice that
 *                    initialises nothing
 * METAX_CODES        the errors beyond CUDA's in MetaX's mcError_t, as a public Cython binding
 *                    of it lists them
 * MOST_EXECUTABLES   that may live in a process
 * HOST_FLAGS         MallocHost takes flags
 * SHORT_INSTANTIATE  GraphInstantiate takes three arguments, and GraphExecUpdate too */
#if defined(SHAPE_amd)
#define PREFIX hip
#define CARD "AMD GPU"
#define ATTRIBUTE_IDS 63, 87, 23, 61, 56, 74
#define HIP
#define LONG_UPDATE
#elif defined(SHAPE_hygon)
#define PREFIX hip
#define CARD "Hygon DCU"
#define ATTRIBUTE_IDS 32, 27, 36, 37, -1, 25
#define HIP
#elif defined(SHAPE_metax)
#define PREFIX mc
#define CARD "MetaX GPU"
#define ATTRIBUTE_IDS 16, 9, 21, 22, 0, 7
#define HOST_FLAGS
#define METAX_CODES
#elif defined(SHAPE_mars)
#define PREFIX hc
#define CARD "Mars GPU"
#define ATTRIBUTE_IDS 16, 9, 21, 22, 0, 7
#define HOST_FLAGS
#elif defined(SHAPE_moore)
#define PREFIX musa
#define DRIVER mu
#define CARD "Moore Threads GPU"
#define SHORT_INSTANTIATE
#define MOST_EXECUTABLES 2048 /* as found in sgl-project/sglang pull request 27537 */
#elif defined(SHAPE_hggc)
#define PREFIX hggc
#define DRIVER hg
#define CARD "PPU-ZW810E"
#else /* Iluvatar, QY, and the CUDA shims of Hygon and T-Head */
#define PREFIX cuda
#define DRIVER cu
#define CARD "GPU with CUDA's names"
#endif

#ifndef MOST_EXECUTABLES
#define MOST_EXECUTABLES SIZE_MAX
#endif

#ifndef ATTRIBUTE_IDS
#define ATTRIBUTE_IDS 16, 10, 75, 76, 1, 8
#endif

#endif
