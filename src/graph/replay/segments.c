/* Dividing a program into native segments and segments that the host replays. */
#include "base/log.h"
#include "base/settings.h"
#include "graph/replay/lowering.h"
#include "graph/replay/recording.h"

enum { CULPRITS_FOUND_SINGLY = 16 };

typedef struct {
    bool strict;
    rt_lowering lowering;
    rt_executable *native;
    rt_executable *spares;
} preparation;

/* The failure that was just met becomes the reason for these operations. */
static infiniStatus_t demote(preparation *job, uint32_t first, uint32_t end,
                             infiniStatus_t status) {
    const char *name = job->native->program->ops.items[first].name;
    if (job->strict || status == INFINI_STATUS_DEVICE_LOST) {
        return rt_fail_on(job->native->device, status, "operation \"%s\" cannot be captured: %s",
                          name, rt_error_text());
    }
    const char *reason =
        rt_resources_store(job->native->resources, rt_error_text(), strlen(rt_error_text()) + 1);
    if (!reason) {
        return rt_fail_no_memory();
    }
    rt_log(INFINIRT_LOG_WARNING, "%u operations from \"%s\" are replayed from the host: %s",
           end - first, name, reason);
    for (uint32_t op = first; op < end; op++) {
        job->native->host_reasons[op] = reason;
    }
    job->native->is_complete = false;
    return RT_OK;
}

/* The spares were listed in the order in which they are asked for here. */
static infiniStatus_t make_exec(preparation *job, void *graph, void **exec) {
    rt_device *device = job->native->device;
    rt_executable *spares = job->native->parts ? NULL : job->spares;
    if (spares && spares->spares_tried < spares->segments.count) {
        const size_t spare = spares->spares_tried++;
        if (RT_CALL(device, exec_update, spares->segments.items[spare].exec, graph) == RT_OK) {
            *exec = rt_executable_take_exec(spares, spare);
            job->native->earlier =
                job->native->earlier ? job->native->earlier : rt_retain(spares->earlier);
            return RT_OK;
        }
    }
    const size_t most = rt_most_executables(device);
    RT_REQUIRE(device->executable_count < most || rt_settings.check, INFINI_STATUS_OUT_OF_MEMORY,
               "the device already has %zu native graphs, which is its limit", most);
    return RT_CALL(device, graph_instantiate, graph, exec);
}

static infiniStatus_t add_native_segment(preparation *job, uint32_t first, uint32_t end,
                                         long *blame) {
    rt_executable *native = job->native;
    void *graph = NULL, *exec = NULL;
    RT_TRY(rt_lower(&job->lowering, first, end, &graph, blame));
    *blame = RT_BLAME_VENDOR;
    infiniStatus_t status = make_exec(job, graph, &exec);
    const bool may_loop =
        native->device->ops.loop_create && end - first == native->program->ops.count;
    const bool keeps_graph = status == RT_OK && (native->parts || may_loop);
    if (status == RT_OK) {
        rt_executable_add(native, (rt_segment){first, end, exec, keeps_graph ? graph : NULL});
    }
    if (!keeps_graph) {
        rt_lowering_drop(&job->lowering, first, end, graph);
    }
    return status;
}

/* Some vendors take less into a part than into a graph, so the first failure only costs the part.
 */
static bool may_try_without_part(preparation *job, uint32_t op) {
    rt_patchable *parts = job->native->parts;
    const bool is_first = parts && !parts[op].has_failed;
    if (is_first) {
        parts[op].has_failed = true;
    }
    return is_first;
}

/* When only the finished graph shows that something is wrong, each operation is captured alone. */
static infiniStatus_t demote_by_trial(preparation *job, uint32_t first, uint32_t end) {
    for (uint32_t op = first; op < end; op++) {
        void *graph = NULL;
        long blame = 0;
        infiniStatus_t status = RT_OK;
        do {
            status = rt_lower(&job->lowering, op, op + 1, &graph, &blame);
        } while (status != RT_OK && may_try_without_part(job, op));
        if (status == RT_OK) {
            rt_lowering_drop(&job->lowering, op, op + 1, graph);
        } else {
            RT_TRY(demote(job, op, op + 1, status));
        }
    }
    return RT_OK;
}

/* Check mode compares operations one by one, so there each is a segment. */
static uint32_t end_of_run(const preparation *job, uint32_t first) {
    const char **reasons = job->native->host_reasons;
    uint32_t end = first + 1;
    while (!rt_settings.check && end < job->native->program->ops.count &&
           !reasons[end] == !reasons[first]) {
        end++;
    }
    return end;
}

