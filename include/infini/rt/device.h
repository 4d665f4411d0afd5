/* Finding, choosing and describing devices.
 *
 * A device is named by its type, such as INFINI_DEVICE_NVIDIA, and an id that counts from 0. Each
 * thread has a current device, which is the CPU until the thread chooses another. A vendor whose
 * plugin or library is missing is not an error: its type simply has no devices. */
#ifndef INFINI_RT_DEVICE_H
#define INFINI_RT_DEVICE_H

#include "types.h"

/* Capabilities: what a device does natively. The pool, fills, copies between devices, recordings
 * and replays work on every device, whichever of these it has. */
enum {
    INFINIRT_CAP_CAPTURE = 1 << 0,         /* stream capture (on the CPU: non-blocking streams) */
    INFINIRT_CAP_GRAPH_UPDATE = 1 << 1,    /* native executables are updated in place */
    INFINIRT_CAP_HOST_FUNC = 1 << 2,       /* infinirtLaunchHostFunc does not wait */
    INFINIRT_CAP_MODULES = 1 << 3,         /* infinirtModuleLoad */
    INFINIRT_CAP_EVENT_TIMING = 1 << 4,    /* infinirtEventElapsedTime */
    INFINIRT_CAP_QUERY = 1 << 5,           /* queries of streams and events do not wait */
    INFINIRT_CAP_STREAM_PRIORITY = 1 << 6, /* priorities have an effect */
    INFINIRT_CAP_HOST_REGISTER = 1 << 7,   /* infinirtHostRegister pins memory */
    INFINIRT_CAP_VIRTUAL_MEMORY = 1 << 8,  /* infinirtMemReserve; the pool grows in place */
    INFINIRT_CAP_HOST_ACCESS = 1 << 9,     /* the host may dereference device pointers */
    INFINIRT_CAP_NON_BLOCKING = 1 << 10,   /* non-blocking streams ignore the NULL stream */
    INFINIRT_CAP_GRAPH_PATCH = 1 << 11,    /* single operations are replaced in a native graph */
    INFINIRT_CAP_GRAPH_LOOPS = 1 << 12,    /* a native graph loops with no help from the host */
    INFINIRT_CAP_SHARED_MEMORY = 1 << 13   /* infinirtMallocShared and infinirtMemImport */
};

/* A number that the vendor does not give is 0. */
typedef struct {
    size_t struct_size;
    char name[256];
    uint64_t capabilities; /* INFINIRT_CAP_* */
    size_t total_bytes;
    size_t map_granularity; /* the unit in which reserved memory is committed */
    uint32_t processor_count, warp_size, max_threads_per_block, max_shared_bytes;
    int32_t architecture_major, architecture_minor;
    int32_t least_priority, greatest_priority; /* a lower number is more urgent */
} infinirtDeviceProperties_t;

/* The strings live as long as the process. */
typedef struct {
    size_t struct_size;
    const char *name; /* such as "nvidia" */
    int device_count;
    const char *reason;     /* why there are no devices; "" if there are some */
    const char *search_log; /* one line for each path tried, with what came of it */
} infinirtDeviceTypeInfo_t;

/* Starts the library, and reports a bad environment variable. You need not call it, since any other
 * call does the same, and you may call it again. */
INFINIRT_API infiniStatus_t infinirtInit(void);

/* Writes exactly 11 counts, for InfiniCore's types 0 to 10. A type whose plugin is missing or
 * broken has a count of 0. */
INFINIRT_API infiniStatus_t infinirtGetAllDeviceCount(int *counts);
/* Counts the devices of one type. If there are none, infinirtGetDeviceTypeInfo says why. */
INFINIRT_API infiniStatus_t infinirtGetDeviceCount(infiniDevice_t type, int *count);

/* Lists the built-in types and those of any other plugins found, in ascending order, whether or not
 * they have devices. It opens no plugin. It writes at most `capacity` types, and sets `*count` to
 * how many there are; `types` may be NULL if `capacity` is 0. */
INFINIRT_API infiniStatus_t infinirtGetDeviceTypes(infiniDevice_t *types, size_t capacity,
                                                   size_t *count);
/* Finds a type from a name such as "nvidia". Case and surrounding spaces are ignored. */
INFINIRT_API infiniStatus_t infinirtGetDeviceTypeByName(const char *name, infiniDevice_t *type);
/* Tells how many devices a type has and, if it has none, why. It opens the type's plugin, but none
 * of its devices. */
INFINIRT_API infiniStatus_t infinirtGetDeviceTypeInfo(infiniDevice_t type,
                                                      infinirtDeviceTypeInfo_t *info);

/* Chooses this thread's device. It also makes a GPU the vendor's current device, as cudaSetDevice
 * does, so that the vendor's own calls go to it too. Every other call of this library leaves the
 * vendor's current device as it found it. A failure changes nothing. */
INFINIRT_API infiniStatus_t infinirtSetDevice(infiniDevice_t type, int id);
/* Tells this thread's device. Either pointer may be NULL, but not both. */
INFINIRT_API infiniStatus_t infinirtGetDevice(infiniDevice_t *type, int *id);

enum { INFINIRT_VENDOR_CURRENT = -1 };

/* Chooses the device that `*type` and `*id` name for this thread, and stores the previous one
 * there, so that a second call restores it. Unlike infinirtSetDevice, it does not change the
 * vendor's current device. An id of INFINIRT_VENDOR_CURRENT chooses whichever device the vendor has
 * current, such as the one that PyTorch selected. A failure changes nothing. */
INFINIRT_API infiniStatus_t infinirtExchangeDevice(infiniDevice_t *type, int *id);

/* Describes a device without opening it. A device tests itself at its first use, and a capability
 * that fails the test is no longer listed after that. */
INFINIRT_API infiniStatus_t infinirtGetDeviceProperties(infiniDevice_t type, int id,
                                                        infinirtDeviceProperties_t *properties);
/* Gives the device's free and total memory. On the CPU both respect the limit of the process's
 * cgroup. */
INFINIRT_API infiniStatus_t infinirtGetMemInfo(infiniDevice_t type, int id, size_t *free_bytes,
                                               size_t *total_bytes);
/* Gives the device's memory use and utilisation, as far as the vendor tells them. `valid_fields`
 * has a bit for each group of fields that was filled, and the other fields are 0. */
INFINIRT_API infiniStatus_t infinirtGetDeviceResourceSnapshot(
    infiniDevice_t type, int id, infinirtDeviceResourceSnapshot_t *snapshot);

/* Waits for all the work on this thread's device, and returns the failure of any stream that has
 * one. A stream that another thread last used also keeps its failure for that thread to see.
 *
 * It fails with INFINI_STATUS_INVALID_STATE, and does no harm, where the wait would break a capture
 * that infinirtStreamBeginCapture began. On NVIDIA that means a capture on this device, and
 * elsewhere one on any device of the vendor. An operation on a non-blocking CPU stream gets the
 * same failure, because it would wait for itself. The call waits for another thread's prepare
 * to end. It cannot see another library capture a stream of its own, and breaks that capture. */
INFINIRT_API infiniStatus_t infinirtDeviceSynchronize(void);

#endif
