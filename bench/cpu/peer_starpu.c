#include <starpu.h>
#include <stdlib.h>

#include "contenders.h"

static void do_nothing(void *buffers[], void *args) { (void)buffers, (void)args; }

static struct starpu_codelet empty = {.cpu_funcs = {do_nothing}, .where = STARPU_CPU};

/* Its workers never stop spinning unless they are paused, and would slow every other side. */
static void *prepare(const void *batch) {
    if (!starpu_is_initialized()) {
        setenv("STARPU_SILENT", "1", 1);
        struct starpu_conf conf;
        starpu_conf_init(&conf);
        conf.ncpus = bench_threads() > 1 ? (int)bench_threads() - 1 : 1;
        conf.ncuda = conf.nopencl = conf.catch_signals = 0;
        if (starpu_init(&conf) != 0) {
            return NULL;
        }
        starpu_pause();
    }
    return (void *)batch;
}

static void run(void *batch, size_t repetitions) {
    starpu_resume();
    for (size_t i = 0; i < repetitions; i++) {
        for (size_t launched = 0; launched < *(const size_t *)batch; launched++) {
            struct starpu_task *task = starpu_task_create();
            task->cl = &empty;
            if (starpu_task_submit(task) != 0) {
                bench_fail("StarPU refused a task");
            }
        }
        starpu_task_wait_for_all();
    }
    starpu_pause();
}

__attribute__((constructor)) static void add_peer(void) {
    static const bench_contender peer = {"StarPU", {[BENCH_LAUNCH] = {prepare, run}}};
    bench_add_peer(&peer);
}
