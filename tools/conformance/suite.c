/* The list of cases, and choosing and running one. */
#include <stdio.h>

#include "../catalog.h"
#include "../worker.h"
#include "case.h"

suite_subject subject;

static suite_case *first_case, **last_link = &first_case;

static char skip_reason[1024];

void skip_case(const char *why) { snprintf(skip_reason, sizeof skip_reason, "%s", why); }

void suite_add(suite_case *test) {
    *last_link = test;
    last_link = &test->next;
}

const suite_case *suite_cases(void) { return first_case; }

const char *suite_open(infiniDevice_t type, int id, suite_image image) {
    int count = 0;
    subject = (suite_subject){.type = type, .id = id, .is_cpu = type == INFINI_DEVICE_CPU};
    subject.image = image;
    subject.properties.struct_size = sizeof subject.properties;
    OK(infinirtSetDevice(type, id));
    OK(infinirtGetDeviceProperties(type, id, &subject.properties));
    OK(infinirtGetDeviceCount(type, &count));
    subject.peer_id = id + 1 < count ? id + 1 : 0;
    return subject.properties.name;
}

static bool report_unmet(uint64_t needs) {
    const char *why = NULL;
    if (needs & NEEDS_CPU && !subject.is_cpu) {
        why = "it is a rule of the CPU only";
    } else if (needs & NEEDS_VENDOR && subject.is_cpu) {
        why = "it does not apply to the CPU";
    } else if (needs & NEEDS_PEER && subject.peer_id == subject.id) {
        why = "it needs a second device of this type";
    } else if (needs & NEEDS_KERNELS && !subject.is_cpu) {
        needs |= INFINIRT_CAP_MODULES;
        if (has(needs & UINT32_MAX) && !kernel_image().bytes) {
            why = "there are no built-in kernels for this device; pass --module";
        }
    }
    if (why) {
        worker_send(REPORT_SKIPPED, "%s", why);
        return true;
    }
    for (const capability_name *capability = capability_names; capability->name; ++capability) {
        if (needs & capability->bit && !has(capability->bit)) {
            worker_send(REPORT_SKIPPED, "it needs the capability %s", capability->name);
            return true;
        }
    }
    return false;
}

static bool pool_holds_nothing(void) {
    infinirtMemPoolStats_t stats = pool_stats();
    return stats.live_bytes == 0 && stats.graph_held_bytes == 0;
}

static void run_with(const suite_case *test, uint32_t stream_flags) {
    subject.stream_flags = stream_flags;
    subject.stream = new_stream();
    op_launches = op_runs = op_releases = 0;
    test->body();
    OK(infinirtSetDevice(subject.type, subject.id));
    OK(infinirtDeviceSynchronize());
    fixture_release_all();
    EVENTUALLY(all_ops_released);
    EVENTUALLY(pool_holds_nothing);
}

void suite_run(const suite_case *test) {
    if (report_unmet(test->needs)) {
        return;
    }
    if (test->needs & NEEDS_KERNELS) {
        load_shared_kernels();
    }
    *skip_reason = '\0';
    run_with(test, INFINIRT_STREAM_NON_BLOCKING);
    if (test->needs & BOTH_STREAMS) {
        run_with(test, 0);
    }
    worker_send(*skip_reason ? REPORT_SKIPPED : REPORT_PASSED, "%s", skip_reason);
}
