/* The CPU's queues: work that calls the library, full queues, and whose failure is whose. */
#include "order/fixture.h"

static void free_own_blocks(const void *args, size_t first_block, size_t end_block) {
    for (size_t block = first_block; block < end_block; block++) {
        void *scratch = NULL;
        assert_ok(infinirtFree((*(void **const *)args)[block]));
        assert_ok(infinirtMalloc(&scratch, KIB));
        usleep(50); /* so that the kernel is worth sharing between threads */
        assert_ok(infinirtFree(scratch));
    }
}

TEST(a_kernel_may_free_on_any_of_its_threads) {
    enum { BLOCKS = 32 };
    infinirtKernel_t kernel = NULL;
    assert_ok(infinirtKernelCreateCpu(&kernel, "frees", free_own_blocks));
    for (int round = 0; round < 12; round++) {
        const stream_kind kind = round % 3;
        infinirtStream_t stream = open_stream(kind);
        void *blocks[BLOCKS], **list = blocks;
        for (size_t i = 0; i < BLOCKS; i++) {
            assert_ok(i % 2 ? infinirtMalloc(&blocks[i], KIB)
                            : infinirtMallocAsync(&blocks[i], KIB, stream));
        }
        assert_ok(infinirtLaunchKernel(kernel, &(infinirtLaunchConfig_t){.grid = {BLOCKS}},
                                       (void *)&list, sizeof list, stream));
        assert_ok(infinirtStreamSynchronize(stream));
        infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
        assert_ok(infinirtMemPoolGetStats(&stats));
        assert_int_equal(stats.live_bytes, 0);
        close_stream(kind, stream);
    }
    assert_ok(infinirtKernelDestroy(kernel));
}

/* A recording whose one operation notices if another replay uses its temporary meanwhile, and logs
 * the value that each replay was given. */
static int tag;
static int seen_tags[1024];
static atomic_int seen_count;

static infiniStatus_t use_temp(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)args, (void)stream;
    const int turn = seen_count++;
    *(volatile int *)buffers[0] = turn;
    seen_tags[turn % 1024] = *(const int *)buffers[1];
    usleep(20);
    assert_int_equal(*(volatile int *)buffers[0], turn);
    return INFINI_STATUS_SUCCESS;
}

static infinirtRecording_t record_step(infinirtStream_t stream) {
    void *temp = NULL;
    seen_count = 0;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocTemp(&temp, sizeof(int), stream));
    const infinirtBuffer_t buffers[] = {{temp, sizeof(int), WRITE},
                                        {&tag, sizeof tag, INFINIRT_ACCESS_VALUE}};
    assert_ok(
        infinirtLaunchOp(&(infinirtOp_t){"temp", use_temp, NULL, 0}, buffers, 2, NULL, 0, stream));
    return end_recording(stream);
}

TEST(a_nested_replay_comes_after_those_submitted_before_its_operation) {
    infinirtStream_t first = open_stream(NON_BLOCKING), second = open_stream(NON_BLOCKING);
    infinirtRecording_t step = record_step(first);
    stall(first);
    tag = 1;
    assert_ok(infinirtReplay(step, first));
    tag = 2;
    assert_ok(launch_call(replay, step, 0, second));
    usleep(3000); /* for the nested replay to run, if nothing held it back */
    assert_int_equal(seen_count, 0);
    resume();
    assert_ok(infinirtDeviceSynchronize());
    assert_memory_equal(seen_tags, ((int[]){1, 2}), 2 * sizeof(int));
    assert_ok(infinirtRecordingDestroy(step));
    close_stream(NON_BLOCKING, first);
    close_stream(NON_BLOCKING, second);
}

static infiniStatus_t resume_and_replay(void *recording, infinirtStream_t stream) {
    resume();
    return infinirtReplay(recording, stream);
}

TEST(a_replay_inside_a_replay_comes_after_one_that_was_queued_earlier) {
    infinirtStream_t queue = open_stream(NON_BLOCKING);
    infinirtRecording_t step = record_step(queue);
    assert_ok(infinirtRecordBegin(NULL));
    assert_ok(launch_call(resume_and_replay, step, 0, NULL));
    infinirtRecording_t outer = end_recording(NULL);
    stall(queue);
    tag = 1;
    assert_ok(infinirtReplay(step, queue));
    tag = 2;
    assert_ok(infinirtReplay(outer, NULL));
    assert_int_equal(seen_count, 2);
    assert_memory_equal(seen_tags, ((int[]){1, 2}), 2 * sizeof(int));
    assert_ok(infinirtRecordingDestroy(outer));
    assert_ok(infinirtRecordingDestroy(step));
    close_stream(NON_BLOCKING, queue);
}