static void add_host_segment(rt_executable *native, uint32_t first, uint32_t end) {
    size_t count = native->segments.count;
    if (count && !native->segments.items[count - 1].exec && !rt_settings.check) {
        native->segments.items[count - 1].end = end;
    } else {
        RT_APPEND(native->segments) = (rt_segment){.first = first, .end = end};
    }
}

static infiniStatus_t make_segments(preparation *job) {
    unsigned culprits = 0;
    uint32_t tried_alone = 0; /* operations before this have been captured singly */
    for (uint32_t first = 0; first < job->native->program->ops.count;) {
        if (!RT_RESERVE(job->native->segments, 1)) {
            return rt_fail_no_memory();
        }
        uint32_t end = end_of_run(job, first);
        long blame = 0;
        infiniStatus_t status = RT_OK;
        if (job->native->host_reasons[first]) {
            add_host_segment(job->native, first, end);
        } else {
            status = add_native_segment(job, first, end, &blame);
        }
        if (status == RT_OK) {
            first = end;
        } else if (blame >= 0) {
            const uint32_t op = (uint32_t)blame;
            RT_TRY(may_try_without_part(job, op) ? demote_by_trial(job, op, op + 1)
                                                 : demote(job, op, op + 1, status));
            /* Each retry surveys the rest of the run, so many culprits are found in one pass. */
            if (++culprits > CULPRITS_FOUND_SINGLY && tried_alone < end) {
                RT_TRY(demote_by_trial(job, op + 1, tried_alone = end));
            }
        } else if (blame == RT_BLAME_UNKNOWN && tried_alone < end) {
            RT_TRY(demote_by_trial(job, first, tried_alone = end));
        } else {
            RT_TRY(demote(job, first, end, status));
        }
    }
    return RT_OK;
}

static void give_first_reasons(rt_executable *native, const uint8_t *on_host) {
    const rt_program *program = native->program;
    for (size_t i = 0; !native->parts && i < program->value_users.count; i++) {
        native->host_reasons[program->value_users.items[i].op] =
            native->device->ops.part_begin
                ? "it has a value, and INFINIRT_PREPARE_PATCH was not given"
                : "it has a value, and the device cannot patch graphs";
    }
    for (size_t i = 0; i < program->ops.count; i++) {
        if (rt_loop_of(&program->ops.items[i])) {
            native->host_reasons[i] = "it is a loop, which has native graphs of its own";
        } else if (!(program->ops.items[i].flags & INFINIRT_OP_CAPTURABLE)) {
            native->host_reasons[i] = "it is not INFINIRT_OP_CAPTURABLE";
        } else if (on_host && on_host[i]) {
            native->host_reasons[i] = "it changes between replays in a way that cannot be patched";
            native->is_complete = false;
        }
    }
}

static infiniStatus_t furnish(rt_executable *native, bool has_parts) {
    const rt_program *program = native->program;
    native->host_reasons = RT_NEW_ITEMS(const char *, program->ops.count);
    native->resources = rt_resources_create(native->device);
    native->parts = has_parts ? RT_NEW_ITEMS(rt_patchable, program->ops.count) : NULL;
    native->values = has_parts ? RT_NEW_ITEMS(char, program->value_bytes) : NULL;
    return native->host_reasons && native->resources &&
                   (!has_parts || (native->parts && native->values))
               ? RT_OK
               : rt_fail_no_memory();
}

infiniStatus_t rt_build_native(const rt_request *request, const rt_build *build,
                               rt_executable **native) {
    rt_program *program = request->instance->program;
    rt_executable *made = rt_executable_create(program->device, program, build->block);
    if (!made) {
        return rt_fail_no_memory();
    }
    made->temp_base = build->operands->temp_base;
    made->bound = rt_retain(request->set);
    made->is_complete = true;
    infiniStatus_t status =
        furnish(made, build->flags & INFINIRT_PREPARE_PATCH && program->device->ops.part_begin);
    if (status == RT_OK) {
        preparation job = {.strict = build->flags & INFINIRT_PREPARE_STRICT,
                           .native = made,
                           .spares = build->spares};
        give_first_reasons(made, build->on_host);
        if (made->parts) {
            memcpy(made->values, build->operands->values, program->value_bytes);
        }
        build->capture->resources = made->resources;
        rt_capture_renumber(build->capture);
        rt_lowering_begin(&job.lowering, build->capture, made, build->operands->pointers);
        status = make_segments(&job);
        rt_lowering_end(&job.lowering);
    }
    if (status != RT_OK) {
        rt_release(made);
        return status;
    }
    *native = made;
    return RT_OK;
}
