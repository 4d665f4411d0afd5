/* Loads the plugin's own kernels. That may wait for running kernels, and so deadlock behind a
 * collective, which is why it is done when the device opens and not at their first use. */
#include "nvidia.h"
#include "own_ptx.h"

static CUmodule load(const char *ptx) {
    CUmodule module;
    return api.cuModuleLoadDataEx(&module, ptx, 0, NULL, NULL) == 0 ? module : NULL;
}

/* Asking for a function also ends its lazy loading. */
static CUfunction function_of(CUmodule module, const char *name) {
    CUfunction function;
    return module && api.cuModuleGetFunction(&function, module, name) == 0 ? function : NULL;
}

static int measure_skew(CUfunction aligned) {
    size_t offset, size;
    return aligned && api.cuFuncGetParamInfo &&
                   api.cuFuncGetParamInfo(aligned, 0, &offset, &size) == 0
               ? (int)((size - offset) % size)
               : -1;
}

void nvidia_load_own_kernels(nvidia_device *device) {
    CUmodule module = load(PTX_HEADER COPY_LIST_PTX LOOP_ARM_PTX ALIGNED_PTX);
    device->parameter_skew = measure_skew(function_of(module, "infinirt_aligned"));
    device->copy_list_kernel = function_of(module, "infinirt_copy_list");
    size_t room = 0;
    if (!module ||
        api.cuModuleGetGlobal_v2(&device->loop_states, &room, module, "infinirt_loop_states") !=
            0 ||
        room < MOST_LOOPS * sizeof(loop_state)) {
        return;
    }
    device->loop_arm_kernel = function_of(module, "infinirt_loop_arm");
    /* It has a module to itself, because a driver without loops cannot link it. */
    if (api.cuGraphConditionalHandleCreate) {
        device->loop_decide_kernel =
            function_of(load(PTX_HEADER LOOP_DECIDE_PTX), "infinirt_loop_decide");
    }
}
