/* Memory of several devices, on the simulated vendors that INFINI_RT_DEVICES names. */
#include "memory/helpers.h"

enum { MOST_PLACES = 8 };
#define BYTES (64 * KIB + 1)

typedef struct {
    infiniDevice_t type;
    int id;
    infinirtStream_t stream;
    char *memory;
} place;

static size_t open_places(place *places, size_t bytes) {
    infiniDevice_t types[32];
    size_t type_count = 0, count = 0;
    assert_ok(infinirtGetDeviceTypes(types, 32, &type_count));
    for (size_t i = 0; i < type_count; i++) {
        int devices = 0;
        infinirtGetDeviceCount(types[i], &devices);
        for (int id = 0; id < devices && count < MOST_PLACES; id++) {
            assert_ok(infinirtSetDevice(types[i], id));
            places[count++] = (place){types[i], id, new_queue(), device_memory(bytes)};
        }
    }
    assert_true(count >= 3);
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    return count;
}

static void close_places(place *places, size_t count) {
    for (size_t i = 0; i < count; i++) {
        finish(places[i].stream);
        assert_ok(infinirtFree(places[i].memory));
    }
}

TEST(work_follows_the_owner_and_opens_no_other_device) {
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 1));
    infinirtStream_t stream = new_queue();
    char *device = device_memory(KIB);
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    char *block = take(KIB, stream);
    assert_ok(infinirtMemset(device, 1, KIB));
    assert_ok(infinirtMemcpyAsync(block, device, KIB, D2D, stream));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_filled(block, 1, KIB);
    assert_ok(infinirtMemsetAsync(device, 2, KIB, NULL));
    assert_filled(device, 2, KIB);
    assert_int_equal(pool_stats().live_bytes, 0);
    assert_ok(infinirtFreeAsync(block, stream));
    assert_ok(infinirtFree(device));
    finish(stream);
    assert_false(sim_control("nvidia")->has_context(0));
}

static void copy_each_way(const place *to, const place *from) {
    for (int way = 0; way < 4; way++) {
        infinirtStream_t stream = way == 0 ? to->stream : from->stream;
        assert_ok(infinirtMemset(to->memory, 0, BYTES));
        assert_ok(infinirtMemsetAsync(from->memory, way + 1, BYTES, stream));
        if (way == 3) {
            assert_ok(infinirtStreamSynchronize(stream));
        }
        assert_ok(way < 2    ? infinirtMemcpyPeerAsync(to->memory, to->type, to->id, from->memory,
                                                       from->type, from->id, BYTES, stream)
                  : way == 2 ? infinirtMemcpyAsync(to->memory, from->memory, BYTES, D2D, stream)
                             : infinirtMemcpy(to->memory, from->memory, BYTES, D2D));
        assert_ok(infinirtStreamSynchronize(stream));
        assert_filled(to->memory, way + 1, BYTES);
    }
}

TEST(every_pair_of_devices_copies_in_stream_order) {
    place places[MOST_PLACES] = {0};
    size_t count = open_places(places, BYTES);
    for (size_t to = 0; to < count; to++) {
        for (size_t from = 0; from < count; from++) {
            if (to != from) {
                copy_each_way(&places[to], &places[from]);
            }
        }
    }
    const place *a = &places[1], *b = &places[2];
    assert_fails(
        infinirtMemcpyPeerAsync(a->memory, b->type, b->id, b->memory, a->type, a->id, 1, a->stream),
        BAD_PARAM, "is memory of nvidia:0, not of nvidia:1");
    assert_fails(infinirtMemcpyPeerAsync(a->memory, a->type, a->id, b->memory, b->type, b->id, 1,
                                         places[0].stream),
                 BAD_PARAM, "the stream belongs to cpu");
    close_places(places, count);
}

TEST(the_cpus_side_of_a_peer_copy_is_used_in_stream_order) {
    place places[MOST_PLACES] = {0};
    size_t count = open_places(places, BYTES);
    const place *cpu = &places[0], *gpu = &places[1];
    assert_ok(infinirtMemset(cpu->memory, 0, BYTES));
    assert_ok(infinirtMemsetAsync(gpu->memory, 1, KIB, gpu->stream));
    assert_ok(infinirtMemcpyPeerAsync(cpu->memory, cpu->type, 0, gpu->memory, gpu->type, 0, KIB,
                                      gpu->stream));
    assert_ok(infinirtMemcpyAsync(gpu->memory + KIB, cpu->memory, KIB, D2D, gpu->stream));
    assert_ok(infinirtStreamSynchronize(gpu->stream));
    assert_filled(gpu->memory, 1, 2 * KIB);
    close_places(places, count);
}

TEST(a_long_copy_between_vendors_is_replayed_from_the_host) {
    const size_t bytes = 9 * MIB;
    place places[MOST_PLACES] = {0};
    size_t count = open_places(places, bytes);
    const place *from = &places[1], *to = &places[count - 1];
    assert_int_not_equal(from->type, to->type);
    char *pattern = new_pattern(bytes, 1);
    infinirtRecording_t recording;
    assert_ok(infinirtRecordBegin(from->stream));
    assert_ok(infinirtMemcpyAsync(to->memory, from->memory, bytes, D2D, from->stream));
    assert_ok(infinirtRecordEnd(from->stream, &recording));
    assert_ok(infinirtRecordingPrepare(recording, 0, from->stream));
    assert_ok(infinirtMemcpyAsync(from->memory, pattern, bytes, H2D, from->stream));
    assert_ok(infinirtReplay(recording, from->stream));
    assert_ok(infinirtStreamSynchronize(from->stream));
    assert_holds(to->memory, pattern, bytes);
    assert_ok(infinirtRecordingDestroy(recording));
    close_places(places, count);
    free(pattern);
}

static infiniStatus_t run_and_fail(void *const *buffers, const void *args,
                                   infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    return INFINI_STATUS_BAD_TENSOR_SHAPE;
}

TEST(work_that_the_host_stands_in_for_is_skipped_after_a_failure) {
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 1));
    char *device = device_memory(KIB), source[8] = "garbage";
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    infinirtStream_t stream = new_queue();
    assert_ok(infinirtMemset(device, 1, KIB));
    assert_ok(infinirtLaunchOp(&(infinirtOp_t){.name = "fails", .run = run_and_fail}, NULL, 0, NULL,
                               0, stream));
    assert_ok(infinirtMemcpyAsync(device, source, sizeof source, H2D, stream));
    assert_ok(infinirtMemsetAsync(device + 8, 2, 8, stream));
    assert_fails(infinirtStreamSynchronize(stream), INFINI_STATUS_BAD_TENSOR_SHAPE, "fails");
    assert_filled(device, 1, KIB);
    assert_ok(infinirtFree(device));
    finish(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_follows_the_owner_and_opens_no_other_device),
        cmocka_unit_test(every_pair_of_devices_copies_in_stream_order),
        cmocka_unit_test(the_cpus_side_of_a_peer_copy_is_used_in_stream_order),
        cmocka_unit_test(a_long_copy_between_vendors_is_replayed_from_the_host),
        cmocka_unit_test(work_that_the_host_stands_in_for_is_skipped_after_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
