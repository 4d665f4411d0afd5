/* What InfiniCore and its users do with a runtime. Like them, it runs on the highest-numbered
 * device type present, which must be the one that EXPECTED_TYPE names. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "support/testing.h"

enum { SIZE = 4096, THREADS = 3 };

static infiniDevice_t device;

/* Reads with a blocking copy, and no synchronisation before it. */
static bool is_filled(const void *ptr, unsigned char value) {
    unsigned char host[SIZE];
    return infinirtMemcpy(host, ptr, SIZE, INFINIRT_MEMCPY_D2H) == INFINI_STATUS_SUCCESS &&
           host[0] == value && memcmp(host, host + 1, SIZE - 1) == 0;
}

static void *new_zeroes(void) {
    void *ptr;
    assert_ok(infinirtMalloc(&ptr, SIZE));
    assert_ok(infinirtMemset(ptr, 0, SIZE));
    return ptr;
}

static infinirtStream_t new_stream(void) {
    infinirtStream_t stream;
    assert_ok(infinirtStreamCreate(&stream));
    return stream;
}

/* First of all, so nothing has called infinirtInit. */
TEST(count_devices_into_eleven_slots_and_pick_the_last) {
    int counts[12], types_present = 0;
    memset(counts, 0xff, sizeof counts);
    assert_ok(infinirtGetAllDeviceCount(counts));
    assert_int_equal(counts[11], -1);
    for (int type = 0; type < 11; ++type) {
        assert_true(counts[type] >= 0);
        types_present += counts[type] > 0;
        device = counts[type] ? (infiniDevice_t)type : device;
    }
    infiniDevice_t expected;
    assert_ok(infinirtGetDeviceTypeByName(getenv("EXPECTED_TYPE"), &expected));
    assert_int_equal(device, expected);
    assert_int_equal(types_present, device == INFINI_DEVICE_CPU ? 1 : 2);
    assert_ok(infinirtSetDevice(device, 0));
}

TEST(initialise_once_per_model) {
    void *ptr = new_zeroes();
    infiniDevice_t current;
    assert_ok(infinirtInit());
    assert_ok(infinirtInit());
    assert_ok(infinirtGetDevice(&current, NULL));
    assert_int_equal(current, device);
    assert_ok(infinirtFree(ptr));
}

TEST(reuse_a_source_at_once_and_read_back_without_waiting) {
    infinirtStream_t stream = new_stream();
    void *ptr = new_zeroes();
    char source[SIZE];
    memset(source, 5, SIZE);
    assert_ok(infinirtMemcpyAsync(ptr, source, SIZE, INFINIRT_MEMCPY_H2D, stream));
    memset(source, 6, SIZE);
    assert_true(is_filled(ptr, 5));
    assert_ok(infinirtFree(ptr));
    assert_ok(infinirtStreamDestroy(stream));
}

TEST(compute_in_place_on_the_cpu_and_fall_back_when_capture_fails) {
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    infinirtStream_t stream = new_stream();
    char *ptr = new_zeroes();
    assert_fails(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_RELAXED),
                 INFINI_STATUS_NOT_IMPLEMENTED, "INFINIRT_STREAM_NON_BLOCKING");
    assert_ok(infinirtMemcpyAsync(ptr, "abc", 4, INFINIRT_MEMCPY_H2D, stream));
    assert_string_equal(ptr, "abc");
    assert_ok(infinirtFreeHost(ptr));
    assert_ok(infinirtMallocHost((void **)&ptr, SIZE));
    assert_ok(infinirtFree(ptr));
    assert_ok(infinirtStreamDestroy(stream));
    assert_ok(infinirtSetDevice(device, 0));
}

TEST(free_and_destroy_while_another_device_is_current) {
    infinirtStream_t stream = new_stream();
    infinirtEvent_t event;
    void *ptr = new_zeroes(), *host;
    assert_ok(infinirtMallocHost(&host, SIZE));
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    assert_ok(infinirtFree(ptr));
    assert_ok(infinirtFreeHost(host));
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtStreamDestroy(stream));
    assert_ok(infinirtSetDevice(device, 0));
}

