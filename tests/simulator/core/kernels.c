/* Modules are text, and each ".entry NAME" in one is served by a built-in kernel of that name. */
#include <ctype.h>

#include "state.h"

struct builtin {
    const char *name;
    bool (*run)(op_t *op);
    size_t param_count;
    struct {
        size_t offset, size;
    } params[5];
};

static bool kernel_may_touch(const op_t *op, const void *ptr, size_t size) {
    uintptr_t address = (uintptr_t)ptr;
    return !size || memory_valid(address, size, sim_pointer(address).space, op->device);
}

static bool axpb_u32(op_t *op) {
    sim_axpb_args_t args;
    uint32_t values[1024];
    memcpy(&args, op->work.kernel.args, sizeof args);
    size_t count = args.count < op->work.kernel.threads ? args.count : op->work.kernel.threads;
    if (!kernel_may_touch(op, args.dst, 4 * count) || !kernel_may_touch(op, args.src, 4 * count) ||
        ((uintptr_t)args.dst | (uintptr_t)args.src) % 4) {
        return false;
    }
    for (size_t first = 0; first < count; first += 1024) {
        size_t step = count - first < 1024 ? count - first : 1024;
        memory_read(values, (uintptr_t)(args.src + first), 4 * step);
        for (size_t i = 0; i < step; i++) {
            values[i] = args.a * values[i] + args.b;
        }
        memory_write((uintptr_t)(args.dst + first), values, 4 * step);
    }
    return true;
}

static bool spin_ns(op_t *op) {
    op->time += op->work.kernel.args[0];
    return true;
}

static bool empty(op_t *op) { return op != NULL; }

static bool copy_list(op_t *op) {
    struct {
        void *dst, *src;
        size_t size;
    } copy;
    uintptr_t list = op->work.kernel.args[0];
    uint32_t count = (uint32_t)op->work.kernel.args[1];
    if (!kernel_may_touch(op, (void *)list, count * sizeof copy)) {
        return false;
    }
    while (count--) { /* the list promises no order */
        memory_read(&copy, list + count * sizeof copy, sizeof copy);
        if (!kernel_may_touch(op, copy.dst, copy.size) ||
            !kernel_may_touch(op, copy.src, copy.size)) {
            return false;
        }
        memory_copy((uintptr_t)copy.dst, (uintptr_t)copy.src, copy.size);
    }
    return true;
}

static const builtin_t builtins[] = {
    {"axpb_u32", axpb_u32, 5, {{0, 8}, {8, 8}, {16, 4}, {20, 4}, {24, 4}}},
    {"spin_ns", spin_ns, 1, {{0, 8}}},
    {"empty", empty, 0, {{0, 0}}},
    {"infinirt_copy_list", copy_list, 2, {{0, 8}, {8, 4}}},
};
enum { BUILTIN_COUNT = sizeof builtins / sizeof *builtins };

typedef struct {
    const builtin_t *builtin;
    void *handle; /* NULL if the module lacks this kernel */
    uint64_t serial;
    int device;
    unsigned shared_limit;
} function_t;

typedef struct {
    function_t functions[BUILTIN_COUNT];
} module_t;

static bool has_entry(const char *image, const char *name) {
    size_t length = strlen(name);
    while ((image = strstr(image, ".entry"))) {
        image += strlen(".entry");
        image += strspn(image, " \t\r\n");
        if (!strncmp(image, name, length) && !isalnum((unsigned char)image[length]) &&
            image[length] != '_') {
            return true;
        }
    }
    return false;
}

sim_status_t sim_module_load(void **handle, const void *image) {
    static uint64_t serial;
    if (!handle || !image) {
        return SIM_INVALID_VALUE;
    }
    if (!strstr(image, ".entry")) {
        return SIM_INVALID_IMAGE;
    }
    module_t *module = sim_new(sizeof *module);
    for (size_t i = 0; i < BUILTIN_COUNT; i++) {
        function_t *function = &module->functions[i];
        if (has_entry(image, builtins[i].name)) {
            *function = (function_t){&builtins[i], handle_open(FUNCTION, function), ++serial,
                                     sim_current(), SIM_DEFAULT_SHARED_BYTES};
        }
    }
    *handle = handle_open(MODULE, module);
    sim.live.modules++;
    return SIM_OK;
}

sim_status_t sim_module_unload(void *handle) {
    sim_status_t fault =
        sim_traits.unloading_waits ? device_wait_implicitly(sim_current()) : SIM_OK;
    module_t *module = handle_object(MODULE, handle);
    if (!module) {
        return SIM_INVALID_HANDLE;
    }
    for (size_t i = 0; i < BUILTIN_COUNT; i++) {
        if (module->functions[i].handle) {
            handle_close(module->functions[i].handle);
        }
    }
    handle_close(handle);
    free(module);
    sim.live.modules--;
    return fault;
}

