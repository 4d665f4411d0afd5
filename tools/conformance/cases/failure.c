/* Operations that fail. A device fault would stick, so no case provokes one. */
#include "../case.h"

static const atomic_bool always = true;

/* The failure comes from the call, or else from the next synchronisation, and only once. */
static void expect_one_report(infiniStatus_t from_call, infinirtStream_t stream) {
    FAILS(from_call ? from_call : infinirtStreamSynchronize(stream), OP_FAILURE, "failing_op");
    OK(infinirtStreamSynchronize(stream));
}

CASE(failure, is_reported_once_by_name, BOTH_STREAMS) {
    char *counter = new_counter();
    OK(advance_counter(counter, subject.stream));
    expect_one_report(failing_op(0, counter, &always, subject.stream), subject.stream);
    OK(advance_counter(counter, subject.stream));
    EXPECT_EQ(counter_value(counter), 2);
}

static infiniStatus_t fail_with_reason(void *const *buffers, const void *args,
                                       infinirtStream_t stream) {
    (void)buffers, (void)args, (void)stream;
    infinirtSetLastErrorMessage("100%s out of range");
    return OP_FAILURE;
}

CASE(failure, carries_the_reason_that_the_operation_gave, BOTH_STREAMS) {
    infiniStatus_t status =
        custom_op("reasoned", fail_with_reason, 0, new_memory(BYTES), BYTES, subject.stream);
    FAILS(status ? status : infinirtStreamSynchronize(subject.stream), OP_FAILURE,
          "100%s out of range");
}

CASE(failure, stops_a_replay_and_not_the_next, BOTH_STREAMS) {
    static const uint32_t promises[] = {0, INFINIRT_OP_CONCURRENT};
    for (int i = 0; i < 2; ++i) {
        char *before = new_counter(), *after = new_counter();
        atomic_bool armed;
        OK(infinirtRecordBegin(subject.stream));
        OK(count_op(INFINIRT_OP_CAPTURABLE, before, subject.stream));
        OK(failing_op(promises[i], after, &armed, subject.stream));
        OK(count_op(BOTH_PROMISES, after, subject.stream));
        infinirtRecording_t recording = new_recording(subject.stream);
        for (int round = 0; round < 2; ++round) {
            prepare_for_round(recording, round);
            armed = true;
            expect_one_report(infinirtReplay(recording, subject.stream), subject.stream);
            EXPECT_EQ(counter_value(before), 2 * round + 1);
            EXPECT_EQ(counter_value(after), round);
            armed = false;
            OK(infinirtReplay(recording, subject.stream));
            EXPECT_EQ(counter_value(after), round + 1);
        }
    }
}

/* On any other device `run` is called, and fails, before the launch returns. */
CASE(failure, skips_later_work_and_reaches_waiters, NEEDS_CPU) {
    char *skipped = new_counter(), *unaffected = new_counter();
    infinirtStream_t waiter = new_stream(), bystander = new_stream();
    infinirtEvent_t event = new_event();
    hold(subject.stream);
    OK(failing_op(0, skipped, &always, subject.stream));
    OK(count_op(0, skipped, subject.stream));
    OK(infinirtEventRecord(event, subject.stream));
    OK(infinirtStreamWaitEvent(waiter, event));
    OK(advance_counter(skipped, waiter));
    OK(advance_counter(unaffected, bystander));
    let_go();
    FAILS(infinirtEventSynchronize(event), OP_FAILURE, "failing_op");
    expect_one_report(INFINI_STATUS_SUCCESS, waiter);
    expect_one_report(INFINI_STATUS_SUCCESS, subject.stream);
    OK(infinirtStreamSynchronize(bystander));
    EXPECT_EQ(counter_value(skipped), 0);
    EXPECT_EQ(counter_value(unaffected), 1);
}

CASE(failure, reaches_a_device_synchronisation, NEEDS_CPU) {
    hold(subject.stream);
    OK(failing_op(0, new_memory(BYTES), &always, subject.stream));
    let_go();
    FAILS(infinirtDeviceSynchronize(), OP_FAILURE, "failing_op");
    OK(infinirtDeviceSynchronize());
    OK(infinirtStreamSynchronize(subject.stream));
}
