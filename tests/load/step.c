/* Single pieces of work, and what each does to the model. */
#include "load/lane.h"
#include "support/testing.h"

step step_pick(lane *self) {
    step what = {.kind = (step_kind)pick(self, STEP_KINDS)};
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
            dst[i] = what->a * src[i] + what->b;
        }
    }
}
