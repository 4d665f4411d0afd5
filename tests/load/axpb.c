#include "load/axpb.h"

#include <stdio.h>

#include "support/testing.h"

atomic_long axpb_unreleased;

typedef struct {
    uint32_t *dst;
    const uint32_t *src;
    uint32_t a, b, count;
} parameters;

bool testing_cpu(void) {
    const char *name = getenv("INFINIRT_TEST_DEVICE");
    return !name || strcmp(name, "nvidia") != 0;
}

infiniDevice_t tested_device(void) {
    return testing_cpu() ? INFINI_DEVICE_CPU : INFINI_DEVICE_NVIDIA;
}

const char *axpb_image(void) {
    static char image[8192];
    if (!image[0]) {
        FILE *file = fopen(KERNELS_PATH, "r");
        assert_non_null(file);
        assert_in_range(fread(image, 1, sizeof image, file), 1, sizeof image - 1);
        fclose(file);
    }
    return image;
}

void axpb_on_cpu(const void *args, size_t first_block, size_t end_block) {
    const parameters *with = args;
    for (size_t i = first_block; i < end_block; i++) {
        with->dst[i] = with->a * with->src[i] + with->b;
    }
}

infinirtKernel_t axpb_create(void) {
    infinirtKernel_t kernel = NULL;
    if (testing_cpu()) {
        assert_ok(infinirtKernelCreateCpu(&kernel, "axpb", axpb_on_cpu));
        return kernel;
    }
    infinirtModule_t module = NULL;
    assert_ok(infinirtModuleLoad(&module, axpb_image(), strlen(axpb_image())));
    assert_ok(infinirtModuleGetKernel(&kernel, module, "axpb_u32"));
    assert_ok(infinirtModuleUnload(module));
    return kernel;
}

infiniStatus_t axpb_launch(axpb how, void *dst, const void *src, infinirtStream_t stream) {
    parameters with = {dst, src, how.a, how.b, WORDS};
    return infinirtLaunchKernel(how.kernel, &(infinirtLaunchConfig_t){.grid = {WORDS}}, &with,
                                sizeof with, stream);
}

static infiniStatus_t run(void *const *buffers, const void *args, infinirtStream_t stream) {
    return axpb_launch(*(const axpb *)args, buffers[0], buffers[1], stream);
}

/* Relaxed, so that the count orders nothing that ThreadSanitizer should find unordered. */
static void count_unreleased(long change) {
    atomic_fetch_add_explicit(&axpb_unreleased, change, memory_order_relaxed);
}

static void release(void *args) {
    (void)args;
    count_unreleased(-1);
}

infiniStatus_t axpb_launch_op(axpb how, uint32_t flags, void *dst, void *src,
                              infinirtStream_t stream) {
    infinirtOp_t op = {"axpb", run, release, flags};
    infinirtBuffer_t buffers[] = {{dst, BYTES, INFINIRT_ACCESS_WRITE},
                                  {src, BYTES, INFINIRT_ACCESS_READ}};
    infiniStatus_t status = infinirtLaunchOp(&op, buffers, 2, &how, sizeof how, stream);
    count_unreleased(status == INFINI_STATUS_SUCCESS);
    return status;
}
