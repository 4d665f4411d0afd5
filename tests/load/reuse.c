/* What repeats without end must level off, in what the simulated vendor holds too. */
#include "simulator/control.h"
#include "support/testing.h"

static infinirtStream_t new_stream(void) {
    infinirtStream_t stream = NULL;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    return stream;
}

TEST(streams_are_reused_while_a_capture_is_under_way) {
    const sim_control_t *sim = sim_control("nvidia");
    assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
    infinirtStream_t capturing = new_stream();
    infinirtStream_t joined = new_stream();
    infinirtEvent_t event = NULL;
    infinirtGraph_t graph = NULL;
    assert_ok(infinirtEventCreate(&event));
    assert_ok(infinirtStreamBeginCapture(capturing, INFINIRT_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(infinirtEventRecord(event, capturing));
    assert_ok(infinirtStreamWaitEvent(joined, event));
    assert_ok(infinirtStreamDestroy(joined));
    for (int i = 0; i < 200; i++) {
        infinirtStream_t stream = new_stream();
        assert_ptr_not_equal(stream, joined);
        assert_ok(infinirtStreamDestroy(stream));
    }
    assert_in_range(sim->live().streams, 1, 16);
    assert_ok(infinirtStreamEndCapture(capturing, &graph));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streams_are_reused_while_a_capture_is_under_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
