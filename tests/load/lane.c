/* What a lane does with streams, events and memory, and how it is checked. */
#include "load/lane.h"

#include <sched.h>

#include "support/testing.h"

void discard(object_kind kind, void *object) {
    static _Atomic(void *) left[OBJECT_KINDS];
    static infiniStatus_t (*const destroy[])(void *) = {[STREAM] = infinirtStreamDestroy,
                                                        [EVENT] = infinirtEventDestroy,
                                                        [GRAPH] = infinirtGraphDestroy,
                                                        [EXEC] = infinirtGraphExecDestroy};
    void *earlier = atomic_exchange(&left[kind], object);
    if (earlier) {
        assert_ok(kind == RECORDING ? infinirtRecordingDestroy(earlier) : destroy[kind](earlier));
    }
}

static infinirtEvent_t mark(lane *self, infinirtStream_t stream) {
    infinirtEvent_t event = NULL;
    assert_ok(infinirtEventCreateWithFlags(&event, pick(self, 4)));
    assert_ok(infinirtEventRecord(event, stream));
    return event;
}

void order_streams(lane *self, infinirtStream_t earlier, infinirtStream_t later) {
    infinirtEvent_t event = mark(self, earlier);
    assert_ok(infinirtStreamWaitEvent(later, event));
    discard(EVENT, event);
}

static void change_stream(lane *self) {
    infinirtStream_t old = self->stream;
    self->is_non_blocking = pick(self, 4);
    assert_ok(infinirtStreamCreateWithFlags(
        &self->stream, self->is_non_blocking ? INFINIRT_STREAM_NON_BLOCKING : 0));
    if (old) {
        order_streams(self, old, self->stream);
        discard(STREAM, old);
    }
}

static void upload(lane *self, unsigned slot) {
    uint32_t *words = self->model.slots[slot]; /* pageable, and changed again right afterwards */
    for (size_t i = 0; i < WORDS; i++) {
        words[i] = pick(self, UINT32_MAX);
    }
    assert_ok(
        infinirtMemcpyAsync(self->slots[slot], words, BYTES, INFINIRT_MEMCPY_H2D, self->stream));
}

static void upload_any(lane *self) { upload(self, pick(self, SLOTS)); }

static void free_slot(lane *self, unsigned slot) {
    void *memory = self->slots[slot];
    assert_ok(self->is_pooled[slot] ? infinirtFreeAsync(memory, self->stream)
                                    : infinirtFree(memory));
    for (unsigned i = 0; i < GRAPHS; i++) {
        self->graphs[i].freed_slots |= 1U << slot;
    }
}

static void fill_slot(lane *self, unsigned slot) {
    size_t size = BYTES + pick(self, 1U << pick(self, 19));
    self->is_pooled[slot] = pick(self, 8);
    assert_ok(self->is_pooled[slot] ? infinirtMallocAsync(&self->slots[slot], size, self->stream)
                                    : infinirtMalloc(&self->slots[slot], size));
    upload(self, slot);
}

static void reallocate(lane *self) {
    unsigned slot = pick(self, SLOTS);
    free_slot(self, slot);
    fill_slot(self, slot);
}

static void launch(lane *self) {
    step what = step_pick(self);
    step_launch(self, &what, self->stream);
    step_model(self, &what, 0, 0);
}

static void wait_somehow(lane *self) {
    unsigned how = pick(self, 4);
    infinirtEvent_t event = how < 2 ? mark(self, self->stream) : NULL;
    infinirtEventStatus_t status = INFINIRT_EVENT_NOT_READY;
    if (how % 2) {
        assert_ok(event ? infinirtEventSynchronize(event)
                        : infinirtStreamSynchronize(self->stream));
        status = INFINIRT_EVENT_COMPLETE;
    }
    for (; status != INFINIRT_EVENT_COMPLETE; sched_yield()) {
        assert_ok(event ? infinirtEventQuery(event, &status)
                        : infinirtStreamQuery(self->stream, &status));
    }
    discard(EVENT, event);
}

