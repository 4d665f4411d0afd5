/* A recording's figures, and what it says of each operation. */
#include "graph/replay/describe.h"

#include "runtime/entry.h"

static size_t held_by(const rt_executable *native) {
    return native ? native->resources->held_bytes : 0;
}

/* The recording is locked. */
static size_t held_bytes(const rt_instance *instance) {
    const rt_program *program = instance->program;
    size_t bytes =
        program->temp_bytes + program->resources->held_bytes + held_by(instance->plain->native);
    const rt_executable *general = instance->general;
    for (size_t i = 0; i < instance->sets.count; i++) {
        bytes += held_by(instance->sets.items[i]->native);
        general = instance->sets.items[i]->native == general ? NULL : general;
    }
    return bytes + held_by(general);
}

void rt_describe(rt_recording *recording, rt_description *description) {
    rt_spin_lock(&recording->lock);
    rt_instance *instance = rt_retain(recording->instance);
    const rt_program *program = instance->program;
    rt_executable *native =
        rt_retain(instance->plain->native ? instance->plain->native : instance->general);
    *description =
        (rt_description){instance,
                         program,
                         native,
                         instance->times,
                         {.op_count = program->ops.count,
                          .segment_count = native ? native->segments.count : program->ops.count > 0,
                          .temp_bytes = program->temp_bytes,
                          .held_bytes = held_bytes(instance),
                          .native_replays = recording->native_replays,
                          .patched_replays = recording->patched_replays,
                          .host_replays = recording->host_replays,
                          .rebuilds = recording->rebuilds}};
    rt_spin_unlock(&recording->lock);
    for (size_t i = 0; native && i < native->segments.count; i++) {
        description->info.native_segment_count += native->segments.items[i].exec != NULL;
    }
}

void rt_description_end(const rt_description *description) {
    rt_release(description->native);
    rt_release(description->instance);
}

static infiniStatus_t get_info(rt_recording *recording, infinirtRecordingInfo_t *info) {
    rt_description described;
    rt_describe(recording, &described);
    rt_description_end(&described);
    return rt_fill_sized(info, &described.info, sizeof described.info);
}

infiniStatus_t infinirtRecordingGetInfo(infinirtRecording_t recording,
                                        infinirtRecordingInfo_t *info) {
    RT_ENTRY(
        RT_WITH_HANDLE(rt_recording, found, recording, RT_HANDLE_RECORDING, get_info(found, info)));
}

static infiniStatus_t describe_op(const rt_description *described, size_t index,
                                  infinirtOpInfo_t *info) {
    const rt_program *program = described->program;
    RT_REQUIRE(index < program->ops.count, INFINI_STATUS_BAD_PARAM,
               "there is no operation %zu; the recording has %zu", index, program->ops.count);
    infinirtOpInfo_t value = {.name = program->ops.items[index].name};
    if (described->native) {
        value.segment = rt_executable_segment_of(described->native, index);
        value.host_reason = described->native->host_reasons[index];
    } else {
        value.host_reason = program->device->ops.capture_begin
                                ? "the recording has not been prepared"
                                : "the device has no native graphs";
    }
    return rt_fill_sized(info, &value, sizeof value);
}

static infiniStatus_t get_op_info(rt_recording *recording, size_t index, infinirtOpInfo_t *info) {
    rt_description described;
    rt_describe(recording, &described);
    infiniStatus_t status = describe_op(&described, index, info);
    rt_description_end(&described);
    return status;
}

infiniStatus_t infinirtRecordingGetOpInfo(infinirtRecording_t recording, size_t index,
                                          infinirtOpInfo_t *info) {
    RT_ENTRY(RT_WITH_HANDLE(rt_recording, found, recording, RT_HANDLE_RECORDING,
                            get_op_info(found, index, info)));
}
