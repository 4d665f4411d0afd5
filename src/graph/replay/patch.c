/* Bringing native graphs up to date with a replay's values and bindings. The cost follows what has
 * changed. Where a patch is no use, the graphs are built again, with those operations left to the
 * host from then on. */
#include "base/log.h"
#include "graph/plan/plan.h"
#include "graph/record/capture.h"
#include "graph/replay/recording.h"

typedef struct {
    uint32_t lane, op;
} change;
typedef RT_ARRAY(change) op_list;

static bool note_change(op_list *changed, const rt_executable *native, uint32_t op) {
    if (native->host_reasons[op]) {
        return true;
    }
    if (!RT_RESERVE(*changed, 1)) {
        return false;
    }
    RT_APPEND(*changed) = (change){native->program->plan->nodes[op].lane, op};
    return true;
}

/* A new allocation at an old address counts too, since a vendor's graph may refer to the old one.
 */
static bool lead_alike(const rt_binding *a, const rt_binding *b) {
    return b && a->actual - a->recorded == b->actual - b->recorded &&
           a->allocation == b->allocation && a->serial == b->serial;
}

static bool note_rebound(op_list *changed, const rt_executable *native, const rt_binding_set *set,
                         const rt_binding_set *other) {
    bool noted = true;
    for (const rt_binding *binding = set->items; binding < set->items + set->count; binding++) {
        const rt_binding *twin = rt_binding_find(other, binding->recorded);
        if (lead_alike(binding, twin) && twin->end >= binding->end) {
            continue;
        }
        for (uint32_t i = binding->first; noted && i < binding->end; i++) {
            const rt_sorted_use *use = &set->index->uses[i];
            noted = lead_alike(binding, rt_binding_find(other, use->address)) ||
                    note_change(changed, native, use->op);
        }
    }
    return noted;
}

static int by_lane(const void *left, const void *right) {
    const change *a = left, *b = right;
    return a->lane != b->lane ? (int)a->lane - (int)b->lane : (int)a->op - (int)b->op;
}

static infiniStatus_t find_changes(op_list *changed, const rt_executable *native,
                                   const rt_operands *now) {
    const rt_program *program = native->program;
    bool noted =
        now->bound == native->bound || (note_rebound(changed, native, now->bound, native->bound) &&
                                        note_rebound(changed, native, native->bound, now->bound));
    for (size_t i = 0; noted && native->parts && i < program->value_users.count; i++) {
        const rt_value *value = &program->values.items[program->value_users.items[i].value];
        noted =
            memcmp(now->values + value->offset, native->values + value->offset, value->size) == 0 ||
            note_change(changed, native, program->value_users.items[i].op);
    }
    if (changed->count > 1) {
        qsort(changed->items, changed->count, sizeof *changed->items, by_lane);
    }
    size_t kept = 0;
    for (size_t i = 0; i < changed->count; i++) {
        if (!kept || changed->items[i].op != changed->items[kept - 1].op) {
            changed->items[kept++] = changed->items[i];
        }
    }
    changed->count = kept;
    return noted ? RT_OK : rt_fail_no_memory();
}

typedef struct {
    const rt_request *request;
    rt_executable *native;
    rt_capture *capture;
    rt_resources *replaced; /* what earlier patches held, to end after the launches that use it */
    size_t refused;
} patching;

/* The failure that was just met is the reason. */
static void leave_to_host(patching *job, uint32_t op) {
    job->request->instance->changes_shape[op] = true;
    if (!job->refused++) {
        rt_log(INFINIRT_LOG_WARNING,
               "operation \"%s\", and any like it, is replayed from the host from now on: %s",
               job->native->program->ops.items[op].name, rt_error_text());
    }
}

