/* The parallel loop, with more threads than most test machines have CPUs. */
#include "base/spin.h"
#include "helpers.h"
#include "threads/loop_share.h"

enum { MAX_ITEMS = 3000 };

/* `visits` is not atomic, so that ThreadSanitizer checks the loop's ordering too. */
typedef struct {
    unsigned char *visits;
    uint64_t item_ns;
} visit_work;

static void visit(const void *context, size_t first, size_t end) {
    const visit_work *work = context;
    for (size_t item = first; item < end; item++) {
        work->visits[item]++;
    }
    for (uint64_t until = rt_now_ns() + work->item_ns * (end - first); rt_now_ns() < until;) {
    }
}

static atomic_int wrong_loops;

static void check_visits(const unsigned char *visits, size_t first, size_t end) {
    bool wrong = false;
    for (size_t item = 0; item <= end; item++) {
        wrong |= visits[item] != (item >= first && item < end);
    }
    wrong_loops += wrong;
}

static void *run_random_loops(void *cost) {
    static atomic_ushort callers;
    unsigned short seed[3] = {++callers};
    for (int round = 0; round < 300; round++) {
        unsigned char visits[MAX_ITEMS + 1] = {0};
        size_t items = (size_t)nrand48(seed) % (round % 2 ? 10 : MAX_ITEMS);
        visit_work work = {visits, round % 7 ? 0 : 100000 / (items + 1)};
        size_t first = 0;
        if (round % 3 || items < 2) {
            rt_parallel_for(cost, items, visit, &work);
        } else {
            first = (size_t)nrand48(seed) % (items - 1);
            rt_loop_share(&(rt_loop){visit, &work, first, items, RT_OK},
                          (float)(1 << nrand48(seed) % 30));
        }
        check_visits(visits, first, items);
    }
    return NULL;
}

TEST(each_item_runs_once_whatever_the_costs_and_callers) {
    rt_loop_cost cost = {0};
    run_random_loops(&cost);
    run_threads(6, run_random_loops, &cost);
    assert_int_equal(wrong_loops, 0);
}

static atomic_int leaves;

static void branch(const void *context, size_t first, size_t end) {
    int depth = *(const int *)context - 1;
    for (size_t item = first; item < end; item++) {
        if (depth == 0) {
            leaves++;
        } else if (item == 0 || depth < 8) {
            rt_loop_share(&(rt_loop){branch, &depth, 0, 2, RT_OK}, 1e6F);
        }
    }
}

TEST(loops_nest_deeper_than_there_are_boards) {
    for (int round = 1; round <= 20; round++) {
        rt_loop_share(&(rt_loop){branch, &(int){RT_MAX_SHARED_LOOPS + 10}, 0, 2, RT_OK}, 1e6F);
        assert_int_equal(leaves, round * 256);
    }
}

/* Items that wait for each other all start in time only if each has a thread. */
static void meet(const void *context, size_t first, size_t end) {
    barrier *meeting = (barrier *)context;
    meeting->arrived += (int)(end - first);
    for (int waits = 0; meeting->arrived < 5 && waits < 2000; waits++) {
        usleep(100);
    }
    meeting->open += meeting->arrived == 5;
}

TEST(every_thread_joins_a_long_loop) {
    assert_int_equal(rt_thread_count(), 5);
    int full_meetings = 0;
    for (int round = 0; round < 20; round++) {
        barrier meeting = {0};
        rt_loop_share(&(rt_loop){meet, &meeting, 0, 5, RT_OK}, 1e9F);
        full_meetings += meeting.open == 5;
        usleep((useconds_t)(round * 50));
    }
    assert_in_range(full_meetings, 18, 20); /* a worker that is just leaving may be missed */
}

/* Item 0 is always the caller's, and lasts until a worker has begun the inner loop. */
static void meet_inside(const void *context, size_t first, size_t end) {
    (void)end;
    const barrier *meeting = context;
    if (first == 0) {
        for (int waits = 0; !meeting->arrived && waits < 2000; waits++) {
            usleep(100);
        }
    } else {
        rt_loop_share(&(rt_loop){meet, meeting, 0, 5, RT_OK}, 1e9F);
    }
}

TEST(a_waiting_caller_joins_the_loops_inside_its_own) {
    bool met = false;
    for (int round = 0; round < 20 && !met; round++) {
        barrier meeting = {0};
        rt_loop_share(&(rt_loop){meet_inside, &meeting, 0, 2, RT_OK}, 1e9F);
        met = meeting.open == 5;
    }
    assert_true(met);
}

typedef struct {
    pthread_t caller;
    atomic_bool *helped;
    bool heavy;
} changing_work;

static void change(const void *context, size_t first, size_t end) {
    const changing_work *work = context;
    if (work->heavy) {
        usleep((useconds_t)(100 * (end - first)));
        if (!pthread_equal(pthread_self(), work->caller)) {
            *work->helped = true;
        }
    }
}

TEST(a_loop_that_turns_heavy_comes_to_be_shared) {
    rt_loop_cost cost = {0};
    atomic_bool helped = false;
    changing_work work = {pthread_self(), &helped, false};
    for (int round = 0; round < 10000; round++) {
        rt_parallel_for(&cost, 8, change, &work);
    }
    work.heavy = true;
    for (int round = 0; round < 1000 && !helped; round++) {
        rt_parallel_for(&cost, 8, change, &work);
    }
    assert_true(helped);
}

static int start_library(void **state) {
    (void)state;
    return (int)infinirtInit();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_runs_once_whatever_the_costs_and_callers),
        cmocka_unit_test(loops_nest_deeper_than_there_are_boards),
        cmocka_unit_test(every_thread_joins_a_long_loop),
        cmocka_unit_test(a_waiting_caller_joins_the_loops_inside_its_own),
        cmocka_unit_test(a_loop_that_turns_heavy_comes_to_be_shared),
    };
    return cmocka_run_group_tests(tests, start_library, NULL);
}
