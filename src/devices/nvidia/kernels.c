/* Modules and launches. */
#include <stdatomic.h>
#include <stdlib.h>

#include "nvidia.h"

/* A kernel may use this much shared memory, static and dynamic together, without asking. */
enum { DEFAULT_SHARED_BYTES = 48 << 10 };

typedef struct nvidia_kernel {
    CUfunction function;
    /* Where its last parameter ends, and the same with the padding that a C struct may add. */
    _Atomic size_t args_size, padded_args_size;
    _Atomic bool knows_args;
    uint32_t static_shared_bytes;
    _Atomic uint32_t allowed_shared_bytes;
    struct nvidia_kernel *next;
} nvidia_kernel;

typedef struct {
    CUmodule handle;
    nvidia_kernel *kernels;
} nvidia_module;

static infiniStatus_t module_load(void *device UNUSED, const void *image, size_t size UNUSED,
                                  void **out) {
    nvidia_module *module = calloc(1, sizeof *module);
    if (!module) {
        return plugin_out_of_memory();
    }
    char log[512] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    CUresult code =
        RELAXED(api.cuModuleLoadDataEx(&module->handle, image, COUNT_OF(options), options, values));
    if (code != 0) {
        free(module);
        return nvidia_failure("cuModuleLoadDataEx", code, log);
    }
    *out = module;
    return PLUGIN_OK;
}

static infiniStatus_t module_unload(void *device UNUSED, void *self) {
    nvidia_module *module = self;
    infiniStatus_t status = CALL_RELAXED(cuModuleUnload, module->handle);
    for (nvidia_kernel *kernel = module->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        free(kernel);
    }
    free(module);
    return status;
}

static infiniStatus_t measure_args(nvidia_kernel *kernel) {
    size_t alignment = 1;
    for (size_t index = 0;; ++index) {
        size_t offset, size;
        CUresult code = api.cuFuncGetParamInfo(kernel->function, index, &offset, &size);
        if (code == CUDA_ERROR_INVALID_VALUE) {
            break; /* past the last */
        }
        TRY(vendor_check("cuFuncGetParamInfo", code));
        kernel->args_size = offset + size;
        /* A parameter's alignment divides both its offset and its size. */
        size_t bound = (offset | size) & -(offset | size);
        alignment = bound > alignment ? bound : alignment;
    }
    kernel->padded_args_size = (kernel->args_size + alignment - 1) & -alignment;
    kernel->knows_args = true;
    return PLUGIN_OK;
}

static infiniStatus_t find_kernel(nvidia_module *module, const char *name, void **out) {
    nvidia_kernel found = {.next = module->kernels};
    CUresult code = api.cuModuleGetFunction(&found.function, module->handle, name);
    if (code != 0) {
        return nvidia_failure("cuModuleGetFunction", code, name);
    }
    for (nvidia_kernel *kernel = module->kernels; kernel; kernel = kernel->next) {
        if (kernel->function == found.function) {
            *out = kernel;
            return PLUGIN_OK;
        }
    }
    int bytes;
    TRY(CALL(cuFuncGetAttribute, &bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, found.function));
    found.static_shared_bytes = bytes;
    found.allowed_shared_bytes = bytes < DEFAULT_SHARED_BYTES ? DEFAULT_SHARED_BYTES - bytes : 0;
    if (api.cuFuncGetParamInfo) {
        TRY(measure_args(&found));
    }
    nvidia_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel) {
        return plugin_out_of_memory();
    }
    *kernel = found;
    *out = module->kernels = kernel;
    return PLUGIN_OK;
}

static infiniStatus_t module_get_kernel(void *self, void *module, const char *name, void **kernel) {
    nvidia_device *device = self;
    pthread_mutex_lock(&device->lock);
    infiniStatus_t status = RELAXED(find_kernel(module, name, kernel));
    pthread_mutex_unlock(&device->lock);
    return status;
}

/* Asks for the most at once, so that launches on other threads can never lower it. */
static infiniStatus_t allow_shared(const nvidia_device *device, nvidia_kernel *kernel,
                                   uint32_t bytes) {
    uint32_t most = device->max_shared_bytes - kernel->static_shared_bytes;
    if (bytes > most) {
        return plugin_fail(INFINI_STATUS_BAD_PARAM,
                           "%u bytes of shared memory were asked for, and this kernel can have %u",
                           bytes, most);
    }
    TRY(CALL_RELAXED(cuFuncSetAttribute, kernel->function,
                     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)most));
    kernel->allowed_shared_bytes = most;
    return PLUGIN_OK;
}

static infiniStatus_t launch_dependent(CUstream stream, CUfunction function,
                                       const infinirtLaunchConfig_t *config, void **extra) {
    CUlaunchAttribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
    CUlaunchConfig launch = {
        .gridDimX = config->grid[0],
        .gridDimY = config->grid[1],
        .gridDimZ = config->grid[2],
        .blockDimX = config->block[0],
        .blockDimY = config->block[1],
        .blockDimZ = config->block[2],
        .sharedMemBytes = config->shared_bytes,
        .hStream = stream,
        .attrs = &early,
        .numAttrs = 1,
    };
    return CALL(cuLaunchKernelEx, &launch, function, NULL, extra);
}

/* Before CUDA 12.4 only a launch tells where the parameters end. The answer is kept, because a
 * refused launch would break a later capture. */
static infiniStatus_t launch_unmeasured(CUstream stream, nvidia_kernel *kernel,
                                        const infinirtLaunchConfig_t *config, const void *args,
                                        size_t args_size) {
    size_t size = args_size;
    void **extra = size ? PACKED_ARGUMENTS(args, &size, CU_LAUNCH_PARAM_END_AS_INT) : NULL;
    TRY(vendor_check("cuLaunchKernel",
                     cuda_family_launch_trimming(api.cuLaunchKernel, kernel->function, config,
                                                 stream, extra, &size)));
    if (size < args_size) {
        kernel->args_size = size;
        kernel->padded_args_size = args_size;
        kernel->knows_args = true;
    }
    return PLUGIN_OK;
}

static infiniStatus_t launch_kernel(void *self, void *stream, void *handle,
                                    const infinirtLaunchConfig_t *config, const void *args,
                                    size_t args_size) {
    const nvidia_device *device = self;
    nvidia_kernel *kernel = handle;
    if (config->shared_bytes > kernel->allowed_shared_bytes) {
        TRY(allow_shared(device, kernel, config->shared_bytes));
    }
    if (!kernel->knows_args) {
        return launch_unmeasured(stream, kernel, config, args, args_size);
    }
    size_t size = kernel->args_size;
    if (args_size < size || args_size > kernel->padded_args_size) {
        return plugin_fail(INFINI_STATUS_BAD_PARAM,
                           "the kernel's parameters take %zu bytes, and %zu were given", size,
                           args_size);
    }
    void **extra = size ? PACKED_ARGUMENTS(args, &size, CU_LAUNCH_PARAM_END_AS_INT) : NULL;
    if (config->flags & INFINIRT_LAUNCH_DEPENDENT && device->overlaps_launches) {
        return launch_dependent(stream, kernel->function, config, extra);
    }
    return vendor_check("cuLaunchKernel", cuda_family_launch(api.cuLaunchKernel, kernel->function,
                                                             config, stream, extra));
}

void nvidia_add_kernels(infinirtPlugin_t *plugin) {
    plugin->module_load = module_load;
    plugin->module_unload = module_unload;
    plugin->module_get_kernel = module_get_kernel;
    plugin->launch_kernel = launch_kernel;
}
