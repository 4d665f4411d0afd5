/* The part of the CUDA driver API that we use, under its exact exported names. A test compiles
 * these lists against the toolkit's cuda.h. */
#ifndef NVIDIA_DRIVER_LIST_H
#define NVIDIA_DRIVER_LIST_H

/* clang-format off */
#define DRIVER_CALLS(X) CALLS_OF_CUDA_11(X) CALLS_OF_CUDA_12(X) PATCH_CALLS(X) LOOP_CALLS(X)
#define DRIVER_CONSTANTS(X) CONSTANTS_OF_CUDA_11(X) CONSTANTS_OF_CUDA_12(X)

#define CALLS_OF_CUDA_11(X) \
    X(REQUIRED, cuInit, (unsigned)) \
    X(REQUIRED, cuGetErrorName, (CUresult, const char **)) \
    X(REQUIRED, cuGetErrorString, (CUresult, const char **)) \
    X(REQUIRED, cuDeviceGetCount, (int *)) \
    X(REQUIRED, cuDeviceGet, (CUdevice *, int)) \
    X(REQUIRED, cuDeviceGetName, (char *, int, CUdevice)) \
    X(REQUIRED, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(REQUIRED, cuDeviceTotalMem_v2, (size_t *, CUdevice)) \
    X(OPTIONAL, cuDeviceGetPCIBusId, (char *, int, CUdevice)) \
    X(REQUIRED, cuDeviceCanAccessPeer, (int *, CUdevice, CUdevice)) \
    X(REQUIRED, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(REQUIRED, cuCtxGetCurrent, (CUcontext *)) \
    X(REQUIRED, cuCtxSetCurrent, (CUcontext)) \
    X(REQUIRED, cuCtxPushCurrent_v2, (CUcontext)) \
    X(REQUIRED, cuCtxPopCurrent_v2, (CUcontext *)) \
    X(REQUIRED, cuCtxGetDevice, (CUdevice *)) \
    X(REQUIRED, cuCtxEnablePeerAccess, (CUcontext, unsigned)) \
    X(REQUIRED, cuCtxSynchronize, (void)) \
    X(REQUIRED, cuCtxGetStreamPriorityRange, (int *, int *)) \
    X(REQUIRED, cuStreamCreateWithPriority, (CUstream *, unsigned, int)) \
    X(REQUIRED, cuStreamDestroy_v2, (CUstream)) \
    X(REQUIRED, cuStreamGetCtx, (CUstream, CUcontext *)) \
    X(REQUIRED, cuStreamSynchronize, (CUstream)) \
    X(REQUIRED, cuStreamQuery, (CUstream)) \
    X(REQUIRED, cuStreamWaitEvent, (CUstream, CUevent, unsigned)) \
    X(REQUIRED, cuLaunchHostFunc, (CUstream, CUhostFn, void *)) \
    X(REQUIRED, cuEventCreate, (CUevent *, unsigned)) \
    X(REQUIRED, cuEventDestroy_v2, (CUevent)) \
    X(REQUIRED, cuEventRecord, (CUevent, CUstream)) \
    X(REQUIRED, cuEventSynchronize, (CUevent)) \
    X(REQUIRED, cuEventQuery, (CUevent)) \
    X(REQUIRED, cuMemGetInfo_v2, (size_t *, size_t *)) \
    X(REQUIRED, cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(REQUIRED, cuMemFree_v2, (CUdeviceptr)) \
    X(REQUIRED, cuMemHostAlloc, (void **, size_t, unsigned)) \
    X(REQUIRED, cuMemFreeHost, (void *)) \
    X(REQUIRED, cuMemHostRegister_v2, (void *, size_t, unsigned)) \
    X(REQUIRED, cuMemHostUnregister, (void *)) \
    X(REQUIRED, cuPointerGetAttributes, (unsigned, CUpointer_attribute *, void **, CUdeviceptr)) \
    X(OPTIONAL, cuMemGetAllocationGranularity, \
      (size_t *, const CUmemAllocationProp *, CUmemAllocationGranularity_flags)) \
    X(OPTIONAL, cuMemAddressReserve, \
      (CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long)) \
    X(OPTIONAL, cuMemAddressFree, (CUdeviceptr, size_t)) \
    X(OPTIONAL, cuMemCreate, \
      (CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long)) \
    X(OPTIONAL, cuMemRelease, (CUmemGenericAllocationHandle)) \
    X(OPTIONAL, cuMemMap, \
      (CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long)) \
    X(OPTIONAL, cuMemUnmap, (CUdeviceptr, size_t)) \
    X(OPTIONAL, cuMemSetAccess, (CUdeviceptr, size_t, const CUmemAccessDesc *, size_t)) \
    X(OPTIONAL, cuIpcGetMemHandle, (CUipcMemHandle *, CUdeviceptr)) \
    X(OPTIONAL, cuIpcOpenMemHandle_v2, (CUdeviceptr *, CUipcMemHandle, unsigned)) \
    X(OPTIONAL, cuIpcCloseMemHandle, (CUdeviceptr)) \
    X(REQUIRED, cuMemcpyHtoD_v2, (CUdeviceptr, const void *, size_t)) \
    X(REQUIRED, cuMemcpyDtoH_v2, (void *, CUdeviceptr, size_t)) \
    X(REQUIRED, cuMemcpyDtoD_v2, (CUdeviceptr, CUdeviceptr, size_t)) \
    X(REQUIRED, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream)) \
    X(REQUIRED, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream)) \
    X(REQUIRED, cuMemcpyDtoDAsync_v2, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
    X(REQUIRED, cuMemcpyAsync, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
    X(REQUIRED, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *, CUstream)) \
    X(REQUIRED, cuMemcpyPeerAsync, \
      (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream)) \
    X(REQUIRED, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream)) \
    X(REQUIRED, cuModuleLoadDataEx, (CUmodule *, const void *, unsigned, CUjit_option *, void **)) \
    X(REQUIRED, cuModuleUnload, (CUmodule)) \
    X(REQUIRED, cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
    X(REQUIRED, cuModuleGetGlobal_v2, (CUdeviceptr *, size_t *, CUmodule, const char *)) \
    X(REQUIRED, cuFuncGetAttribute, (int *, CUfunction_attribute, CUfunction)) \
    X(REQUIRED, cuFuncSetAttribute, (CUfunction, CUfunction_attribute, int)) \
    X(REQUIRED, cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
                                 unsigned, unsigned, CUstream, void **, void **)) \
    X(REQUIRED, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)) \
    X(REQUIRED, cuStreamBeginCapture_v2, (CUstream, CUstreamCaptureMode)) \
    X(REQUIRED, cuStreamEndCapture, (CUstream, CUgraph *)) \
    X(REQUIRED, cuStreamIsCapturing, (CUstream, CUstreamCaptureStatus *)) \
    X(OPTIONAL, cuStreamGetCaptureInfo_v2, (CUstream, CUstreamCaptureStatus *, cuuint64_t *, \
                                            CUgraph *, const CUgraphNode **, size_t *)) \
    X(OPTIONAL, cuUserObjectCreate, (CUuserObject *, void *, CUhostFn, unsigned, unsigned)) \
    X(OPTIONAL, cuUserObjectRelease, (CUuserObject, unsigned)) \
    X(OPTIONAL, cuGraphRetainUserObject, (CUgraph, CUuserObject, unsigned, unsigned)) \
    X(REQUIRED, cuGraphDestroy, (CUgraph)) \
    X(REQUIRED, cuGraphGetNodes, (CUgraph, CUgraphNode *, size_t *)) \
    X(REQUIRED, cuGraphNodeGetType, (CUgraphNode, CUgraphNodeType *)) \
    X(REQUIRED, cuGraphMemcpyNodeGetParams, (CUgraphNode, CUDA_MEMCPY3D *)) \
    X(REQUIRED, cuGraphChildGraphNodeGetGraph, (CUgraphNode, CUgraph *)) \
    X(OPTIONAL, cuGraphInstantiateWithFlags, (CUgraphExec *, CUgraph, unsigned long long)) \
    X(OPTIONAL, cuGraphUpload, (CUgraphExec, CUstream)) \
    X(REQUIRED, cuGraphLaunch, (CUgraphExec, CUstream)) \
    X(REQUIRED, cuGraphExecDestroy, (CUgraphExec))

