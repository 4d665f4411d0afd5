#include <pthreadpool.h>

#include "contenders.h"

static pthreadpool_t pool;

static void *prepare(const void *loop) {
    pool = pool ? pool : pthreadpool_create(bench_threads());
    return pool ? (void *)loop : NULL;
}

static void run_tile(void *args, size_t first, size_t count) {
    bench_kernel(args, first, first + count);
}

static void run(void *prepared, size_t repetitions) {
    bench_loop *loop = prepared;
    const size_t tile = loop->uneven ? 1 : (loop->blocks - 1) / bench_threads() + 1;
    for (size_t i = 0; i < repetitions; i++) {
        pthreadpool_parallelize_1d_tile_1d(pool, run_tile, &loop->args, loop->blocks, tile, 0);
    }
}

__attribute__((constructor)) static void add_peer(void) {
    static const bench_contender peer = {"pthreadpool", {[BENCH_LOOP] = {prepare, run}}};
    bench_add_peer(&peer);
}
