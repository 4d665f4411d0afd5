// Sharing a GPU with code that calls CUDA itself, as cuBLAS and PyTorch do. On the simulated
// driver.
#include <cuda.h>

#include <infini/rt/nvidia/data_type_.h>
#include <infini/rt/nvidia/runtime_.h>

#include "support/testing.h"

using namespace infini::rt;
using Type = Device::Type;
using Gpu = runtime::Runtime<Type::kNvidia>;

static_assert(Gpu::Validate() && DeviceEnabled<Type::kNvidia>::value);
static_assert(std::is_same_v<Gpu::Stream, cudaStream_t>);
static_assert(IsFP16<Type::kNvidia, half> && IsBFloat16<Type::kNvidia, cuda_bfloat16>);
static_assert(std::is_same_v<TypeMapType<Type::kNvidia, DataType::kFloat32>, float>);
static_assert(sizeof(cuda_bfloat162) == 4);

#define assert_cuda(call) assert_int_equal(call, CUDA_SUCCESS)

// What cudaSetDevice does.
static void make_current_behind_our_back(int id) {
    CUcontext context;
    assert_cuda(cuDevicePrimaryCtxRetain(&context, id));
    assert_cuda(cuCtxSetCurrent(context));
}

static int vendor_current() {
    CUdevice id = -1;
    assert_cuda(cuCtxGetDevice(&id));
    return id;
}

static int gpu_of(const void *ptr) {
    infinirtPointerAttributes_t attributes = {};
    attributes.struct_size = sizeof attributes;
    assert_ok(infinirtPointerGetAttributes(ptr, &attributes));
    return attributes.device_type == INFINI_DEVICE_NVIDIA ? attributes.device_id : -1;
}

// First of all, while no device is open.
TEST(selecting_a_type_opens_no_device) {
    int count = 0, id = -1, active = -1;
    unsigned flags;
    set_runtime_device_type(Type::kNvidia);
    assert_ok(runtime::GetDeviceCount(&count));
    assert_int_equal(count, 2);
    assert_ok(runtime::SetDevice(1));
    assert_cuda(cuDevicePrimaryCtxGetState(0, &flags, &active));
    assert_int_equal(active, 0);

    set_runtime_device_type(Type::kCpu);
    set_runtime_device_type(Type::kNvidia);
    assert_ok(runtime::GetDevice(&id));
    assert_int_equal(id, 1);
}

TEST(a_fixed_runtime_follows_the_vendors_current_device) {
    for (const infiniDevice_t ours : {INFINI_DEVICE_CPU, INFINI_DEVICE_NVIDIA}) {
        void *on_gpu, *on_cpu;
        infiniDevice_t type;
        int id;
        assert_ok(infinirtSetDevice(ours, 0));
        make_current_behind_our_back(1);
        assert_ok(Gpu::Malloc(&on_gpu, 4));
        assert_ok(runtime::Runtime<Type::kCpu>::Malloc(&on_cpu, 4));
        assert_true(gpu_of(on_gpu) == 1 && gpu_of(on_cpu) == -1);
        assert_ok(Gpu::Free(on_gpu));
        assert_ok(Gpu::Free(on_cpu));
        assert_ok(infinirtGetDevice(&type, &id));
        assert_true(type == ours && id == 0 && vendor_current() == 1);
    }
}

TEST(streams_and_memory_are_the_vendors_own) {
    cudaStream_t stream;
    CUdeviceptr theirs;
    void *ours;
    assert_ok(Gpu::SetDevice(0));
    assert_ok(Gpu::StreamCreate(&stream));
    assert_ok(Gpu::Malloc(&ours, 3));
    assert_cuda(cuMemAlloc(&theirs, 3));
    auto *foreign = reinterpret_cast<void *>(theirs);

    assert_ok(Gpu::MemcpyAsync(foreign, "\1\2\3", 3, Gpu::kMemcpyHostToDevice, stream));
    assert_ok(Gpu::MemcpyAsync(ours, foreign, 3, Gpu::kMemcpyDeviceToDevice, stream));
    assert_cuda(cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(ours), 9, 1, stream));
    assert_true(TensorView(ours, {3}, DataType::kInt8, Type::kNvidia).ToString() ==
                "tensor([9, 2, 3], dtype=int8, device='nvidia:0')");
    assert_cuda(cuMemFree(theirs));
    assert_ok(Gpu::Free(ours));
    assert_ok(Gpu::StreamDestroy(stream));
}

TEST(a_copy_between_two_gpus_copies) {
    void *on[2] = {};
    char text[4] = "";
    for (const int id : {0, 1}) {
        assert_ok(infinirtSetDevice(INFINI_DEVICE_NVIDIA, id));
        assert_ok(infinirtMalloc(&on[id], 4));
    }
    assert_ok(infinirtMemcpy(on[0], "abc", 4, INFINIRT_MEMCPY_H2D));
    assert_ok(infinirtMemcpy(on[1], on[0], 4, INFINIRT_MEMCPY_D2D));
    assert_ok(infinirtMemcpy(text, on[1], 4, INFINIRT_MEMCPY_D2H));
    assert_string_equal(text, "abc");
    assert_ok(infinirtFree(on[0]));
    assert_ok(infinirtFree(on[1]));
}

TEST(an_operator_that_throws_leaves_no_capture_open) {
    cudaStream_t stream;
    infinirtRecording_t recording;
    CUstreamCaptureStatus capture;
    assert_ok(Gpu::StreamCreate(&stream));
    assert_ok(infinirtRecordBegin(stream));
    assert_ok(LaunchOp("thrower", INFINIRT_OP_CAPTURABLE, {}, stream,
                       [](void *const *, void *) { throw std::runtime_error("no kernel"); }));
    assert_ok(infinirtRecordEnd(stream, &recording));
    assert_int_not_equal(infinirtRecordingPrepare(recording, INFINIRT_PREPARE_STRICT, stream), 0);
    assert_non_null(strstr(infinirtGetLastErrorMessage(), "no kernel"));
    assert_cuda(cuStreamIsCapturing(stream, &capture));
    assert_int_equal(capture, CU_STREAM_CAPTURE_STATUS_NONE);
    assert_ok(Gpu::StreamSynchronize(stream));
    assert_ok(infinirtRecordingDestroy(recording));
    assert_ok(Gpu::StreamDestroy(stream));
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(selecting_a_type_opens_no_device),
        cmocka_unit_test(a_fixed_runtime_follows_the_vendors_current_device),
        cmocka_unit_test(streams_and_memory_are_the_vendors_own),
        cmocka_unit_test(a_copy_between_two_gpus_copies),
        cmocka_unit_test(an_operator_that_throws_leaves_no_capture_open),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
