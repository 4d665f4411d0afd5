/* Chooses a schedule by timing whole replays. One that is losing gets a short trial now and then,
 * the more seldom the more often the best has won.
 *
 * Running in order, on one thread, is best for operations that have threads of their own, such as a
 * BLAS's. Such a trial would cost other programs dearly, so it is held only while threads are
 * taking CPUs from each other. */
#include <sys/resource.h>

#include "base/spin.h"
#include "graph/plan/dataflow.h"

enum {
    /* What dataflow costs by itself. A shorter replay has nothing to gain. */
    MIN_REPLAY_NS = 5000,
    MIN_BRANCH_NS = 100,
    MIN_CROWDED_NS = 100000, /* in a shorter replay, asking the kernel would show */
    UNTIMED_REPLAYS = 63,
    TRIAL_REPLAYS = 2, /* the first finds its data in other caches */
    FIRST_STINT = 2,
    CLOSE_STINT = 16,
    LONGEST_STINT = 256
};

rt_schedule_kind rt_forced_schedule = RT_SCHEDULES;

static bool is_possible(const rt_program *program, rt_schedule_kind kind) {
    rt_plan *plan = program->plan;
    return kind != RT_BY_DATAFLOW ||
           (plan->stage_count > 1 &&
            (plan->dataflow || (plan->dataflow = rt_dataflow_create(program))));
}

static rt_schedule_kind in_force(const rt_schedule_choice *choice) {
    return choice->on_trial ? choice->challenger : choice->best;
}

rt_schedule_kind rt_dataflow_begin(const rt_program *program, uint64_t *started) {
    rt_schedule_choice *choice = &program->plan->choice;
    *started = 0;
    /* Executables of one graph may be launched at the same time. */
    if (rt_thread_count() == 1 || !rt_spin_try_lock(&choice->in_use)) {
        return RT_BY_STAGES;
    }
    if (RT_UNLIKELY(rt_forced_schedule != RT_SCHEDULES) &&
        is_possible(program, rt_forced_schedule)) {
        *choice = (rt_schedule_choice){.in_use = true, .best = rt_forced_schedule};
    }
    if (choice->untimed_left) {
        choice->untimed_left--;
        rt_spin_unlock(&choice->in_use);
        return RT_BY_STAGES;
    }
    *started = rt_rough_ns() | 1;
    return in_force(choice);
}

/* Since it was last asked; 0 for a short replay. */
static long count_preemptions(rt_schedule_choice *choice) {
    struct rusage usage;
    if (choice->usual_ns[choice->best] < MIN_CROWDED_NS || getrusage(RUSAGE_SELF, &usage) != 0) {
        return 0;
    }
    const long before = choice->preemptions;
    choice->preemptions = usage.ru_nivcsw;
    return before ? usage.ru_nivcsw - before : 0;
}

static void begin_trial(const rt_program *program, unsigned replays) {
    rt_schedule_choice *choice = &program->plan->choice;
    const bool is_crowded = count_preemptions(choice) >= 2 * (long)replays;
    for (int tried = 0; tried < RT_SCHEDULES && !choice->on_trial; tried++) {
        choice->challenger = (choice->challenger + 1) % RT_SCHEDULES;
        choice->on_trial = choice->challenger != choice->best &&
                           (choice->challenger != RT_IN_ORDER || is_crowded) &&
                           is_possible(program, choice->challenger);
    }
}

/* Threads that fight over CPUs give noisy times, and sharing that works wins by far more. */
static float score(const rt_schedule_choice *choice, rt_schedule_kind kind) {
    return choice->usual_ns[kind] * (kind == RT_IN_ORDER ? 0.85F : 1);
}

static void end_trial(rt_schedule_choice *choice) {
    const bool won = score(choice, choice->challenger) < score(choice, choice->best);
    choice->stint = won ? FIRST_STINT : RT_MIN(4 * choice->stint + FIRST_STINT, LONGEST_STINT);
    /* A close loss may have been noise. */
    if (choice->challenger == RT_IN_ORDER && !won &&
        choice->usual_ns[RT_IN_ORDER] < 1.5F * choice->usual_ns[choice->best]) {
        choice->stint = RT_MIN(choice->stint, CLOSE_STINT);
    }
    choice->best = won ? choice->challenger : choice->best;
    choice->on_trial = false;
    count_preemptions(choice);
}

static void judge(const rt_program *program, float replay_ns) {
    rt_schedule_choice *choice = &program->plan->choice;
    float *usual_ns = &choice->usual_ns[in_force(choice)];
    /* Interruptions only ever add time, so it believes a rise slowly. */
    *usual_ns = choice->replays++ == 0 || replay_ns < *usual_ns
                    ? replay_ns
                    : *usual_ns + (RT_MIN(replay_ns, 2 * *usual_ns) - *usual_ns) / 4;
    const unsigned replays = choice->replays;
    if (replays < TRIAL_REPLAYS + (choice->on_trial ? 0 : choice->stint)) {
        return;
    }
    choice->replays = 0;
    const size_t least_ns = MIN_REPLAY_NS + rt_plan_branch_count(program->plan) * MIN_BRANCH_NS;
    if (choice->on_trial) {
        end_trial(choice);
    } else if (choice->best == RT_BY_STAGES && *usual_ns < (float)least_ns) {
        choice->untimed_left = UNTIMED_REPLAYS;
        choice->stint = 0;
    } else {
        begin_trial(program, replays);
    }
}

void rt_dataflow_end(const rt_program *program, uint64_t started) {
    judge(program, (float)(int64_t)(rt_rough_ns() - started));
    rt_spin_unlock(&program->plan->choice.in_use);
}
