/* Finding, choosing and describing devices. */
#ifndef INFINI_RT_DEVICE_H
#define INFINI_RT_DEVICE_H

#include "types.h"

/* What the device itself offers. The pool, fills, peer copies and the bridge work everywhere. */
enum {
    INFINIRT_CAP_CAPTURE = 1 << 0,         /* stream capture (on the CPU: non-blocking streams) */
    INFINIRT_CAP_GRAPH_UPDATE = 1 << 1,    /* native executables are updated in place */
    INFINIRT_CAP_HOST_FUNC = 1 << 2,       /* host functions are queued; else the call waits */
    INFINIRT_CAP_MODULES = 1 << 3,         /* infinirtModuleLoad */
    INFINIRT_CAP_EVENT_TIMING = 1 << 4,    /* infinirtEventElapsedTime */
    INFINIRT_CAP_QUERY = 1 << 5,           /* stream and event queries; else they wait */
    INFINIRT_CAP_STREAM_PRIORITY = 1 << 6, /* priorities have an effect */
    INFINIRT_CAP_HOST_REGISTER = 1 << 7,   /* infinirtHostRegister pins memory */
    INFINIRT_CAP_VIRTUAL_MEMORY = 1 << 8,  /* the pool and arenas grow in place */
    INFINIRT_CAP_HOST_ACCESS = 1 << 9,     /* the host may dereference device pointers */
    INFINIRT_CAP_NON_BLOCKING = 1 << 10,   /* non-blocking streams ignore the NULL stream */
    INFINIRT_CAP_GRAPH_PATCH = 1 << 11,    /* single operations are replaced in a native graph */
    INFINIRT_CAP_GRAPH_LOOPS = 1 << 12     /* a native graph loops with no help from the host */
};

/* A number that the vendor does not give is 0. */
typedef struct {
    size_t struct_size;
    char name[256];
    uint64_t capabilities; /* INFINIRT_CAP_* */
    size_t total_bytes;
    size_t map_granularity; /* of virtual memory */
    uint32_t processor_count, warp_size, max_threads_per_block, max_shared_bytes;
    int32_t architecture_major, architecture_minor;
    int32_t least_priority, greatest_priority; /* a lower number is more urgent */
} infinirtDeviceProperties_t;

/* The strings live as long as the process. */
typedef struct {
    size_t struct_size;
    const char *name; /* as in INFINI_RT_DEVICES */
    int device_count;
    const char *reason;     /* why there are no devices; "" if there are some */
    const char *search_log; /* one line for each path tried, with what came of it */
} infinirtDeviceTypeInfo_t;

/* Optional and repeatable. */
INFINIRT_API infiniStatus_t infinirtInit(void);

/* Writes exactly 11 counts, for types 0 to 10. A missing or broken plugin counts as 0. */
INFINIRT_API infiniStatus_t infinirtGetAllDeviceCount(int *counts);
INFINIRT_API infiniStatus_t infinirtGetDeviceCount(infiniDevice_t type, int *count);

/* Lists every known type and every plugin found, in ascending order, without opening any. Writes at
 * most `capacity` types and sets `count` to how many there are. */
INFINIRT_API infiniStatus_t infinirtGetDeviceTypes(infiniDevice_t *types, size_t capacity,
                                                   size_t *count);
/* Case and surrounding spaces are ignored. */
INFINIRT_API infiniStatus_t infinirtGetDeviceTypeByName(const char *name, infiniDevice_t *type);
/* Opens the type's plugin, but none of its devices. */
INFINIRT_API infiniStatus_t infinirtGetDeviceTypeInfo(infiniDevice_t type,
                                                      infinirtDeviceTypeInfo_t *info);

/* Sets this thread's device (CPU 0 at first) and leaves a GPU's primary context current. A failure
 * changes nothing. Every other call leaves the vendor's current context as it found it. */
INFINIRT_API infiniStatus_t infinirtSetDevice(infiniDevice_t type, int id);
/* One of the two may be NULL. */
INFINIRT_API infiniStatus_t infinirtGetDevice(infiniDevice_t *type, int *id);

enum { INFINIRT_VENDOR_CURRENT = -1 };

/* Swaps this thread's device with `*type` and `*id`, and leaves the vendor's current context alone.
 * An id of INFINIRT_VENDOR_CURRENT means the device that the vendor has current. A failure changes
 * nothing. */
INFINIRT_API infiniStatus_t infinirtExchangeDevice(infiniDevice_t *type, int *id);

/* Does not initialise the device. Its first use may withdraw a capability that fails a self-test.
 */
INFINIRT_API infiniStatus_t infinirtGetDeviceProperties(infiniDevice_t type, int id,
                                                        infinirtDeviceProperties_t *properties);
/* On the CPU the figures follow the cgroup's limit. */
INFINIRT_API infiniStatus_t infinirtGetMemInfo(infiniDevice_t type, int id, size_t *free_bytes,
                                               size_t *total_bytes);
/* Sets the bits of the fields that it filled, and zeroes the other fields. */
INFINIRT_API infiniStatus_t infinirtGetDeviceResourceSnapshot(
    infiniDevice_t type, int id, infinirtDeviceResourceSnapshot_t *snapshot);

/* Waits for all work on the current device and reports a failed stream, if there is one. Refused,
 * and harmless, while a stream of this GPU's vendor is under infinirtStreamBeginCapture. */
INFINIRT_API infiniStatus_t infinirtDeviceSynchronize(void);

#endif
