/* The pool, large uploads and batches of small copies, beside the driver's own. */
#include <stdlib.h>
#include <string.h>

#include "gpu.h"

static void allocate_ours(void *size, size_t repetitions) {
    while (repetitions--) {
        void *block;
        BENCH_OK(infinirtMallocAsync(&block, *(size_t *)size, gpu.stream));
        BENCH_OK(infinirtFreeAsync(block, gpu.stream));
    }
}

static void allocate_natively(void *size, size_t repetitions) {
    while (repetitions--) {
        CUdeviceptr block;
        DRIVER(cuMemAllocAsync(&block, *(size_t *)size, gpu.stream));
        DRIVER(cuMemFreeAsync(block, gpu.stream));
    }
}

static void compare_pools(void) {
    CUmemoryPool pool;
    DRIVER(cuDeviceGetDefaultMemPool(&pool, 0));
    DRIVER(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){-1}));
    for (size_t size = 4 << 10; size <= 64 << 20; size <<= 7) {
        gpu_compare((bench_row){bench_name("allocate and free %zu KiB", size >> 10), .speedup = 5},
                    (bench_side){"infinirt", allocate_ours, .state = &size},
                    (bench_side){"cuMemAllocAsync", allocate_natively, .state = &size}, NULL);
    }
}

/* `count` pieces of `size` bytes, at the same offsets of `from` and `to`. They have gaps between
 * them, so that no two can be merged. */
typedef struct {
    char *to, *from;
    size_t count, size;
    infinirtMemcpyKind_t kind;
    const char *expected;
} transfer;

enum { PIECES = 1000, PIECE = 4096 };

static size_t offset_of(const transfer *t, size_t piece) { return 2 * piece * t->size; }
static size_t span_of(const transfer *t) { return offset_of(t, t->count - 1) + t->size; }

static void verify_transfer(const bench_side *side) {
    const transfer *t = side->state;
    char *arrived = malloc(span_of(t));
    if (!arrived) {
        bench_fail("out of memory");
    }
    BENCH_OK(infinirtMemset(t->to, 0, span_of(t)));
    run_once(side);
    BENCH_OK(infinirtMemcpy(arrived, t->to, span_of(t), INFINIRT_MEMCPY_D2H));
    for (size_t i = 0; i < t->count; i++) {
        if (memcmp(arrived + offset_of(t, i), t->expected + offset_of(t, i), t->size) != 0) {
            bench_fail("%s did not copy piece %zu", side->name, i);
        }
    }
    free(arrived);
}

static void upload_ours(void *state, size_t repetitions) {
    for (const transfer *t = state; repetitions--;) {
        BENCH_OK(infinirtMemcpy(t->to, t->from, t->size, t->kind));
    }
}

static void upload_natively(void *state, size_t repetitions) {
    for (const transfer *t = state; repetitions--;) {
        DRIVER(cuMemcpyHtoD((CUdeviceptr)t->to, t->from, t->size));
        DRIVER(cuStreamSynchronize(NULL)); /* it may return before the last part has arrived */
    }
}

static void batch_ours(void *state, size_t repetitions) {
    static infinirtCopy_t copies[PIECES];
    for (const transfer *t = state; repetitions--; gpu_wait()) {
        for (size_t i = 0; i < t->count; i++) {
            copies[i] =
                (infinirtCopy_t){t->to + offset_of(t, i), t->from + offset_of(t, i), t->size};
        }
        BENCH_OK(infinirtMemcpyBatchAsync(copies, t->count, t->kind, gpu.stream));
    }
}

static void loop_natively(void *state, size_t repetitions) {
    for (const transfer *t = state; repetitions--; gpu_wait()) {
        for (size_t i = 0; i < t->count; i++) {
            DRIVER(cuMemcpyAsync((CUdeviceptr)t->to + offset_of(t, i),
                                 (CUdeviceptr)t->from + offset_of(t, i), t->size, gpu.stream));
        }
    }
}

#if CUDA_VERSION >= 13000
static __typeof__(cuMemcpyBatchAsync) *native_batch;

static void batch_natively(void *state, size_t repetitions) {
    static CUdeviceptr to[PIECES], from[PIECES];
    static size_t sizes[PIECES];
    CUmemcpyAttributes order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    for (const transfer *t = state; repetitions--; gpu_wait()) {
        for (size_t i = 0; i < t->count; i++) {
            to[i] = (CUdeviceptr)t->to + offset_of(t, i);
            from[i] = (CUdeviceptr)t->from + offset_of(t, i);
            sizes[i] = t->size;
        }
        driver_check(native_batch(to, from, sizes, t->count, &order, &(size_t){0}, 1, gpu.stream),
                     "cuMemcpyBatchAsync");
    }
}
#endif

