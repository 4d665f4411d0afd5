/* Warm allocation beside glibc and mimalloc, and copies beside memcpy, on the CPU device. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

enum { PAGE = 4096, SLOTS = 64, MIXED_SIZES = 4096, SMALL_COPIES = 1000 };
/* Enough that starting the thread does not count. */
enum { PAIRS_PER_THREAD = 1000000 };

typedef struct {
    void *(*allocate)(size_t size);
    void (*release)(void *ptr);
} c_allocator;

typedef struct {
    const c_allocator *peer; /* NULL for the pool */
    infinirtStream_t stream;
    size_t size;
    size_t stride; /* between the bytes that are written; 0 writes none */
    const size_t *mixed_sizes;
} workload;

static inline void *obtain(const workload *work, size_t size) {
    void *ptr = NULL;
    if (work->peer) {
        ptr = work->peer->allocate(size);
    } else {
        BENCH_OK(infinirtMallocAsync(&ptr, size, work->stream));
    }
    if (!ptr) {
        bench_fail("out of memory");
    }
    return ptr;
}

static inline void give_back(const workload *work, void *ptr) {
    if (work->peer) {
        work->peer->release(ptr);
    } else {
        BENCH_OK(infinirtFreeAsync(ptr, work->stream));
    }
}

static void run_pairs(void *state, size_t repetitions) {
    const workload work = *(const workload *)state;
    while (repetitions--) {
        volatile char *ptr = obtain(&work, work.size);
        for (size_t at = 0; work.stride && at < work.size; at += work.stride) {
            ptr[at] = 1;
        }
        give_back(&work, (void *)ptr);
    }
}

static void run_mixed(void *state, size_t repetitions) {
    const workload work = *(const workload *)state;
    void *slots[SLOTS] = {0};
    for (size_t i = 0; i < repetitions; i++) {
        size_t size = work.mixed_sizes[i % MIXED_SIZES];
        give_back(&work, slots[size % SLOTS]);
        slots[size % SLOTS] = obtain(&work, size);
    }
    for (size_t i = 0; i < SLOTS; i++) {
        give_back(&work, slots[i]);
    }
}

typedef struct {
    void *state;
    size_t repetitions;
} job;

static void *run_job(void *argument) {
    run_pairs(((job *)argument)->state, ((job *)argument)->repetitions);
    return NULL;
}

static void run_on_two_threads(void *state, size_t repetitions) {
    pthread_t other;
    job each = {state, repetitions * PAIRS_PER_THREAD};
    if (pthread_create(&other, NULL, run_job, &each) != 0) {
        bench_fail("cannot start a thread");
    }
    run_job(&each);
    pthread_join(other, NULL);
}

/* Linking mimalloc would replace malloc, for glibc's side too. */
static c_allocator open_mimalloc(void) {
    void *library = dlopen("libmimalloc.so.2", RTLD_NOW | RTLD_LOCAL);
    library = library ? library : dlopen("libmimalloc.so.3", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        bench_skip("beside mimalloc", dlerror());
        return (c_allocator){0};
    }
    return (c_allocator){(void *(*)(size_t))dlsym(library, "mi_malloc"),
                         (void (*)(void *))dlsym(library, "mi_free")};
}

static void compare(bench_row row, void (*run)(void *, size_t), workload ours,
                    const c_allocator *mimalloc) {
    static const c_allocator glibc = {malloc, free};
    workload peers[] = {ours, ours};
    peers[0].peer = &glibc;
    peers[1].peer = mimalloc;
    row.no_pause = true;
    bench_compare(&row,
                  (bench_side[]){{"infinirt", run, &ours, NULL},
                                 {"glibc", run, &peers[0], NULL},
                                 {"mimalloc", mimalloc->allocate ? run : NULL, &peers[1], NULL}},
                  3);
}

