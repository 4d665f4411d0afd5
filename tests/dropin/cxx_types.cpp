// The C++ layer's devices, data types and tensor views.
#include <array>
#include <cmath>
#include <unordered_set>

#include "cxx_testing.hpp"

using namespace infini::rt;
using Type = Device::Type;
using Sizes = std::vector<std::size_t>;
using Steps = std::vector<std::ptrdiff_t>;

static_assert(static_cast<int>(Type::kIluvatar) == 6 && static_cast<int>(Type::kHygon) == 7 &&
              static_cast<int>(Type::kThead) == 8 && static_cast<int>(Type::kMars) == 9);
static_assert(Device::ToC(Type::kHygon) == INFINI_DEVICE_HYGON);
static_assert(Device::FromC(INFINI_DEVICE_ALI) == Type::kThead);
static_assert(Device::FromC(INFINI_DEVICE_KUNLUN) == Type::kCount);
static_assert(DeviceEnabled<Type::kCpu>::value);
static_assert(DeviceEnabled<Type::kNvidia>::value);
static_assert(kDataTypeToSize.at(DataType::kBFloat16) == 2);
static_assert(kDataTypeToDesc.at(DataType::kUInt32) == "uint32");
static_assert(kStringToDataType.at("float64") == DataType::kFloat64);
static_assert(std::is_same_v<TypeMapType<Type::kCpu, DataType::kUInt16>, std::uint16_t>);
static_assert(IsFP16<Type::kCpu, Float16> && IsBFloat16<Type::kCpu, BFloat16> &&
              !IsFP16<Type::kCpu, BFloat16>);
static_assert(std::is_same_v<decltype(std::declval<TensorView>().shape()), TensorView::Shape>);
static_assert(!std::is_constructible_v<TensorView, std::vector<TensorView>>);

TEST(devices_have_names) {
    for (int i = 0; i < static_cast<int>(Type::kCount); ++i) {
        const auto type = static_cast<Type>(i);
        assert_true(Device::TypeFromString(std::string(Device::StringFromType(type))) == type);
        assert_true(Device::FromC(Device::ToC(type)) == type);
    }
    assert_true(Device(Type::kThead, 3).ToString() == "thead:3");
    assert_true(Device() == Device(Type::kCpu, 0) && Device(Type::kCpu, 1) != Device());
    assert_throws([] { Device::TypeFromString("tpu"); }, "unknown device type \"tpu\"");
    assert_throws([] { Device::StringFromType(Type::kCount); }, "unknown device type 10");
}

template <std::size_t... kTypes>
static bool sizes_agree(std::index_sequence<kTypes...> /*types*/) {
    return ((sizeof(TypeMapType<Type::kCpu, DataType(kTypes)>) ==
             kDataTypeToSize.at(kStringToDataType.at(kDataTypeToDesc.at(DataType(kTypes))))) &&
            ...);
}

TEST(data_types_agree_with_their_tables) {
    assert_true(sizes_agree(std::make_index_sequence<12>()));
    assert_throws([] { kStringToDataType.at("float8"); }, "unknown data type \"float8\"");
}

// Every finite value, and the floats on and beside the midpoint to its successor.
template <typename Half>
static void check_rounding(int mantissa_bits, int bias, std::uint16_t infinity) {
    const auto exact = [=](unsigned bits) {
        const int exponent = static_cast<int>(bits >> mantissa_bits);
        const unsigned mantissa =
            bits % (1U << mantissa_bits) + (exponent ? 1U << mantissa_bits : 0);
        return std::ldexp(static_cast<double>(mantissa),
                          std::max(exponent, 1) - bias - mantissa_bits);
    };
    for (std::uint16_t bits = 0; bits < infinity; ++bits) {
        const auto value = static_cast<float>(exact(bits));
        const auto middle = static_cast<float>((exact(bits) + exact(bits + 1)) / 2);
        assert_true(Half{bits}.ToFloat() == value);
        assert_true(Half::FromFloat(-value).ToFloat() == -value);
        assert_int_equal(Half::FromFloat(-value).bits, bits | 0x8000);
        assert_int_equal(Half::FromFloat(std::nextafter(middle, 0.F)).bits, bits);
        assert_int_equal(Half::FromFloat(middle).bits, bits + bits % 2);
        assert_int_equal(Half::FromFloat(std::nextafter(middle, INFINITY)).bits, bits + 1);
    }
    assert_int_equal(Half::FromFloat(INFINITY).bits, infinity);
    assert_true(std::isinf(Half{infinity}.ToFloat()));
    for (const std::uint32_t nan : {0x7f800001U, 0x7fffffffU, 0xffffffffU}) {
        assert_true(std::isnan(Half::FromFloat(detail::BitCast<float>(nan)).ToFloat()));
    }
}

TEST(halves_round_to_nearest_even) {
    check_rounding<Float16>(10, 15, 0x7c00);
    check_rounding<BFloat16>(7, 127, 0x7f80);
}

TEST(shapes_act_as_vectors_across_the_inline_limit) {
    TensorView::Shape shape;
    Sizes model;
    for (const std::size_t count : {3, 8, 9, 2, 0, 5, 20, 1}) {
        shape.resize(count, count);
        model.resize(count, count);
        assert_true(shape == model);
        shape.push_back(7);
        model.push_back(7);
        TensorView::Shape copy(10);
        copy = TensorView::Shape(shape);
        shape = copy;
        assert_true(model == copy && copy.back() == 7 && copy != Sizes{99});
    }
    assert_true(TensorView::Strides(3, 0) == (Steps{0, 0, 0}));
    assert_true(TensorView::Strides{3} == Steps{3});
}

