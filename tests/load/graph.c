/* Making, changing and running a lane's recordings and captured graphs. */
#include "load/lane.h"
#include "support/testing.h"

void graph_drop(graph *which) {
    if (which->recording) {
        discard(RECORDING, which->recording);
    }
    if (which->exec) {
        discard(EXEC, which->exec);
    }
    *which = (graph){0};
}

static graph pick_steps(lane *self) {
    graph made = {.step_count = pick(self, MOST_STEPS + 1)};
    for (unsigned i = 0; i < made.step_count; i++) {
        made.steps[i] = step_pick(self);
    }
    return made;
}

void graph_record(lane *self) {
    graph *old = &self->graphs[pick(self, GRAPHS)];
    bool updates = old->recording && pick(self, 2);
    graph made = pick_steps(self);
    if (updates && pick(self, 2)) { /* new scalars alone, which can be updated in place */
        made = *old;
        made.freed_slots = 0;
        for (unsigned i = 0; i < made.step_count; i++) {
            made.steps[i].b += 2;
        }
    }
    assert_ok(infinirtRecordBegin(self->stream));
    for (unsigned i = 0; i < made.step_count; i++) {
        step_launch(self, &made.steps[i], self->stream);
    }
    if (!pick(self, 8)) {
        assert_ok(infinirtRecordAbort(self->stream));
        return;
    }
    if (updates) {
        made.recording = old->recording;
        assert_ok(infinirtRecordUpdate(self->stream, made.recording));
    } else {
        graph_drop(old);
        assert_ok(infinirtRecordEnd(self->stream, &made.recording));
    }
    *old = made;
}

void graph_capture(lane *self) {
    if (!self->is_non_blocking) {
        return;
    }
    graph made = pick_steps(self);
    infinirtStream_t side = NULL;
    assert_ok(infinirtStreamCreateWithFlags(&side, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(infinirtStreamBeginCapture(self->stream, INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (unsigned i = 0; i < made.step_count; i++) {
        made.steps[i].flags |= INFINIRT_OP_CAPTURABLE;
        if (pick(self, 4)) {
            step_launch(self, &made.steps[i], self->stream);
        } else {
            order_streams(self, self->stream, side);
            step_launch(self, &made.steps[i], side);
            order_streams(self, side, self->stream);
        }
    }
    infinirtGraph_t captured = NULL;
    assert_ok(infinirtStreamEndCapture(self->stream, &captured));
    assert_ok(infinirtGraphInstantiate(&made.exec, captured, NULL, NULL, 0));
    discard(GRAPH, captured);
    discard(STREAM, side);
    graph *old = &self->graphs[pick(self, GRAPHS)];
    graph_drop(old);
    *old = made;
}

/* A mask of the slots that its bare kernels use, or else of those that its other steps declare. */
static unsigned slots_used(const graph *which, bool by_kernels) {
    unsigned mask = 0;
    for (const step *what = which->steps; what < which->steps + which->step_count; what++) {
        if (what->kind != HOST_FUNCTION && (what->kind == KERNEL) == by_kernels) {
            mask |= 1U << what->dst | (what->kind == FILL ? 0 : 1U << what->src);
        }
    }
    return mask;
}

void graph_prepare(lane *self) {
    const graph *which = &self->graphs[pick(self, GRAPHS)];
    if (which->recording && !which->freed_slots) {
        assert_ok(infinirtRecordingPrepare(which->recording, 0, self->stream));
    }
}

static infiniStatus_t run_plainly(const lane *self, const graph *which) {
    return which->exec ? infinirtGraphLaunch(which->exec, self->stream)
                       : infinirtReplay(which->recording, self->stream);
}

void graph_run(lane *self) {
    graph *which = &self->graphs[pick(self, GRAPHS)];
    unsigned declared = slots_used(which, false);
    if (which->freed_slots & declared) {
        assert_fails(run_plainly(self, which), INFINI_STATUS_STALE_MEMORY, "freed");
    }
    if (which->freed_slots & (declared | slots_used(which, true))) {
        graph_drop(which);
    }
    if (!which->exec && !which->recording) {
        return;
    }
    unsigned from = pick(self, SLOTS);
    unsigned to = pick(self, SLOTS);
    if (which->recording && declared >> from & 1 && !(declared >> to & 1)) {
        infinirtBinding_t binding = {self->slots[from], BYTES, self->slots[to]};
        assert_ok(infinirtReplayWith(which->recording, &binding, 1, self->stream));
    } else {
        assert_ok(run_plainly(self, which));
        to = from;
    }
    for (unsigned i = 0; i < which->step_count; i++) {
        step_model(self, &which->steps[i], from, to);
    }
}
