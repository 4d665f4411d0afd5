#include "graph/fixture.h"

#include "simulator/control.h"

bool on_cpu;
uint64_t capabilities;
static infinirtKernel_t axpb_kernel;

enum { BLOCK = 64 };

static void axpb_on_cpu(const void *args, size_t first_block, size_t end_block) {
    const sim_axpb_args_t *a = args;
    for (size_t i = first_block * BLOCK; i < end_block * BLOCK && i < a->count; i++) {
        a->dst[i] = a->a * a->src[i] + a->b;
    }
}

int open_device(void **state) {
    (void)state;
    const char *name = getenv("TEST_DEVICE");
    infiniDevice_t type = INFINI_DEVICE_CPU;
    assert_ok(infinirtGetDeviceTypeByName(name ? name : "cpu", &type));
    assert_ok(infinirtSetDevice(type, 0));
    on_cpu = type == INFINI_DEVICE_CPU;
    infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
    assert_ok(infinirtGetDeviceProperties(type, 0, &properties));
    capabilities = properties.capabilities;
    if (on_cpu) {
        assert_ok(infinirtKernelCreateCpu(&axpb_kernel, "axpb", axpb_on_cpu));
    } else if (capabilities & INFINIRT_CAP_MODULES) {
        infinirtModule_t module = NULL;
        assert_ok(infinirtModuleLoad(&module, SIM_MODULE_IMAGE, strlen(SIM_MODULE_IMAGE)));
        assert_ok(infinirtModuleGetKernel(&axpb_kernel, module, "axpb_u32"));
        assert_ok(infinirtModuleUnload(module));
    }
    return 0;
}

infiniStatus_t launch_axpb(void *dst, const void *src, uint32_t a, uint32_t b, size_t count,
                           infinirtStream_t stream) {
    sim_axpb_args_t args = {dst, src, a, b, (uint32_t)count};
    infinirtLaunchConfig_t config = {.grid = {(args.count + BLOCK - 1) / BLOCK}, .block = {BLOCK}};
    return infinirtLaunchKernel(axpb_kernel, &config, &args, sizeof args, stream);
}

static infiniStatus_t run_axpb(void *const *buffers, const void *args, infinirtStream_t stream) {
    const uint32_t *values = args;
    return launch_axpb(buffers[0], buffers[1], values[0], values[1], values[2], stream);
}

infiniStatus_t axpb_op(const char *name, uint32_t flags, void *dst, const void *src, uint32_t a,
                       uint32_t b, size_t count, infinirtStream_t stream) {
    uint32_t values[] = {a, b, (uint32_t)count};
    infinirtBuffer_t buffers[] = {{dst, 4 * count, WRITE}, {(void *)src, 4 * count, READ}};
    return infinirtLaunchOp(&(infinirtOp_t){name, run_axpb, NULL, flags}, buffers, 2, values,
                            sizeof values, stream);
}

static infiniStatus_t run_with_value(void *const *buffers, const void *args,
                                     infinirtStream_t stream) {
    (void)args;
    return launch_axpb(buffers[0], buffers[0], 10, *(const uint32_t *)buffers[1], 1, stream);
}

infiniStatus_t append_op(uint32_t *word, const uint32_t *digit, infinirtStream_t stream) {
    infinirtBuffer_t buffers[] = {{word, 4, READ | WRITE}, {(void *)digit, 4, VALUE}};
    return infinirtLaunchOp(&(infinirtOp_t){"append", run_with_value, NULL, PROMISES}, buffers, 2,
                            NULL, 0, stream);
}

infinirtStream_t new_stream(uint32_t flags) {
    infinirtStream_t stream = NULL;
    assert_ok(infinirtStreamCreateWithFlags(&stream, flags));
    return stream;
}

uint32_t *new_words(size_t count) {
    void *words = NULL;
    assert_ok(infinirtMalloc(&words, 4 * count));
    assert_ok(infinirtMemset(words, 0, 4 * count));
    return words;
}

uint32_t word_at(const uint32_t *device_word) {
    uint32_t word = 0;
    assert_ok(infinirtDeviceSynchronize());
    assert_ok(infinirtMemcpy(&word, device_word, sizeof word, INFINIRT_MEMCPY_D2H));
    return word;
}

infinirtRecording_t end_recording(infinirtStream_t stream) {
    infinirtRecording_t recording = NULL;
    assert_ok(infinirtRecordEnd(stream, &recording));
    return recording;
}

infinirtRecordingInfo_t info_of(infinirtRecording_t recording) {
    infinirtRecordingInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordingGetInfo(recording, &info));
    return info;
}

infinirtOpInfo_t op_info(infinirtRecording_t recording, size_t index) {
    infinirtOpInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtRecordingGetOpInfo(recording, index, &info));
    return info;
}

char *dot_of(infinirtRecording_t recording) {
    size_t length = 0;
    assert_ok(infinirtRecordingExportDot(recording, NULL, 0, &length));
    char *text = malloc(length + 1);
    assert_ok(infinirtRecordingExportDot(recording, text, length + 1, &length));
    return text;
}
