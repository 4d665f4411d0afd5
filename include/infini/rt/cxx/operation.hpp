// Launches or records a C++ callable as an operation of the bridge.
#ifndef INFINI_RT_CXX_OPERATION_HPP
#define INFINI_RT_CXX_OPERATION_HPP

#include <new>

#include "tensor_view.hpp"

namespace infini::rt {

// Declares the bytes from a view's first element to its last. The operation gets this `ptr`, which
// is the view's data() unless a stride is negative.
inline infinirtBuffer_t BufferOf(const TensorView &view, std::uint32_t access) {
    std::size_t before = 0, size = view.numel() ? view.element_size() : 0;
    for (std::size_t dim = 0; size && dim < view.ndim(); ++dim) {
        const std::ptrdiff_t stride = view.strides()[dim];
        const std::size_t reach = (view.shape()[dim] - 1) * std::abs(stride) * view.element_size();
        before += stride < 0 ? reach : 0;
        size += reach;
    }
    return {reinterpret_cast<void *>(reinterpret_cast<std::uintptr_t>(view.data()) - before), size,
            access};
}

namespace detail {

// An exception must not unwind through the library's C frames.
template <typename Call>
Error StatusOf(Call call) noexcept {
#ifdef __cpp_exceptions
    try {
        return call();
    } catch (const std::bad_alloc &) {
        return Fail(INFINI_STATUS_OUT_OF_MEMORY, "out of host memory");
    } catch (const std::exception &error) {
        return Fail(INFINI_STATUS_INTERNAL_ERROR, error.what());
    } catch (...) {
        return Fail(INFINI_STATUS_INTERNAL_ERROR, "an exception that is not a std::exception");
    }
#else
    return call();
#endif
}

} // namespace detail

// infinirtLaunchOp for `run(void *const *buffers, infinirtStream_t stream)`, which returns a status
// or nothing. A copy of `run` lives as long as the operation. What it throws becomes a status, with
// what() in the message.
template <typename Run, typename Buffers = std::initializer_list<infinirtBuffer_t>>
infiniStatus_t LaunchOp(const char *name, std::uint32_t flags, const Buffers &buffers,
                        infinirtStream_t stream, Run &&run) noexcept {
    using Held = std::decay_t<Run>;
    const auto call = [](void *const *pointers, const void *args, infinirtStream_t on) {
        const Held &held = **static_cast<Held *const *>(args);
        return detail::StatusOf([&]() -> infiniStatus_t {
            if constexpr (std::is_void_v<
                              std::invoke_result_t<const Held &, void *const *, void *>>) {
                held(pointers, on);
                return INFINI_STATUS_SUCCESS;
            } else {
                return held(pointers, on);
            }
        });
    };
    const auto release = [](void *args) { delete *static_cast<Held **>(args); };
    const infinirtOp_t op = {name, call, release, flags};
    return detail::StatusOf([&] {
        Held *held = new Held(std::forward<Run>(run));
        const infiniStatus_t status = detail::SelectedDevice::Run([&] {
            return infinirtLaunchOp(&op, std::data(buffers), std::size(buffers), &held, sizeof held,
                                    stream);
        });
        if (status != INFINI_STATUS_SUCCESS) {
            delete held;
        }
        return status;
    });
}

} // namespace infini::rt

#endif
