/* The guest is NCCL: one rank in the common cases, and two in its own. */
#include <nccl.h>
#include <pthread.h>
#include <stdlib.h>

#include "guest.h"

static ncclComm_t alone, pair[2];
static ncclRedOp_t doubled_sum;

/* A plain sum over one rank is only a copy, but this one launches a kernel. */
static void open_nccl(void) {
    THEIRS(ncclCommInitAll(&alone, 1, (int[]){0}));
    THEIRS(ncclRedOpCreatePreMulSum(&doubled_sum, &(float){2}, ncclFloat, ncclScalarHostImmediate,
                                    alone));
}

static void close_nccl(void) { THEIRS(ncclCommDestroy(alone)); }

static void twice(float *out, const float *in, CUstream stream) {
    THEIRS(ncclAllReduce(in, out, COUNT, ncclFloat, doubled_sum, alone, stream));
}

static infiniStatus_t run_all_reduce(void *const *buffers, const void *args,
                                     infinirtStream_t stream) {
    THEIRS(ncclAllReduce(buffers[0], buffers[0], COUNT, ncclFloat, ncclSum,
                         *(const ncclComm_t *)args, stream));
    return INFINI_STATUS_SUCCESS;
}

/* The name keeps a rank's collectives in the recorded order, which is the same on every rank. */
static void all_reduce(void *values, ncclComm_t *rank, infinirtStream_t stream) {
    static const infinirtOp_t op = {"all_reduce", run_all_reduce, NULL,
                                    INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT};
    const infinirtBuffer_t buffers[] = {
        {values, BYTES, INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE},
        {rank, 0, INFINIRT_ACCESS_EXCLUSIVE}};
    OURS(infinirtLaunchOp(&op, buffers, 2, rank, sizeof *rank, stream));
}

/* Within a process NCCL may write straight into the other rank's block, and under capture it
 * registers that block. */
static void *run_rank(void *data) {
    ncclComm_t *rank = data;
    OURS(infinirtSetDevice(INFINI_DEVICE_NVIDIA, (int)(rank - pair)));
    infinirtStream_t stream = our_stream();
    float *values;
    OURS(infinirtMallocAsync((void **)&values, BYTES, stream));
    fill(values, 0, stream);
    all_reduce(values, rank, stream);
    expect(values, 0, 2, stream);

    /* These two share no memory, so ranks that swapped them would mix their numbers. */
    float *others;
    OURS(infinirtMallocAsync((void **)&others, BYTES, stream));
    fill(others, 1, stream);
    infinirtRecording_t step;
    OURS(infinirtRecordBegin(stream));
    all_reduce(values, rank, stream);
    all_reduce(others, rank, stream);
    OURS(infinirtRecordEnd(stream, &step));
    OURS(infinirtReplay(step, stream));
    OURS(infinirtRecordingPrepare(step, INFINIRT_PREPARE_STRICT, stream));
    OURS(infinirtReplay(step, stream));
    OURS(infinirtReplay(step, stream));
    expect(values, 0, 16, stream);
    expect(others, 1, 8, stream);
    /* The communicator waits until every graph that captured it is gone. */
    OURS(infinirtRecordingDestroy(step));
    THEIRS(ncclCommDestroy(*rank));
    return NULL;
}

static void two_ranks(void) {
    need_two_gpus();
    THEIRS(ncclCommInitAll(pair, 2, (int[]){0, 1}));
    pthread_t second;
    THEIRS(pthread_create(&second, NULL, run_rank, &pair[1]));
    run_rank(&pair[0]);
    THEIRS(pthread_join(second, NULL));
}

int main(int argc, char **argv) {
    static const sharing_case own[] = {
        {"two ranks reduce pool blocks, eagerly and by replay, and shut down", two_ranks}, {0}};
    /* Every rank is in this process, so NCCL needs no network. */
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    setenv("NCCL_DEBUG", "WARN", 0);
    return run_cases(
        &(guest){.open = open_nccl, .close = close_nccl, .twice = twice, .own_cases = own},
        argc > 1 ? argv[1] : NULL);
}
