/* Copies with a pageable side on a non-blocking CPU stream. */
#include <stdlib.h>
#include <string.h>

#include "base/fork.h"
#include "runtime/host.h"
#include "runtime/wait.h"
#include "work/transfer.h"

enum {
    MOST_BYTES_IN_TASK = 1024,
    /* Past this much in all queues, a copy waits for its stream instead. */
    MOST_STAGED_BYTES = 1 << 30
};

static _Atomic size_t staged_bytes;

/* A download that has yet to write its pageable range. */
typedef struct download {
    rt_transfer transfer;
    struct download *next, **link;
} download;

RT_GLOBAL_MUTEX(downloads_mutex);
static download *downloads;
static atomic_size_t download_count;

RT_IN_FORKED_CHILD(forget_inherited_copies) {
    staged_bytes = 0;
    downloads = NULL;
    download_count = 0;
}

static infiniStatus_t copy_in_place(const rt_transfer *transfer) {
    return rt_transfer_enqueue(transfer, &rt_inner_stream);
}

static infiniStatus_t run_download(void *payload, bool skipped) {
    download *task = payload;
    infiniStatus_t status = skipped ? RT_OK : copy_in_place(&task->transfer);
    pthread_mutex_lock(&downloads_mutex);
    if ((*task->link = task->next)) {
        task->next->link = task->link;
    }
    download_count--;
    pthread_mutex_unlock(&downloads_mutex);
    return status;
}

static infiniStatus_t enqueue_download(const rt_transfer *transfer, rt_stream *stream) {
    void *payload = NULL;
    RT_TRY(rt_host.reserve(stream->native, run_download, sizeof(download), &payload));
    download *task = payload;
    pthread_mutex_lock(&downloads_mutex);
    *task = (download){*transfer, downloads, &downloads};
    if (downloads) {
        downloads->link = &task->next;
    }
    downloads = task;
    download_count++;
    pthread_mutex_unlock(&downloads_mutex);
    rt_host.commit(stream->native);
    return RT_OK;
}

/* On a GPU a pageable download ends within its call, so callers upload the result with no wait. */
static bool awaits_download(const rt_transfer *upload) {
    if (download_count == 0) {
        return false;
    }
    uintptr_t begin = (uintptr_t)upload->src;
    uintptr_t end = begin + rt_shape_span(&upload->shape, upload->shape.src_pitch);
    bool overlaps = false;
    pthread_mutex_lock(&downloads_mutex);
    for (const download *task = downloads; task && !overlaps; task = task->next) {
        const rt_shape *shape = &task->transfer.shape;
        uintptr_t dst = (uintptr_t)task->transfer.dst;
        overlaps = dst < end && begin < dst + rt_shape_span(shape, shape->dst_pitch);
    }
    pthread_mutex_unlock(&downloads_mutex);
    return overlaps;
}

typedef struct {
    void *dst;
    size_t width, height, dst_pitch;
    char *outside; /* the rows, if they are too many to follow here */
    char rows[];
} upload;

static void free_rows(char *rows, size_t bytes) {
    if (rows) {
        free(rows);
        staged_bytes -= bytes;
    }
}

static infiniStatus_t run_upload(void *payload, bool skipped) {
    upload *task = payload;
    const rt_place host = {.device = &rt_cpu};
    rt_transfer transfer = {task->dst,
                            task->outside ? task->outside : task->rows,
                            {task->width, task->height, task->dst_pitch, task->width},
                            host,
                            host,
                            INFINIRT_MEMCPY_H2D};
    infiniStatus_t status = skipped ? RT_OK : copy_in_place(&transfer);
    free_rows(task->outside, task->width * task->height);
    return status;
}

static void pack_rows(char *rows, const rt_transfer *transfer) {
    const rt_shape *shape = &transfer->shape;
    for (size_t row = 0; row < shape->height; row++) {
        memcpy(rows + row * shape->width, (const char *)transfer->src + row * shape->src_pitch,
               shape->width);
    }
}

static infiniStatus_t copy_and_wait(const rt_transfer *transfer, rt_stream *stream) {
    RT_TRY(rt_transfer_enqueue(transfer, stream));
    return rt_stream_drain(stream);
}

static infiniStatus_t enqueue_upload(const rt_transfer *transfer, rt_stream *stream) {
    const rt_shape *shape = &transfer->shape;
    size_t bytes = shape->width * shape->height;
    char *outside = NULL;
    if (bytes > MOST_BYTES_IN_TASK) {
        bool allowed = bytes <= MOST_STAGED_BYTES && staged_bytes <= MOST_STAGED_BYTES - bytes;
        if (!allowed || !(outside = malloc(bytes))) {
            return copy_and_wait(transfer, stream);
        }
        staged_bytes += bytes;
        pack_rows(outside, transfer);
    }
    void *payload = NULL;
    infiniStatus_t status = rt_host.reserve(stream->native, run_upload,
                                            sizeof(upload) + (outside ? 0 : bytes), &payload);
    if (status != RT_OK) {
        free_rows(outside, bytes);
        return status;
    }
    upload *task = payload;
    *task = (upload){transfer->dst, shape->width, shape->height, shape->dst_pitch, outside};
    if (!outside) {
        pack_rows(task->rows, transfer);
    }
    rt_host.commit(stream->native);
    return RT_OK;
}

infiniStatus_t rt_host_queue_copy(const rt_transfer *transfer, rt_stream *stream) {
    if (transfer->kind == INFINIRT_MEMCPY_H2D && !transfer->from.ours) {
        return awaits_download(transfer) ? copy_and_wait(transfer, stream)
                                         : enqueue_upload(transfer, stream);
    }
    if (transfer->kind == INFINIRT_MEMCPY_D2H && !transfer->to.ours) {
        return enqueue_download(transfer, stream);
    }
    if (transfer->kind == INFINIRT_MEMCPY_H2H && !(transfer->to.ours && transfer->from.ours)) {
        return copy_and_wait(transfer, stream);
    }
    return rt_transfer_enqueue(transfer, stream);
}
