// A device by type and index.
#ifndef INFINI_RT_CXX_DEVICE_HPP
#define INFINI_RT_CXX_DEVICE_HPP

#include "../types.h"
#include "hash.hpp"
#include "table.hpp"

namespace infini::rt {

class Device {
  public:
    // From kHygon on, the numbers differ from infiniDevice_t's.
    enum class Type {
        kCpu,
        kNvidia,
        kCambricon,
        kAscend,
        kMetax,
        kMoore,
        kIluvatar,
        kHygon,
        kThead,
        kMars,
        kCount
    };

    constexpr Device(Type type = Type::kCpu, int index = 0) : type_(type), index_(index) {}

    // Both throw std::out_of_range for what they don't know.
    static constexpr Type TypeFromString(std::string_view name) {
        return detail::Table("device type", kRows, &Row::name, &Row::type).at(name);
    }
    static constexpr std::string_view StringFromType(Type type) {
        return detail::Table("device type", kRows, &Row::type, &Row::name).at(type);
    }

    // To and from the C API. A device that has no name here is kCount, which no C call accepts.
    static constexpr infiniDevice_t ToC(Type type) {
        return static_cast<unsigned>(type) < std::size(kRows) ? kRows[static_cast<int>(type)].c
                                                              : kNoDevice;
    }
    static constexpr Type FromC(infiniDevice_t c) {
        for (const Row &row : kRows) {
            if (row.c == c) {
                return row.type;
            }
        }
        return Type::kCount;
    }

    constexpr const Type &type() const { return type_; }
    constexpr const int &index() const { return index_; }
    std::string ToString() const {
        return std::string(StringFromType(type_)) + ':' + std::to_string(index_);
    }

    friend constexpr bool operator==(const Device &a, const Device &b) {
        return a.type_ == b.type_ && a.index_ == b.index_;
    }
    friend constexpr bool operator!=(const Device &a, const Device &b) { return !(a == b); }

  private:
    struct Row {
        Type type;
        infiniDevice_t c;
        std::string_view name;
    };
    static constexpr Row kRows[] = {{Type::kCpu, INFINI_DEVICE_CPU, "cpu"},
                                    {Type::kNvidia, INFINI_DEVICE_NVIDIA, "nvidia"},
                                    {Type::kCambricon, INFINI_DEVICE_CAMBRICON, "cambricon"},
                                    {Type::kAscend, INFINI_DEVICE_ASCEND, "ascend"},
                                    {Type::kMetax, INFINI_DEVICE_METAX, "metax"},
                                    {Type::kMoore, INFINI_DEVICE_MOORE, "moore"},
                                    {Type::kIluvatar, INFINI_DEVICE_ILUVATAR, "iluvatar"},
                                    {Type::kHygon, INFINI_DEVICE_HYGON, "hygon"},
                                    {Type::kThead, INFINI_DEVICE_ALI, "thead"},
                                    {Type::kMars, INFINIRT_DEVICE_MARS, "mars"}};
    // Within the range of InfiniCore's definition of the enum, and unassigned.
    static constexpr auto kNoDevice = static_cast<infiniDevice_t>(15);

    Type type_;
    int index_;
};

} // namespace infini::rt

template <>
struct std::hash<infini::rt::Device> {
    std::size_t operator()(const infini::rt::Device &device) const noexcept {
        return static_cast<std::size_t>(device.type()) << 16 ^ device.index();
    }
};

#endif
