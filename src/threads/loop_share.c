/* The caller posts its loop where workers are watching. The loop is cut into units, and those
 * are dealt out in one part for each thread. A thread works through its own part, which keeps its
 * data in its cache from one loop to the next, and then takes what is left of the others. So the
 * caller never waits for a worker to arrive, only for units that one has begun. */
#include "threads/loop_share.h"

#include <stdlib.h>
#include <string.h>

#include "base/fork.h"
#include "base/unwind.h"
#include "threads/fp_mode.h"
#include "threads/workers.h"

enum {
    PART_NS = 500,  /* less work is not worth another thread */
    UNIT_NS = 1500, /* less work is not worth taking from another thread */
    MAX_PART_UNITS = 1024,
    TAKEN_BITS = 12,
    WATCH_ROUNDS = 16,
    WAIT_YIELD_NS = 100000 /* the worker may be waiting for this very CPU */
};

typedef struct {
    /* The epoch above TAKEN_BITS, and how many units are taken. An older epoch means none, so the
     * caller need not reset it, and a late worker can take nothing from a loop that has ended. */
    _Alignas(RT_CACHE_SPAN) _Atomic uint64_t claim;
    /* Running totals over all loops. */
    _Atomic uint64_t units_done, busy_ns;
} loop_part;

typedef struct {
    uint64_t units_done, busy_ns;
} part_totals;

/* A consistent copy of what has been posted. */
typedef struct {
    uint64_t epoch;
    rt_loop loop;
    uint32_t unit_count, part_count;
    loop_part *parts;
    const struct rt_shared_loop *outer; /* of the loop that the caller is inside */
    const rt_frame *frame;              /* the caller's */
    rt_fp_mode fp_mode;
} posting;

typedef struct rt_shared_loop {
    /* Under a sequence lock: the epoch is odd while the caller writes. */
    _Alignas(RT_CACHE_SPAN) _Atomic uint64_t epoch;
    _Atomic(rt_loop_body) body;
    _Atomic(const void *) context;
    _Atomic size_t first, end;
    _Atomic uint32_t unit_count, part_count;
    _Atomic(loop_part *) parts;
    _Atomic(const struct rt_shared_loop *) outer;
    _Atomic(const rt_frame *) frame;
    _Atomic rt_fp_mode fp_mode;
    _Atomic infiniStatus_t status; /* the first failure, whose message is `error` */

    _Alignas(RT_CACHE_SPAN) atomic_uint caller_asleep;

    _Alignas(RT_CACHE_SPAN) rt_spinlock in_use;
    posting posted;
    part_totals *expected; /* each part's totals once the workers have finished */
    rt_saved_error error;
} rt_shared_loop;

static rt_shared_loop shared_loops[RT_MAX_SHARED_LOOPS];
static _Alignas(RT_CACHE_SPAN) atomic_uint watched_count;

RT_IN_FORKED_CHILD(forget_shared_loops) {
    for (unsigned i = 0; i < RT_MAX_SHARED_LOOPS; i++) {
        free(shared_loops[i].posted.parts);
    }
    memset(shared_loops, 0, sizeof shared_loops);
    watched_count = 0;
}

static uint32_t first_unit(const posting *job, uint32_t part) {
    return job->unit_count * part / job->part_count;
}

static uint32_t units_in(const posting *job, uint32_t part) {
    return first_unit(job, part + 1) - first_unit(job, part);
}

/* A quarter of what is left: few calls of the body, and short ones at the end. */
static uint32_t next_bite(uint32_t units_left) { return (units_left + 3) / 4; }

__attribute__((noinline)) infiniStatus_t rt_loop_call(const void *context, size_t first, size_t end,
                                                      rt_loop_body body) {
    body(context, first, end);
    RT_STOP_UNWINDING();
    return RT_UNLIKELY(rt_thread.caught) ? rt_take_caught("a kernel") : RT_OK;
}

/* After a failure, units are only counted. */
static void run_units(rt_shared_loop *shared, const posting *job, size_t first, size_t count) {
    if (RT_UNLIKELY(RT_PEEK(shared->status) != RT_OK)) {
        return;
    }
    size_t items = job->loop.end - job->loop.first;
    size_t each = items / job->unit_count, longer = items % job->unit_count;
    size_t end = first + count;
    infiniStatus_t none = RT_OK;
    infiniStatus_t status =
        rt_loop_call(job->loop.context, job->loop.first + first * each + RT_MIN(first, longer),
                     job->loop.first + end * each + RT_MIN(end, longer), job->loop.body);
    if (RT_UNLIKELY(status != RT_OK) &&
        atomic_compare_exchange_strong(&shared->status, &none, status)) {
        rt_error_save(&shared->error);
    }
}

