#include "graph/replay/executable.h"

void rt_executable_add(rt_executable *executable, rt_segment segment) {
    RT_APPEND(executable->segments) = segment;
    executable->device->executable_count += segment.exec != NULL;
}

void *rt_executable_take_exec(rt_executable *executable, size_t segment) {
    void *exec = executable->segments.items[segment].exec;
    executable->segments.items[segment].exec = NULL;
    executable->device->executable_count -= exec != NULL;
    return exec;
}

void rt_executable_drop_parts(rt_executable *executable, uint32_t first, uint32_t end) {
    rt_device *device = executable->device;
    for (uint32_t op = first; executable->parts && op < end; op++) {
        if (executable->parts[op].part) {
            (void)RT_ON_DEVICE(
                device,
                (device->ops.part_destroy(device->self, executable->parts[op].part), RT_OK));
            executable->parts[op].part = NULL;
        }
    }
}

size_t rt_executable_segment_of(const rt_executable *executable, size_t op) {
    size_t first = 0;
    for (size_t end = executable->segments.count; end - first > 1;) {
        size_t middle = (first + end) / 2;
        *(executable->segments.items[middle].first <= op ? &first : &end) = middle;
    }
    return first;
}

/* Parts, and so their graph, must outlast the launches. */
static void destroy_graphs(rt_executable *executable, bool launches_ended) {
    rt_device *device = executable->device;
    for (size_t i = 0; i < executable->segments.count; i++) {
        rt_segment *segment = &executable->segments.items[i];
        void *exec = rt_executable_take_exec(executable, i);
        if (exec) {
            RT_CALL(device, exec_destroy, exec);
        }
        if (segment->graph && (launches_ended || !executable->parts)) {
            rt_executable_drop_parts(executable, segment->first, segment->end);
            RT_CALL(device, graph_destroy, segment->graph);
            segment->graph = NULL;
        }
    }
}

/* Runs after the fence, and again after the home stream's work. */
static void finish(rt_deferred *deferred) {
    rt_executable *executable = RT_CONTAINER(deferred, rt_executable, ending);
    rt_device *device = executable->device;
    rt_stream *home = atomic_exchange(&executable->home, NULL);
    rt_point launched = home ? rt_timeline_mark(&home->timeline) : (rt_point){0};
    if (!rt_point_poll(launched)) {
        rt_defer(device, launched, deferred);
        return;
    }
    destroy_graphs(executable, true);
    if (executable->loop) {
        (void)RT_ON_DEVICE(device,
                           (device->ops.loop_destroy(device->self, executable->loop), RT_OK));
    }
    for (size_t op = 0; executable->parts && op < executable->program->ops.count; op++) {
        rt_release(executable->parts[op].resources);
    }
    rt_release(executable->resources);
    rt_release(executable->bound);
    rt_release(executable->block);
    rt_release(executable->program);
    rt_release(executable->fence);
    rt_release(executable->earlier);
    free(executable->segments.items);
    free((void *)executable->host_reasons);
    free(executable->parts);
    free(executable->values);
    free(executable);
}

/* A library such as NCCL waits, when it shuts down, for every graph that has captured it. */
static void destroy(rt_object *object) {
    rt_executable *executable = (rt_executable *)object;
    rt_saved_error saved;
    rt_error_save(&saved);
    if (executable->device->ops.rules & INFINIRT_RULE_DESTROYS_RUNNING_GRAPHS) {
        destroy_graphs(executable, false);
    }
    executable->ending = (rt_deferred){.run = finish, .kind = RT_BOOKKEEPING};
    rt_defer_after_fence(executable->device,
                         executable->earlier ? executable->earlier : executable->fence,
                         &executable->ending);
    rt_error_restore(&saved);
}

rt_executable *rt_executable_create(rt_device *device, rt_program *program, rt_arena_block *block) {
    rt_executable *executable = calloc(1, sizeof *executable);
    if (!executable || !RT_RESERVE(executable->segments, 1)) {
        free(executable);
        return NULL;
    }
    rt_object_init(&executable->object, destroy);
    executable->device = device;
    executable->program = rt_retain(program);
    executable->block = rt_retain(block);
    return executable;
}
