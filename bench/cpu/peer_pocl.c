#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#include "contenders.h"

static cl_command_queue queue;
static cl_kernel kernel;

static void check(cl_int error) {
    if (error != CL_SUCCESS) {
        bench_fail("OpenCL error %d", error);
    }
}

static cl_device_id find_device(void) {
    enum { MAX_PLATFORMS = 8 };
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
        char name[128] = "";
        cl_device_id device;
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strcmp(name, "Portable Computing Language") == 0 &&
            clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL) == CL_SUCCESS) {
            return device;
        }
    }
    return NULL;
}

static void start(void) {
    setenv("POCL_MAX_PTHREAD_COUNT", bench_name("%u", bench_threads()), 1);
    cl_device_id device = find_device();
    if (!device) {
        return;
    }
    const char *source = "kernel void empty(void) {}";
    cl_int error;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error);
    queue = clCreateCommandQueue(context, device, 0, &error);
    check(error);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    check(error);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    kernel = clCreateKernel(program, "empty", &error);
    check(error);
}

static void *prepare(const void *batch) {
    if (!kernel) {
        start();
    }
    return kernel ? (void *)batch : NULL;
}

static void run(void *batch, size_t repetitions) {
    const size_t one = 1;
    for (size_t i = 0; i < repetitions; i++) {
        for (size_t launched = 0; launched < *(const size_t *)batch; launched++) {
            check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
        }
        check(clFinish(queue));
    }
}

__attribute__((constructor)) static void add_peer(void) {
    static const bench_contender peer = {"PoCL", {[BENCH_LAUNCH] = {prepare, run}}};
    bench_add_peer(&peer);
}