/* Takes and runs units of one part until none is left. */
static part_totals work_through(rt_shared_loop *shared, const posting *job, uint32_t part) {
    _Atomic uint64_t *claim = &job->parts[part].claim;
    const uint64_t untouched = job->epoch << TAKEN_BITS;
    const uint32_t units = units_in(job, part);
    part_totals did = {0};
    uint64_t started = 0;
    for (uint64_t seen = RT_PEEK(*claim); seen < untouched + units;) {
        uint32_t taken = seen < untouched ? 0 : (uint32_t)(seen - untouched);
        uint32_t bite = next_bite(units - taken);
        if (atomic_compare_exchange_weak_explicit(claim, &seen, untouched + taken + bite,
                                                  memory_order_relaxed, memory_order_relaxed)) {
            started = did.units_done ? started : rt_rough_ns();
            run_units(shared, job, first_unit(job, part) + taken, bite);
            did.units_done += bite;
            seen = untouched + taken + bite;
        }
    }
    did.busy_ns = did.units_done ? rt_rough_ns() - started : 0;
    return did;
}

static bool read_posting(rt_shared_loop *shared, uint64_t epoch, posting *job) {
#define READ(field) atomic_load_explicit(&shared->field, memory_order_acquire)
    *job = (posting){epoch,
                     {READ(body), READ(context), READ(first), READ(end), RT_OK},
                     READ(unit_count),
                     READ(part_count),
                     READ(parts),
                     READ(outer),
                     READ(frame),
                     READ(fp_mode)};
    return epoch % 2 == 0 && READ(epoch) == epoch;
#undef READ
}

static void post(rt_shared_loop *shared) {
    const posting *job = &shared->posted;
#define WRITE(field, value) atomic_store_explicit(&shared->field, value, memory_order_release)
    WRITE(epoch, job->epoch - 1);
    WRITE(body, job->loop.body);
    WRITE(context, job->loop.context);
    WRITE(first, job->loop.first);
    WRITE(end, job->loop.end);
    WRITE(unit_count, job->unit_count);
    WRITE(part_count, job->part_count);
    WRITE(parts, job->parts);
    WRITE(outer, job->outer);
    /* These are on the next cache line, which stays shared for as long as they do not change. */
    if (RT_PEEK(shared->frame) != job->frame || RT_PEEK(shared->fp_mode) != job->fp_mode) {
        WRITE(frame, job->frame);
        WRITE(fp_mode, job->fp_mode);
    }
    WRITE(epoch, job->epoch);
#undef WRITE
}

/* False if nothing was left. */
static bool help_with(rt_shared_loop *shared, const posting *job, unsigned slot) {
    const rt_shared_loop *outer = rt_thread.loop;
    const rt_frame *own_frame = rt_thread.frame;
    bool helped = false;
    rt_thread.frame = job->frame;
    rt_thread.loop = shared;
    __builtin_prefetch(job->loop.context);
    const rt_fp_mode own_mode = rt_fp_mode_adopt(job->fp_mode);
    for (uint32_t i = 0; i < job->part_count; i++) {
        uint32_t part = (slot + i) % job->part_count;
        part_totals did = work_through(shared, job, part);
        if (did.units_done) {
            helped = true;
            job->parts[part].busy_ns += did.busy_ns;
            job->parts[part].units_done += did.units_done;
            if (shared->caller_asleep && atomic_exchange(&shared->caller_asleep, 0)) {
                rt_futex_wake(&shared->caller_asleep);
            }
        }
    }
    rt_fp_mode_adopt(own_mode);
    rt_thread.loop = outer;
    rt_thread.frame = own_frame;
    return helped;
}

bool rt_loop_help(unsigned slot, rt_loops_seen *seen) {
    bool found = false;
    for (unsigned round = 0; round < WATCH_ROUNDS && !found; round++) {
        rt_relax();
        for (unsigned i = 0; i < RT_PEEK(watched_count) && !rt_thread.is_exiting; i++) {
            uint64_t epoch = atomic_load_explicit(&shared_loops[i].epoch, memory_order_acquire);
            posting job;
            if (epoch != seen->epochs[i] && read_posting(&shared_loops[i], epoch, &job)) {
                seen->epochs[i] = epoch;
                /* Workers in higher slots stay out of a short loop, and in time go to sleep. */
                if (slot < job.part_count * (i + 1)) {
                    help_with(&shared_loops[i], &job, slot);
                    found = true;
                }
            }
        }
    }
    return found;
}

bool rt_loop_is_new(const rt_loops_seen *seen) {
    for (unsigned i = 0; i < RT_MAX_SHARED_LOOPS; i++) {
        if (shared_loops[i].epoch != seen->epochs[i]) {
            return true;
        }
    }
    return false;
}

static bool furnish(rt_shared_loop *shared) {
    size_t count = rt_thread_count();
    size_t size = rt_align_up(count * (sizeof(loop_part) + sizeof(part_totals)), RT_CACHE_SPAN);
    loop_part *parts = aligned_alloc(RT_CACHE_SPAN, size);
    if (!parts) {
        return false;
    }
    shared->posted.parts = memset(parts, 0, size);
    shared->expected = (part_totals *)(parts + count);
    unsigned needed = (unsigned)(shared - shared_loops) + 1, watched = watched_count;
    while (watched < needed && !atomic_compare_exchange_weak(&watched_count, &watched, needed)) {
    }
    return true;
}

