/* Check mode sees work that a vendor's own call put on a recording stream. */
#include <cuda.h>

#include "graph/fixture.h"
#include "simulator/control.h"

TEST(work_behind_the_recorders_back) {
    infinirtStream_t stream = new_stream(0);
    uint32_t *words = new_words(1);
    infinirtRecording_t recording = NULL;
    sim_control("nvidia")->hold(true); /* work that has already ended leaves no trace */
    assert_int_equal(cuMemsetD8Async((CUdeviceptr)words, 1, 4, stream), CUDA_SUCCESS);
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(axpb_op("first", 0, words, words, 1, 1, 1, stream));
    assert_int_equal(cuMemsetD8Async((CUdeviceptr)words, 1, 4, stream), CUDA_SUCCESS);
    assert_fails(axpb_op("second", 0, words, words, 1, 1, 1, stream), INFINI_STATUS_CHECK_FAILED,
                 "before \"second\"");
    assert_int_equal(cuMemsetD8Async((CUdeviceptr)words, 1, 4, stream), CUDA_SUCCESS);
    assert_fails(infinirtRecordEnd(stream, &recording), INFINI_STATUS_CHECK_FAILED,
                 "is not recorded");
    assert_ok(infinirtStreamSynchronize(stream));
}

TEST(the_pools_own_fences_are_no_finding) {
    infinirtStream_t stream = new_stream(0);
    sim_control("nvidia")->hold(true);
    assert_ok(infinirtRecordBegin(stream));
    for (int i = 0; i < 3; i++) {
        void *block = NULL;
        assert_ok(infinirtMallocAsync(&block, 4 << 20, stream));
        assert_ok(infinirtMemsetAsync(block, 0, 4, stream));
        assert_ok(infinirtFreeAsync(block, stream));
    }
    assert_ok(infinirtRecordingDestroy(end_recording(stream)));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(work_behind_the_recorders_back),
                                       cmocka_unit_test(the_pools_own_fences_are_no_finding)};
    return cmocka_run_group_tests(tests, open_device, NULL);
}
