/* Each kind of work in each way that it can be submitted, and from several threads at once. Times
 * are for one piece of work. */
#include <pthread.h>

#include "contenders.h"

enum { BATCH = 1000, MAX_SUBMITTERS = 8 };

typedef struct submitter {
    void (*launch)(const struct submitter *self);
    infinirtStream_t stream;
    infinirtKernel_t kernel;
    char *memory;
    infinirtRecording_t recording;
    infinirtGraphExec_t exec;
    size_t repetitions;
} submitter;

static infiniStatus_t run_empty(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    return INFINI_STATUS_SUCCESS;
}

static void launch_operation(const submitter *self) {
    static const infinirtOp_t op = {"empty", run_empty, NULL, INFINIRT_OP_CAPTURABLE};
    const infinirtBuffer_t buffers[] = {{self->memory, 64, INFINIRT_ACCESS_WRITE},
                                        {self->memory + 64, 64, INFINIRT_ACCESS_READ}};
    BENCH_OK(infinirtLaunchOp(&op, buffers, 2, self, 16, self->stream));
}

static void launch_kernel(const submitter *self) {
    static const infinirtLaunchConfig_t config = {.grid = {16}};
    BENCH_OK(infinirtLaunchKernel(self->kernel, &config, self, 16, self->stream));
}

static void call_empty(void *user) { (void)user; }

static void launch_host_function(const submitter *self) {
    BENCH_OK(infinirtLaunchHostFunc(call_empty, NULL, self->stream));
}

static void launch_copy(const submitter *self) {
    BENCH_OK(infinirtMemcpyAsync(self->memory, self->memory + 64, 64, INFINIRT_MEMCPY_D2D,
                                 self->stream));
}

static void launch_fill(const submitter *self) {
    BENCH_OK(infinirtMemsetAsync(self->memory, 0, 64, self->stream));
}

static void launch_batch(const submitter *self) {
    for (size_t i = 0; i < BATCH; i++) {
        self->launch(self);
    }
}

static void run_eagerly(void *state, size_t repetitions) {
    const submitter *self = state;
    for (size_t i = 0; i < repetitions; i++) {
        launch_batch(self);
        BENCH_OK(infinirtStreamSynchronize(self->stream));
    }
}

static void run_recording(void *state, size_t repetitions) {
    submitter *self = state;
    for (size_t i = 0; i < repetitions; i++) {
        if (self->recording) {
            BENCH_OK(infinirtRecordingDestroy(self->recording));
        }
        BENCH_OK(infinirtRecordBegin(self->stream));
        launch_batch(self);
        BENCH_OK(infinirtRecordEnd(self->stream, &self->recording));
    }
}

static void run_replay(void *state, size_t repetitions) {
    submitter *self = state;
    run_recording(self, !self->recording);
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtReplay(self->recording, self->stream));
        BENCH_OK(infinirtStreamSynchronize(self->stream));
    }
}

