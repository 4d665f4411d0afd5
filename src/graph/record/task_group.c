/* InfiniCore's calls for Ascend's task groups, which go straight to the plugin. */
#include "graph/record/capture.h"
#include "runtime/entry.h"

static infiniStatus_t require_task_groups(const rt_device *device) {
    const infinirtPlugin_t *ops = &device->ops;
    return ops->task_group_begin && ops->task_group_end && ops->task_update_begin &&
                   ops->task_update_end
               ? RT_OK
               : rt_fail_on(device, INFINI_STATUS_NOT_IMPLEMENTED,
                            "this device has no task groups; a recording with "
                            "INFINIRT_PREPARE_PATCH does the same on any device");
}

/* The graph of a prepare is the library's own, and may be gone at any time. */
static infiniStatus_t require_users_capture(rt_stream *stream) {
    rt_mode mode = RT_RUNNING;
    RT_TRY(require_task_groups(stream->device));
    RT_TRY(rt_stream_mode(stream, &mode));
    rt_capture *capture = mode == RT_CAPTURED ? rt_capture_of(stream) : NULL;
    bool is_users = mode == RT_CAPTURED_BY_ANOTHER || (capture && !capture->internal);
    rt_release(capture);
    RT_REQUIRE(is_users, INFINI_STATUS_INVALID_STATE,
               "a task group needs a stream capture that the caller began");
    return RT_OK;
}

static infiniStatus_t require_running(rt_stream *stream) {
    rt_mode mode = RT_RUNNING;
    RT_TRY(require_task_groups(stream->device));
    RT_TRY(rt_stream_mode(stream, &mode));
    RT_REQUIRE(mode == RT_RUNNING, INFINI_STATUS_INVALID_STATE,
               "a task update needs a stream that is neither capturing nor recording");
    RT_REQUIRE(stream->native, INFINI_STATUS_BAD_PARAM,
               "a task update cannot use the default stream");
    return RT_OK;
}

static infiniStatus_t begin_group(rt_stream *stream) {
    RT_TRY(require_users_capture(stream));
    return RT_CALL(stream->device, task_group_begin, stream->native);
}

static infiniStatus_t end_group(rt_stream *stream, infinirtGraphTaskGroup_t *group) {
    RT_REQUIRE_POINTER(group);
    RT_TRY(require_users_capture(stream));
    return RT_CALL(stream->device, task_group_end, stream->native, group);
}

static infiniStatus_t begin_update(rt_stream *stream, infinirtGraphTaskGroup_t group) {
    RT_REQUIRE_POINTER(group);
    RT_TRY(require_running(stream));
    return RT_CALL(stream->device, task_update_begin, stream->native, group);
}

static infiniStatus_t end_update(rt_stream *stream) {
    RT_TRY(require_running(stream));
    return RT_CALL(stream->device, task_update_end, stream->native);
}

infiniStatus_t infinirtGraphTaskGroupBegin(infinirtStream_t handle) {
    RT_ENTRY(RT_WITH_STREAM(handle, begin_group(stream)));
}

infiniStatus_t infinirtGraphTaskGroupEnd(infinirtStream_t handle, infinirtGraphTaskGroup_t *group) {
    RT_ENTRY(RT_WITH_STREAM(handle, end_group(stream, group)));
}

infiniStatus_t infinirtGraphTaskUpdateBegin(infinirtStream_t handle,
                                            infinirtGraphTaskGroup_t group) {
    RT_ENTRY(RT_WITH_STREAM(handle, begin_update(stream, group)));
}

infiniStatus_t infinirtGraphTaskUpdateEnd(infinirtStream_t handle) {
    RT_ENTRY(RT_WITH_STREAM(handle, end_update(stream)));
}
