// The C++ layer's calls, and callables as operations, on the CPU.
#include <atomic>
#include <memory>
#include <thread>

#include "support/testing.h"

using namespace infini::rt;
using Type = Device::Type;
using Cpu = runtime::Runtime<Type::kCpu>;

static_assert(Cpu::Validate() && Cpu::kDeviceType == Type::kCpu);
static_assert(Cpu::MemcpyHostToDevice == runtime::kMemcpyHostToDevice);
static_assert(runtime::kSuccess == INFINI_STATUS_SUCCESS);

constexpr std::uint32_t kReadWrite = INFINIRT_ACCESS_READ | INFINIRT_ACCESS_WRITE;

TEST(memory_calls_reach_the_library) {
    void *device, *host, *pooled;
    runtime::Stream stream;
    assert_ok(runtime::SetDevice(0));
    assert_ok(runtime::StreamCreate(&stream));
    assert_ok(runtime::Malloc(&device, 4));
    assert_ok(runtime::MallocHost(&host, 4));
    assert_ok(runtime::MallocAsync(&pooled, 4, stream));
    assert_ok(runtime::Memcpy(device, "abcd", 4, runtime::kMemcpyHostToDevice));
    assert_ok(runtime::Memset(device, 'x', 2));
    assert_ok(runtime::MemcpyAsync(pooled, device, 4, runtime::kMemcpyDeviceToDevice, stream));
    assert_ok(runtime::MemsetAsync(pooled, 'y', 1, stream));
    assert_ok(runtime::StreamSynchronize(stream));
    assert_ok(Cpu::Memcpy(host, pooled, 4, Cpu::kMemcpyDeviceToHost));
    assert_memory_equal(host, "yxcd", 4);
    assert_ok(runtime::FreeAsync(pooled, stream));
    assert_ok(runtime::FreeHost(host));
    assert_ok(runtime::Free(device));
    assert_ok(runtime::DeviceSynchronize());
    assert_ok(runtime::StreamDestroy(stream));

    std::size_t free_bytes = 0, total_bytes = 0;
    assert_ok(runtime::MemGetInfo(&free_bytes, &total_bytes));
    assert_in_range(free_bytes, 1, total_bytes);
    assert_fails(runtime::StreamCreate(nullptr), INFINI_STATUS_NULL_POINTER, "stream");
}

TEST(events_follow_cudas_conventions) {
    runtime::Stream stream;
    runtime::Event timed, untimed;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(runtime::EventCreateWithFlags(&timed, 1));
    assert_ok(runtime::EventCreateWithFlags(&untimed, 2));
    std::atomic<bool> go{false};
    assert_ok(LaunchOp("hold", 0, {}, stream, [&](void *const *, void *) {
        while (!go) {
            std::this_thread::yield();
        }
    }));
    assert_ok(runtime::EventRecord(timed, stream));
    assert_ok(runtime::EventRecord(untimed, stream));
    const runtime::Error pending = runtime::EventQuery(timed);
    go = true;
    assert_int_equal(pending, INFINI_STATUS_NOT_READY);
    assert_ok(runtime::EventSynchronize(untimed));
    assert_ok(runtime::EventQuery(timed));

    float ms = -1;
    assert_ok(runtime::EventElapsedTime(&ms, timed, timed));
    assert_true(ms == 0);
    assert_int_not_equal(runtime::EventElapsedTime(&ms, timed, untimed), runtime::kSuccess);
    assert_ok(runtime::StreamWaitEvent(stream, timed, 0));
    assert_fails(runtime::StreamWaitEvent(stream, timed, 1), INFINI_STATUS_BAD_PARAM, "flags");
    assert_ok(runtime::EventDestroy(timed));
    assert_ok(runtime::EventDestroy(untimed));
    assert_ok(runtime::StreamDestroy(stream));
}

TEST(a_captured_graph_runs_at_its_launch) {
    runtime::Stream stream;
    runtime::Graph graph;
    runtime::GraphExec exec;
    char byte = 0;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(runtime::StreamBeginCapture(stream, Cpu::kStreamCaptureModeRelaxed));
    assert_ok(runtime::MemsetAsync(&byte, 9, 1, stream));
    assert_ok(runtime::StreamEndCapture(stream, &graph));
    assert_ok(runtime::GraphInstantiate(&exec, graph));
    assert_int_equal(byte, 0);
    assert_ok(runtime::GraphLaunch(exec, stream));
    assert_ok(runtime::StreamSynchronize(stream));
    assert_int_equal(byte, 9);
    assert_ok(runtime::GraphExecDestroy(exec));
    assert_ok(runtime::GraphDestroy(graph));
    assert_ok(runtime::StreamDestroy(stream));
}

