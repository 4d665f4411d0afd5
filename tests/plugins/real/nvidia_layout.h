/* The sizes and offsets that the plugin relies on, measured under either set of declarations. */
#ifndef TESTS_NVIDIA_LAYOUT_H
#define TESTS_NVIDIA_LAYOUT_H

#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset, size;
} measurement;

#define TYPE(type) {#type, _Alignof(type), sizeof(type)},
#define FIELD(type, field) {#type "." #field, offsetof(type, field), sizeof(((type *)0)->field)},

/* clang-format off */
#define MEASUREMENTS MEASUREMENTS_OF_CUDA_11 MEASUREMENTS_OF_CUDA_12

#define MEASUREMENTS_OF_CUDA_11 \
    TYPE(CUresult) TYPE(CUdevice) TYPE(CUdevice_attribute) TYPE(CUpointer_attribute) \
    TYPE(CUfunction_attribute) TYPE(CUjit_option) TYPE(CUmemorytype) \
    TYPE(CUmemAllocationGranularity_flags) TYPE(CUstreamCaptureMode) TYPE(CUstreamCaptureStatus) \
    TYPE(CUgraphNodeType) TYPE(CUcontext) TYPE(CUstream) TYPE(CUevent) TYPE(CUmodule) \
    TYPE(CUfunction) TYPE(CUgraph) TYPE(CUgraphNode) TYPE(CUgraphExec) TYPE(CUuserObject) \
    TYPE(CUdeviceptr) TYPE(CUmemGenericAllocationHandle) TYPE(cuuint64_t) \
    TYPE(CUmemAllocationProp) FIELD(CUmemAllocationProp, type) \
    FIELD(CUmemAllocationProp, requestedHandleTypes) \
    FIELD(CUmemAllocationProp, allocFlags.gpuDirectRDMACapable) \
    FIELD(CUmemAllocationProp, location.type) FIELD(CUmemAllocationProp, location.id) \
    TYPE(CUipcMemHandle) \
    TYPE(CUmemAccessDesc) FIELD(CUmemAccessDesc, location) FIELD(CUmemAccessDesc, flags) \
    TYPE(CUDA_MEMCPY2D) SIDES(CUDA_MEMCPY2D) FIELD(CUDA_MEMCPY2D, srcPitch) \
    FIELD(CUDA_MEMCPY2D, dstPitch) FIELD(CUDA_MEMCPY2D, WidthInBytes) FIELD(CUDA_MEMCPY2D, Height) \
    TYPE(CUDA_MEMCPY3D) SIDES(CUDA_MEMCPY3D) FIELD(CUDA_MEMCPY3D, Height) \
    FIELD(CUDA_MEMCPY3D, Depth) TYPE(CUDA_MEMSET_NODE_PARAMS) TYPE(CUDA_HOST_NODE_PARAMS)

#define MEASUREMENTS_OF_CUDA_12 \
    TYPE(CUgraphExecUpdateResultInfo) TYPE(CUgraphEdgeData) TYPE(CUgraphConditionalHandle) \
    TYPE(CUDA_KERNEL_NODE_PARAMS) EXTENTS(CUDA_KERNEL_NODE_PARAMS) \
    FIELD(CUDA_KERNEL_NODE_PARAMS, func) FIELD(CUDA_KERNEL_NODE_PARAMS, kernelParams) \
    FIELD(CUDA_KERNEL_NODE_PARAMS, kern) \
    TYPE(CUgraphNodeParams) FIELD(CUgraphNodeParams, type) \
    FIELD(CUgraphNodeParams, conditional.handle) FIELD(CUgraphNodeParams, conditional.type) \
    FIELD(CUgraphNodeParams, conditional.size) FIELD(CUgraphNodeParams, conditional.phGraph_out) \
    FIELD(CUgraphNodeParams, conditional.ctx) \
    TYPE(CUlaunchAttributeID) TYPE(CUlaunchAttributeValue) \
    FIELD(CUlaunchAttributeValue, cooperative) FIELD(CUlaunchAttributeValue, clusterDim) \
    TYPE(CUlaunchAttribute) FIELD(CUlaunchAttribute, id) \
    FIELD(CUlaunchAttribute, value.programmaticStreamSerializationAllowed) \
    TYPE(CUlaunchConfig) EXTENTS(CUlaunchConfig) FIELD(CUlaunchConfig, hStream) \
    FIELD(CUlaunchConfig, attrs) FIELD(CUlaunchConfig, numAttrs)

#define EXTENTS(type) \
    FIELD(type, gridDimX) FIELD(type, gridDimY) FIELD(type, gridDimZ) FIELD(type, blockDimX) \
    FIELD(type, blockDimY) FIELD(type, blockDimZ) FIELD(type, sharedMemBytes)

#define SIDES(type) \
    FIELD(type, srcMemoryType) FIELD(type, srcHost) FIELD(type, srcDevice) \
    FIELD(type, dstMemoryType) FIELD(type, dstHost) FIELD(type, dstDevice)
/* clang-format on */

extern const measurement our_layout[];

#endif
