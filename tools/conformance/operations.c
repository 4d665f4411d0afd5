/* Operations for the bridge's cases, made of copies and fills. */
#include "case.h"

enum { READ_WRITE = INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE };

typedef struct {
    infinirtOpFn_t body;
    size_t size;
    int value;
    const atomic_bool *armed;
    bool released;
} op_args;

atomic_int op_launches, op_runs, op_releases;

bool all_ops_released(void) {
    int releases = op_releases;
    EXPECT(releases <= op_launches);
    return releases == op_launches;
}

static infiniStatus_t run(void *const *buffers, const void *args, infinirtStream_t stream) {
    const op_args *op = args;
    EXPECT_EQ((uintptr_t)args % 16, 0);
    EXPECT(!op->released);
    ++op_runs;
    return op->body(buffers, args, stream);
}

static void release(void *args) {
    op_args *op = args;
    EXPECT(!op->released);
    op->released = true;
    ++op_releases;
}

/* Spoils what it passed, all of which the library must have copied. */
static infiniStatus_t launch(const char *name, uint32_t flags, infinirtBuffer_t *buffers,
                             size_t buffer_count, op_args args, infinirtStream_t stream) {
    char name_copy[32] = "";
    strncpy(name_copy, name, sizeof name_copy - 1);
    infinirtOp_t op = {name_copy, run, release, flags};
    infiniStatus_t status =
        infinirtLaunchOp(&op, buffers, buffer_count, &args, sizeof args, stream);
    op_launches += status == INFINI_STATUS_SUCCESS;
    explicit_bzero(name_copy, sizeof name_copy);
    explicit_bzero(&op, sizeof op);
    explicit_bzero(buffers, buffer_count * sizeof *buffers);
    explicit_bzero(&args, sizeof args);
    return status;
}

static infiniStatus_t copy(void *const *buffers, const void *args, infinirtStream_t stream) {
    const op_args *op = args;
    return infinirtMemcpyAsync(buffers[0], buffers[1], op->size, INFINIRT_MEMCPY_D2D, stream);
}

infiniStatus_t copy_op(uint32_t flags, void *dst, const void *src, size_t size,
                       infinirtStream_t stream) {
    infinirtBuffer_t buffers[] = {{dst, size, INFINIRT_ACCESS_WRITE},
                                  {(void *)src, size, INFINIRT_ACCESS_READ}};
    return launch("copy_op", flags, buffers, 2, (op_args){copy, .size = size}, stream);
}

static infiniStatus_t fill(void *const *buffers, const void *args, infinirtStream_t stream) {
    const op_args *op = args;
    return infinirtMemsetAsync(buffers[0], op->value, op->size, stream);
}

infiniStatus_t fill_op(uint32_t flags, void *dst, int value, size_t size, infinirtStream_t stream) {
    infinirtBuffer_t buffer = {dst, size, INFINIRT_ACCESS_WRITE};
    return launch("fill_op", flags, &buffer, 1, (op_args){fill, size, .value = value}, stream);
}

static infiniStatus_t count(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)args;
    return advance_counter(buffers[0], stream);
}

infiniStatus_t count_op(uint32_t flags, char *counter, infinirtStream_t stream) {
    return custom_op("count_op", count, flags, counter, COUNTER_BYTES, stream);
}

static infiniStatus_t fail(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)stream;
    return *((const op_args *)args)->armed ? OP_FAILURE : INFINI_STATUS_SUCCESS;
}

infiniStatus_t failing_op(uint32_t flags, void *dst, const atomic_bool *armed,
                          infinirtStream_t stream) {
    infinirtBuffer_t buffer = {dst, BYTES, INFINIRT_ACCESS_WRITE};
    return launch("failing_op", flags, &buffer, 1, (op_args){fail, .armed = armed}, stream);
}

infiniStatus_t custom_op(const char *name, infinirtOpFn_t body, uint32_t flags, void *memory,
                         size_t size, infinirtStream_t stream) {
    infinirtBuffer_t buffer = {memory, size, READ_WRITE};
    return launch(name, flags, &buffer, 1, (op_args){.body = body}, stream);
}

infinirtRecording_t record_count(uint32_t flags, char *counter) {
    OK(infinirtRecordBegin(subject.stream));
    OK(count_op(flags, counter, subject.stream));
    return new_recording(subject.stream);
}

infinirtRecording_t record_copy(void *dst, const void *src) {
    OK(infinirtRecordBegin(subject.stream));
    OK(copy_op(BOTH_PROMISES, dst, src, BYTES, subject.stream));
    return new_recording(subject.stream);
}

infinirtRecordingInfo_t recording_info(infinirtRecording_t recording) {
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    OK(infinirtRecordingGetInfo(recording, &info));
    return info;
}

infinirtOpInfo_t op_info(infinirtRecording_t recording, size_t index) {
    infinirtOpInfo_t info = {.struct_size = sizeof info};
    OK(infinirtRecordingGetOpInfo(recording, index, &info));
    return info;
}

void prepare_for_round(infinirtRecording_t recording, int round) {
    if (round == 1) {
        OK(infinirtRecordingPrepare(recording, 0, subject.stream));
    }
}
