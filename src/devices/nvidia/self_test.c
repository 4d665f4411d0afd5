/* Tries a patch and a loop when a device opens.
 *
 * The tests keep to a stream that is ordered with no other, and borrow the room of loop states,
 * which nothing uses yet. So they allocate nothing, and wait for nobody else's work. */
#include <string.h>

#include "nvidia.h"

enum { WORDS = 16, WORD = sizeof(uint32_t) };

typedef struct {
    const infinirtPlugin_t *plugin;
    nvidia_device *device;
    CUstream stream;
    CUdeviceptr memory;
    uint32_t words[WORDS]; /* the host's copy of it */
    void *graph, *exec, *part, *loop;
} trial;

#define SLOT(name, ...) self->plugin->name(self->device, __VA_ARGS__)

static CUdeviceptr word(const trial *self, size_t index) { return self->memory + index * WORD; }

static infiniStatus_t copy_words(trial *self, size_t to, size_t from, size_t count) {
    return CALL(cuMemcpyDtoDAsync_v2, word(self, to), word(self, from), count * WORD, self->stream);
}

static infiniStatus_t download(trial *self) {
    TRY(CALL(cuMemcpyDtoHAsync_v2, self->words, self->memory, sizeof self->words, self->stream));
    return CALL(cuStreamSynchronize, self->stream);
}

static infiniStatus_t capture(trial *self, infiniStatus_t (*work)(trial *)) {
    TRY(SLOT(capture_begin, self->stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED));
    infiniStatus_t status = work(self);
    void *graph = NULL;
    TRY(SLOT(capture_end, self->stream, &graph));
    self->graph = graph;
    return status;
}

/* Makes words 0 to 3 {n, 0, n, n in each byte}, and copies word `n` to word 4. */
static infiniStatus_t write_number(trial *self, uint8_t n) {
    TRY(nvidia_arm_loop(self->device, self->stream, word(self, 0), n, n));
    TRY(CALL(cuMemsetD8Async, word(self, 3), n, WORD, self->stream));
    return copy_words(self, 4, n, 1);
}

static infiniStatus_t clear(trial *self) {
    return CALL(cuMemsetD8Async, self->memory, 0, sizeof self->words, self->stream);
}

static infiniStatus_t capture_part(trial *self) {
    TRY(CALL(cuMemsetD8Async, word(self, 4), 0, WORD, self->stream)); /* for the part to follow */
    TRY(SLOT(part_begin, self->stream, &self->part));
    TRY(write_number(self, 2));
    return SLOT(part_end, self->stream, &self->part);
}

/* A launch before the patch must keep the old work, and one after it must have the new. */
static infiniStatus_t try_patch(trial *self, bool *right) {
    static const uint32_t before[] = {2, 0, 2, 0x02020202, 2};
    static const uint32_t after[] = {3, 0, 3, 0x03030303, 0x03030303};
    enum { SAVED = 8 };
    TRY(capture(self, capture_part));
    if (!self->part) {
        return PLUGIN_OK;
    }
    TRY(SLOT(graph_instantiate, self->graph, &self->exec));
    TRY(clear(self));
    TRY(SLOT(exec_launch, self->exec, self->stream));
    TRY(copy_words(self, SAVED, 0, COUNT_OF(before)));
    TRY(SLOT(patch_begin, self->stream, self->exec, self->part));
    infiniStatus_t status = write_number(self, 3);
    TRY(SLOT(patch_end, self->stream, self->exec, self->part, status == PLUGIN_OK));
    TRY(status);
    TRY(SLOT(exec_launch, self->exec, self->stream));
    TRY(download(self));
    *right = memcmp(self->words + SAVED, before, sizeof before) == 0 &&
             memcmp(self->words, after, sizeof after) == 0;
    return PLUGIN_OK;
}

enum { QUEUE_WORDS = 6 };

/* Moves a queue of words one place towards word 0, which is the loop's flag. */
static infiniStatus_t advance_queue(trial *self) {
    for (size_t i = 0; i + 1 < QUEUE_WORDS; ++i) {
        TRY(copy_words(self, i, i + 1, 1));
    }
    return PLUGIN_OK;
}

/* The first launch must end at its limit, and the second at the 0 in the queue. */
static infiniStatus_t try_loop(trial *self, bool *right) {
    static const uint32_t queue[QUEUE_WORDS] = {1, 2, 3, 4, 0, 5};
    const uint32_t *flag = (const uint32_t *)self->memory;
    TRY(capture(self, advance_queue));
    TRY(SLOT(loop_create, self->graph, &self->loop));
    TRY(CALL(cuMemcpyHtoDAsync_v2, self->memory, queue, sizeof queue, self->stream));
    TRY(SLOT(loop_launch, self->loop, self->stream, flag, 2));
    TRY(copy_words(self, QUEUE_WORDS, 0, 1));
    TRY(SLOT(loop_launch, self->loop, self->stream, flag, 9));
    TRY(download(self));
    *right = self->words[QUEUE_WORDS] == 3 && self->words[0] == 0;
    return PLUGIN_OK;
}

static bool passes(trial start, infiniStatus_t (*test)(trial *, bool *right)) {
    trial *self = &start;
    bool right = false;
    if (test(self, &right) != PLUGIN_OK) {
        api.cuStreamSynchronize(self->stream);
    }
    if (self->loop) {
        SLOT(loop_destroy, self->loop);
    }
    if (self->exec) {
        SLOT(exec_destroy, self->exec);
    }
    if (self->part) {
        SLOT(part_destroy, self->part);
    }
    if (self->graph) {
        SLOT(graph_destroy, self->graph);
    }
    return right;
}

uint64_t nvidia_test_graphs(const infinirtPlugin_t *plugin, nvidia_device *device) {
    /* The first state is left for the loop that is tried. */
    trial start = {plugin, device, .memory = device->loop_states + sizeof(loop_state)};
    if (!device->loop_arm_kernel ||
        api.cuStreamCreateWithPriority(&start.stream, CU_STREAM_NON_BLOCKING, 0) != 0) {
        return 0;
    }
    uint64_t passed = 0;
    if (plugin->part_begin && passes(start, try_patch)) {
        passed |= INFINIRT_CAP_GRAPH_PATCH;
    }
    if (plugin->loop_create && device->loop_decide_kernel && passes(start, try_loop)) {
        passed |= INFINIRT_CAP_GRAPH_LOOPS;
    }
    api.cuStreamDestroy_v2(start.stream);
    return passed;
}
