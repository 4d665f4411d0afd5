/* Allocation outside the pool. */
#include "../case.h"

static infinirtPointerAttributes_t attributes_of(const void *ptr) {
    infinirtPointerAttributes_t attributes = {.struct_size = sizeof attributes};
    OK(infinirtPointerGetAttributes(ptr, &attributes));
    return attributes;
}

CASE(memory, nothing_is_fine, 0) {
    void *ptr[4] = {ptr, ptr, ptr, ptr};
    OK(infinirtMalloc(&ptr[0], 0));
    OK(infinirtMallocHost(&ptr[1], 0));
    OK(infinirtMallocAsync(&ptr[2], 0, subject.stream));
    OK(infinirtMallocTemp(&ptr[3], 0, subject.stream));
    EXPECT(!ptr[0] && !ptr[1] && !ptr[2] && !ptr[3]);
    OK(infinirtFree(NULL));
    OK(infinirtFreeHost(NULL));
    OK(infinirtFreeAsync(NULL, subject.stream));
}

CASE(memory, blocks_are_aligned_and_apart, 0) {
    static const size_t sizes[] = {1, 63, 257, BYTES + 1, 2 * MEBIBYTE + 3};
    enum { COUNT = sizeof sizes / sizeof *sizes };
    char *blocks[COUNT], *expected = new_pageable(sizes[COUNT - 1]);
    for (int i = 0; i < COUNT; ++i) {
        blocks[i] = new_memory(sizes[i]);
        EXPECT_EQ((uintptr_t)blocks[i] % (subject.is_cpu ? 64 : 16), 0);
        OK(infinirtMemset(blocks[i], i + 1, sizes[i]));
    }
    for (int i = 0; i < COUNT; ++i) {
        EXPECT_MEMORY(blocks[i], memset(expected, i + 1, sizes[i]), sizes[i]);
    }
}

CASE(memory, too_much_fails_and_harms_nothing, 0) {
    static const size_t sizes[] = {(size_t)1 << 60, SIZE_MAX};
    for (int i = 0; i < 2; ++i) {
        void *ptr = NULL;
        FAILS(infinirtMalloc(&ptr, sizes[i]), INFINI_STATUS_OUT_OF_MEMORY, "infinirtMalloc");
        FAILS(infinirtMallocAsync(&ptr, sizes[i], subject.stream), INFINI_STATUS_OUT_OF_MEMORY, "");
        REFUSED_AS(OUT_OF_MEMORY, infinirtMallocHost(&ptr, sizes[i]));
        EXPECT(!ptr);
    }
    EXPECT_PATTERN(new_buffer(1), 1);
}

