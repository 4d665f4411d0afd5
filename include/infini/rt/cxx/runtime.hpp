// InfiniRT's CUDA-shaped calls: `runtime::X` for the selected device type, and
// `runtime::Runtime<type>::X` for a fixed one. Each has the contract of the C call that it makes.
#ifndef INFINI_RT_CXX_RUNTIME_HPP
#define INFINI_RT_CXX_RUNTIME_HPP

#include "../calls.h"
#include "switches.hpp"

namespace infini::rt::runtime {

using Error = infiniStatus_t;
using Stream = infinirtStream_t;
using Event = infinirtEvent_t;
using Graph = infinirtGraph_t;
using GraphExec = infinirtGraphExec_t;
using MemcpyKind = infinirtMemcpyKind_t;

enum class StreamCaptureMode {
    kStreamCaptureModeGlobal,
    kStreamCaptureModeThreadLocal,
    kStreamCaptureModeRelaxed
};

} // namespace infini::rt::runtime

namespace infini::rt::detail {

using runtime::Error;

// This library's C calls, even if another runtime in the process exports the same names.
__attribute__((visibility("hidden"))) inline const infinirtCalls_t &C() {
    static const infinirtCalls_t &calls = *infinirtGetCalls();
    return calls;
}

inline Error Fail(Error status, const char *message) {
    C().SetLastErrorMessage(message);
    return status;
}

// A GPU type that this thread has selected but not yet used. set_runtime_device_type cannot fail,
// and must not open device 0 when SetDevice(3) is about to follow, so the library is told only at
// the next call. From then on only the library holds the choice, so that the C API and every shared
// object in the process agree on it.
__attribute__((visibility("default"))) inline thread_local std::optional<infiniDevice_t>
    pending_type;

// The device of `runtime::X`.
struct SelectedDevice {
    // The GPU type that the library has not yet been told of, or the CPU if there is none. For a
    // thread that has chosen nothing, in C or C++, that is the type on which threads start.
    static infiniDevice_t Pending() {
        if (pending_type) {
            return *pending_type;
        }
        const infiniDevice_t start = StartingType();
        return start == INFINI_DEVICE_CPU || C().SaveDevice() ? INFINI_DEVICE_CPU : start;
    }

    static infiniDevice_t Type() {
        infiniDevice_t type = Pending();
        if (type == INFINI_DEVICE_CPU) {
            C().GetDevice(&type, nullptr);
        }
        return type;
    }

    template <typename Call>
    static Error Run(Call call) {
        if (infiniDevice_t type = Pending(); type != INFINI_DEVICE_CPU) {
            int id = INFINIRT_VENDOR_CURRENT;
            if (const Error status = C().ExchangeDevice(&type, &id)) {
                return status;
            }
            pending_type.reset();
        }
        return call();
    }

    static Error Set(int id) {
        const Error status = C().SetDevice(Type(), id);
        if (status == INFINI_STATUS_SUCCESS) {
            pending_type.reset();
        }
        return status;
    }
};

// Runs `call` on a device, and leaves the thread's as it was.
template <typename Call>
Error OnDevice(infiniDevice_t type, int id, Call call) {
    void *const saved = C().SaveDevice();
    if (const Error status = C().ExchangeDevice(&type, &id)) {
        return status;
    }
    const Error status = call();
    C().RestoreDevice(saved);
    return status;
}

// The device of `Runtime<type>::X`: the vendor's current one, which PyTorch may have chosen.
template <Device::Type kType>
struct FixedDevice {
    static infiniDevice_t Type() { return Device::ToC(kType); }

    template <typename Call>
    static Error Run(Call call) {
        return OnDevice(Type(), INFINIRT_VENDOR_CURRENT, call);
    }

    static Error Set(int id) {
        if (SelectedDevice::Type() == Type()) {
            return SelectedDevice::Set(id);
        }
        return OnDevice(Type(), id, [id] { return C().SetDevice(Type(), id); });
    }
};

// Calls that take only a handle or an allocation of ours go to its owner, and need no `Where`.
template <typename Where, typename NativeStream>
struct Calls {
    using Error = runtime::Error;
    using Stream = NativeStream;
    using Event = runtime::Event;
    using Graph = runtime::Graph;
    using GraphExec = runtime::GraphExec;
    using MemcpyKind = runtime::MemcpyKind;
    using StreamCaptureMode = runtime::StreamCaptureMode;

