#include "contenders.h"

#include <sys/wait.h>
#include <unistd.h>

static const bench_contender *all[BENCH_MAX_CONTENDERS] = {&bench_ours};
static size_t all_count = 1;

void bench_add_peer(const bench_contender *peer) {
    if (all_count == BENCH_MAX_CONTENDERS) {
        bench_fail("too many peers");
    }
    all[all_count++] = peer;
}

/* Asked in a child, so that rows which time start-up find this process untouched. */
unsigned bench_threads(void) {
    static unsigned threads;
    int channel[2];
    if (threads) {
        return threads;
    }
    if (pipe(channel) != 0) {
        bench_fail("cannot make a pipe: %m");
    }
    if (fork() == 0) {
        infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
        BENCH_OK(infinirtGetDeviceProperties(INFINI_DEVICE_CPU, 0, &properties));
        _exit(write(channel[1], &properties.processor_count, sizeof threads) < 0);
    }
    close(channel[1]);
    if (read(channel[0], &threads, sizeof threads) <= 0) {
        bench_fail("cannot count the threads");
    }
    close(channel[0]);
    wait(NULL);
    return threads;
}

size_t bench_contenders(bench_method_kind kind, const bench_contender **contenders) {
    size_t count = 0;
    for (size_t i = 0; i < all_count; i++) {
        if (all[i]->methods[kind].run) {
            contenders[count++] = all[i];
        }
    }
    return count;
}

bench_side bench_prepare(const bench_contender *contender, bench_method_kind kind,
                         const void *work) {
    const bench_method *method = &contender->methods[kind];
    void *state = method->prepare(work);
    return (bench_side){contender->name, state ? method->run : NULL, state, NULL};
}

void bench_compete(const bench_row *row, bench_method_kind kind, const void *work) {
    if (!bench_wanted(row->name)) {
        return;
    }
    const bench_contender *contenders[BENCH_MAX_CONTENDERS];
    bench_side sides[BENCH_MAX_CONTENDERS];
    size_t count = bench_contenders(kind, contenders);
    for (size_t i = 0; i < count; i++) {
        sides[i] = bench_prepare(contenders[i], kind, work);
    }
    bench_compare(row, sides, count);
    for (size_t i = 0; kind == BENCH_REPLAY && i < count; i++) {
        bench_check_graph(work, &sides[i]);
    }
}
