/* Modules are text, and each ".entry NAME" in one is served by a built-in kernel of that name. */
#include <ctype.h>

#include "state.h"

struct builtin {
    const char *name;
    bool (*run)(op_t *op);
    size_t param_count;
    struct {
        size_t offset, size;
    } params[MAX_PARAMS];
};

static bool kernel_may_touch(const op_t *op, const void *ptr, size_t size) {
    uintptr_t address = (uintptr_t)ptr;
    return !size || memory_valid(address, size, sim_pointer(address).space, op->device);
}

static bool axpb_u32(op_t *op) {
    sim_axpb_args_t args;
    uint32_t values[1024];
    memcpy(&args, op->work.kernel.args, sizeof args);
    size_t threads = (size_t)op->work.kernel.grid[0] * op->work.kernel.block[0]; /* by x alone */
    size_t count = args.count < threads ? args.count : threads;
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

typedef struct {
    const uint32_t *flag;
    uint32_t passes_left;
} loop_state_t;

static bool loop_decide(op_t *op) {
    const uint64_t *args = op->work.kernel.args;
    unsigned *condition = handle_object(CONDITION, (void *)args[1]);
    loop_state_t state;
    if (!condition || !kernel_may_touch(op, (void *)args[0], sizeof state)) {
        return false;
    }
    memory_read(&state, args[0], sizeof state);
    *condition = 0;
    if (state.passes_left) {
        if (!kernel_may_touch(op, state.flag, sizeof *state.flag)) {
            return false;
        }
        memory_read(condition, (uintptr_t)state.flag, sizeof *state.flag);
    }
    state.passes_left -= *condition != 0;
    memory_write(args[0], &state, sizeof state);
    return true;
}

enum { MAP_BYTES = 128 };

static bool store_for_kernel(const op_t *op, uintptr_t address, const void *from, size_t size) {
    if (!kernel_may_touch(op, (void *)address, size)) {
        return false;
    }
    memory_write(address, from, size);
    return true;
}

static bool loop_arm(op_t *op) {
    const uint64_t *args = op->work.kernel.args;
    return store_for_kernel(op, args[0], &args[1], sizeof(uint64_t) + sizeof(uint32_t));
}

/* Both copy their other parameters to `dst`. */
static bool map_first(op_t *op) {
    const uint64_t *args = op->work.kernel.args;
    return store_for_kernel(op, args[MAP_BYTES / 8], args, MAP_BYTES);
}

static bool map_between(op_t *op) {
    const uint64_t *args = op->work.kernel.args;
    return store_for_kernel(op, args[0], (const char *)args + 48, MAP_BYTES + sizeof(uint32_t));
}

/* The offsets are those of sm_90. There parameters start 16 bytes past a multiple of 128, so one
 * that is aligned to more than 16 does not lie where a C struct has it. */
static const builtin_t builtins[] = {
    {"axpb_u32", axpb_u32, 5, {{0, 8}, {8, 8}, {16, 4}, {20, 4}, {24, 4}}},
    {"spin_ns", spin_ns, 1, {{0, 8}}},
    {"empty", empty, 0, {{0, 0}}},
    {"infinirt_copy_list", copy_list, 2, {{0, 8}, {8, 4}}},
    {"infinirt_loop_arm", loop_arm, 3, {{0, 8}, {8, 8}, {16, 4}}},
    {"infinirt_loop_decide", loop_decide, 2, {{0, 8}, {8, 8}}},
    {"infinirt_aligned", empty, 1, {{112, MAP_BYTES}}},
    {"map_first", map_first, 2, {{112, MAP_BYTES}, {240, 8}}},
    {"map_between", map_between, 3, {{0, 8}, {48, MAP_BYTES}, {176, 4}}},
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
    char global_name[64];
    void *global;
    size_t global_size;
} module_t;

/* A module may have one variable: ".b8 NAME[SIZE]" in the global space. */
static void add_global(module_t *module, const char *image) {
    const char *declared = strstr(image, ".global .align");
    const char *name = declared ? strstr(declared, ".b8 ") : NULL;
    if (name) {
        name += strlen(".b8 ");
        int length = (int)strcspn(name, "[");
        snprintf(module->global_name, sizeof module->global_name, "%.*s", length, name);
        module->global_size = name[length] ? strtoul(name + length + 1, NULL, 0) : 0;
        module->global = module->global_size ? memory_add_global(module->global_size) : NULL;
    }
}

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
    SIM_TRY(sim_traits.module_calls_wait ? device_wait_implicitly(sim_current()) : SIM_OK);
    module_t *module = sim_new(sizeof *module);
    add_global(module, image);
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
        sim_traits.module_calls_wait ? device_wait_implicitly(sim_current()) : SIM_OK;
    module_t *module = handle_object(MODULE, handle);
    if (!module) {
        return SIM_INVALID_HANDLE;
    }
    for (size_t i = 0; i < BUILTIN_COUNT; i++) {
        if (module->functions[i].handle) {
            handle_close(module->functions[i].handle);
        }
    }
    if (module->global) {
        memory_remove_global(module->global);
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

sim_status_t sim_module_global(void **ptr, size_t *size, void *handle, const char *name) {
    const module_t *module = handle_object(MODULE, handle);
    if (!module || !module->global || strcmp(name, module->global_name) != 0) {
        return module ? SIM_NOT_FOUND : SIM_INVALID_HANDLE;
    }
    (void)SIM_PUT(ptr, module->global);
    (void)SIM_PUT(size, module->global_size);
    return SIM_OK;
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

/* Arguments are kept from the first one on, which need not be at offset 0. */
static void *argument(void *args, const builtin_t *builtin, size_t index) {
    return (char *)args + builtin->params[index].offset - builtin->params[0].offset;
}

static sim_status_t copy_arguments(void *args, const builtin_t *builtin,
                                   const sim_launch_t *launch) {
    size_t count = builtin->param_count;
    size_t size = count ? builtin->params[count - 1].offset + builtin->params[count - 1].size : 0;
    if (!launch->params) {
        if (launch->packed_size > (sim_traits.exact_args_size ? size : (size + 7) / 8 * 8)) {
            return SIM_LAUNCH_OUT_OF_RESOURCES;
        }
        if (size && (!launch->packed || launch->packed_size < size)) {
            return SIM_INVALID_VALUE;
        }
    }
    for (size_t i = 0; size && i < count; i++) {
        const void *from = launch->params
                               ? launch->params[i]
                               : (const char *)launch->packed + builtin->params[i].offset;
        memcpy(argument(args, builtin, i), from, builtin->params[i].size);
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

sim_status_t kernel_describe(work_t *work, void *handle, const sim_launch_t *launch, int device) {
    function_t *function = NULL;
    SIM_TRY(function_find(handle, &function));
    if (function->device != device || function->device != sim_current()) {
        return SIM_INVALID_HANDLE;
    }
    if (!fits_device(launch) || launch->shared_bytes > function->shared_limit) {
        return SIM_INVALID_VALUE;
    }
    *work = (work_t){SIM_KERNEL, .kernel = {function->builtin, handle, function->serial,
                                            .shared_bytes = launch->shared_bytes,
                                            .attributes = launch->attributes}};
    memcpy(work->kernel.grid, launch->grid, sizeof launch->grid);
    memcpy(work->kernel.block, launch->block, sizeof launch->block);
    return copy_arguments(work->kernel.args, function->builtin, launch);
}

sim_status_t sim_launch(void *handle, sim_launch_t launch, void **extra, uintptr_t end,
                        void *stream_handle) {
    stream_t *stream = NULL;
    work_t work;
    SIM_TRY(stream_use(stream_handle, &stream));
    SIM_TRY(read_extra(&launch, extra, end));
    SIM_TRY(kernel_describe(&work, handle, &launch, stream->info.device));
    stream_submit(stream, &work);
    return SIM_OK;
}

sim_status_t sim_node_kernel(void *node, void **function, sim_launch_t *launch) {
    if (!node || sim_node_kind(node) != SIM_KERNEL) {
        return SIM_INVALID_VALUE;
    }
    node_t *self = node;
    work_t *work = &self->work;
    const builtin_t *builtin = work->kernel.builtin;
    for (size_t i = 0; i < builtin->param_count; i++) {
        self->params[i] = argument(work->kernel.args, builtin, i);
    }
    *function = work->kernel.function;
    *launch = (sim_launch_t){.shared_bytes = work->kernel.shared_bytes,
                             .params = self->params,
                             .attributes = work->kernel.attributes};
    memcpy(launch->grid, work->kernel.grid, sizeof launch->grid);
    memcpy(launch->block, work->kernel.block, sizeof launch->block);
    return SIM_OK;
}

bool kernel_run(op_t *op) {
    const function_t *function = handle_object(FUNCTION, op->work.kernel.function);
    bool loaded = function && function->serial == op->work.kernel.serial;
    return loaded && op->work.kernel.builtin->run(op);
}
