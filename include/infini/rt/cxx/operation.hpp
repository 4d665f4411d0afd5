// Launches or records a C++ callable as an operation of the bridge.
#ifndef INFINI_RT_CXX_OPERATION_HPP
#define INFINI_RT_CXX_OPERATION_HPP

#include <exception>
#include <memory>

#include "tensor_view.hpp"

namespace infini::rt {

// Declares the bytes from a view's lowest element to the end of its highest, gaps included. The
// operation is given the start of that range, which is before data() if a stride is negative.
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

// Turns an exception into a status. pthread_exit also unwinds, with no C++ exception, and must go
// on.
template <typename Call>
Error StatusOf(Call call) {
#ifdef __cpp_exceptions
    try {
        return call();
    } catch (const std::bad_alloc &) {
        return Fail(INFINI_STATUS_OUT_OF_MEMORY, "out of host memory");
    } catch (const std::exception &error) {
        return Fail(INFINI_STATUS_INTERNAL_ERROR, error.what());
    } catch (...) {
        if (!std::current_exception()) {
            throw;
        }
        return Fail(INFINI_STATUS_INTERNAL_ERROR, "an exception that is not a std::exception");
    }
#else
    return call();
#endif
}

// An infinirtOpFn_t whose arguments are the callable itself.
template <typename Run>
Error Invoke(void *const *buffers, const void *args, infinirtStream_t stream) {
    return StatusOf([&]() -> Error {
        const Run &run = *static_cast<const Run *>(args);
        if constexpr (std::is_void_v<decltype(run(buffers, stream))>) {
            run(buffers, stream);
            return INFINI_STATUS_SUCCESS;
        } else {
            return run(buffers, stream);
        }
    });
}

// For a callable that can't be copied as bytes.
template <typename Run>
struct Boxed {
    const Run *run;
    auto operator()(void *const *buffers, void *stream) const { return (*run)(buffers, stream); }
    static void Release(void *args) { delete static_cast<Boxed *>(args)->run; }
};

} // namespace detail

// Does what infinirtLaunchOp does, for a callable `run(void *const *buffers, infinirtStream_t)`
// that returns a status or nothing. The operation keeps `run`, and whatever it captured, until its
// work has ended. If `run` throws, the operation fails, with what() in the message.
template <typename Run, typename Buffers = std::initializer_list<infinirtBuffer_t>>
infiniStatus_t LaunchOp(const char *name, std::uint32_t flags, const Buffers &buffers,
                        infinirtStream_t stream, Run run) {
    const auto launch = [&](const auto &args, void (*release)(void *)) {
        const infinirtOp_t op = {name, detail::Invoke<std::decay_t<decltype(args)>>, release,
                                 flags};
        return detail::SelectedDevice::Run([&] {
            return detail::C().LaunchOp(&op, std::data(buffers), std::size(buffers), &args,
                                        sizeof args, stream);
        });
    };
    if constexpr (std::is_trivially_copyable_v<Run> && alignof(Run) <= 16 &&
                  sizeof(Run) <= INFINIRT_MAX_ARGS_BYTES) {
        return launch(run, nullptr);
    } else {
        return detail::StatusOf([&] {
            detail::Boxed<Run> boxed = {std::make_unique<Run>(std::move(run)).release()};
            const infiniStatus_t status = launch(boxed, detail::Boxed<Run>::Release);
            if (status != INFINI_STATUS_SUCCESS) {
                detail::Boxed<Run>::Release(&boxed);
            }
            return status;
        });
    }
}

} // namespace infini::rt

#endif