#define CALLS_OF_CUDA_12(X) \
    X(OPTIONAL, cuStreamGetId, (CUstream, unsigned long long *)) \
    X(OPTIONAL, cuEventElapsedTime_v2, (float *, CUevent, CUevent)) \
    X(OPTIONAL, cuFuncGetParamInfo, (CUfunction, size_t, size_t *, size_t *)) \
    X(OPTIONAL, cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **)) \
    X(OPTIONAL, cuGraphExecUpdate_v2, (CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo *))

/* A capability needs all the calls of its list. The newest of them came with CUDA 12.3. */
#define PATCH_CALLS(X) \
    X(OPTIONAL, cuStreamGetCaptureInfo_v3, (CUstream, CUstreamCaptureStatus *, cuuint64_t *, \
      CUgraph *, const CUgraphNode **, const CUgraphEdgeData **, size_t *)) \
    X(OPTIONAL, cuGraphGetRootNodes, (CUgraph, CUgraphNode *, size_t *)) \
    X(OPTIONAL, cuGraphNodeGetDependencies_v2, \
      (CUgraphNode, CUgraphNode *, CUgraphEdgeData *, size_t *)) \
    X(OPTIONAL, cuGraphNodeGetDependentNodes_v2, \
      (CUgraphNode, CUgraphNode *, CUgraphEdgeData *, size_t *)) \
    X(OPTIONAL, cuGraphKernelNodeGetParams_v2, (CUgraphNode, CUDA_KERNEL_NODE_PARAMS *)) \
    X(OPTIONAL, cuGraphKernelNodeGetAttribute, \
      (CUgraphNode, CUlaunchAttributeID, CUlaunchAttributeValue *)) \
    X(OPTIONAL, cuGraphMemsetNodeGetParams, (CUgraphNode, CUDA_MEMSET_NODE_PARAMS *)) \
    X(OPTIONAL, cuGraphHostNodeGetParams, (CUgraphNode, CUDA_HOST_NODE_PARAMS *)) \
    X(OPTIONAL, cuGraphExecKernelNodeSetParams_v2, \
      (CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *)) \
    X(OPTIONAL, cuGraphExecMemcpyNodeSetParams, \
      (CUgraphExec, CUgraphNode, const CUDA_MEMCPY3D *, CUcontext)) \
    X(OPTIONAL, cuGraphExecMemsetNodeSetParams, \
      (CUgraphExec, CUgraphNode, const CUDA_MEMSET_NODE_PARAMS *, CUcontext)) \
    X(OPTIONAL, cuGraphExecHostNodeSetParams, \
      (CUgraphExec, CUgraphNode, const CUDA_HOST_NODE_PARAMS *))