static infiniStatus_t take_resources(const patching *job, rt_patchable *patchable) {
    rt_resources *old = patchable->resources;
    if (!job->capture->resources || !RT_RESERVE(job->replaced->kept, 1)) {
        return rt_fail_no_memory();
    }
    if (old && old->held && old->object.references == 1) {
        job->native->patch_bytes -= old->held_bytes;
        job->replaced->held_bytes += old->held_bytes;
        RT_APPEND(job->replaced->kept) = &old->object;
    } else {
        rt_release(old);
    }
    patchable->resources = rt_retain(job->capture->resources);
    return RT_OK;
}

static infiniStatus_t patch_op(const patching *job, uint32_t index) {
    rt_capture *capture = job->capture;
    rt_executable *native = job->native;
    const rt_op *op = &native->program->ops.items[index];
    void *const *pointers = job->request->instance->operands.pointers + op->first_use;
    void *stream = capture->origin->native, *part = native->parts[index].part;
    void *exec = native->segments.items[rt_executable_segment_of(native, index)].exec;
    RT_TRY(take_resources(job, &native->parts[index]));
    rt_capture_mend(capture);
    RT_TRY(RT_CALL(native->device, patch_begin, stream, exec, part));
    infiniStatus_t status = rt_op_call(op->name, op->run, pointers, op->args);
    status = rt_capture_verdict(capture, rt_internal_capture_end_op(capture, status));
    rt_saved_error saved;
    if (status != RT_OK) {
        rt_error_save(&saved);
    }
    infiniStatus_t ended = RT_CALL(native->device, patch_end, stream, exec, part, status == RT_OK);
    rt_capture_dismiss(capture, 1);
    if (status != RT_OK) {
        rt_error_restore(&saved);
    }
    return status != RT_OK ? status : ended;
}

/* The operations of a lane run one after another, so they can share their temporaries. It goes on
 * after a refusal, so that one rebuild deals with all that changed shape. */
static void patch_ops(patching *job, const op_list *changed) {
    for (size_t i = 0; i < changed->count;) {
        rt_resources *shared = job->capture->resources = rt_resources_create(job->native->device);
        rt_capture_renumber(job->capture);
        for (const uint32_t lane = changed->items[i].lane;
             i < changed->count && changed->items[i].lane == lane; i++) {
            if (patch_op(job, changed->items[i].op) != RT_OK) {
                leave_to_host(job, changed->items[i].op);
            }
        }
        job->native->patch_bytes += shared ? shared->held_bytes : 0;
        rt_release(shared);
    }
    job->native->was_patched = true;
    job->native->flag_reads = 0;
}

/* A graph that was prepared without parts only has to be built again with them. */
static bool all_have_parts(patching *job, const op_list *changed) {
    const rt_executable *native = job->native;
    if (!native->parts && native->device->ops.part_begin) {
        return false;
    }
    for (size_t i = 0; i < changed->count; i++) {
        if (!native->parts || !native->parts[changed->items[i].op].part) {
            rt_error_set("the vendor cannot patch it");
            leave_to_host(job, changed->items[i].op);
        }
    }
    return !job->refused;
}

/* The caller has a reference to `old` too, so that it does not end under the lock. */
static void replace(rt_executable **place, rt_executable *old, rt_executable *rebuilt) {
    if (*place == old) {
        *place = rt_retain(rebuilt);
        rt_release(old);
    }
}

/* Puts `rebuilt`, which may be NULL, wherever `old` is if that is spoilt. Otherwise `old` stays for
 * its own bindings, and `rebuilt` serves all others. */
static void install(const rt_request *request, rt_executable *old, bool is_spoilt,
                    rt_executable *rebuilt) {
    rt_instance *instance = request->instance;
    rt_executable *dropped = NULL;
    rt_spin_lock(&request->recording->lock);
    request->recording->rebuilds++;
    if (is_spoilt || (rebuilt && request->set->native == old)) {
        replace(&instance->general, old, rebuilt);
        replace(&instance->plain->native, old, rebuilt);
        for (size_t i = 0; i < instance->sets.count; i++) {
            replace(&instance->sets.items[i]->native, old, rebuilt);
        }
    } else if (rebuilt) {
        dropped = instance->general;
        instance->general = rt_retain(rebuilt);
    }
    rt_spin_unlock(&request->recording->lock);
    rt_release(dropped);
}

