/* The simulator's capture rules, graphs and user objects. */
#include <stdatomic.h>

#include "driver.h"

#define GLOBAL CU_STREAM_CAPTURE_MODE_GLOBAL
#define LOCAL CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define RELAXED CU_STREAM_CAPTURE_MODE_RELAXED

static CUstream capturing(CUstreamCaptureMode mode) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    assert_cu(cuStreamBeginCapture(stream, mode));
    return stream;
}

static CUgraph end(CUstream stream, CUresult expected) {
    CUgraph graph = NULL;
    assert_int_equal(cuStreamEndCapture(stream, &graph), expected);
    assert_int_equal(graph != NULL, expected == CUDA_SUCCESS);
    return graph;
}

static void end_invalid(CUstream stream) { end(stream, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED); }

static CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec exec = NULL;
    assert_cu(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static CUgraph chain(CUdeviceptr word, int length, uint32_t a, uint32_t b) {
    CUfunction function = new_function("axpb_u32");
    CUstream stream = capturing(GLOBAL);
    while (length--) {
        assert_cu(axpb(function, word, a, b, stream));
    }
    return end(stream, CUDA_SUCCESS);
}

TEST(capture_runs_nothing_and_keeps_host_addresses) {
    CUdeviceptr word = new_word(0);
    uint32_t pageable = 1;
    CUstream stream = capturing(GLOBAL);
    assert_cu(cuMemcpyHtoDAsync(word, &pageable, 4, stream));
    CUgraphExec exec = instantiate(end(stream, CUDA_SUCCESS));
    assert_cu(cuCtxSynchronize());
    assert_int_equal(read_word(word), 0);
    assert_cu(cuGraphLaunch(exec, NULL));
    pageable = 2;
    assert_int_equal(read_word(word), pageable);
}

TEST(a_fork_and_join_is_a_diamond) {
    CUdeviceptr word = new_word(0);
    CUstream side = new_stream(0), origin = capturing(GLOBAL);
    assert_cu(cuMemsetD8Async(word, 1, 4, origin));
    order_after(side, origin);
    assert_cu(cuMemsetD8Async(word, 2, 1, origin));
    assert_cu(cuMemsetD8Async(word + 1, 3, 1, side));
    order_after(origin, side);
    assert_cu(cuMemsetD8Async(word + 2, 4, 1, origin));
    assert_cu(cuGraphLaunch(instantiate(end(origin, CUDA_SUCCESS)), side));
    sim_shape_t shape = sim->last_graph();
    assert_true(shape.nodes == 4 && shape.edges == 4 && shape.longest_path == 3);
    assert_int_equal(read_word(word), 0x01040302);
}

TEST(misuse_of_a_stream_gets_its_own_error) {
    CUdeviceptr word = new_word(0);
    CUstream stream = capturing(RELAXED), side = new_stream(0);
    assert_cu_fails(cuStreamBeginCapture(stream, RELAXED), ILLEGAL_STATE);
    assert_cu_fails(cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
    assert_cu_fails(cuMemsetD8Async(word, 0, 4, stream), STREAM_CAPTURE_INVALIDATED);
    end_invalid(stream);

    order_after(side, stream = capturing(RELAXED));
    assert_cu(cuMemsetD8Async(word, 0, 4, side));
    end(stream, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);

    order_after(side, stream = capturing(RELAXED));
    end(side, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    end_invalid(stream);

    assert_cu(cuStreamBeginCapture(side, RELAXED));
    assert_cu_fails(cuMemsetD8Async(word, 0, 4, NULL), STREAM_CAPTURE_IMPLICIT);
    end_invalid(side);
}

TEST(misuse_of_an_event_gets_its_own_error) {
    CUevent event = new_event();
    assert_cu(cuEventRecord(event, NULL));
    CUstream first = capturing(RELAXED);
    assert_cu_fails(cuStreamWaitEvent(first, event, 0), STREAM_CAPTURE_ISOLATION);
    end_invalid(first);

    assert_cu(cuEventRecord(event, first = capturing(RELAXED)));
    assert_cu_fails(cuEventQuery(event), CAPTURED_EVENT);
    end_invalid(first);

    CUstream second = capturing(RELAXED);
    assert_cu(cuEventRecord(event, first = capturing(RELAXED)));
    assert_cu_fails(cuStreamWaitEvent(second, event, 0), STREAM_CAPTURE_MERGE);
    end_invalid(first);
    end_invalid(second);
}

typedef struct {
    CUcontext context;
    CUstreamCaptureMode mode;
    CUstream to_end;
    CUresult result;
} intruder;

static void *intrude(void *data) {
    intruder *self = data;
    CUdeviceptr block = 0;
    CUgraph graph = NULL;
    cuCtxSetCurrent(self->context);
    cuThreadExchangeStreamCaptureMode(&self->mode);
    self->result = self->to_end ? cuStreamEndCapture(self->to_end, &graph) : cuMemAlloc(&block, 4);
    cuThreadExchangeStreamCaptureMode(&self->mode);
    return NULL;
}

TEST(the_modes_decide_who_may_allocate) {
    /* By the capture's mode, then the caller's: whether it is refused on this thread and another.
     */
    static const char *const refused[3][3] = {
        {"yy", "yn", "nn"}, {"yn", "yn", "nn"}, {"nn", "nn", "nn"}};
    for (int combination = 0; combination < 18; combination++) {
        int capture_mode = combination / 6, elsewhere = combination % 2;
        intruder caller = {.context = use_device(0), .mode = combination / 2 % 3};
        bool expected = refused[capture_mode][caller.mode][elsewhere] == 'y';
        CUstream stream = capturing(capture_mode);
        if (elsewhere) {
            on_another_thread(intrude, &caller);
        } else {
            intrude(&caller);
        }
        assert_int_equal(caller.result, expected ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : 0);
        end(stream, expected ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS);
    }
}

TEST(only_a_relaxed_capture_may_end_on_another_thread) {
    intruder caller = {.context = use_device(0), .to_end = capturing(RELAXED)};
    on_another_thread(intrude, &caller);
    assert_cu(caller.result);
    caller.to_end = capturing(LOCAL);
    on_another_thread(intrude, &caller);
    assert_cu_fails(caller.result, STREAM_CAPTURE_WRONG_THREAD);
    end_invalid(caller.to_end);
}

TEST(a_device_synchronisation_breaks_that_devices_captures) {
    CUstream first = capturing(RELAXED), second = capturing(RELAXED);
    use_device(1);
    CUstream elsewhere = capturing(RELAXED);
    use_device(0);
    assert_cu_fails(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
    end(elsewhere, CUDA_SUCCESS);
    end_invalid(first);
    end_invalid(second);
}

TEST(only_launches_of_one_executable_are_serialised) {
    CUdeviceptr word = new_word(0);
    CUgraph graph = chain(word, 1, 1, 1);
    CUgraphExec one = instantiate(graph), other = instantiate(graph);
    CUstream last = new_stream(CU_STREAM_NON_BLOCKING);
    assert_cu(cuGraphLaunch(other, new_stream(CU_STREAM_NON_BLOCKING)));
    assert_cu(cuGraphLaunch(one, new_stream(CU_STREAM_NON_BLOCKING)));
    assert_cu(cuGraphLaunch(one, last));
    assert_cu(cuStreamSynchronize(last));
    assert_int_equal(read_word(word), 2);
}

TEST(an_update_checks_topology_and_spares_earlier_launches) {
    CUdeviceptr word = new_word(0);
    CUgraphExec exec = instantiate(chain(word, 1, 1, 1));
    CUgraphExecUpdateResultInfo info;
    assert_cu(cuGraphLaunch(exec, NULL));
    assert_cu_fails(cuGraphExecUpdate(exec, chain(word, 2, 1, 1), &info),
                    GRAPH_EXEC_UPDATE_FAILURE);
    assert_int_equal(info.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    assert_cu(cuGraphExecUpdate(exec, chain(word, 1, 10, 0), &info));
    assert_cu(cuGraphLaunch(exec, NULL));
    assert_int_equal(read_word(word), 10);

    sim->refuse_updates(true);
    assert_cu_fails(cuGraphExecUpdate(exec, chain(word, 1, 1, 1), &info),
                    GRAPH_EXEC_UPDATE_FAILURE);
    sim->cap_graphs(sim->live().execs);
    assert_cu_fails(cuGraphInstantiate(&exec, chain(word, 1, 1, 1), 0), OUT_OF_MEMORY);
}

static void count_call(void *calls) { ++*(atomic_int *)calls; }

TEST(a_user_object_lives_until_the_last_launch_has_ended) {
    atomic_int calls = 0;
    CUuserObject object = NULL;
    CUgraph graph = chain(new_word(0), 1, 1, 1);
    assert_cu(
        cuUserObjectCreate(&object, &calls, count_call, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    assert_cu(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    CUgraphExec exec = instantiate(graph);
    assert_cu(cuGraphDestroy(graph));
    assert_cu(cuGraphLaunch(exec, NULL));
    assert_cu(cuGraphExecDestroy(exec));
    assert_int_equal(sim->live().user_objects, 1);
    sim->drain();
    assert_int_equal(calls, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DRIVER_TEST(capture_runs_nothing_and_keeps_host_addresses),
        DRIVER_TEST(a_fork_and_join_is_a_diamond),
        DRIVER_TEST(misuse_of_a_stream_gets_its_own_error),
        DRIVER_TEST(misuse_of_an_event_gets_its_own_error),
        DRIVER_TEST(the_modes_decide_who_may_allocate),
        DRIVER_TEST(only_a_relaxed_capture_may_end_on_another_thread),
        DRIVER_TEST(a_device_synchronisation_breaks_that_devices_captures),
        DRIVER_TEST(only_launches_of_one_executable_are_serialised),
        DRIVER_TEST(an_update_checks_topology_and_spares_earlier_launches),
        DRIVER_TEST(a_user_object_lives_until_the_last_launch_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
