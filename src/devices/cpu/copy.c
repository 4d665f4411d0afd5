/* Copies and fills. Large ones are loops over pieces, which workers share where that is faster. */
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/error.h"
#include "devices/cpu/queue.h"
#include "threads/parallel_for.h"

enum {
    PIECE_BYTES = 16 << 10,
    MIN_LOOP_BYTES = 4 * PIECE_BYTES,
    MIN_STREAMING_BYTES = 64 << 20,
    SIZE_CLASSES = 64
};

typedef struct {
    char *dst;
    const char *src;
    size_t size;
} copy_work;

typedef struct {
    char *dst;
    size_t size;
    uint8_t value;
} fill_work;

typedef struct {
    char *dst;
    const char *src;
    size_t dst_pitch, src_pitch, width, height;
} rows_work;

/* The cost of a byte depends on which cache holds it, so each power of two is measured apart. */
static rt_loop_cost copy_costs[SIZE_CLASSES], fill_costs[SIZE_CLASSES], rows_costs[SIZE_CLASSES];

static size_t size_class(size_t size) { return (size_t)__builtin_clzll(size); }

static size_t piece_count(size_t size) { return (size - 1) / PIECE_BYTES + 1; }

static size_t piece_bytes(size_t size, size_t first, size_t end) {
    return RT_MIN(size, end * PIECE_BYTES) - first * PIECE_BYTES;
}

static bool overlap(const char *a, size_t a_size, const char *b, size_t b_size) {
    return (uintptr_t)a < (uintptr_t)b + b_size && (uintptr_t)b < (uintptr_t)a + a_size;
}

/* Writes past the cache, as memcpy would for the whole copy but not for a piece of it. */
static void copy_streaming(char *dst, const char *src, size_t size) {
    size_t done = 0;
#ifdef __SSE2__
    done = RT_MIN(-(uintptr_t)dst % 64, size);
    memcpy(dst, src, done);
    for (; done + sizeof(__m128i) <= size; done += sizeof(__m128i)) {
        _mm_stream_si128((__m128i *)(dst + done), _mm_loadu_si128((const __m128i *)(src + done)));
    }
    _mm_sfence();
#endif
    memcpy(dst + done, src + done, size - done);
}

static void copy_pieces(const void *context, size_t first, size_t end) {
    const copy_work *work = context;
    const size_t offset = first * PIECE_BYTES, size = piece_bytes(work->size, first, end);
    if (work->size < MIN_STREAMING_BYTES) {
        memcpy(work->dst + offset, work->src + offset, size);
    } else {
        copy_streaming(work->dst + offset, work->src + offset, size);
    }
}

static void copy_now(char *dst, const char *src, size_t size) {
    if (size < MIN_LOOP_BYTES || overlap(dst, size, src, size)) {
        memmove(dst, src, size);
    } else {
        rt_parallel_for(&copy_costs[size_class(size)], piece_count(size), copy_pieces,
                        &(copy_work){dst, src, size});
    }
}

static infiniStatus_t run_copy(void *payload, bool skipped) {
    const copy_work *work = payload;
    if (!skipped) {
        copy_now(work->dst, work->src, work->size);
    }
    return RT_OK;
}

infiniStatus_t rt_cpu_copy(void *device, void *dst, const void *src, size_t size,
                           infinirtMemcpyKind_t kind) {
    (void)device, (void)kind;
    copy_now(dst, src, size);
    return RT_OK;
}

infiniStatus_t rt_cpu_copy_async(void *device, void *stream, void *dst, const void *src,
                                 size_t size, infinirtMemcpyKind_t kind) {
    (void)device, (void)kind;
    if (stream) {
        return rt_queue_submit(stream, run_copy, &(copy_work){dst, src, size}, sizeof(copy_work));
    }
    copy_now(dst, src, size);
    return RT_OK;
}

static void fill_pieces(const void *context, size_t first, size_t end) {
    const fill_work *work = context;
    memset(work->dst + first * PIECE_BYTES, work->value, piece_bytes(work->size, first, end));
}

static infiniStatus_t run_fill(void *payload, bool skipped) {
    const fill_work *work = payload;
    if (skipped) {
        return RT_OK;
    }
    if (work->size < MIN_LOOP_BYTES) {
        memset(work->dst, work->value, work->size);
    } else {
        rt_parallel_for(&fill_costs[size_class(work->size)], piece_count(work->size), fill_pieces,
                        work);
    }
    return RT_OK;
}

infiniStatus_t rt_cpu_fill_async(void *device, void *stream, void *ptr, uint8_t value,
                                 size_t size) {
    (void)device;
    fill_work work = {ptr, size, value};
    return stream ? rt_queue_submit(stream, run_fill, &work, sizeof work) : run_fill(&work, false);
}

static void copy_rows(const void *context, size_t first, size_t end) {
    const rows_work work = *(const rows_work *)context;
    for (size_t row = first; row < end; row++) {
        memmove(work.dst + row * work.dst_pitch, work.src + row * work.src_pitch, work.width);
    }
}

/* Rows keep their order, so one that moves down can land only on the sources of earlier rows that
 * move down too, and one that moves up only on those of later rows that move up. */
static void copy_overlapping_rows(const rows_work *work) {
    for (size_t row = 0; row < work->height; row++) {
        if ((uintptr_t)work->dst + row * work->dst_pitch <
            (uintptr_t)work->src + row * work->src_pitch) {
            copy_rows(work, row, row + 1);
        }
    }
    for (size_t row = work->height; row-- > 0;) {
        if ((uintptr_t)work->dst + row * work->dst_pitch >
            (uintptr_t)work->src + row * work->src_pitch) {
            copy_rows(work, row, row + 1);
        }
    }
}

static infiniStatus_t run_rows(void *payload, bool skipped) {
    const rows_work *work = payload;
    const size_t bytes = work->width * work->height, last = work->height - 1;
    if (skipped) {
        return RT_OK;
    }
    if (!last || (work->dst_pitch == work->width && work->src_pitch == work->width)) {
        copy_now(work->dst, work->src, bytes);
    } else if (overlap(work->dst, last * work->dst_pitch + work->width, work->src,
                       last * work->src_pitch + work->width)) {
        copy_overlapping_rows(work);
    } else if (bytes < MIN_LOOP_BYTES) {
        copy_rows(work, 0, work->height);
    } else {
        rt_parallel_for(&rows_costs[size_class(work->width)], work->height, copy_rows, work);
    }
    return RT_OK;
}

infiniStatus_t rt_cpu_copy_2d_async(void *device, void *stream, void *dst, size_t dst_pitch,
                                    const void *src, size_t src_pitch, size_t width, size_t height,
                                    infinirtMemcpyKind_t kind) {
    (void)device, (void)kind;
    rows_work work = {dst, src, dst_pitch, src_pitch, width, height};
    return stream ? rt_queue_submit(stream, run_rows, &work, sizeof work) : run_rows(&work, false);
}
