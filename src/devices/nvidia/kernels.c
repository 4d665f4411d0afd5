/* Modules and launches. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "layouts.h"
#include "nvidia.h"

/* A kernel may use this much shared memory, static and dynamic together, without asking. */
enum { DEFAULT_SHARED_BYTES = 48 << 10 };

/* Follows arguments that pack_parameters has laid out as the driver does, and not as a C struct. */
static const uint64_t packed_mark[2] = {0x8f1d3c6b5a7e9204, 0xc47b02e9d16f83a5};

typedef struct struct_layout {
    size_t size;
    struct struct_layout *next;
    size_t offsets[];
} struct_layout;

typedef struct nvidia_kernel {
    CUfunction function;
    /* Where its last parameter ends, and the same with the padding that a C struct may add. */
    _Atomic size_t args_size, padded_args_size;
    _Atomic bool knows_args;
    parameter *parameters; /* from CUDA 12.4 on */
    size_t parameter_count;
    /* A C struct of its parameters may differ from the driver's layout: see layouts.h. */
    bool may_be_shifted;
    _Atomic(struct_layout *) layouts; /* for the sizes of struct that it has been given */
    uint32_t static_shared_bytes;
    _Atomic uint32_t allowed_shared_bytes;
    struct nvidia_kernel *next;
} nvidia_kernel;

typedef struct {
    CUmodule handle;
    nvidia_kernel *kernels;
    bool hides_tensor_maps; /* it may take some, and the driver cannot say where */
} nvidia_module;

static infiniStatus_t module_load(void *device, const void *image, size_t size, void **out) {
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
    module->hides_tensor_maps = !api.cuFuncGetParamInfo &&
                                ((nvidia_device *)device)->has_clusters &&
                                image_may_take_tensor_maps(image, size);
    *out = module;
    return PLUGIN_OK;
}

