/* Loading modules and making kernels. */
#include <stdlib.h>
#include <string.h>

#include "runtime/entry.h"
#include "runtime/host.h"
#include "runtime/wait.h"
#include "work/kernel.h"
#include "work/operation.h"

static const size_t max_image_bytes = (size_t)4 << 30;

static void unload(rt_deferred *deferred) {
    rt_module *module = RT_CONTAINER(deferred, rt_module, unloading);
    RT_CALL(module->device, module_unload, module->native);
    module->device->retired_modules--;
    free(module);
}

/* Launches don't say which module they use, so only a wait for the whole device frees one. */
static void destroy_module(rt_object *object) {
    rt_module *module = (rt_module *)object;
    module->unloading = (rt_deferred){.run = unload, .kind = RT_VENDOR_FREE};
    module->device->retired_modules++;
    rt_defer_until_idle(module->device, &module->unloading);
}

/* A program that keeps compiling kernels may never make such a wait itself. */
static void unload_backlog(rt_device *device) {
    enum { MOST_RETIRED_MODULES = 16 };
    bool waited = false;
    if (device->retired_modules >= MOST_RETIRED_MODULES &&
        rt_device_drain(device, false, &waited) == RT_OK) {
        rt_deferred_sweep(device, RT_VENDOR_FREE);
    }
}

static infiniStatus_t load(infinirtModule_t *module, const void *image, size_t size) {
    RT_REQUIRE_POINTER(module);
    RT_REQUIRE_POINTER(image);
    RT_REQUIRE(size && size <= max_image_bytes, INFINI_STATUS_BAD_PARAM,
               "the image has %zu bytes; it must have from 1 to 4 GiB", size);
    rt_device *device = rt_current_device();
    RT_REQUIRE(device->ops.module_load, INFINI_STATUS_NOT_IMPLEMENTED,
               "this device has no modules%s",
               rt_is_cpu(device) ? "; use infinirtKernelCreateCpu" : "");
    unload_backlog(device);
    rt_module *loaded = malloc(sizeof *loaded + size + 1);
    if (!loaded) {
        return rt_fail_no_memory();
    }
    memcpy(loaded->image, image, size);
    loaded->image[size] = '\0';
    infiniStatus_t status = RT_CALL(device, module_load, loaded->image, size, &loaded->native);
    if (status != RT_OK) {
        free(loaded);
        return status;
    }
    rt_object_init(&loaded->object, destroy_module);
    loaded->device = device;
    return rt_handle_publish(loaded, RT_HANDLE_MODULE, module);
}

infiniStatus_t infinirtModuleLoad(infinirtModule_t *module, const void *image, size_t size) {
    RT_ENTRY(load(module, image, size));
}

infiniStatus_t infinirtModuleUnload(infinirtModule_t module) {
    RT_ENTRY(rt_handle_destroy(module, RT_HANDLE_MODULE));
}

static void destroy_kernel(rt_object *object) {
    rt_release(((rt_kernel *)object)->module);
    free(object);
}

static infiniStatus_t publish_kernel(infinirtKernel_t *handle, rt_module *module, void *native,
                                     const char *name) {
    size_t length = strnlen(name, RT_MAX_NAME_LENGTH);
    rt_kernel *kernel = calloc(1, sizeof *kernel + length + 1);
    if (!kernel) {
        return rt_fail_no_memory();
    }
    rt_object_init(&kernel->object, destroy_kernel);
    kernel->device = module ? module->device : &rt_cpu;
    kernel->native = native;
    kernel->module = rt_retain(module);
    memcpy(kernel->name, name, length);
    return rt_handle_publish(kernel, RT_HANDLE_KERNEL, handle);
}

static infiniStatus_t get_kernel(infinirtKernel_t *kernel, rt_module *module, const char *name) {
    RT_REQUIRE_POINTER(kernel);
    RT_REQUIRE_POINTER(name);
    void *native = NULL;
    RT_TRY(RT_CALL(module->device, module_get_kernel, module->native, name, &native));
    return publish_kernel(kernel, module, native, name);
}

infiniStatus_t infinirtModuleGetKernel(infinirtKernel_t *kernel, infinirtModule_t module,
                                       const char *name) {
    RT_ENTRY(RT_WITH_HANDLE(rt_module, found, module, RT_HANDLE_MODULE,
                            get_kernel(kernel, found, name)));
}

static infiniStatus_t create_cpu_kernel(infinirtKernel_t *kernel, const char *name,
                                        infinirtCpuKernelFn_t fn) {
    RT_REQUIRE_POINTER(kernel);
    RT_REQUIRE_POINTER(name);
    RT_REQUIRE_POINTER(fn);
    void *native = NULL;
    RT_TRY(rt_host.find_kernel(fn, &native));
    return publish_kernel(kernel, NULL, native, name);
}

infiniStatus_t infinirtKernelCreateCpu(infinirtKernel_t *kernel, const char *name,
                                       infinirtCpuKernelFn_t fn) {
    RT_ENTRY(create_cpu_kernel(kernel, name, fn));
}

infiniStatus_t infinirtKernelDestroy(infinirtKernel_t kernel) {
    RT_ENTRY(rt_handle_destroy(kernel, RT_HANDLE_KERNEL));
}
