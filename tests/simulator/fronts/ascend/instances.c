/* The rules are those of hicann/runtime at 681ef761: Stream::AllocTask, PackingTaskGroup and
 * IsTaskGroupBreak, Context::StreamEndTaskUpdate, and InternalUpdateNormalKernelTask. */
#include "instances.h"

#include "fronts/notes.h"

enum { RELAXED = 2, DEVICE_STREAMS = 1024 /* the fewest of any product with graphs */ };

typedef struct {
    uintptr_t handle;
    void *graph;
    size_t stream_count;
    int device;
    op_t *last_launch, *last_update;
} instance_t;

typedef struct {
    uintptr_t self;
    void *graph;
    size_t first_node, count;
} group_t;

/* A stream that is inside a group, or inside an update of one. */
typedef struct {
    uintptr_t stream;
    group_t *group;
    bool updates;
    size_t updated;
} open_t;

static list_t instances, groups, open_streams;
static size_t streams_in_graphs[SIM_DEVICE_COUNT];

static body_t *body_of(void *graph) { return handle_object(GRAPH, graph); }

static void forget_groups(const void *graph) {
    for (size_t i = groups.count; i--;) {
        const group_t *group = groups.items[i];
        if (group->graph == graph) {
            note_drop(&groups, group->self);
        }
    }
}

/* There is no step between a capture and its executable, and that keeps a stream of the device for
 * each stream that was captured (the manual, under aclmdlRICaptureBegin). */
sim_status_t instance_end_capture(void *stream, void **handle) {
    const stream_t *origin = handle_object(STREAM, stream);
    const capture_t *capture = origin ? origin->capture : NULL;
    if (!capture || note_find(&open_streams, (uintptr_t)stream)) {
        return capture ? (sim_status_t)GROUP_STATE : sim_capture_end(stream, NULL);
    }
    void *captured = capture->graph, *graph = NULL;
    size_t stream_count = capture->streams.count, *used = &streams_in_graphs[origin->info.device];
    sim_status_t status = sim_capture_end(stream, &graph);
    if (graph) {
        status = *used + stream_count > DEVICE_STREAMS ? SIM_OUT_OF_MEMORY
                                                       : sim_instantiate(handle, graph);
    }
    if (status || !graph) {
        forget_groups(captured);
        (void)sim_graph_destroy(graph);
        return status;
    }
    instance_t *instance = note_take(&instances, (uintptr_t)*handle, sizeof *instance);
    *instance = (instance_t){instance->handle, graph, stream_count, .device = origin->info.device};
    *used += stream_count;
    return SIM_OK;
}

sim_status_t instance_destroy(void *handle) {
    instance_t *instance = note_find(&instances, (uintptr_t)handle);
    if (instance) {
        streams_in_graphs[instance->device] -= instance->stream_count;
        op_set(&instance->last_launch, NULL);
        op_set(&instance->last_update, NULL);
        forget_groups(instance->graph);
        (void)sim_graph_destroy(instance->graph);
        note_drop(&instances, (uintptr_t)handle);
    }
    return sim_exec_destroy(handle);
}

static bool comes_after(op_t *later, const op_t *earlier) {
    list_t seen = {0};
    bool found = !op_pending(earlier);
    if (op_pending(later)) {
        list_push(&seen, later);
    }
    for (size_t i = 0; i < seen.count && !found; i++) {
        const op_t *op = seen.items[i];
        found = op == earlier;
        for (size_t k = 0; k < op->edge_count; k++) {
            list_t one = {(void **)&op->edges[k].from, op_pending(op->edges[k].from), 1};
            list_merge(&seen, &one);
        }
    }
    list_free(&seen);
    return found;
}

/* An update is work on its stream that overwrites the instance. A launch that is not ordered with
 * it may run either kernel, or half of each; here that is a fault, so that a test cannot miss it.
 */
static void require_order(const stream_t *stream, const op_t *earlier) {
    sim.devices[stream->info.device].doomed |= !comes_after(stream->tail, earlier);
}

sim_status_t instance_launch(void *handle, void *stream_handle) {
    instance_t *instance = note_find(&instances, (uintptr_t)handle);
    stream_t *stream = NULL;
    SIM_TRY(instance ? stream_find(stream_handle, &stream) : SIM_INVALID_VALUE);
    SIM_TRY(admit_other_work(stream_handle));
    require_order(stream, instance->last_update);
    SIM_TRY(sim_exec_launch(handle, stream_handle));
    op_set(&instance->last_launch, stream->tail);
    return SIM_OK;
}

