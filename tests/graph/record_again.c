/* Recording a step again reuses lookups and planning, but only while they still hold. */
#include <stdbool.h>
#include <stdio.h>

#include "support/testing.h"

enum { READ = INFINIRT_ACCESS_READ, WRITE = INFINIRT_ACCESS_WRITE, MIB = 1 << 20 };

static infinirtStream_t stream;

static infiniStatus_t do_nothing(void *const *buffers, const void *args, infinirtStream_t on) {
    (void)buffers, (void)args, (void)on;
    return INFINI_STATUS_SUCCESS;
}

static infiniStatus_t touch(const char *name, void *ptr, size_t size, uint32_t access) {
    return infinirtLaunchOp(&(infinirtOp_t){name, do_nothing, NULL, INFINIRT_OP_CONCURRENT},
                            &(infinirtBuffer_t){ptr, size, access}, 1, NULL, 0, stream);
}

static infinirtRecording_t record_write(void *ptr) {
    infinirtRecording_t recording = NULL;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(touch("write", ptr, 8, WRITE));
    assert_ok(infinirtRecordEnd(stream, &recording));
    return recording;
}

TEST(memory_that_is_freed_later_is_missed_by_no_recording) {
    void *block = NULL;
    assert_ok(infinirtMalloc(&block, 64));
    infinirtRecording_t recordings[] = {record_write(block), record_write(block)};
    assert_ok(infinirtFree(block));
    for (size_t i = 0; i < 2; i++) {
        assert_fails(infinirtReplay(recordings[i], stream), INFINI_STATUS_STALE_MEMORY,
                     "\"write\"");
        assert_ok(infinirtRecordingDestroy(recordings[i]));
    }
}

TEST(memory_that_was_freed_meanwhile_is_refused) {
    for (int while_recording = 0; while_recording < 2; while_recording++) {
        void *block = NULL;
        assert_ok(infinirtMallocAsync(&block, 64, NULL));
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(touch("first", &stream, 8, READ));
        assert_ok(touch("second", block, 8, WRITE));
        assert_ok(infinirtRecordAbort(stream));
        assert_ok(infinirtFreeAsync(while_recording ? NULL : block, NULL));
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(touch("first", &stream, 8, READ));
        assert_ok(infinirtFreeAsync(while_recording ? block : NULL, NULL));
        assert_fails(touch("second", block, 8, WRITE), INFINI_STATUS_STALE_MEMORY, "freed");
        assert_ok(infinirtRecordAbort(stream));
    }
}

TEST(a_new_allocation_at_an_old_address_is_the_one_that_counts) {
    void *block = NULL, *again = NULL;
    assert_ok(infinirtMallocAsync(&block, 64, NULL));
    assert_ok(infinirtRecordingDestroy(record_write(block)));
    assert_ok(infinirtFreeAsync(block, NULL));
    assert_ok(infinirtMallocAsync(&again, 64, NULL));
    assert_ptr_equal(again, block);
    infinirtRecording_t recording = record_write(again);
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtFreeAsync(again, NULL));
    assert_fails(infinirtReplay(recording, stream), INFINI_STATUS_STALE_MEMORY, "freed");
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(memory_that_has_become_ours_is_watched) {
    static char page[4096];
    assert_ok(infinirtRecordingDestroy(record_write(page)));
    assert_ok(infinirtHostRegister(page, sizeof page));
    infinirtRecording_t recording = record_write(page);
    assert_ok(infinirtHostUnregister(page));
    assert_fails(infinirtReplay(recording, stream), INFINI_STATUS_STALE_MEMORY, "freed");
    assert_ok(infinirtRecordingDestroy(recording));
}

static bool has_edge(infinirtRecording_t recording) {
    char dot[1024];
    size_t length = 0;
    assert_ok(infinirtRecordingExportDot(recording, dot, sizeof dot, &length));
    return strstr(dot, "op0 -> op1") != NULL;
}

TEST(a_buffer_that_grows_into_another_is_ordered_with_it) {
    static char bytes[128];
    static const size_t sizes[] = {8, 64, 0, 65, 8, 128};
    infinirtRecording_t recording = record_write(bytes);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        assert_ok(infinirtRecordBegin(stream));
        assert_ok(touch("write", bytes, sizes[i], WRITE));
        assert_ok(touch("read", bytes + 64, 8, READ));
        assert_ok(infinirtRecordUpdate(stream, recording));
        assert_true(i < 3 ? !has_edge(recording) : sizes[i] <= 64 || has_edge(recording));
    }
    assert_ok(infinirtRecordingDestroy(recording));
}

TEST(a_name_is_copied_even_if_its_buffer_is_reused) {
    char name[16];
    infinirtRecording_t recording = NULL;
    assert_ok(infinirtRecordBegin(stream));
    for (int i = 0; i < 12; i++) {
        snprintf(name, sizeof name, "op %d", i == 11 ? 1 : i);
        assert_ok(touch(name, NULL, 0, READ));
    }
    assert_ok(infinirtRecordEnd(stream, &recording));
    for (int i = 0; i < 12; i++) {
        infinirtOpInfo_t info = {.struct_size = sizeof info};
        snprintf(name, sizeof name, "op %d", i == 11 ? 1 : i);
        assert_ok(infinirtRecordingGetOpInfo(recording, (size_t)i, &info));
        assert_string_equal(info.name, name);
    }
    assert_ok(infinirtRecordingDestroy(recording));
}

/* So many are live at once that their conflicts are not listed, and each phase has its own size. */
TEST(temporaries_stay_within_twice_their_peak_when_thousands_are_live) {
    enum { LIVE = 2000, PHASES = 6 };
    static void *temps[LIVE];
    infinirtRecording_t recording = record_write(temps);
    for (size_t growth = 1; growth <= 3; growth++) {
        size_t size = 0;
        assert_ok(infinirtRecordBegin(stream));
        for (size_t phase = 0; phase < PHASES; phase++) {
            size = growth * (MIB + phase * MIB / 8);
            for (size_t i = 0; i < (size_t)2 * LIVE; i++) {
                assert_ok(i < LIVE ? infinirtMallocTemp(&temps[i], size, stream)
                                   : INFINI_STATUS_SUCCESS);
                assert_ok(touch("use", temps[i % LIVE], size, i < LIVE ? WRITE : READ));
            }
        }
        assert_ok(infinirtRecordUpdate(stream, recording));
        infinirtRecordingInfo_t info = {.struct_size = sizeof info};
        assert_ok(infinirtRecordingGetInfo(recording, &info));
        assert_in_range(info.temp_bytes, LIVE * size, 2 * size * LIVE);
    }
    assert_ok(infinirtRecordingDestroy(recording));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_that_is_freed_later_is_missed_by_no_recording),
        cmocka_unit_test(memory_that_was_freed_meanwhile_is_refused),
        cmocka_unit_test(a_new_allocation_at_an_old_address_is_the_one_that_counts),
        cmocka_unit_test(memory_that_has_become_ours_is_watched),
        cmocka_unit_test(a_buffer_that_grows_into_another_is_ordered_with_it),
        cmocka_unit_test(a_name_is_copied_even_if_its_buffer_is_reused),
        cmocka_unit_test(temporaries_stay_within_twice_their_peak_when_thousands_are_live),
    };
    return infinirtStreamCreate(&stream) || cmocka_run_group_tests(tests, NULL, NULL);
}
