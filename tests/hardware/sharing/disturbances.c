/* Calls that a garbage collector or another thread may make while the guest captures. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"

const char *suite_kernels(void) {
    static char *text;
    size_t capacity = 0;
    FILE *file = text ? NULL : fopen(SUITE_KERNELS, "r");
    if (!text && (!file || getdelim(&text, &capacity, '\0', file) < 0 || fclose(file))) {
        fail("cannot read %s: %m", SUITE_KERNELS);
    }
    return text;
}

static infinirtStream_t stream;
static infinirtEvent_t event;
static infinirtKernel_t kernel;
static void *memory;
static void (*disturbance)(void);

static void *disturb(void *unused) {
    OURS(infinirtSetDevice(INFINI_DEVICE_NVIDIA, 0));
    disturbance();
    return unused;
}

static void disturb_from_another_thread(void) {
    pthread_t thread;
    THEIRS(pthread_create(&thread, NULL, disturb, NULL));
    THEIRS(pthread_join(thread, NULL));
}

static void try_on_both_threads(void (*set_up)(void), void (*call)(void)) {
    stream = our_stream();
    OURS(infinirtEventCreate(&event));
    disturbance = call;
    set_up();
    capture_survives(disturb_from_another_thread);
    set_up();
    capture_survives(call);
}

static void make_block(void) {
    OURS(infinirtMalloc(&memory, BYTES));
    OURS(infinirtMemsetAsync(memory, 1, BYTES, stream));
}

static void make_pinned(void) { OURS(infinirtMallocHost(&memory, BYTES)); }

static void make_registered(void) {
    memory = aligned_alloc(BYTES, BYTES);
    OURS(infinirtHostRegister(memory, BYTES));
}

static void make_kernel(void) {
    infinirtModule_t module;
    OURS(infinirtModuleLoad(&module, suite_kernels(), strlen(suite_kernels())));
    OURS(infinirtModuleGetKernel(&kernel, module, "spin_ns"));
    OURS(infinirtModuleUnload(module));
    OURS(infinirtLaunchKernel(kernel, &(infinirtLaunchConfig_t){.grid = {1}}, &(uint64_t){0},
                              sizeof(uint64_t), stream));
}

/* A block that was freed in a graph of the guest's is ours to release once that graph is gone. */
static void make_orphan(void) {
    CUstream theirs = driver_stream();
    CUgraph graph;
    THEIRS(cuStreamBeginCapture(theirs, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OURS(infinirtMallocAsync(&memory, (size_t)16 * BYTES, theirs));
    OURS(infinirtMemsetAsync(memory, 1, BYTES, theirs));
    OURS(infinirtFreeAsync(memory, theirs));
    THEIRS(cuStreamEndCapture(theirs, &graph));
    THEIRS(cuGraphDestroy(graph));
}

/* More each time, so that the pool must grow. */
static void allocate(void) {
    static size_t size = BYTES;
    void *block;
    size *= 4;
    OURS(infinirtMallocAsync(&block, size, stream));
    OURS(infinirtFreeAsync(block, stream));
    OURS(infinirtMalloc(&block, size));
    OURS(infinirtMallocHost(&block, size));
}

static void synchronise(void) {
    infinirtEventStatus_t status;
    OURS(infinirtEventRecord(event, stream));
    OURS(infinirtEventQuery(event, &status));
    OURS(infinirtStreamQuery(stream, &status));
    OURS(infinirtEventSynchronize(event));
    OURS(infinirtStreamSynchronize(stream));
}

static void copy(void) {
    int value = 5;
    OURS(infinirtMemcpy(memory, &value, sizeof value, INFINIRT_MEMCPY_H2D));
    OURS(infinirtMemcpy(&value, memory, sizeof value, INFINIRT_MEMCPY_D2H));
}

static void free_in_order(void) {
    OURS(infinirtFreeAsync(memory, stream));
    synchronise();
}

static void free_block(void) { OURS(infinirtFree(memory)); }
static void free_pinned(void) { OURS(infinirtFreeHost(memory)); }
static void unregister(void) { OURS(infinirtHostUnregister(memory)); }
static void destroy_kernel(void) { OURS(infinirtKernelDestroy(kernel)); }

#define DISTURBANCES(X)                                                                            \
    X("allocations", make_orphan, allocate)                                                        \
    X("stream and event waits", make_orphan, synchronise)                                          \
    X("blocking copies", make_block, copy)                                                         \
    X("infinirtFreeAsync", make_block, free_in_order)                                              \
    X("infinirtFree", make_block, free_block)                                                      \
    X("infinirtFreeHost", make_pinned, free_pinned)                                                \
    X("infinirtHostUnregister", make_registered, unregister)                                       \
    X("infinirtKernelDestroy", make_kernel, destroy_kernel)

#define DEFINE_CASE(name, set_up, call)                                                            \
    static void call##_case(void) { try_on_both_threads(set_up, call); }
DISTURBANCES(DEFINE_CASE)

#define LIST_CASE(name, set_up, call) {"its capture survives our " name, call##_case},
const sharing_case disturbances[] = {DISTURBANCES(LIST_CASE){0}};