static void compare_batches(const char *direction, transfer t) {
    const bench_side ours = {"infinirt", batch_ours, .state = &t};
    gpu_compare((bench_row){bench_name("1,000 x 4 KiB %s", direction), .speedup = 10}, ours,
                (bench_side){"cuMemcpyAsync", loop_natively, .state = &t}, verify_transfer);
    const bench_row row = {.name = bench_name("1,000 x 4 KiB %s, beside a batch", direction)};
#if CUDA_VERSION >= 13000
    native_batch = (__typeof__(native_batch))driver_symbol(SYMBOL_OF(cuMemcpyBatchAsync));
    if (native_batch) {
        gpu_compare(row, ours, (bench_side){"cuMemcpyBatchAsync", batch_natively, .state = &t},
                    verify_transfer);
        return;
    }
#endif
    bench_skip(row.name, "it needs CUDA 13");
}

static void compare_transfers(void) {
    const size_t size = gpu.simulated ? 16 << 20 : 256 << 20;
    char *pageable = malloc(size), *to = gpu_allocate(size), *on_device = gpu_allocate(size);
    void *pinned;
    if (!pageable) {
        bench_fail("out of memory");
    }
    for (size_t i = 0; i < size / 4; i++) {
        ((uint32_t *)pageable)[i] = (uint32_t)i + 1;
    }
    BENCH_OK(infinirtMallocHost(&pinned, size));
    memcpy(pinned, pageable, size);
    BENCH_OK(infinirtMemcpy(on_device, pinned, size, INFINIRT_MEMCPY_H2D));

    transfer slow = {to, pageable, 1, size, INFINIRT_MEMCPY_H2D, pageable}, fast = slow;
    fast.from = pinned;
    const bench_side ours = {"infinirt", upload_ours, .state = &slow};
    const char *name = bench_name("pageable upload, %zu MiB", size >> 20);
    gpu_compare((bench_row){name, .rounds = 9, .speedup = 2}, ours,
                (bench_side){"cuMemcpyHtoD", upload_natively, .state = &slow}, verify_transfer);
    gpu_compare((bench_row){bench_name("%s, beside pinned", name), .rounds = 9, .speedup = 0.75},
                ours, (bench_side){"pinned upload", upload_natively, .state = &fast},
                verify_transfer);

    compare_batches("H2D", (transfer){to, pinned, PIECES, PIECE, INFINIRT_MEMCPY_H2D, pageable});
    compare_batches("D2D", (transfer){to, on_device, PIECES, PIECE, INFINIRT_MEMCPY_D2D, pageable});
    free(pageable);
}

static void grow_by_a_gibibyte(void *unused, size_t repetitions) {
    (void)unused;
    for (void *block; repetitions--;) {
        BENCH_OK(infinirtMallocAsync(&block, (size_t)1 << 30, gpu.stream));
    }
}

static void allocate_on(void *stream, size_t repetitions) {
    for (void *block; repetitions--;) {
        BENCH_OK(infinirtMallocAsync(&block, PIECE, stream));
        BENCH_OK(infinirtFreeAsync(block, stream));
    }
}

static void count_calls(void) {
    CUstream foreign;
    void *pinned;
    DRIVER(cuStreamCreate(&foreign, CU_STREAM_NON_BLOCKING));
    allocate_on(foreign, 8); /* until it has all its events */
    gpu_count_calls("allocate and free on another library's stream",
                    (bench_side){"infinirt", allocate_on, .state = foreign}, 6);
    transfer t = {.count = PIECES, .size = PIECE, .kind = INFINIRT_MEMCPY_H2D};
    DRIVER(cuMemHostAlloc(&pinned, span_of(&t), 0));
    t.from = pinned;
    t.to = gpu_allocate(span_of(&t));
    gpu_count_calls("1,000 copies from another library's pinned memory",
                    (bench_side){"infinirt", batch_ours, .state = &t}, 30);
    gpu_count_calls("the pool grows by 1 GiB", (bench_side){.name = "infinirt", grow_by_a_gibibyte},
                    56);
}

BENCH_GROUP(gpu_memory) {
    if (gpu_open()) {
        compare_pools();
        compare_transfers();
        count_calls();
    }
}
