/* Finds an operation's nodes without listing the graph.
 *
 * All that an operation does follows the work that was at the end of its stream, and a capture only
 * adds edges that lead to new nodes. So its nodes are the new followers of one node from that end,
 * and all that follow those. Walking back from the new end would not do: a library's own stream
 * also leads back into the earlier operations that used it. */
#include "parts.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    CUgraph graph;
    const CUgraphNode *last; /* what the stream's next node will follow */
    size_t last_count, node_count;
} capture_state;

static infiniStatus_t read_capture(CUstream stream, capture_state *out) {
    CUstreamCaptureStatus state;
    const CUgraphEdgeData *edges; /* the driver refuses to leave out any that it has */
    TRY(CALL(cuStreamGetCaptureInfo_v3, stream, &state, NULL, &out->graph, &out->last, &edges,
             &out->last_count));
    if (state != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        return plugin_fail(INFINI_STATUS_INVALID_STATE, "the stream has no valid capture");
    }
    return CALL(cuGraphGetNodes, out->graph, NULL, &out->node_count);
}

static bool is_among(CUgraphNode node, const CUgraphNode *nodes, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        if (nodes[i] == node) {
            return true;
        }
    }
    return false;
}

infiniStatus_t read_launch_attributes(const nvidia_device *device, CUgraphNode node,
                                      launch_attributes *attributes) {
    CUlaunchAttributeValue value = {0};
    *attributes = (launch_attributes){0};
    TRY(CALL(cuGraphKernelNodeGetAttribute, node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    attributes->cooperative = value.cooperative;
    if (device->has_clusters) {
        TRY(CALL(cuGraphKernelNodeGetAttribute, node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                 &value));
        memcpy(attributes->cluster, value.clusterDim, sizeof attributes->cluster);
    }
    return PLUGIN_OK;
}

static infiniStatus_t read_kernel(const nvidia_device *device, CUgraphNode node, node_facts *facts,
                                  node_list *scratch) {
    static const CUgraphEdgeData ordinary;
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    TRY(CALL(cuGraphKernelNodeGetParams_v2, node, &kernel));
    facts->function = kernel.func;
    facts->library_kernel = kernel.kern;
    TRY(list_predecessors(scratch, node));
    for (size_t i = 0; i < scratch->count; ++i) {
        facts->starts_early |= memcmp(&scratch->edges[i], &ordinary, sizeof ordinary) != 0;
    }
    return read_launch_attributes(device, node, &facts->attributes);
}

static infiniStatus_t read_node(const nvidia_device *device, CUgraphNode node, node_facts *facts,
                                node_list *scratch, bool *patchable) {
    TRY(CALL(cuGraphNodeGetType, node, &facts->type));
    switch (facts->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return read_kernel(device, node, facts, scratch);
    case CU_GRAPH_NODE_TYPE_MEMCPY: {
        CUDA_MEMCPY3D copy;
        TRY(CALL(cuGraphMemcpyNodeGetParams, node, &copy));
        *patchable = copy.Height <= 1 && copy.Depth <= 1; /* the driver sets no others */
        return PLUGIN_OK;
    }
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_HOST:
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return PLUGIN_OK;
    default:
        *patchable = false;
        return PLUGIN_OK;
    }
}

/* Work that was left on another stream could not be captured by itself. */
static bool ends_on_stream(const shape *work, const capture_state *now) {
    size_t edge = 0;
    for (size_t i = 0; i < work->node_count; ++i) {
        size_t first_edge = edge;
        while (edge < work->edge_count && work->edges[edge].from == i) {
            ++edge;
        }
        if (edge == first_edge && !is_among(work->nodes[i], now->last, now->last_count)) {
            return false;
        }
    }
    return true;
}

static infiniStatus_t find_nodes(const nvidia_device *device, CUstream stream, part *self,
                                 node_list *list, bool *patchable) {
    capture_state now;
    TRY(read_capture(stream, &now));
    TRY(list_followers(list, now.graph, self->anchor));
    size_t listed = list->count;
    list->count = 0;
    for (size_t i = 0; i < listed; ++i) {
        if (!is_among(list->nodes[i], self->old_followers.nodes, self->old_followers.count)) {
            list->nodes[list->count++] = list->nodes[i];
        }
    }
    /* The count shows a node that did not follow the stream, and so was missed. */
    size_t added = now.node_count - self->old_node_count;
    TRY(shape_read(&self->shape, list, added, patchable));
    *patchable = *patchable && ends_on_stream(&self->shape, &now);
    self->facts = calloc(added + 1, sizeof *self->facts);
    if (!self->facts) {
        return plugin_out_of_memory();
    }
    for (size_t i = 0; i < added && *patchable; ++i) {
        TRY(read_node(device, self->shape.nodes[i], &self->facts[i], list, patchable));
    }
    return PLUGIN_OK;
}

infiniStatus_t nvidia_part_begin(void *device, void *stream, void **out) {
    capture_state now;
    *out = NULL;
    TRY(read_capture(stream, &now));
    part *self = calloc(1, sizeof *self);
    if (!self) {
        return plugin_out_of_memory();
    }
    self->anchor = now.last_count ? now.last[0] : NULL;
    self->old_node_count = now.node_count;
    infiniStatus_t status = list_followers(&self->old_followers, now.graph, self->anchor);
    if (status == PLUGIN_OK) {
        *out = self;
    } else {
        nvidia_part_destroy(device, self);
    }
    return status;
}

infiniStatus_t nvidia_part_end(void *device, void *stream, void **in_out) {
    part *self = *in_out;
    node_list scratch = {0};
    bool patchable = false;
    infiniStatus_t status = find_nodes(device, stream, self, &scratch, &patchable);
    list_free(&scratch);
    list_free(&self->old_followers);
    if (status != PLUGIN_OK || !patchable) {
        nvidia_part_destroy(device, self);
        *in_out = NULL;
    }
    return status;
}

static bool destroy_patches(patch *first) {
    for (patch *next; first; first = next) {
        next = first->next;
        if (first->graph) {
            api.cuGraphDestroy(first->graph->graph);
        }
        free(first->graph);
        executable_release(first->exec);
        free(first);
    }
    return true;
}

void nvidia_part_destroy(void *device UNUSED, void *self) {
    part *ended = self;
    if (!ended) {
        return;
    }
    if (ended->patches) {
        (void)RELAXED(destroy_patches(ended->patches));
    }
    list_free(&ended->old_followers);
    shape_free(&ended->shape);
    free(ended->facts);
    free(ended);
}
