// NVIDIA's Runtime and Driver, without CUDA's headers: InfiniOps' Triton JIT uses both, and
// includes only <infini/rt.h>.
#ifndef INFINI_RT_CXX_NVIDIA_HPP
#define INFINI_RT_CXX_NVIDIA_HPP

#include <map>
#include <mutex>

#include "cuda_image.hpp"
#include "operation.hpp"

struct CUstream_st;

template <>
struct infini::rt::runtime::Runtime<infini::rt::Device::Type::kNvidia>
    : detail::FixedRuntime<Device::Type::kNvidia, CUstream_st *> {};

// The module calls of CUDA's driver API, on CUDA's current device. A launch goes through this
// library, so it can be recorded.
template <>
struct infini::rt::driver::Driver<infini::rt::Device::Type::kNvidia> {
  private:
    struct Kernel {
        infinirtKernel_t handle;
        std::optional<int> static_shared_bytes;
    };
    // As in CUDA, a function lives as long as its module.
    struct LoadedModule {
        std::string image;
        infinirtModule_t handle = nullptr;
        std::mutex mutex;
        std::map<std::string, Kernel> kernels;
    };
    using Where = detail::FixedDevice<Device::Type::kNvidia>;

    static runtime::Error NullArgument(const char *message) {
        return detail::Fail(INFINI_STATUS_NULL_POINTER, message);
    }

  public:
    using Error = runtime::Error;
    using Stream = CUstream_st *;
    using Module = LoadedModule *;
    using Function = const Kernel *;
    enum ReadAttribute { kFuncAttributeSharedSizeBytes };
    enum WrittenAttribute { kFuncAttributeMaxDynamicSharedSizeBytes };
    enum FuncCache { kFuncCachePreferShared };
    static constexpr Error kSuccess = INFINI_STATUS_SUCCESS;

    // The image is consumed by the call.
    static Error ModuleLoadData(Module *module, const void *image) {
        if (!module || !image) {
            return NullArgument("ModuleLoadData: an argument is NULL");
        }
        return detail::StatusOf([&] {
            auto made = std::make_unique<LoadedModule>();
            made->image.assign(static_cast<const char *>(image), detail::CudaImage(image).Size());
            const Error status = Where::Run(
                [&] { return detail::C().ModuleLoad(&made->handle, image, made->image.size()); });
            *module = status ? nullptr : made.release();
            return status;
        });
    }

    static Error ModuleUnload(Module module) {
        if (!module) {
            return NullArgument("ModuleUnload: the module is NULL");
        }
        const std::unique_ptr<LoadedModule> ended(module);
        for (const auto &named : module->kernels) {
            if (named.second.handle) {
                detail::C().KernelDestroy(named.second.handle);
            }
        }
        return detail::C().ModuleUnload(module->handle);
    }

    static Error ModuleGetFunction(Function *function, Module module, const char *name) {
        if (!function || !module || !name) {
            return NullArgument("ModuleGetFunction: an argument is NULL");
        }
        return detail::StatusOf([&] {
            const std::lock_guard<std::mutex> lock(module->mutex);
            Kernel &kernel = module->kernels[name];
            Error status = kSuccess;
            if (!kernel.handle) {
                kernel.static_shared_bytes =
                    detail::CudaImage(module->image.c_str()).StaticSharedBytes(name);
                status = detail::C().ModuleGetKernel(&kernel.handle, module->handle, name);
            }
            *function = status ? nullptr : &kernel;
            return status;
        });
    }

    static Error FuncGetAttribute(int *value, ReadAttribute, Function function) {
        if (!value || !function) {
            return NullArgument("FuncGetAttribute: an argument is NULL");
        }
        if (!function->static_shared_bytes) {
            return detail::Fail(INFINI_STATUS_NOT_IMPLEMENTED,
                                "FuncGetAttribute: the size of static shared memory is known only "
                                "for a module that was loaded from a cubin");
        }
        *value = *function->static_shared_bytes;
        return kSuccess;
    }

    // Neither has anything to do. A launch raises the kernel's limit on shared memory itself, and
    // refuses more than the device has. The cache setting is a hint, which CUDA may also ignore.
    static Error FuncSetAttribute(Function function, WrittenAttribute, int) {
        return function ? kSuccess : NullArgument("FuncSetAttribute: the function is NULL");
    }
    static Error FuncSetCacheConfig(Function function, FuncCache) {
        return function ? kSuccess : NullArgument("FuncSetCacheConfig: the function is NULL");
    }

    static Error LaunchKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, Stream stream, void **params, void **extra) {
        if (!function) {
            return NullArgument("LaunchKernel: the function is NULL");
        }
        if (extra) {
            return detail::Fail(INFINI_STATUS_NOT_IMPLEMENTED,
                                "LaunchKernel: `extra` must be NULL");
        }
        // The C call would read a 0 as 1, and run blocks that the caller did not ask for.
        if (!grid_x || !grid_y || !grid_z || !block_x || !block_y || !block_z) {
            return detail::Fail(INFINI_STATUS_BAD_PARAM, "LaunchKernel: a dimension is 0");
        }
        const infinirtLaunchConfig_t config = {
            {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, 0};
        return Where::Run(
            [&] { return infinirtLaunchKernelParams(function->handle, &config, params, stream); });
    }
};

#endif