#define LOOP_CALLS(X) \
    X(OPTIONAL, cuGraphCreate, (CUgraph *, unsigned)) \
    X(OPTIONAL, cuGraphConditionalHandleCreate, \
      (CUgraphConditionalHandle *, CUgraph, CUcontext, unsigned, unsigned)) \
    X(OPTIONAL, cuGraphAddKernelNode_v2, \
      (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, const CUDA_KERNEL_NODE_PARAMS *)) \
    X(OPTIONAL, cuGraphAddChildGraphNode, \
      (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUgraph)) \
    X(OPTIONAL, cuGraphAddNode_v2, (CUgraphNode *, CUgraph, const CUgraphNode *, \
                                    const CUgraphEdgeData *, size_t, CUgraphNodeParams *))

#define CONSTANTS_OF_CUDA_11(X) \
    X(CUDA_ERROR_INVALID_VALUE, 1) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_STUB_LIBRARY, 34) \
    X(CUDA_ERROR_OPERATING_SYSTEM, 304) \
    X(CUDA_ERROR_NOT_READY, 600) \
    X(CUDA_ERROR_NOT_PERMITTED, 800) \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906) \
    X(CUDA_ERROR_UNKNOWN, 999) \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1) \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8) \
    X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10) \
    X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 78) \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
    X(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 99) \
    X(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 102) \
    X(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 103) \
    X(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 110) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CU_EVENT_BLOCKING_SYNC, 1) \
    X(CU_EVENT_DISABLE_TIMING, 2) \
    X(CU_MEMHOSTALLOC_PORTABLE, 1) \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2) \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1) \
    X(CU_MEMHOSTREGISTER_READ_ONLY, 8) \
    X(CU_MEMORYTYPE_HOST, 1) \
    X(CU_MEMORYTYPE_DEVICE, 2) \
    X(CU_MEMORYTYPE_UNIFIED, 4) \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
    X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12) \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1) \
    X(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 1) \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1) \
    X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3) \
    X(CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, 1) \
    X(CU_JIT_ERROR_LOG_BUFFER, 5) \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6) \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1) \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
    X(CU_LAUNCH_PARAM_END_AS_INT, 0) \
    X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1) \
    X(CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1) \
    X(CU_GRAPH_USER_OBJECT_MOVE, 1) \
    X(CU_GRAPH_NODE_TYPE_KERNEL, 0) \
    X(CU_GRAPH_NODE_TYPE_MEMCPY, 1) \
    X(CU_GRAPH_NODE_TYPE_MEMSET, 2) \
    X(CU_GRAPH_NODE_TYPE_HOST, 3) \
    X(CU_GRAPH_NODE_TYPE_GRAPH, 4) \
    X(CU_GRAPH_NODE_TYPE_EMPTY, 5)

#define CONSTANTS_OF_CUDA_12(X) \
    X(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2) \
    X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4) \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
    X(CU_GRAPH_NODE_TYPE_CONDITIONAL, 13) \
    X(CU_GRAPH_COND_TYPE_WHILE, 1)
/* clang-format on */

#endif
