/* A recording's figures, and what it says of each operation. */
#include "graph/replay/describe.h"

#include <search.h>

#include "runtime/entry.h"

static int by_address(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* Many may share one program or executable. `*seen` is a tree of those that have been counted. */
static bool is_new(const void *object, void **seen) {
    return object && !tfind(object, seen, by_address) && tsearch(object, seen, by_address);
}

static size_t held_by_graphs(const rt_executable *native, void **seen) {
    return is_new(native, seen) ? native->resources->held_bytes + native->patch_bytes : 0;
}

static size_t held_by_recording(rt_recording *recording, void **seen);

/* A program keeps the programs that were nested in it, and the recordings that are its loops. */
static size_t held_by_program(const rt_program *program, void **seen) {
    size_t bytes = program->resources->held_bytes;
    for (size_t i = 0; i < program->resources->kept.count; i++) {
        rt_object *kept = program->resources->kept.items[i];
        if (is_new(kept, seen)) {
            bytes += kept->destroy == program->object.destroy
                         ? held_by_program((rt_program *)kept, seen)
                         : held_by_recording((rt_recording *)kept, seen);
        }
    }
    return bytes;
}

/* Only by its native graphs: whoever keeps a loop keeps the body's program too. */
static size_t held_by_recording(rt_recording *recording, void **seen) {
    rt_spin_lock(&recording->lock);
    const rt_instance *instance = recording->instance;
    size_t bytes =
        held_by_graphs(instance->plain->native, seen) + held_by_graphs(instance->general, seen);
    for (size_t i = 0; i < instance->sets.count; i++) {
        bytes += held_by_graphs(instance->sets.items[i]->native, seen);
    }
    rt_spin_unlock(&recording->lock);
    return bytes;
}

static void keep_key(void *key) { (void)key; }

static size_t held_bytes(rt_recording *recording, const rt_program *program) {
    void *seen = NULL;
    size_t bytes = held_by_program(program, &seen) + held_by_recording(recording, &seen);
    tdestroy(seen, keep_key);
    return program->temp_bytes + bytes;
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
                          .native_replays = recording->native_replays,
                          .patched_replays = recording->patched_replays,
                          .host_replays = recording->host_replays,
                          .rebuilds = recording->rebuilds}};
    rt_spin_unlock(&recording->lock);
}

void rt_description_end(const rt_description *description) {
    rt_release(description->native);
    rt_release(description->instance);
}

static infiniStatus_t get_info(rt_recording *recording, infinirtRecordingInfo_t *info) {
    rt_description described;
    rt_describe(recording, &described);
    for (size_t i = 0; i < described.info.segment_count; i++) {
        described.info.native_segment_count += rt_described_segment(&described, i).exec != NULL;
    }
    described.info.held_bytes = held_bytes(recording, described.program);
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
