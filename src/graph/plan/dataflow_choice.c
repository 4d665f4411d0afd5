/* Chooses between stages and the dataflow schedule, by timing whole replays. The way that is losing
 * gets a short trial now and then, the more seldom the more often it has lost. */
#include "base/spin.h"
#include "graph/plan/dataflow.h"

enum {
    /* What dataflow costs by itself. A shorter replay has nothing to gain. */
    MIN_REPLAY_NS = 5000,
    MIN_BRANCH_NS = 100,
    UNTIMED_REPLAYS = 63,
    TRIAL_REPLAYS = 2, /* the first finds its data in other caches */
    FIRST_STINT = 2,
    LONGEST_STINT = 256
};

rt_dataflow *rt_dataflow_begin(const rt_program *program, uint64_t *started) {
    rt_schedule_choice *choice = &program->plan->choice;
    *started = 0;
    /* Executables of one graph may be launched at the same time. */
    if (rt_thread_count() == 1 || !rt_spin_try_lock(&choice->in_use)) {
        return NULL;
    }
    if (choice->untimed_left) {
        choice->untimed_left--;
        rt_spin_unlock(&choice->in_use);
        return NULL;
    }
    *started = rt_rough_ns() | 1;
    return choice->flowing ? program->plan->dataflow : NULL;
}

static void judge(const rt_program *program, float replay_ns) {
    rt_schedule_choice *choice = &program->plan->choice;
    float *usual_ns = &choice->usual_ns[choice->flowing];
    /* Interruptions only ever add time, so it believes a rise slowly. */
    *usual_ns = choice->replays++ == 0 || replay_ns < *usual_ns
                    ? replay_ns
                    : *usual_ns + (RT_MIN(replay_ns, 2 * *usual_ns) - *usual_ns) / 4;
    if (choice->replays < TRIAL_REPLAYS + (choice->on_trial ? 0 : choice->stint)) {
        return;
    }
    choice->replays = 0;
    const size_t least_ns = MIN_REPLAY_NS + rt_plan_branch_count(program->plan) * MIN_BRANCH_NS;
    if (choice->on_trial) {
        bool won = *usual_ns < choice->usual_ns[!choice->flowing];
        choice->stint = won ? FIRST_STINT : RT_MIN(4 * choice->stint + FIRST_STINT, LONGEST_STINT);
        choice->flowing ^= !won;
        choice->on_trial = false;
    } else if (!choice->flowing && *usual_ns < (float)least_ns) {
        choice->untimed_left = UNTIMED_REPLAYS;
        choice->stint = 0;
    } else if (program->plan->dataflow || (program->plan->dataflow = rt_dataflow_create(program))) {
        choice->flowing ^= true;
        choice->on_trial = true;
    }
}

void rt_dataflow_end(const rt_program *program, uint64_t started) {
    judge(program, (float)(int64_t)(rt_rough_ns() - started));
    rt_spin_unlock(&program->plan->choice.in_use);
}