/* The queue's earlier replay is behind an operation that wants the outer recording. */
TEST(a_replay_inside_a_replay_does_not_wait_for_work_that_waits_for_it) {
    infinirtStream_t queue = open_stream(NON_BLOCKING);
    infinirtRecording_t step = record_step(queue);
    assert_ok(infinirtRecordBegin(NULL));
    assert_ok(launch_call(resume_and_replay, step, 0, NULL));
    infinirtRecording_t outer = end_recording(NULL);
    stall(queue);
    assert_ok(launch_call(replay, outer, 0, queue));
    assert_ok(infinirtReplay(step, queue));
    assert_ok(infinirtReplay(outer, NULL));
    assert_ok(infinirtStreamSynchronize(queue));
    assert_int_equal(seen_count, 3);
    assert_ok(infinirtRecordingDestroy(outer));
    assert_ok(infinirtRecordingDestroy(step));
    close_stream(NON_BLOCKING, queue);
}

static infinirtRecording_t steps[3];

static infiniStatus_t replay_bound(void *binding, infinirtStream_t stream) {
    return infinirtReplayWith(steps[0], binding, 1, stream);
}

TEST(an_operation_may_bind_memory_that_is_freed_after_it_in_stream_order) {
    infinirtStream_t queue = open_stream(NON_BLOCKING);
    unsigned char *recorded = new_bytes(1), *result = new_bytes(1);
    assert_ok(infinirtRecordBegin(queue));
    assert_ok(fill_with_one(recorded, queue));
    steps[0] = end_recording(queue);
    for (int was_bound_before = 0; was_bound_before < 2; was_bound_before++) {
        infinirtBinding_t binding = {recorded, 1, NULL};
        *result = 0;
        assert_ok(infinirtMallocAsync(&binding.actual, 1, queue));
        assert_ok(was_bound_before ? replay_bound(&binding, queue) : INFINI_STATUS_SUCCESS);
        assert_ok(infinirtMemsetAsync(binding.actual, 0, 1, queue));
        stall(queue);
        assert_ok(launch_call(replay_bound, &binding, 0, queue));
        assert_ok(infinirtMemcpyAsync(result, binding.actual, 1, INFINIRT_MEMCPY_D2D, queue));
        assert_ok(infinirtFreeAsync(binding.actual, queue));
        resume();
        assert_ok(infinirtStreamSynchronize(queue));
        assert_int_equal(*result, 1);
        assert_fails(replay_bound(&binding, queue), INFINI_STATUS_STALE_MEMORY, "freed");
    }
    assert_ok(infinirtRecordingDestroy(steps[0]));
    assert_ok(infinirtFree(recorded));
    assert_ok(infinirtFree(result));
    close_stream(NON_BLOCKING, queue);
}

static infinirtStream_t queues[2];

static infiniStatus_t replay_elsewhere(void *recording, infinirtStream_t stream) {
    return infinirtReplay(recording, stream == queues[0] ? queues[1] : NULL);
}

static void *replay_at_random(void *next_seed) {
    unsigned seed = (unsigned)++*(atomic_int *)next_seed;
    for (int i = 0; i < 100; i++) {
        const int where = rand_r(&seed) % 3, how = rand_r(&seed) % 3;
        infinirtStream_t stream = where < 2 ? queues[where] : NULL;
        infinirtRecording_t step = steps[rand_r(&seed) % 3];
        assert_ok(how == 0 ? infinirtReplay(step, stream)
                           : launch_call(how == 1 ? replay : replay_elsewhere, step, 0, stream));
    }
    return NULL;
}

/* The recordings share their temporaries, and the last replays the first from an operation. */
TEST(nested_replays_from_many_threads_neither_hang_nor_share_temporaries) {
    void *temp = NULL;
    queues[0] = open_stream(NON_BLOCKING);
    queues[1] = open_stream(NON_BLOCKING);
    steps[0] = record_step(queues[0]);
    steps[1] = record_step(queues[0]);
    assert_ok(infinirtRecordBegin(queues[0]));
    assert_ok(infinirtMallocTemp(&temp, sizeof(int), queues[0]));
    assert_ok(fill_with_one(temp, queues[0]));
    assert_ok(launch_call(replay, steps[0], 0, queues[0]));
    steps[2] = end_recording(queues[0]);
    atomic_int next_seed = 0;
    run_threads(4, replay_at_random, &next_seed);
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtDeviceSynchronize()); /* for what operations queued during the first */
    assert_int_equal(seen_count, 400);
    for (size_t i = 0; i < 3; i++) {
        assert_ok(infinirtRecordingDestroy(steps[i]));
    }
    close_stream(NON_BLOCKING, queues[0]);
    close_stream(NON_BLOCKING, queues[1]);
}

