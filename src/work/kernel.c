/* Launching kernels. */
#include "work/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/entry.h"
#include "runtime/host.h"
#include "trace/trace.h"
#include "work/operation.h"

/* A launch as an operation's arguments. */
typedef struct {
    void *native;
    rt_module *module; /* retained */
    infinirtLaunchConfig_t config;
    size_t args_size;
    _Alignas(16) char args[];
} kernel_launch;

static infiniStatus_t run_launch(void *const *buffers, const void *args, infinirtStream_t handle) {
    (void)buffers;
    const kernel_launch *launch = args;
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    return RT_CALL(stream->device, launch_kernel, stream->native, launch->native, &launch->config,
                   launch->args, launch->args_size);
}

static void release_launch(void *args) { rt_release(((kernel_launch *)args)->module); }

static infiniStatus_t submit_as_op(rt_stream *stream, const rt_kernel *kernel,
                                   const infinirtLaunchConfig_t *config, const void *args,
                                   size_t args_size) {
    _Alignas(16) char local[512];
    size_t size = sizeof(kernel_launch) + args_size;
    kernel_launch *launch = size <= sizeof local ? (void *)local : malloc(size);
    if (!launch) {
        return rt_fail_no_memory();
    }
    *launch = (kernel_launch){kernel->native, rt_retain(kernel->module), *config, args_size};
    if (args_size) {
        memcpy(launch->args, args, args_size);
    }
    infinirtOp_t op = {kernel->name, run_launch, kernel->module ? release_launch : NULL,
                       RT_OP_BUILT_IN | INFINIRT_OP_CAPTURABLE};
    rt_work work = {.op = &op, .args = launch, .args_size = size};
    infiniStatus_t status = rt_work_submit(stream, &work);
    if (status != RT_OK) {
        release_launch(launch);
    }
    if ((char *)launch != local) {
        free(launch);
    }
    return status;
}

static inline uint32_t at_least_one(uint32_t extent) { return extent + !extent; }

static inline infinirtLaunchConfig_t normalised(const infinirtLaunchConfig_t *config) {
    const uint32_t *grid = config->grid, *block = config->block;
    return (infinirtLaunchConfig_t){
        {at_least_one(grid[0]), at_least_one(grid[1]), at_least_one(grid[2])},
        {at_least_one(block[0]), at_least_one(block[1]), at_least_one(block[2])},
        config->shared_bytes,
        config->flags};
}

static inline infiniStatus_t count_blocks(const infinirtLaunchConfig_t *config, size_t *blocks) {
    RT_REQUIRE_POINTER(config);
    RT_REQUIRE_FLAGS(config->flags, INFINIRT_LAUNCH_DEPENDENT);
    uint64_t plane = (uint64_t)config->grid[0] * at_least_one(config->grid[1]);
    *blocks = plane * at_least_one(config->grid[2]);
    RT_REQUIRE(plane <= INFINIRT_MAX_GRID && *blocks <= INFINIRT_MAX_GRID, INFINI_STATUS_BAD_PARAM,
               "a grid of %u x %u x %u; the limit is %d blocks", config->grid[0],
               at_least_one(config->grid[1]), at_least_one(config->grid[2]), INFINIRT_MAX_GRID);
    return RT_OK;
}

RT_ALWAYS_INLINE infiniStatus_t launch(infinirtKernel_t kernel_handle,
                                       const infinirtLaunchConfig_t *config, const void *args,
                                       size_t args_size, infinirtStream_t stream_handle) {
    const rt_kernel *kernel = rt_handle_peek(kernel_handle, RT_HANDLE_KERNEL);
    if (RT_UNLIKELY(!kernel)) {
        return rt_handle_fail(kernel_handle, RT_HANDLE_KERNEL);
    }
    size_t blocks = 0;
    RT_TRY(count_blocks(config, &blocks));
    RT_TRY(rt_require_args(args, args_size));
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(stream_handle, &stream));
    rt_device *device = stream->device;
    RT_REQUIRE(kernel->device == device, INFINI_STATUS_BAD_PARAM,
               "kernel \"%s\" belongs to %s and the stream to %s", kernel->name,
               kernel->device->name, device->name);
    if (RT_UNLIKELY(!blocks)) {
        return RT_OK;
    }
    /* As an operation, a CPU kernel shows in a trace under its name, where and when it runs. */
    if (stream->kind != RT_STREAM_VENDOR && RT_LIKELY(!rt_stream_sink(stream) && !rt_tracing)) {
        return rt_host.launch(stream->native, kernel->native, blocks, args, args_size);
    }
    const infinirtLaunchConfig_t normal = normalised(config);
    return RT_IN_STREAM(stream, stream->kind != RT_STREAM_VENDOR || rt_stream_sink(stream)
                                    ? submit_as_op(stream, kernel, &normal, args, args_size)
                                    : RT_CALL(device, launch_kernel, stream->native, kernel->native,
                                              &normal, args, args_size));
}

infiniStatus_t infinirtLaunchKernel(infinirtKernel_t kernel, const infinirtLaunchConfig_t *config,
                                    const void *args, size_t args_size, infinirtStream_t stream) {
    RT_ENTRY(launch(kernel, config, args, args_size, stream));
}

static infiniStatus_t launch_with_params(infinirtKernel_t handle,
                                         const infinirtLaunchConfig_t *config, void *const *params,
                                         infinirtStream_t stream) {
    const rt_kernel *kernel = rt_handle_peek(handle, RT_HANDLE_KERNEL);
    if (!kernel) {
        return rt_handle_fail(handle, RT_HANDLE_KERNEL);
    }
    if (!kernel->device->ops.pack_parameters) {
        return rt_fail_on(kernel->device, INFINI_STATUS_NOT_IMPLEMENTED,
                          "this device cannot tell the sizes of a kernel's parameters; pass them "
                          "as a struct to infinirtLaunchKernel");
    }
    /* Vendors allow 32 KiB of parameters, which is too much for some threads' stacks. */
    void *args = malloc(INFINIRT_MAX_ARGS_BYTES);
    size_t size = INFINIRT_MAX_ARGS_BYTES;
    infiniStatus_t status =
        args ? RT_CALL(kernel->device, pack_parameters, kernel->native, params, args, &size)
             : rt_fail_no_memory();
    status = status == RT_OK ? launch(handle, config, args, size, stream) : status;
    free(args);
    return status;
}

infiniStatus_t infinirtLaunchKernelParams(infinirtKernel_t kernel,
                                          const infinirtLaunchConfig_t *config, void *const *params,
                                          infinirtStream_t stream) {
    RT_ENTRY(launch_with_params(kernel, config, params, stream));
}
