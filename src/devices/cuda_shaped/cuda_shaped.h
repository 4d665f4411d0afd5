/* Runtimes that are the CUDA runtime under another prefix. A vendor's file holds only its facts. */
#ifndef CUDA_SHAPED_H
#define CUDA_SHAPED_H

#include "adapter/adapter.h"

#define CUDA_ATTRIBUTES                                                                            \
    { ATTRIBUTE(16), ATTRIBUTE(10), ATTRIBUTE(1), ATTRIBUTE(8), ATTRIBUTE(75), ATTRIBUTE(76) }
#define METAX_ATTRIBUTES                                                                           \
    { ATTRIBUTE(16), ATTRIBUTE(9), ATTRIBUTE(0), ATTRIBUTE(7), ATTRIBUTE(21), ATTRIBUTE(22) }

/* The marker that ends a launch's list of arguments. */
enum { CUDA_LIST_END = 0, HIP_LIST_END = 3 };
typedef enum { ENDS_UNKNOWN, ENDS_AS_CUDA, ENDS_AS_HIP } launch_list_end;

/* Questions for hipPointerGetAttribute, and HIP 6's answer for pinned memory. */
enum { HIP_POINTER_PLACE = 2, HIP_POINTER_DEVICE = 9, HIP_ON_HOST = 1 };

typedef struct {
    const char *prefix;
    /* Where modules are: NULL for this library and prefix. */
    const char *const *driver_files, *const *driver_prefixes;
    attribute_ids attributes; /* used only if they give a plausible warp size */
    /* Its header numbers errors as CUDA's does. Otherwise the library is asked. */
    bool has_cuda_codes;
    /* It is HIP, or sits on it. HIP has its own rules for captures, and its own use of two codes.
     */
    bool is_hip;
    /* The calls that describe a stream, a capture and an address are those of AMD's header. */
    bool has_hip_queries;
    bool shares_memory;      /* its Ipc calls are known to have CUDA's arguments */
    size_t most_executables; /* in a process; 0 if no limit is known */
    launch_list_end launch_end;
    /* Its GraphExecUpdate is known, to leave earlier launches alone, and to refuse a graph with
     * other edges. */
    bool updates_graphs;
    bool set_device_is_lazy, captures_copies_between_devices; /* as in runtime_facts */
} cuda_shape;

typedef struct {
    const char *vendor, *plain_name;
    const library_search *search; /* NULL for the vendor's own */
    cuda_shape shapes[2];         /* the first whose prefix the library exports is used */
} cuda_shaped_vendor;

/* Defined by the vendor's file. */
extern const cuda_shaped_vendor this_vendor PLUGIN_LOCAL;

#endif