static rt_executable *rebuild(const rt_request *request, rt_capture *capture,
                              const rt_executable *old) {
    rt_executable *rebuilt = NULL;
    const rt_build build = {.capture = capture,
                            .operands = &request->instance->operands,
                            .block = old->block,
                            .flags = INFINIRT_PREPARE_PATCH,
                            .on_host = request->instance->changes_shape};
    rt_build_native(request, &build, &rebuilt);
    return rebuilt;
}

static infiniStatus_t begin_capture(const rt_request *request, rt_stream *stream,
                                    rt_capture **capture) {
    RT_REQUIRE((uintptr_t)stream->native > RT_PER_THREAD_STREAM, INFINI_STATUS_INVALID_STATE,
               "a default stream cannot be captured, as a patch needs");
    RT_TRY(rt_internal_capture_begin(stream, &request->recording->turn.submitting, capture));
    (*capture)->values = request->instance->operands.values;
    (*capture)->value_bytes = request->instance->program->value_bytes;
    return RT_OK;
}

/* Workspaces can be large, so they are worth a poll at each patch. */
static void retire(rt_resources *replaced, rt_stream *stream) {
    if (!replaced->kept.count) {
        rt_release(replaced);
    } else if (replaced->held_bytes) {
        rt_resources_release_after(replaced, stream);
        rt_deferred_poll(stream->device, RT_BOOKKEEPING);
    } else {
        rt_resources_release_after(replaced, stream);
        rt_deferred_keep_up(stream, RT_BOOKKEEPING);
    }
}

static rt_executable *apply(const rt_request *request, rt_stream *stream, rt_executable *native,
                            const op_list *changed, bool *patched) {
    rt_instance *instance = request->instance;
    patching job = {request, native, .replaced = rt_resources_create(native->device)};
    if (!instance->changes_shape) {
        instance->changes_shape = RT_NEW_ITEMS(uint8_t, instance->program->ops.count);
    }
    if ((job.replaced && instance->changes_shape ? begin_capture(request, stream, &job.capture)
                                                 : rt_fail_no_memory()) != RT_OK) {
        rt_release(job.replaced);
        return NULL;
    }
    const bool tries = all_have_parts(&job, changed);
    if (tries) {
        patch_ops(&job, changed);
    }
    *patched = tries && !job.refused;
    rt_executable *result = *patched ? rt_retain(native) : rebuild(request, job.capture, native);
    rt_internal_capture_end(job.capture);
    if (!*patched) {
        install(request, native, tries, result);
    }
    retire(job.replaced, stream);
    return result;
}

void rt_patch(const rt_request *request, rt_stream *stream, rt_executable **native, bool *patched) {
    const rt_operands *now = &request->instance->operands;
    rt_executable *old = *native;
    op_list changed = {0};
    if (find_changes(&changed, old, now) != RT_OK) {
        *native = NULL;
    } else {
        *native = changed.count ? apply(request, stream, old, &changed, patched) : rt_retain(old);
    }
    if (*patched) {
        rt_binding_set *was_bound = old->bound;
        old->bound = rt_retain(now->bound);
        rt_release(was_bound);
        memcpy(old->values, now->values, old->program->value_bytes);
    }
    rt_release(old);
    free(changed.items);
}

rt_executable *rt_rebuild_for_loop(const rt_request *request, rt_stream *stream,
                                   rt_executable *patched) {
    rt_capture *capture = NULL;
    if (begin_capture(request, stream, &capture) != RT_OK) {
        return NULL;
    }
    rt_executable *rebuilt = rebuild(request, capture, patched);
    rt_internal_capture_end(capture);
    if (!rebuilt || !rt_executable_loop_body(rebuilt)) {
        rt_release(rebuilt);
        return NULL;
    }
    install(request, patched, true, rebuilt);
    return rebuilt;
}