BENCH_GROUP(alloc) {
    static const struct {
        const char *name;
        size_t size;
        double speedup;
    } sizes[] = {{"256 B", 256, 1},     {"4 kB", 4000, 0.8},     {"24 kB", 24000, 1.2},
                 {"64 kB", 64000, 0.8}, {"1.5 MB", 1500000, 12}, {"50 MB", 50000000, 600}};
    const c_allocator mimalloc = open_mimalloc();
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        compare(
            (bench_row){.name = bench_name("pair, %s", sizes[i].name), .speedup = sizes[i].speedup},
            run_pairs, (workload){.size = sizes[i].size}, &mimalloc);
    }
    compare((bench_row){.name = "pair, 50 MB, each page written"}, run_pairs,
            (workload){.size = 50000000, .stride = PAGE}, &mimalloc);

    workload queued = {.size = 16000};
    BENCH_OK(infinirtStreamCreateWithFlags(&queued.stream, INFINIRT_STREAM_NON_BLOCKING));
    compare((bench_row){.name = "pair, 16 kB, non-blocking stream", .speedup = 0.8}, run_pairs,
            queued, &mimalloc);
    compare(
        (bench_row){.name = "pair, 16 kB, two threads", .per = PAIRS_PER_THREAD, .speedup = 0.8},
        run_on_two_threads, (workload){.size = 16000}, &mimalloc);

    static size_t mixed[MIXED_SIZES];
    unsigned seed = 1;
    for (size_t i = 0; i < MIXED_SIZES; i++) {
        mixed[i] = 4000 + (size_t)rand_r(&seed) % 60000;
    }
    compare((bench_row){.name = "64 live blocks of 4 to 64 kB", .speedup = 0.8}, run_mixed,
            (workload){.mixed_sizes = mixed}, &mimalloc);
    for (size_t i = 0; i < MIXED_SIZES; i++) {
        mixed[i] = 300000 + (size_t)rand_r(&seed) % 8000000;
    }
    compare((bench_row){.name = "64 live blocks of 0.3 to 8 MB", .speedup = 2}, run_mixed,
            (workload){.mixed_sizes = mixed}, &mimalloc);
}

typedef struct {
    char *dst, *src;
    size_t size;
    infinirtCopy_t list[SMALL_COPIES];
} copies;

/* Through a pointer, so that the compiler keeps every call. */
static void *(*volatile libc_memcpy)(void *, const void *, size_t) = memcpy;
static void *(*volatile libc_memset)(void *, int, size_t) = memset;

static void run_copy(void *state, size_t repetitions) {
    const copies *c = state;
    while (repetitions--) {
        BENCH_OK(infinirtMemcpyAsync(c->dst, c->src, c->size, INFINIRT_MEMCPY_D2D, NULL));
    }
}

static void run_memcpy(void *state, size_t repetitions) {
    const copies *c = state;
    while (repetitions--) {
        libc_memcpy(c->dst, c->src, c->size);
    }
}

static void run_fill(void *state, size_t repetitions) {
    const copies *c = state;
    while (repetitions--) {
        BENCH_OK(infinirtMemsetAsync(c->dst, 1, c->size, NULL));
    }
}

static void run_memset(void *state, size_t repetitions) {
    const copies *c = state;
    while (repetitions--) {
        libc_memset(c->dst, 1, c->size);
    }
}

static void run_batch(void *state, size_t repetitions) {
    const copies *c = state;
    while (repetitions--) {
        BENCH_OK(infinirtMemcpyBatchAsync(c->list, SMALL_COPIES, INFINIRT_MEMCPY_D2D, NULL));
    }
}

static void run_memcpy_loop(void *state, size_t repetitions) {
    const copies *c = state;
    while (repetitions--) {
        for (size_t i = 0; i < SMALL_COPIES; i++) {
            libc_memcpy(c->list[i].dst, c->list[i].src, c->list[i].size);
        }
    }
}

BENCH_GROUP(copy) {
    enum { MOST_BYTES = 256 << 20 };
    static copies c;
    BENCH_OK(infinirtMalloc((void **)&c.dst, MOST_BYTES));
    BENCH_OK(infinirtMalloc((void **)&c.src, MOST_BYTES));
    memset(c.dst, 1, MOST_BYTES);
    memset(c.src, 2, MOST_BYTES);
    static const size_t sizes[] = {64, PAGE, 1 << 20, MOST_BYTES};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        c.size = sizes[i];
        bench_compare(
            &(bench_row){.name = bench_name("copy %zu bytes", c.size)},
            (bench_side[]){{"infinirt", run_copy, &c, NULL}, {"memcpy", run_memcpy, &c, NULL}}, 2);
    }
    bench_compare(
        &(bench_row){.name = bench_name("fill %zu bytes", c.size)},
        (bench_side[]){{"infinirt", run_fill, &c, NULL}, {"memset", run_memset, &c, NULL}}, 2);
    for (size_t i = 0; i < SMALL_COPIES; i++) {
        c.list[i] = (infinirtCopy_t){c.dst + i * PAGE, c.src + i * 7 % SMALL_COPIES * PAGE, PAGE};
    }
    bench_compare(
        &(bench_row){.name = "batch of 1,000 copies of 4 KiB"},
        (bench_side[]){{"infinirt", run_batch, &c, NULL}, {"memcpy", run_memcpy_loop, &c, NULL}},
        2);
}
