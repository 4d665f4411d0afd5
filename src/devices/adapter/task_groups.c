/* A part is a task group: kernels that were marked during a capture, and can be launched again into
 * the graph. A group holds nothing but kernels. An update is itself work on a stream, which
 * rewrites the graph when it runs, so launches and updates of one graph are put in order here. */
#include "task_groups.h"

static infinirtPlugin_t plain; /* the slots that this file wraps */
static kernel_fill trial_fill;

/* What this thread has open. */
static _Thread_local struct {
    void *part_stream, *patch_stream;
    bool patch_is_spoiled;
    bool capture_has_parts;
} current;

static infiniStatus_t task_group_begin(void *device UNUSED, void *stream) {
    return CALL(TaskGroupBegin, stream);
}

static infiniStatus_t task_group_end(void *device UNUSED, void *stream, void **group) {
    return CALL(TaskGroupEnd, stream, group);
}

static infiniStatus_t task_update_begin(void *device UNUSED, void *stream, void *group) {
    return CALL(TaskUpdateBegin, stream, group);
}

static infiniStatus_t task_update_end(void *device UNUSED, void *stream) {
    return CALL(TaskUpdateEnd, stream);
}

static void *try_patches(void *self) {
    adapter_device *device = self;
    bool ok = succeeds(api.SetCurrentContext(device->context)) &&
              RELAXED(self_test_patches(device, trial_fill));
    device->patches = ok ? PATCHES_WORK : PATCHES_FAIL;
    return NULL;
}

/* The trial needs a kernel, and so the vendor's large operator library. It is therefore left until
 * a part is wanted, and runs on a thread of its own because this one is capturing. */
static bool patches_work(adapter_device *device) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t thread;
    pthread_mutex_lock(&lock);
    if (device->patches == PATCHES_UNTRIED &&
        pthread_create(&thread, NULL, try_patches, device) == 0) {
        pthread_join(thread, NULL);
    }
    bool ok = device->patches == PATCHES_WORK;
    pthread_mutex_unlock(&lock);
    return ok;
}

/* The work so far stays in the graph, but nobody gets a part for it. */
static void abandon_part(void) {
    void *group;
    if (current.part_stream) {
        succeeds(api.TaskGroupEnd(current.part_stream, &group));
        current.part_stream = NULL;
    }
}

static infiniStatus_t part_begin(void *device, void *stream, void **part) {
    *part = NULL;
    abandon_part();
    if (patches_work(device) && succeeds(api.TaskGroupBegin(stream))) {
        current.part_stream = stream;
    }
    return PLUGIN_OK;
}

static infiniStatus_t part_end(void *device, void *stream, void **part) {
    *part = NULL;
    if (current.part_stream != stream) {
        return PLUGIN_OK;
    }
    current.part_stream = NULL;
    current.capture_has_parts = true;
    return task_group_end(device, stream, part);
}

/* A group ends with its run instance. */
static void part_destroy(void *device UNUSED, void *part UNUSED) {}

static infiniStatus_t capture_end(void *device, void *stream, void **graph) {
    abandon_part();
    bool has_parts = current.capture_has_parts;
    current.capture_has_parts = false;
    TRY(plain.capture_end(device, stream, graph));
    void *event;
    if (has_parts &&
        succeeds(RELAXED(create_event(device, INFINIRT_EVENT_DISABLE_TIMING, &event)))) {
        ((shared_graph *)*graph)->last_use = event;
    }
    return PLUGIN_OK;
}

/* These two are called with the graph's lock held. */
static int follow_last_use(const shared_graph *graph, void *stream) {
    bool is_in_order = !graph->has_been_used || graph->last_stream == stream;
    return is_in_order ? 0 : api.StreamWaitEvent(stream, graph->last_use, 0);
}

static infiniStatus_t mark_last_use(shared_graph *graph, void *stream) {
    TRY(CALL(EventRecord, graph->last_use, stream));
    graph->last_stream = stream;
    graph->has_been_used = true;
    return PLUGIN_OK;
}

