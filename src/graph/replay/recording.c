#include "graph/replay/recording.h"

#include "graph/plan/plan.h"
#include "graph/record/recorder.h"
#include "runtime/entry.h"

enum {
    MOST_SETS = 256,
    /* A set makes way for a new one only after this many replays without it. So a ring of more sets
     * than there is room for keeps the graphs that it has, and does not trade them at every step.
     */
    LOOKUPS_TO_FORGET = 4 * MOST_SETS
};

static void drop_set(rt_binding_set *set) {
    if (set) {
        rt_release(set->native);
        set->native = NULL;
        rt_release(set);
    }
}

static void destroy_instance(rt_object *object) {
    rt_instance *instance = (rt_instance *)object;
    rt_operands_end(&instance->operands);
    for (size_t i = 0; i < instance->sets.count; i++) {
        drop_set(instance->sets.items[i]);
    }
    drop_set(instance->plain);
    rt_release(instance->general);
    rt_release(instance->host);
    rt_release(instance->index);
    rt_release(instance->program);
    if (instance->arena) {
        rt_arena_leave(instance->arena);
    }
    free((void *)instance->sets.items);
    free((void *)instance->buckets);
    free(instance->times);
    free(instance->changes_shape);
    free(instance);
}

static infiniStatus_t create_instance(rt_program *program, bool has_arena, rt_instance **instance) {
    rt_instance *made = calloc(1, sizeof *made);
    if (!made) {
        return rt_fail_no_memory();
    }
    rt_object_init(&made->object, destroy_instance);
    made->program = rt_retain(program);
    if (!(made->plain = rt_binding_set_copy(&(rt_binding_set){.count = 0})) ||
        (has_arena && program->temp_bytes &&
         !(made->arena =
               rt_arena_join(program->stream, program->stream_life, program->temp_bytes)))) {
        rt_release(made);
        return rt_fail_no_memory();
    }
    *instance = made;
    return RT_OK;
}

static void destroy(rt_object *object) {
    rt_recording *recording = (rt_recording *)object;
    rt_release(recording->captured);
    rt_release(recording->instance);
    rt_release(recording->spares);
    rt_release(recording->turn.fence);
    free(recording->queued.items);
    free(recording);
}

infiniStatus_t rt_recording_create(rt_program *program, bool has_arena, rt_recording **recording) {
    rt_recording *made = calloc(1, sizeof *made);
    if (!made || create_instance(program, has_arena, &made->instance) != RT_OK) {
        free(made);
        return rt_fail_no_memory();
    }
    rt_object_init(&made->object, destroy);
    made->device = program->device;
    *recording = made;
    return RT_OK;
}

infiniStatus_t rt_recording_require_outside(const rt_recording *recording) {
    for (const rt_frame *frame = rt_thread.frame; frame; frame = frame->outer) {
        RT_REQUIRE(frame->recording != recording, INFINI_STATUS_INVALID_STATE,
                   "the call comes from one of this recording's own operations");
    }
    return RT_OK;
}

