/* Chooses between running a loop on its caller and sharing it. No threshold would be right: the
 * time that a cache line takes between two CPUs changes tenfold from one minute to the next, and a
 * kernel's cost changes with its arguments. So each choice holds only while its credit lasts.
 *
 *   SERIAL  spends its credit as it runs, then tries sharing. If the work jumps it shares.
 *   TRIAL   shares a few runs, and compares them with the serial time just measured. Each trial
 *           that is lost doubles the next serial credit, and a rout counts as three.
 *   SHARED  earns what each run saves and pays what it loses, so a kernel that is heavy now and
 *           then stays shared. While light runs are common enough to pay for it, each run is
 *           probed first, and shared only if it proves heavy. A short loop is timed serially again
 *           now and then, because threads that fight over cache lines look busy and save nothing.
 */
#include "threads/loop_share.h"
#include "threads/workers.h"

enum { UNMEASURED, SERIAL, TRIAL, SHARED };

enum {
    HOPELESS_NS = 200, /* no CPUs hand work over and back in half of this */
    QUICK_NS = 2000,
    UNTIMED_NS = 6000, /* below this, reading the clock on every serial run would show */
    SHORT_NS = 30000,
    /* Roughly what it costs to share a run that turns out light, and to probe one. */
    HANDOVER_NS = 700,
    PROBE_NS = 100,
    MEAN_UNTIMED = 16,
    /* A run that had to wake the workers says little about the next, so it counts for less. */
    COLD_WEIGHT = 1,
    ALERT_WEIGHT = 16,
    TRIAL_WEIGHT = 8 * ALERT_WEIGHT,
    MAX_LOST_TRIALS = 8,
    RUNS_BETWEEN_AUDITS = 1024
};

static float elapsed_since(uint64_t started) {
    int64_t ns = (int64_t)(rt_rough_ns() - started);
    return (float)RT_MAX(ns, 1);
}

static void enter(rt_loop_cost *cost, uint16_t phase, float balance_ns) {
    RT_POKE(cost->quick_count, 0);
    RT_POKE(cost->balance_ns, balance_ns);
    RT_POKE(cost->probing_gain_ns, 0);
    RT_POKE(cost->age, 0);
    RT_POKE(cost->phase, phase);
}

void rt_loop_cost_inherit(rt_loop_cost *cost, rt_loop_cost *like, size_t count) {
    if (RT_PEEK(like->item_ns) * (float)count > QUICK_NS) {
        enter(cost, RT_PEEK(like->phase), RT_PEEK(like->balance_ns));
        RT_POKE(cost->item_ns, RT_PEEK(like->item_ns));
        RT_POKE(cost->age, RT_PEEK(like->age));
    }
}

static void go_serial(rt_loop_cost *cost, float work_ns, unsigned lost_trials) {
    RT_POKE(cost->lost_trials, (uint16_t)lost_trials);
    enter(cost, SERIAL, lost_trials ? work_ns * (float)(16U << lost_trials) : 0);
}

/* Runs ever longer pieces of the loop, until one that took `evidence_ns` shows that the rest holds
 * `worth_ns`. Returns the work expected of the rest, which is 0 if it ran everything. */
static float probe(rt_loop *loop, float evidence_ns, float worth_ns) {
    uint64_t started = rt_rough_ns();
    while (loop->first < loop->end) {
        const size_t piece = RT_MIN(loop->end - loop->first, 7 * loop->first + 1);
        loop->status = rt_loop_call(loop->context, loop->first, loop->first + piece, loop->body);
        loop->first = loop->status == RT_OK ? loop->first + piece : loop->end;
        if (loop->end - loop->first > 1) {
            const uint64_t now = rt_rough_ns();
            const float piece_ns = (float)(int64_t)(now - started);
            const float rest_ns = piece_ns * (float)(loop->end - loop->first) / (float)piece;
            if (piece_ns >= evidence_ns && rest_ns >= worth_ns) {
                return rest_ns;
            }
            started = now;
        }
    }
    return 0;
}

static void run_unmeasured(rt_loop_cost *cost, rt_loop *loop) {
    const uint64_t started = rt_rough_ns();
    const float rest_ns = probe(loop, QUICK_NS, SHORT_NS);
    float work_ns = elapsed_since(started);
    if (rest_ns > 0) {
        work_ns += (float)rt_loop_share(loop, rest_ns);
    }
    RT_POKE(cost->item_ns, work_ns / (float)loop->end);
    enter(cost, work_ns < SHORT_NS ? SERIAL : TRIAL, 0);
}