enum { OVERFILL = 100 }; /* launches of the largest arguments, which are more than a queue holds */
static atomic_int heavy_runs;

static infiniStatus_t run_heavy(void *const *buffers, const void *args, infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    heavy_runs++;
    return INFINI_STATUS_SUCCESS;
}

static infiniStatus_t overfill(void *queue, infinirtStream_t unused) {
    (void)unused;
    static const char args[INFINIRT_MAX_ARGS_BYTES];
    for (int i = 0; i < OVERFILL; i++) {
        assert_ok(infinirtLaunchOp(&(infinirtOp_t){"heavy", run_heavy, NULL, 0}, NULL, 0, args,
                                   sizeof args, queue));
    }
    return INFINI_STATUS_SUCCESS;
}

static infiniStatus_t meet_and_overfill(void *queue, infinirtStream_t stream) {
    static atomic_int arrived;
    arrived++;
    await_count(&arrived, 2);
    return overfill(queue, stream);
}

static infiniStatus_t synchronize(void *unused, infinirtStream_t stream) {
    (void)unused;
    return infinirtStreamSynchronize(stream);
}

TEST(operations_that_fill_each_others_queues_do_not_hang) {
    infinirtStream_t first = open_stream(NON_BLOCKING), second = open_stream(NON_BLOCKING);
    heavy_runs = 0;
    assert_ok(launch_call(meet_and_overfill, second, 0, first));
    assert_ok(launch_call(meet_and_overfill, first, 0, second));
    side_call waiter = {synchronize, .stream = first};
    start_side_call(&waiter);
    assert_ok(infinirtStreamSynchronize(second));
    assert_ok(finish_side_call(&waiter));
    assert_ok(infinirtDeviceSynchronize());
    assert_int_equal(heavy_runs, 2 * OVERFILL);
    close_stream(NON_BLOCKING, first);
    close_stream(NON_BLOCKING, second);
}

static infiniStatus_t overfill_and_replay(void *recording, infinirtStream_t stream) {
    assert_ok(overfill(stream, NULL));
    return infinirtReplay(recording, stream);
}

TEST(a_full_queue_whose_operation_replays_makes_room) {
    infinirtStream_t stream = open_stream(NON_BLOCKING);
    infinirtRecording_t step = record_step(stream);
    stall(stream);
    assert_ok(launch_call(replay, step, 0, stream));
    side_call filler = {overfill_and_replay, step, .stream = stream};
    start_side_call(&filler);
    usleep(3000);
    assert_false(filler.ended);
    resume();
    assert_ok(finish_side_call(&filler));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(seen_count, 2);
    assert_ok(infinirtRecordingDestroy(step));
    close_stream(NON_BLOCKING, stream);
}

static infiniStatus_t overfill_from_replay(void *queue, infinirtStream_t stream) {
    static atomic_int calls;
    if (calls++) {
        return INFINI_STATUS_SUCCESS;
    }
    assert_ok(launch_call(replay, steps[0], 0, queue));
    return overfill(queue, stream);
}

/* The queue's first task wants the recording that the launching thread is in the middle of. */
TEST(a_replay_may_fill_a_queue_that_waits_for_that_replay) {
    infinirtStream_t stream = open_stream(NON_BLOCKING);
    heavy_runs = 0;
    assert_ok(infinirtRecordBegin(NULL));
    assert_ok(launch_call(overfill_from_replay, stream, 0, NULL));
    steps[0] = end_recording(NULL);
    assert_ok(infinirtReplay(steps[0], NULL));
    assert_ok(infinirtStreamSynchronize(stream));
    assert_int_equal(heavy_runs, OVERFILL);
    assert_ok(infinirtRecordingDestroy(steps[0]));
    close_stream(NON_BLOCKING, stream);
}

static infiniStatus_t fail_now(void *unused, infinirtStream_t stream) {
    (void)unused, (void)stream;
    return INFINI_STATUS_BAD_TENSOR_SHAPE;
}

static infiniStatus_t wait_in_every_way(void *event, infinirtStream_t unused) {
    (void)unused;
    void *pinned = NULL;
    assert_ok(infinirtFree(new_bytes(KIB)));
    assert_ok(infinirtMallocHost(&pinned, KIB));
    assert_ok(infinirtFreeHost(pinned));
    assert_ok(infinirtMemPoolTrim(0));
    assert_fails(infinirtEventSynchronize(event), INFINI_STATUS_BAD_TENSOR_SHAPE, "\"call\"");
    return infinirtDeviceSynchronize();
}