static void run_capture(void *state, size_t repetitions) {
    submitter *self = state;
    for (size_t i = 0; i < repetitions; i++) {
        if (self->exec) {
            BENCH_OK(infinirtGraphExecDestroy(self->exec));
        }
        infinirtGraph_t graph;
        BENCH_OK(infinirtStreamBeginCapture(self->stream, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
        launch_batch(self);
        BENCH_OK(infinirtStreamEndCapture(self->stream, &graph));
        BENCH_OK(infinirtGraphInstantiate(&self->exec, graph, NULL, NULL, 0));
        BENCH_OK(infinirtGraphDestroy(graph));
    }
}

static void run_graph(void *state, size_t repetitions) {
    submitter *self = state;
    run_capture(self, !self->exec);
    for (size_t i = 0; i < repetitions; i++) {
        BENCH_OK(infinirtGraphLaunch(self->exec, self->stream));
        BENCH_OK(infinirtStreamSynchronize(self->stream));
    }
}

static submitter make_submitter(void (*launch)(const submitter *), infinirtStream_t stream) {
    submitter made = {.launch = launch, .stream = stream, .kernel = bench_make_empty_kernel()};
    BENCH_OK(infinirtMalloc((void **)&made.memory, 256));
    return made;
}

static void measure(const char *name, size_t per, void (*run)(void *, size_t), void *state) {
    bench_compare(&(bench_row){.name = name, .per = (double)per},
                  &(bench_side){"infinirt", run, state, NULL}, 1);
}

BENCH_GROUP(sweep_modes) {
    static const struct {
        const char *name;
        void (*launch)(const submitter *);
    } kinds[] = {{"operation", launch_operation},
                 {"kernel", launch_kernel},
                 {"host function", launch_host_function},
                 {"copy", launch_copy},
                 {"fill", launch_fill}};
    static const struct {
        const char *name;
        bool non_blocking;
        void (*run)(void *, size_t);
    } modes[] = {{"in place", false, run_eagerly},    {"queued", true, run_eagerly},
                 {"recording", false, run_recording}, {"replayed", false, run_replay},
                 {"capturing", true, run_capture},    {"in a launched graph", true, run_graph}};
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        for (size_t mode = 0; mode < sizeof modes / sizeof *modes; mode++) {
            submitter one =
                make_submitter(kinds[kind].launch, bench_make_stream(modes[mode].non_blocking));
            measure(bench_name("%s, %s", kinds[kind].name, modes[mode].name), BATCH,
                    modes[mode].run, &one);
        }
    }
}

typedef struct {
    infinirtKernel_t kernel;
    bench_loop loop;
    size_t batch;
    infinirtStream_t stream;
} kernel_batch;

static void run_kernel_batch(void *state, size_t repetitions) {
    const kernel_batch *self = state;
    const infinirtLaunchConfig_t config = {.grid = {(uint32_t)self->loop.blocks}};
    for (size_t i = 1; i <= repetitions * self->batch; i++) {
        BENCH_OK(infinirtLaunchKernel(self->kernel, &config, &self->loop.args,
                                      sizeof self->loop.args, self->stream));
        if (i % self->batch == 0) {
            BENCH_OK(infinirtStreamSynchronize(self->stream));
        }
    }
}

/* What a queue costs kernels that use every thread. */
BENCH_GROUP(sweep_queued) {
    for (unsigned work_us = 4; work_us <= 400; work_us *= 10) {
        for (size_t batch = 1; batch <= 400; batch *= 20) {
            kernel_batch in_place = {
                NULL, bench_make_loop(work_us * 1e3, 32 * bench_threads(), false), batch, NULL};
            BENCH_OK(infinirtKernelCreateCpu(&in_place.kernel, "loop", bench_kernel));
            kernel_batch queued = in_place;
            queued.stream = bench_make_stream(true);
            bench_compare(&(bench_row){.name = bench_name("%u us kernels, %zu to a synchronisation",
                                                          work_us, batch),
                                       .per = (double)batch,
                                       .no_pause = true},
                          (bench_side[]){{"infinirt", run_kernel_batch, &queued, NULL},
                                         {"in place", run_kernel_batch, &in_place, NULL}},
                          2);
        }
    }
}

typedef struct {
    submitter members[MAX_SUBMITTERS];
    size_t count;
} team;

static void *run_member(void *member) {
    run_eagerly(member, ((submitter *)member)->repetitions);
    return NULL;
}

enum { BATCHES_PER_THREAD = 200 }; /* so that starting the thread does not show */

static void run_team(void *state, size_t repetitions) {
    team *self = state;
    pthread_t threads[MAX_SUBMITTERS];
    const size_t count = self->count;
    for (size_t i = 0; i < count; i++) {
        self->members[i].repetitions = repetitions * BATCHES_PER_THREAD;
        if (pthread_create(&threads[i], NULL, run_member, &self->members[i]) != 0) {
            bench_fail("cannot start a thread");
        }
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
}

BENCH_GROUP(sweep_threads) {
    enum { IN_PLACE, OWN_QUEUES, ONE_QUEUE, LAYOUTS };
    static const char *const names[] = {"in place", "on a stream each", "on one stream"};
    for (int layout = 0; layout < LAYOUTS; layout++) {
        for (size_t count = 1; count <= MAX_SUBMITTERS; count *= 2) {
            team made = {.count = count};
            for (size_t i = 0; i < count; i++) {
                made.members[i] =
                    make_submitter(launch_kernel, i && layout == ONE_QUEUE
                                                      ? made.members[0].stream
                                                      : bench_make_stream(layout != IN_PLACE));
            }
            measure(bench_name("kernels %s, submitters: %zu", names[layout], count),
                    count * BATCHES_PER_THREAD * BATCH, run_team, &made);
        }
    }
}