static void run_serial(rt_loop_cost *cost, rt_loop *loop, float expected_ns) {
    const size_t count = loop->end;
    const bool sampled = count <= RT_PEEK(cost->quick_count);
    const uint64_t started = rt_rough_ns();
    if (sampled) {
        /* Irregular, so that no loop in a repeating sequence is always missed. */
        rt_thread.untimed_loops = (int)(rt_hash(started, 32) % (2 * MEAN_UNTIMED));
    }
    loop->status = rt_loop_call(loop->context, 0, count, loop->body);
    const float work_ns = elapsed_since(started);
    if (sampled && work_ns < HOPELESS_NS && expected_ns < HOPELESS_NS) {
        return; /* with no write, so threads that share a tiny kernel don't slow each other */
    }
    /* The first runs after a change of phase find their data in other caches. */
    const unsigned age = RT_PEEK(cost->age);
    const bool settled = age >= 2;
    const bool jumped = expected_ns > 0 && work_ns > 4 * expected_ns + QUICK_NS;
    const float mean_ns = settled && !jumped ? (work_ns + expected_ns) / 2 : work_ns;
    const float balance_ns =
        RT_PEEK(cost->balance_ns) - (sampled ? MEAN_UNTIMED * work_ns : work_ns);
    RT_POKE(cost->item_ns, mean_ns / (float)count);
    if (jumped) {
        /* It may have been an interruption, which probing will show without waking anyone. */
        enter(cost, SHARED, RT_MIN(work_ns / 4, 8 * SHORT_NS));
        RT_POKE(cost->probing_gain_ns, 1);
        return;
    }
    if (settled && balance_ns < 0 && RT_MIN(work_ns, mean_ns) >= HOPELESS_NS) {
        enter(cost, TRIAL, 0);
        return;
    }
    RT_POKE(cost->balance_ns, RT_MAX(balance_ns, 0));
    RT_POKE(cost->age, (uint16_t)RT_MIN(age + 1, 2));
    RT_POKE(cost->quick_count, settled && mean_ns < UNTIMED_NS ? count + count / 2 : 0);
}

static void judge_trial(rt_loop_cost *cost, float serial_ns, float saved_ns, unsigned weight) {
    unsigned age = RT_PEEK(cost->age) + weight;
    float balance_ns = RT_PEEK(cost->balance_ns);
    balance_ns += RT_MAX(saved_ns, -serial_ns / 2) * (float)weight / ALERT_WEIGHT;
    if (age < TRIAL_WEIGHT && balance_ns > -2 * serial_ns) {
        RT_POKE(cost->age, (uint16_t)age);
        RT_POKE(cost->balance_ns, balance_ns);
    } else if (balance_ns > 0) {
        RT_POKE(cost->lost_trials, 0);
        enter(cost, SHARED, RT_MIN(balance_ns, SHORT_NS + serial_ns / 4));
    } else {
        unsigned lost_trials = RT_PEEK(cost->lost_trials) + (age < TRIAL_WEIGHT ? 3U : 1U);
        /* Sharing a long loop loses little when it loses, and wins much. */
        go_serial(cost, serial_ns, serial_ns < SHORT_NS ? RT_MIN(lost_trials, MAX_LOST_TRIALS) : 0);
    }
}

static void settle_account(rt_loop_cost *cost, float busy_ns, float saved_ns) {
    float before_ns = RT_PEEK(cost->balance_ns);
    float most_ns = RT_MAX(before_ns, RT_MIN(8 * busy_ns, SHORT_NS + busy_ns / 4));
    float balance_ns = before_ns + RT_MAX(saved_ns, -busy_ns - QUICK_NS);
    unsigned age = RT_PEEK(cost->age) + 1U;
    bool audit_due = age >= RUNS_BETWEEN_AUDITS && before_ns < 2 * SHORT_NS &&
                     RT_PEEK(cost->probing_gain_ns) <= 0;
    if (busy_ns < SHORT_NS && (balance_ns < 0 || audit_due)) {
        RT_POKE(cost->item_ns, 0);
        go_serial(cost, busy_ns, 0);
    } else {
        RT_POKE(cost->balance_ns, RT_MAX(RT_MIN(balance_ns, most_ns), 0));
        RT_POKE(cost->age, (uint16_t)RT_MIN(age, RUNS_BETWEEN_AUDITS));
    }
}

