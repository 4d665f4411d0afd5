/* The simulated driver, called directly. */
#ifndef TESTS_NVIDIA_DRIVER_H
#define TESTS_NVIDIA_DRIVER_H

#include <cuda.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulator/control.h"
#include "support/testing.h"

#define assert_cu(call) assert_int_equal(call, CUDA_SUCCESS)
#define assert_cu_fails(call, error) assert_int_equal(call, CUDA_ERROR_##error)
#define sim sim_control("nvidia")

static inline CUcontext use_device(int device) {
    CUcontext context = NULL;
    assert_cu(cuInit(0));
    assert_cu(cuDevicePrimaryCtxRetain(&context, device));
    assert_cu(cuCtxSetCurrent(context));
    return context;
}

static inline int start_afresh(void **state) {
    (void)state;
    sim->reset();
    sim->drain();
    use_device(0);
    return 0;
}
#define DRIVER_TEST(name) cmocka_unit_test_setup(name, start_afresh)

static inline CUstream new_stream(unsigned flags) {
    CUstream stream = NULL;
    assert_cu(cuStreamCreate(&stream, flags));
    return stream;
}

static inline CUevent new_event(void) {
    CUevent event = NULL;
    assert_cu(cuEventCreate(&event, 0));
    return event;
}

static inline uint32_t *new_pinned(uint32_t value) {
    void *word = NULL;
    assert_cu(cuMemHostAlloc(&word, 4, 0));
    *(uint32_t *)word = value;
    return word;
}

static inline CUdeviceptr new_word(uint32_t value) {
    CUdeviceptr word = 0;
    assert_cu(cuMemAlloc(&word, 4));
    assert_cu(cuMemcpyHtoD(word, &value, 4));
    assert_cu(cuStreamSynchronize(NULL));
    return word;
}

static inline uint32_t read_word(CUdeviceptr word) {
    uint32_t value = 0;
    assert_cu(cuMemcpyDtoH(&value, word, 4));
    return value;
}

static inline CUfunction new_function(const char *name) {
    CUmodule module = NULL;
    CUfunction function = NULL;
    assert_cu(cuModuleLoadData(&module, SIM_MODULE_IMAGE));
    assert_cu(cuModuleGetFunction(&function, module, name));
    return function;
}

/* word = a * word + b */
static inline CUresult axpb(CUfunction function, CUdeviceptr word, uint32_t a, uint32_t b,
                            CUstream stream) {
    uint32_t count = 1;
    void *params[] = {&word, &word, &a, &b, &count};
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL);
}

static inline void order_after(CUstream later, CUstream earlier) {
    CUevent event = new_event();
    assert_cu(cuEventRecord(event, earlier));
    assert_cu(cuStreamWaitEvent(later, event, 0));
    assert_cu(cuEventDestroy(event));
}

static inline void on_another_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, argument), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

/* The wait status of a child that runs `body`, whose failed assertions abort it. */
static inline int status_of_child(void (*body)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        alarm(60);
        body();
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

#endif
