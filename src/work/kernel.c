/* Launching kernels. */
#include "work/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "devices/cpu/cpu.h"
#include "runtime/entry.h"
#include "trace/trace.h"
#include "work/launch.h"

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
                       INFINIRT_OP_CAPTURABLE};
    rt_work work = {.op = &op, .args = launch, .args_size = size};
    rt_sink *sink = rt_stream_sink(stream);
    infiniStatus_t status =
        sink ? sink->ops->submit(sink, stream, &work) : rt_work_run(stream, &work);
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

static inline infiniStatus_t launch(infinirtKernel_t kernel_handle,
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
    const bool as_op = rt_stream_sink(stream) || (rt_tracing && rt_is_cpu(device));
    if (!as_op && rt_is_cpu(device)) {
        return rt_cpu_launch(stream->native, kernel->native, blocks, args, args_size);
    }
    const infinirtLaunchConfig_t normal = normalised(config);
    if (RT_UNLIKELY(as_op)) {
        return submit_as_op(stream, kernel, &normal, args, args_size);
    }
    return RT_CALL(device, launch_kernel, stream->native, kernel->native, &normal, args, args_size);
}

infiniStatus_t infinirtLaunchKernel(infinirtKernel_t kernel, const infinirtLaunchConfig_t *config,
                                    const void *args, size_t args_size, infinirtStream_t stream) {
    RT_ENTRY(launch(kernel, config, args, args_size, stream));
}