/* Sharing also leaves results in other caches, which the next loop pays for. That cannot be timed
 * here, but it rises and falls with what the hand-over cost. */
static float saving(float work_ns, float wall_ns) {
    const float handover_ns = RT_MAX(wall_ns - work_ns / 2, 0);
    return work_ns - wall_ns - RT_MIN(handover_ns, QUICK_NS) / 2;
}

static void weigh_probing(rt_loop_cost *cost, float gain_ns) {
    gain_ns += RT_PEEK(cost->probing_gain_ns);
    RT_POKE(cost->probing_gain_ns, RT_MAX(RT_MIN(gain_ns, 2 * SHORT_NS), -SHORT_NS));
}

static void run_shared(rt_loop_cost *cost, rt_loop *loop, float expected_ns, bool on_trial) {
    const unsigned weight = rt_workers_are_alert() ? ALERT_WEIGHT : COLD_WEIGHT;
    const uint64_t started = rt_rough_ns();
    const float busy_ns = (float)rt_loop_share(loop, expected_ns);
    const float wall_ns = elapsed_since(started);
    if (on_trial && busy_ns < 2 * SHORT_NS) {
        judge_trial(cost, expected_ns, saving(RT_MIN(busy_ns, expected_ns), wall_ns), weight);
        return;
    }
    if (on_trial) {
        enter(cost, SHARED, 0);
    }
    /* Quick to rise and slow to fall: cutting a heavy run too coarsely is the dearer mistake. */
    const float items = (float)(loop->end - loop->first);
    const float item_ns = RT_PEEK(cost->item_ns), change_ns = busy_ns / items - item_ns;
    RT_POKE(cost->item_ns, item_ns + change_ns / (change_ns > 0 ? 2.F : 8.F));
    const bool light = busy_ns < QUICK_NS && busy_ns < expected_ns / 2 && busy_ns < wall_ns;
    weigh_probing(cost, light ? HANDOVER_NS : -busy_ns / items);
    settle_account(cost, busy_ns, saving(busy_ns, wall_ns));
}

static void run_probing(rt_loop_cost *cost, rt_loop *loop) {
    const float rest_ns = probe(loop, HOPELESS_NS, QUICK_NS);
    if (rest_ns > 0) {
        run_shared(cost, loop, rest_ns, false);
    } else {
        weigh_probing(cost, HANDOVER_NS);
        settle_account(cost, 0, -PROBE_NS);
    }
}

/* Waking a worker costs the caller about as much as a short loop. It pays only if more follow. */
static bool is_isolated(float expected_ns) {
    static _Atomic uint64_t last_at;
    if (expected_ns > SHORT_NS || rt_workers_are_alert()) {
        return false;
    }
    const uint64_t now = rt_rough_ns();
    return now - atomic_exchange_explicit(&last_at, now, memory_order_relaxed) >
           RT_WORKERS_MAX_SPIN_NS;
}

static void run_isolated(rt_loop *loop) {
    const float rest_ns = probe(loop, QUICK_NS, 2 * SHORT_NS);
    if (rest_ns > 0) {
        rt_loop_share(loop, rest_ns);
    }
}

infiniStatus_t rt_parallel_for_timed(rt_loop_cost *cost, size_t count, rt_loop_body body,
                                     const void *context) {
    rt_loop loop = {body, context, 0, count, RT_OK};
    const float expected_ns = RT_PEEK(cost->item_ns) * (float)count;
    const unsigned phase = RT_PEEK(cost->phase);
    if (phase == UNMEASURED) {
        run_unmeasured(cost, &loop);
    } else if (phase == SERIAL && expected_ns < 2 * SHORT_NS) {
        run_serial(cost, &loop, expected_ns);
    } else if (is_isolated(expected_ns)) {
        run_isolated(&loop);
    } else if (phase == SHARED && RT_PEEK(cost->probing_gain_ns) > 0) {
        run_probing(cost, &loop);
    } else {
        run_shared(cost, &loop, expected_ns, phase != SHARED);
    }
    return loop.status;
}
