/* Capture, graphs and user objects. */
#include "front.h"

/* Only events that are not simulated put data on the edges from these nodes. */
static sim_status_t capture_info(CUstream stream, CUstreamCaptureStatus *state, cuuint64_t *id,
                                 CUgraph *graph, const CUgraphNode **nodes, size_t *count) {
    SIM_TRY(sim_capture_info(stream, (int *)state, id, (void **)graph));
    return sim_capture_frontier(stream, (void *const **)nodes, count);
}

/* clang-format off */
CALL(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode), SIM_RELIABLE,
     sim_exchange_capture_mode((int *)mode))
CALL(cuStreamBeginCapture, (CUstream hStream, CUstreamCaptureMode mode), SIM_CONTEXT,
     sim_capture_begin(hStream, (int)mode))
CALL(cuStreamEndCapture, (CUstream hStream, CUgraph *phGraph), SIM_CONTEXT | SIM_RELEASES,
     sim_capture_end(hStream, (void **)phGraph))
CALL(cuStreamIsCapturing, (CUstream hStream, CUstreamCaptureStatus *captureStatus), SIM_CONTEXT,
     capture_info(hStream, captureStatus, NULL, NULL, NULL, NULL))
CALL(cuStreamGetCaptureInfo_v2,
     (CUstream hStream, CUstreamCaptureStatus *captureStatus_out, cuuint64_t *id_out,
      CUgraph *graph_out, const CUgraphNode **dependencies_out, size_t *numDependencies_out),
     SIM_CONTEXT,
     capture_info(hStream, captureStatus_out, id_out, graph_out, dependencies_out,
                  numDependencies_out))
CALL(cuStreamGetCaptureInfo_v3,
     (CUstream hStream, CUstreamCaptureStatus *captureStatus_out, cuuint64_t *id_out,
      CUgraph *graph_out, const CUgraphNode **dependencies_out,
      const CUgraphEdgeData **edgeData_out, size_t *numDependencies_out), SIM_CONTEXT,
     ((void)SIM_PUT(edgeData_out, NULL),
      capture_info(hStream, captureStatus_out, id_out, graph_out, dependencies_out,
                   numDependencies_out)))

CALL(cuGraphDestroy, (CUgraph hGraph), SIM_RELEASES, sim_graph_destroy(hGraph))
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
