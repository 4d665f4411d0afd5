/* The types of driver_list.h, so that no toolkit is needed. A test compares their layout with
 * cuda.h. */
#ifndef NVIDIA_DRIVER_TYPES_H
#define NVIDIA_DRIVER_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef int CUresult, CUdevice, CUdevice_attribute, CUpointer_attribute, CUfunction_attribute,
    CUjit_option, CUmemorytype, CUmemAllocationGranularity_flags, CUstreamCaptureMode,
    CUstreamCaptureStatus, CUgraphNodeType;
typedef void *CUcontext, *CUstream, *CUevent, *CUmodule, *CUfunction, *CUarray, *CUgraph,
    *CUgraphNode, *CUgraphExec, *CUuserObject;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle;
typedef uint64_t cuuint64_t;
typedef void (*CUhostFn)(void *);

typedef struct {
    int type, id;
} CUmemLocation;

typedef struct {
    int type, requestedHandleTypes;
    CUmemLocation location;
    uint64_t unused[2];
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
    size_t rest[7];
} CUDA_MEMCPY3D;

typedef struct {
    int id;
    union {
        int programmaticStreamSerializationAllowed;
        uint64_t whole[8];
    } value;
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

#endif
