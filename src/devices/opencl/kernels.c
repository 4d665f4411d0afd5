/* Modules, which are OpenCL C text, and kernel launch. */
#include <stdlib.h>
#include <string.h>

#include "opencl.h"

typedef struct opencl_kernel {
    cl_kernel handle;
    parameter_list *parameters;
    struct opencl_kernel *next;
    char name[];
} opencl_kernel;

typedef struct {
    cl_program program;
    opencl_kernel *kernels;
} opencl_module;

static infiniStatus_t build(const opencl_device *device, cl_program program) {
    int code = api.clBuildProgram(program, 1, &device->id, "-cl-kernel-arg-info", NULL, NULL);
    if (code == 0) {
        return PLUGIN_OK;
    }
    infiniStatus_t status = vendor_check("clBuildProgram", code);
    size_t size = 0;
    api.clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = size > 1 ? calloc(1, size + 1) : NULL;
    if (log &&
        !api.clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL)) {
        plugin_host->fail(status, "clBuildProgram gave error %d: %s", code, log);
    }
    free(log);
    return status;
}

infiniStatus_t opencl_module_load(void *device, const void *image, size_t size, void **module) {
    const opencl_device *self = device;
    const char *text = image;
    if (strlen(text) + 1 < size) {
        return plugin_fail(INFINI_STATUS_BAD_PARAM, "the image is not OpenCL C text");
    }
    int code = 0;
    cl_program program = api.clCreateProgramWithSource(self->context, 1, &text, NULL, &code);
    TRY(vendor_check("clCreateProgramWithSource", code));
    opencl_module *loaded = malloc(sizeof *loaded);
    infiniStatus_t status = loaded ? build(self, program) : plugin_out_of_memory();
    if (status != PLUGIN_OK) {
        api.clReleaseProgram(program);
        free(loaded);
        return status;
    }
    *loaded = (opencl_module){program, NULL};
    *module = loaded;
    return PLUGIN_OK;
}

static void destroy_kernel(opencl_kernel *kernel) {
    if (kernel->handle) {
        api.clReleaseKernel(kernel->handle);
    }
    free(kernel->parameters);
    free(kernel);
}

infiniStatus_t opencl_module_unload(void *device UNUSED, void *module) {
    opencl_module *self = module;
    while (self->kernels) {
        opencl_kernel *kernel = self->kernels;
        self->kernels = kernel->next;
        destroy_kernel(kernel);
    }
    infiniStatus_t status = CALL(clReleaseProgram, self->program);
    free(self);
    return status;
}

static infiniStatus_t find_or_add(opencl_module *module, const char *name, void **found) {
    for (opencl_kernel *known = module->kernels; known; known = known->next) {
        if (strcmp(known->name, name) == 0) {
            *found = known;
            return PLUGIN_OK;
        }
    }
    size_t name_bytes = strlen(name) + 1;
    opencl_kernel *kernel = calloc(1, sizeof *kernel + name_bytes);
    if (!kernel) {
        return plugin_out_of_memory();
    }
    memcpy(kernel->name, name, name_bytes);
    int code = 0;
    kernel->handle = api.clCreateKernel(module->program, name, &code);
    infiniStatus_t status = code ? vendor_check("clCreateKernel", code)
                                 : parameters_read(kernel->handle, &kernel->parameters);
    if (status != PLUGIN_OK) {
        destroy_kernel(kernel);
        return code ? plugin_fail(status, "clCreateKernel gave error %d for %s", code, name)
                    : status;
    }
    kernel->next = module->kernels;
    *found = module->kernels = kernel;
    return PLUGIN_OK;
}

infiniStatus_t opencl_module_get_kernel(void *device, void *module, const char *name,
                                        void **kernel) {
    opencl_device *self = device;
    pthread_mutex_lock(&self->lock);
    infiniStatus_t status = find_or_add(module, name, kernel);
    pthread_mutex_unlock(&self->lock);
    return status;
}

infiniStatus_t opencl_launch_kernel(void *device, void *stream, void *kernel,
                                    const infinirtLaunchConfig_t *config, const void *args,
                                    size_t args_size) {
    const opencl_kernel *self = kernel;
    size_t global[3], local[3];
    for (int axis = 0; axis < 3; ++axis) {
        local[axis] = config->block[axis];
        global[axis] = local[axis] * config->grid[axis];
    }
    submission work;
    infiniStatus_t status = submission_begin(&work, device, stream);
    if (status == PLUGIN_OK) {
        status =
            parameters_set(self->parameters, self->handle, args, args_size, config->shared_bytes);
    }
    if (status == PLUGIN_OK) {
        status = CALL(clEnqueueNDRangeKernel, work.queue, self->handle, 3, NULL, global, local, 0,
                      NULL, &work.done);
    }
    return submission_end(&work, status, NULL);
}