static infiniStatus_t module_unload(void *device UNUSED, void *self) {
    nvidia_module *module = self;
    infiniStatus_t status = CALL_RELAXED(cuModuleUnload, module->handle);
    for (nvidia_kernel *kernel = module->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        for (struct_layout *layout = kernel->layouts, *later; layout; layout = later) {
            later = layout->next;
            free(layout);
        }
        free(kernel->parameters);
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
        parameter *parameters = realloc(kernel->parameters, (index + 1) * sizeof *parameters);
        if (!parameters) {
            return plugin_out_of_memory();
        }
        kernel->parameters = parameters;
        parameters[kernel->parameter_count++] = (parameter){offset, size};
        kernel->may_be_shifted |= may_be_shifted(size);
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
    nvidia_kernel found = {.may_be_shifted = module->hides_tensor_maps, .next = module->kernels};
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
    nvidia_kernel *kernel = malloc(sizeof *kernel);
    infiniStatus_t status = !kernel                  ? plugin_out_of_memory()
                            : api.cuFuncGetParamInfo ? measure_args(&found)
                                                     : PLUGIN_OK;
    if (status != PLUGIN_OK) {
        free(found.parameters);
        free(kernel);
        return status;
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

/* The arguments are in either `pointers` or `extra`. */
static inline infiniStatus_t launch(const nvidia_device *device, CUstream stream,
                                    CUfunction function, const infinirtLaunchConfig_t *config,
                                    void **pointers, void **extra) {
    const uint32_t *grid = config->grid, *block = config->block;
    if (!(config->flags & INFINIRT_LAUNCH_DEPENDENT) || !device->overlaps_launches) {
        return CALL(cuLaunchKernel, function, grid[0], grid[1], grid[2], block[0], block[1],
                    block[2], config->shared_bytes, stream, pointers, extra);
    }
    CUlaunchAttribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
    CUlaunchConfig dependent = {
        grid[0], grid[1], grid[2], block[0], block[1], block[2], config->shared_bytes,
        stream,  &early,  1};
    return CALL(cuLaunchKernelEx, &dependent, function, pointers, extra);
}

static infiniStatus_t find_layout(const nvidia_device *device, nvidia_kernel *kernel, size_t size,
                                  const size_t **offsets) {
    struct_layout *layout = kernel->layouts;
    while (layout && layout->size != size) {
        layout = layout->next;
    }
    if (!layout) {
        layout = calloc(1, sizeof *layout + 2 * kernel->parameter_count * sizeof *layout->offsets);
        if (!layout) {
            return plugin_out_of_memory();
        }
        layout_count found = find_struct_layout(kernel->parameters, kernel->parameter_count,
                                                device->parameter_skew, size, layout->offsets);
        if (found != ONE_LAYOUT) {
            free(layout);
            return plugin_fail(INFINI_STATUS_BAD_PARAM,
                               "%s struct of the kernel's parameters has the %zu bytes that were "
                               "given; infinirtLaunchKernelParams takes them one by one",
                               found == NO_LAYOUT ? "no" : "more than one", size);
        }
        layout->size = size;
        while (!atomic_compare_exchange_weak(&kernel->layouts, &layout->next, layout)) {
        }
    }
    *offsets = layout->offsets;
    return PLUGIN_OK;
}

/* With one pointer for each parameter, the driver does the laying out. */
__attribute__((noinline)) static infiniStatus_t
launch_by_pointers(const nvidia_device *device, CUstream stream, nvidia_kernel *kernel,
                   const infinirtLaunchConfig_t *config, const char *args, size_t args_size) {
    const size_t *offsets = NULL;
    size_t end = kernel->args_size, count = kernel->parameter_count;
    if (args_size != end + sizeof packed_mark ||
        memcmp(args + end, packed_mark, sizeof packed_mark) != 0) {
        TRY(find_layout(device, kernel, args_size, &offsets));
    }
    void *few[32], **pointers = count <= COUNT_OF(few) ? few : malloc(count * sizeof *pointers);
    if (!pointers) {
        return plugin_out_of_memory();
    }
    for (size_t i = 0; i < count; ++i) {
        pointers[i] = (void *)(args + (offsets ? offsets[i] : kernel->parameters[i].offset));
    }
    infiniStatus_t status = launch(device, stream, kernel->function, config, pointers, NULL);
    if (pointers != few) {
        free(pointers);
    }
    return status;
}

static infiniStatus_t pack_parameters(void *device UNUSED, void *handle, void *const *parameters,
                                      void *args, size_t *args_size) {
    const nvidia_kernel *kernel = handle;
    size_t end = kernel->args_size, mark_size = kernel->may_be_shifted ? sizeof packed_mark : 0;
    if (end + mark_size > *args_size) {
        return plugin_fail(INFINI_STATUS_BAD_PARAM,
                           "the kernel's parameters take %zu bytes, and there is room for %zu",
                           end + mark_size, *args_size);
    }
    memset(args, 0, end);
    for (size_t i = 0; i < kernel->parameter_count; ++i) {
        if (!parameters || !parameters[i]) {
            return plugin_fail(
                INFINI_STATUS_NULL_POINTER,
                "the kernel has %zu parameters, and the pointer to number %zu is NULL",
                kernel->parameter_count, i);
        }
        memcpy((char *)args + kernel->parameters[i].offset, parameters[i],
               kernel->parameters[i].size);
    }
    memcpy((char *)args + end, packed_mark, mark_size);
    *args_size = end + mark_size;
    return PLUGIN_OK;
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
    if (kernel->may_be_shifted && kernel->parameters) {
        return launch_by_pointers(device, stream, kernel, config, args, args_size);
    }
    if (kernel->may_be_shifted && args_size >= TENSOR_MAP_BYTES &&
        args_size % TENSOR_MAP_ALIGNMENT == 0) {
        return plugin_fail(INFINI_STATUS_NOT_IMPLEMENTED,
                           "the kernel may take a tensor map, and only a driver for CUDA 12.4 or "
                           "later can say where it goes");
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
    return launch(device, stream, kernel->function, config, NULL, extra);
}

void nvidia_add_kernels(infinirtPlugin_t *plugin) {
    plugin->module_load = module_load;
    plugin->module_unload = module_unload;
    plugin->module_get_kernel = module_get_kernel;
    plugin->launch_kernel = launch_kernel;
    plugin->pack_parameters = api.cuFuncGetParamInfo ? pack_parameters : NULL;
}
