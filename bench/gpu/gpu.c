#include "gpu.h"

#include <dlfcn.h>
#include <string.h>

#include "../../tests/simulator/control.h"

struct driver driver;
struct gpu gpu;

static const char plain_ptx[] = {
#include "gpu_plain_ptx.inc"
};
const char dependent_ptx[] = {
#include "gpu_dependent_ptx.inc"
};

void *driver_symbol(const char *symbol) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD); /* the plugin has loaded it */
    return library ? dlsym(library, symbol) : NULL;
}

static void *required_symbol(const char *symbol) {
    void *address = driver_symbol(symbol);
    if (!address) {
        bench_fail("the driver has no %s", symbol);
    }
    return address;
}

void driver_check(CUresult result, const char *call) {
    if (result != CUDA_SUCCESS) {
        bench_fail("%s: CUDA error %d", call, (int)result);
    }
}

gpu_kernel gpu_load(const char *ptx, const char *name) {
    gpu_kernel kernel;
    infinirtModule_t ours;
    CUmodule native;
    BENCH_OK(infinirtModuleLoad(&ours, ptx, strlen(ptx)));
    BENCH_OK(infinirtModuleGetKernel(&kernel.ours, ours, name));
    DRIVER(cuModuleLoadData(&native, ptx));
    DRIVER(cuModuleGetFunction(&kernel.native, native, name));
    return kernel;
}

bool gpu_open(void) {
    int count = 0;
    BENCH_OK(infinirtGetDeviceCount(INFINI_DEVICE_NVIDIA, &count));
    if (!count) {
        bench_skip("every row", "there is no NVIDIA GPU");
        return false;
    }
    gpu.properties.struct_size = sizeof gpu.properties;
    BENCH_OK(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
    BENCH_OK(infinirtGetDeviceProperties(INFINI_DEVICE_NVIDIA, 0, &gpu.properties));
    gpu.simulated = driver_symbol("infinirtSimControl") != NULL;
#define BIND(name) driver.name = (__typeof__(driver.name))required_symbol(SYMBOL_OF(name));
    DRIVER_CALLS(BIND)
    BENCH_OK(infinirtStreamCreateWithFlags(&gpu.stream, INFINIRT_STREAM_NON_BLOCKING));
    gpu.axpb = gpu_load(plain_ptx, "axpb_u32");
    gpu.spin = gpu_load(plain_ptx, "spin_ns");
    return true;
}

void *gpu_allocate(size_t size) {
    void *memory;
    BENCH_OK(infinirtMalloc(&memory, size));
    BENCH_OK(infinirtMemset(memory, 0, size));
    return memory;
}

void gpu_wait(void) { DRIVER(cuStreamSynchronize(gpu.stream)); }

infiniStatus_t add(infinirtKernel_t kernel, uint32_t flags, void *word, uint32_t amount,
                   void *stream) {
    const struct {
        void *dst, *src;
        uint32_t a, b, count;
    } args = {word, word, 1, amount, 1};
    const infinirtLaunchConfig_t config = {.grid = {1}, .flags = flags};
    return infinirtLaunchKernel(kernel, &config, &args, sizeof args, stream);
}

void add_natively(void *word, uint32_t amount) {
    uint32_t one = 1;
    void *params[] = {&word, &word, &one, &amount, &one};
    DRIVER(cuLaunchKernel(gpu.axpb.native, 1, 1, 1, 1, 1, 1, 0, gpu.stream, params, NULL));
}

uint32_t gpu_read(const void *word) {
    uint32_t value;
    DRIVER(cuMemcpyDtoHAsync(&value, (CUdeviceptr)word, sizeof value, gpu.stream));
    gpu_wait();
    return value;
}

double gpu_host_time(void *side, size_t repetitions) {
    const bench_side *inner = side;
    uint64_t spent = 0;
    for (; repetitions--; gpu_wait()) {
        uint64_t started = bench_now_ns();
        inner->run(inner->state, 1);
        spent += bench_now_ns() - started;
    }
    return (double)spent;
}

void run_once(const bench_side *side) {
    if (side->timed) {
        side->timed(side->state, 1);
    } else {
        side->run(side->state, 1);
    }
    gpu_wait();
}

void gpu_compare(bench_row row, bench_side ours, bench_side peer,
                 void (*verify)(const bench_side *side)) {
    if (!bench_wanted(row.name)) {
        return;
    }
    const bench_side sides[] = {ours, peer};
    for (size_t i = 0; i < 2; i++) {
        (verify ? verify : run_once)(&sides[i]);
    }
    if (gpu.simulated) {
        bench_skip(row.name, "the device is simulated");
        return;
    }
    row.no_pause = true; /* a pause would let the GPU's clocks drop */
    row.rounds = row.rounds ? row.rounds : 31;
    bench_compare(&row, sides, 2);
}

void gpu_count_calls(const char *name, bench_side side, double limit) {
    if (!gpu.simulated) {
        bench_skip(name, "only the simulator counts calls");
        return;
    }
    const sim_control_t *sim =
        ((const sim_control_t *(*)(void))required_symbol("infinirtSimControl"))();
    run_once(&side);
    uint64_t before = sim->calls(NULL);
    side.run(side.state, 1);
    bench_report(name, (double)(sim->calls(NULL) - before), "calls", limit);
    gpu_wait();
}
