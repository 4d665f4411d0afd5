/* Usage: test_load [SECONDS CYCLES [SEED]]
 * With no arguments it is a quick test. With them it runs the random load for SECONDS and then
 * CYCLES rounds of record, replay and destroy, and prints the resident memory as it goes. The seed
 * fixes what each lane does, but not how the threads interleave. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "load/lane.h"
#include "support/testing.h"

enum { THREADS = 8, BATCH = 25, QUICK_BATCHES = 60, REPORTS = 10 };

static unsigned long seconds, cycles = 1000, seed = 1;
static infinirtKernel_t kernel;

static _Atomic(lane *) spare_lane;
static atomic_ulong actions_done;
static atomic_bool time_is_up;

static void report(const char *what, unsigned long count) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_true(file && fgets(line, sizeof line, file));
    fclose(file);
    char *resident = line + strcspn(line, " ");
    double bytes = strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE);
    printf("%12lu %s, %6.1f MiB resident\n", count, what, bytes / (1 << 20));
    fflush(stdout);
}

static void *drive(void *first_lane) {
    assert_ok(infinirtSetDevice(tested_device(), 0));
    lane *current = first_lane;
    for (int batch = 0; seconds ? !time_is_up : batch < QUICK_BATCHES; batch++) {
        for (int i = 0; i < BATCH; i++) {
            lane_act(current);
        }
        actions_done += BATCH;
        current = atomic_exchange(&spare_lane, current);
    }
    lane_close(current);
    return NULL;
}

static void expect_nothing_held(void) {
    for (object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
        discard(kind, NULL);
    }
    for (int id = testing_cpu() ? 0 : 1; id >= 0; id--) {
        assert_ok(infinirtSetDevice(tested_device(), id));
        assert_ok(infinirtDeviceSynchronize());
    }
    assert_ok(infinirtMemPoolTrim(0));
    infinirtMemPoolStats_t pool = {.struct_size = sizeof pool};
    assert_ok(infinirtMemPoolGetStats(&pool));
    assert_int_equal(axpb_unreleased, 0);
    assert_int_equal(pool.live_bytes, 0);
    assert_int_equal(pool.graph_held_bytes, 0);
    assert_int_equal(pool.reserved_bytes, 0);
}

TEST(random_calls_from_eight_threads_match_the_model) {
    pthread_t threads[THREADS];
    shared_recording_open(kernel);
    neighbour_start();
    spare_lane = lane_open(seed * (THREADS + 1) + THREADS, kernel);
    for (int i = 0; i < THREADS; i++) {
        lane *first = lane_open(seed * (THREADS + 1) + i, kernel);
        assert_int_equal(pthread_create(&threads[i], NULL, drive, first), 0);
    }
    for (int i = 0; seconds && i < REPORTS; i++) {
        sleep(seconds / REPORTS);
        usleep(seconds % REPORTS * 1000000 / REPORTS);
        report("actions", actions_done);
    }
    time_is_up = true;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    lane_close(spare_lane);
    neighbour_stop();
    shared_recording_close();
    expect_nothing_held();
}

TEST(a_pipeline_that_never_goes_idle_holds_only_its_last_steps) {
    lane *self = lane_open(seed, kernel);
    for (unsigned long round = 0; round < 10 + seconds * 10; round++) {
        lane_run_pipeline(self, 50);
        assert_in_range(axpb_unreleased, 0, (GRAPHS + 5) * MOST_STEPS);
    }
    lane_close(self);
    expect_nothing_held();
}

/* Two ranks take turns. One's work waits, as a collective would, until the other's thread has
 * recorded, prepared and captured, and its own thread waits for that work meanwhile. */
static pthread_barrier_t round_begins;
static atomic_ulong rounds_waiting, rounds_served;

static void wait_for_other_rank(void *unused) {
    (void)unused;
    for (unsigned long round = ++rounds_waiting; rounds_served < round;) {
        usleep(20);
    }
}