TEST(views_describe_slices_and_transposes) {
    float data[6] = {0, 1, 2, 3, 4, 5};
    const TensorView view{data, {2, 3}};
    assert_true(view.dtype() == DataType::kFloat32 && view.device() == Device());
    assert_true(view.strides() == (Steps{3, 1}) && view.IsContiguous() && !view.HasBroadcastDim());
    assert_true(view.numel() == 6 && view.size(-1) == 3 && view.stride(-2) == 3);
    assert_ptr_equal(view[-1][1].data(), &data[4]);
    assert_true(view.T().shape() == (Sizes{3, 2}) && !view.T().IsContiguous());
    assert_ptr_equal(view.T()[2][0].data(), &data[2]);

    const TensorView reversed{&data[3], {2, 3}, DataType::kFloat32, {}, {-3, 1}};
    assert_ptr_equal(reversed[1].data(), data);
    assert_true(TensorView(data, {1, 2}, DataType::kFloat32, {}, {2, 0}).HasBroadcastDim());
    assert_false(TensorView(data, {1, 2}, DataType::kFloat32, {}, {0, 1}).HasBroadcastDim());

    assert_throws([&] { view[2]; }, "no slice 2");
    assert_throws([&] { view[-3]; }, "no slice -3");
    assert_throws([&] { view[0][0][0]; }, "no slice 0");
    assert_throws([&] { return TensorView(data, {2, 3}, DataType::kInt8, {}, {1}); }, "one stride");
}

TEST(views_print_their_values) {
    std::int16_t numbers[4] = {1, -2, 3, 4};
    assert_true(TensorView(numbers, {2, 2}, DataType::kInt16).T().ToString() ==
                "tensor([[1, 3], [-2, 4]], dtype=int16, device='cpu:0')");
    Float16 half = Float16::FromFloat(1.5F);
    assert_true(TensorView(&half, Sizes{}, DataType::kFloat16).ToString() ==
                "tensor(1.500000, dtype=float16, device='cpu:0')");
    assert_true(TensorView(nullptr, {0}).ToString() == "tensor([], dtype=float32, device='cpu:0')");
}

struct OthersTensor {
    const void *data() const { return this; }
    std::vector<std::int64_t> shape() const { return {4, 5}; }
    std::array<int, 2> strides() const { return {1, 4}; }
    DataType dtype() const { return DataType::kInt8; }
    Device device() const { return {Type::kNvidia, 1}; }
};

TEST(views_are_cache_keys_that_ignore_the_data) {
    const OthersTensor other;
    const TensorView view = other;
    assert_ptr_equal(view.data(), &other);
    const Device gpu{Type::kNvidia, 1};
    std::unordered_set<TensorView> keys{view};
    assert_true(keys.count({nullptr, {4, 5}, DataType::kInt8, gpu, {1, 4}}));
    assert_false(keys.count({nullptr, {4, 5}, DataType::kInt8, gpu}));
    assert_false(keys.count({nullptr, {4, 5}, DataType::kUInt8, gpu, {1, 4}}));
    assert_false(keys.count({nullptr, {4, 5}, DataType::kInt8, Type::kNvidia, {1, 4}}));
}

// The linker sends this file's calls of operator new[] here, which leaves a sanitizer's own in
// place.
static int allocations;
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void *__real__Znam(std::size_t size);
extern "C" void *__wrap__Znam(std::size_t size) {
    ++allocations;
    return __real__Znam(size);
}
// NOLINTEND(bugprone-reserved-identifier)

TEST(views_allocate_nothing_up_to_rank_8) {
    for (std::size_t rank = 1; rank <= 9; ++rank) {
        const Sizes shape(rank, 2);
        const volatile int &count = allocations;
        const int before = count;
        const TensorView view{nullptr, shape};
        const TensorView same{nullptr, view.shape(), view.dtype(), view.device(), view.strides()};
        assert_true(std::equal_to<TensorView>()(view, same.T().T()));
        assert_int_equal(same[0].numel(), 1U << (rank - 1));
        assert_int_equal(count == before, rank <= 8);
    }
}

// InfiniOps tells two calls' scalars apart by their combined hash alone.
TEST(small_scalars_do_not_collide) {
    std::unordered_set<std::size_t> hashes;
    for (int a = -50; a < 50; ++a) {
        for (int b = -50; b < 50; ++b) {
            std::size_t seed = 0;
            HashCombine(seed, a);
            HashCombine(seed, std::optional(std::vector{b}));
            hashes.insert(seed);
        }
    }
    assert_int_equal(hashes.size(), 100 * 100);
}

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(devices_have_names),
        cmocka_unit_test(data_types_agree_with_their_tables),
        cmocka_unit_test(halves_round_to_nearest_even),
        cmocka_unit_test(shapes_act_as_vectors_across_the_inline_limit),
        cmocka_unit_test(views_describe_slices_and_transposes),
        cmocka_unit_test(views_print_their_values),
        cmocka_unit_test(views_are_cache_keys_that_ignore_the_data),
        cmocka_unit_test(small_scalars_do_not_collide),
        cmocka_unit_test(views_allocate_nothing_up_to_rank_8),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
