/* The guest's work on our memory, streams and graphs, and our calls on its own. */
#include <stdlib.h>

#include "guest.h"

const guest *current_guest;

infinirtStream_t our_stream(void) {
    infinirtStream_t stream;
    OURS(infinirtStreamCreate(&stream));
    return stream;
}

CUstream driver_stream(void) {
    CUstream stream;
    THEIRS(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static CUstream their_stream(void) {
    return (current_guest->new_stream ? current_guest->new_stream : driver_stream)();
}

static float *their_matrix(void) {
    if (current_guest->new_matrix) {
        return current_guest->new_matrix();
    }
    CUdeviceptr matrix;
    THEIRS(cuMemAlloc(&matrix, BYTES));
    return (float *)matrix;
}

static float *pool_matrix(infinirtStream_t stream) {
    void *matrix;
    OURS(infinirtMallocAsync(&matrix, BYTES, stream));
    return matrix;
}

static float element(size_t i, int seed) { return (float)(1 + (i + (size_t)seed) % 251); }

static float *host_matrix(void) {
    float *matrix = malloc(BYTES);
    if (!matrix) {
        fail("out of host memory");
    }
    return matrix;
}

void fill(float *matrix, int seed, infinirtStream_t stream) {
    float *host = host_matrix();
    for (size_t i = 0; i < COUNT; i++) {
        host[i] = element(i, seed);
    }
    OURS(infinirtMemcpyAsync(matrix, host, BYTES, INFINIRT_MEMCPY_H2D, stream));
    free(host);
}

void expect(const float *matrix, int seed, float factor, infinirtStream_t stream) {
    float *host = host_matrix();
    OURS(infinirtMemcpyAsync(host, matrix, BYTES, INFINIRT_MEMCPY_D2H, stream));
    OURS(infinirtStreamSynchronize(stream));
    for (size_t i = 0; i < COUNT; i++) {
        if (host[i] != factor * element(i, seed)) {
            fail("element %zu is %g, not %g", i, host[i], factor * element(i, seed));
        }
    }
    free(host);
}

static void capture_with_driver(float *out, const float *in, void (*meanwhile)(void)) {
    CUstream stream = driver_stream();
    CUgraph graph;
    CUgraphExec executable;
    THEIRS(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    current_guest->twice(out, in, stream);
    meanwhile();
    THEIRS(cuStreamEndCapture(stream, &graph));
    THEIRS(cuGraphInstantiateWithFlags(&executable, graph, 0));
    THEIRS(cuGraphLaunch(executable, stream));
    THEIRS(cuStreamSynchronize(stream));
    THEIRS(cuGraphExecDestroy(executable));
    THEIRS(cuGraphDestroy(graph));
}

/* The guest's work runs once first, since libraries set themselves up at their first call. Only
 * the driver waits for it, so that no wait of ours tidies up before the capture. */
void capture_survives(void (*meanwhile)(void)) {
    static float *in, *out;
    static CUstream stream;
    static int seed;
    if (!stream) {
        stream = their_stream(), in = their_matrix(), out = their_matrix();
        fill(in, seed, stream);
        current_guest->twice(out, in, stream);
    }
    fill(in, ++seed, stream);
    THEIRS(cuStreamSynchronize(stream));
    (current_guest->capture ? current_guest->capture : capture_with_driver)(out, in, meanwhile);
    expect(out, seed, 2, stream);
}

static void on_pool_blocks(infinirtStream_t stream) {
    for (int seed = 0; seed < 3; seed++) { /* later rounds get the blocks back */
        float *in = pool_matrix(stream), *out = pool_matrix(stream);
        fill(in, seed, stream);
        current_guest->twice(out, in, stream);
        OURS(infinirtFreeAsync(in, stream));
        expect(out, seed, 2, stream);
        OURS(infinirtFreeAsync(out, stream));
    }
}

static void on_our_stream(void) { on_pool_blocks(our_stream()); }
static void on_their_stream(void) { on_pool_blocks(their_stream()); }
static void on_the_default_stream(void) { on_pool_blocks(NULL); }

static void their_memory_across_our_event(void) {
    CUstream theirs = their_stream();
    infinirtStream_t ours = our_stream();
    float *even = their_matrix(), *odd = their_matrix();
    infinirtEvent_t done;
    OURS(infinirtEventCreate(&done));
    fill(even, 1, theirs);
    for (int i = 0; i < 8; i++) {
        current_guest->twice(odd, even, theirs);
        current_guest->twice(even, odd, theirs);
    }
    OURS(infinirtEventRecord(done, theirs));
    OURS(infinirtStreamWaitEvent(ours, done));
    expect(even, 1, 1 << 16, ours);
}

static infiniStatus_t run_twice(void *const *buffers, const void *args __attribute__((unused)),
                                infinirtStream_t stream) {
    current_guest->twice(buffers[0], buffers[1], stream);
    return INFINI_STATUS_SUCCESS;
}

/* A guest may use one handle, workspace or communicator for all its calls. The exclusive name keeps
 * those calls apart and in order, and each is told its stream, so other work may run beside them.
 */
static void launch_twice(void *out, void *in, infinirtStream_t stream) {
    static const infinirtOp_t op = {"twice", run_twice, NULL,
                                    INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT};
    const infinirtBuffer_t buffers[] = {{out, BYTES, INFINIRT_ACCESS_WRITE},
                                        {in, BYTES, INFINIRT_ACCESS_READ},
                                        {(void *)&current_guest, 0, INFINIRT_ACCESS_EXCLUSIVE}};
    OURS(infinirtLaunchOp(&op, buffers, 3, NULL, 0, stream));
}

/* Only the name orders the guest's two calls, and the first runs beside the copy. */
static void on_branches_of_our_recording(void) {
    infinirtStream_t stream = our_stream();
    float *in = pool_matrix(stream), *copy = pool_matrix(stream);
    float *first = pool_matrix(stream), *second = pool_matrix(stream);
    infinirtRecording_t recording;
    OURS(infinirtRecordBegin(stream));
    OURS(infinirtMemcpyAsync(copy, in, BYTES, INFINIRT_MEMCPY_D2D, stream));
    launch_twice(first, in, stream);
    launch_twice(second, copy, stream);
    OURS(infinirtRecordEnd(stream, &recording));
    for (int round = 0; round < 2; round++) {
        fill(in, round, stream);
        OURS(infinirtReplay(recording, stream));
        expect(first, round, 2, stream);
        expect(second, round, 2, stream);
        OURS(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
    }
    OURS(infinirtRecordingDestroy(recording));
}

static void in_our_recording(void) {
    infinirtStream_t stream = our_stream(), theirs = their_stream();
    float *in = their_matrix(), *other = pool_matrix(stream), *out = pool_matrix(stream);
    void *temporary;
    infinirtRecording_t recording;
    OURS(infinirtRecordBegin(stream));
    OURS(infinirtMallocTemp(&temporary, BYTES, stream));
    launch_twice(temporary, in, stream);
    launch_twice(out, temporary, stream);
    OURS(infinirtRecordEnd(stream, &recording));

    /* From the host; as a native graph; and that graph on the guest's stream. */
    for (int round = 0; round < 3; round++) {
        infinirtStream_t on = round == 2 ? theirs : stream;
        if (round == 1) {
            OURS(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream));
        }
        fill(in, round, on);
        OURS(infinirtReplay(recording, on));
        expect(out, round, 4, on);
    }
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    OURS(infinirtRecordingGetInfo(recording, &info));
    if (info.segment_count != 1 || info.native_segment_count != 1) {
        fail("%zu of %zu segments are native", info.native_segment_count, info.segment_count);
    }
    fill(other, 7, stream);
    OURS(infinirtReplayWith(recording, &(infinirtBinding_t){in, BYTES, other}, 1, stream));
    expect(out, 7, 4, stream);
    OURS(infinirtRecordingDestroy(recording));
}

static void in_our_stream_capture(void) {
    infinirtStream_t stream = our_stream();
    on_pool_blocks(stream);
    float *in = pool_matrix(stream), *out = pool_matrix(stream);
    infinirtGraph_t graph;
    infinirtGraphExec_t executable;
    OURS(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    float *middle = pool_matrix(stream);
    current_guest->twice(middle, in, stream);
    current_guest->twice(out, middle, stream);
    OURS(infinirtFreeAsync(middle, stream));
    OURS(infinirtStreamEndCapture(stream, &graph));
    OURS(infinirtGraphInstantiate(&executable, graph, NULL, NULL, 0));
    fill(in, 9, stream);
    OURS(infinirtGraphLaunch(executable, stream));
    expect(out, 9, 4, stream);
    OURS(infinirtGraphExecDestroy(executable));
    OURS(infinirtGraphDestroy(graph));
}

const sharing_case common_cases[] = {
    {"work on pool blocks and our stream", on_our_stream},
    {"work on pool blocks and its own stream", on_their_stream},
    {"work on pool blocks and the default stream", on_the_default_stream},
    {"work on its own memory, across our event", their_memory_across_our_event},
    {"work in our recording", in_our_recording},
    {"work on branches of our recording", on_branches_of_our_recording},
    {"work in our stream capture", in_our_stream_capture},
    {0}};
