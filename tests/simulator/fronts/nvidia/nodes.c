/* The nodes of graphs and of executables. */
#include "front.h"

enum { SETS = SIM_CONTEXT | SIM_UNSAFE };

static sim_status_t node_type(CUgraphNode node, CUgraphNodeType *type) {
    static const CUgraphNodeType types[] = {
        [SIM_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,   [SIM_FILL] = CU_GRAPH_NODE_TYPE_MEMSET,
        [SIM_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL, [SIM_HOST] = CU_GRAPH_NODE_TYPE_HOST,
        [SIM_CHILD] = CU_GRAPH_NODE_TYPE_GRAPH,   [SIM_LOOP] = CU_GRAPH_NODE_TYPE_CONDITIONAL};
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

static sim_status_t neighbours(CUgraphNode node, bool later, CUgraphNode *nodes,
                               CUgraphEdgeData *data, size_t *count) {
    SIM_TRY(sim_node_neighbours(node, later, (void **)nodes, count));
    for (size_t i = 0; nodes && i < *count; i++) {
        bool early = later ? sim_edge_is_early(node, nodes[i]) : sim_edge_is_early(nodes[i], node);
        if (data) {
            data[i] =
                (CUgraphEdgeData){.from_port = early ? CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC : 0,
                                  .type = early ? CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC : 0};
        } else if (early) {
            return (sim_status_t)CUDA_ERROR_LOSSY_QUERY;
        }
    }
    return SIM_OK;
}

static sim_status_t kernel_parameters(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *out) {
    void *function = NULL;
    sim_launch_t l;
    SIM_TRY(sim_node_kernel(node, &function, &l));
    *out = (CUDA_KERNEL_NODE_PARAMS){function,   l.grid[0],      l.grid[1],
                                     l.grid[2],  l.block[0],     l.block[1],
                                     l.block[2], l.shared_bytes, .kernelParams = l.params};
    return SIM_OK;
}

static sim_launch_t launch_of(const CUDA_KERNEL_NODE_PARAMS *p) {
    return (sim_launch_t){{p->gridDimX, p->gridDimY, p->gridDimZ},
                          {p->blockDimX, p->blockDimY, p->blockDimZ},
                          p->sharedMemBytes,
                          .params = p->kernelParams};
}

static sim_status_t kernel_attribute(CUgraphNode node, CUkernelNodeAttrID which,
                                     CUkernelNodeAttrValue *value) {
    void *function = NULL;
    sim_launch_t launch;
    SIM_TRY(sim_node_kernel(node, &function, &launch));
    if (which == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        memcpy(&value->clusterDim, launch.attributes.cluster, sizeof value->clusterDim);
        return SIM_OK;
    }
    value->cooperative = launch.attributes.cooperative;
    return IF_VALID(which == CU_LAUNCH_ATTRIBUTE_COOPERATIVE, SIM_OK);
}

static sim_status_t fill_parameters(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *out) {
    if (!node || sim_node_kind(node) != SIM_FILL) {
        return SIM_INVALID_VALUE;
    }
    const sim_copy_t *fill = sim_node_copy(node);
    *out = (CUDA_MEMSET_NODE_PARAMS){fill->dst, 0, (unsigned)fill->src, 1, fill->width, 1};
    return SIM_OK;
}

static sim_status_t set_copy(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D *p) {
    const void *dst = p->dstMemoryType == CU_MEMORYTYPE_HOST ? p->dstHost : (void *)p->dstDevice;
    const void *src = p->srcMemoryType == CU_MEMORYTYPE_HOST ? p->srcHost : (void *)p->srcDevice;
    sim_copy_t copy = sim_linear(dst, src, p->WidthInBytes);
    copy.height = p->Height * p->Depth;
    return sim_exec_set_copy(exec, node, copy);
}

static sim_status_t add_loop(sim_place_t place, CUgraphNodeParams *p) {
    CUDA_CONDITIONAL_NODE_PARAMS *loop = &p->conditional;
    if (p->type != CU_GRAPH_NODE_TYPE_CONDITIONAL || loop->type != CU_GRAPH_COND_TYPE_WHILE) {
        return SIM_NOT_SUPPORTED;
    }
    return IF_VALID(loop->size == 1 && device_of(loop->ctx) == sim_current() && !p->reserved2,
                    sim_add_loop(place, (void *)loop->handle, (void ***)&loop->phGraph_out));
}

#define PLACE                                                                                      \
    ((sim_place_t){(void **)phGraphNode, hGraph, (void *const *)dependencies, numDependencies})
#define IN_CONTEXT(action) IF_VALID(device_of(ctx) == sim_current(), action)

/* clang-format off */
CALL(cuGraphGetNodes, (CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes), 0,
     sim_graph_nodes(hGraph, (void **)nodes, numNodes))
CALL(cuGraphNodeGetType, (CUgraphNode hNode, CUgraphNodeType *type), 0, node_type(hNode, type))
CALL(cuGraphMemcpyNodeGetParams, (CUgraphNode hNode, CUDA_MEMCPY3D *nodeParams), 0,
     copy_parameters(hNode, nodeParams))
/* Capture makes no node of that type. */
CALL(cuGraphChildGraphNodeGetGraph, (CUgraphNode hNode, CUgraph *phGraph), 0,
     ((void)hNode, (void)phGraph, SIM_INVALID_VALUE))
CALL(cuGraphGetRootNodes, (CUgraph hGraph, CUgraphNode *rootNodes, size_t *numRootNodes), 0,
     sim_graph_roots(hGraph, (void **)rootNodes, numRootNodes))
CALL(cuGraphNodeGetDependencies_v2,
     (CUgraphNode hNode, CUgraphNode *dependencies, CUgraphEdgeData *edgeData,
      size_t *numDependencies), 0,
     neighbours(hNode, false, dependencies, edgeData, numDependencies))
CALL(cuGraphNodeGetDependentNodes_v2,
     (CUgraphNode hNode, CUgraphNode *dependentNodes, CUgraphEdgeData *edgeData,
      size_t *numDependentNodes), 0,
     neighbours(hNode, true, dependentNodes, edgeData, numDependentNodes))
CALL(cuGraphKernelNodeGetParams, (CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams), 0,
     kernel_parameters(hNode, nodeParams))
CALL(cuGraphKernelNodeGetAttribute,
     (CUgraphNode hNode, CUkernelNodeAttrID attr, CUkernelNodeAttrValue *value_out), 0,
     kernel_attribute(hNode, attr, value_out))
CALL(cuGraphMemsetNodeGetParams, (CUgraphNode hNode, CUDA_MEMSET_NODE_PARAMS *nodeParams), 0,
     fill_parameters(hNode, nodeParams))
CALL(cuGraphHostNodeGetParams, (CUgraphNode hNode, CUDA_HOST_NODE_PARAMS *nodeParams), 0,
     sim_node_host(hNode, &nodeParams->fn, &nodeParams->userData))

CALL(cuGraphExecKernelNodeSetParams,
     (CUgraphExec hGraphExec, CUgraphNode hNode, const CUDA_KERNEL_NODE_PARAMS *nodeParams), SETS,
     sim_exec_set_kernel(hGraphExec, hNode, nodeParams->func, launch_of(nodeParams)))
CALL(cuGraphExecMemcpyNodeSetParams,
     (CUgraphExec hGraphExec, CUgraphNode hNode, const CUDA_MEMCPY3D *copyParams, CUcontext ctx),
     SETS, IN_CONTEXT(set_copy(hGraphExec, hNode, copyParams)))
CALL(cuGraphExecMemsetNodeSetParams,
     (CUgraphExec hGraphExec, CUgraphNode hNode, const CUDA_MEMSET_NODE_PARAMS *memsetParams,
      CUcontext ctx), SETS,
     IN_CONTEXT(sim_exec_set_fill(hGraphExec, hNode, (void *)memsetParams->dst,
                                  (int)memsetParams->value, memsetParams->width)))
CALL(cuGraphExecHostNodeSetParams,
     (CUgraphExec hGraphExec, CUgraphNode hNode, const CUDA_HOST_NODE_PARAMS *nodeParams), SETS,
     sim_exec_set_host(hGraphExec, hNode, nodeParams->fn, nodeParams->userData))

CALL(cuGraphCreate, (CUgraph *phGraph, unsigned flags), 0,
     IF_VALID(!flags, sim_graph_create((void **)phGraph)))
CALL(cuGraphConditionalHandleCreate,
     (CUgraphConditionalHandle *pHandle_out, CUgraph hGraph, CUcontext ctx,
      unsigned defaultLaunchValue, unsigned flags), SETS,
     flags || defaultLaunchValue ? SIM_NOT_SUPPORTED
                                 : IN_CONTEXT(sim_condition_create((void **)pHandle_out, hGraph)))
CALL(cuGraphAddKernelNode,
     (CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
      size_t numDependencies, const CUDA_KERNEL_NODE_PARAMS *nodeParams), SIM_CONTEXT,
     sim_add_kernel(PLACE, nodeParams->func, launch_of(nodeParams)))
CALL(cuGraphAddChildGraphNode,
     (CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
      size_t numDependencies, CUgraph childGraph), SIM_CONTEXT, sim_add_child(PLACE, childGraph))
CALL(cuGraphAddNode_v2,
     (CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
      const CUgraphEdgeData *dependencyData, size_t numDependencies, CUgraphNodeParams *nodeParams),
     SIM_CONTEXT, dependencyData ? SIM_NOT_SUPPORTED : add_loop(PLACE, nodeParams))
/* clang-format on */
