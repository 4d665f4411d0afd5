/* The dependencies that a recording finds, where it puts temporaries, and how the CPU runs them. */
#include <pthread.h>
#include <time.h>

#include "graph/fixture.h"

static infiniStatus_t do_nothing(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    return INFINI_STATUS_SUCCESS;
}

static void declare(const infinirtBuffer_t *buffers, size_t count) {
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){"op", do_nothing, NULL, PROMISES}, buffers, count,
                               NULL, 0, NULL));
}

enum { MAX_OPS = 256 };
static bool precedes[MAX_OPS][MAX_OPS];

static void add_edge(bool (*order)[MAX_OPS], size_t from, size_t to) {
    for (size_t i = 0; i <= from; i++) {
        order[i][to] |= i == from || order[i][from];
    }
}

/* Ends the recording on the NULL stream, and reads its order into `precedes`. */
static void end_and_read_order(void) {
    infinirtRecording_t recording = end_recording(NULL);
    char *text = dot_of(recording);
    memset(precedes, 0, sizeof precedes);
    for (char *line = text; (line = strstr(line + 1, "\n  op"));) {
        char *arrow = NULL;
        size_t from = strtoul(line + strlen("\n  op"), &arrow, 10);
        add_edge(precedes, from, strtoul(arrow + strlen(" -> op"), NULL, 10));
    }
    free(text);
    assert_ok(infinirtRecordingDestroy(recording));
}

static bool conflict(const infinirtBuffer_t *a, const infinirtBuffer_t *b) {
    return (a->access | b->access) & WRITE && a->size && b->size &&
           (char *)a->ptr < (char *)b->ptr + b->size && (char *)b->ptr < (char *)a->ptr + a->size;
}

/* With no more operations than lanes the order is exact; with more it may only be stricter. */
TEST(order_is_that_of_conflicting_ranges) {
    static char memory[512];
    static bool needed[MAX_OPS][MAX_OPS];
    for (uint64_t round = 0, seed = 1; round < 400; round++) {
        size_t count = round % 20 ? 8 : 100;
        infinirtBuffer_t buffers[MAX_OPS][2];
        memset(needed, 0, sizeof needed);
        assert_ok(infinirtRecordBegin(NULL));
        for (size_t op = 0; op < count; op++) {
            for (size_t i = 0; i < 2; i++) {
                buffers[op][i] = (infinirtBuffer_t){memory + 8 * draw(&seed, 40),
                                                    8 * draw(&seed, 12), 1 + draw(&seed, 3)};
                for (size_t earlier = 0; earlier < 2 * op; earlier++) {
                    if (conflict(&buffers[earlier / 2][earlier % 2], &buffers[op][i])) {
                        add_edge(needed, earlier / 2, op);
                    }
                }
            }
            declare(buffers[op], 2);
        }
        end_and_read_order();
        for (size_t i = 0; i < count * count; i++) {
            bool found = precedes[i / count][i % count];
            assert_true(found == needed[i / count][i % count] || (found && count > 8));
        }
    }
}

TEST(wide_read_follows_many_narrow_writes) {
    static char memory[200];
    assert_ok(infinirtRecordBegin(NULL));
    for (size_t i = 0; i < sizeof memory; i++) {
        declare(&(infinirtBuffer_t){memory + i, 1, WRITE}, 1);
    }
    declare(&(infinirtBuffer_t){memory, sizeof memory, READ}, 1);
    declare(&(infinirtBuffer_t){memory + 150, 1, WRITE}, 1);
    end_and_read_order();
    for (size_t i = 0; i <= sizeof memory; i++) {
        assert_true(precedes[i][i == sizeof memory ? i + 1 : sizeof memory]);
    }
}

static void *new_temp(size_t size) {
    void *temp = NULL;
    assert_ok(infinirtMallocTemp(&temp, size, NULL));
    return temp;
}

static size_t end_and_count_temp_bytes(void) {
    infinirtRecording_t recording = end_recording(NULL);
    size_t bytes = info_of(recording).temp_bytes;
    assert_ok(infinirtRecordingDestroy(recording));
    return bytes;
}

TEST(independent_branches_reuse_within_but_not_between_them) {
    assert_ok(infinirtRecordBegin(NULL));
    for (int branch = 0; branch < 3; branch++) {
        void *input = new_temp(4096);
        declare(&(infinirtBuffer_t){input, 4096, WRITE}, 1);
        for (int step = 0; step < 20; step++) {
            void *output = new_temp(4096);
            declare((infinirtBuffer_t[]){{input, 4096, READ}, {output, 4096, WRITE}}, 2);
            assert_ok(infinirtFreeAsync(input, NULL));
            input = output;
        }
        assert_ok(infinirtFreeAsync(input, NULL));
    }
    assert_int_equal(end_and_count_temp_bytes(), 3 * 2 * 4096);
}

/* Each step stamps a new temporary, after it has checked the stamps of the one it ends. */
typedef struct {
    size_t sizes[2];
    uint32_t stamps[2];
} stamping;

static infiniStatus_t check_and_stamp(void *const *buffers, const void *args,
                                      infinirtStream_t stream) {
    (void)stream;
    const stamping *step = args;
    for (size_t i = 0; i < step->sizes[0] / 4; i += 16) {
        if (((uint32_t *)buffers[0])[i] != step->stamps[0]) {
            return INFINI_STATUS_INTERNAL_ERROR;
        }
    }
    for (size_t i = 0; i < step->sizes[1] / 4; i += 16) {
        ((uint32_t *)buffers[1])[i] = step->stamps[1];
    }
    return INFINI_STATUS_SUCCESS;
}

