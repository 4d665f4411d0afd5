// Which devices the including build is for. One library serves every vendor, so the build's own
// switches decide: InfiniCore's ENABLE_*_API and InfiniOps' WITH_*.
#ifndef INFINI_RT_CXX_SWITCHES_HPP
#define INFINI_RT_CXX_SWITCHES_HPP

#include <atomic>

#include "device.hpp"

namespace infini::rt::detail {

constexpr unsigned Bit(infiniDevice_t type) { return 1U << type; }

// The switches of this source file.
static constexpr unsigned kSwitches =
#if defined(ENABLE_CPU_API) || defined(WITH_CPU)
    Bit(INFINI_DEVICE_CPU) |
#endif
#if defined(ENABLE_NVIDIA_API) || defined(WITH_NVIDIA)
    Bit(INFINI_DEVICE_NVIDIA) |
#endif
#if defined(ENABLE_CAMBRICON_API) || defined(WITH_CAMBRICON)
    Bit(INFINI_DEVICE_CAMBRICON) |
#endif
#if defined(ENABLE_ASCEND_API) || defined(WITH_ASCEND)
    Bit(INFINI_DEVICE_ASCEND) |
#endif
#if defined(ENABLE_METAX_API) || defined(WITH_METAX)
    Bit(INFINI_DEVICE_METAX) |
#endif
#if defined(ENABLE_MOORE_API) || defined(WITH_MOORE)
    Bit(INFINI_DEVICE_MOORE) |
#endif
#if defined(ENABLE_ILUVATAR_API) || defined(WITH_ILUVATAR)
    Bit(INFINI_DEVICE_ILUVATAR) |
#endif
#ifdef ENABLE_KUNLUN_API
    Bit(INFINI_DEVICE_KUNLUN) |
#endif
#if defined(ENABLE_HYGON_API) || defined(WITH_HYGON)
    Bit(INFINI_DEVICE_HYGON) |
#endif
#ifdef ENABLE_QY_API
    Bit(INFINI_DEVICE_QY) |
#endif
#if defined(ENABLE_ALI_API) || defined(WITH_THEAD)
    Bit(INFINI_DEVICE_ALI) |
#endif
#if defined(ENABLE_MARS_API) || defined(WITH_MARS)
    Bit(INFINIRT_DEVICE_MARS) |
#endif
    0U;

// The GPU switches of all source files in the process, so that they agree on where a thread starts.
__attribute__((visibility("default"))) inline std::atomic<unsigned> gpu_switches;
[[maybe_unused]] static const unsigned kSwitchesAdded =
    kSwitches ? gpu_switches |= kSwitches & ~Bit(INFINI_DEVICE_CPU) : 0;

// The GPU type that the program was built for if there is exactly one, and otherwise the CPU.
inline infiniDevice_t StartingType() {
    const unsigned bits = gpu_switches.load(std::memory_order_relaxed);
    return bits && !(bits & (bits - 1)) ? static_cast<infiniDevice_t>(__builtin_ctz(bits))
                                        : INFINI_DEVICE_CPU;
}

// Specialised by <infini/rt/DEVICE/device_.h>.
template <Device::Type>
struct Included : std::false_type {};

} // namespace infini::rt::detail

namespace infini::rt {

// True for the CPU, for a device whose switch is set or whose device_.h is included, and for every
// device when no switch is set.
template <Device::Type kType>
struct DeviceEnabled
    : std::disjunction<
          std::bool_constant<kType == Device::Type::kCpu || !detail::kSwitches ||
                             (detail::kSwitches & detail::Bit(Device::ToC(kType))) != 0>,
          detail::Included<kType>> {};

} // namespace infini::rt

#endif