static void wait_in_collective(lane *self) {
    uint32_t word = 0;
    assert_ok(infinirtLaunchHostFunc(wait_for_other_rank, NULL, self->stream));
    assert_ok(pick(self, 2) ? infinirtDeviceSynchronize()
                            : infinirtMemcpy(&word, self->readback, 4, INFINIRT_MEMCPY_H2H));
    lane_check(self);
}

static void serve_other_rank(lane *self) {
    while (rounds_waiting == rounds_served) {
        usleep(20);
    }
    graph_record(self);
    graph_prepare(self);
    graph_capture(self);
    rounds_served++;
}

static void *run_rank(void *argument) {
    const unsigned long rank = argument != NULL;
    assert_ok(infinirtSetDevice(tested_device(), testing_cpu() ? 0 : (int)rank));
    lane *self = lane_open(2 * seed + rank, axpb_create());
    for (unsigned long round = 0; round < 20 + seconds * 10; round++) {
        for (int i = 0; i < BATCH; i++) {
            lane_act(self);
        }
        lane_check(self);
        pthread_barrier_wait(&round_begins);
        (round % 2 == rank ? wait_in_collective : serve_other_rank)(self);
        pthread_barrier_wait(&round_begins);
    }
    infinirtKernel_t own_kernel = self->kernel;
    lane_close(self);
    pthread_barrier_wait(&round_begins);
    assert_ok(infinirtKernelDestroy(own_kernel));
    return NULL;
}

TEST(ranks_that_wait_for_each_other_go_on) {
    pthread_t other;
    pthread_barrier_init(&round_begins, NULL, 2);
    assert_int_equal(pthread_create(&other, NULL, run_rank, &round_begins), 0);
    run_rank(NULL);
    pthread_join(other, NULL);
    expect_nothing_held();
}

/* Nothing here synchronises, so the library must find by itself what it can release. */
TEST(record_replay_and_destroy_cycles_leave_nothing_behind) {
    lane *self = lane_open(seed, kernel);
    for (unsigned long cycle = 1; cycle <= cycles; cycle++) {
        step steps[] = {step_pick(self), step_pick(self), step_pick(self)};
        infinirtRecording_t recording = NULL;
        assert_ok(infinirtRecordBegin(self->stream));
        for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
            step_launch(self, &steps[i], self->stream);
            step_model(self, &steps[i], 0, 0);
        }
        assert_ok(infinirtRecordEnd(self->stream, &recording));
        if (cycle % 2) {
            assert_ok(infinirtRecordingPrepare(recording, 0, self->stream));
        }
        assert_ok(infinirtReplay(recording, self->stream));
        assert_ok(infinirtRecordingDestroy(recording));
        if (cycles >= 100000 && cycle % (cycles / REPORTS) == 0) {
            report("cycles", cycle);
        }
    }
    lane_close(self);
    expect_nothing_held();
}

static bool parse(const char *text, unsigned long *value) {
    char *end = NULL;
    *value = strtoul(text, &end, 10);
    return end != text && !*end && text[0] != '-';
}

int main(int argc, char **argv) {
    if (argc > 1 && (argc < 3 || argc > 4 || !parse(argv[1], &seconds) ||
                     !parse(argv[2], &cycles) || (argc == 4 && !parse(argv[3], &seed)))) {
        fprintf(stderr, "usage: %s [SECONDS CYCLES [SEED]]\n", argv[0]);
        return 2;
    }
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* assertions fail on other threads too */
    assert_ok(infinirtSetDevice(tested_device(), 0));
    kernel = axpb_create();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_calls_from_eight_threads_match_the_model),
        cmocka_unit_test(a_pipeline_that_never_goes_idle_holds_only_its_last_steps),
        cmocka_unit_test(ranks_that_wait_for_each_other_go_on),
        cmocka_unit_test(record_replay_and_destroy_cycles_leave_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
