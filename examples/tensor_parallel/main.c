/* A tensor-parallel MLP block, x += down(relu(up(x))), recorded once and replayed on every rank.
 * Each rank holds a slice of the hidden units, and the all-reduce is an operation of the recording.
 * There are two sequences, so that one can compute while the other waits for its all-reduce.
 *
 *     mpirun -n 2 tensor_parallel */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <infini/rt.h>
#include <mpi.h>

enum { WIDTH = 64, HIDDEN = 250, LAYERS = 3, STEPS = 10, SEQUENCES = 2 };
enum { VALUES = SEQUENCES * WIDTH };
enum { READ = INFINIRT_ACCESS_READ, WRITE = INFINIRT_ACCESS_WRITE };

/* A rank that stopped alone would leave the others waiting in the all-reduce. */
static void check(infiniStatus_t status) {
    if (status != INFINI_STATUS_SUCCESS) {
        fprintf(stderr, "%s\n", infinirtGetLastErrorMessage());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

typedef struct {
    int rows, columns;
    bool relu;
} linear_args;

static infiniStatus_t run_linear(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)stream;
    const linear_args *shape = args;
    const float *weights = buffers[0], *in = buffers[1];
    float *out = buffers[2];
    for (int row = 0; row < shape->rows; ++row) {
        float sum = 0;
        for (int column = 0; column < shape->columns; ++column) {
            sum += weights[row * shape->columns + column] * in[column];
        }
        out[row] = shape->relu && sum < 0 ? 0 : sum;
    }
    return INFINI_STATUS_SUCCESS;
}

static void linear(linear_args shape, float *weights, void *in, void *out,
                   infinirtStream_t stream) {
    static const infinirtOp_t op = {.name = "linear",
                                    .run = run_linear,
                                    .flags = INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT};
    const infinirtBuffer_t buffers[] = {{weights, sizeof(float) * shape.rows * shape.columns, READ},
                                        {in, sizeof(float) * shape.columns, READ},
                                        {out, sizeof(float) * shape.rows, WRITE}};
    check(infinirtLaunchOp(&op, buffers, 3, &shape, sizeof shape, stream));
}

static infiniStatus_t run_add_over_ranks(void *const *buffers, const void *args,
                                         infinirtStream_t stream) {
    (void)stream;
    float *partial = buffers[0], *x = buffers[1];
    if (MPI_Allreduce(MPI_IN_PLACE, partial, WIDTH, MPI_FLOAT, MPI_SUM, *(const MPI_Comm *)args)) {
        infinirtSetLastErrorMessage("MPI_Allreduce failed");
        return INFINI_STATUS_INTERNAL_ERROR;
    }
    for (int i = 0; i < WIDTH; ++i) {
        x[i] += partial[i];
    }
    return INFINI_STATUS_SUCCESS;
}

/* Its exclusive name keeps the collectives in the recorded order, so the ranks' calls line up, and
 * keeps two threads from calling MPI at once. Other work may run beside it. The name stands for all
 * of MPI, because MPI_THREAD_SERIALIZED allows only one call at a time on any communicator. */
static void add_over_ranks(void *partial, float *x, MPI_Comm ranks, infinirtStream_t stream) {
    static char mpi;
    static const infinirtOp_t op = {
        .name = "all_reduce", .run = run_add_over_ranks, .flags = INFINIRT_OP_CONCURRENT};
    const infinirtBuffer_t buffers[] = {{partial, sizeof(float) * WIDTH, READ | WRITE},
                                        {x, sizeof(float) * WIDTH, READ | WRITE},
                                        {&mpi, 0, INFINIRT_ACCESS_EXCLUSIVE}};
    check(infinirtLaunchOp(&op, buffers, 3, &ranks, sizeof ranks, stream));
}

/* The same on every rank, however the hidden units are split. */
static float weight(int matrix, int unit, int column) {
    return sinf((float)((matrix + 1) * 977 + unit * unit + column * (unit + 3))) / 32;
}

/* Applies the model STEPS times to `x`, split over `ranks`. */
static void run_model(MPI_Comm ranks, float *x) {
    int rank, size;
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &size);
    const int first = HIDDEN * rank / size, units = HIDDEN * (rank + 1) / size - first;

    infinirtStream_t stream;
    float *weights;
    check(infinirtStreamCreate(&stream));
    check(infinirtMalloc((void **)&weights, sizeof(float) * LAYERS * 2 * units * WIDTH));

    check(infinirtRecordBegin(stream));
    for (int layer = 0; layer < LAYERS; ++layer) {
        float *up = weights + layer * 2 * units * WIDTH, *down = up + units * WIDTH;
        for (int i = 0; i < units * WIDTH; ++i) {
            up[i] = weight(2 * layer, first + i / WIDTH, i % WIDTH);
            down[i] = weight(2 * layer + 1, first + i % units, i / units);
        }
        for (float *row = x; row < x + VALUES; row += WIDTH) {
            void *hidden, *partial;
            check(infinirtMallocTemp(&hidden, sizeof(float) * units, stream));
            check(infinirtMallocTemp(&partial, sizeof(float) * WIDTH, stream));
            linear((linear_args){units, WIDTH, true}, up, row, hidden, stream);
            linear((linear_args){WIDTH, units, false}, down, hidden, partial, stream);
            add_over_ranks(partial, row, ranks, stream);
            check(infinirtFreeAsync(hidden, stream));
            check(infinirtFreeAsync(partial, stream));
        }
    }
    infinirtRecording_t recording;
    check(infinirtRecordEnd(stream, &recording));

    for (int step = 0; step < STEPS; ++step) {
        check(infinirtReplay(recording, stream));
    }
    check(infinirtStreamSynchronize(stream));
    check(infinirtRecordingDestroy(recording));
    check(infinirtFree(weights));
    check(infinirtStreamDestroy(stream));
}

int main(int argc, char **argv) {
    /* The collectives run one at a time, but not always on this thread. */
    int threading, rank, size;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &threading);
    if (threading < MPI_THREAD_SERIALIZED) {
        fputs("this MPI may be called only from the main thread\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    float input[VALUES], split[VALUES], whole[VALUES];
    for (int i = 0; i < VALUES; ++i) {
        input[i] = split[i] = whole[i] = cosf((float)i);
    }
    run_model(MPI_COMM_WORLD, split);
    run_model(MPI_COMM_SELF, whole);

    /* The sums are taken in another order, so they agree to rounding, not bit for bit. */
    float error = 0, change = 0;
    for (int i = 0; i < VALUES; ++i) {
        error += fabsf(split[i] - whole[i]);
        change += fabsf(whole[i] - input[i]);
    }
    int match = error < 1e-4F * change;
    MPI_Allreduce(MPI_IN_PLACE, &match, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%d ranks %s one process after %d replays (relative difference %.1e)\n", size,
               match ? "match" : "DIFFER from", STEPS, error / change);
    }
    MPI_Finalize();
    return match ? EXIT_SUCCESS : EXIT_FAILURE;
}