static rt_shared_loop *take_shared_loop(void) {
    for (rt_shared_loop *shared = shared_loops; shared < shared_loops + RT_MAX_SHARED_LOOPS;
         shared++) {
        if (!RT_PEEK(shared->in_use) && rt_spin_try_lock(&shared->in_use)) {
            if (shared->posted.parts || furnish(shared)) {
                return shared;
            }
            rt_spin_unlock(&shared->in_use);
            break;
        }
    }
    return NULL;
}

/* Joins only loops that this one's own items began: others might never end without this thread. */
static bool help_inner_loops(const rt_shared_loop *outer) {
    bool helped = false;
    for (unsigned i = 0; i < RT_PEEK(watched_count) && !rt_thread.is_exiting; i++) {
        posting job;
        if (&shared_loops[i] != outer && RT_PEEK(shared_loops[i].outer) == outer &&
            read_posting(&shared_loops[i], shared_loops[i].epoch, &job) && job.outer == outer) {
            helped |= help_with(&shared_loops[i], &job, 1);
        }
    }
    return helped;
}

uint64_t rt_loop_idle(uint64_t *since) {
    const bool helped = rt_thread.loop && help_inner_loops(rt_thread.loop);
    const uint64_t now = rt_rough_ns();
    *since = helped || *since - 1 >= now ? now : *since; /* 0, or a clock that has jumped back */
    if (now - *since > WAIT_YIELD_NS) {
        sched_yield();
    }
    return now - *since;
}

static void wait_for_units(rt_shared_loop *shared, loop_part *part, uint64_t total) {
    uint64_t idle_since = 0;
    for (unsigned round = 1; atomic_load_explicit(&part->units_done, memory_order_acquire) != total;
         round++) {
        rt_relax();
        if (round % WATCH_ROUNDS == 0 && rt_loop_idle(&idle_since) > RT_LOOP_SLEEP_AFTER_NS) {
            shared->caller_asleep = 1;
            if (part->units_done != total) {
                rt_futex_wait(&shared->caller_asleep, 1, 0);
            }
            shared->caller_asleep = 0;
        }
    }
}

static void cut_up(posting *job, float work_ns) {
    size_t items = job->loop.end - job->loop.first;
    size_t work = (size_t)RT_MIN(work_ns, 1e12F);
    size_t most = RT_MIN(items, rt_thread_count());
    size_t parts = RT_MIN(most, 2 + work / PART_NS);
    size_t part_units = RT_MIN(1 + work / parts / UNIT_NS, MAX_PART_UNITS);
    job->part_count = (uint32_t)parts;
    job->unit_count = (uint32_t)RT_MIN(items, parts * part_units);
}

uint64_t rt_loop_share(rt_loop *loop, float work_ns) {
    rt_shared_loop *shared = rt_thread_count() > 1 ? take_shared_loop() : NULL;
    if (!shared) {
        uint64_t started = rt_rough_ns();
        loop->status = rt_loop_call(loop->context, loop->first, loop->end, loop->body);
        return rt_rough_ns() - started;
    }
    posting *job = &shared->posted;
    job->epoch += 2;
    job->loop = *loop;
    job->outer = rt_thread.loop;
    job->frame = rt_thread.frame;
    job->fp_mode = rt_fp_mode_get();
    rt_thread.loop = shared;
    cut_up(job, work_ns);

    /* Claimed in advance: an atomic instruction now would wait for the posting to reach memory. */
    uint32_t first_bite = next_bite(units_in(job, 0));
    RT_POKE(job->parts[0].claim, (job->epoch << TAKEN_BITS) + first_bite);
    post(shared);
    rt_workers_summon(job->part_count - 1);
    uint64_t started = rt_rough_ns();
    run_units(shared, job, 0, first_bite);
    uint64_t busy_ns = rt_rough_ns() - started;

    for (uint32_t part = 0; part < job->part_count; part++) {
        part_totals did = work_through(shared, job, part);
        busy_ns += did.busy_ns;
        shared->expected[part].units_done +=
            units_in(job, part) - did.units_done - (part == 0 ? first_bite : 0);
    }
    for (uint32_t part = 0; part < job->part_count; part++) {
        wait_for_units(shared, &job->parts[part], shared->expected[part].units_done);
        uint64_t total_ns = RT_PEEK(job->parts[part].busy_ns);
        busy_ns += total_ns - shared->expected[part].busy_ns;
        shared->expected[part].busy_ns = total_ns;
    }
    if (RT_UNLIKELY(RT_PEEK(shared->status) != RT_OK)) {
        loop->status = atomic_exchange(&shared->status, RT_OK);
        rt_error_restore(&shared->error);
    }
    rt_thread.loop = job->outer;
    rt_spin_unlock(&shared->in_use);
    return busy_ns;
}