static sim_status_t find_closed(void *stream_handle, bool capturing, stream_t **stream) {
    SIM_TRY(stream_handle ? stream_use(stream_handle, stream) : SIM_INVALID_VALUE);
    if (capturing != ((*stream)->capture != NULL)) {
        return capturing ? SIM_ILLEGAL_STATE : SIM_STREAM_CAPTURE_UNSUPPORTED;
    }
    return note_find(&open_streams, (uintptr_t)stream_handle) ? (sim_status_t)GROUP_STATE : SIM_OK;
}

sim_status_t group_begin(void *stream_handle) {
    stream_t *stream = NULL;
    SIM_TRY(find_closed(stream_handle, true, &stream));
    group_t *group = sim_new(sizeof *group);
    void *graph = stream->capture->graph;
    *group = (group_t){(uintptr_t)group, graph, .first_node = body_of(graph)->nodes.count};
    list_push(&groups, group);
    ((open_t *)note_take(&open_streams, (uintptr_t)stream_handle, sizeof(open_t)))->group = group;
    return SIM_OK;
}

static sim_status_t close_stream(void *stream_handle, bool updates, open_t *closed) {
    const open_t *open = note_find(&open_streams, (uintptr_t)stream_handle);
    if (!open || open->updates != updates) {
        return (sim_status_t)GROUP_STATE;
    }
    *closed = *open;
    note_drop(&open_streams, (uintptr_t)stream_handle);
    return SIM_OK;
}

sim_status_t group_end(void *stream_handle, void **handle) {
    open_t closed;
    stream_t *stream = NULL;
    SIM_TRY(close_stream(stream_handle, false, &closed));
    SIM_TRY(stream_use(stream_handle, &stream));
    return SIM_PUT(handle, closed.group);
}

sim_status_t update_begin(void *stream_handle, void *handle) {
    stream_t *stream = NULL;
    group_t *group = note_find(&groups, (uintptr_t)handle);
    SIM_TRY(group ? find_closed(stream_handle, false, &stream) : SIM_INVALID_VALUE);
    SIM_TRY(sim.refuse_updates ? SIM_NOT_SUPPORTED : SIM_OK); /* as with an older driver */
    open_t *open = note_take(&open_streams, (uintptr_t)stream_handle, sizeof *open);
    *open = (open_t){open->stream, group, .updates = true};
    return SIM_OK;
}

sim_status_t update_end(void *stream_handle) {
    open_t closed;
    SIM_TRY(close_stream(stream_handle, true, &closed));
    return closed.updated == closed.group->count ? SIM_OK : (sim_status_t)UPDATE_MISMATCH;
}

/* While a group is open, the capture's other streams take no work. */
static sim_status_t check_other_groups(void *stream_handle) {
    const stream_t *stream = handle_object(STREAM, stream_handle);
    for (size_t i = 0; stream && stream->capture && i < open_streams.count; i++) {
        const open_t *open = open_streams.items[i];
        if (open->group->graph == stream->capture->graph) {
            return capture_break(stream->capture, (sim_status_t)GROUP_INTERRUPTED);
        }
    }
    return SIM_OK;
}

sim_status_t admit_other_work(void *stream_handle) {
    return note_find(&open_streams, (uintptr_t)stream_handle) ? (sim_status_t)NOT_A_KERNEL
                                                              : check_other_groups(stream_handle);
}

/* The kernel of an update is caught in a capture of its own. */
sim_status_t before_kernel(void *stream_handle) {
    const open_t *open = note_find(&open_streams, (uintptr_t)stream_handle);
    if (!open || !open->updates) {
        return open ? SIM_OK : check_other_groups(stream_handle);
    }
    return open->updated < open->group->count ? sim_capture_begin(stream_handle, RELAXED)
                                              : (sim_status_t)UPDATE_MISMATCH;
}

static void replace_kernel(open_t *open, stream_t *stream, const node_t *kernel) {
    const group_t *group = open->group;
    node_t *node = body_of(group->graph)->nodes.items[group->first_node + open->updated++];
    node->work = sim_quirk(SIM_QUIRK_LOST_PATCHES) ? node->work : kernel->work;
    for (size_t i = 0; i < instances.count; i++) {
        instance_t *instance = instances.items[i];
        if (instance->graph == group->graph) {
            require_order(stream, instance->last_launch);
            op_set(&instance->last_update,
                   stream_queue(stream, &(work_t){.kind = SIM_MARKER}, NULL));
        }
    }
}

sim_status_t after_kernel(void *stream_handle, sim_status_t status) {
    open_t *open = note_find(&open_streams, (uintptr_t)stream_handle);
    if (open && !open->updates) {
        open->group->count += !status;
    } else if (open) {
        void *caught = NULL;
        (void)sim_capture_end(stream_handle, &caught);
        if (!status && caught && body_of(caught)->nodes.count) {
            replace_kernel(open, handle_object(STREAM, stream_handle),
                           body_of(caught)->nodes.items[0]);
        }
        (void)sim_graph_destroy(caught);
    }
    return status;
}
