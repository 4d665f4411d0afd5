/* A loop is the graph `decide -> while { body -> decide }`. The deciding kernel reads the flag's
 * address and the passes left from a state on the device, which a kernel sets before each launch.
 * States are cut from a module's variable, because freeing memory would wait for the device. */
#include <stdlib.h>

#include "nvidia.h"

typedef struct {
    CUgraphExec exec;
    size_t state_index;
} loop;

static CUdeviceptr state_of(const nvidia_device *device, const loop *self) {
    return device->loop_states + self->state_index * sizeof(loop_state);
}

static infiniStatus_t take_state(nvidia_device *device, loop *self) {
    pthread_mutex_lock(&device->lock);
    size_t index = 0;
    while (index < MOST_LOOPS && device->loop_state_taken[index]) {
        ++index;
    }
    if (index < MOST_LOOPS) {
        device->loop_state_taken[index] = true;
    }
    pthread_mutex_unlock(&device->lock);
    self->state_index = index;
    return index < MOST_LOOPS ? PLUGIN_OK
                              : plugin_fail(INFINI_STATUS_OUT_OF_MEMORY,
                                            "the device already has %d loops", MOST_LOOPS);
}

static infiniStatus_t add_nodes(const nvidia_device *device, CUgraph graph, CUgraph body,
                                CUdeviceptr state) {
    CUgraphConditionalHandle handle;
    TRY(CALL(cuGraphConditionalHandleCreate, &handle, graph, device->context, 0, 0));
    void *parameters[] = {&state, &handle};
    CUDA_KERNEL_NODE_PARAMS decide = {device->loop_decide_kernel, 1, 1, 1, 1, 1, 1,
                                      .kernelParams = parameters};
    CUgraphNodeParams repeat = {
        CU_GRAPH_NODE_TYPE_CONDITIONAL,
        .conditional = {handle, CU_GRAPH_COND_TYPE_WHILE, 1, .ctx = device->context}};
    CUgraphNode first, repeated, pass, again;
    TRY(CALL(cuGraphAddKernelNode_v2, &first, graph, NULL, 0, &decide));
    TRY(CALL(cuGraphAddNode_v2, &repeated, graph, &first, NULL, 1, &repeat));
    CUgraph inside = repeat.conditional.phGraph_out[0];
    TRY(CALL(cuGraphAddChildGraphNode, &pass, inside, NULL, 0, body));
    return CALL(cuGraphAddKernelNode_v2, &again, inside, &pass, 1, &decide);
}

static infiniStatus_t build(const nvidia_device *device, loop *self, CUgraph body) {
    CUgraph graph;
    TRY(CALL(cuGraphCreate, &graph, 0));
    infiniStatus_t status = add_nodes(device, graph, body, state_of(device, self));
    CUgraphExec exec = NULL;
    if (status == PLUGIN_OK) {
        status = CALL(cuGraphInstantiateWithFlags, &exec, graph, 0);
    }
    self->exec = status == PLUGIN_OK ? exec : NULL;
    api.cuGraphDestroy(graph);
    return status;
}

static void loop_destroy(void *owner, void *handle) {
    nvidia_device *device = owner;
    loop *self = handle;
    if (self->exec) {
        (void)RELAXED(api.cuGraphExecDestroy(self->exec));
    }
    if (self->state_index < MOST_LOOPS) {
        pthread_mutex_lock(&device->lock);
        device->loop_state_taken[self->state_index] = false;
        pthread_mutex_unlock(&device->lock);
    }
    free(self);
}

static infiniStatus_t loop_create(void *device, void *graph, void **out) {
    loop *self = calloc(1, sizeof *self);
    if (!self) {
        return plugin_out_of_memory();
    }
    infiniStatus_t status = take_state(device, self);
    if (status == PLUGIN_OK) {
        status = RELAXED(build(device, self, graph));
    }
    if (status == PLUGIN_OK) {
        *out = self;
    } else {
        loop_destroy(device, self);
    }
    return status;
}

infiniStatus_t nvidia_arm_loop(const nvidia_device *device, CUstream stream, CUdeviceptr state,
                               CUdeviceptr flag, uint32_t passes) {
    void *parameters[] = {&state, &flag, &passes};
    return CALL(cuLaunchKernel, device->loop_arm_kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters,
                NULL);
}

static infiniStatus_t loop_launch(void *device, void *handle, void *stream, const uint32_t *flag,
                                  uint32_t max_passes) {
    const loop *self = handle;
    TRY(nvidia_arm_loop(device, stream, state_of(device, self), address_of(flag), max_passes));
    return CALL(cuGraphLaunch, self->exec, stream);
}

void nvidia_add_loops(infinirtPlugin_t *plugin) {
    if (plugin->graph_instantiate LOOP_CALLS(AND_IS_BOUND)) {
        plugin->loop_create = loop_create;
        plugin->loop_launch = loop_launch;
        plugin->loop_destroy = loop_destroy;
    }
}