static infiniStatus_t launch_in_order(shared_graph *graph, void *stream) {
    pthread_mutex_lock(&graph->lock);
    infiniStatus_t status = vendor_check("StreamWaitEvent", follow_last_use(graph, stream));
    status = status ? status : CALL(GraphLaunch, graph, stream);
    status = status ? status : mark_last_use(graph, stream);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

static infiniStatus_t exec_launch(void *device, void *exec, void *stream) {
    return ((shared_graph *)exec)->last_use ? ENQUEUE(device, stream, launch_in_order(exec, stream))
                                            : plain.exec_launch(device, exec, stream);
}

static infiniStatus_t patch_begin(void *device, void *stream, void *exec, void *part) {
    shared_graph *graph = exec;
    /* Its owners are the graph and this executable. A second executable would change too. */
    if (!stream || !graph->last_use || graph->owners > 2) {
        return plugin_fail(INFINI_STATUS_NOT_IMPLEMENTED,
                           "this graph cannot be patched on this stream");
    }
    pthread_mutex_lock(&graph->lock);
    int code = follow_last_use(graph, stream);
    pthread_mutex_unlock(&graph->lock);
    TRY(vendor_check("StreamWaitEvent", code));
    TRY(task_update_begin(device, stream, part));
    current.patch_stream = stream;
    current.patch_is_spoiled = false;
    return PLUGIN_OK;
}

static infiniStatus_t refuse_in_patch(void) {
    return plugin_fail(INFINI_STATUS_NOT_IMPLEMENTED, "a patch can hold nothing but kernels");
}

/* Each kernel has been sent as it was launched, so there is no taking a patch back. */
static infiniStatus_t patch_end(void *device UNUSED, void *stream, void *exec, void *part UNUSED,
                                bool apply) {
    shared_graph *graph = exec;
    current.patch_stream = NULL;
    int code = api.TaskUpdateEnd(stream);
    infiniStatus_t status = apply ? vendor_check("TaskUpdateEnd", code) : PLUGIN_OK;
    if (!apply) {
        succeeds(code);
    }
    pthread_mutex_lock(&graph->lock);
    infiniStatus_t marked = mark_last_use(graph, stream);
    pthread_mutex_unlock(&graph->lock);
    TRY(marked ? marked : status);
    return apply && current.patch_is_spoiled ? refuse_in_patch() : PLUGIN_OK;
}

/* ACL would refuse other work in a group, and would run a pageable copy during an update. */
static infiniStatus_t before_other_work(const void *stream) {
    if (stream && stream == current.patch_stream) {
        current.patch_is_spoiled = true;
        return refuse_in_patch();
    }
    if (stream == current.part_stream) {
        abandon_part();
    }
    return PLUGIN_OK;
}

static infiniStatus_t copy_async(void *device, void *stream, void *dst, const void *src,
                                 size_t size, infinirtMemcpyKind_t kind) {
    TRY(before_other_work(stream));
    return plain.copy_async(device, stream, dst, src, size, kind);
}

static infiniStatus_t fill_async(void *device, void *stream, void *ptr, uint8_t value,
                                 size_t size) {
    TRY(before_other_work(stream));
    return plain.fill_async(device, stream, ptr, value, size);
}

static infiniStatus_t event_record(void *device, void *event, void *stream) {
    TRY(before_other_work(stream));
    return plain.event_record(device, event, stream);
}

static infiniStatus_t stream_wait_event(void *device, void *stream, void *event) {
    TRY(before_other_work(stream));
    return plain.stream_wait_event(device, stream, event);
}

static infiniStatus_t launch_host_func(void *device, void *stream, void (*fn)(void *), void *user) {
    TRY(before_other_work(stream));
    return plain.launch_host_func(device, stream, fn, user);
}

void adapter_add_task_groups(infinirtPlugin_t *plugin, kernel_fill fill) {
    if (!has_graphs() || !api.TaskGroupBegin || !api.TaskGroupEnd || !api.TaskUpdateBegin ||
        !api.TaskUpdateEnd) {
        return;
    }
    plugin->task_group_begin = task_group_begin;
    plugin->task_group_end = task_group_end;
    plugin->task_update_begin = task_update_begin;
    plugin->task_update_end = task_update_end;
    if (!plugin->stream_wait_event || !api.SetCurrentContext) {
        return;
    }
    plain = *plugin;
    trial_fill = fill;
    plugin->part_begin = part_begin;
    plugin->part_end = part_end;
    plugin->part_destroy = part_destroy;
    plugin->patch_begin = patch_begin;
    plugin->patch_end = patch_end;
    plugin->capture_end = capture_end;
    plugin->exec_launch = exec_launch;
    plugin->copy_async = copy_async;
    plugin->fill_async = fill_async;
    plugin->event_record = event_record;
    plugin->stream_wait_event = stream_wait_event;
    plugin->launch_host_func = plain.launch_host_func ? launch_host_func : NULL;
}
