/* Dividing a recording into native segments and segments that the host replays. */
#include "base/log.h"
#include "base/settings.h"
#include "graph/replay/lowering.h"
#include "graph/replay/recording.h"
#include "runtime/entry.h"

enum { CULPRITS_FOUND_SINGLY = 16 };

typedef struct {
    rt_recording *recording;
    bool strict;
    rt_lowering lowering;
    size_t spares_tried;
    const rt_variant *variant;
    rt_native *native;
} preparation;

/* The failure that was just met becomes the reason for these operations. */
static infiniStatus_t demote(preparation *job, uint32_t first, uint32_t end,
                             infiniStatus_t status) {
    const char *name = job->variant->program->ops.items[first].name;
    if (job->strict || status == INFINI_STATUS_DEVICE_LOST) {
        return rt_fail_on(job->native->device, status, "operation \"%s\" cannot be captured: %s",
                          name, rt_error_text());
    }
    const char *reason =
        rt_holdings_store(job->native->texts, rt_error_text(), strlen(rt_error_text()) + 1);
    if (!reason) {
        return rt_fail_no_memory();
    }
    rt_log(INFINIRT_LOG_WARNING, "%u operations from \"%s\" are replayed from the host: %s",
           end - first, name, reason);
    for (uint32_t op = first; op < end; op++) {
        job->native->host_reasons[op] = reason;
    }
    job->native->complete = false;
    return RT_OK;
}

static infiniStatus_t make_exec(preparation *job, void *graph, void **exec) {
    rt_device *device = job->native->device;
    rt_native *spares = job->recording->spares;
    if (spares && job->spares_tried < spares->segments.count) {
        void **spare = &spares->segments.items[job->spares_tried++].exec;
        if (RT_CALL(device, exec_update, *spare, graph) == RT_OK) {
            *exec = *spare;
            *spare = NULL;
            return RT_OK;
        }
    }
    return RT_CALL(device, graph_instantiate, graph, exec);
}

static infiniStatus_t add_native_segment(preparation *job, uint32_t first, uint32_t end,
                                         long *blame) {
    rt_captured captured;
    RT_TRY(rt_lower(&job->lowering, job->variant, first, end, &captured, blame));
    *blame = RT_BLAME_VENDOR;
    void *exec = NULL;
    infiniStatus_t status = make_exec(job, captured.graph, &exec);
    if (status == RT_OK) {
        RT_APPEND(job->native->segments) =
            (rt_segment){first, end, exec, rt_retain(captured.holdings)};
    }
    rt_captured_drop(job->native->device, &captured);
    return status;
}

/* When only the finished graph shows that something is wrong, each operation is captured alone. */
static infiniStatus_t demote_by_trial(preparation *job, uint32_t first, uint32_t end) {
    for (uint32_t op = first; op < end; op++) {
        rt_captured captured;
        long blame = 0;
        infiniStatus_t status =
            rt_lower(&job->lowering, job->variant, op, op + 1, &captured, &blame);
        if (status == RT_OK) {
            rt_captured_drop(job->native->device, &captured);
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
    while (!rt_settings.check && end < job->variant->program->ops.count &&
           !reasons[end] == !reasons[first]) {
        end++;
    }
    return end;
}

static void add_host_segment(rt_native *native, uint32_t first, uint32_t end) {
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
    for (uint32_t first = 0; first < job->variant->program->ops.count;) {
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
            RT_TRY(demote(job, (uint32_t)blame, (uint32_t)blame + 1, status));
            /* Each retry surveys the rest of the run, so many culprits are found in one pass. */
            if (++culprits > CULPRITS_FOUND_SINGLY && tried_alone < end) {
                RT_TRY(demote_by_trial(job, (uint32_t)blame + 1, tried_alone = end));
            }
        } else if (blame == RT_BLAME_UNKNOWN && tried_alone < end) {
            RT_TRY(demote_by_trial(job, first, tried_alone = end));
        } else {
            RT_TRY(demote(job, first, end, status));
        }
    }
    return RT_OK;
}

static infiniStatus_t capture_variant(preparation *job, rt_variant *variant,
                                      rt_arena_block *block) {
    const rt_program *program = variant->program;
    rt_native *native = rt_native_create(program->device);
    if (!native) {
        return rt_fail_no_memory();
    }
    native->host_reasons = RT_NEW_ITEMS(const char *, program->ops.count);
    native->texts = rt_holdings_create(program->device);
    native->block = rt_retain(block);
    native->complete = true;
    for (size_t i = 0; native->host_reasons && i < program->ops.count; i++) {
        if (!(program->ops.items[i].flags & INFINIRT_OP_CAPTURABLE)) {
            native->host_reasons[i] = "it is not INFINIRT_OP_CAPTURABLE";
        }
    }
    job->variant = variant;
    job->native = native;
    infiniStatus_t status =
        native->host_reasons && native->texts ? make_segments(job) : rt_fail_no_memory();
    rt_native *dropped = status == RT_OK ? variant->native : native;
    variant->native = status == RT_OK ? native : variant->native;
    if (dropped) {
        rt_recording_retire(job->recording, &dropped->cleanup);
    }
    return status;
}

/* A variant over freed memory is left alone, as long as another can be replayed. */
static infiniStatus_t prepare_variants(preparation *job) {
    rt_recording *recording = job->recording;
    const rt_program *program = rt_recording_program(recording);
    rt_arena_block *block = program->arena ? program->arena->block : NULL;
    bool any_live = false;
    for (size_t i = 0; i < RT_COUNT(recording->variants) && recording->variants[i]; i++) {
        rt_variant *variant = recording->variants[i];
        if (rt_variant_require_live(variant) != RT_OK) {
            continue;
        }
        any_live = true;
        if (!variant->native || !variant->native->complete || variant->native->block != block) {
            RT_TRY(rt_recording_resolve(recording, variant, block ? block->base : NULL));
            RT_TRY(program->device->ops.capture_begin ? capture_variant(job, variant, block)
                                                      : RT_OK);
        }
    }
    return any_live ? RT_OK : rt_variant_require_live(recording->variants[0]);
}

static infiniStatus_t prepare(rt_recording *recording, uint32_t flags, infinirtStream_t handle) {
    RT_REQUIRE_FLAGS(flags, INFINIRT_PREPARE_STRICT);
    const rt_program *program = rt_recording_program(recording);
    preparation job = {.recording = recording, .strict = flags & INFINIRT_PREPARE_STRICT};
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    RT_TRY(rt_require_replayable(stream, recording->device, "infinirtRecordingPrepare"));
    if (program->arena) {
        RT_TRY(rt_arena_provide(program->arena, program->device, program->temp_bytes));
    }
    if (!program->device->ops.capture_begin) {
        return prepare_variants(&job);
    }
    RT_TRY(rt_require_recordable(stream));
    rt_lowering_begin(&job.lowering, stream, program);
    infiniStatus_t status = prepare_variants(&job);
    rt_lowering_end(&job.lowering);
    if (recording->spares) {
        rt_recording_retire(recording, &recording->spares->cleanup);
        recording->spares = NULL;
    }
    return status;
}

infiniStatus_t infinirtRecordingPrepare(infinirtRecording_t recording, uint32_t flags,
                                        infinirtStream_t stream) {
    RT_ENTRY(RT_WITH_RECORDING(recording, true, prepare(found, flags, stream)));
}
