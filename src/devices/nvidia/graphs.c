/* Capture and graphs. The driver numbers capture modes and states as we do. */
#include <stdatomic.h>
#include <stdlib.h>

#include "nvidia.h"

static infiniStatus_t capture_begin(void *device UNUSED, void *stream,
                                    infinirtStreamCaptureMode_t mode) {
    return CALL(cuStreamBeginCapture_v2, stream, mode);
}

static infiniStatus_t capture_end(void *device UNUSED, void *stream, void **graph) {
    return CALL(cuStreamEndCapture, stream, graph);
}

static infiniStatus_t capture_status(void *device UNUSED, void *stream,
                                     infinirtCaptureStatus_t *status) {
    CUstreamCaptureStatus state;
    CUresult code = api.cuStreamIsCapturing(stream, &state);
    /* The default stream's answer while a blocking stream captures. */
    if (code == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
        *status = stream ? INFINIRT_CAPTURE_NONE : INFINIRT_CAPTURE_ACTIVE;
        return PLUGIN_OK;
    }
    TRY(vendor_check("cuStreamIsCapturing", code));
    *status = (infinirtCaptureStatus_t)state;
    return PLUGIN_OK;
}

/* A user object always runs its destructor, but a failed attachment must not call `fn`. */
typedef struct {
    _Atomic(CUhostFn) fn;
    void *user;
} attachment;

static void end_attachment(void *self) {
    attachment *attached = self;
    CUhostFn fn = attached->fn;
    if (fn) {
        fn(attached->user);
    }
    free(attached);
}

static infiniStatus_t attach(CUgraph graph, CUhostFn fn, void *user) {
    attachment *attached = malloc(sizeof *attached);
    if (!attached) {
        return plugin_out_of_memory();
    }
    attached->user = user;
    attached->fn = fn;
    CUuserObject object;
    infiniStatus_t status = CALL(cuUserObjectCreate, &object, attached, end_attachment, 1,
                                 CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status != PLUGIN_OK) {
        free(attached);
        return status;
    }
    status = CALL(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (status != PLUGIN_OK) {
        attached->fn = NULL;
        api.cuUserObjectRelease(object, 1);
    }
    return status;
}

static infiniStatus_t active_capture(CUstream stream, cuuint64_t *id, CUgraph *graph) {
    CUstreamCaptureStatus state;
    TRY(CALL(cuStreamGetCaptureInfo_v2, stream, &state, id, graph, NULL, NULL));
    return state == CU_STREAM_CAPTURE_STATUS_ACTIVE
               ? PLUGIN_OK
               : plugin_fail(INFINI_STATUS_INVALID_STATE, "the stream has no valid capture");
}

static infiniStatus_t capture_attach(void *device UNUSED, void *stream, CUhostFn fn, void *user) {
    CUgraph graph = NULL;
    TRY(active_capture(stream, NULL, &graph));
    return RELAXED(attach(graph, fn, user));
}

static infiniStatus_t capture_id(void *device UNUSED, void *stream, uint64_t *id) {
    TRY(active_capture(stream, id, NULL));
    ++*id; /* the driver's may be 0 */
    return PLUGIN_OK;
}

static infiniStatus_t find_pageable_side(CUmemorytype type, const void *host, CUdeviceptr unified,
                                         bool *found) {
    if (type != CU_MEMORYTYPE_HOST && type != CU_MEMORYTYPE_UNIFIED) {
        return PLUGIN_OK;
    }
    infinirtPointerAttributes_t attributes = {0};
    TRY(nvidia_pointer_attributes(NULL, type == CU_MEMORYTYPE_HOST ? host : (void *)unified,
                                  &attributes));
    *found |= attributes.space == INFINIRT_MEMORY_UNKNOWN;
    return PLUGIN_OK;
}

infiniStatus_t nvidia_copy_is_pageable(const CUDA_MEMCPY3D *copy, bool *found) {
    TRY(find_pageable_side(copy->srcMemoryType, copy->srcHost, copy->srcDevice, found));
    return find_pageable_side(copy->dstMemoryType, copy->dstHost, copy->dstDevice, found);
}

static infiniStatus_t graph_copies_pageable(void *device, void *graph, bool *found);

static infiniStatus_t node_copies_pageable(CUgraphNode node, bool *found) {
    CUgraphNodeType type;
    TRY(CALL(cuGraphNodeGetType, node, &type));
    if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
        CUgraph child;
        TRY(CALL(cuGraphChildGraphNodeGetGraph, node, &child));
        return graph_copies_pageable(NULL, child, found);
    }
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        CUDA_MEMCPY3D copy;
        TRY(CALL(cuGraphMemcpyNodeGetParams, node, &copy));
        return nvidia_copy_is_pageable(&copy, found);
    }
    return PLUGIN_OK;
}

static infiniStatus_t graph_copies_pageable(void *device UNUSED, void *graph, bool *found) {
    size_t count = 0;
    *found = false;
    TRY(CALL(cuGraphGetNodes, graph, NULL, &count));
    if (count == 0) {
        return PLUGIN_OK;
    }
    CUgraphNode *nodes = malloc(count * sizeof *nodes);
    if (!nodes) {
        return plugin_out_of_memory();
    }
    infiniStatus_t status = CALL(cuGraphGetNodes, graph, nodes, &count);
    for (size_t i = 0; i < count && status == PLUGIN_OK && !*found; ++i) {
        status = node_copies_pageable(nodes[i], found);
    }
    free(nodes);
    return status;
}

static infiniStatus_t graph_destroy(void *device UNUSED, void *graph) {
    return CALL_RELAXED(cuGraphDestroy, graph);
}

void nvidia_add_graphs(infinirtPlugin_t *plugin) {
    plugin->capture_begin = capture_begin;
    plugin->capture_end = capture_end;
    plugin->capture_status = capture_status;
    plugin->graph_copies_pageable = graph_copies_pageable;
    plugin->graph_destroy = graph_destroy;
    plugin->capture_id = api.cuStreamGetCaptureInfo_v2 ? capture_id : NULL;
    if (api.cuStreamGetCaptureInfo_v2 && api.cuUserObjectCreate && api.cuUserObjectRelease &&
        api.cuGraphRetainUserObject) {
        plugin->capture_attach = capture_attach;
    }
}
