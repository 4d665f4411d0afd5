#include <omp.h>

#include "contenders.h"

static void *prepare(const void *loop) {
    omp_set_num_threads((int)bench_threads());
    return (void *)loop;
}

static void run_balanced(const bench_loop *loop) {
#pragma omp parallel for schedule(dynamic)
    for (size_t block = 0; block < loop->blocks; block++) {
        bench_kernel(&loop->args, block, block + 1);
    }
}

static void run_split(const bench_loop *loop) {
#pragma omp parallel
    {
        size_t thread = (size_t)omp_get_thread_num(), threads = (size_t)omp_get_num_threads();
        bench_kernel(&loop->args, loop->blocks * thread / threads,
                     loop->blocks * (thread + 1) / threads);
    }
}

static void run(void *prepared, size_t repetitions) {
    const bench_loop *loop = prepared;
    for (size_t i = 0; i < repetitions; i++) {
        (loop->uneven ? run_balanced : run_split)(loop);
    }
}

__attribute__((constructor)) static void add_peer(void) {
    static const bench_contender peer = {"OpenMP", {[BENCH_LOOP] = {prepare, run}}};
    bench_add_peer(&peer);
}
