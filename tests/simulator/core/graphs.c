/* Graphs, their executables and the user objects that they keep alive. */
#include "state.h"

typedef struct {
    void *handle;
    work_t destructor;
    unsigned references;
} user_object_t;

sim_status_t sim_user_object_create(void **handle, void (*destroy)(void *), void *user,
                                    unsigned references) {
    if (!handle || !destroy || !references) {
        return SIM_INVALID_VALUE;
    }
    user_object_t *object = sim_new(sizeof *object);
    object->destructor = (work_t){.kind = SIM_HOST, .host = {.fn = destroy, .user = user}};
    object->references = references;
    *handle = object->handle = handle_open(USER_OBJECT, object);
    sim.live.user_objects++;
    return SIM_OK;
}

sim_status_t sim_user_object_release(void *handle, unsigned count) {
    user_object_t *object = handle_object(USER_OBJECT, handle);
    if (!object || !count || count > object->references) {
        return SIM_INVALID_VALUE;
    }
    object->references -= count;
    if (!object->references) {
        op_start_callback(op_queue(&object->destructor, NO_DEVICE, NULL, 0));
        handle_close(handle);
        free(object);
        sim.live.user_objects--;
    }
    return SIM_OK;
}

sim_status_t sim_graph_retain(void *graph, void *handle, unsigned count, bool move) {
    body_t *body = handle_object(GRAPH, graph);
    user_object_t *object = handle_object(USER_OBJECT, handle);
    if (!body || !object || !count) {
        return SIM_INVALID_VALUE;
    }
    object->references += move ? 0 : count;
    while (count--) {
        list_push(&body->user_objects, handle);
    }
    return SIM_OK;
}

void *graph_create(void) {
    body_t *body = sim_new(sizeof *body);
    body->references = 1;
    body->has_graph = true;
    sim.live.graphs++;
    return handle_open(GRAPH, body);
}

sim_status_t sim_graph_create(void **graph) { return SIM_PUT(graph, graph_create()); }

body_t *body_retain(body_t *body) {
    body->references++;
    return body;
}

void body_release(body_t *body) {
    if (--body->references) {
        return;
    }
    for (size_t i = 0; i < body->nodes.count; i++) {
        node_t *node = body->nodes.items[i];
        if (node->work.kind == SIM_CHILD) {
            body_release(node->work.nested.body);
        } else if (node->work.kind == SIM_LOOP) {
            sim_graph_destroy(node->work.nested.graph);
        }
        list_free(&node->after);
        list_free(&node->before);
        free(node);
    }
    for (size_t i = 0; i < body->conditions.count; i++) {
        free(handle_object(CONDITION, body->conditions.items[i]));
        handle_close(body->conditions.items[i]);
    }
    for (size_t i = 0; i < body->user_objects.count; i++) {
        sim_user_object_release(body->user_objects.items[i], 1);
    }
    list_free(&body->nodes);
    list_free(&body->roots);
    list_free(&body->conditions);
    list_free(&body->user_objects);
    free(body);
}

sim_status_t sim_graph_destroy(void *graph) {
    body_t *body = handle_object(GRAPH, graph);
    if (!body) {
        return SIM_INVALID_VALUE;
    }
    handle_close(graph);
    body->has_graph = false;
    body_release(body);
    sim.live.graphs--;
    return SIM_OK;
}

static size_t index_of(const list_t *nodes, size_t i) {
    return ((const node_t *)nodes->items[i])->index;
}

static sim_shape_t shape_of(const body_t *body) {
    sim_shape_t shape = {.nodes = body->nodes.count};
    size_t *depth = sim_new(shape.nodes * sizeof *depth);
    for (size_t i = 0; i < shape.nodes; i++) {
        const node_t *node = body->nodes.items[i];
        for (size_t k = 0; k < node->after.count; k++) {
            size_t before = depth[index_of(&node->after, k)];
            depth[i] = before > depth[i] ? before : depth[i];
        }
        shape.edges += node->after.count;
        if (++depth[i] > shape.longest_path) {
            shape.longest_path = depth[i];
        }
    }
    free(depth);
    return shape;
}

sim_status_t sim_instantiate(void **handle, void *graph) {
    body_t *body = handle_object(GRAPH, graph);
    if (!handle || !body) {
        return SIM_INVALID_VALUE;
    }
    if (body_has_loop(body) && (body->executables || !loops_are_valid(body))) {
        return SIM_NOT_SUPPORTED;
    }
    if (sim.live.execs >= sim.graph_cap) {
        return SIM_OUT_OF_MEMORY;
    }
    exec_t *exec = sim_new(sizeof *exec);
    *exec = (exec_t){.body = body_retain(body), .origin = body, .device = sim_current()};
    body->executables++;
    *handle = handle_open(EXEC, exec);
    sim.last_graph = shape_of(body);
    sim.live.execs++;
    return SIM_OK;
}

