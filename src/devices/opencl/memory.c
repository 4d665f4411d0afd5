/* Memory, copies and fills.
 *
 * OpenCL copies to and from any host memory in queue order, and stages nothing. So "pinned" memory
 * is ordinary memory that the plugin remembers, and a copy with any other host memory is waited
 * for.
 */
#include <search.h>
#include <stdlib.h>

#include "opencl.h"

enum { HOST_ALIGNMENT = 4096 };

typedef struct {
    uintptr_t begin, end;
} host_block;

infiniStatus_t opencl_allocate(void *device, size_t size, void **ptr) {
    opencl_device *self = device;
    if (size > self->max_allocation) {
        return plugin_fail(INFINI_STATUS_OUT_OF_MEMORY,
                           "%zu bytes is more than the driver's largest allocation, %zu", size,
                           (size_t)self->max_allocation);
    }
    *ptr = api.clSVMAlloc(self->context, CL_MEM_READ_WRITE, size, 0);
    return *ptr ? PLUGIN_OK
                : plugin_fail(INFINI_STATUS_OUT_OF_MEMORY, "clSVMAlloc refused %zu bytes", size);
}

infiniStatus_t opencl_free(void *device, void *ptr) {
    api.clSVMFree(((opencl_device *)device)->context, ptr);
    return PLUGIN_OK;
}

/* Blocks that overlap are equal. */
static int compare_blocks(const void *left, const void *right) {
    const host_block *a = left, *b = right;
    return (a->begin >= b->end) - (b->begin >= a->end);
}

static host_block *find_block(opencl_device *device, const void *ptr) {
    host_block key = {(uintptr_t)ptr, (uintptr_t)ptr + 1};
    host_block **node = tfind(&key, &device->host_blocks, compare_blocks);
    return node ? *node : NULL;
}

infiniStatus_t opencl_host_allocate(void *device, size_t size, void **ptr) {
    opencl_device *self = device;
    host_block *block = malloc(sizeof *block);
    void *memory = NULL;
    bool kept = false;
    if (block && posix_memalign(&memory, HOST_ALIGNMENT, size) == 0) {
        *block = (host_block){(uintptr_t)memory, (uintptr_t)memory + size};
        pthread_mutex_lock(&self->lock);
        kept = tsearch(block, &self->host_blocks, compare_blocks) != NULL;
        pthread_mutex_unlock(&self->lock);
    }
    if (!kept) {
        free(memory);
        free(block);
        return plugin_out_of_memory();
    }
    *ptr = memory;
    return PLUGIN_OK;
}

infiniStatus_t opencl_host_free(void *device, void *ptr) {
    opencl_device *self = device;
    pthread_mutex_lock(&self->lock);
    host_block *block = find_block(self, ptr);
    tdelete(block, &self->host_blocks, compare_blocks);
    pthread_mutex_unlock(&self->lock);
    free(block);
    free(ptr);
    return PLUGIN_OK;
}

static infiniStatus_t submit_copy(void *device, void *stream, void *dst, const void *src,
                                  size_t size, bool wait) {
    submission work;
    infiniStatus_t status = submission_begin(&work, device, stream);
    if (status == PLUGIN_OK &&
        dst == src) { /* OpenCL refuses that, but it keeps its place in line */
        status = CALL(clEnqueueMarkerWithWaitList, work.queue, 0, NULL, &work.done);
    } else if (status == PLUGIN_OK) {
        status = CALL(clEnqueueSVMMemcpy, work.queue, false, dst, src, size, 0, NULL, &work.done);
    }
    cl_event done = NULL;
    TRY(submission_end(&work, status, wait ? &done : NULL));
    return wait ? wait_and_release(done) : PLUGIN_OK;
}

infiniStatus_t opencl_copy(void *device, void *dst, const void *src, size_t size,
                           infinirtMemcpyKind_t kind UNUSED) {
    return submit_copy(device, NULL, dst, src, size, true);
}

infiniStatus_t opencl_copy_async(void *device, void *stream, void *dst, const void *src,
                                 size_t size, infinirtMemcpyKind_t kind) {
    opencl_device *self = device;
    bool pageable = false;
    if (kind != INFINIRT_MEMCPY_D2D) {
        pthread_mutex_lock(&self->lock);
        pageable = !find_block(self, kind == INFINIRT_MEMCPY_H2D ? src : dst);
        pthread_mutex_unlock(&self->lock);
    }
    return submit_copy(device, stream, dst, src, size, pageable);
}

infiniStatus_t opencl_fill_async(void *device, void *stream, void *ptr, uint8_t value,
                                 size_t size) {
    submission work;
    infiniStatus_t status = submission_begin(&work, device, stream);
    if (status == PLUGIN_OK) {
        status = CALL(clEnqueueSVMMemFill, work.queue, ptr, &value, 1, size, 0, NULL, &work.done);
    }
    return submission_end(&work, status, NULL);
}
