// Exceptions and pthread_exit in every kind of callback.
#include <atomic>
#include <pthread.h>
#include <stdexcept>
#include <thread>
#include <unistd.h>

#include "support/testing.h"

namespace {

enum class Way { kReturn, kThrow, kExit };

std::atomic<Way> way;
std::atomic<int> calls;
int exit_value;
bool on_cpu;

void Misbehave() {
    calls++;
    if (way == Way::kThrow) {
        throw std::runtime_error("bad shape");
    }
    if (way == Way::kExit) {
        pthread_exit(&exit_value);
    }
}

const char *Cause() { return way == Way::kThrow ? "threw an exception: bad shape" : "ended its"; }

void SelectDevice() {
    assert_ok(infinirtSetDevice(on_cpu ? INFINI_DEVICE_CPU : INFINI_DEVICE_NVIDIA, 0));
}

// The call fails or, for an exit, ends its thread. Afterwards it works.
template <typename Call>
void ExpectToSurvive(Call call) {
    way = Way::kThrow;
    assert_fails(call(), INFINI_STATUS_INTERNAL_ERROR, Cause());
    assert_int_equal(std::uncaught_exceptions(), 0);
    way = Way::kExit;
    pthread_t thread;
    void *result = nullptr;
    const auto run = [](void *argument) -> void * {
        SelectDevice();
        (*static_cast<Call *>(argument))();
        return nullptr;
    };
    assert_int_equal(pthread_create(&thread, nullptr, run, &call), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_ptr_equal(result, &exit_value);
    way = Way::kReturn;
    assert_ok(call());
}

infinirtStream_t NewStream(uint32_t flags) {
    infinirtStream_t stream = nullptr;
    assert_ok(infinirtStreamCreateWithFlags(&stream, flags));
    return stream;
}

infiniStatus_t Run(void *const *, const void *, infinirtStream_t) {
    Misbehave();
    return INFINI_STATUS_SUCCESS;
}

const infinirtOp_t kOp = {"odd", Run, nullptr, INFINIRT_OP_CAPTURABLE};

TEST(in_an_eager_operation) {
    infinirtStream_t stream = NewStream(0);
    ExpectToSurvive([&] { return infinirtLaunchOp(&kOp, nullptr, 0, nullptr, 0, stream); });
    ExpectToSurvive([&] {
        const infinirtOp_t outer = {"outer",
                                    [](void *const *, const void *, infinirtStream_t on) {
                                        return infinirtLaunchOp(&kOp, nullptr, 0, nullptr, 0, on);
                                    },
                                    nullptr, 0};
        return infinirtLaunchOp(&outer, nullptr, 0, nullptr, 0, stream);
    });
    way = Way::kExit;
    std::thread([&] {
        infini::rt::LaunchOp("lambda", 0, {}, stream, [](auto, auto) { Misbehave(); });
        abort();
    }).join();
    assert_ok(infinirtStreamDestroy(stream));
}

infinirtRecording_t Record(infinirtStream_t stream, int *value) {
    infinirtRecording_t recording = nullptr;
    void *temp = nullptr;
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(infinirtMallocAsync(&temp, 256, stream));
    const infinirtBuffer_t buffers[] = {{temp, 256, INFINIRT_ACCESS_WRITE},
                                        {value, sizeof *value, INFINIRT_ACCESS_VALUE}};
    assert_ok(infinirtLaunchOp(&kOp, buffers, value ? 2 : 1, nullptr, 0, stream));
    assert_ok(infinirtFreeAsync(temp, stream));
    assert_ok(infinirtRecordEnd(stream, &recording));
    return recording;
}

TEST(in_a_replay_a_prepare_and_a_patch) {
    infinirtStream_t stream = NewStream(0);
    int value = 0;
    infinirtRecording_t plain = Record(stream, nullptr), changing = Record(stream, &value);
    ExpectToSurvive([&] { return infinirtReplay(plain, stream); });
    if (!on_cpu) {
        ExpectToSurvive(
            [&] { return infinirtRecordingPrepare(plain, INFINIRT_PREPARE_STRICT, stream); });
        assert_ok(infinirtRecordingPrepare(changing, INFINIRT_PREPARE_PATCH, stream));
    }
    ExpectToSurvive([&] {
        value++;
        return infinirtReplay(changing, stream);
    });
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtRecordingDestroy(plain));
    assert_ok(infinirtRecordingDestroy(changing));
    assert_ok(infinirtStreamDestroy(stream));
}

TEST(in_a_host_function_that_another_thread_runs) {
    infinirtStream_t stream = NewStream(INFINIRT_STREAM_NON_BLOCKING);
    for (Way each : {Way::kThrow, Way::kExit, Way::kThrow, Way::kReturn}) {
        way = each;
        calls = 0;
        assert_ok(infinirtLaunchHostFunc([](void *) { Misbehave(); }, nullptr, stream));
        while (on_cpu && !calls) {
            usleep(100);
        }
        infiniStatus_t status = INFINI_STATUS_SUCCESS;
        std::thread([&] {
            status = infinirtStreamSynchronize(stream);
            assert_true(!status || strstr(infinirtGetLastErrorMessage(), Cause()));
        }).join();
        assert_int_equal(status, each == Way::kReturn ? 0 : INFINI_STATUS_INTERNAL_ERROR);
        assert_ok(infinirtDeviceSynchronize());
    }
    assert_ok(infinirtStreamDestroy(stream));
}

TEST(in_a_release_or_the_log_callback) {
    way = Way::kThrow;
    calls = 0;
    const infinirtOp_t op = {
        "kept", [](void *const *, const void *, infinirtStream_t) { return INFINI_STATUS_SUCCESS; },
        [](void *) { Misbehave(); }, 0};
    assert_ok(infinirtSetLog(
        INFINIRT_LOG_ERROR, [](infinirtLogLevel_t, const char *, void *) { Misbehave(); },
        nullptr));
    assert_ok(infinirtLaunchOp(&op, nullptr, 0, nullptr, 0, nullptr));
    assert_ok(infinirtDeviceSynchronize());
    assert_int_equal(calls, 2);
    assert_ok(infinirtSetLog(INFINIRT_LOG_OFF, nullptr, nullptr));
}

std::atomic<pthread_t> launcher;
std::atomic<bool> spares_launcher;

void SlowBlocks(const void *, size_t first, size_t end) {
    usleep(200 * static_cast<useconds_t>(end - first));
    if ((pthread_self() == launcher) != spares_launcher) {
        Misbehave();
    }
}

TEST(in_a_kernel_on_its_launcher_or_on_a_worker) {
    if (!on_cpu) {
        skip();
    }
    infinirtKernel_t kernel = nullptr;
    assert_ok(infinirtKernelCreateCpu(&kernel, "slow", SlowBlocks));
    const auto launch = [&] {
        const infinirtLaunchConfig_t config = {{16}, {}, 0, 0};
        launcher = pthread_self();
        return infinirtLaunchKernel(kernel, &config, nullptr, 0, nullptr);
    };
    for (int round = 0; round < 3; round++) {
        ExpectToSurvive(launch);
    }
    spares_launcher = true;
    for (Way each : {Way::kExit, Way::kThrow, Way::kExit}) {
        way = each;
        infiniStatus_t status = INFINI_STATUS_SUCCESS;
        for (calls = 0; !calls;) {
            assert_ok(status);
            status = launch();
        }
        assert_fails(status, INFINI_STATUS_INTERNAL_ERROR, Cause());
    }
    way = Way::kReturn;
    assert_ok(launch());
    assert_ok(infinirtKernelDestroy(kernel));
}

} // namespace

int main() {
    setenv("INFINI_RT_THREADS", "3", 1);
    on_cpu = !getenv("INFINIRT_TEST_DEVICE");
    SelectDevice();
    const CMUnitTest tests[] = {
        cmocka_unit_test(in_an_eager_operation),
        cmocka_unit_test(in_a_replay_a_prepare_and_a_patch),
        cmocka_unit_test(in_a_host_function_that_another_thread_runs),
        cmocka_unit_test(in_a_release_or_the_log_callback),
        cmocka_unit_test(in_a_kernel_on_its_launcher_or_on_a_worker),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
