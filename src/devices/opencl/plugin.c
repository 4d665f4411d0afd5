/* The OpenCL plugin's table, and its way to the ICD loader. */
#include "opencl.h"

opencl_api api;

infiniStatus_t vendor_failure(const char *call, int code) {
#define ERROR_CASE(name, value, status)                                                            \
    case value:                                                                                    \
        return plugin_fail(INFINI_STATUS_##status, "%s gave " #name " (%d)", call, code);
    switch (code) {
        OPENCL_ERRORS(ERROR_CASE)
    default:
        return plugin_fail(INFINI_STATUS_INTERNAL_ERROR, "%s gave OpenCL error %d", call, code);
    }
}

static bool bind_calls(library *candidate) {
#define REQUIRED_ENTRY(result, name, parameters) {#name, &api.name, REQUIRED},
    static const symbol symbols[] = {OPENCL_CALLS(REQUIRED_ENTRY)};
    return symbols_bind(candidate, "", symbols, COUNT_OF(symbols));
}

static const infinirtPlugin_t table = {
    .struct_size = sizeof table,
    .abi = INFINIRT_PLUGIN_ABI,
    .device_count = opencl_device_count,
    .describe = opencl_describe,
    .open = opencl_open,
    .stream_create = opencl_stream_create,
    .stream_synchronize = opencl_stream_synchronize,
    .stream_query = opencl_stream_query,
    .stream_wait_event = opencl_stream_wait_event,
    .launch_host_func = opencl_launch_host_func,
    .event_create = opencl_event_create,
    .event_destroy = opencl_event_destroy,
    .event_record = opencl_event_record,
    .event_synchronize = opencl_event_synchronize,
    .event_query = opencl_event_query,
    .event_elapsed = opencl_event_elapsed,
    .allocate = opencl_allocate,
    .free = opencl_free,
    .host_allocate = opencl_host_allocate,
    .host_free = opencl_host_free,
    .copy = opencl_copy,
    .copy_async = opencl_copy_async,
    .fill_async = opencl_fill_async,
    .module_load = opencl_module_load,
    .module_unload = opencl_module_unload,
    .module_get_kernel = opencl_module_get_kernel,
    .launch_kernel = opencl_launch_kernel,
};

static infiniStatus_t start_plugin(const infinirtPlugin_t **plugin) {
    library_search search = {.files = NAMES("libOpenCL.so.1")};
    library loader;
    TRY(library_open(&search, (library_options){.after_loading = bind_calls}, &loader));
    TRY(discover_devices());
    *plugin = &table;
    return PLUGIN_OK;
}

PLUGIN_ENTRY(start_plugin)