TEST(a_failure_reaches_its_owner_whoever_else_has_waited) {
    infinirtStream_t stream = open_stream(NON_BLOCKING), follower = open_stream(NON_BLOCKING);
    unsigned char *byte = new_bytes(1);
    assert_ok(launch_call(fail_now, NULL, 0, stream));
    infinirtEvent_t event = record_event(stream);
    assert_ok(infinirtStreamWaitEvent(follower, event));
    assert_ok(fill_with_one(byte, follower));
    assert_int_equal(on_another_thread(wait_in_every_way, event, NULL),
                     INFINI_STATUS_BAD_TENSOR_SHAPE);
    assert_fails(infinirtStreamSynchronize(stream), INFINI_STATUS_BAD_TENSOR_SHAPE, "\"call\"");
    assert_fails(infinirtStreamSynchronize(follower), INFINI_STATUS_BAD_TENSOR_SHAPE, "\"call\"");
    assert_int_equal(*byte, 0);
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtEventDestroy(event));
    assert_ok(infinirtFree(byte));
    close_stream(NON_BLOCKING, stream);
    close_stream(NON_BLOCKING, follower);
}

TEST(a_destroyed_streams_failure_goes_to_the_device_and_not_to_the_next_stream) {
    infinirtStream_t stream = open_stream(NON_BLOCKING), later[8];
    unsigned char *byte = new_bytes(1);
    assert_ok(launch_call(fail_now, NULL, 0, stream));
    close_stream(NON_BLOCKING, stream);
    assert_ok(infinirtFree(new_bytes(1)));
    for (size_t i = 0; i < 8; i++) {
        *byte = 0;
        later[i] = open_stream(NON_BLOCKING);
        assert_ok(fill_with_one(byte, later[i]));
        assert_ok(infinirtStreamSynchronize(later[i]));
        assert_int_equal(*byte, 1);
    }
    assert_int_equal(on_another_thread(synchronize_device, NULL, NULL),
                     INFINI_STATUS_BAD_TENSOR_SHAPE);
    assert_ok(infinirtDeviceSynchronize());
    for (size_t i = 0; i < 8; i++) {
        close_stream(NON_BLOCKING, later[i]);
    }
    assert_ok(infinirtFree(byte));
}

static infiniStatus_t record_own_and_fill(void *bytes, infinirtStream_t stream) {
    assert_ok(infinirtRecordBegin(NULL));
    assert_ok(fill_with_one((char *)bytes + 1, NULL));
    assert_ok(infinirtRecordingDestroy(end_recording(NULL)));
    return fill_with_one(bytes, stream);
}

static infiniStatus_t fill_on_default(void *byte, infinirtStream_t stream) {
    (void)stream;
    return fill_with_one(byte, NULL);
}

TEST(recording_the_default_stream_takes_no_other_threads_or_queues_work) {
    infinirtStream_t queue = open_stream(NON_BLOCKING);
    unsigned char *bytes = new_bytes(3);
    assert_ok(infinirtRecordBegin(NULL));
    assert_ok(on_another_thread(record_own_and_fill, bytes, NULL));
    assert_ok(launch_call(fill_on_default, bytes + 2, 0, queue));
    assert_ok(infinirtStreamSynchronize(queue)); /* this thread may be the one that runs it */
    infinirtRecording_t recording = end_recording(NULL);
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordingGetInfo(recording, &info));
    assert_int_equal(info.op_count, 0);
    assert_memory_equal(bytes, "\1\0\1", 3);
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(infinirtFree(bytes));
    close_stream(NON_BLOCKING, queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ORDER_TEST(a_kernel_may_free_on_any_of_its_threads),
        ORDER_TEST(a_nested_replay_comes_after_those_submitted_before_its_operation),
        ORDER_TEST(a_replay_inside_a_replay_comes_after_one_that_was_queued_earlier),
        ORDER_TEST(a_replay_inside_a_replay_does_not_wait_for_work_that_waits_for_it),
        ORDER_TEST(an_operation_may_bind_memory_that_is_freed_after_it_in_stream_order),
        ORDER_TEST(a_full_queue_whose_operation_replays_makes_room),
        ORDER_TEST(a_failure_reaches_its_owner_whoever_else_has_waited),
        ORDER_TEST(a_destroyed_streams_failure_goes_to_the_device_and_not_to_the_next_stream),
        ORDER_TEST(recording_the_default_stream_takes_no_other_threads_or_queues_work),
        ORDER_TEST(nested_replays_from_many_threads_neither_hang_nor_share_temporaries),
        ORDER_TEST(operations_that_fill_each_others_queues_do_not_hang),
        ORDER_TEST(a_replay_may_fill_a_queue_that_waits_for_that_replay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
