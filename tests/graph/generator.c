#include "graph/generator.h"

/* Temporaries are mostly untouched bytes, enough of them for the default limit to matter. */
enum { TEMPS = 6, REGIONS = 2 + TEMPS, TEMP_UNIT = 96 << 10, TEMP_ROUNDING = 512 };

typedef struct {
    program is;
    block *regions[REGIONS]; /* the parameters, then the live temporaries */
    size_t temp_bytes[REGIONS], live, peak;
} generator;

/* ---- Operations. Their buffers are the result, the source, and then a value or a name. ---- */

typedef struct {
    enum { PLAIN, SCALAR, RESHAPING, WORKSPACE, COPY, HANDLE, KINDS } kind;
    uint32_t a, b, count;
    uint32_t *handle;
} op_args;

/* On a device without kernels, something that still depends on all of them. */
static infiniStatus_t mix(uint32_t *dst, const uint32_t *src, uint32_t b, op_args op,
                          infinirtStream_t stream) {
    if (on_cpu || capabilities & INFINIRT_CAP_MODULES) {
        return launch_axpb(dst, src, op.a, b, op.count, stream);
    }
    infiniStatus_t status =
        dst == src ? INFINI_STATUS_SUCCESS
                   : infinirtMemcpyAsync(dst, src, 4 * op.count, INFINIRT_MEMCPY_D2D, stream);
    return status ? status : infinirtMemsetAsync(dst, (int)(op.a + b), op.count ? 1 : 0, stream);
}

static infiniStatus_t mix_twice(uint32_t *dst, uint32_t *between, const uint32_t *src, uint32_t b,
                                op_args op, infinirtStream_t stream) {
    infiniStatus_t status = mix(between, src, b, op, stream);
    return status ? status : mix(dst, between, b, op, stream);
}

static infiniStatus_t run(void *const *buffers, const void *args, infinirtStream_t stream) {
    op_args op = *(const op_args *)args;
    uint32_t *dst = buffers[0], *src = buffers[1];
    const uint32_t b = op.kind == PLAIN || op.kind == HANDLE ? op.b : *(uint32_t *)buffers[2];
    if (op.kind == RESHAPING && b % 8 == 0) {
        return mix_twice(dst, dst, src, b, op, stream);
    }
    if (op.kind == COPY && dst != src) {
        return infinirtMemcpyAsync(dst, src, op.count ? 4 * (1 + b % op.count) : 0,
                                   INFINIRT_MEMCPY_D2D, stream);
    }
    if (op.kind == HANDLE) { /* the result depends on all who had the handle before */
        op.count = op.count > 0;
        return mix_twice(dst, op.handle, op.handle, b, op, stream);
    }
    if (op.kind != WORKSPACE) {
        return mix(dst, src, b, op, stream);
    }
    void *workspace = NULL;
    infiniStatus_t status = infinirtMallocTemp(&workspace, 4 * op.count, stream);
    status = status ? status : mix_twice(dst, workspace, src, b, op, stream);
    infiniStatus_t freed = infinirtFreeAsync(workspace, stream);
    return status ? status : freed;
}

static void launch_op(generator *g, uint32_t flags, uint32_t *dst, uint32_t *src, op_args op) {
    infinirtBuffer_t buffers[] = {{dst, 4 * op.count, WRITE},
                                  {src, 4 * op.count, READ},
                                  {g->is.given.values + op.a / 2 % VALUES, 4, VALUE}};
    if (op.kind == HANDLE) {
        op.handle = g->is.handles + op.a / 2 % HANDLES;
        buffers[2] = (infinirtBuffer_t){op.handle, 0, INFINIRT_ACCESS_EXCLUSIVE};
    } else if (g->is.is_capturable) {
        op.kind = PLAIN;
    }
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){"mix", run, NULL, flags}, buffers,
                               op.kind == PLAIN ? 2 : 3, &op, sizeof op, g->is.stream));
}

/* ---- Programs ---- */

static uint32_t roll(generator *g, uint32_t bound) { return draw(&g->is.seed, bound); }

static block *any_region(generator *g) {
    const uint32_t index = roll(g, REGIONS);
    return g->regions[g->regions[index] ? index : index % 2];
}

static void copy(void *dst, const void *src, size_t size, infinirtStream_t stream) {
    assert_ok(infinirtMemcpyAsync(dst, src, size, INFINIRT_MEMCPY_D2D, stream));
}

static void note_peak(generator *g, size_t more) {
    g->peak = g->live + more > g->peak ? g->live + more : g->peak;
}

static void end_temp(generator *g, size_t index) {
    if (g->regions[index]) {
        uint32_t *kept = g->regions[roll(g, 2)]->data + roll(g, DATA_WORDS - 16);
        launch_op(g, PROMISES, kept, g->regions[index]->data, (op_args){PLAIN, 3, 1, 16, NULL});
        assert_ok(infinirtFreeAsync(g->regions[index], g->is.stream));
        g->regions[index] = NULL;
        g->live -= g->temp_bytes[index];
    }
}

/* One that starts as a fill follows nothing, so only the limit keeps it from being live at once. */
static void replace_temp(generator *g) {
    const size_t index = 2 + roll(g, TEMPS);
    const size_t size = (size_t)TEMP_UNIT * (1 + roll(g, 4)) - (size_t)4096 * g->is.shrink;
    end_temp(g, index);
    assert_ok(infinirtMallocTemp((void **)&g->regions[index], size, g->is.stream));
    g->live += g->temp_bytes[index] = size + TEMP_ROUNDING;
    note_peak(g, 0);
    if (roll(g, 3)) {
        assert_ok(infinirtMemsetAsync(g->regions[index], 7, sizeof(block), g->is.stream));
    } else {
        copy(g->regions[index], g->regions[roll(g, 2)], sizeof(block), g->is.stream);
    }
}