TEST(pass_nothing) {
    void *ptr = &ptr;
    assert_ok(infinirtMalloc(&ptr, 0));
    assert_null(ptr);
    assert_ok(infinirtFree(NULL));
    assert_ok(infinirtFreeHost(NULL));
    assert_ok(infinirtMemcpy(NULL, NULL, 0, INFINIRT_MEMCPY_H2D));
    assert_ok(infinirtMemcpyAsync(NULL, NULL, 0, INFINIRT_MEMCPY_D2D, NULL));
}

typedef struct {
    pthread_t thread;
    infinirtStream_t shared, own;
    void *on_shared, *in_graph;
    infinirtGraph_t graph;
    bool ok;
} worker;

static pthread_barrier_t all_workers;

static void *share_and_capture(void *user) {
    worker *self = user;
    infiniDevice_t type;
    int id;
    bool ok = !infinirtGetDevice(&type, &id) && type == INFINI_DEVICE_CPU && id == 0 &&
              !infinirtMemsetAsync(self->on_shared, 1, SIZE, self->shared);
    pthread_barrier_wait(&all_workers);
    ok = ok && !infinirtStreamBeginCapture(self->own, INFINIRT_STREAM_CAPTURE_MODE_RELAXED);
    pthread_barrier_wait(&all_workers);
    self->ok = ok && !infinirtMemsetAsync(self->in_graph, 2, SIZE, self->own) &&
               !infinirtStreamEndCapture(self->own, &self->graph);
    return NULL;
}

TEST(share_a_stream_and_capture_on_several_threads) {
    infinirtStream_t shared = new_stream();
    worker workers[THREADS];
    for (worker *w = workers; w < workers + THREADS; ++w) {
        *w = (worker){.shared = shared, .on_shared = new_zeroes(), .in_graph = new_zeroes()};
        assert_ok(infinirtStreamCreateWithFlags(&w->own, INFINIRT_STREAM_NON_BLOCKING));
    }
    pthread_barrier_init(&all_workers, NULL, THREADS);
    for (worker *w = workers; w < workers + THREADS; ++w) {
        assert_int_equal(pthread_create(&w->thread, NULL, share_and_capture, w), 0);
    }
    for (worker *w = workers; w < workers + THREADS; ++w) {
        pthread_join(w->thread, NULL);
    }
    for (worker *w = workers; w < workers + THREADS; ++w) {
        infinirtGraphExec_t exec;
        infinirtGraphNode_t node;
        char log[64];
        assert_true(w->ok && is_filled(w->on_shared, 1) && is_filled(w->in_graph, 0));
        assert_ok(infinirtGraphInstantiate(&exec, w->graph, &node, log, sizeof log));
        assert_ok(infinirtGraphLuanch(exec, shared));
        assert_true(is_filled(w->in_graph, 2));
        assert_ok(infinirtGraphExecDestroy(exec));
        assert_ok(infinirtGraphDestroy(w->graph));
        assert_ok(infinirtStreamDestroy(w->own));
        assert_ok(infinirtFree(w->on_shared));
        assert_ok(infinirtFree(w->in_graph));
    }
    assert_ok(infinirtStreamDestroy(shared));
}

TEST(read_the_resource_snapshot) {
    infinirtDeviceResourceSnapshot_t snapshot;
    memset(&snapshot, 0xff, sizeof snapshot);
    assert_ok(infinirtGetDeviceResourceSnapshot(device, 0, &snapshot));
    assert_true(snapshot.device_type == device && snapshot.device_id == 0);
    assert_true(snapshot.valid_fields & INFINIRT_RESOURCE_FIELD_MEMORY_CAPACITY);
    assert_in_range(snapshot.free_bytes, 1, snapshot.total_bytes);
    assert_int_equal(snapshot.used_bytes, snapshot.total_bytes - snapshot.free_bytes);
    assert_false(snapshot.valid_fields & INFINIRT_RESOURCE_FIELD_COMMUNICATION);
    assert_int_equal(snapshot.communication_bytes, 0);
}

