#include "executables.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A fence is an event in the caller's stream, so one serves many graphs. */
enum { GRAPHS_PER_FENCE = 16, CALLS_PER_RETIREMENT = 2 };

static infiniStatus_t graph_instantiate(void *device UNUSED, void *graph, void **out) {
    executable *exec = calloc(1, sizeof *exec);
    if (!exec) {
        return plugin_out_of_memory();
    }
    infiniStatus_t status = CALL_RELAXED(cuGraphInstantiateWithFlags, &exec->handle, graph, 0);
    if (status != PLUGIN_OK) {
        free(exec);
        return status;
    }
    exec->references = 1;
    *out = exec;
    return PLUGIN_OK;
}

static infiniStatus_t exec_upload(void *device UNUSED, void *exec, void *stream) {
    return CALL_RELAXED(cuGraphUpload, ((executable *)exec)->handle, stream);
}

static infiniStatus_t exec_update(void *device UNUSED, void *exec, void *graph) {
    CUgraphExecUpdateResultInfo why;
    return CALL_RELAXED(cuGraphExecUpdate_v2, ((executable *)exec)->handle, graph, &why);
}

/* The driver runs an executable's launches in order, so a fence behind one is behind them all. */
static infiniStatus_t exec_launch(void *device UNUSED, void *self, void *stream) {
    executable *exec = self;
    TRY(CALL(cuGraphLaunch, exec->handle, stream));
    if (exec->unfenced_count >= GRAPHS_PER_FENCE && exec->fence && !exec->fenced &&
        api.cuEventRecord(exec->fence, stream) == 0) {
        exec->fenced = exec->unfenced;
        exec->unfenced = NULL;
        exec->unfenced_count = 0;
    }
    return PLUGIN_OK;
}

static void destroy_first(retired_graph **list) {
    retired_graph *first = *list;
    *list = first->next;
    api.cuGraphDestroy(first->graph);
    free(first);
}

void executable_retire(executable *exec, retired_graph *replaced) {
    if (!replaced) {
        return;
    }
    replaced->next = exec->unfenced;
    exec->unfenced = replaced;
    ++exec->unfenced_count;
    if (!exec->fence && api.cuEventCreate(&exec->fence, CU_EVENT_DISABLE_TIMING) != 0) {
        exec->fence = NULL;
    }
    int calls = 0;
    if (exec->fenced && !exec->idle) {
        ++calls;
        if (api.cuEventQuery(exec->fence) == 0) {
            exec->idle = exec->fenced;
            exec->fenced = NULL;
        }
    }
    for (; exec->idle && calls < CALLS_PER_RETIREMENT; ++calls) {
        destroy_first(&exec->idle);
    }
}

void executable_release(executable *exec) {
    if (--exec->references) {
        return;
    }
    retired_graph *lists[] = {exec->unfenced, exec->fenced, exec->idle};
    for (size_t i = 0; i < COUNT_OF(lists); ++i) {
        while (lists[i]) {
            destroy_first(&lists[i]);
        }
    }
    if (exec->fence) {
        api.cuEventDestroy_v2(exec->fence);
    }
    free(exec);
}

static infiniStatus_t destroy(executable *exec) {
    infiniStatus_t status = CALL(cuGraphExecDestroy, exec->handle);
    executable_release(exec);
    return status;
}

static infiniStatus_t exec_destroy(void *device UNUSED, void *exec) {
    return RELAXED(destroy(exec));
}

void nvidia_add_executables(infinirtPlugin_t *plugin) {
    plugin->graph_instantiate = api.cuGraphInstantiateWithFlags ? graph_instantiate : NULL;
    plugin->exec_upload = api.cuGraphUpload ? exec_upload : NULL;
    plugin->exec_update = api.cuGraphExecUpdate_v2 ? exec_update : NULL;
    plugin->exec_launch = exec_launch;
    plugin->exec_destroy = exec_destroy;
}
