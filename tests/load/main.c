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
    assert_ok(infinirtDeviceSynchronize());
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
        cmocka_unit_test(record_replay_and_destroy_cycles_leave_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