    static constexpr Error kSuccess = INFINI_STATUS_SUCCESS;
    static constexpr MemcpyKind kMemcpyHostToHost = INFINIRT_MEMCPY_H2H;
    static constexpr MemcpyKind kMemcpyHostToDevice = INFINIRT_MEMCPY_H2D;
    static constexpr MemcpyKind kMemcpyDeviceToHost = INFINIRT_MEMCPY_D2H;
    static constexpr MemcpyKind kMemcpyDeviceToDevice = INFINIRT_MEMCPY_D2D;
    static constexpr auto kStreamCaptureModeGlobal = StreamCaptureMode::kStreamCaptureModeGlobal;
    static constexpr auto kStreamCaptureModeThreadLocal =
        StreamCaptureMode::kStreamCaptureModeThreadLocal;
    static constexpr auto kStreamCaptureModeRelaxed = StreamCaptureMode::kStreamCaptureModeRelaxed;

    static Error SetDevice(int id) { return Where::Set(id); }
    static Error GetDevice(int *id) { return Run(C().GetDevice, nullptr, id); }
    static Error GetDeviceCount(int *count) { return C().GetDeviceCount(Where::Type(), count); }
    static Error DeviceSynchronize() { return Run(C().DeviceSynchronize); }

    static Error Malloc(void **ptr, size_t size) { return Run(C().Malloc, ptr, size); }
    static Error MallocHost(void **ptr, size_t size) { return Run(C().MallocHost, ptr, size); }
    static Error MallocAsync(void **ptr, size_t size, Stream stream) {
        return Run(C().MallocAsync, ptr, size, stream);
    }
    static Error Free(void *ptr) { return C().Free(ptr); }
    static Error FreeHost(void *ptr) { return C().FreeHost(ptr); }
    static Error FreeAsync(void *ptr, Stream stream) { return Run(C().FreeAsync, ptr, stream); }
    static Error MemGetInfo(size_t *free_bytes, size_t *total_bytes) {
        int id = 0;
        const Error status = GetDevice(&id);
        return status ? status : C().GetMemInfo(Where::Type(), id, free_bytes, total_bytes);
    }
    static Error Memcpy(void *dst, const void *src, size_t size, MemcpyKind kind) {
        return Run(C().Memcpy, dst, src, size, kind);
    }
    static Error MemcpyAsync(void *dst, const void *src, size_t size, MemcpyKind kind,
                             Stream stream) {
        return Run(C().MemcpyAsync, dst, src, size, kind, stream);
    }
    static Error Memset(void *ptr, int value, size_t size) {
        return Run(C().Memset, ptr, value, size);
    }
    static Error MemsetAsync(void *ptr, int value, size_t size, Stream stream) {
        return Run(C().MemsetAsync, ptr, value, size, stream);
    }

    static Error StreamCreate(Stream *stream) {
        infinirtStream_t made = nullptr;
        const Error status = Run(C().StreamCreate, stream ? &made : nullptr);
        if (stream) {
            *stream = static_cast<Stream>(made);
        }
        return status;
    }
    static Error StreamDestroy(Stream stream) { return C().StreamDestroy(stream); }
    static Error StreamSynchronize(Stream stream) { return Run(C().StreamSynchronize, stream); }
    static Error StreamWaitEvent(Stream stream, Event event, unsigned flags) {
        return flags ? Fail(INFINI_STATUS_BAD_PARAM, "StreamWaitEvent: the flags must be 0")
                     : Run(C().StreamWaitEvent, stream, event);
    }

    static Error EventCreate(Event *event) { return Run(C().EventCreate, event); }
    // The flags are CUDA's (1 blocking, 2 no timing), which infinirtEventFlags_t has swapped.
    static Error EventCreateWithFlags(Event *event, unsigned flags) {
        const unsigned swapped = (flags & ~3U) | (flags & 1) << 1 | (flags & 2) >> 1;
        return Run(C().EventCreateWithFlags, event, swapped);
    }
    static Error EventRecord(Event event, Stream stream) {
        return Run(C().EventRecord, event, stream);
    }
    static Error EventQuery(Event event) {
        infinirtEventStatus_t state = INFINIRT_EVENT_COMPLETE;
        const Error status = C().EventQuery(event, &state);
        return status || state == INFINIRT_EVENT_COMPLETE ? status : INFINI_STATUS_NOT_READY;
    }
    static Error EventSynchronize(Event event) { return C().EventSynchronize(event); }
    static Error EventDestroy(Event event) { return C().EventDestroy(event); }
    static Error EventElapsedTime(float *ms, Event start, Event end) {
        return C().EventElapsedTime(ms, start, end);
    }

