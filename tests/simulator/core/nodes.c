/* Single nodes: adding them, reading them, and changing them in an executable. */
#include "state.h"

node_t *node_add(body_t *body, const work_t *work, int device, list_t after) {
    node_t *node = sim_new(sizeof *node);
    *node = (node_t){*work, device, body->nodes.count, body, .after = after};
    list_push(&body->nodes, node);
    if (!after.count) {
        list_push(&body->roots, node);
    }
    for (size_t i = 0; i < after.count; i++) {
        list_push(&((node_t *)after.items[i])->before, node);
    }
    return node;
}

static sim_status_t give(const list_t *list, void **nodes, size_t *count) {
    if (!list || !count || (nodes && !*count)) {
        return SIM_INVALID_VALUE;
    }
    for (size_t i = 0; nodes && i < *count; i++) {
        nodes[i] = i < list->count ? list->items[i] : NULL;
    }
    *count = nodes && *count < list->count ? *count : list->count;
    return SIM_OK;
}

sim_status_t sim_graph_nodes(void *graph, void **nodes, size_t *count) {
    const body_t *body = handle_object(GRAPH, graph);
    return give(body ? &body->nodes : NULL, nodes, count);
}

sim_status_t sim_graph_roots(void *graph, void **nodes, size_t *count) {
    const body_t *body = handle_object(GRAPH, graph);
    return give(body ? &body->roots : NULL, nodes, count);
}

sim_status_t sim_node_neighbours(const void *node, bool later, void **nodes, size_t *count) {
    const node_t *self = node;
    return IF_VALID(self, give(later ? &self->before : &self->after, nodes, count));
}

sim_work_kind_t sim_node_kind(const void *node) { return ((const node_t *)node)->work.kind; }

bool sim_edge_is_early(const void *from, const void *to) {
    return sim_node_kind(from) == SIM_KERNEL && sim_node_kind(to) == SIM_KERNEL &&
           ((const node_t *)to)->work.kernel.attributes.dependent;
}

const sim_copy_t *sim_node_copy(const void *node) { return &((const node_t *)node)->work.copy; }

sim_status_t sim_node_host(const void *node, void (**fn)(void *), void **user) {
    if (!node || sim_node_kind(node) != SIM_HOST) {
        return SIM_INVALID_VALUE;
    }
    *fn = ((const node_t *)node)->work.host.fn;
    *user = ((const node_t *)node)->work.host.user;
    return SIM_OK;
}

/* Finds the executable's own copy of a node's work. */
static sim_status_t find_work(void *handle, const node_t *node, sim_work_kind_t kind,
                              work_t **work) {
    exec_t *exec = handle_object(EXEC, handle);
    if (!exec || !node || node->body != exec->origin || !node->body->has_graph ||
        node->work.kind != kind || sim.refuse_updates) {
        return SIM_INVALID_VALUE;
    }
    const list_t *nodes = &exec->body->nodes;
    if (!exec->patched) {
        exec->patched = sim_new(nodes->count * sizeof *exec->patched);
        for (size_t i = 0; i < nodes->count; i++) {
            exec->patched[i] = ((const node_t *)nodes->items[i])->work;
        }
    }
    *work = &exec->patched[node->index];
    return SIM_OK;
}

/* The node keeps the attributes that it was launched with, whatever the new kernel needs. */
sim_status_t sim_exec_set_kernel(void *exec, void *node, void *function, sim_launch_t launch) {
    work_t *work = NULL, changed;
    SIM_TRY(find_work(exec, node, SIM_KERNEL, &work));
    launch.attributes = work->kernel.attributes;
    SIM_TRY(kernel_describe(&changed, function, &launch, ((const node_t *)node)->device));
    if (!sim_quirk(SIM_QUIRK_LOST_PATCHES)) {
        *work = changed;
    }
    return SIM_OK;
}

static bool same_memory(uintptr_t was, sim_space_t old_space, uintptr_t is) {
    sim_pointer_t old = sim_pointer(was), new = sim_pointer(is);
    return old_space == new.space && (old.space != SIM_DEVICE || old.device == new.device);
}

sim_status_t sim_exec_set_copy(void *exec, void *node, sim_copy_t copy) {
    work_t *work = NULL, changed;
    SIM_TRY(find_work(exec, node, SIM_COPY, &work));
    const sim_copy_t *old = &work->copy;
    if (!copy.width || copy.height != 1 || old->height != 1 ||
        !same_memory(old->dst, old->dst_space, copy.dst) ||
        !same_memory(old->src, old->src_space, copy.src)) {
        return SIM_INVALID_VALUE;
    }
    SIM_TRY(copy_describe(&changed, copy));
    *work = changed;
    return SIM_OK;
}

/* Another size is taken only if it fits what was set aside for the node: here, its first size. */
sim_status_t sim_exec_set_fill(void *exec, void *node, void *ptr, int value, size_t size) {
    work_t *work = NULL, changed;
    SIM_TRY(find_work(exec, node, SIM_FILL, &work));
    if (!size || size > sim_node_copy(node)->width ||
        !same_memory(work->copy.dst, work->copy.dst_space, (uintptr_t)ptr)) {
        return SIM_INVALID_VALUE;
    }
    SIM_TRY(fill_describe(&changed, ptr, value, size));
    *work = changed;
    return SIM_OK;
}

sim_status_t sim_exec_set_host(void *exec, void *node, void (*fn)(void *), void *user) {
    work_t *work = NULL;
    SIM_TRY(fn ? find_work(exec, node, SIM_HOST, &work) : SIM_INVALID_VALUE);
    work->host.fn = fn;
    work->host.user = user;
    return SIM_OK;
}
