/* Single pieces of work, and what each does to the model. */
#include "load/lane.h"
#include "support/testing.h"

enum { SHARED_A = 3, SHARED_B = 1 };

static infinirtRecording_t shared;
static char *shared_buffers;

void shared_recording_open(infinirtKernel_t kernel) {
    infinirtStream_t stream = NULL;
    void *temp = NULL;
    assert_ok(infinirtStreamCreate(&stream));
    assert_ok(infinirtMalloc((void **)&shared_buffers, (size_t)2 * BYTES));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, BYTES, stream));
    assert_ok(axpb_launch_op((axpb){kernel, SHARED_A, SHARED_B}, INFINIRT_OP_CAPTURABLE, temp,
                             shared_buffers + BYTES, stream));
    assert_ok(infinirtMemcpyAsync(shared_buffers, temp, BYTES, INFINIRT_MEMCPY_D2D, stream));
    assert_ok(infinirtRecordEnd(stream, &shared));
    assert_ok(infinirtRecordingPrepare(shared, INFINIRT_PREPARE_PATCH, stream));
    assert_ok(infinirtStreamDestroy(stream));
}

void shared_recording_close(void) {
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtRecordingDestroy(shared));
    assert_ok(infinirtFree(shared_buffers));
    shared = NULL;
}

static infiniStatus_t replay_shared(void *const *buffers, const void *args,
                                    infinirtStream_t stream) {
    (void)args;
    const infinirtBinding_t bindings[] = {{shared_buffers, BYTES, buffers[0]},
                                          {shared_buffers + BYTES, BYTES, buffers[1]}};
    return infinirtReplayWith(shared, bindings, 2, stream);
}

static void launch_nested(const step *what, void *dst, void *src, infinirtStream_t stream) {
    const infinirtOp_t op = {"nested", replay_shared, NULL, what->flags};
    const infinirtBuffer_t buffers[] = {{dst, BYTES, INFINIRT_ACCESS_WRITE},
                                        {src, BYTES, INFINIRT_ACCESS_READ}};
    assert_ok(what->b & 1 ? infinirtLaunchOp(&op, buffers, 2, NULL, 0, stream)
                          : replay_shared((void *[]){dst, src}, NULL, stream));
}

step step_pick(lane *self) {
    step what = {.kind = (step_kind)pick(self, STEP_KINDS)};
    what.kind = what.kind == NESTED && !shared ? COPY : what.kind;
    what.dst = pick(self, SLOTS);
    what.src = (what.dst + 1 + pick(self, SLOTS - 1)) % SLOTS;
    what.a = pick(self, UINT32_MAX) | 1;
    what.b = pick(self, UINT32_MAX);
    what.flags = pick(self, 4);
    return what;
}

static void count_host_call(void *self) { ((lane *)self)->host_calls++; }

void step_launch(lane *self, const step *what, infinirtStream_t stream) {
    void *dst = self->slots[what->dst];
    void *src = self->slots[what->src];
    axpb how = {self->kernel, what->a, what->b};
    void *scratch = NULL;
    switch (what->kind) {
    case FILL:
        assert_ok(infinirtMemsetAsync(dst, (int)(what->b & 0xff), 1 + what->a % BYTES, stream));
        break;
    case COPY:
        assert_ok(infinirtMemcpyAsync(dst, src, BYTES, INFINIRT_MEMCPY_D2D, stream));
        break;
    case KERNEL:
        assert_ok(axpb_launch(how, dst, src, stream));
        break;
    case OPERATION:
        assert_ok(axpb_launch_op(how, what->flags, dst, src, stream));
        break;
    case VIA_SCRATCH:
        assert_ok((what->b & 1 ? infinirtMallocTemp
                               : infinirtMallocAsync)(&scratch, BYTES << what->a % 7, stream));
        assert_ok(infinirtMemcpyAsync(scratch, src, BYTES, INFINIRT_MEMCPY_D2D, stream));
        assert_ok(axpb_launch_op(how, what->flags, dst, scratch, stream));
        assert_ok(infinirtFreeAsync(scratch, stream));
        break;
    case NESTED:
        launch_nested(what, dst, src, stream);
        break;
    default:
        assert_ok(infinirtLaunchHostFunc(count_host_call, self, stream));
    }
}

void step_model(lane *self, const step *what, unsigned from, unsigned to) {
    bool declares = what->kind != KERNEL;
    uint32_t *dst = self->model.slots[declares && what->dst == from ? to : what->dst];
    const uint32_t *src = self->model.slots[declares && what->src == from ? to : what->src];
    if (what->kind == HOST_FUNCTION) {
        self->model.host_calls++;
    } else if (what->kind == FILL) {
        memset(dst, (int)(what->b & 0xff), 1 + what->a % BYTES);
    } else if (what->kind == COPY) {
        memcpy(dst, src, BYTES);
    } else {
        for (size_t i = 0; i < WORDS; i++) {
            dst[i] =
                what->kind == NESTED ? SHARED_A * src[i] + SHARED_B : what->a * src[i] + what->b;
        }
    }
}