sim_status_t sim_module_function(void **function, void *handle, const char *name) {
    const module_t *module = handle_object(MODULE, handle);
    if (!module || !name) {
        return module ? SIM_INVALID_VALUE : SIM_INVALID_HANDLE;
    }
    for (size_t i = 0; i < BUILTIN_COUNT; i++) {
        if (module->functions[i].handle && !strcmp(name, builtins[i].name)) {
            return SIM_PUT(function, module->functions[i].handle);
        }
    }
    return SIM_NOT_FOUND;
}

static sim_status_t function_find(void *handle, function_t **function) {
    *function = handle_object(FUNCTION, handle);
    return *function ? SIM_OK : SIM_INVALID_HANDLE;
}

sim_status_t sim_function_param(void *handle, size_t index, size_t *offset, size_t *size) {
    function_t *function = NULL;
    SIM_TRY(function_find(handle, &function));
    if (index >= function->builtin->param_count) {
        return SIM_INVALID_VALUE;
    }
    (void)SIM_PUT(size, function->builtin->params[index].size);
    return SIM_PUT(offset, function->builtin->params[index].offset);
}

sim_status_t sim_function_allow_shared(void *handle, int bytes) {
    function_t *function = NULL;
    SIM_TRY(function_find(handle, &function));
    if (bytes < 0 || bytes > SIM_MAX_SHARED_BYTES) {
        return SIM_INVALID_VALUE;
    }
    function->shared_limit = (unsigned)bytes;
    return SIM_OK;
}

static sim_status_t read_extra(sim_launch_t *launch, void **extra, uintptr_t end) {
    enum { BUFFER_POINTER = 1, BUFFER_SIZE = 2 };
    for (; extra && (uintptr_t)extra[0] != end; extra += 2) {
        if ((uintptr_t)extra[0] == BUFFER_POINTER && !launch->params) {
            launch->packed = extra[1];
        } else if ((uintptr_t)extra[0] == BUFFER_SIZE) {
            launch->packed_size = *(const size_t *)extra[1];
        } else {
            return SIM_INVALID_VALUE;
        }
    }
    return SIM_OK;
}

static sim_status_t copy_arguments(void *args, const builtin_t *builtin,
                                   const sim_launch_t *launch) {
    size_t count = builtin->param_count;
    size_t size = count ? builtin->params[count - 1].offset + builtin->params[count - 1].size : 0;
    if (launch->params) {
        for (size_t i = 0; i < count; i++) {
            memcpy((char *)args + builtin->params[i].offset, launch->params[i],
                   builtin->params[i].size);
        }
        return SIM_OK;
    }
    if (launch->packed_size > (sim_traits.exact_args_size ? size : (size + 7) / 8 * 8)) {
        return SIM_LAUNCH_OUT_OF_RESOURCES;
    }
    if (size && (!launch->packed || launch->packed_size < size)) {
        return SIM_INVALID_VALUE;
    }
    if (size) {
        memcpy(args, launch->packed, size);
    }
    return SIM_OK;
}

static bool fits_device(const sim_launch_t *launch) {
    static const unsigned max_grid[] = {INT32_MAX, 65535, 65535}, max_block[] = {1024, 1024, 64};
    for (size_t i = 0; i < 3; i++) {
        if (launch->grid[i] - 1 >= max_grid[i] || launch->block[i] - 1 >= max_block[i]) {
            return false;
        }
    }
    return launch->block[0] * launch->block[1] * launch->block[2] <= SIM_MAX_THREADS;
}

sim_status_t sim_launch(void *handle, sim_launch_t launch, void **extra, uintptr_t end,
                        void *stream_handle) {
    function_t *function = NULL;
    stream_t *stream = NULL;
    SIM_TRY(function_find(handle, &function));
    SIM_TRY(stream_use(stream_handle, &stream));
    if (function->device != stream->info.device || function->device != sim_current()) {
        return SIM_INVALID_HANDLE;
    }
    if (!fits_device(&launch) || launch.shared_bytes > function->shared_limit) {
        return SIM_INVALID_VALUE;
    }
    uint64_t threads = (uint64_t)launch.grid[0] * launch.block[0]; /* kernels index by x alone */
    work_t work = {SIM_KERNEL,
                   .kernel = {function->builtin, handle, function->serial, threads, {0}}};
    SIM_TRY(read_extra(&launch, extra, end));
    SIM_TRY(copy_arguments(work.kernel.args, function->builtin, &launch));
    stream_submit(stream, &work);
    return SIM_OK;
}

bool kernel_run(op_t *op) {
    const function_t *function = handle_object(FUNCTION, op->work.kernel.function);
    bool loaded = function && function->serial == op->work.kernel.serial;
    return loaded && op->work.kernel.builtin->run(op);
}
