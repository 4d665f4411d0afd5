#include "graph/replay/recording.h"

#include "graph/record/recorder.h"
#include "runtime/entry.h"

void rt_recording_retire(rt_recording *recording, rt_cleanup *cleanup) {
    cleanup->next = recording->retired;
    recording->retired = cleanup;
}

static void hand_over(rt_device *device, rt_cleanup *retired, rt_event *fence) {
    for (rt_cleanup *next = NULL; retired; retired = next) {
        next = retired->next;
        rt_cleanup_after_fence(device, fence, retired);
    }
    rt_release(fence);
}

static void retire_variants(rt_recording *recording) {
    for (size_t i = 0; i < RT_COUNT(recording->variants) && recording->variants[i]; i++) {
        rt_recording_retire(recording, &recording->variants[i]->cleanup);
        recording->variants[i] = NULL;
    }
}

static void destroy(rt_object *object) {
    rt_recording *recording = (rt_recording *)object;
    retire_variants(recording);
    if (recording->spares) {
        rt_recording_retire(recording, &recording->spares->cleanup);
    }
    hand_over(recording->device, recording->retired, recording->turn.fence);
    pthread_mutex_destroy(&recording->mutex);
    free(recording);
}

infiniStatus_t rt_recording_create(rt_program *program, rt_recording **recording) {
    rt_recording *made = calloc(1, sizeof *made);
    if (!made || !(made->variants[0] = rt_variant_create(program))) {
        free(made);
        return rt_fail_no_memory();
    }
    rt_object_init(&made->object, destroy);
    made->device = program->device;
    pthread_mutex_init(&made->mutex, NULL);
    *recording = made;
    return RT_OK;
}

static bool is_inside(const void *recording_or_arena) {
    const rt_replay_frame *frame = rt_thread.replay;
    while (frame && frame->recording != recording_or_arena && frame->arena != recording_or_arena) {
        frame = frame->outer;
    }
    return frame != NULL;
}

infiniStatus_t rt_recording_lock(rt_recording *recording, bool and_arena, rt_replay_frame *frame) {
    RT_REQUIRE(!is_inside(recording), INFINI_STATUS_INVALID_STATE,
               "the call comes from one of this recording's own operations");
    pthread_mutex_lock(&recording->mutex);
    rt_arena *arena = and_arena ? rt_recording_program(recording)->arena : NULL;
    if (arena) {
        if (RT_UNLIKELY(is_inside(arena))) {
            pthread_mutex_unlock(&recording->mutex);
            return rt_fail(INFINI_STATUS_INVALID_STATE,
                           "the call comes from a replay that is using the same temporaries");
        }
        pthread_mutex_lock(&arena->mutex);
    }
    *frame = (rt_replay_frame){recording, arena, rt_thread.replay};
    rt_thread.replay = frame;
    return RT_OK;
}

void rt_recording_unlock(rt_recording *recording, const rt_replay_frame *frame) {
    rt_thread.replay = frame->outer;
    if (frame->arena) {
        pthread_mutex_unlock(&frame->arena->mutex);
    }
    rt_cleanup *retired = recording->retired;
    if (RT_LIKELY(!retired)) {
        pthread_mutex_unlock(&recording->mutex);
        return;
    }
    rt_event *fence = rt_retain(recording->turn.fence);
    recording->retired = NULL;
    recording->fence_is_awaited = true;
    pthread_mutex_unlock(&recording->mutex);
    hand_over(recording->device, retired, fence);
}

static infiniStatus_t end(infinirtStream_t stream, infinirtRecording_t *recording) {
    rt_program *program = NULL;
    RT_TRY(rt_recorder_end(stream, &program));
    rt_recording *made = NULL;
    infiniStatus_t status = recording ? rt_recording_create(program, &made)
                                      : rt_fail(INFINI_STATUS_NULL_POINTER, "`recording` is NULL");
    rt_release(program);
    return status == RT_OK ? rt_handle_publish(made, RT_HANDLE_RECORDING, recording) : status;
}

infiniStatus_t infinirtRecordEnd(infinirtStream_t stream, infinirtRecording_t *recording) {
    RT_ENTRY(end(stream, recording));
}

/* Without memory for it, the executables simply end with their variant. */
static void keep_as_spares(rt_recording *recording, rt_native *native) {
    if (!recording->spares) {
        recording->spares = rt_native_create(recording->device);
    }
    rt_native *spares = recording->spares;
    for (size_t i = 0; spares && i < native->segments.count; i++) {
        rt_segment *segment = &native->segments.items[i];
        if (segment->exec && RT_RESERVE(spares->segments, 1)) {
            RT_APPEND(spares->segments) = (rt_segment){.exec = segment->exec};
            segment->exec = NULL;
        }
    }
}

static infiniStatus_t replace_program(rt_recording *recording, rt_program *program) {
    RT_REQUIRE(program->device == recording->device, INFINI_STATUS_BAD_PARAM,
               "the recording belongs to %s and the stream to %s", recording->device->name,
               program->device->name);
    rt_variant *plain = rt_variant_create(program);
    if (!plain) {
        return rt_fail_no_memory();
    }
    for (size_t i = 0; i < RT_COUNT(recording->variants) && recording->variants[i]; i++) {
        if (recording->variants[i]->native && recording->device->ops.exec_update) {
            keep_as_spares(recording, recording->variants[i]->native);
        }
    }
    retire_variants(recording);
    recording->variants[0] = plain;
    return RT_OK;
}

static infiniStatus_t update(infinirtStream_t stream, infinirtRecording_t recording) {
    rt_program *program = NULL;
    RT_TRY(rt_recorder_end(stream, &program));
    infiniStatus_t status = RT_WITH_RECORDING(recording, false, replace_program(found, program));
    rt_release(program);
    return status;
}

infiniStatus_t infinirtRecordUpdate(infinirtStream_t stream, infinirtRecording_t recording) {
    RT_ENTRY(update(stream, recording));
}

infiniStatus_t infinirtRecordingDestroy(infinirtRecording_t recording) {
    RT_ENTRY(rt_handle_destroy(recording, RT_HANDLE_RECORDING));
}