TEST(an_absent_device_type_never_falls_back_to_the_cpu) {
    int count = -1, id = -1;
    void *ptr = nullptr;
    set_runtime_device_type(Type::kAscend);
    assert_true(runtime_device_type() == Type::kAscend);
    assert_ok(runtime::GetDeviceCount(&count));
    assert_int_equal(count, 0);
    assert_int_not_equal(runtime::SetDevice(0), runtime::kSuccess);
    assert_int_not_equal(runtime::Malloc(&ptr, 1), runtime::kSuccess);
    assert_null(ptr);

    Type elsewhere = Type::kCount;
    std::thread([&] { elsewhere = runtime_device_type(); }).join();
    assert_true(elsewhere == Type::kCpu);
    assert_ok(Cpu::GetDevice(&id));
    assert_true(id == 0 && runtime_device_type() == Type::kAscend);

    set_runtime_device_type(Type::kCount);
    assert_int_not_equal(runtime::Malloc(&ptr, 1), runtime::kSuccess);
    set_runtime_device_type(Type::kCpu);
    assert_ok(runtime::GetDeviceCount(&count));
    assert_int_equal(count, 1);
}

TEST(a_callable_lives_as_long_as_its_recording) {
    runtime::Stream stream;
    infinirtRecording_t recording;
    int sum = 0;
    auto step = std::make_shared<int>(5);
    assert_ok(runtime::StreamCreate(&stream));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(LaunchOp(
        "add", 0, {{&sum, sizeof sum, kReadWrite}}, stream,
        [step](void *const *buffers, void *) { *static_cast<int *>(buffers[0]) += *step; }));
    assert_ok(infinirtRecordEnd(stream, &recording));
    assert_ok(infinirtReplay(recording, stream));
    assert_ok(infinirtReplay(recording, stream));
    assert_true(sum == 10 && step.use_count() == 2);
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(runtime::DeviceSynchronize());
    assert_int_equal(step.use_count(), 1);
    assert_ok(runtime::StreamDestroy(stream));
}

TEST(an_exception_becomes_a_status) {
    const auto token = std::make_shared<int>();
    const auto throwing = [&](auto error, runtime::Stream stream) {
        return LaunchOp("thrower", 0, {}, stream,
                        [token, error](void *const *, void *) { throw decltype(error)(error); });
    };
    assert_fails(throwing(std::runtime_error("100%s bad shape"), nullptr),
                 INFINI_STATUS_INTERNAL_ERROR, "100%s bad shape");
    assert_fails(throwing(std::bad_alloc(), nullptr), INFINI_STATUS_OUT_OF_MEMORY, "thrower");
    assert_fails(throwing(7, nullptr), INFINI_STATUS_INTERNAL_ERROR, "not a std::exception");
    assert_fails(LaunchOp("refuser", 0, std::vector<infinirtBuffer_t>(), nullptr,
                          [](void *const *, void *) { return INFINI_STATUS_BAD_TENSOR_SHAPE; }),
                 INFINI_STATUS_BAD_TENSOR_SHAPE, "refuser");

    runtime::Stream stream;
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(throwing(std::runtime_error("later"), stream));
    assert_fails(runtime::StreamSynchronize(stream), INFINI_STATUS_INTERNAL_ERROR, "later");
    assert_ok(runtime::StreamDestroy(stream));
    assert_ok(runtime::DeviceSynchronize());
    assert_int_equal(token.use_count(), 1);
}

TEST(a_view_declares_every_byte_that_it_reaches) {
    float data[12];
    const auto spans = [&](const TensorView &view, int first, std::size_t count) {
        const infinirtBuffer_t buffer = BufferOf(view, INFINIRT_ACCESS_READ);
        return buffer.ptr == &data[first] && buffer.size == count * sizeof(float);
    };
    assert_true(spans({data, {3, 4}}, 0, 12));
    assert_true(spans({&data[1], {3, 2}, DataType::kFloat32, {}, {4, 1}}, 1, 10));
    assert_true(spans({&data[8], {3, 2}, DataType::kFloat32, {}, {-4, 1}}, 0, 10));
    assert_true(spans({data, {5, 2}, DataType::kFloat32, {}, {0, 1}}, 0, 2));
    assert_true(spans({data, {3, 0}}, 0, 0));
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(memory_calls_reach_the_library),
        cmocka_unit_test(events_follow_cudas_conventions),
        cmocka_unit_test(a_captured_graph_runs_at_its_launch),
        cmocka_unit_test(an_absent_device_type_never_falls_back_to_the_cpu),
        cmocka_unit_test(a_callable_lives_as_long_as_its_recording),
        cmocka_unit_test(an_exception_becomes_a_status),
        cmocka_unit_test(a_view_declares_every_byte_that_it_reaches),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
