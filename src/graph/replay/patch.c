/* Bringing native graphs up to date with a replay's values and bindings. The cost follows what has
 * changed. Where a patch is no use, the graphs are built again once, with those operations left to
 * the host. */
#include "base/log.h"
#include "graph/record/capture.h"
#include "graph/replay/recording.h"

typedef RT_ARRAY(uint32_t) op_list;

static bool note_change(op_list *changed, const rt_executable *native, uint32_t op) {
    if (native->host_reasons[op]) {
        return true;
    }
    if (!RT_RESERVE(*changed, 1)) {
        return false;
    }
    RT_APPEND(*changed) = op;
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

static int ascending(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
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
        qsort(changed->items, changed->count, sizeof *changed->items, ascending);
    }
    size_t kept = 0;
    for (size_t i = 0; i < changed->count; i++) {
        if (!kept || changed->items[i] != changed->items[kept - 1]) {
            changed->items[kept++] = changed->items[i];
        }
    }
    changed->count = kept;
    return noted ? RT_OK : rt_fail_no_memory();
}

/* The operation's earlier resources go to `replaced`, to end after the launches that use them. */
static infiniStatus_t patch_op(rt_capture *capture, rt_executable *native, uint32_t index,
                               void *const *pointers, rt_resources *replaced) {
    const rt_op *op = &native->program->ops.items[index];
    rt_patchable *patchable = &native->parts[index];
    rt_device *device = native->device;
    void *stream = capture->origin->native;
    void *exec = native->segments.items[rt_executable_segment_of(native, index)].exec;
    if (!RT_RESERVE(replaced->kept, 1) || !(capture->resources = rt_resources_create(device))) {
        return rt_fail_no_memory();
    }
    RT_APPEND(replaced->kept) = (rt_object *)patchable->resources;
    patchable->resources = capture->resources;
    rt_capture_renumber(capture);
    RT_TRY(RT_CALL(device, patch_begin, stream, exec, patchable->part));
    infiniStatus_t status = rt_op_call(op->name, op->run, pointers + op->first_use, op->args);
    status = rt_capture_verdict(capture, rt_internal_capture_end_op(capture, status));
    infiniStatus_t ended =
        RT_CALL(device, patch_end, stream, exec, patchable->part, status == RT_OK);
    rt_capture_dismiss(capture, 1);
    return status != RT_OK ? status : ended;
}

static infiniStatus_t patch_ops(rt_capture *capture, rt_executable *native, const op_list *changed,
                                const rt_operands *now, rt_resources *replaced) {
    infiniStatus_t status = RT_OK;
    for (size_t i = 0; i < changed->count && status == RT_OK; i++) {
        status = patch_op(capture, native, changed->items[i], now->pointers, replaced);
    }
    native->was_patched = true;
    return status;
}

static bool all_have_parts(const rt_executable *native, const op_list *changed) {
    size_t i = 0;
    while (native->parts && i < changed->count && native->parts[changed->items[i]].part) {
        i++;
    }
    return i == changed->count;
}

/* Gives `rebuilt`, which may be NULL, the place of `old` if that is spoilt. Otherwise `old` stays
 * for its own bindings, and `rebuilt` serves all others. */
static void install(const rt_request *request, rt_executable *old, bool is_spoilt,
                    rt_executable *rebuilt) {
    rt_instance *instance = request->instance;
    rt_executable *dropped[2] = {NULL, NULL};
    rt_spin_lock(&request->recording->lock);
    request->recording->rebuilds++;
    rt_executable **place =
        request->set->native == old ? &request->set->native : &instance->general;
    if (is_spoilt && place == &instance->general && instance->plain->native == old) {
        dropped[0] = old;
        instance->plain->native = NULL;
    }
    if (rebuilt || (is_spoilt && *place == old)) {
        dropped[1] = *place;
        *place = rt_retain(rebuilt);
    }
    rt_spin_unlock(&request->recording->lock);
    rt_release(dropped[0]);
    rt_release(dropped[1]);
}

static rt_executable *rebuild(const rt_request *request, rt_capture *capture,
                              const rt_executable *old, const op_list *changed) {
    rt_instance *instance = request->instance;
    const rt_program *program = instance->program;
    rt_log(INFINIRT_LOG_WARNING,
           "%zu changed operations from \"%s\" are replayed from the host from now on: %s",
           changed->count, program->ops.items[changed->items[0]].name, rt_error_text());
    if (!instance->changes_shape &&
        !(instance->changes_shape = RT_NEW_ITEMS(uint8_t, program->ops.count))) {
        rt_error_set("out of host memory");
        return NULL;
    }
    for (size_t i = 0; i < changed->count; i++) {
        instance->changes_shape[changed->items[i]] = true;
    }
    rt_executable *rebuilt = NULL;
    const rt_build build = {
        capture, &instance->operands, old->block, INFINIRT_PREPARE_PATCH, instance->changes_shape,
        NULL};
    rt_build_native(request, &build, &rebuilt);
    return rebuilt;
}

static rt_executable *apply(const rt_request *request, rt_stream *stream, rt_executable *native,
                            const op_list *changed, bool *patched) {
    const rt_operands *now = &request->instance->operands;
    rt_capture *capture = NULL;
    rt_resources *replaced = rt_resources_create(native->device);
    infiniStatus_t status =
        !replaced ? rt_fail_no_memory()
        : (uintptr_t)stream->native <= RT_PER_THREAD_STREAM
            ? rt_fail(INFINI_STATUS_INVALID_STATE,
                      "a default stream cannot be captured, as a patch needs")
            : rt_internal_capture_begin(stream, &request->recording->turn.submitting, &capture);
    if (status != RT_OK) {
        rt_release(replaced);
        return NULL;
    }
    const bool tries = all_have_parts(native, changed);
    status = tries ? patch_ops(capture, native, changed, now, replaced)
                   : rt_fail(INFINI_STATUS_NOT_IMPLEMENTED, "the vendor cannot patch them");
    rt_executable *result =
        status == RT_OK ? rt_retain(native) : rebuild(request, capture, native, changed);
    rt_internal_capture_end(capture);
    if (!(*patched = status == RT_OK)) {
        install(request, native, tries, result);
    }
    bool holds_memory = false;
    for (size_t i = 0; i < replaced->kept.count; i++) {
        holds_memory |= replaced->kept.items[i] && ((rt_resources *)replaced->kept.items[i])->held;
    }
    if (holds_memory) {
        rt_resources_release_after(replaced, stream);
        rt_deferred_keep_up(stream, RT_BOOKKEEPING);
    } else {
        rt_release(replaced);
    }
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
        rt_release(old->bound);
        old->bound = rt_retain(now->bound);
        memcpy(old->values, now->values, old->program->value_bytes);
    }
    rt_release(old);
    free(changed.items);
}