void lane_check(lane *self) {
    infinirtCopy_t copies[SLOTS];
    for (size_t slot = 0; slot < SLOTS; slot++) {
        copies[slot] = (infinirtCopy_t){self->readback + slot * WORDS, self->slots[slot], BYTES};
    }
    assert_ok(infinirtMemcpyBatchAsync(copies, SLOTS, INFINIRT_MEMCPY_D2H, self->stream));
    wait_somehow(self);
    assert_memory_equal(self->readback, self->model.slots, sizeof self->model.slots);
    assert_int_equal(self->host_calls, self->model.host_calls);
}

static void check_by_blocking_copy(lane *self) {
    unsigned slot = pick(self, SLOTS);
    uint32_t words[WORDS];
    wait_somehow(self);
    assert_ok(infinirtMemcpy(words, self->slots[slot], BYTES, INFINIRT_MEMCPY_D2H));
    assert_memory_equal(words, self->model.slots[slot], BYTES);
}

static infiniStatus_t refuse(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers;
    (void)args;
    (void)stream;
    return INFINI_STATUS_BAD_TENSOR_SHAPE;
}

static void fail_an_operation(lane *self) {
    infinirtOp_t op = {.name = "doomed", .run = refuse};
    infiniStatus_t status = infinirtLaunchOp(&op, NULL, 0, NULL, 0, self->stream);
    if (status == INFINI_STATUS_SUCCESS) {
        step skipped = step_pick(self);
        step_launch(self, &skipped, self->stream);
        status = infinirtStreamSynchronize(self->stream);
    }
    assert_fails(status, INFINI_STATUS_BAD_TENSOR_SHAPE, "doomed");
}

/* It may hear of another lane's failure, which that lane must still find on its stream. */
static void wait_for_device(lane *self) {
    infiniStatus_t status = infinirtDeviceSynchronize();
    if (status == INFINI_STATUS_SUCCESS) {
        assert_int_equal(self->host_calls, self->model.host_calls);
    } else if (testing_cpu()) {
        assert_fails(status, INFINI_STATUS_BAD_TENSOR_SHAPE, "doomed");
    } else {
        assert_fails(status, INFINI_STATUS_INVALID_STATE, "capture");
    }
}

static void synchronize_device(lane *self) { neighbour_permitting(wait_for_device, self); }

void lane_run_pipeline(lane *self, unsigned steps) {
    infinirtEvent_t older = NULL, newer = NULL;
    while (steps--) {
        launch(self);
        graph_record(self);
        graph_run(self);
        infinirtEvent_t oldest = older;
        older = newer;
        newer = mark(self, self->stream);
        if (oldest) {
            assert_ok(infinirtEventSynchronize(oldest));
            discard(EVENT, oldest);
        }
    }
    discard(EVENT, older);
    discard(EVENT, newer);
}

static void run_short_pipeline(lane *self) { lane_run_pipeline(self, 5); }

static void trim(lane *self) { assert_ok(infinirtMemPoolTrim(pick(self, 1 << 22))); }

void lane_act(lane *self) {
    static const struct {
        void (*act)(lane *self);
        unsigned percent;
    } actions[] = {{launch, 33},
                   {run_short_pipeline, 1},
                   {graph_run, 24},
                   {graph_record, 7},
                   {graph_prepare, 5},
                   {graph_capture, 3},
                   {upload_any, 4},
                   {reallocate, 4},
                   {change_stream, 6},
                   {lane_check, 8},
                   {check_by_blocking_copy, 2},
                   {fail_an_operation, 1},
                   {synchronize_device, 1},
                   {trim, 1}};
    size_t chosen = 0;
    for (unsigned roll = pick(self, 100); roll >= actions[chosen].percent; chosen++) {
        roll -= actions[chosen].percent;
    }
    actions[chosen].act(self);
}

lane *lane_open(uint64_t seed, infinirtKernel_t kernel) {
    lane *self = calloc(1, sizeof *self);
    if (!self) {
        abort();
    }
    self->random = seed * 0x9e3779b97f4a7c15U;
    self->kernel = kernel;
    change_stream(self);
    assert_ok(infinirtMallocHost((void **)&self->readback, sizeof self->model.slots));
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        fill_slot(self, slot);
    }
    return self;
}

void lane_close(lane *self) {
    lane_check(self);
    for (unsigned i = 0; i < GRAPHS; i++) {
        graph_drop(&self->graphs[i]);
    }
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        free_slot(self, slot);
    }
    assert_ok(infinirtFreeHost(self->readback));
    discard(STREAM, self->stream);
    free(self);
}
