/* Objects that end with the case that made them. */
#include <pthread.h>
#include <stdlib.h>

#include "case.h"

typedef infiniStatus_t (*destroy_fn)(void *object);

typedef struct owned {
    void *object;
    destroy_fn destroy;
    struct owned *older;
} owned;

static owned *newest;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *own(void *object, destroy_fn destroy) {
    owned *entry = malloc(sizeof *entry);
    EXPECT(object && entry);
    pthread_mutex_lock(&lock);
    *entry = (owned){object, destroy, newest};
    newest = entry;
    pthread_mutex_unlock(&lock);
    return object;
}

void fixture_release_all(void) {
    while (newest) {
        owned *entry = newest;
        newest = entry->older;
        OK(entry->destroy(entry->object));
        free(entry);
    }
}

infinirtStream_t new_stream_with(uint32_t flags) {
    infinirtStream_t stream = NULL;
    OK(flags ? infinirtStreamCreateWithFlags(&stream, flags) : infinirtStreamCreate(&stream));
    return own(stream, infinirtStreamDestroy);
}

infinirtStream_t new_stream(void) { return new_stream_with(subject.stream_flags); }

infinirtEvent_t new_event(void) {
    infinirtEvent_t event = NULL;
    OK(infinirtEventCreate(&event));
    return own(event, infinirtEventDestroy);
}

void *new_memory(size_t size) {
    void *memory = NULL;
    OK(infinirtMalloc(&memory, size));
    return own(memory, infinirtFree);
}

void *new_pinned(size_t size) {
    void *memory = NULL;
    OK(infinirtMallocHost(&memory, size));
    return own(memory, infinirtFreeHost);
}

static infiniStatus_t free_pageable(void *memory) {
    free(memory);
    return INFINI_STATUS_SUCCESS;
}

/* Whole pages, which is what some drivers can register. */
void *new_pageable(size_t size) {
    enum { LARGEST_PAGE = 65536 };
    size_t pages = (size + LARGEST_PAGE - 1) / LARGEST_PAGE;
    return own(aligned_alloc(LARGEST_PAGE, pages * LARGEST_PAGE), free_pageable);
}

char *new_buffer(uint32_t seed) {
    char *buffer = new_memory(BYTES);
    upload_pattern(buffer, seed);
    return buffer;
}

static infiniStatus_t destroy_recording(void *recording) {
    return infinirtRecordingDestroy(recording);
}

infinirtRecording_t new_recording(infinirtStream_t stream) {
    infinirtRecording_t recording = NULL;
    OK(infinirtRecordEnd(stream, &recording));
    return own(recording, destroy_recording);
}

infinirtGraphExec_t new_exec(infinirtStream_t stream) {
    infinirtGraph_t graph = NULL;
    infinirtGraphExec_t exec = NULL;
    OK(infinirtStreamEndCapture(stream, &graph));
    OK(infinirtGraphInstantiate(&exec, graph, NULL, NULL, 0));
    OK(infinirtGraphDestroy(graph));
    return own(exec, infinirtGraphExecDestroy);
}

void write_pattern(void *host, size_t size, uint32_t seed) {
    uint32_t state = seed * 0x9e3779b1U;
    for (size_t i = 0; i < size; ++i) {
        state = state * 1664525U + 1013904223U;
        ((uint8_t *)host)[i] = (uint8_t)(state >> 24);
    }
}

void upload_pattern(void *memory, uint32_t seed) {
    uint8_t host[BYTES];
    write_pattern(host, BYTES, seed);
    OK(infinirtMemcpy(memory, host, BYTES, INFINIRT_MEMCPY_H2D));
}

infinirtMemPoolStats_t pool_stats(void) {
    infinirtMemPoolStats_t stats = {.struct_size = sizeof stats};
    OK(infinirtMemPoolGetStats(&stats));
    return stats;
}

infinirtCaptureStatus_t capture_status(infinirtStream_t stream) {
    infinirtCaptureStatus_t status = INFINIRT_CAPTURE_INVALIDATED;
    OK(infinirtStreamGetCaptureStatus(stream, &status));
    return status;
}