CASE(memory, bad_frees_change_nothing, 0) {
    void *block = NULL, *pinned = NULL, *pooled = NULL;
    OK(infinirtMalloc(&block, BYTES));
    OK(infinirtMallocHost(&pinned, BYTES));
    OK(infinirtMallocAsync(&pooled, BYTES, subject.stream));
    upload_pattern(block, 1);
    REFUSED_AS(BAD_PARAM, infinirtFree((char *)block + 64));
    REFUSED_AS(BAD_PARAM, infinirtFreeHost((char *)pinned + 64));
    REFUSED_AS(BAD_PARAM, infinirtFreeAsync((char *)pooled + 512, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtFree(&block));
    REFUSED_AS(BAD_PARAM, infinirtFreeHost(&block));
    REFUSED_AS(BAD_PARAM, infinirtFreeAsync(&block, subject.stream));
    EXPECT_PATTERN(block, 1);

    OK(infinirtFree(block));
    OK(infinirtFreeHost(pinned));
    OK(infinirtFreeAsync(pooled, subject.stream));
    REFUSED_AS(BAD_PARAM, infinirtFree(block));
    REFUSED_AS(BAD_PARAM, infinirtFreeHost(pinned));
    REFUSED_AS(BAD_PARAM, infinirtFreeAsync(pooled, subject.stream));
}

CASE(memory, free_waits_for_pending_work, 0) {
    char *result = memset(new_pinned(BYTES), 0, BYTES);
    void *block = NULL;
    OK(infinirtMalloc(&block, BYTES));
    upload_pattern(block, 1);
    delay(subject.stream);
    OK(infinirtMemcpyAsync(result, block, BYTES, INFINIRT_MEMCPY_D2H, subject.stream));
    OK(infinirtFree(block));
    EXPECT_HOST_PATTERN(result, 1);
}

CASE(memory, pinned_block_in_use_is_not_reused, 0) {
    char *result = new_buffer(1);
    void *pinned = NULL;
    OK(infinirtMallocHost(&pinned, BYTES));
    write_pattern(pinned, BYTES, 2);
    delay(subject.stream);
    OK(infinirtMemcpyAsync(result, pinned, BYTES, INFINIRT_MEMCPY_H2D, subject.stream));
    OK(infinirtFreeHost(pinned));
    write_pattern(new_pinned(BYTES), BYTES, 3);
    EXPECT_PATTERN(result, 2);
}

CASE(memory, either_free_takes_either_kind, NEEDS_CPU) {
    void *device = NULL, *host = NULL;
    OK(infinirtMalloc(&device, BYTES));
    OK(infinirtMallocHost(&host, BYTES));
    OK(infinirtFreeHost(device));
    OK(infinirtFree(host));
}

CASE(memory, pointers_are_described, 0) {
    char *block = new_memory(BYTES), *pinned = new_pinned(BYTES);
    infinirtPointerAttributes_t found = attributes_of(block + BYTES - 1);
    EXPECT_EQ(found.space, INFINIRT_MEMORY_DEVICE);
    EXPECT(found.device_type == subject.type && found.device_id == subject.id);
    EXPECT(found.base == block && found.size >= BYTES);
    found = attributes_of(pinned + 1);
    EXPECT_EQ(found.space, INFINIRT_MEMORY_PINNED);
    EXPECT(found.base == pinned);
    EXPECT_EQ(attributes_of(new_pageable(BYTES)).space, INFINIRT_MEMORY_UNKNOWN);
}

CASE(memory, registered_memory_counts_as_pinned, INFINIRT_CAP_HOST_REGISTER) {
    enum { SIZE = 16 * BYTES };
    char *host = new_pageable(SIZE), *block = new_buffer(1);
    REFUSED_AS(BAD_PARAM, infinirtHostUnregister(host));
    OK(infinirtHostRegister(host, SIZE));
    REFUSED_AS(BAD_PARAM, infinirtHostRegister(host, SIZE));
    EXPECT_EQ(attributes_of(host + 1).space, INFINIRT_MEMORY_PINNED);

    OK(infinirtRecordBegin(subject.stream));
    OK(infinirtMemcpyAsync(block, host, BYTES, INFINIRT_MEMCPY_H2D, subject.stream));
    infinirtRecording_t recording = new_recording(subject.stream);
    write_pattern(host, BYTES, 2);
    OK(infinirtReplay(recording, subject.stream));
    EXPECT_PATTERN(block, 2);

    OK(infinirtHostUnregister(host));
    EXPECT_EQ(attributes_of(host).space, INFINIRT_MEMORY_UNKNOWN);
    FAILS(infinirtReplay(recording, subject.stream), INFINI_STATUS_STALE_MEMORY, "");
}

CASE(memory, host_reads_and_writes_device_memory, INFINIRT_CAP_HOST_ACCESS) {
    char *block = new_buffer(1), *copy = new_buffer(2);
    EXPECT_HOST_PATTERN(block, 1);
    write_pattern(block, BYTES, 3);
    OK(copy_buffer(copy, block, subject.stream));
    OK(infinirtStreamSynchronize(subject.stream));
    EXPECT_HOST_PATTERN(copy, 3);
}
