// One vendor's C++ headers, in a program built with that vendor's switch, on its simulated library.
// vendors.cmake defines the capitals.
#include <thread>

#include DATA_TYPE_HEADER
#include RUNTIME_HEADER

#include "support/testing.h"

using namespace infini::rt;
using Type = Device::Type;
constexpr Type kType = Device::TypeFromString(VENDOR);
using Gpu = runtime::Runtime<kType>;
using Cpu = runtime::Runtime<Type::kCpu>;

static_assert(Gpu::Validate() && Gpu::kDeviceType == kType);
static_assert(std::is_same_v<Gpu::Stream, STREAM>);
static_assert(IsFP16<kType, HALF> && IsBFloat16<kType, BFLOAT>);
static_assert(std::is_same_v<TypeMapType<kType, DataType::kFloat32>, float>);
#if defined(WITH_ASCEND)
static_assert(ascend::ToAclDtype(DataType::kInt8) == ACL_INT8);
static_assert(ascend::ToAclDtype(DataType::kUInt64) == ACL_UINT64);
static_assert(ascend::ToAclDtype(DataType::kBFloat16) == ACL_BF16);
static_assert(ascend::ToAclDtype(DataType::kFloat32) == ACL_FLOAT);
static_assert(ascend::IsIntegerDtype(DataType::kUInt64));
static_assert(!ascend::IsIntegerDtype(DataType::kFloat16));
#elif !defined(WITH_CAMBRICON)
static_assert(IsBFloat16<kType, cuda_bfloat16> && sizeof(cuda_bfloat162) == 4);
#endif

static Type owner_of(void *ptr) {
    infinirtPointerAttributes_t attributes = {};
    attributes.struct_size = sizeof attributes;
    return infinirtPointerGetAttributes(ptr, &attributes) ? Type::kCount
                                                          : Device::FromC(attributes.device_type);
}

// Whose memory `allocate` gives, or kCount if it fails.
static Type type_from(decltype(runtime::Malloc) allocate) {
    void *ptr = nullptr;
    const Type type = allocate(&ptr, 4) ? Type::kCount : owner_of(ptr);
    return runtime::Free(ptr) ? Type::kCount : type;
}

// Where a new thread's `runtime::` calls go after `first`.
template <typename First>
static Type type_after(First first) {
    Type said = Type::kCount, used = Type::kCount;
    std::thread([&] {
        first();
        said = runtime_device_type();
        used = type_from(runtime::Malloc);
    }).join();
    assert_int_equal(said, used);
    return used;
}

static const Type type_before_main = runtime_device_type();

TEST(a_thread_starts_on_the_programs_gpu) {
    assert_int_equal(type_before_main, kType);
    assert_int_equal(type_after([] {}), kType);
}

TEST(a_fixed_runtime_does_not_choose_for_the_thread) {
    Type fixed = Type::kCount;
    assert_int_equal(type_after([&] { fixed = type_from(Cpu::Malloc); }), kType);
    assert_int_equal(fixed, Type::kCpu);
    assert_int_equal(type_after([] { Cpu::SetDevice(0); }), kType);
}

TEST(a_choice_in_either_language_holds) {
    assert_int_equal(type_after([] { set_runtime_device_type(Type::kCpu); }), Type::kCpu);
    assert_int_equal(type_after([] { infinirtSetDevice(INFINI_DEVICE_CPU, 0); }), Type::kCpu);
    const auto look_then_choose = [] {
        runtime_device_type();
        type_from(Gpu::Malloc);
        infinirtSetDevice(INFINI_DEVICE_CPU, 0);
    };
    assert_int_equal(type_after(look_then_choose), Type::kCpu);
}

TEST(an_operation_on_a_cpu_stream_stays_on_the_cpu) {
    infinirtStream_t stream;
    Type inside = Type::kCount;
    set_runtime_device_type(Type::kCpu);
    assert_ok(infinirtStreamCreateWithFlags(&stream, INFINIRT_STREAM_NON_BLOCKING));
    assert_ok(LaunchOp("look", 0, {}, stream,
                       [&](void *const *, void *) { inside = runtime_device_type(); }));
    assert_ok(runtime::StreamSynchronize(stream));
    assert_int_equal(inside, Type::kCpu);
    assert_ok(runtime::StreamDestroy(stream));
}

TEST(the_fixed_runtime_reaches_the_vendor) {
    STREAM stream;
    void *memory;
    char text[4] = "";
    assert_ok(Gpu::StreamCreate(&stream));
    assert_ok(Gpu::Malloc(&memory, 4));
    assert_int_equal(owner_of(memory), kType);
    assert_ok(Gpu::MemcpyAsync(memory, "abc", 4, Gpu::kMemcpyHostToDevice, stream));
    assert_ok(Gpu::StreamSynchronize(stream));
    assert_ok(Gpu::Memcpy(text, memory, 4, Gpu::kMemcpyDeviceToHost));
    assert_string_equal(text, "abc");
    assert_ok(Gpu::Free(memory));
    assert_ok(Gpu::StreamDestroy(stream));
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_starts_on_the_programs_gpu),
        cmocka_unit_test(a_fixed_runtime_does_not_choose_for_the_thread),
        cmocka_unit_test(a_choice_in_either_language_holds),
        cmocka_unit_test(an_operation_on_a_cpu_stream_stays_on_the_cpu),
        cmocka_unit_test(the_fixed_runtime_reaches_the_vendor),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
