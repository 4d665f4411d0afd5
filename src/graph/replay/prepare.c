/* Preparing: which sets of bindings get native graphs. It takes no turn and uses operands of its
 * own, so replays go on meanwhile. */
#include "graph/record/capture.h"
#include "graph/record/recorder.h"
#include "graph/replay/recording.h"
#include "runtime/entry.h"

typedef struct {
    rt_stream *stream;
    uint32_t flags;
    rt_arena_block *block;
    rt_executable *spares;
} preparation;

static bool patches_natively(const preparation *job) {
    return job->flags & INFINIRT_PREPARE_PATCH && job->stream->device->ops.part_begin;
}

/* The recording is locked. */
static bool is_ready(const preparation *job, const rt_binding_set *set, const char *temp_base) {
    const rt_executable *native = set->native;
    return native && native->is_complete && native->temp_base == temp_base &&
           native->block == job->block && !native->parts == !patches_natively(job);
}

/* Where graphs run short, one that is patched does better than none. The recording is locked. */
static bool should_share(const preparation *job, const rt_request *request, const char *temp_base) {
    const rt_instance *instance = request->instance;
    const rt_executable *shared = instance->general ? instance->general : instance->plain->native;
    const rt_device *device = job->stream->device;
    return job->flags & INFINIRT_PREPARE_PATCH && request->set != instance->plain &&
           !request->set->native && shared && shared->temp_base == temp_base &&
           shared->block == job->block &&
           device->executable_count >= rt_most_executables(device) / 2;
}

static infiniStatus_t build_on_entered_stream(const preparation *job, const rt_request *request,
                                              const rt_operands *operands, rt_executable **native) {
    rt_stream *stream = job->stream;
    rt_build build = {
        .operands = operands, .block = job->block, .flags = job->flags, .spares = job->spares};
    rt_frame frame = rt_frame_on(stream);
    frame.recording = request->recording;
    rt_frame_push(&frame);
    infiniStatus_t status = rt_internal_capture_begin(stream, NULL, &build.capture);
    if (status == RT_OK) {
        build.capture->values = operands->values;
        build.capture->value_bytes = request->instance->program->value_bytes;
        status = rt_build_native(request, &build, native);
        rt_internal_capture_end(build.capture);
    }
    rt_frame_pop(&frame);
    /* So that the first replay does not pay for it. A failure costs only that. */
    for (size_t i = 0; status == RT_OK && stream->device->ops.exec_upload && !(*native)->earlier &&
                       i < (*native)->segments.count;
         i++) {
        if ((*native)->segments.items[i].exec) {
            RT_CALL(stream->device, exec_upload, (*native)->segments.items[i].exec, stream->native);
        }
    }
    return status;
}

/* A set that was forgotten meanwhile has nowhere to keep them. */
static void install(const preparation *job, const rt_request *request, rt_executable *native) {
    rt_instance *instance = request->instance;
    rt_executable *dropped = native, *general = NULL;
    rt_spin_lock(&request->recording->lock);
    if (rt_instance_has_set(instance, request->set)) {
        dropped = request->set->native;
        request->set->native = native;
    }
    /* Where the recorded memory is gone, other bindings are patched from these. */
    if (request->set == instance->plain || (!instance->plain->native && !instance->general)) {
        general = instance->general;
        bool stands_in = request->set != instance->plain && job->flags & INFINIRT_PREPARE_PATCH &&
                         dropped != native;
        instance->general = stands_in ? rt_retain(native) : NULL;
    }
    rt_spin_unlock(&request->recording->lock);
    rt_release(dropped);
    rt_release(general);
}

static infiniStatus_t prepare_one(rt_recording *recording, rt_request *request, void *context);

static infiniStatus_t prepare_loops(const preparation *job, const rt_program *program,
                                    const rt_operands *operands) {
    for (size_t i = 0; program->looped_ops && i < program->ops.count; i++) {
        const rt_op *op = &program->ops.items[i];
        preparation inner = {.stream = job->stream, .flags = job->flags};
        RT_TRY(rt_loop_of(op) ? rt_with_loop_request(op->args, operands->pointers + op->first_use,
                                                     prepare_one, &inner)
                              : RT_OK);
    }
    return RT_OK;
}

static infiniStatus_t prepare_set(const preparation *job, const rt_request *request) {
    const rt_program *program = request->instance->program;
    char *temp_base = job->block ? job->block->base : request->temp_base;
    rt_spin_lock(&request->recording->lock);
    bool ready = is_ready(job, request->set, temp_base) || should_share(job, request, temp_base);
    rt_spin_unlock(&request->recording->lock);
    if (ready || !program->device->ops.capture_begin) {
        return RT_OK;
    }
    rt_operands operands = {0};
    rt_executable *native = NULL;
    RT_TRY(rt_operands_set(&operands, program, request->set, temp_base));
    if (patches_natively(job)) {
        rt_read_values(operands.values, program, request->set, request->values);
    }
    infiniStatus_t status = prepare_loops(job, program, &operands);
    if (status == RT_OK) {
        status = RT_IN_STREAM(
            job->stream, RT_ON_DEVICE(program->device,
                                      build_on_entered_stream(job, request, &operands, &native)));
    }
    rt_operands_end(&operands);
    if (status == RT_OK) {
        install(job, request, native);
    }
    return status;
}

