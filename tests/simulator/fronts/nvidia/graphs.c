/* Capture, graphs and user objects. */
#include "front.h"

static sim_status_t node_type(CUgraphNode node, CUgraphNodeType *type) {
    static const CUgraphNodeType types[] = {[SIM_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
                                            [SIM_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,
                                            [SIM_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
                                            [SIM_HOST] = CU_GRAPH_NODE_TYPE_HOST};
    return node ? SIM_PUT(type, types[sim_node_kind(node)]) : SIM_INVALID_VALUE;
}

static sim_status_t copy_parameters(CUgraphNode node, CUDA_MEMCPY3D *out) {
    if (!node || !out || sim_node_kind(node) != SIM_COPY) {
        return SIM_INVALID_VALUE;
    }
    const sim_copy_t *copy = sim_node_copy(node);
    bool from_device = copy->src_space == SIM_DEVICE, to_device = copy->dst_space == SIM_DEVICE;
    *out = (CUDA_MEMCPY3D){.srcMemoryType = from_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                           .srcHost = from_device ? NULL : (void *)copy->src,
                           .srcDevice = from_device ? copy->src : 0,
                           .srcPitch = copy->src_pitch,
                           .dstMemoryType = to_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                           .dstHost = to_device ? NULL : (void *)copy->dst,
                           .dstDevice = to_device ? copy->dst : 0,
                           .dstPitch = copy->dst_pitch,
                           .WidthInBytes = copy->width,
                           .Height = copy->height,
                           .Depth = 1};
    return SIM_OK;
}

/* The nodes at the end of a capturing stream are not given out. */
static sim_status_t capture_info(CUstream stream, CUstreamCaptureStatus *state, cuuint64_t *id,
                                 CUgraph *graph, bool wants_dependencies) {
    return wants_dependencies ? SIM_NOT_SUPPORTED
                              : sim_capture_info(stream, (int *)state, id, (void **)graph);
}

/* clang-format off */
CALL(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode), SIM_RELIABLE,
     sim_exchange_capture_mode((int *)mode))
CALL(cuStreamBeginCapture, (CUstream hStream, CUstreamCaptureMode mode), SIM_CONTEXT,
     sim_capture_begin(hStream, (int)mode))
CALL(cuStreamEndCapture, (CUstream hStream, CUgraph *phGraph), SIM_CONTEXT | SIM_RELEASES,
     sim_capture_end(hStream, (void **)phGraph))
CALL(cuStreamIsCapturing, (CUstream hStream, CUstreamCaptureStatus *captureStatus), SIM_CONTEXT,
     capture_info(hStream, captureStatus, NULL, NULL, false))
CALL(cuStreamGetCaptureInfo_v2,
     (CUstream hStream, CUstreamCaptureStatus *captureStatus_out, cuuint64_t *id_out,
      CUgraph *graph_out, const CUgraphNode **dependencies_out, size_t *numDependencies_out),
     SIM_CONTEXT,
     capture_info(hStream, captureStatus_out, id_out, graph_out,
                  dependencies_out || numDependencies_out))

CALL(cuGraphDestroy, (CUgraph hGraph), SIM_RELEASES, sim_graph_destroy(hGraph))
CALL(cuGraphGetNodes, (CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes), 0,
     sim_graph_nodes(hGraph, (void **)nodes, numNodes))
CALL(cuGraphNodeGetType, (CUgraphNode hNode, CUgraphNodeType *type), 0, node_type(hNode, type))
CALL(cuGraphMemcpyNodeGetParams, (CUgraphNode hNode, CUDA_MEMCPY3D *nodeParams), 0,
     copy_parameters(hNode, nodeParams))
/* Capture makes no node of that type. */
CALL(cuGraphChildGraphNodeGetGraph, (CUgraphNode hNode, CUgraph *phGraph), 0,
     ((void)hNode, (void)phGraph, SIM_INVALID_VALUE))

CALL(cuGraphInstantiateWithFlags,
     (CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags), SIM_CONTEXT | SIM_UNSAFE,
     flags > 15 ? SIM_INVALID_VALUE : sim_instantiate((void **)phGraphExec, hGraph))
CALL(cuGraphExecUpdate,
     (CUgraphExec hGraphExec, CUgraph hGraph, CUgraphExecUpdateResultInfo *resultInfo),
     SIM_CONTEXT | SIM_UNSAFE, sim_exec_update(hGraphExec, hGraph, (int *)resultInfo))
CALL(cuGraphUpload, (CUgraphExec hGraphExec, CUstream hStream), SIM_CONTEXT,
     sim_exec_upload(hGraphExec, hStream))
CALL(cuGraphLaunch, (CUgraphExec hGraphExec, CUstream hStream), SIM_CONTEXT,
     sim_exec_launch(hGraphExec, hStream))
CALL(cuGraphExecDestroy, (CUgraphExec hGraphExec), SIM_CONTEXT | SIM_UNSAFE | SIM_RELEASES,
     sim_exec_destroy(hGraphExec))

CALL(cuUserObjectCreate,
     (CUuserObject *object_out, void *ptr, CUhostFn destroy, unsigned initialRefcount,
      unsigned flags), 0,
     flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
         ? sim_user_object_create((void **)object_out, destroy, ptr, initialRefcount)
         : SIM_INVALID_VALUE)
CALL(cuUserObjectRelease, (CUuserObject object, unsigned count), SIM_RELEASES,
     sim_user_object_release(object, count))
CALL(cuGraphRetainUserObject, (CUgraph graph, CUuserObject object, unsigned count, unsigned flags),
     0, sim_graph_retain(graph, object, count, flags & CU_GRAPH_USER_OBJECT_MOVE))
/* clang-format on */
