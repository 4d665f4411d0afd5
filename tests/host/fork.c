#include <pthread.h>

#include "host/busy.h"
#include "host/child.h"

static struct {
    infinirtStream_t queue, recording_stream;
    infinirtEvent_t event;
    infinirtRecording_t recording;
    void *pooled;
} inherited;

/* Leaves without the leak check: what the parent's other threads held is lost to the child. */
static void use_the_cpu(void) {
    unsetenv("INFINIRT_TEST_DEVICE");
    assert_ok(infinirtSetDevice(INFINI_DEVICE_CPU, 0));
    use_everything();
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtMemPoolTrim(0));
    _exit(0);
}

static infiniStatus_t refusal;
#define assert_refused(call)                                                                       \
    (refusal = (call),                                                                             \
     assert_fails(refusal, refusal ? refusal : INFINI_STATUS_INVALID_STATE, "fork"))

static void try_inherited_objects(void) {
    void *memory = NULL;
    assert_refused(infinirtStreamSynchronize(inherited.queue));
    assert_refused(infinirtMallocAsync(&memory, BYTES, inherited.queue));
    assert_refused(infinirtEventSynchronize(inherited.event));
    assert_refused(infinirtReplay(inherited.recording, NULL));
    assert_refused(infinirtRecordEnd(inherited.recording_stream, &inherited.recording));
    assert_refused(infinirtStreamDestroy(inherited.queue));
    if (!testing_cpu()) {
        assert_refused(infinirtMalloc(&memory, BYTES));
        assert_refused(infinirtMallocAsync(&memory, BYTES, NULL));
        assert_refused(infinirtMallocHost(&memory, BYTES));
        assert_refused(infinirtStreamCreate(&inherited.queue));
        assert_refused(infinirtDeviceSynchronize());
        assert_refused(infinirtSetDevice(tested_device(), 1));
    }
    use_the_cpu();
}

static void fork_with_work_queued(void) {
    atomic_bool done = false;
    assert_ok(infinirtSetDevice(tested_device(), 0));
    use_everything();
    inherited.queue = new_queue();
    inherited.recording_stream = new_queue();
    assert_ok(infinirtRecordBegin(inherited.queue));
    assert_ok(infinirtRecordEnd(inherited.queue, &inherited.recording));
    assert_ok(infinirtRecordBegin(inherited.recording_stream));
    assert_ok(infinirtMallocAsync(&inherited.pooled, BYTES, inherited.queue));
    assert_ok(infinirtEventCreate(&inherited.event));
    queue_sleep(inherited.queue, &done);
    assert_ok(infinirtEventRecord(inherited.event, inherited.queue));

    assert_child_passes(try_inherited_objects);
    assert_ok(infinirtEventSynchronize(inherited.event));
    assert_true(done);
    assert_ok(infinirtRecordAbort(inherited.recording_stream));
    use_everything();
}

TEST(inherited_objects_are_refused_in_the_child_and_go_on_in_the_parent) {
    assert_child_passes(fork_with_work_queued);
}

static void fork_again(void) {
    assert_child_passes(use_the_cpu);
    use_the_cpu();
}

static void fork_while_busy(void) {
    for (int i = 0; i < 3; i++) {
        keep_busy();
    }
    for (int round = 0; round < 30; round++) {
        assert_child_passes(round ? use_the_cpu : fork_again);
    }
    _exit(0);
}

TEST(a_child_can_use_the_cpu_whatever_other_threads_were_doing) {
#ifdef SANITIZED /* their allocators are not safe to fork while other threads use them */
    skip();
#endif
    assert_child_passes(fork_while_busy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inherited_objects_are_refused_in_the_child_and_go_on_in_the_parent),
        cmocka_unit_test(a_child_can_use_the_cpu_whatever_other_threads_were_doing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