static void note_prepared(const preparation *job, const rt_request *request, bool replaces_flags) {
    rt_instance *instance = request->instance;
    rt_spin_lock(&request->recording->lock);
    instance->was_prepared = true;
    instance->may_patch =
        job->flags & INFINIRT_PREPARE_PATCH || (instance->may_patch && !replaces_flags);
    rt_spin_unlock(&request->recording->lock);
}

static infiniStatus_t begin(preparation *job, rt_recording *recording, rt_instance *instance) {
    RT_TRY(instance->arena
               ? rt_arena_provide(instance->arena, instance->program->temp_bytes, &job->block)
               : RT_OK);
    rt_spin_lock(&recording->lock);
    job->spares = recording->spares;
    recording->spares = NULL;
    rt_spin_unlock(&recording->lock);
    return RT_OK;
}

static infiniStatus_t finish(preparation *job, infiniStatus_t status) {
    rt_release(job->spares);
    rt_release(job->block);
    return status;
}

static infiniStatus_t prepare_one(rt_recording *recording, rt_request *request, void *context) {
    preparation *job = context;
    RT_TRY(rt_recording_select(recording, request, RT_FOR_KEEPING));
    infiniStatus_t status = begin(job, recording, request->instance);
    status = status == RT_OK ? prepare_set(job, request) : status;
    if (status == RT_OK) {
        note_prepared(job, request, false);
    }
    rt_request_end(request);
    return finish(job, status);
}

/* Lists the live sets that should have native graphs, retained. A set over freed memory is left
 * alone, as long as another can be replayed. Where graphs are patched, one serves every set that
 * was not asked for by name. The recording is locked. */
static infiniStatus_t list_sets(const preparation *job, rt_instance *instance,
                                rt_binding_set **sets, size_t *count) {
    for (size_t i = instance->sets.count; i--;) {
        rt_instance_require_live(instance, instance->sets.items[i]);
    }
    infiniStatus_t status = rt_instance_require_live(instance, instance->plain);
    if (status == RT_OK) {
        sets[(*count)++] = rt_retain(instance->plain);
    }
    for (size_t i = 0; i < instance->sets.count; i++) {
        rt_binding_set *set = instance->sets.items[i];
        if (!*count || set->is_kept || set->native || !patches_natively(job)) {
            sets[(*count)++] = rt_retain(set);
        }
    }
    return *count ? RT_OK : status;
}

static infiniStatus_t prepare_all(rt_recording *recording, preparation *job) {
    rt_request request = {.recording = recording};
    size_t count = 0;
    rt_spin_lock(&recording->lock);
    request.instance = rt_retain(recording->instance);
    rt_binding_set **sets = RT_NEW_ITEMS(rt_binding_set *, request.instance->sets.count);
    infiniStatus_t status =
        sets ? list_sets(job, request.instance, sets, &count) : rt_fail_no_memory();
    rt_spin_unlock(&recording->lock);
    status = status == RT_OK ? begin(job, recording, request.instance) : status;
    for (size_t i = 0; i < count; i++) {
        request.set = sets[i];
        status = status == RT_OK ? prepare_set(job, &request) : status;
        rt_release(sets[i]);
    }
    if (status == RT_OK) {
        note_prepared(job, &request, true);
    }
    free((void *)sets);
    rt_release(request.instance);
    return finish(job, status);
}

static infiniStatus_t prepare(rt_recording *recording, rt_request *request, uint32_t flags,
                              infinirtStream_t handle) {
    RT_REQUIRE_FLAGS(flags, INFINIRT_PREPARE_STRICT | INFINIRT_PREPARE_PATCH);
    RT_TRY(rt_recording_require_outside(recording));
    preparation job = {.flags = flags};
    RT_TRY(rt_stream_find(handle, &job.stream));
    rt_stream *stream = job.stream;
    RT_REQUIRE(stream->device == recording->device, INFINI_STATUS_BAD_PARAM,
               "the graph belongs to %s and the stream to %s", recording->device->name,
               stream->device->name);
    RT_TRY(rt_stream_require_no_sink(stream, "infinirtRecordingPrepare"));
    RT_TRY(stream->device->ops.capture_begin ? RT_IN_STREAM(stream, rt_require_recordable(stream))
                                             : RT_OK);
    return request ? prepare_one(recording, request, &job) : prepare_all(recording, &job);
}

infiniStatus_t infinirtRecordingPrepare(infinirtRecording_t recording, uint32_t flags,
                                        infinirtStream_t stream) {
    RT_ENTRY(RT_WITH_HANDLE(rt_recording, found, recording, RT_HANDLE_RECORDING,
                            prepare(found, NULL, flags, stream)));
}

infiniStatus_t infinirtRecordingPrepareWith(infinirtRecording_t recording,
                                            const infinirtBinding_t *bindings, size_t binding_count,
                                            uint32_t flags, infinirtStream_t stream) {
    rt_request request = {.bindings = bindings, .binding_count = binding_count};
    RT_ENTRY(RT_WITH_HANDLE(rt_recording, found, recording, RT_HANDLE_RECORDING,
                            prepare(found, &request, flags, stream)));
}