TEST(a_failure_is_specific_and_changes_nothing) {
    void *ptr;
    infiniDevice_t current;
    assert_fails(infinirtMalloc(&ptr, (size_t)1 << 60), INFINI_STATUS_OUT_OF_MEMORY, "");
    assert_fails(infinirtSetDevice(INFINI_DEVICE_CPU, 7), INFINI_STATUS_DEVICE_NOT_FOUND, "7");
    assert_int_not_equal(infinirtSetDevice(INFINI_DEVICE_ASCEND, 0), INFINI_STATUS_SUCCESS);
    assert_ok(infinirtGetDevice(&current, NULL));
    assert_int_equal(current, device);
}

TEST(a_recording_is_not_warmed_up_and_survives_a_trim) {
    infinirtStream_t stream = new_stream();
    infinirtRecording_t recording;
    void *out = new_zeroes(), *scratch, *later;
    assert_ok(infinirtMallocAsync(&scratch, SIZE, stream));
    assert_ok(infinirtFreeAsync(scratch, stream));

    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocAsync(&scratch, SIZE, stream));
    assert_ok(infinirtMemsetAsync(scratch, 3, SIZE, stream));
    assert_ok(infinirtMemcpyAsync(out, scratch, SIZE, INFINIRT_MEMCPY_D2D, stream));
    assert_ok(infinirtFreeAsync(scratch, stream));
    assert_ok(infinirtRecordEnd(stream, &recording));
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_true(is_filled(out, 0));

    assert_ok(infinirtMemPoolTrim(0));
    assert_ok(infinirtMallocAsync(&later, SIZE, stream));
    assert_ok(infinirtMemsetAsync(later, 4, SIZE, stream));
    assert_ok(infinirtReplay(recording, stream));
    assert_true(is_filled(out, 3) && is_filled(later, 4));
    assert_ok(infinirtFreeAsync(later, stream));
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtFree(out));
    assert_ok(infinirtStreamDestroy(stream));
}

static struct {
    infinirtStream_t stream;
    void *ptr;
} singleton;

/* Registered before the library's first use, so it runs after any exit handler of the library's. */
static void destroy_singleton(void) {
    if (infinirtSetDevice(device, 0) || !is_filled(singleton.ptr, 8) ||
        infinirtFree(singleton.ptr) || infinirtStreamDestroy(singleton.stream)) {
        fprintf(stderr, "at exit: %s\n", infinirtGetLastErrorMessage());
        _exit(1);
    }
}

TEST(leave_objects_to_a_static_destructor) {
    singleton.stream = new_stream();
    singleton.ptr = new_zeroes();
    assert_ok(infinirtMemsetAsync(singleton.ptr, 8, SIZE, singleton.stream));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(count_devices_into_eleven_slots_and_pick_the_last),
        cmocka_unit_test(initialise_once_per_model),
        cmocka_unit_test(reuse_a_source_at_once_and_read_back_without_waiting),
        cmocka_unit_test(compute_in_place_on_the_cpu_and_fall_back_when_capture_fails),
        cmocka_unit_test(free_and_destroy_while_another_device_is_current),
        cmocka_unit_test(pass_nothing),
        cmocka_unit_test(share_a_stream_and_capture_on_several_threads),
        cmocka_unit_test(read_the_resource_snapshot),
        cmocka_unit_test(a_failure_is_specific_and_changes_nothing),
        cmocka_unit_test(a_recording_is_not_warmed_up_and_survives_a_trim),
        cmocka_unit_test(leave_objects_to_a_static_destructor),
    };
    return atexit(destroy_singleton) || cmocka_run_group_tests(tests, NULL, NULL);
}