/* A chain that keeps `width` temporaries of random sizes. Returns its bytes over its live peak. */
static double replay_random_chain(uint64_t seed, uint32_t width, uint32_t steps) {
    struct {
        void *ptr;
        size_t size;
        uint32_t stamp;
    } *kept = calloc(width, sizeof *kept);
    size_t live = 0;
    size_t peak = 0;
    assert_ok(infinirtRecordBegin(NULL));
    for (uint32_t step = 0; step < steps + width; step++) {
        __typeof__(kept) slot = &kept[step < steps ? draw(&seed, width) : step - steps];
        size_t size = step < steps ? (size_t)64 * (1 + draw(&seed, 64)) : 0;
        void *made = new_temp(size);
        infinirtBuffer_t buffers[] = {{slot->ptr, slot->size, READ}, {made, size, WRITE}};
        stamping args = {{slot->size, size}, {slot->stamp, step}};
        assert_ok(infinirtLaunchOp(&(infinirtOp_t){"stamp", check_and_stamp, NULL, 0}, buffers, 2,
                                   &args, sizeof args, NULL));
        assert_ok(infinirtFreeAsync(slot->ptr, NULL));
        peak = live + size > peak ? live + size : peak;
        live += size - slot->size;
        slot->ptr = made, slot->size = size, slot->stamp = step;
    }
    free(kept);
    infinirtRecording_t recording = end_recording(NULL);
    size_t bytes = info_of(recording).temp_bytes;
    assert_ok(infinirtReplay(recording, NULL));
    assert_ok(infinirtRecordingDestroy(recording));
    return (double)bytes / (double)peak;
}

TEST(chains_need_little_more_than_their_live_peak) {
    double worst = 0;
    for (uint32_t seed = 1; seed <= 60; seed++) {
        double ratio = replay_random_chain(seed, 1 + seed % 20, 20 + 3 * seed);
        worst = ratio > worst ? ratio : worst;
    }
    assert_in_range((int)(worst * 1000), 1000, 1100);
}

TEST(thousands_live_at_once_still_do_not_overlap) {
    assert_in_range((int)(replay_random_chain(1, 2000, 8000) * 1000), 1000, 1500);
}

static infiniStatus_t note_thread(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)stream;
    nanosleep(args, NULL);
    *(pthread_t *)buffers[0] = pthread_self();
    return INFINI_STATUS_SUCCESS;
}

TEST(slow_branches_come_to_run_on_several_threads) {
    pthread_t threads[4];
    assert_ok(infinirtRecordBegin(NULL));
    for (size_t i = 0; i < 4; i++) {
        assert_ok(infinirtLaunchOp(&(infinirtOp_t){"slow", note_thread, NULL, PROMISES},
                                   &(infinirtBuffer_t){&threads[i], sizeof threads[i], WRITE}, 1,
                                   &(struct timespec){.tv_nsec = 2000000}, sizeof(struct timespec),
                                   NULL));
    }
    infinirtRecording_t recording = end_recording(NULL);
    bool shared = false;
    for (int attempt = 0; attempt < 2000 && !shared; attempt++) {
        assert_ok(infinirtReplay(recording, NULL));
        shared = !pthread_equal(threads[0], threads[3]);
    }
    assert_true(shared);
    assert_ok(infinirtRecordingDestroy(recording));
}

static infiniStatus_t replay_again(void *const *buffers, const void *args,
                                   infinirtStream_t stream) {
    (void)buffers;
    return infinirtReplay(**(infinirtRecording_t *const *)args, stream);
}

TEST(recording_that_replays_itself_fails_instead_of_hanging) {
    infinirtRecording_t recording = NULL;
    infinirtRecording_t *self = &recording;
    assert_ok(infinirtRecordBegin(NULL));
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){"again", replay_again, NULL, 0}, NULL, 0, &self,
                               sizeof self, NULL));
    recording = end_recording(NULL);
    assert_fails(infinirtReplay(recording, NULL), INFINI_STATUS_INVALID_STATE, "own operations");
    infinirtStream_t queue = new_stream(INFINIRT_STREAM_NON_BLOCKING);
    assert_ok(infinirtReplay(recording, queue));
    assert_fails(infinirtStreamSynchronize(queue), INFINI_STATUS_INVALID_STATE, "\"again\"");
    assert_ok(infinirtStreamDestroy(queue));
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(names_stay_text_in_dot) {
    assert_ok(infinirtRecordBegin(NULL));
    assert_ok(
        infinirtLaunchOp(&(infinirtOp_t){"a\"]; \\N &lt;\n\xff\xc3\xa9\\", do_nothing, NULL, 0},
                         NULL, 0, NULL, 0, NULL));
    infinirtRecording_t recording = end_recording(NULL);
    char *text = dot_of(recording);
    assert_non_null(strstr(text, "[label=\"a\\\"]; \\\\N &amp;lt; \xff\xc3\xa9\\\\\""));
    free(text);
    assert_ok(infinirtRecordingDestroy(recording));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_is_that_of_conflicting_ranges),
        cmocka_unit_test(wide_read_follows_many_narrow_writes),
        cmocka_unit_test(independent_branches_reuse_within_but_not_between_them),
        cmocka_unit_test(chains_need_little_more_than_their_live_peak),
        cmocka_unit_test(thousands_live_at_once_still_do_not_overlap),
        cmocka_unit_test(slow_branches_come_to_run_on_several_threads),
        cmocka_unit_test(recording_that_replays_itself_fails_instead_of_hanging),
        cmocka_unit_test(names_stay_text_in_dot),
    };
    return cmocka_run_group_tests(tests, open_device, NULL);
}
