/* Loop nodes, and the few calls that build a graph around one. */
#include "state.h"

static sim_status_t check_place(const sim_place_t *place) {
    const body_t *body = handle_object(GRAPH, place->graph);
    bool valid = body && place->node;
    for (size_t i = 0; valid && i < place->after_count; i++) {
        valid = ((const node_t *)place->after[i])->body == body;
    }
    return valid ? SIM_OK : SIM_INVALID_VALUE;
}

static node_t *add(const sim_place_t *place, const work_t *work) {
    list_t after = {0};
    for (size_t i = 0; i < place->after_count; i++) {
        list_push(&after, place->after[i]);
    }
    return *place->node = node_add(handle_object(GRAPH, place->graph), work, sim_current(), after);
}

sim_status_t sim_add_kernel(sim_place_t place, void *function, sim_launch_t launch) {
    work_t work;
    SIM_TRY(check_place(&place));
    SIM_TRY(kernel_describe(&work, function, &launch, sim_current()));
    add(&place, &work);
    return SIM_OK;
}

sim_status_t sim_add_child(sim_place_t place, void *child) {
    body_t *body = handle_object(GRAPH, child);
    SIM_TRY(IF_VALID(body, check_place(&place)));
    if (body_has_loop(body)) {
        return SIM_NOT_SUPPORTED;
    }
    add(&place, &(work_t){SIM_CHILD, .nested.body = body_retain(body)});
    return SIM_OK;
}

/* Its value is undefined until a kernel sets it. */
sim_status_t sim_condition_create(void **condition, void *graph) {
    body_t *body = handle_object(GRAPH, graph);
    if (!condition || !body) {
        return SIM_INVALID_VALUE;
    }
    *condition =
        handle_open(CONDITION, memset(sim_new(sizeof(unsigned)), SIM_POISON, sizeof(unsigned)));
    list_push(&body->conditions, *condition);
    return SIM_OK;
}

sim_status_t sim_add_loop(sim_place_t place, void *condition, void ***loop_body) {
    SIM_TRY(IF_VALID(handle_object(CONDITION, condition), check_place(&place)));
    void *graph = graph_create();
    work_t work = {SIM_LOOP, .nested = {handle_object(GRAPH, graph), graph, condition}};
    *loop_body = &add(&place, &work)->work.nested.graph;
    return SIM_OK;
}

bool body_has_loop(const body_t *body) {
    for (size_t i = 0; i < body->nodes.count; i++) {
        if (sim_node_kind(body->nodes.items[i]) == SIM_LOOP) {
            return true;
        }
    }
    return false;
}

static bool within_reach(uintptr_t address, sim_space_t space, int device) {
    return space == SIM_PINNED || (space == SIM_DEVICE && sim_pointer(address).device == device);
}

/* The device runs a loop alone: no host function, no pageable memory, and no other device. */
static bool loop_can_hold(const body_t *body, int device) {
    bool can = true;
    for (size_t i = 0; can && i < body->nodes.count; i++) {
        const node_t *node = body->nodes.items[i];
        const work_t *work = &node->work;
        can = node->device == device && work->kind != SIM_HOST;
        if (work->kind == SIM_COPY) {
            can &= within_reach(work->copy.dst, work->copy.dst_space, device) &&
                   within_reach(work->copy.src, work->copy.src_space, device);
        } else if (work->kind == SIM_CHILD || work->kind == SIM_LOOP) {
            can &= loop_can_hold(work->nested.body, device);
        }
    }
    return can;
}

bool loops_are_valid(const body_t *body) {
    for (size_t i = 0; i < body->nodes.count; i++) {
        const node_t *node = body->nodes.items[i];
        if (node->work.kind == SIM_LOOP && !loop_can_hold(node->work.nested.body, node->device)) {
            return false;
        }
    }
    return true;
}

/* Queues one pass, and after it the loop again. */
void loop_run(op_t *op) {
    if (!*(const unsigned *)handle_object(CONDITION, op->work.nested.condition)) {
        return;
    }
    op_t *start = op_queue(&(work_t){.kind = SIM_MARKER}, op->device, NULL, 0);
    start->time = op->time;
    op_t *end = body_queue(op->work.nested.body, NULL, start);
    op_hand_over(op, sim_quirk(SIM_QUIRK_SINGLE_PASS_LOOPS)
                         ? end
                         : op_queue(&op->work, op->device, &end, 1));
}