    static Error StreamBeginCapture(Stream stream, StreamCaptureMode mode) {
        return Run(C().StreamBeginCapture, stream, static_cast<infinirtStreamCaptureMode_t>(mode));
    }
    static Error StreamEndCapture(Stream stream, Graph *graph) {
        return Run(C().StreamEndCapture, stream, graph);
    }
    static Error GraphDestroy(Graph graph) { return C().GraphDestroy(graph); }
    static Error GraphInstantiate(GraphExec *exec, Graph graph) {
        return C().GraphInstantiate(exec, graph, nullptr, nullptr, 0);
    }
    static Error GraphExecDestroy(GraphExec exec) { return C().GraphExecDestroy(exec); }
    static Error GraphLaunch(GraphExec exec, Stream stream) {
        return Run(C().GraphLaunch, exec, stream);
    }

  private:
    template <typename Function, typename... Args>
    static Error Run(Function function, Args... args) {
        return Where::Run([&] { return function(args...); });
    }
};

using Selected = Calls<SelectedDevice, runtime::Stream>;

} // namespace infini::rt::detail

namespace infini::rt {

// This thread's device type. A thread starts on the CPU, unless the program was built with a macro
// such as WITH_NVIDIA for exactly one GPU vendor; then it starts on that vendor's current device.
inline Device::Type runtime_device_type() { return Device::FromC(detail::SelectedDevice::Type()); }

// Selects the type for this thread's `runtime::` calls, and opens no device. If a GPU type has no
// devices, the next such call fails. The C API follows the choice from that call on.
inline void set_runtime_device_type(Device::Type type) {
    detail::pending_type.reset();
    if (type == Device::Type::kCpu) {
        detail::C().SetDevice(INFINI_DEVICE_CPU, 0);
    } else if (detail::SelectedDevice::Type() != Device::ToC(type)) {
        detail::pending_type = Device::ToC(type);
    }
}

} // namespace infini::rt