/* Where the set's equal is linked, or else the end of its bucket. */
static rt_binding_set **link_to(const rt_instance *instance, const rt_binding_set *set) {
    rt_binding_set **link = &instance->buckets[rt_hash(set->hash, RT_SET_BUCKET_BITS)];
    while (*link && !rt_binding_sets_equal(*link, set)) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

bool rt_instance_has_set(const rt_instance *instance, const rt_binding_set *set) {
    return set == instance->plain || *link_to(instance, set) == set;
}

static void forget_set(rt_instance *instance, size_t place) {
    rt_binding_set *set = instance->sets.items[place];
    *link_to(instance, set) = set->next_in_bucket;
    instance->sets.items[place] = instance->sets.items[--instance->sets.count];
    drop_set(set);
}

/* A set that is not remembered still works, from the host or by patching. */
static bool remember_set(rt_instance *instance, rt_binding_set *set) {
    if (instance->sets.count >= MOST_SETS && !set->is_kept) {
        size_t place = instance->next_to_age++ % instance->sets.count;
        const rt_binding_set *old = instance->sets.items[place];
        if (old->is_kept || instance->lookups - old->used_at < LOOKUPS_TO_FORGET) {
            return false;
        }
        forget_set(instance, place);
    }
    if (!RT_RESERVE(instance->sets, 1)) {
        return false;
    }
    *link_to(instance, set) = RT_APPEND(instance->sets) = rt_retain(set);
    return true;
}

infiniStatus_t rt_instance_require_live(rt_instance *instance, rt_binding_set *set) {
    uint64_t epoch = atomic_load_explicit(&rt_free_epoch, memory_order_acquire) + 1;
    if (RT_LIKELY(set->live_at == epoch)) {
        return RT_OK;
    }
    const rt_binding *freed = rt_binding_set_first_freed(set);
    infiniStatus_t status =
        freed ? rt_fail(INFINI_STATUS_STALE_MEMORY, "%p is bound to %p, which has been freed",
                        (void *)freed->recorded, (void *)freed->actual)
              : rt_binding_set_require_live(set, instance->program);
    for (size_t place = 0; status != RT_OK && place < instance->sets.count; place++) {
        if (instance->sets.items[place] == set) {
            forget_set(instance, place);
            break;
        }
    }
    /* The set stays, with its native graphs, for when the memory is committed again. */
    status = status == RT_OK ? rt_binding_set_require_committed(set, instance->program) : status;
    set->live_at = status == RT_OK ? epoch : 0;
    return status;
}

/* Its addresses may be those of new allocations of ours, which make a new set. If they now belong
 * to nobody that we know, it is refused this once: they may come back as another allocator's
 * memory. */
static bool is_allocated_again(const rt_binding_set *set) {
    bool again = false;
    for (const rt_binding *binding = set->items; binding < set->items + set->count; binding++) {
        if (binding->allocation && !rt_allocation_is_live(binding->allocation, binding->serial)) {
            if (!(again = rt_allocation_find((void *)binding->actual).kind != RT_ALLOCATION_NONE)) {
                break;
            }
        }
    }
    return again;
}

/* Gives the request the instance's equal of `read`, or else a checked copy of it. */
static infiniStatus_t adopt_set(rt_request *request, const rt_binding_set *read,
                                rt_selection purpose) {
    rt_instance *instance = request->instance;
    if (RT_UNLIKELY(!instance->buckets)) {
        instance->index =
            instance->index ? instance->index : rt_address_index_create(instance->program);
        instance->buckets =
            instance->index ? RT_NEW_ITEMS(rt_binding_set *, 1 << RT_SET_BUCKET_BITS) : NULL;
        if (!instance->buckets) {
            return rt_fail_no_memory();
        }
    }
    const bool trusted = rt_bindings_are_trusted(instance->program);
    rt_binding_set *known = rt_retain(*link_to(instance, read));
    if (known) {
        infiniStatus_t status = request->is_loop_body && !rt_binding_set_first_freed(known)
                                    ? RT_OK
                                    : rt_instance_require_live(instance, known);
        if (status == RT_OK || !(trusted || request->is_loop_body || is_allocated_again(known))) {
            known->used_at = ++instance->lookups;
            known->is_kept |= purpose == RT_FOR_KEEPING;
            request->set = known;
            return status;
        }
        rt_release(known);
    }
    rt_binding_set *set = rt_binding_set_copy(read);
    if (!set) {
        return rt_fail_no_memory();
    }
    request->set = set;
    RT_TRY(rt_binding_set_check(set, instance->program, instance->index,
                                request->is_loop_body       ? RT_ALLOCATION_FREED
                                : purpose == RT_FOR_NESTING ? RT_ALLOCATION_PLACEHOLDER
                                                            : RT_ALLOCATION_NONE));
    RT_TRY(request->is_loop_body ? RT_OK : rt_instance_require_live(instance, set));
    set->used_at = ++instance->lookups;
    set->is_kept = purpose == RT_FOR_KEEPING;
    return trusted || purpose == RT_FOR_NESTING || remember_set(instance, set) || !set->is_kept
               ? RT_OK
               : rt_fail_no_memory();
}

/* `read` is NULL if there are no bindings. */
RT_ALWAYS_INLINE infiniStatus_t select_with(rt_recording *recording, rt_request *request,
                                            const rt_binding_set *read, rt_selection purpose) {
    rt_spin_lock(&recording->lock);
    rt_instance *instance = request->instance = recording->instance;
    request->recording = recording;
    request->set = instance->plain;
    infiniStatus_t status = read ? adopt_set(request, read, purpose)
                            : request->is_loop_body
                                ? RT_OK
                                : rt_instance_require_live(instance, instance->plain);
    rt_retain(instance);
    recording->host_replays +=
        status == RT_OK && purpose == RT_FOR_REPLAY && rt_is_cpu(recording->device);
    rt_spin_unlock(&recording->lock);
    if (RT_UNLIKELY(status != RT_OK)) {
        rt_request_end(request);
    }
    return status;
}

infiniStatus_t rt_recording_select(rt_recording *recording, rt_request *request,
                                   rt_selection purpose) {
    if (!request->binding_count) {
        return select_with(recording, request, NULL, purpose);
    }
    rt_binding_room room;
    rt_binding_set *read = &room.set;
    infiniStatus_t status =
        rt_binding_set_read(request->bindings, request->binding_count, &room, &read);
    if (status == RT_OK) {
        status = select_with(recording, request, read->count ? read : NULL, purpose);
    }
    if (read != &room.set) {
        free(read);
    }
    return status;
}

/* The end of a call that may have let go of a program, whose `release`s are then due. */
static infiniStatus_t finish_call(rt_program *program, infiniStatus_t status) {
    rt_device *device = program->device;
    rt_release(program);
    rt_deferred_poll(device, RT_USER_RELEASE);
    return status;
}

static infiniStatus_t publish(rt_program *program, infinirtRecording_t *recording) {
    RT_REQUIRE_POINTER(recording);
    bool same_buffers = false;
    rt_recording *made = NULL;
    RT_TRY(rt_program_seal(program, NULL, &same_buffers));
    RT_TRY(rt_recording_create(program, true, &made));
    return rt_handle_publish(made, RT_HANDLE_RECORDING, recording);
}

static infiniStatus_t end(infinirtStream_t stream, infinirtRecording_t *recording) {
    rt_program *program = NULL;
    RT_TRY(rt_recorder_end(stream, &program));
    return finish_call(program, publish(program, recording));
}

infiniStatus_t infinirtRecordEnd(infinirtStream_t stream, infinirtRecording_t *recording) {
    RT_ENTRY(end(stream, recording));
}

/* Only from an executable that nobody is launching, and whose graph no patch refers to. Without
 * memory for them, they simply end with it. */
static void keep_as_spares(rt_recording *recording, rt_executable *native) {
    if (!native || native->parts || native->object.references > 1 ||
        !recording->device->ops.exec_update) {
        return;
    }
    recording->spares =
        recording->spares ? recording->spares : rt_executable_create(recording->device, NULL, NULL);
    rt_executable *spares = recording->spares;
    for (size_t i = 0; spares && i < native->segments.count; i++) {
        if (native->segments.items[i].exec && RT_RESERVE(spares->segments, 1)) {
            rt_executable_add(spares, (rt_segment){.exec = rt_executable_take_exec(native, i)});
        }
    }
}

/* The recording is locked. With no replay under way, its turn's fence follows every launch. */
static void salvage(rt_recording *recording, rt_instance *old) {
    if (!old->was_prepared || old->object.references > 1 ||
        !rt_token_try_take(&recording->turn.submitting)) {
        return;
    }
    keep_as_spares(recording, old->plain->native);
    for (size_t i = 0; i < old->sets.count; i++) {
        keep_as_spares(recording, old->sets.items[i]->native);
    }
    if (recording->spares) {
        rt_release(recording->spares->earlier);
        recording->spares->earlier = rt_retain(recording->turn.fence);
    }
    rt_token_give(&recording->turn.submitting);
}

static infiniStatus_t replace_program(rt_recording *recording, rt_program *program) {
    RT_REQUIRE(program->device == recording->device, INFINI_STATUS_BAD_PARAM,
               "the recording belongs to %s and the stream to %s", recording->device->name,
               program->device->name);
    RT_TRY(rt_recording_require_outside(recording));
    rt_spin_lock(&recording->lock);
    rt_program *earlier = rt_retain(recording->instance->program);
    rt_address_index *index = rt_retain(recording->instance->index);
    rt_spin_unlock(&recording->lock);
    program->temp_limit = program->temp_limit ? program->temp_limit : earlier->temp_limit;
    bool same_buffers = false;
    rt_instance *instance = NULL;
    infiniStatus_t status = rt_program_seal(program, earlier, &same_buffers);
    status = status == RT_OK ? create_instance(program, true, &instance) : status;
    if (status == RT_OK) {
        instance->index = same_buffers ? rt_retain(index) : NULL;
        rt_spin_lock(&recording->lock);
        rt_instance *old = recording->instance;
        recording->instance = instance;
        salvage(recording, old);
        rt_spin_unlock(&recording->lock);
        rt_release(old);
    }
    rt_release(index);
    rt_release(earlier);
    return status;
}

static infiniStatus_t update(infinirtStream_t stream, infinirtRecording_t recording) {
    rt_program *program = NULL;
    RT_TRY(rt_recorder_end(stream, &program));
    return finish_call(program, RT_WITH_HANDLE(rt_recording, found, recording, RT_HANDLE_RECORDING,
                                               replace_program(found, program)));
}

infiniStatus_t infinirtRecordUpdate(infinirtStream_t stream, infinirtRecording_t recording) {
    RT_ENTRY(update(stream, recording));
}

infiniStatus_t rt_recording_destroy(const void *handle, rt_handle_kind kind) {
    rt_recording *recording = rt_handle_close(handle, kind);
    if (!recording) {
        return rt_handle_fail(handle, kind);
    }
    rt_device *device = recording->device;
    rt_release(recording);
    rt_deferred_poll(device, RT_USER_RELEASE);
    return RT_OK;
}

infiniStatus_t infinirtRecordingDestroy(infinirtRecording_t recording) {
    RT_ENTRY(rt_recording_destroy(recording, RT_HANDLE_RECORDING));
}