static sim_update_t compare_nodes(const node_t *old, const node_t *new) {
    if (old->after.count != new->after.count) {
        return SIM_TOPOLOGY_CHANGED;
    }
    for (size_t k = 0; k < old->after.count; k++) {
        if (index_of(&old->after, k) != index_of(&new->after, k)) {
            return SIM_TOPOLOGY_CHANGED;
        }
    }
    if (old->work.kind != new->work.kind) {
        return SIM_NODE_TYPE_CHANGED;
    }
    const sim_copy_t *was = &old->work.copy, *is = &new->work.copy;
    bool other_memory = old->work.kind == SIM_COPY &&
                        (was->dst_space != is->dst_space || was->src_space != is->src_space);
    return other_memory || old->device != new->device ? SIM_PARAMETERS_CHANGED : SIM_UPDATED;
}

sim_status_t sim_exec_update(void *handle, void *graph, int *result) {
    exec_t *exec = handle_object(EXEC, handle);
    body_t *body = handle_object(GRAPH, graph);
    if (!exec || !body || !result) {
        return SIM_INVALID_VALUE;
    }
    *result = sim.refuse_updates                             ? SIM_UPDATE_REFUSED
              : body->nodes.count != exec->body->nodes.count ? SIM_TOPOLOGY_CHANGED
                                                             : SIM_UPDATED;
    for (size_t i = 0; !*result && i < body->nodes.count; i++) {
        *result = (int)compare_nodes(exec->body->nodes.items[i], body->nodes.items[i]);
    }
    if (*result) {
        return SIM_GRAPH_EXEC_UPDATE_FAILURE;
    }
    body_t *old = exec->body;
    exec->body = body_retain(body);
    old->executables--;
    body->executables++;
    free(exec->patched);
    exec->patched = NULL;
    sim.last_graph = shape_of(body);
    body_release(old);
    return SIM_OK;
}

static sim_status_t find_launch(void *handle, void *stream_handle, exec_t **exec,
                                stream_t **stream) {
    *exec = handle_object(EXEC, handle);
    SIM_TRY(*exec ? stream_use(stream_handle, stream) : SIM_INVALID_VALUE);
    if ((*stream)->capture) {
        return capture_break((*stream)->capture, SIM_STREAM_CAPTURE_UNSUPPORTED);
    }
    return (*exec)->device == (*stream)->info.device ? SIM_OK : SIM_INVALID_VALUE;
}

sim_status_t sim_exec_upload(void *handle, void *stream_handle) {
    exec_t *exec = NULL;
    stream_t *stream = NULL;
    return find_launch(handle, stream_handle, &exec, &stream);
}

static const work_t marker = {.kind = SIM_MARKER};

op_t *body_queue(const body_t *body, const work_t *patched, op_t *start) {
    op_t **ops = sim_new((body->nodes.count + 1) * sizeof(op_t *));
    list_t after = {0};
    for (size_t i = 0; i < body->nodes.count; i++) {
        const node_t *node = body->nodes.items[i];
        after.count = 0;
        list_push(&after, start);
        for (size_t k = 0; k < node->after.count; k++) {
            list_push(&after, ops[index_of(&node->after, k)]);
        }
        const work_t *work = patched ? &patched[i] : &node->work;
        op_t *op = op_queue(work, node->device, (op_t **)after.items, after.count);
        ops[i] = work->kind == SIM_CHILD ? body_queue(work->nested.body, NULL, op) : op;
    }
    ops[body->nodes.count] = start;
    op_t *end = op_queue(&marker, start->device, ops, body->nodes.count + 1);
    free(ops);
    list_free(&after);
    return end;
}

sim_status_t sim_exec_launch(void *handle, void *stream_handle) {
    exec_t *exec = NULL;
    stream_t *stream = NULL;
    SIM_TRY(find_launch(handle, stream_handle, &exec, &stream));
    op_t *end =
        body_queue(exec->body, exec->patched, stream_queue(stream, &marker, exec->last_launch));
    end->body = body_retain(exec->body);
    op_set(&stream->tail, end);
    op_set(&exec->last_launch, end);
    return SIM_OK;
}

sim_status_t sim_exec_destroy(void *handle) {
    exec_t *exec = handle_object(EXEC, handle);
    if (!exec) {
        return SIM_INVALID_VALUE;
    }
    handle_close(handle);
    op_set(&exec->last_launch, NULL);
    exec->body->executables--;
    body_release(exec->body);
    free(exec->patched);
    free(exec);
    sim.live.execs--;
    return SIM_OK;
}
