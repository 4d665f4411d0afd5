/* The CPU's schedules, each one forced in turn, and the changes between them. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "graph/plan/dataflow.h"
#include "support/testing.h"

enum { CELLS = 24, REPLAYS = 8 };

/* Not atomic, so that ThreadSanitizer checks the order too. */
static uint64_t cells[CELLS];
static atomic_int off_thread, failing_tag;
static pthread_t replayer;

typedef struct {
    int tag;
    useconds_t pause;
    bool pinned;
} mix_args;

static infiniStatus_t mix(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)stream;
    const mix_args *self = args;
    uint64_t *into = buffers[0];
    const uint64_t value = *into * 3 + *(uint64_t *)buffers[1] * 5 + (uint64_t)self->tag;
    off_thread += self->pinned && !pthread_equal(pthread_self(), replayer);
    if (self->pause) {
        usleep(self->pause);
    }
    *into = value;
    return self->tag == failing_tag ? INFINI_STATUS_BAD_TENSOR_SHAPE : INFINI_STATUS_SUCCESS;
}

static void launch(infinirtOpFn_t run, size_t into, size_t from, mix_args args) {
    const infinirtOp_t op = {"mix", run, NULL, args.pinned ? 0 : INFINIRT_OP_CONCURRENT};
    const infinirtBuffer_t buffers[] = {
        {&cells[into], sizeof *cells, INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE},
        {&cells[from], sizeof *cells, INFINIRT_ACCESS_READ}};
    assert_ok(infinirtLaunchOp(&op, buffers, 2, &args, sizeof args, NULL));
}

static void launch_random(unsigned short program, useconds_t pause) {
    unsigned short seed[3] = {0, 0, program};
    for (int tag = 1; tag <= 120; tag++) {
        size_t into = (size_t)nrand48(seed) % CELLS, from = (size_t)nrand48(seed) % CELLS;
        launch(mix, into, from, (mix_args){tag, tag % 20 ? 0 : pause, nrand48(seed) % 40 == 0});
    }
}

TEST(results_and_threads_are_as_promised) {
    replayer = pthread_self();
    for (unsigned short program = 1; program <= 20; program++) {
        uint64_t expected[CELLS];
        memset(cells, 0, sizeof cells);
        for (int i = 0; i < REPLAYS; i++) {
            launch_random(program, 0);
        }
        memcpy(expected, cells, sizeof cells);
        memset(cells, 0, sizeof cells);

        infinirtRecording_t recording;
        assert_ok(infinirtRecordBegin(NULL));
        launch_random(program, 1);
        assert_ok(infinirtRecordEnd(NULL, &recording));
        for (int i = 0; i < REPLAYS; i++) {
            rt_forced_schedule = program % 4 ? (program + i / 2) % RT_SCHEDULES : RT_SCHEDULES;
            assert_ok(infinirtReplay(recording, NULL));
        }
        assert_memory_equal(cells, expected, sizeof cells);
        assert_ok(infinirtRecordingDestroy(recording));
    }
    assert_int_equal(off_thread, 0);
}

static atomic_int slow_running, overtakes;

static infiniStatus_t run_slowly(void *const *buffers, const void *args, infinirtStream_t stream) {
    slow_running = 1;
    infiniStatus_t status = mix(buffers, args, stream);
    slow_running = 0;
    return status;
}

static infiniStatus_t overtake(void *const *buffers, const void *args, infinirtStream_t stream) {
    overtakes += slow_running;
    return mix(buffers, args, stream);
}

/* The first stage has a slow branch and a quick one; the second depends on the quick one alone. */
static infinirtRecording_t record_uneven_stages(void) {
    infinirtRecording_t recording;
    assert_ok(infinirtRecordBegin(NULL));
    launch(run_slowly, 0, 0, (mix_args){1, 3000, false});
    launch(mix, 1, 1, (mix_args){2, 500, false});
    launch(overtake, 2, 1, (mix_args){3, 2000, false});
    launch(overtake, 3, 1, (mix_args){4, 0, false});
    assert_ok(infinirtRecordEnd(NULL, &recording));
    return recording;
}

TEST(a_branch_need_not_wait_for_the_rest_of_the_stage_before) {
    infinirtRecording_t recording = record_uneven_stages();
    rt_forced_schedule = RT_BY_STAGES;
    assert_ok(infinirtReplay(recording, NULL));
    assert_int_equal(overtakes, 0);
    rt_forced_schedule = RT_BY_DATAFLOW;
    for (int i = 0; i < 1000 && !overtakes; i++) {
        assert_ok(infinirtReplay(recording, NULL));
    }
    assert_int_not_equal(overtakes, 0);
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(a_failure_skips_what_depends_on_it) {
    infinirtRecording_t recording = record_uneven_stages();
    memset(cells, 0, sizeof cells);
    failing_tag = 2;
    for (int i = 0; i < REPLAYS; i++) {
        rt_forced_schedule = i % RT_SCHEDULES;
        assert_fails(infinirtReplay(recording, NULL), INFINI_STATUS_BAD_TENSOR_SHAPE, "\"mix\"");
        assert_int_equal(cells[2] | cells[3], 0);
    }
    failing_tag = 0;
    assert_ok(infinirtReplay(recording, NULL));
    assert_int_equal(cells[3], cells[1] * 5 + 4);
    assert_ok(infinirtRecordingDestroy(recording));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_and_threads_are_as_promised),
        cmocka_unit_test(a_branch_need_not_wait_for_the_rest_of_the_stage_before),
        cmocka_unit_test(a_failure_skips_what_depends_on_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
