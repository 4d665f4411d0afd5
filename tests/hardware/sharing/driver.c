/* The guest is a program that calls the driver itself. This one also runs on the simulator. */
#include "guest.h"

static CUfunction axpb, spin;

static void open_module(void) {
    CUmodule module;
    THEIRS(cuModuleLoadData(&module, suite_kernels()));
    THEIRS(cuModuleGetFunction(&axpb, module, "axpb_u32"));
    THEIRS(cuModuleGetFunction(&spin, module, "spin_ns"));
}

/* The kernel works on integers: it adds 1 to each exponent. */
static void twice(float *out, const float *in, CUstream stream) {
    uint32_t a = 1, b = 1 << 23, count = COUNT;
    void *parameters[] = {&out, &in, &a, &b, &count};
    THEIRS(cuLaunchKernel(axpb, SIDE, 1, 1, SIDE, 1, 1, 0, stream, parameters, NULL));
}

/* The long kernel stands for a collective whose peer needs this thread to go on. */
static void calls_do_not_wait_for_it(void) {
    infinirtStream_t stream = our_stream();
    CUstream theirs = driver_stream();
    infinirtEvent_t event;
    infinirtEventStatus_t status;
    char *from, *to;
    OURS(infinirtEventCreate(&event));
    OURS(infinirtMalloc((void **)&from, BYTES));
    OURS(infinirtMalloc((void **)&to, BYTES));
    infinirtCopy_t copies[64];
    for (size_t i = 0; i < 64; i++) {
        copies[i] = (infinirtCopy_t){to + 512 * i, from + 512 * i, 256};
    }
    THEIRS(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, theirs, (void *[]){&(uint64_t){1000000000}},
                          NULL));
    OURS(infinirtMemcpyBatchAsync(copies, 64, INFINIRT_MEMCPY_D2D, stream));
    OURS(infinirtFreeAsync(from, stream));
    OURS(infinirtEventRecord(event, stream));
    THEIRS(cuStreamSynchronize(stream));
    OURS(infinirtEventQuery(event, &status));
    OURS(infinirtStreamQuery(stream, &status));
    if (cuStreamQuery(theirs) != CUDA_ERROR_NOT_READY) {
        fail("a batch, a free or a query waited for another library's kernel");
    }
}

static void its_stream_on_another_gpu(void) {
    need_two_gpus();
    OURS(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 1));
    open_module();
    CUstream theirs = driver_stream();
    /* As with PyTorch's device guard, only the driver's context is GPU 1's. */
    OURS(infinirtExchangeDevice(&(infiniDevice_t){INFINI_DEVICE_NVIDIA}, &(int){0}));
    float *in, *out;
    OURS(infinirtMallocAsync((void **)&in, BYTES, theirs));
    OURS(infinirtMallocAsync((void **)&out, BYTES, theirs));
    fill(in, 1, theirs);
    twice(out, in, theirs);
    OURS(infinirtFreeAsync(in, theirs));
    expect(out, 1, 2, theirs);
}

static void synchronise_the_other_gpu(void) {
    OURS(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 1));
    OURS(infinirtDeviceSynchronize());
    OURS(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
}

static void capture_survives_the_other_gpu(void) {
    need_two_gpus();
    synchronise_the_other_gpu();
    capture_survives(synchronise_the_other_gpu);
}

int main(int argc, char **argv) {
    static const sharing_case own[] = {
        {"our calls do not wait for its kernel", calls_do_not_wait_for_it},
        {"its stream on another GPU gets that GPU's memory", its_stream_on_another_gpu},
        {"its capture survives our wait for another GPU", capture_survives_the_other_gpu},
        {0}};
    return run_cases(&(guest){.open = open_module, .twice = twice, .own_cases = own},
                     argc > 1 ? argv[1] : NULL);
}