namespace infini::rt::runtime {

inline constexpr auto kSuccess = detail::Selected::kSuccess;
inline constexpr auto kMemcpyHostToHost = detail::Selected::kMemcpyHostToHost;
inline constexpr auto kMemcpyHostToDevice = detail::Selected::kMemcpyHostToDevice;
inline constexpr auto kMemcpyDeviceToHost = detail::Selected::kMemcpyDeviceToHost;
inline constexpr auto kMemcpyDeviceToDevice = detail::Selected::kMemcpyDeviceToDevice;
inline constexpr auto SetDevice = detail::Selected::SetDevice;
inline constexpr auto GetDevice = detail::Selected::GetDevice;
inline constexpr auto GetDeviceCount = detail::Selected::GetDeviceCount;
inline constexpr auto DeviceSynchronize = detail::Selected::DeviceSynchronize;
inline constexpr auto Malloc = detail::Selected::Malloc;
inline constexpr auto MallocHost = detail::Selected::MallocHost;
inline constexpr auto MallocAsync = detail::Selected::MallocAsync;
inline constexpr auto Free = detail::Selected::Free;
inline constexpr auto FreeHost = detail::Selected::FreeHost;
inline constexpr auto FreeAsync = detail::Selected::FreeAsync;
inline constexpr auto MemGetInfo = detail::Selected::MemGetInfo;
inline constexpr auto Memcpy = detail::Selected::Memcpy;
inline constexpr auto MemcpyAsync = detail::Selected::MemcpyAsync;
inline constexpr auto Memset = detail::Selected::Memset;
inline constexpr auto MemsetAsync = detail::Selected::MemsetAsync;
inline constexpr auto StreamCreate = detail::Selected::StreamCreate;
inline constexpr auto StreamDestroy = detail::Selected::StreamDestroy;
inline constexpr auto StreamSynchronize = detail::Selected::StreamSynchronize;
inline constexpr auto StreamWaitEvent = detail::Selected::StreamWaitEvent;
inline constexpr auto EventCreate = detail::Selected::EventCreate;
inline constexpr auto EventCreateWithFlags = detail::Selected::EventCreateWithFlags;
inline constexpr auto EventRecord = detail::Selected::EventRecord;
inline constexpr auto EventQuery = detail::Selected::EventQuery;
inline constexpr auto EventSynchronize = detail::Selected::EventSynchronize;
inline constexpr auto EventDestroy = detail::Selected::EventDestroy;
inline constexpr auto EventElapsedTime = detail::Selected::EventElapsedTime;
inline constexpr auto StreamBeginCapture = detail::Selected::StreamBeginCapture;
inline constexpr auto StreamEndCapture = detail::Selected::StreamEndCapture;
inline constexpr auto GraphDestroy = detail::Selected::GraphDestroy;
inline constexpr auto GraphInstantiate = detail::Selected::GraphInstantiate;
inline constexpr auto GraphExecDestroy = detail::Selected::GraphExecDestroy;
inline constexpr auto GraphLaunch = detail::Selected::GraphLaunch;

// Derive a runtime of your own from this, and `static_assert(Derived::Validate())` checks that it
// has the members that operators need.
template <typename Derived>
struct DeviceRuntime {
    static constexpr bool Validate() {
        using Native = typename Derived::Stream;
        static_assert(std::is_same_v<decltype(Derived::kDeviceType), const Device::Type>);
        static_assert(std::is_same_v<decltype(Derived::kSuccess), const typename Derived::Error>);
        static_assert(std::is_invocable_v<decltype(Derived::Malloc), void **, size_t>);
        static_assert(std::is_invocable_v<decltype(Derived::Free), void *>);
        static_assert(std::is_invocable_v<decltype(Derived::StreamCreate), Native *>);
        static_assert(std::is_invocable_v<decltype(Derived::StreamDestroy), Native>);
        static_assert(std::is_invocable_v<decltype(Derived::StreamSynchronize), Native>);
        return true;
    }
};

// Defined by <infini/rt/DEVICE/runtime_.h>.
template <Device::Type>
struct Runtime;

} // namespace infini::rt::runtime

namespace infini::rt::driver {

// Modules and launches, for NVIDIA.
template <Device::Type>
struct Driver;

} // namespace infini::rt::driver

namespace infini::rt::detail {

template <Device::Type kType, typename NativeStream>
struct FixedRuntime : Calls<FixedDevice<kType>, NativeStream>,
                      runtime::DeviceRuntime<runtime::Runtime<kType>> {
    static constexpr Device::Type kDeviceType = kType;
    // As the GEMM example in InfiniOps' default build spells them.
    static constexpr auto MemcpyHostToDevice = INFINIRT_MEMCPY_H2D;
    static constexpr auto MemcpyDeviceToHost = INFINIRT_MEMCPY_D2H;

    enum DeviceAttr {
        kDevAttrComputeCapabilityMajor,
        kDevAttrComputeCapabilityMinor,
        kDevAttrWarpSize,
        kDevAttrMaxSharedMemoryPerBlockOptin,
        kDevAttrMaxThreadsPerBlock,
        kDevAttrMultiProcessorCount
    };

    // A number that the vendor does not give is 0.
    static Error DeviceGetAttribute(int *value, DeviceAttr attribute, int id) {
        infinirtDeviceProperties_t has = {};
        has.struct_size = sizeof has;
        if (const Error status = C().GetDeviceProperties(Device::ToC(kType), id, &has)) {
            return status;
        }
        const long values[] = {
            has.architecture_major, has.architecture_minor,    has.warp_size,
            has.max_shared_bytes,   has.max_threads_per_block, has.processor_count};
        if (!value) {
            return Fail(INFINI_STATUS_NULL_POINTER, "DeviceGetAttribute: `value` is NULL");
        }
        if (static_cast<size_t>(attribute) >= std::size(values)) {
            return Fail(INFINI_STATUS_BAD_PARAM, "DeviceGetAttribute: there is no such attribute");
        }
        *value = static_cast<int>(values[attribute]);
        return INFINI_STATUS_SUCCESS;
    }
};

} // namespace infini::rt::detail

#endif
