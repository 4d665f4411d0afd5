#include "trace/trace_clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool rt_trace_counts_cycles;

typedef struct {
    uint64_t ticks, ns;
} instant;

static instant origin;
static double ns_per_tick;

/* The kernel keeps time by the counter only once it has found it steady and alike on all CPUs. */
static bool kernel_trusts_counter(void) {
    char source[8] = "";
    int file = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                    O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    bool trusts = read(file, source, sizeof source - 1) > 0 && strcmp(source, "tsc\n") == 0;
    close(file);
    return trusts;
}

/* The tightest of a few tries, since the thread may be preempted between the two clocks. */
static instant read_both_clocks(void) {
    instant best = {0};
    uint64_t best_gap = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        uint64_t before = rt_trace_ticks();
        uint64_t ns = rt_now_ns();
        uint64_t gap = rt_trace_ticks() - before;
        if (gap < best_gap) {
            best = (instant){before + gap / 2, ns};
            best_gap = gap;
        }
    }
    return best;
}

void rt_trace_clock_start(void) {
    rt_trace_counts_cycles = kernel_trusts_counter();
    origin = read_both_clocks();
}

void rt_trace_clock_calibrate(void) {
    instant now = read_both_clocks();
    ns_per_tick = (double)(now.ns - origin.ns) / (double)RT_MAX(now.ticks - origin.ticks, 1);
}

uint64_t rt_trace_ticks_to_ns(uint64_t ticks) {
    return origin.ns +
           (uint64_t)((double)(RT_MAX(ticks, origin.ticks) - origin.ticks) * ns_per_tick);
}
