/* The public replays, and the choice of their path. */
#include "base/settings.h"
#include "graph/replay/recording.h"
#include "runtime/entry.h"
#include "work/check.h"

static void note_uses(const rt_request *request, rt_stream *stream) {
    const rt_resources *resources = request->instance->program->resources;
    for (size_t i = 0; i < resources->watches.count; i++) {
        const rt_watch *watch = &resources->watches.items[i];
        if (watch->allocation && !rt_watch_is_stale(watch) && !request->set->count) {
            rt_check_note_use(stream, (void *)rt_allocation_base(watch->allocation));
        }
    }
    for (size_t i = 0; i < request->set->count; i++) {
        if (request->set->items[i].first < request->set->items[i].end) {
            rt_check_note_use(stream, (void *)request->set->items[i].actual);
        }
    }
}

static infiniStatus_t require_flag_on(const rt_device *device, const uint32_t *flag) {
    rt_allocation_view view = rt_allocation_find(flag);
    RT_REQUIRE((uintptr_t)flag % sizeof *flag == 0, INFINI_STATUS_BAD_PARAM,
               "`flag` (%p) is not aligned to 4 bytes", (const void *)flag);
    RT_REQUIRE(view.kind != RT_ALLOCATION_FREED, INFINI_STATUS_STALE_MEMORY,
               "`flag` (%p) is memory that has been freed", (const void *)flag);
    const rt_rows rows = {.address = (uintptr_t)flag, .size = sizeof *flag};
    RT_REQUIRE(!view.is_reserved || !rt_first_uncommitted(view.allocation, rows),
               INFINI_STATUS_STALE_MEMORY, "`flag` (%p) is not committed", (const void *)flag);
    RT_REQUIRE(view.kind == RT_ALLOCATION_NONE || view.kind == RT_ALLOCATION_PLACEHOLDER ||
                   (view.kind == RT_ALLOCATION_HOST ? &rt_cpu : view.device) == device,
               INFINI_STATUS_BAD_PARAM, "`flag` (%p) is not memory of %s", (const void *)flag,
               device->name);
    return RT_OK;
}

static infiniStatus_t run_selected(const rt_request *request, rt_stream *stream) {
    RT_REQUIRE(!rt_is_placeholder((uintptr_t)request->flag), INFINI_STATUS_BAD_PARAM,
               "`flag` is a placeholder for a temporary, which has memory only in a replay");
    RT_TRY(stream->kind == RT_STREAM_VENDOR ? rt_replay_on_vendor(request, stream)
                                            : rt_replay_on_cpu(request, stream));
    if (RT_UNLIKELY(rt_settings.check)) {
        (void)RT_IN_STREAM(stream, (note_uses(request, stream), RT_OK));
    }
    return RT_OK;
}

RT_ALWAYS_INLINE infiniStatus_t select_for(rt_recording *recording, rt_request *request,
                                           rt_stream *stream, bool nests) {
    RT_REQUIRE(stream->device == recording->device, INFINI_STATUS_BAD_PARAM,
               "the graph belongs to %s and the stream to %s", recording->device->name,
               stream->device->name);
    RT_TRY(rt_thread.frame ? rt_recording_require_outside(recording) : RT_OK);
    RT_TRY(request->flag && !request->is_loop_body ? require_flag_on(stream->device, request->flag)
                                                   : RT_OK);
    return rt_recording_select(recording, request, nests ? RT_FOR_NESTING : RT_FOR_REPLAY);
}

infiniStatus_t rt_replay(rt_recording *recording, rt_request *request, rt_stream *stream) {
    const rt_sink *sink = NULL;
    RT_TRY(rt_stream_settled_sink(stream, &sink));
    const bool nests = sink;
    RT_TRY(select_for(recording, request, stream, nests));
    infiniStatus_t status = RT_UNLIKELY(nests) ? RT_IN_STREAM(stream, rt_nest(request, stream))
                                               : run_selected(request, stream);
    rt_request_end(request);
    return status;
}

static inline infiniStatus_t replay(infinirtRecording_t recording, rt_request *request,
                                    infinirtStream_t handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return RT_WITH_HANDLE(rt_recording, found, recording, RT_HANDLE_RECORDING,
                          rt_replay(found, request, stream));
}

infiniStatus_t infinirtReplay(infinirtRecording_t recording, infinirtStream_t stream) {
    RT_ENTRY(replay(recording, &(rt_request){.call = __func__}, stream));
}

infiniStatus_t infinirtReplayWith(infinirtRecording_t recording, const infinirtBinding_t *bindings,
                                  size_t binding_count, infinirtStream_t stream) {
    rt_request request = {.call = __func__, .bindings = bindings, .binding_count = binding_count};
    RT_ENTRY(replay(recording, &request, stream));
}

infiniStatus_t infinirtReplayWhile(infinirtRecording_t body, const uint32_t *flag,
                                   uint32_t max_passes, infinirtStream_t stream) {
    rt_request request = {.call = __func__, .flag = flag, .max_passes = max_passes};
    RT_ENTRY(flag ? replay(body, &request, stream)
                  : rt_fail(INFINI_STATUS_NULL_POINTER, "`flag` is NULL"));
}

static infiniStatus_t run_and_collect(const rt_request *request, float *ms, size_t op_count,
                                      rt_stream *stream) {
    const size_t recorded = request->instance->program->ops.count;
    RT_REQUIRE(op_count == recorded, INFINI_STATUS_BAD_PARAM,
               "`op_count` is %zu, and the recording has %zu operations", op_count, recorded);
    RT_REQUIRE(ms || !op_count, INFINI_STATUS_NULL_POINTER, "`ms` is NULL");
    rt_instance *instance = request->instance;
    rt_spin_lock(&request->recording->lock);
    const bool has_times =
        instance->times || (instance->times = RT_NEW_ITEMS(_Atomic float, recorded));
    rt_spin_unlock(&request->recording->lock);
    RT_TRY(has_times ? RT_OK : rt_fail_no_memory());
    RT_TRY(run_selected(request, stream));
    if (stream->kind == RT_STREAM_QUEUE) {
        RT_TRY(RT_CALL(stream->device, stream_synchronize, stream->native));
    }
    for (size_t i = 0; i < op_count; i++) {
        ms[i] = RT_PEEK(request->instance->times[i]);
    }
    return RT_OK;
}

static infiniStatus_t replay_timed(rt_recording *recording, float *ms, size_t op_count,
                                   infinirtStream_t handle) {
    rt_request request = {.call = "infinirtReplayTimed", .is_timed = true};
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    RT_TRY(rt_stream_require_no_sink(stream, request.call));
    RT_TRY(select_for(recording, &request, stream, false));
    infiniStatus_t status = run_and_collect(&request, ms, op_count, stream);
    rt_request_end(&request);
    return status;
}

infiniStatus_t infinirtReplayTimed(infinirtRecording_t recording, float *ms, size_t op_count,
                                   infinirtStream_t stream) {
    RT_ENTRY(RT_WITH_HANDLE(rt_recording, found, recording, RT_HANDLE_RECORDING,
                            replay_timed(found, ms, op_count, stream)));
}
