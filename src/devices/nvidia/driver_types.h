/* The types of driver_list.h, so that no toolkit is needed. A test compares their layout with
 * cuda.h. */
#ifndef NVIDIA_DRIVER_TYPES_H
#define NVIDIA_DRIVER_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef int CUresult, CUdevice, CUdevice_attribute, CUpointer_attribute, CUfunction_attribute,
    CUjit_option, CUmemorytype, CUmemAllocationGranularity_flags, CUstreamCaptureMode,
    CUstreamCaptureStatus, CUgraphNodeType, CUlaunchAttributeID;
typedef void *CUcontext, *CUstream, *CUevent, *CUmodule, *CUfunction, *CUarray, *CUgraph,
    *CUgraphNode, *CUgraphExec, *CUuserObject;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle;
typedef uint64_t cuuint64_t, CUgraphConditionalHandle;
typedef void (*CUhostFn)(void *);

typedef struct {
    int type, id;
} CUmemLocation;

typedef struct {
    int type, requestedHandleTypes;
    CUmemLocation location;
    void *unused;
    struct {
        unsigned char compressionType, gpuDirectRDMACapable, rest[6];
    } allocFlags;
} CUmemAllocationProp;

typedef struct {
    CUmemLocation location;
    int flags;
} CUmemAccessDesc;

typedef struct {
    size_t srcXInBytes, srcY;
    CUmemorytype srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    CUarray srcArray;
    size_t srcPitch, dstXInBytes, dstY;
    CUmemorytype dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    CUarray dstArray;
    size_t dstPitch, WidthInBytes, Height;
} CUDA_MEMCPY2D;

typedef struct {
    size_t before_source[4];
    CUmemorytype srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    size_t before_destination[8];
    CUmemorytype dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    size_t before_extent[5], Height, Depth;
} CUDA_MEMCPY3D;

typedef union {
    int programmaticStreamSerializationAllowed, cooperative;
    unsigned clusterDim[3];
    uint64_t whole[8];
} CUlaunchAttributeValue;

typedef struct {
    CUlaunchAttributeID id;
    CUlaunchAttributeValue value;
} CUlaunchAttribute;

typedef struct {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    CUstream hStream;
    CUlaunchAttribute *attrs;
    unsigned numAttrs;
} CUlaunchConfig;

typedef struct {
    int result;
    CUgraphNode errorNode, errorFromNode;
} CUgraphExecUpdateResultInfo;

typedef struct {
    unsigned char bytes[8]; /* all 0 for an edge that waits for its node to end */
} CUgraphEdgeData;

typedef struct {
    CUfunction func;
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    void **kernelParams, **extra, *kern;
    CUcontext ctx;
} CUDA_KERNEL_NODE_PARAMS;

typedef struct {
    char reserved[64];
} CUipcMemHandle;

typedef struct {
    uint64_t whole[5];
} CUDA_MEMSET_NODE_PARAMS;

typedef struct {
    uint64_t whole[2];
} CUDA_HOST_NODE_PARAMS;

typedef struct {
    CUgraphNodeType type;
    int reserved[3];
    struct {
        CUgraphConditionalHandle handle;
        int type;
        unsigned size;
        CUgraph *phGraph_out;
        CUcontext ctx;
    } conditional;
    uint64_t rest[26];
} CUgraphNodeParams;

#endif