static void launch_work(generator *g) {
    static const uint32_t flags[] = {INFINIRT_OP_CAPTURABLE, 0, INFINIRT_OP_CONCURRENT};
    const uint32_t room = roll(g, 1 + (roll(g, 16) ? 32 : DATA_WORDS));
    const uint32_t count = room - room * g->is.shrink / 4;
    uint32_t *dst = any_region(g)->data + roll(g, DATA_WORDS - room + 1);
    uint32_t *src = any_region(g)->data + roll(g, DATA_WORDS - room + 1);
    const bool overlap = dst < src + room && src < dst + room;
    const uint32_t choice = roll(g, 64), a = roll(g, 1 << 30) | 1;
    const uint32_t kind = roll(g, 2) ? PLAIN : roll(g, g->is.uses_handles ? KINDS : HANDLE);
    if (choice < 4) {
        assert_ok(infinirtMemsetAsync(dst, (int)a, 4 * count, g->is.stream));
    } else if (choice < 10 && !overlap) {
        copy(dst, src, 4 * count, g->is.stream);
    } else {
        launch_op(g, choice > 12 ? PROMISES : flags[g->is.is_capturable ? 0 : choice % 3], dst,
                  overlap ? dst : src, (op_args){kind, a, choice, count, NULL});
    }
}

static program inner_program(generator *g) {
    program inner = g->is;
    inner.seed = roll(g, UINT32_MAX);
    inner.depth++;
    return inner;
}

static infinirtRecording_t record(program what, size_t *peak) {
    what.stream = new_stream(0);
    assert_ok(infinirtRecordBegin(what.stream));
    *peak = launch_program(what);
    infinirtRecording_t recording = end_recording(what.stream);
    assert_ok(infinirtStreamDestroy(what.stream));
    return recording;
}

infiniStatus_t replay_bound(infinirtRecording_t recording, parameters recorded, parameters actual,
                            infinirtStream_t stream) {
    infinirtBinding_t bindings[3];
    size_t count = 0;
    for (size_t i = 0; i < 2; i++) {
        bindings[count] = (infinirtBinding_t){recorded.blocks[i], sizeof(block), actual.blocks[i]};
        count += recorded.blocks[i] != actual.blocks[i];
    }
    bindings[count] = (infinirtBinding_t){recorded.values, 4 * VALUES, actual.values};
    return infinirtReplayWith(recording, bindings, count + (recorded.values != actual.values),
                              stream);
}

/* Its parameters may be temporaries of this program. */
static void launch_nested(generator *g) {
    program inner = inner_program(g);
    block *first = any_region(g), *second = any_region(g);
    second = second != first ? second : g->regions[first == g->regions[0]];
    const parameters actual = {{first, second}, g->is.given.values};
    size_t peak = 0;
    if (g->is.stand_ins) {
        inner.given = *g->is.stand_ins;
        inner.given.values = inner.is_capturable ? actual.values : inner.given.values;
        infinirtRecording_t recording = record(inner, &peak);
        assert_ok(replay_bound(recording, inner.given, actual, g->is.stream));
        assert_ok(infinirtRecordingDestroy(recording));
    } else {
        inner.given = actual;
        peak = launch_program(inner);
    }
    note_peak(g, peak);
}

void set_passes(block *first, unsigned depth, uint32_t passes, infinirtStream_t stream) {
    assert_ok(infinirtMemsetAsync(first->counters[depth], 0, sizeof *first->counters, stream));
    assert_ok(infinirtMemsetAsync(first->counters[depth], 1, 4 * passes, stream));
}

static void launch_loop(generator *g) {
    const program body = inner_program(g);
    const uint32_t passes = roll(g, MOST_PASSES + 1), most = roll(g, MOST_PASSES + 2);
    set_passes(g->regions[0], body.depth, passes, g->is.stream);
    if (!g->is.stand_ins) {
        for (uint32_t pass = 0; pass < passes && pass < most; pass++) {
            launch_program(body);
        }
        return;
    }
    size_t peak = 0;
    infinirtRecording_t recording = record(body, &peak);
    assert_ok(
        infinirtReplayWhile(recording, g->regions[0]->counters[body.depth], most, g->is.stream));
    note_peak(g, info_of(recording).temp_bytes + TEMP_ROUNDING);
    assert_ok(infinirtRecordingDestroy(recording));
}

size_t launch_program(program what) {
    generator g = {.is = what, .regions = {what.given.blocks[0], what.given.blocks[1]}};
    /* Check mode wants every binding to match something. */
    launch_op(&g, PROMISES, g.regions[0]->data, g.regions[1]->data, (op_args){SCALAR, 3, 1, 4, 0});
    for (uint32_t left = roll(&g, what.depth ? 12 : 80); left--;) {
        const uint32_t choice = roll(&g, what.depth ? 12 : 40);
        if (choice == 0 && what.depth + 1 < DEPTHS) {
            launch_nested(&g);
        } else if (choice == 1 && what.depth + 1 < DEPTHS && !what.is_capturable) {
            launch_loop(&g);
        } else if (choice % 4 == 2) {
            replace_temp(&g);
        } else {
            launch_work(&g);
        }
    }
    for (size_t i = 2; i < REGIONS; i++) {
        end_temp(&g, i);
    }
    uint32_t *counter = g.regions[0]->counters[what.depth];
    copy(counter + MOST_PASSES + 1, counter + 1, 4 * MOST_PASSES, what.stream);
    copy(counter, counter + MOST_PASSES + 1, 4 * MOST_PASSES, what.stream);
    return g.peak;
}
