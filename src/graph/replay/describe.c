/* What a recording says about itself: its figures, its operations, and a Graphviz picture. */
#include <stdio.h>

#include "graph/replay/recording.h"
#include "runtime/entry.h"

static const rt_native *native_of(const rt_recording *recording) {
    return recording->variants[0]->native;
}

/* Until it is prepared, a recording is one segment that the host replays. */
static size_t segment_count(const rt_recording *recording) {
    const rt_native *native = native_of(recording);
    return native ? native->segments.count : rt_recording_program(recording)->ops.count > 0;
}

static rt_segment segment_at(const rt_recording *recording, size_t index) {
    const rt_native *native = native_of(recording);
    return native ? native->segments.items[index]
                  : (rt_segment){.end = (uint32_t)rt_recording_program(recording)->ops.count};
}

static infiniStatus_t get_info(const rt_recording *recording, infinirtRecordingInfo_t *info) {
    const rt_program *program = rt_recording_program(recording);
    infinirtRecordingInfo_t value = {.op_count = program->ops.count,
                                     .segment_count = segment_count(recording),
                                     .temp_bytes = program->temp_bytes};
    for (size_t i = 0; i < value.segment_count; i++) {
        value.native_segment_count += segment_at(recording, i).exec != NULL;
    }
    return rt_fill_sized(info, &value, sizeof value);
}

infiniStatus_t infinirtRecordingGetInfo(infinirtRecording_t recording,
                                        infinirtRecordingInfo_t *info) {
    RT_ENTRY(RT_WITH_RECORDING(recording, false, get_info(found, info)));
}

static infiniStatus_t get_op_info(const rt_recording *recording, size_t index,
                                  infinirtOpInfo_t *info) {
    const rt_program *program = rt_recording_program(recording);
    RT_REQUIRE(index < program->ops.count, INFINI_STATUS_BAD_PARAM,
               "there is no operation %zu; the recording has %zu", index, program->ops.count);
    infinirtOpInfo_t value = {.name = program->ops.items[index].name};
    for (size_t end = segment_count(recording); end - value.segment > 1;) {
        size_t middle = (value.segment + end) / 2;
        *(segment_at(recording, middle).first <= index ? &value.segment : &end) = middle;
    }
    if (native_of(recording)) {
        value.host_reason = native_of(recording)->host_reasons[index];
    } else {
        value.host_reason = recording->device->ops.capture_begin
                                ? "the recording has not been prepared"
                                : "the device has no native graphs";
    }
    return rt_fill_sized(info, &value, sizeof value);
}

infiniStatus_t infinirtRecordingGetOpInfo(infinirtRecording_t recording, size_t index,
                                          infinirtOpInfo_t *info) {
    RT_ENTRY(RT_WITH_RECORDING(recording, false, get_op_info(found, index, info)));
}

typedef struct {
    char *text;
    size_t capacity, length;
} writer;

RT_PRINTF(2) static void put(writer *out, const char *format, ...) {
    size_t room = out->length < out->capacity ? out->capacity - out->length : 0;
    va_list arguments;
    va_start(arguments, format);
    out->length += (size_t)vsnprintf(room ? out->text + out->length : NULL, RT_MIN(room, 1024),
                                     format, arguments);
    va_end(arguments);
}

/* Graphviz reads entities in labels, as well as backslashes. */
static void put_escaped(writer *out, const char *name) {
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at == '&') {
            put(out, "&amp;");
        } else {
            put(out, "%s%c", *at == '\\' || *at == '"' ? "\\" : "",
                *at < ' ' || *at == 127 ? ' ' : *at);
        }
    }
}

static void put_op(writer *out, const rt_program *program, uint32_t index) {
    const rt_op *op = &program->ops.items[index];
    put(out, "    op%u [label=\"", index);
    put_escaped(out, op->name);
    for (size_t i = op->first_use; i < op->first_use + op->use_count; i++) {
        const rt_use *use = &program->uses.items[i];
        if (use->kind == RT_USE_TEMP && use->access & INFINIRT_ACCESS_WRITE) {
            const rt_temp *temp = &program->temps.items[use->owner];
            put(out, "\\ntemp %u: %zu B at %zu", use->owner, temp->size, temp->offset);
        }
    }
    put(out, "\"%s];\n", op->flags & INFINIRT_OP_CONCURRENT ? "" : ", peripheries=2");
}

static infiniStatus_t export_dot(const rt_recording *recording, char *text, size_t capacity,
                                 size_t *length) {
    RT_REQUIRE_POINTER(length);
    RT_REQUIRE(text || !capacity, INFINI_STATUS_NULL_POINTER, "`text` is NULL");
    const rt_program *program = rt_recording_program(recording);
    writer out = {text, capacity, 0};
    put(&out, "digraph recording {\n  label=\"%zu operations, %zu bytes of temporaries\";\n",
        program->ops.count, program->temp_bytes);
    put(&out, "  node [shape=box, style=rounded];\n");
    for (size_t i = 0; i < segment_count(recording); i++) {
        rt_segment segment = segment_at(recording, i);
        put(&out, "  subgraph cluster%zu {\n    label=\"segment %zu: %s\";\n", i, i,
            segment.exec ? "native" : "host");
        for (uint32_t op = segment.first; op < segment.end; op++) {
            put_op(&out, program, op);
        }
        put(&out, "  }\n");
    }
    for (size_t i = 0; i < program->ops.count; i++) {
        const rt_op *op = &program->ops.items[i];
        for (size_t edge = op->first_edge; edge < op->first_edge + op->edge_count; edge++) {
            put(&out, "  op%u -> op%zu;\n", program->edges.items[edge], i);
        }
    }
    put(&out, "}\n");
    *length = out.length;
    return RT_OK;
}

infiniStatus_t infinirtRecordingExportDot(infinirtRecording_t recording, char *text,
                                          size_t capacity, size_t *length) {
    RT_ENTRY(RT_WITH_RECORDING(recording, false, export_dot(found, text, capacity, length)));
}
