/* Modules and launches. */
#include "device.h"

static infiniStatus_t module_load(void *device UNUSED, const void *image, size_t size,
                                  void **module) {
    return CALL_RELAXED(ModuleLoad, module, image, size);
}

static infiniStatus_t module_unload(void *device UNUSED, void *module) {
    return CALL_RELAXED(ModuleUnload, module);
}

static infiniStatus_t module_get_kernel(void *device UNUSED, void *module, const char *name,
                                        void **kernel) {
    int code = RELAXED(api.ModuleGetFunction(kernel, module, name));
    if (code == 0) {
        return PLUGIN_OK;
    }
    failure_text failure;
    infiniStatus_t status = describe_failure("ModuleGetFunction", code, &failure);
    return plugin_fail(status, "%s: %s", failure.text, name);
}

static infiniStatus_t launch_kernel(void *device, void *stream, void *kernel,
                                    const infinirtLaunchConfig_t *config, const void *args,
                                    size_t args_size) {
    return ENQUEUE(device, stream, CALL(Launch, kernel, config, args, args_size, stream));
}

void adapter_add_kernels(infinirtPlugin_t *plugin) {
    if (api.ModuleLoad && api.ModuleUnload && api.ModuleGetFunction && api.Launch) {
        plugin->module_load = module_load;
        plugin->module_unload = module_unload;
        plugin->module_get_kernel = module_get_kernel;
        plugin->launch_kernel = launch_kernel;
    }
}
