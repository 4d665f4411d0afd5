/* Fails each host allocation, thread creation and vendor call of the tour in turn. */
#include "faults/exports.h"
#include "faults/held.h"
#include "faults/tour.h"
#include "faults/wrap.h"
#include "host/child.h"
#include "load/axpb.h"
#include "simulator/control.h"

typedef struct {
    /* The `nth` request from now fails; 0 lifts the fault. */
    void (*arm)(long nth);
    bool (*has_fired)(void);
} fault_kind;

static void fail_one_allocation(long nth) { wrap_fail(WRAP_MEMORY, nth, false); }
static void run_out_of_memory(long nth) { wrap_fail(WRAP_MEMORY, nth, true); }
static void fail_one_thread(long nth) { wrap_fail(WRAP_THREADS, nth, false); }
static void run_out_of_threads(long nth) { wrap_fail(WRAP_THREADS, nth, true); }

static const fault_kind one_allocation = {fail_one_allocation, wrap_has_failed},
                        all_allocations = {run_out_of_memory, wrap_has_failed},
                        one_thread = {fail_one_thread, wrap_has_failed},
                        all_threads = {run_out_of_threads, wrap_has_failed};

static const sim_control_t *sim;
static const char *lifted_call;

static const char *failed_vendor_call(void) {
    return lifted_call || !sim ? lifted_call : sim->failed_call();
}

static bool vendor_has_failed(void) { return failed_vendor_call() != NULL; }

static void fail_vendor_call(long nth, sim_status_t status) {
    if (!sim) { /* a driver that fails while it is being looked for counts as absent, for good */
        sim = sim_control("nvidia");
        assert_ok(infinirtGetDeviceCount(tested_device(), &(int){0}));
    }
    lifted_call = nth ? NULL : failed_vendor_call();
    sim->fail_call(NULL, (uint64_t)nth, status);
}

static void exhaust_vendor(long nth) { fail_vendor_call(nth, SIM_OUT_OF_MEMORY); }
static void break_vendor(long nth) { fail_vendor_call(nth, SIM_UNKNOWN); }

static const fault_kind vendor_memory = {exhaust_vendor, vendor_has_failed},
                        vendor_error = {break_vendor, vendor_has_failed};

static const fault_kind *fault;
static long position;
static bool is_mended;

static void say_where(int signal) {
    (void)signal;
    const char *call = failed_vendor_call();
    print_error("\nwith request %ld failed %s\n", position, call ? call : "");
}

static void mend(infiniStatus_t status, const char *call) {
    fault->arm(0);
    const char *message = infinirtGetLastErrorMessage();
    bool is_apt = fault == &vendor_error ? strstr(message, "CUDA_ERROR_UNKNOWN") != NULL
                                         : status == INFINI_STATUS_OUT_OF_MEMORY && message[0];
    /* A worker may have run out too, just before the fault was lifted. */
    bool is_late = fault == &all_allocations &&
                   (strstr(message, "queued work failed") || strstr(call, "Synchronize"));
    if ((is_mended && !is_late) || !fault->has_fired() || !is_apt) {
        fail_msg("%s%s gave %s \"%s\"", is_mended ? "even after recovery " : "", call,
                 infinirtGetStatusName(status), message);
    }
    is_mended = true;
}

/* False if the tour ended before the request at `position`. */
static bool tour_with_fault(void) {
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = say_where}, NULL);
    is_mended = false;
    fault->arm(position);
    tour_run(mend);
    fault->arm(0);
    return fault->has_fired();
}

enum { NOT_REACHED = 77, EVERY_POSITION_BELOW = 4 };

static void first_tour_with_fault(void) { _exit(tour_with_fault() ? 0 : NOT_REACHED); }

/* A process for each position, since much is only allocated the first time. */
static void sweep_first_use(const fault_kind *kind, long at_least) {
    const long stride = FIRST_USE_STRIDE;
    int status = 0;
    fault = kind;
    for (position = 0; !status;) {
        position += position < EVERY_POSITION_BELOW ? 1 : stride;
        status = wait_for_child(start_child(first_tour_with_fault));
    }
    print_message("the tour ends before request %ld\n", position);
    assert_int_equal(status, W_EXITCODE(NOT_REACHED, 0));
    assert_true(position > at_least);
}

/* The library keeps streams and records for reuse, so what it holds must level off. A leak at any
 * one position would add to every sweep. */
static void sweep_until_level(void) {
    long before = -1;
    for (int sweep = 0; objects_held() > before; sweep++) {
        if (sweep == 8) {
            signal(SIGABRT, SIG_DFL); /* no one position is to blame */
            fail_msg("the last sweep left %ld more objects", objects_held() - before);
        }
        before = objects_held();
        for (position = 1; tour_with_fault();) {
            position += REPEAT_STRIDE;
        }
    }
}

static void sweep_repeated_use(const fault_kind *kind) {
    fault = kind;
    assert_child_passes(sweep_until_level);
}

TEST(any_allocation_may_fail_at_first_use) { sweep_first_use(&one_allocation, 50); }

TEST(a_failed_allocation_leaks_nothing) { sweep_repeated_use(&one_allocation); }

TEST(memory_may_run_out_for_a_whole_call) { sweep_repeated_use(&all_allocations); }

TEST(any_thread_may_fail_to_start) {
    if (!testing_cpu()) { /* a GPU needs no thread of ours */
        skip();
    }
    sweep_first_use(&one_thread, 1);
    sweep_first_use(&all_threads, 1);
}

static void skip_without_vendor(void) {
    if (testing_cpu()) {
        skip();
    }
}

TEST(any_vendor_call_may_run_out_of_memory_at_first_use) {
    skip_without_vendor();
    sweep_first_use(&vendor_memory, 100);
}

TEST(a_failed_vendor_call_is_reported_and_leaks_nothing) {
    skip_without_vendor();
    sweep_repeated_use(&vendor_error);
}

static void check_coverage(void) {
    fault = &one_allocation;
    position = 0;
    tour_with_fault();
    size_t count = 0;
    const char *const *calls = tour_calls(&count);
    assert_covers_exports(calls, count);
}

TEST(the_tour_makes_every_exported_call) {
    skip_without_vendor(); /* the CPU has no modules */
    assert_child_passes(check_coverage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tour_makes_every_exported_call),
        cmocka_unit_test(any_allocation_may_fail_at_first_use),
        cmocka_unit_test(a_failed_allocation_leaks_nothing),
        cmocka_unit_test(memory_may_run_out_for_a_whole_call),
        cmocka_unit_test(any_thread_may_fail_to_start),
        cmocka_unit_test(any_vendor_call_may_run_out_of_memory_at_first_use),
        cmocka_unit_test(a_failed_vendor_call_is_reported_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
