// Element types: their sizes, names and C++ types.
#ifndef INFINI_RT_CXX_DATA_TYPE_HPP
#define INFINI_RT_CXX_DATA_TYPE_HPP

#include <cstdint>
#include <cstring>
#include <tuple>

#include "switches.hpp"

namespace infini::rt {

enum class DataType : std::int8_t {
    kInt8,
    kInt16,
    kInt32,
    kInt64,
    kUInt8,
    kUInt16,
    kUInt32,
    kUInt64,
    kFloat16,
    kBFloat16,
    kFloat32,
    kFloat64
};

namespace detail {

struct DataTypeRow {
    DataType type;
    std::size_t size;
    std::string_view name;
};
inline constexpr DataTypeRow kDataTypes[] = {
    {DataType::kInt8, 1, "int8"},       {DataType::kInt16, 2, "int16"},
    {DataType::kInt32, 4, "int32"},     {DataType::kInt64, 8, "int64"},
    {DataType::kUInt8, 1, "uint8"},     {DataType::kUInt16, 2, "uint16"},
    {DataType::kUInt32, 4, "uint32"},   {DataType::kUInt64, 8, "uint64"},
    {DataType::kFloat16, 2, "float16"}, {DataType::kBFloat16, 2, "bfloat16"},
    {DataType::kFloat32, 4, "float32"}, {DataType::kFloat64, 8, "float64"}};

template <typename To, typename From>
To BitCast(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

// Drops the low `count` bits, rounding to nearest and ties to even.
constexpr std::uint32_t RoundOff(std::uint32_t bits, unsigned count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

} // namespace detail

inline constexpr detail::Table kDataTypeToSize{
    "data type", detail::kDataTypes, &detail::DataTypeRow::type, &detail::DataTypeRow::size};
inline constexpr detail::Table kDataTypeToDesc{
    "data type", detail::kDataTypes, &detail::DataTypeRow::type, &detail::DataTypeRow::name};
inline constexpr detail::Table kStringToDataType{
    "data type", detail::kDataTypes, &detail::DataTypeRow::name, &detail::DataTypeRow::type};

// Both conversions from float round to nearest even, as a GPU's do, and keep a NaN a NaN.
struct Float16 {
    std::uint16_t bits;

    static Float16 FromFloat(float value) {
        const auto wide = detail::BitCast<std::uint32_t>(value);
        const std::uint32_t magnitude = wide & 0x7fffffff, exponent = magnitude >> 23;
        std::uint32_t narrow = 0;
        if (exponent >= 127 + 16) {
            narrow = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
        } else if (exponent >= 127 - 14) {
            narrow = detail::RoundOff(magnitude - ((127 - 15) << 23), 13);
        } else if (exponent >= 127 - 25) { // subnormal: the leading 1 becomes explicit
            narrow = detail::RoundOff((magnitude & 0x7fffff) | 0x800000, 126 - exponent);
        }
        return {static_cast<std::uint16_t>((wide >> 16 & 0x8000) | narrow)};
    }

    float ToFloat() const {
        const std::uint32_t magnitude = bits & 0x7fffU;
        const std::uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
        const float value = magnitude < 0x400
                                ? static_cast<float>(magnitude) * 0x1p-24F
                                : detail::BitCast<float>((magnitude << 13) + (rebias << 23));
        return bits & 0x8000 ? -value : value;
    }
};

struct BFloat16 {
    std::uint16_t bits;

    static BFloat16 FromFloat(float value) {
        const auto wide = detail::BitCast<std::uint32_t>(value);
        const bool is_nan = (wide & 0x7fffffff) > 0x7f800000;
        return {
            static_cast<std::uint16_t>(is_nan ? wide >> 16 | 0x40 : detail::RoundOff(wide, 16))};
    }

    float ToFloat() const { return detail::BitCast<float>(std::uint32_t{bits} << 16); }
};

// The C++ type of an element on a device.
template <Device::Type, DataType kType>
struct TypeMap {
    using type = std::tuple_element_t<
        static_cast<std::size_t>(kType),
        std::tuple<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                   std::uint16_t, std::uint32_t, std::uint64_t, Float16, BFloat16, float, double>>;
};

// With this a vendor's data_type_.h puts in its own 16-bit floats.
#define INFINI_RT_MAP_TYPE(device, data_type, native)                                              \
    template <>                                                                                    \
    struct TypeMap<Device::Type::device, DataType::data_type> {                                    \
        using type = native;                                                                       \
    }

template <Device::Type kDevice, DataType kType>
using TypeMapType = typename TypeMap<kDevice, kType>::type;

template <Device::Type kDevice, typename T>
inline constexpr bool IsFP16 = std::is_same_v<T, TypeMapType<kDevice, DataType::kFloat16>>;
template <Device::Type kDevice, typename T>
inline constexpr bool IsBFloat16 = std::is_same_v<T, TypeMapType<kDevice, DataType::kBFloat16>>;

} // namespace infini::rt

#endif
