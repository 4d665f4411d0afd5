/* The suite's two kernels, in the form that the device takes. */
#include "case.h"

#include "opencl_kernels.inc"
#include "ptx_kernels.inc"

static infinirtKernel_t axpb, spin;

static void cpu_axpb(const void *args, size_t first_block, size_t end_block) {
    const axpb_args *with = args;
    for (size_t i = first_block * AXPB_BLOCK; i < end_block * AXPB_BLOCK && i < with->count; ++i) {
        with->dst[i] = with->a * with->src[i] + with->b;
    }
}

static void cpu_spin(const void *args, size_t first_block, size_t end_block) {
    (void)first_block, (void)end_block;
    for (uint64_t end = now_ns() + *(const uint64_t *)args; now_ns() < end;) {
    }
}

suite_image kernel_image(void) {
    if (!subject.image.bytes && subject.type == INFINI_DEVICE_NVIDIA) {
        return (suite_image){(void *)ptx_kernels, sizeof ptx_kernels};
    }
    if (!subject.image.bytes && subject.type == INFINIRT_DEVICE_OPENCL) {
        return (suite_image){(void *)opencl_kernels, sizeof opencl_kernels};
    }
    return subject.image;
}

/* Loaded once, as compiling may be slow. */
static infinirtModule_t shared_module(void) {
    static infinirtModule_t module;
    if (!module) {
        OK(infinirtModuleLoad(&module, kernel_image().bytes, kernel_image().size));
    }
    return module;
}

infinirtKernel_t load_kernel(const char *name) {
    infinirtKernel_t kernel = NULL;
    if (subject.is_cpu) {
        OK(infinirtKernelCreateCpu(&kernel, name, strcmp(name, "spin_ns") ? cpu_axpb : cpu_spin));
    } else {
        OK(infinirtModuleGetKernel(&kernel, shared_module(), name));
    }
    return kernel;
}

void load_shared_kernels(void) {
    if (!axpb) {
        axpb = load_kernel("axpb_u32");
        spin = load_kernel("spin_ns");
    }
}

infiniStatus_t launch_axpb(axpb_args args, infinirtStream_t stream) {
    infinirtLaunchConfig_t config = {.grid = {(args.count + AXPB_BLOCK - 1) / AXPB_BLOCK},
                                     .block = {AXPB_BLOCK}};
    infiniStatus_t status = infinirtLaunchKernel(axpb, &config, &args, AXPB_ARGS_BYTES, stream);
    explicit_bzero(&args, sizeof args);
    return status;
}

infiniStatus_t launch_spin(uint64_t ns, infinirtStream_t stream) {
    return infinirtLaunchKernel(spin, &(infinirtLaunchConfig_t){.grid = {1}}, &ns, sizeof ns,
                                stream);
}
