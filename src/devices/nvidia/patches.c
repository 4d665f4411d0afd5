/* Captures an operation by itself, and sets its part's nodes in an executable from the result. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "parts.h"

static infiniStatus_t differs(const char *how) {
    return plugin_fail(INFINI_STATUS_NOT_IMPLEMENTED,
                       "the graph cannot be patched: the new work %s", how);
}

/* Asking for the parameters of a node of another type is an invalid value. That saves asking for
 * the type. */
static infiniStatus_t check_read(const char *call, CUresult code) {
    return code == CUDA_ERROR_INVALID_VALUE ? differs("has another shape")
                                            : vendor_check(call, code);
}

#define READ(name, ...) check_read(#name, api.name(__VA_ARGS__))

static infiniStatus_t set_kernel(const nvidia_device *device, CUgraphExec exec, CUgraphNode node,
                                 const node_facts *facts, CUgraphNode source) {
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    launch_attributes attributes;
    TRY(READ(cuGraphKernelNodeGetParams_v2, source, &kernel));
    TRY(read_launch_attributes(device, source, &attributes));
    if (memcmp(&attributes, &facts->attributes, sizeof attributes) != 0) {
        return differs("launches a kernel with other attributes");
    }
    if (facts->starts_early &&
        (kernel.func != facts->function || kernel.kern != facts->library_kernel)) {
        return differs("has another kernel in place of a dependent launch");
    }
    return CALL(cuGraphExecKernelNodeSetParams_v2, exec, node, &kernel);
}

static infiniStatus_t set_node(const nvidia_device *device, CUgraphExec exec, CUgraphNode node,
                               const node_facts *facts, CUgraphNode source) {
    switch (facts->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return set_kernel(device, exec, node, facts, source);
    case CU_GRAPH_NODE_TYPE_MEMCPY: {
        CUDA_MEMCPY3D copy;
        bool pageable = false;
        TRY(READ(cuGraphMemcpyNodeGetParams, source, &copy));
        TRY(nvidia_copy_is_pageable(&copy, &pageable));
        return pageable ? differs("copies pageable memory")
                        : CALL(cuGraphExecMemcpyNodeSetParams, exec, node, &copy, device->context);
    }
    case CU_GRAPH_NODE_TYPE_MEMSET: {
        CUDA_MEMSET_NODE_PARAMS fill;
        TRY(READ(cuGraphMemsetNodeGetParams, source, &fill));
        return CALL(cuGraphExecMemsetNodeSetParams, exec, node, &fill, device->context);
    }
    case CU_GRAPH_NODE_TYPE_HOST: {
        CUDA_HOST_NODE_PARAMS host;
        TRY(READ(cuGraphHostNodeGetParams, source, &host));
        return CALL(cuGraphExecHostNodeSetParams, exec, node, &host);
    }
    default: {
        CUgraphNodeType type;
        TRY(CALL(cuGraphNodeGetType, source, &type));
        return type == facts->type ? PLUGIN_OK : differs("has another shape");
    }
    }
}

static infiniStatus_t set_nodes(const nvidia_device *device, CUgraphExec exec, const part *old,
                                CUgraph graph) {
    shape new;
    bool same = false;
    infiniStatus_t status = shape_read_graph(&new, graph, old->shape.node_count, &same);
    if (status == PLUGIN_OK && !(same && shape_has_same_edges(&old->shape, &new))) {
        status = differs("has another shape");
    }
    for (size_t i = 0; i < new.node_count &&status == PLUGIN_OK; ++i) {
        status = set_node(device, exec, old->shape.nodes[i], &old->facts[i], new.nodes[i]);
    }
    shape_free(&new);
    return status;
}

/* NULL if there is no memory for a new one. */
static patch *patch_in(part *self, executable *exec) {
    patch *found = self->patches;
    while (found && found->exec != exec) {
        found = found->next;
    }
    if (!found && (found = malloc(sizeof *found))) {
        *found = (patch){.exec = exec, .next = self->patches};
        self->patches = found;
        ++exec->references;
    }
    return found;
}

/* Keeps the graph, or destroys it. */
static infiniStatus_t put_in(const nvidia_device *device, executable *exec, part *self,
                             CUgraph graph) {
    patch *latest = patch_in(self, exec);
    retired_graph *kept = malloc(sizeof *kept);
    infiniStatus_t status =
        latest && kept ? set_nodes(device, exec->handle, self, graph) : plugin_out_of_memory();
    if (status != PLUGIN_OK) {
        api.cuGraphDestroy(graph);
        free(kept);
        return status;
    }
    executable_retire(exec, latest->graph);
    kept->graph = graph;
    latest->graph = kept;
    return PLUGIN_OK;
}

static infiniStatus_t patch_begin(void *device UNUSED, void *stream, void *exec UNUSED,
                                  void *self UNUSED) {
    return CALL(cuStreamBeginCapture_v2, stream, INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static infiniStatus_t patch_end(void *device, void *stream, void *exec, void *self, bool apply) {
    CUgraph graph = NULL;
    CUresult code = api.cuStreamEndCapture(stream, &graph);
    if (!apply) {
        /* The caller has a failure of its own to report, which may have broken the capture. */
        return code == 0 ? CALL_RELAXED(cuGraphDestroy, graph) : PLUGIN_OK;
    }
    TRY(vendor_check("cuStreamEndCapture", code));
    return RELAXED(put_in(device, exec, self, graph));
}

void nvidia_add_patches(infinirtPlugin_t *plugin) {
    if (plugin->graph_instantiate PATCH_CALLS(AND_IS_BOUND)) {
        plugin->part_begin = nvidia_part_begin;
        plugin->part_end = nvidia_part_end;
        plugin->part_destroy = nvidia_part_destroy;
        plugin->patch_begin = patch_begin;
        plugin->patch_end = patch_end;
    }
}
