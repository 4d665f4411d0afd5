/* First times: after idleness, of a new graph, and of a new process. */
#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "contenders.h"

typedef struct {
    const bench_contender *contender;
    bench_method_kind kind;
    const void *work;
} first_use;

static double time_first_run(void *state, size_t repetitions) {
    const first_use *use = state;
    uint64_t total_ns = 0;
    for (size_t i = 0; i < repetitions; i++) {
        bench_side side = bench_prepare(use->contender, use->kind, use->work);
        uint64_t started = bench_now_ns();
        side.run(side.state, 1);
        total_ns += bench_now_ns() - started;
    }
    return (double)total_ns;
}

/* From a process that has started no runtime to its first result. Loading is left out, because this
 * one program has every contender loaded. */
static double time_start_up(void *state, size_t repetitions) {
    const first_use *use = state;
    double *total_ns =
        mmap(NULL, sizeof *total_ns, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < repetitions; i++) {
        pid_t child = total_ns == MAP_FAILED ? -1 : fork();
        if (child == 0) {
            uint64_t started = bench_now_ns();
            bench_side side = bench_prepare(use->contender, use->kind, use->work);
            if (side.run) {
                side.run(side.state, 1);
            }
            *total_ns += side.run ? (double)(bench_now_ns() - started) : INFINITY;
            _exit(0);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
            bench_fail("%s failed in a new process", use->contender->name);
        }
    }
    double result = *total_ns;
    munmap(total_ns, sizeof *total_ns);
    return result;
}

static void compare_first_uses(const char *name, bench_method_kind kind, const void *work,
                               double (*timed)(void *, size_t)) {
    const bench_contender *contenders[BENCH_MAX_CONTENDERS];
    first_use uses[BENCH_MAX_CONTENDERS];
    bench_side sides[BENCH_MAX_CONTENDERS];
    size_t count = bench_contenders(kind, contenders);
    for (size_t i = 0; i < count; i++) {
        uses[i] = (first_use){contenders[i], kind, work};
        sides[i] = (bench_side){contenders[i]->name, NULL, &uses[i], timed};
    }
    bench_compare(&(bench_row){.name = name, .mode = BENCH_COLD, .speedup = 1}, sides, count);
}

static void compete_after_idling(const char *name, bench_method_kind kind, const void *work) {
    bench_compete(&(bench_row){.name = name, .mode = BENCH_COLD, .speedup = 1}, kind, work);
}

BENCH_GROUP(cold) {
    static const size_t one = 1;
    const size_t blocks = 32 * bench_threads();
    const bench_graph chain = bench_make_chain(1000), layers = bench_make_layers(64, 8, 1e3);
    const bench_loop small = bench_make_loop(200, 16, false);
    const bench_loop medium = bench_make_loop(2e4, blocks, false);
    const bench_loop large = bench_make_loop(1e6, blocks, false);

    /* These come first, while this process has not yet called any contender. */
    compare_first_uses("start-up to the first launch's end", BENCH_LAUNCH, &one, time_start_up);
    compare_first_uses("start-up to the first kernel's end", BENCH_LOOP, &small, time_start_up);

    compete_after_idling("launch and synchronise after 100 ms idle", BENCH_LAUNCH, &one);
    compete_after_idling("200 ns kernel after 100 ms idle", BENCH_LOOP, &small);
    compete_after_idling("20 us kernel after 100 ms idle", BENCH_LOOP, &medium);
    compete_after_idling("1 ms kernel after 100 ms idle", BENCH_LOOP, &large);
    compare_first_uses("first replay of a chain", BENCH_REPLAY, &chain, time_first_run);
    compare_first_uses("first replay of 1 us fork-join layers", BENCH_REPLAY, &layers,
                       time_first_run);
}
