/* The kernels with several lanes to a block, as on a GPU, and a thread for each lane. This checks
 * how they share out their work and, under ThreadSanitizer, that no lane relies on another's
 * writes. It runs no CUDA code. */
#include <math.h>
#include <pthread.h>

#include "reference.h"

#define KERNEL static inline
#define LANES 3
#define LANE lane
#define VECTOR 1

static _Thread_local size_t lane;
static pthread_barrier_t barrier;

static float across_lanes(float value, bool sum) {
    /* Two sets in turn, so that one barrier is enough. */
    static float offered[2][LANES];
    static _Thread_local size_t turn;
    float *values = offered[turn++ % 2];
    values[lane] = value;
    pthread_barrier_wait(&barrier);
    float result = values[0];
    for (size_t i = 1; i < LANES; i++) {
        result = sum ? result + values[i] : fmaxf(result, values[i]);
    }
    return result;
}

#define lane_sum(value) across_lanes(value, true)
#define lane_max(value) across_lanes(value, false)
#include "kernels.h"

typedef struct {
    pthread_t thread;
    size_t lane;
    kernel_id kernel;
    uint32_t blocks;
    const kernel_args *args;
} lane_job;

static void *run_lane(void *data) {
#define ADDRESS(name) name,
    static void (*const kernels[])(const kernel_args *, size_t) = {KERNELS(ADDRESS)};
    const lane_job *job = data;
    lane = job->lane;
    for (size_t block = 0; block < job->blocks; block++) {
        kernels[job->kernel](job->args, block);
    }
    return NULL;
}

static infiniStatus_t launch_lanes(kernel_id kernel, uint32_t blocks, const kernel_args *args,
                                   infinirtStream_t stream __attribute__((unused))) {
    lane_job jobs[LANES];
    for (size_t i = 0; i < LANES; i++) {
        jobs[i] = (lane_job){.lane = i, .kernel = kernel, .blocks = blocks, .args = args};
        assert_int_equal(pthread_create(&jobs[i].thread, NULL, run_lane, &jobs[i]), 0);
    }
    for (size_t i = 0; i < LANES; i++) {
        pthread_join(jobs[i].thread, NULL);
    }
    return INFINI_STATUS_SUCCESS;
}

/* Eager, so that one kernel runs at a time and one barrier serves them all. */
static void assert_lanes_match(const char *folder) {
    reference r;
    reference_load(&r, folder);
    assert_int_equal(pthread_barrier_init(&barrier, NULL, LANES), 0);
    assert_decodes(&r, &(backend){.launch = launch_lanes}, NULL, DECODE_EAGER, LANES + 1, 2);
    pthread_barrier_destroy(&barrier);
    model_free(&r.model);
}

/* Mixtral uses every kernel, and Llama has 16-bit weights. */
TEST(several_lanes_give_the_tokens_of_transformers) {
    assert_lanes_match(MODELS "/mixtral");
    assert_lanes_match(MODELS "/llama");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(several_lanes_give_the_tokens_of_transformers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
