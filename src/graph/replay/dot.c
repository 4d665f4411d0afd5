/* A Graphviz picture of a recording. */
#include <stdio.h>

#include "graph/plan/plan.h"
#include "graph/replay/describe.h"
#include "runtime/entry.h"

typedef struct {
    char *text;
    size_t capacity, length;
    size_t nodes, clusters; /* that have been numbered */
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

/* One program in the picture: the recording's own, or the body of a loop. */
typedef struct {
    writer *out;
    const rt_program *program;
    size_t first_node;
    const _Atomic float *times;
    /* On the critical path, the operation that comes next, or the count for the last; otherwise 0.
     */
    const uint32_t *critical_next;
} drawing;

static void put_op(const drawing *at, uint32_t index) {
    const rt_program *program = at->program;
    const rt_op *op = &program->ops.items[index];
    writer *out = at->out;
    put(out, "    op%zu [label=\"", at->first_node + index);
    put_escaped(out, op->name);
    for (size_t i = op->first_use; i < op->first_use + op->use_count; i++) {
        const rt_use *use = &program->uses.items[i];
        if (use->kind == RT_USE_TEMP && use->access & INFINIRT_ACCESS_WRITE) {
            const rt_temp *temp = &program->temps.items[use->owner];
            put(out, "\\ntemp %u: %zu B at %zu", use->owner, temp->size, temp->offset);
        }
    }
    if (at->times) { /* as whole numbers, because a locale may change the decimal point */
        uint64_t ns = (uint64_t)(RT_PEEK(at->times[index]) * 1e6F);
        put(out, "\\n%llu.%03u us", (unsigned long long)(ns / 1000), (unsigned)(ns % 1000));
    }
    put(out, "\"%s%s];\n", op->flags & INFINIRT_OP_CONCURRENT ? "" : ", peripheries=2",
        at->critical_next && at->critical_next[index] ? ", color=red" : "");
}

static void put_edges(const drawing *at) {
    const rt_plan *plan = at->program->plan;
    for (size_t op = 0; op < at->program->ops.count; op++) {
        for (unsigned edge = 0; edge < plan->nodes[op].edge_count; edge++) {
            const uint32_t before = plan->edges.items[plan->nodes[op].first_edge + edge];
            put(at->out, "  op%zu -> op%zu%s;\n", at->first_node + before, at->first_node + op,
                at->critical_next && at->critical_next[before] == op ? " [color=red]" : "");
        }
    }
}

static void put_range(const drawing *at, uint32_t first, uint32_t end, size_t part);

static drawing begin_drawing(writer *out, const rt_program *program) {
    out->nodes += program->ops.count;
    return (drawing){.out = out, .program = program, .first_node = out->nodes - program->ops.count};
}

static void put_loop(const drawing *at, uint32_t index, const rt_loop_args *loop) {
    const rt_program *program = loop->body->instance->program;
    put(at->out, "  subgraph cluster_loop%zu {\n    label=\"at most %u passes\";\n",
        at->out->clusters++, loop->max_passes);
    put_op(at, index);
    const drawing body = begin_drawing(at->out, program);
    put_range(&body, 0, (uint32_t)program->ops.count, 0);
    put_edges(&body);
    put(at->out, "  }\n");
}

/* The first of the parts from `part` on that starts at or after the operation. */
static size_t part_from(const rt_program *program, size_t part, uint32_t op) {
    for (size_t end = program->parts.count; part < end;) {
        const size_t middle = (part + end) / 2;
        const bool is_before = program->parts.items[middle].first < op;
        end = is_before ? end : middle;
        part = is_before ? middle + 1 : part;
    }
    return part;
}

/* A part that crosses into another segment is drawn only as far as the first one goes. */
static void put_range(const drawing *at, uint32_t first, uint32_t end, size_t part) {
    for (uint32_t op = first; op < end;) {
        part = part_from(at->program, part, op);
        const rt_loop_args *loop = rt_loop_of(&at->program->ops.items[op]);
        if (part < at->program->parts.count && at->program->parts.items[part].first == op) {
            const uint32_t part_end = RT_MIN(at->program->parts.items[part].end, end);
            put(at->out, "  subgraph cluster_part%zu {\n    label=\"nested\";\n",
                at->out->clusters++);
            put_range(at, op, part_end, ++part);
            put(at->out, "  }\n");
            op = part_end;
        } else if (loop) {
            put_loop(at, op++, loop);
        } else {
            put_op(at, op++);
        }
    }
}

/* The chain of dependencies that takes longest. NULL if memory ran out. */
static uint32_t *find_critical_path(const rt_program *program, const _Atomic float *times) {
    const uint32_t count = (uint32_t)program->ops.count;
    const rt_plan *plan = program->plan;
    struct {
        double ends_at;
        uint32_t waits_for;
    } *ops = calloc(count + 1, sizeof *ops);
    uint32_t *next = ops ? RT_NEW_ITEMS(uint32_t, count) : NULL;
    uint32_t last = 0;
    for (uint32_t op = 0; next && op < count; op++) {
        for (unsigned edge = 0; edge < plan->nodes[op].edge_count; edge++) {
            const uint32_t before = plan->edges.items[plan->nodes[op].first_edge + edge];
            if (ops[before].ends_at >= ops[op].ends_at) {
                ops[op].ends_at = ops[before].ends_at;
                ops[op].waits_for = before + 1;
            }
        }
        ops[op].ends_at += RT_PEEK(times[op]);
        last = !last || ops[op].ends_at >= ops[last - 1].ends_at ? op + 1 : last;
    }
    for (uint32_t after = count; last; after = last - 1, last = ops[after].waits_for) {
        next[last - 1] = after;
    }
    free(ops);
    return next;
}

static infiniStatus_t draw(const rt_description *described, writer *out) {
    const rt_program *program = described->program;
    uint32_t *critical_next =
        described->times ? find_critical_path(program, described->times) : NULL;
    if (described->times && !critical_next) {
        return rt_fail_no_memory();
    }
    drawing whole = begin_drawing(out, program);
    whole.times = described->times;
    whole.critical_next = critical_next;
    put(out, "digraph recording {\n  label=\"%zu operations, %zu bytes of temporaries\";\n",
        program->ops.count, program->temp_bytes);
    put(out, "  node [shape=box, style=rounded];\n");
    for (size_t i = 0; i < described->info.segment_count; i++) {
        rt_segment segment = rt_described_segment(described, i);
        put(out, "  subgraph cluster%zu {\n    label=\"segment %zu: %s\";\n", i, i,
            segment.exec ? "native" : "host");
        put_range(&whole, segment.first, segment.end, 0);
        put(out, "  }\n");
    }
    put_edges(&whole);
    put(out, "}\n");
    free(critical_next);
    return RT_OK;
}

static infiniStatus_t export_dot(rt_recording *recording, char *text, size_t capacity,
                                 size_t *length) {
    RT_REQUIRE_POINTER(length);
    RT_REQUIRE(text || !capacity, INFINI_STATUS_NULL_POINTER, "`text` is NULL");
    writer out = {.text = text, .capacity = capacity};
    rt_description described;
    rt_describe(recording, &described);
    infiniStatus_t status = draw(&described, &out);
    rt_description_end(&described);
    *length = out.length;
    return status;
}

infiniStatus_t infinirtRecordingExportDot(infinirtRecording_t recording, char *text,
                                          size_t capacity, size_t *length) {
    RT_ENTRY(RT_WITH_HANDLE(rt_recording, found, recording, RT_HANDLE_RECORDING,
                            export_dot(found, text, capacity, length)));
}
