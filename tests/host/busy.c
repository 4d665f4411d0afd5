#include "host/busy.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "support/testing.h"

infinirtStream_t new_queue(void) {
    infinirtStream_t stream = NULL;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    return stream;
}

static void add_one_by_recording(infinirtKernel_t kernel, void *data, infinirtStream_t stream) {
    const uint32_t flags = INFINIRT_OP_CAPTURABLE | INFINIRT_OP_CONCURRENT;
    infinirtRecording_t recording = NULL;
    void *temp = NULL;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, BYTES, stream));
    assert_ok(axpb_launch_op((axpb){kernel, 1, 1}, flags, temp, data, stream));
    assert_ok(infinirtMemcpyAsync(data, temp, BYTES, INFINIRT_MEMCPY_D2D, stream));
    assert_ok(infinirtRecordEnd(stream, &recording));
    assert_ok(infinirtRecordingPrepare(recording, 0, stream));
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtRecordingDestroy(recording));
}

static void triple_by_capture(infinirtKernel_t kernel, void *data, infinirtStream_t stream) {
    infinirtGraph_t graph = NULL;
    infinirtGraphExec_t exec = NULL;
    assert_ok(infinirtStreamBeginCapture(stream, INFINIRT_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    assert_ok(axpb_launch((axpb){kernel, 3, 0}, data, data, stream));
    assert_ok(infinirtStreamEndCapture(stream, &graph));
    assert_ok(infinirtGraphInstantiate(&exec, graph, NULL, NULL, 0));
    assert_ok(infinirtGraphLaunch(exec, stream));
    assert_ok(infinirtGraphDestroy(graph));
    assert_ok(infinirtGraphExecDestroy(exec));
}

void use_everything(void) {
    infinirtKernel_t kernel = axpb_create();
    infinirtStream_t first = new_queue();
    infinirtStream_t second = new_queue();
    infinirtEvent_t event = NULL;
    void *data = NULL;
    uint32_t *result = NULL;
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtMallocHost((void **)&result, BYTES));
    assert_ok(infinirtMallocAsync(&data, BYTES, first));
    assert_ok(infinirtMemsetAsync(data, 1, BYTES, first));
    add_one_by_recording(kernel, data, first);
    assert_ok(infinirtEventRecord(event, first));
    assert_ok(infinirtStreamWaitEvent(second, event));
    triple_by_capture(kernel, data, second);
    assert_ok(infinirtMemcpyAsync(result, data, BYTES, INFINIRT_MEMCPY_D2H, second));
    assert_ok(infinirtFreeAsync(data, second));
    assert_ok(infinirtStreamSynchronize(second));
    for (size_t i = 0; i < WORDS; i++) {
        assert_int_equal(result[i], 3 * (0x01010101 + 1));
    }
    assert_fails(infinirtEventDestroy(second), INFINI_STATUS_BAD_PARAM, "no event");
    assert_ok(infinirtFreeHost(result));
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtStreamDestroy(first));
    assert_ok(infinirtStreamDestroy(second));
    assert_ok(infinirtKernelDestroy(kernel));
}

static void *stay_busy(void *started) {
    assert_ok(infinirtSetDevice(tested_device(), 0));
    use_everything();
    *(atomic_bool *)started = true;
    for (;;) {
        use_everything();
    }
    return NULL;
}

void keep_busy(void) {
    atomic_bool started = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, stay_busy, &started), 0);
    pthread_detach(thread);
    while (!started) {
        sched_yield();
    }
}

static void sleep_and_tell(void *done) {
    struct timespec left = {.tv_nsec = 10000000};
    while (nanosleep(&left, &left) != 0) {
    }
    if (done) {
        *(atomic_bool *)done = true;
    }
}

void queue_sleep(infinirtStream_t stream, atomic_bool *done) {
    assert_ok(infinirtLaunchHostFunc(sleep_and_tell, done, stream));
}
